"""The corrections of the next run: what each comes from, and how it looks beside the data."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QMouseEvent, QShowEvent, QWheelEvent
from PySide6.QtWidgets import QGridLayout, QSlider, QWidget

from petgui.compute.workers import Workers
from petgui.figures.corrections import ProfilesContent, ProfilesPanel, overlay
from petgui.figures.maps import MapsPanel
from petgui.figures.maps_content import MapsContent
from petgui.figures.panel import Canvas
from petgui.gui.actions import Actions
from petgui.gui.card import Card
from petgui.gui.form import choice_box, show_choices
from petgui.gui.images_tab import split
from petgui.gui.jobs import Job
from petgui.gui.run_panel import RunPanel
from petgui.gui.session import Session
from petgui.gui.theme import Banner, Box, button, column, configured, label
from petgui.model.errors import Cancelled, InputError
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Position
from petgui.recon.binning import BinningSettings
from petgui.recon.corrections.settings import CorrectionSettings
from petgui.recon.settings import ReconSettings
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.review import Review, review
from petgui.study.view import View

_TYPING_PAUSE_MS = 500
_SHOWN = (CorrectionSettings.model_fields.keys() | BinningSettings.model_fields.keys()) - {"psf", "psf_file"}

_Outcome = tuple[Review | None, list[MapsContent], list[str], InputError | None]  # with each bed's overlay, and notes


class _OverlayCanvas(Canvas[MapsContent]):
    def __init__(self, slider: QSlider) -> None:
        self.grid = MapsPanel()
        super().__init__(self.grid)
        self._slider = slider

    def move_cursor(self, position_mm: Position) -> None:
        if content := self.grid.content:
            self.grid.show_content(replace(content, view=content.view.model_copy(update={"cursor_mm": position_mm})))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if cell := self.grid.cell_at(event.position()):
            self.move_cursor(cell.position_mm(event.position()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if (content := self.grid.content) and content.layers:
            layer = content.layers[0]
            shown = layer.slice_number(layer.grid.nearest_index(content.cursor_mm)[0])
            self._slider.setValue(max(shown + round(event.angleDelta().y() / 120), 1))


def _work(scan: Scan, settings: ReconSettings, given: CorrectionInputs, progress: Progress) -> _Outcome:
    try:
        with Workers(progress) as workers:
            found = review(scan, settings, given, workers)
    except InputError as error:
        return None, [], [], error
    except Cancelled:
        return None, [], [], InputError("This was cancelled. Change a correction to start it again")
    return found, list(map(overlay, found.beds)), progress.notes, None


def _slider(tip: str) -> QSlider:
    return configured(
        QSlider(Qt.Orientation.Horizontal), toolTip=f"{tip}; at the far left, all summed", maximumWidth=150
    )


class CorrectionsTab(QWidget):
    def __init__(self, session: Session, run_panel: RunPanel, actions: Actions) -> None:
        super().__init__()
        self._session, self._run_panel, self._actions = session, run_panel, actions
        self._asked: object = None
        self._job: Job | None = None
        self.review: Review | None = None
        self._overlays: list[MapsContent] = []
        fields = QGridLayout()
        fields.setContentsMargins(0, 0, 0, 0)
        fields.setHorizontalSpacing(14)
        for number, group in enumerate(run_panel.correction_fields):
            fields.addWidget(group, *divmod(number, 4), Qt.AlignmentFlag.AlignVCenter)
            fields.setColumnStretch(number % 4, 1)
            group.changed.connect(self._follow_soon)
        self.applied, self.problem, self.notes = (
            label(role="muted", wraps=True),
            label(role="problem", wraps=True),
            Banner("note"),
        )
        self.beds = choice_box({}, "The bed position that is shown")
        self.slices, self.views = _slider("The slice to show"), _slider("The views to show")
        calibrate = button(
            "Calibrate…", self.calibrate, "link", "Get a normalisation and a factor from this scan of a cylinder"
        )
        self._save = button("Save sinograms…", self.save_sinograms, "link", "Write each correction as a sinogram")
        self._canvas = _OverlayCanvas(self.slices)
        self.overlay = Card(session, "Alignment", self._canvas, self.beds, calibrate, self._save)
        tools = label("     Slice", "muted"), self.slices, label("   Angle", "muted"), self.views
        self.profiles = Card(session, "Profiles", Canvas(ProfilesPanel()), *tools)
        choices = Box("card", column(Box("", fields), self.applied, self.problem, margin=9, spacing=6))
        layout = column(choices, self.notes, split(Qt.Orientation.Vertical, {self.overlay: 10, self.profiles: 9}))
        layout.setStretch(2, 1)
        self.setLayout(layout)

        self._soon = QTimer(self, interval=_TYPING_PAUSE_MS, singleShot=True)
        self._soon.timeout.connect(self.follow)
        for signal in (session.items_changed, run_panel.form.groups[1].changed):
            signal.connect(self._follow_soon)
        self.beds.activated.connect(self._show_bed)
        self.slices.valueChanged.connect(self._move_slice)
        self.views.valueChanged.connect(self._show_profiles)

    def _follow_soon(self) -> None:
        self._soon.start()

    def showEvent(self, event: QShowEvent) -> None:
        self.follow()

    def _inputs(self) -> tuple[Scan, ReconSettings, CorrectionInputs]:
        scans = self._run_panel.scans()
        if not scans:
            raise InputError("Tick a scan on the left, or open one")
        return scans[0], ReconSettings(**self._run_panel.settings().model_dump(include=_SHOWN)), self._run_panel.given()

    def follow(self) -> None:
        if not self.isVisible():  # nothing is estimated unless someone looks
            return
        try:
            scan, settings, given = self._inputs()
        except InputError as error:
            self._asked = None
            self._take(None, (None, [], [], error))
            return
        if (asked := (scan, settings, given.mu, given.norm)) != self._asked:
            if self._job:
                self._job.progress.cancel()
            self._asked = asked
            self._take(asked, (None, [], [], None))
            work = partial(_work, scan, settings, given)
            self._job = self._session.reading.add("Working out the corrections", work, partial(self._take, asked))

    def _take(self, asked: object, outcome: _Outcome) -> None:
        if asked != self._asked:
            return
        self.review, self._overlays, notes, error = outcome
        found = self.review
        self.problem.setText(
            self._run_panel.form.mark(error) or (f"Attenuation: {found.problem}." if found and found.problem else "")
        )
        units = "Bq/ml" if found and found.units == "Bq/ml" else "arbitrary units, with no SUV"
        self.applied.setText(
            f"Images will be in {units}. Applied: {', '.join(found.corrections) or 'nothing'}." if found else ""
        )
        for text in (self.applied, self.problem):
            text.setVisible(bool(text.text()))
        self.notes.say("\n".join(notes))
        beds = len(found.beds) if found else 0
        show_choices(
            self.beds, {str(number): f"Bed {number + 1} of {beds}" for number in range(beds)}, self.beds.currentData()
        )
        self.beds.setVisible(beds > 1)
        self._save.setEnabled(bool(found and not found.problem))
        self._show_bed()

    def _message(self) -> str:
        return (
            "The corrections of a scan's raw data are shown here."
            if self.problem.text()
            else "Working out the corrections…"
        )

    def _show_bed(self) -> None:
        bed = self.review.beds[self.beds.currentIndex()] if self.review else None
        self._canvas.grid.show_content(
            self._overlays[self.beds.currentIndex()] if bed else MapsContent((), View(), self._message())
        )
        if bed:
            self.slices.setRange(0, bed.layout.planes)
            self.views.setRange(0, bed.layout.views)
        self._move_slice()

    def _move_slice(self) -> None:
        content = self._canvas.grid.content
        if self.review and content and self.slices.value():
            bed = self.review.beds[self.beds.currentIndex()]
            z_mm = bed.emission.grid.position_mm((bed.layout.plane_slices[self.slices.value() - 1], 0, 0))[2]
            self._canvas.move_cursor((*content.cursor_mm[:2], z_mm))
        self._show_profiles()

    def _show_profiles(self) -> None:
        bed = self.review.beds[self.beds.currentIndex()] if self.review else None
        plane, view = (slider.value() - 1 if slider.value() else None for slider in (self.slices, self.views))
        self.profiles.panel.show_content(ProfilesContent(bed, plane, view, self._message()))

    def calibrate(self) -> None:
        self._session.attempt(lambda: self._actions.correcting.calibrate(*self._inputs()))

    def save_sinograms(self) -> None:
        self._session.attempt(lambda: self._actions.correcting.save_sinograms(*self._inputs()))
