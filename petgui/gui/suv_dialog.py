"""Shows how an image's SUV factor comes about, and takes the values that its file lacks."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QWidget

from petgui.analysis.suv import stamp, suv_factor
from petgui.formats.opening import SuvSettings
from petgui.gui.form import Form
from petgui.gui.theme import Box, button, column, configured, label, row
from petgui.model.errors import InputError, SettingError
from petgui.model.volume import Volume
from petgui.study.images import ImageRecord


class SuvDialog(QDialog):
    def __init__(
        self, parent: QWidget, volume: Volume, record: ImageRecord, on_done: Callable[[SuvSettings, bool], object]
    ) -> None:
        super().__init__(parent)
        configured(self, windowTitle="SUV by body weight").setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._volume, self._on_done, self.form = volume, on_done, Form(SuvSettings)
        self.steps, self.problem = label(wraps=True), label(role="problem", wraps=True)
        self.steps.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.shows_suv = configured(QCheckBox("Show the image in SUV"), checked=record.shows_suv)
        self.confirm = button("Apply", self._finish, "primary")
        self.confirm.setDefault(True)
        exam, references = volume.exam, volume.calibration.references if volume.calibration else ()
        stored = {
            "weight_kg": exam.weight_kg,
            "dose_mbq": exam.dose_bq and exam.dose_bq / 1e6,
            "injection_time": exam.injection_time and stamp(exam.injection_time),
            "reference_time": stamp(references[0]) if references else None,
            "half_life_s": exam.half_life_s,
            "height_m": exam.height_m,
            "sex": exam.sex and exam.sex.lower(),
        }
        self.form.show_defaults(stored, "not stored")
        self.form.fill(**record.entered)
        advice = label(
            "Grey values are the file's. What you type takes their place; the file is not changed.", "muted", wraps=True
        )
        fields = Box(layout=column(label("Values", "heading"), advice, *self.form.groups, None, spacing=8))
        derivation = Box(
            layout=column(label("How the factor is derived", "heading"), self.steps, self.problem, None, spacing=8)
        )
        fields.setFixedWidth(290)
        derivation.setMinimumWidth(400)
        buttons = row(self.shows_suv, None, button("Cancel", self.reject), self.confirm)
        self.setLayout(column(row(fields, derivation, spacing=24), buttons, margin=16, spacing=14))
        self.form.groups[0].changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        try:
            found = suv_factor(self.form.settings().applied_to(self._volume))
        except InputError as error:
            self.problem.setText(self.form.mark(error))
            self.confirm.setEnabled(False)
            return
        self.form.mark(next((SettingError(*each) for each in found.problems.items()), None))
        self.steps.setText("\n".join(found.steps))
        self.problem.setText(f"There is no SUV: {'; '.join(found.problems.values())}." * bool(found.problems))
        self.confirm.setEnabled(True)

    def _finish(self) -> None:
        self._on_done(self.form.settings(), self.shows_suv.isChecked())
        self.accept()
