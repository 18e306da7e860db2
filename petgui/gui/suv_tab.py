"""Click a lesion, and read its values with their intervals."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from petgui import api
from petgui.analysis.findings import Findings, findings
from petgui.figures.charts import ChartsPanel
from petgui.figures.clinical import distributions
from petgui.gui import dialogs
from petgui.gui.actions import Actions
from petgui.gui.answer_pane import AnswerPane
from petgui.gui.exam_sources import Loaded
from petgui.gui.exam_view import ExamView
from petgui.gui.images_tab import split
from petgui.gui.jobs import explain
from petgui.gui.pages import card_of
from petgui.gui.run_panel import RunPanel
from petgui.gui.session import Session
from petgui.gui.target_tools import TargetTools
from petgui.gui.theme import button, column, row
from petgui.model.errors import InputError
from petgui.model.scan import ListMode
from petgui.model.target import Target
from petgui.study.folder import unused_name

_REPLICATES = 100


def _found(
    loaded: Loaded, targets: list[Target], settings: api.ExamSettings, intervals: bool, pictures: bool = False
) -> Findings:
    return findings(loaded.exam, loaded.measured(targets, intervals), settings, pictures)


class SuvTab(QWidget):
    """Values follow a drag at once, and their intervals a moment later."""

    def __init__(self, session: Session, run_panel: RunPanel, actions: Actions) -> None:
        super().__init__()
        self._session, self._run_panel, self._actions = session, run_panel, actions
        self._settings, self._asked, self._shown = api.ExamSettings(), 0, (0, False)
        self._lanes = {intervals: session.new_lane(self._take) for intervals in (False, True)}
        self.view = ExamView(session, "Slices", actions.opening.edit_suv, ("transaxial", "coronal", "mip"))
        self.tools, self.spread = (
            TargetTools(session, self.view, "suv_regions"),
            card_of(session, "Distributions", ChartsPanel(), 250),
        )
        masks = {
            "Take regions from a mask…": self.tools.import_mask,
            "Save the regions as a mask…": lambda: self.pane.save(
                {".nii.gz": "NIfTI", ".nii": "NIfTI, not compressed"}
            ),
        }
        self.pane: AnswerPane = AnswerPane(session, self.spread, more=masks)
        self.raw_button = button(
            "Intervals from raw data", self.bootstrap, tip=f"Reconstruct {_REPLICATES} replicates of the ticked scan"
        )
        bar = row(
            self.tools,
            None,
            self.raw_button,
            button("Smoothing…", self.ask_for_settings, tip="And the formula for SUL"),
            self.pane.buttons,
        )
        layout = column(bar, split(Qt.Orientation.Vertical, {self.view: 12, self.pane: 8}))
        layout.setStretch(1, 1)
        self.setLayout(layout)
        for signal in (self.view.exam_changed, self.view.targets_changed):
            signal.connect(self.measure)
        session.study_changed.connect(self._start_anew)
        session.items_changed.connect(lambda: self.raw_button.setVisible(bool(session.chosen_items())))
        self._start_anew()

    def _start_anew(self) -> None:
        kept = self._session.kept.get("suv", {})
        self._settings = api.ExamSettings(**kept.get("settings", {}))
        self.view.filter_mm = self._settings.filter_mm
        self.view.reset(kept.get("exam"))
        self.measure()

    def ask_for_settings(self) -> None:
        if settings := dialogs.ask_settings(
            self, "Smoothing and lean mass", api.ExamSettings, values=self._settings.model_dump()
        ):
            self._settings, self.view.filter_mm = settings, settings.filter_mm
            self.view.follow()
            self.measure()

    def bootstrap(self) -> None:
        def start() -> None:
            scan = self._run_panel.scans()[0]
            method = "lmnp" if isinstance(scan.beds[0].prompts, ListMode) else "sp"
            changes = {"resample": method, "replicates": _REPLICATES, "pieces": None}
            name = unused_name("Intervals", [layer.run.label for layer in self._session.runs if layer.run])
            self._actions.run(
                [scan], name, self._run_panel.settings().model_copy(update=changes), None, self._run_panel.given()
            )

        self._session.attempt(start)

    def measure(self) -> None:
        loaded, targets, settings = self.view.loaded, self.view.targets, self._settings
        asked = self._asked = self._asked + 1
        if loaded:
            self._session.keep("suv", {"exam": self.view.key, "settings": settings.model_dump(mode="json")})
        if not (loaded and targets):
            self._take(
                (
                    asked,
                    True,
                    "Click a lesion in the slices or in the MIP."
                    if loaded
                    else self.view.problem or "There is no image to measure yet.",
                )
            )
            return

        def work(intervals: bool) -> tuple[int, bool, Findings | str]:
            try:
                return asked, intervals, _found(loaded, targets, settings, intervals)
            except InputError as error:
                return asked, intervals, explain(error)

        self.pane.complete = partial(_found, loaded, targets, settings, True, True)
        for intervals in (False, True) if loaded.exam.noise else (True,):
            self._lanes[intervals].request(partial(work, intervals))

    def _take(self, outcome: tuple[int, bool, Findings | str]) -> None:
        asked, has_intervals, found = outcome
        if (asked, has_intervals) < self._shown:
            return
        self._shown, answer = (asked, has_intervals), None if isinstance(found, str) else found
        self.pane.show_answer(answer, str(found) if answer is None else "")
        self.view.show_measured(answer.measurements if answer else ())
        if has_intervals:
            chosen = (
                next((each for each in answer.measurements if each.target.name == self.view.selected), answer.hottest)
                if answer
                else None
            )
            charts = distributions(answer.units if answer else "", chosen, ("peak", "max", "mean", "volume_ml", "tlg"))
            self.spread.setVisible(bool(charts.charts))
            self.spread.setMinimumHeight(250 if len(charts.charts) < 5 else 420)
            self.spread.panel.show_content(charts)
