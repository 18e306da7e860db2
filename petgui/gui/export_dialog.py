"""Asks how a figure should look, beside a preview, and saves it."""

from typing import Any

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QDialog, QWidget

from petgui.figures.export import file_types, panel_image, save_panel
from petgui.figures.panel import Panel
from petgui.figures.settings import ExportSettings
from petgui.formats.writing import check_outputs
from petgui.gui import file_dialogs
from petgui.gui.form import Form
from petgui.gui.session import Session
from petgui.gui.theme import Box, Chips, button, column, configured, label, row
from petgui.model.errors import InputError
from petgui.study import local
from petgui.study.provenance import MadeBy

_COLUMNS = {"85": "Single column", "170": "Double column"}
_PREVIEW_PX, _PREVIEW_DPI, _TYPING_PAUSE_MS = QSize(780, 540), 115, 200


def usual_export() -> ExportSettings:
    return ExportSettings(**local.recall("export", {}))


def made_by(widget: QWidget) -> MadeBy:
    """From the window's part that holds it."""
    while not hasattr(widget, "made_by") and (parent := widget.parentWidget()):
        widget = parent
    return getattr(widget, "made_by", dict)()


class ExportDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session, title: str, kind: type[Panel[Any]], content: Any) -> None:
        super().__init__(parent)
        self._session, self._title, self._kind, self._content, self._made_by = (
            session,
            title,
            kind,
            content,
            made_by(parent),
        )
        self.setWindowTitle("Save figure")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.form, self.columns = Form(ExportSettings), Chips(_COLUMNS, "The usual widths in a journal")
        self.form.fill(**usual_export().model_dump())
        self.preview = configured(label(), alignment=Qt.AlignmentFlag.AlignCenter, minimumSize=_PREVIEW_PX)
        self.facts, self.problem = label(role="muted", wraps=True), label(role="problem", wraps=True)
        self.save_button = configured(
            button("Save…", self.save, "primary", "As PNG, SVG or PDF, or the numbers as CSV"), default=True
        )
        buttons = row(None, button("Cancel", self.reject), self.save_button)
        side = Box("", column(self.columns, *self.form.groups, self.problem, None, self.facts, buttons, spacing=10))
        side.setFixedWidth(260)
        self.setLayout(row(Box("backdrop", column(self.preview, margin=10)), side, margin=14, spacing=14))
        self._soon = QTimer(self, interval=_TYPING_PAUSE_MS, singleShot=True)
        self._soon.timeout.connect(self.follow)
        self.form.groups[0].changed.connect(self._soon.start)
        self.columns.clicked.connect(self._choose_width)
        self.follow()

    def _choose_width(self, width_mm: str) -> None:
        self.form.fill(width_mm=width_mm)
        self.follow()

    def follow(self) -> ExportSettings | None:
        """The preview is about the size on paper, where that fits."""
        self._soon.stop()
        try:
            settings, ratio = self.form.settings(), self.devicePixelRatioF()
            dpi = 2 * ratio * min(_PREVIEW_DPI, _PREVIEW_PX.width() * 25.4 / settings.width_mm)
            image = panel_image(self._kind, self._content, settings.model_copy(update={"dpi": dpi}))
        except InputError as error:
            self.problem.setText(self.form.mark(error))
            return None
        size = (image.size() / 2).boundedTo(_PREVIEW_PX * ratio)
        picture = QPixmap(
            image.scaled(size, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation)
        )
        picture.setDevicePixelRatio(ratio)
        self.preview.setPixmap(picture)
        self.problem.setText(self.form.mark(None))
        self.columns.show_checked([f"{settings.width_mm:g}"])
        self.facts.setText(
            f"{settings.width_mm:g} × {settings.width_mm * image.height() / image.width():.0f} mm. "
            "Copied pictures then look the same."
        )
        return settings

    def save(self) -> None:
        if (settings := self.follow()) and (
            output := file_dialogs.ask_output(self, "Save figure", self._title, file_types(self._kind))
        ):
            local.remember("export", {}, lambda old: settings.model_dump())

            def write() -> None:
                check_outputs([output[0]], [], output[1])
                save_panel(self._kind, self._content, output[0], settings, self._made_by)

            self._session.attempt(write)
            self.accept()
