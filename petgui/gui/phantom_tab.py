"""Does the scanner pass? The NEMA NU 2 image-quality phantom."""

from typing import Any

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QWidget

from petgui import api
from petgui.analysis.nema import LIMIT_NAMES, check_phantom
from petgui.analysis.nema_layout import DIAMETERS_MM
from petgui.figures.charts import ChartsPanel
from petgui.figures.clinical import phantom_charts
from petgui.figures.colours import run_colour
from petgui.figures.maps_content import Ring
from petgui.gui import dialogs
from petgui.gui.answer_pane import AnswerPane
from petgui.gui.exam_view import ExamView
from petgui.gui.form import Form
from petgui.gui.images_tab import split
from petgui.gui.jobs import explain
from petgui.gui.pages import card_of
from petgui.gui.session import Session
from petgui.gui.slice_canvas import Gesture
from petgui.gui.theme import Box, button, column, label, row
from petgui.model.errors import InputError
from petgui.model.volume import Position

_TYPED = ["sphere_bq_ml", "background_bq_ml", "minutes_before", "ratio", "in_image_units", "filter_mm", "limits"]
_TYPING_PAUSE_MS = 400


class PhantomTab(QWidget):
    """What is typed or moved belongs to one image, and is kept with it."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._lane = session, session.new_lane(self._take)
        self._more: dict[str, Any] = {}  # limits and centres
        self._asked: object = None
        self._key: str | None = None
        self._circles_mm: list[Position] = []
        self.view = ExamView(session, "Phantom", lambda item: None, ("transaxial", "coronal"), in_own_units=True)
        self.form, self.charts = Form(api.PhantomSettings, _TYPED), card_of(session, "By sphere", ChartsPanel(), 280)
        self.form.show_defaults({}, "not typed")
        self.pane = AnswerPane(session, self.charts)
        links = row(
            button("Edit the limits…", self.ask_for_limits, "link"),
            button("Find the spheres again", self._find_again, "link"),
            None,
        )
        fills = column(label("Fill values", "heading"), *self.form.groups, links, None, self.pane.buttons, margin=11)
        side = Box("card", fills)
        side.setFixedWidth(300)
        self.setLayout(
            column(split(Qt.Orientation.Vertical, {Box("", row(self.view, side, spacing=8)): 11, self.pane: 9}))
        )
        self._soon = QTimer(self, interval=_TYPING_PAUSE_MS, singleShot=True)
        self._soon.timeout.connect(self.check)
        self.form.groups[0].changed.connect(self._soon.start)
        self.view.on_click = self._grab
        self.view.exam_changed.connect(self._follow_exam)
        session.study_changed.connect(self._start_anew)
        self._start_anew()

    def _start_anew(self) -> None:
        self.view.reset()
        self._follow_exam()

    def _follow_exam(self) -> None:
        if self.view.key != self._key:
            self._key, self.view.rings = self.view.key, ()
            kept = self._session.kept.get("phantom", {}).get(self._key, {})
            self._more = {name: value for name, value in kept.items() if name not in _TYPED}
            self.form.fill(
                **dict.fromkeys(_TYPED)
                | {"in_image_units": False}
                | {name: kept[name] for name in kept if name in _TYPED}
            )
        self.check()

    def _settings(self) -> api.PhantomSettings:
        return api.PhantomSettings(**self.form.settings().model_dump(exclude_defaults=True) | self._more)

    def check(self) -> None:
        loaded, asked = self.view.loaded, object()
        self._asked = asked
        try:
            settings = self._settings()
        except InputError as error:
            self._take((asked, self.form.mark(error)))
            return
        self.form.mark(None)
        if not loaded:
            self._take((asked, self.view.problem or "Open an image of the NEMA NU 2 image-quality phantom."))
            return
        self._session.keep(
            "phantom",
            self._session.kept.get("phantom", {})
            | {self._key: settings.model_dump(mode="json", exclude_defaults=True)},
        )
        self.view.filter_mm = settings.filter_mm
        self.view.follow()

        def work() -> tuple[object, api.PhantomCheck | str]:
            try:
                return asked, check_phantom(loaded.exam.stored, settings)
            except InputError as error:
                return asked, explain(error)

        self._lane.request(work)

    def _take(self, outcome: tuple[object, api.PhantomCheck | str]) -> None:
        asked, found = outcome
        if asked is not self._asked:
            return
        answer = None if isinstance(found, str) else found
        self.pane.show_answer(answer, "" if answer else str(found))
        self.charts.setVisible(bool(answer))
        if answer:
            is_first, self._circles_mm = not self.view.rings, answer.circles_mm
            self.charts.panel.show_content(phantom_charts(answer))
            self._show_rings([each.centre_mm for each in answer.spheres])
            if is_first:
                self.view.show_place(np.mean([each.centre_mm for each in answer.spheres], axis=0).tolist())

    def _show_rings(self, centres_mm: list[Any]) -> None:
        circles = [Ring(each, DIAMETERS_MM[-1], run_colour(5)) for each in self._circles_mm]
        self.view.rings = [*map(Ring, map(tuple, centres_mm), DIAMETERS_MM, strict=True), *circles]
        self.view.show_slices()

    def _grab(self, start_mm: Position) -> Gesture | None:
        """A sphere is moved by dragging it."""
        centres_mm = np.array([ring.centre_mm for ring in self.view.rings[:6]]).reshape(-1, 3)
        distances = np.linalg.norm(centres_mm - start_mm, axis=1) - np.divide(DIAMETERS_MM[: len(centres_mm)], 2)
        if not len(distances) or distances.min() > 2:
            return None

        def move(end_mm: Position) -> None:
            if end_mm != start_mm:
                moved_mm = centres_mm + np.outer(distances == distances.min(), np.subtract(end_mm, start_mm))
                self._more["centres_mm"] = moved_mm.ravel().tolist()
                self._show_rings(moved_mm.tolist())
                self._soon.start()

        return move

    def _find_again(self) -> None:
        self._more.pop("centres_mm", None)
        self.check()

    def ask_for_limits(self) -> None:
        names, explanation = (
            [*LIMIT_NAMES, "centres_mm"],
            "An empty field takes EARL's limits, or the centres that are found.",
        )

        def ask() -> None:
            usual = api.PhantomSettings(limits=self._settings().limits).bounds()
            if asked := dialogs.ask_settings(
                self, "Limits and centres", api.PhantomSettings, names, usual | self._more, explanation
            ):
                self._more = {
                    name: list(own) for name in names if (own := getattr(asked, name)) and list(own) != usual.get(name)
                }
                self.check()

        self._session.attempt(ask)
