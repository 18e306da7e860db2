"""Can we scan shorter? Raw data are cut to several durations, or images of several are compared."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from petgui import api
from petgui.analysis.shortening import ShorterSettings, liver_of
from petgui.figures.charts import ChartsPanel
from petgui.figures.clinical import duration_charts, duration_pictures
from petgui.figures.gallery import GalleryPanel
from petgui.gui import dialogs
from petgui.gui.actions import Actions
from petgui.gui.answer_pane import AnswerPane
from petgui.gui.exam_sources import pet_items, volumes_of
from petgui.gui.exam_view import ExamView
from petgui.gui.images_tab import split
from petgui.gui.pages import card_of
from petgui.gui.run_panel import RunPanel
from petgui.gui.session import Session
from petgui.gui.target_tools import TargetTools
from petgui.gui.theme import button, column, row
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.study.folder import Study
from petgui.study.results import Result, store_result

_LIMITS = ["noise_percent", "bias_percent"]
_STEPS = (
    "Tick one scan's raw data, or its images at several durations. Place the liver region and any lesions, then press "
    "Compare durations."
)


def _newest(study: Study) -> api.ShorterScan | None:
    answers = (each.record.answer for each in reversed(Result.all_in(study)))
    return next((each for each in answers if isinstance(each, api.ShorterScan)), None)


class ShorterTab(QWidget):
    def __init__(self, session: Session, run_panel: RunPanel, actions: Actions) -> None:
        super().__init__()
        self._session, self._run_panel = session, run_panel
        self._recalling, self._outlining = (
            session.new_lane(self._show),
            session.new_lane(lambda found: self.view.show_measured(found)),
        )
        self.view: ExamView = ExamView(session, "Slices", actions.opening.edit_suv, ("transaxial", "coronal", "mip"))
        self.tools = TargetTools(session, self.view, "shorter_regions")
        self.pictures = card_of(session, "The liver's slice", GalleryPanel(), 270)
        self.charts = card_of(session, "Against time", ChartsPanel(), 280)
        self.pane = AnswerPane(session, self.pictures, self.charts, more={"Change the limits…": self.ask_for_limits})
        self.first_button = button(
            "Reconstruct it", run_panel.reconstruct, tip="One image of the whole scan, to place regions in"
        )
        self.run_button = button("Compare durations…", lambda: session.attempt(self.compare))
        self._halves = split(Qt.Orientation.Vertical, {self.view: 14, self.pane: 4})
        layout = column(row(self.tools, None, self.first_button, self.run_button, self.pane.buttons), self._halves)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        for signal in (self.view.exam_changed, self.view.targets_changed):
            signal.connect(self._outline)
        session.items_changed.connect(self._outline)
        session.study_changed.connect(self._start_anew)
        self._start_anew()

    def _start_anew(self) -> None:
        self.view.reset()
        self._show(None)
        if study := self._session.study:
            self._recalling.request(lambda: _newest(study))

    def _outline(self) -> None:
        loaded, targets = self.view.loaded, self.view.targets
        self.first_button.setVisible(bool(self._session.chosen_items()) and not loaded)
        if loaded and not targets and self.tools.tool == "threshold":
            self.tools.choose("liver")
        self._outlining.request(lambda: loaded.measured(targets, False) if loaded else [])

    def _show(self, found: api.ShorterScan | None, is_stored: bool = True) -> None:
        self.pane.show_answer(found, _STEPS, is_stored)
        for card in (self.pictures, self.charts):
            card.setVisible(bool(found))
        if found:
            self.pictures.panel.show_content(duration_pictures(found))
            self.charts.panel.show_content(duration_charts(found))
        self._halves.setSizes([300, 700] if found else [800, 200])

    def compare(self) -> None:
        session, targets, scans = self._session, self.view.targets, self._run_panel.scans()[:1]
        images = [volume for item in pet_items(session.ticked_images()) for volume in volumes_of(item)]
        if not scans and len(images) < 2:
            raise InputError("Tick one scan's raw data, or at least two of its images at different durations")
        liver_of(targets)
        recon = api.ReconSettings(
            **self._run_panel.settings().model_dump(include=set(api.ReconSettings.model_fields)) if scans else {}
        )
        explanation = (
            f"The ticked scan is cut, and reconstructed by {recon.method} as the run's form and the "
            "Corrections tab have it."
            if scans
            else f"The {len(images)} ticked images are compared."
        )
        names = None if scans else ["durations_s", *_LIMITS]
        if (
            settings := dialogs.ask_settings(self, "Compare durations", api.CutSettings, names, None, explanation)
        ) is None:
            return
        study, given = session.ensure_study(), self._run_panel.given()

        def work(progress: Progress) -> api.ShorterScan:
            found = api.shorter_scan(scans or images, targets, settings, recon, inputs=given, progress=progress)
            store_result(study, found)
            return found

        session.computing.add("Comparing durations", work, self._show)

    def ask_for_limits(self) -> None:
        if isinstance(found := self.pane.answer, api.ShorterScan):
            names = _LIMITS + ["least_area"] * bool(found.durations[0].area)
            if asked := dialogs.ask_settings(
                self, "Limits", ShorterSettings, names, found.settings.model_dump(include=set(names))
            ):
                settings = found.settings.model_copy(update=asked.model_dump(include=set(names)))
                self._show(found.model_copy(update={"settings": settings}), False)
