"""Two exams side by side: regions are copied from the first, confirmed by the user, and then compared."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from petgui import api
from petgui.analysis import response
from petgui.analysis.findings import findings
from petgui.api.measuring import link_exams
from petgui.figures.colours import run_colour
from petgui.figures.maps_content import Ring
from petgui.gui import dialogs
from petgui.gui.actions import Actions
from petgui.gui.answer_pane import AnswerPane
from petgui.gui.exam_sources import ExamSource, Loaded
from petgui.gui.exam_view import ExamView
from petgui.gui.images_tab import split
from petgui.gui.jobs import explain
from petgui.gui.session import Session
from petgui.gui.slice_canvas import Gesture
from petgui.gui.target_tools import TargetTools
from petgui.gui.theme import button, column, row
from petgui.model.errors import InputError
from petgui.model.target import Target
from petgui.model.volume import Position

_ASKED = ["fall_percent", "rise_percent", "search_mm", "new_lesions", "filter_mm", "lean_mass"]
_OTHER_PATIENT = (
    "These two exams have different patient IDs. Nothing is compared until you confirm that it is one patient."
)
_UNCONFIRMED = (
    "The regions were copied to the later exam, and re-centred on its peaks. Check each, drag any "
    "that is off, then confirm."
)


@dataclass(frozen=True, eq=False)
class _Link:
    matrix: NDArray[np.float64]
    words: str


@dataclass(frozen=True, eq=False)
class _Request:
    exams: tuple[Loaded, Loaded]
    targets: list[Target]
    copies: dict[Target, Target]  # that are still good, by their originals
    landmarks_mm: tuple[Position, Position] | None
    link: _Link | None
    settings: api.FollowUpSettings

    def compared(self, link: _Link, copies: Mapping[Target, Target], with_pictures: bool = False) -> api.FollowUp:
        both = (self.targets, [copies[each] for each in self.targets])
        before, after = (
            findings(one.exam, one.measured(own), self.settings, with_pictures)
            for one, own in zip(self.exams, both, strict=True)
        )
        days = response.days_between(*(each.exam for each in self.exams))
        return api.FollowUp(settings=self.settings, baseline=before, later=after, link=link.words, days=days)

    def work(self) -> tuple[_Request, _Link | None, dict[Target, Target], api.FollowUp | str]:
        (first, second), link, copies = (each.exam for each in self.exams), self.link, dict(self.copies)
        try:
            response.check_comparable(first, second, self.settings)
            link = link or _Link(*link_exams(first, second, self.landmarks_mm))
            for each in self.targets:
                copies[each] = copies.get(each) or response.copied(
                    each, first, second, link.matrix, self.settings.search_mm
                )
            return (
                self,
                link,
                copies,
                self.compared(link, copies) if self.targets else "Click a lesion in the baseline.",
            )
        except InputError as error:
            return self, link, copies, explain(error)


def _by_date(sources: Mapping[str, ExamSource]) -> list[str]:
    """The last of each image's kinds, which is the one with intervals."""
    own = {key.split()[0]: key for key in sources}.values()
    return sorted(own, key=lambda key: sources[key].original().exam.scan_time or datetime.max)


class FollowUpTab(QWidget):
    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__()
        self._session, self._lane = session, session.new_lane(self._take)
        self.views = [
            ExamView(session, title, actions.opening.edit_suv, ("transaxial", "mip")) for title in ("Baseline", "Later")
        ]
        self.baseline, self.later = self.views
        self.baseline.usual_key, self.later.usual_key = (
            (lambda each: _by_date(each)[0]),
            (lambda each: _by_date(each)[-1]),
        )
        self.tools = TargetTools(session, self.baseline, "follow_up_regions", {"landmark": "Landmark"})
        self.pane = AnswerPane(
            session,
            more={"Take regions from a mask…": self.tools.import_mask, "Align automatically": self._forget_landmarks},
        )
        self.confirm_button = button("", self.confirm, "primary")
        self.pane.words.addLayout(row(self.confirm_button, None))
        bar = row(
            self.tools,
            None,
            button("Criteria…", self.ask_for_settings, tip="The test-retest band, new lesions, smoothing"),
            self.pane.buttons,
        )
        exams = split(Qt.Orientation.Horizontal, dict.fromkeys(self.views, 1))
        layout = column(bar, split(Qt.Orientation.Vertical, {exams: 13, self.pane: 8}))
        layout.setStretch(1, 1)
        self.setLayout(layout)
        for side, view in enumerate(self.views):
            view.on_click = partial(self._click, side)
            view.exam_changed.connect(self._follow_exams)
            view.cursor_moved.connect(partial(self._follow_cursor, side))
        self.baseline.targets_changed.connect(self.compare)
        self.later.targets_changed.connect(self._follow_drag)
        session.study_changed.connect(self._start_anew)
        self._start_anew()

    def _start_anew(self) -> None:
        self._kept: dict[str, Any] = dict(self._session.kept.get("follow_up", {}))
        self._settings = api.FollowUpSettings(**self._kept.get("settings", {}))
        self._pair: list[str | None] = self._kept.get("exams", [None, None])
        self._landmarks_mm: list[Position | None] = [
            each and tuple(each) for each in self._kept.get("landmarks_mm", [None, None])
        ]
        self._copies: dict[Target, Target] = {}
        self._confirmed: list[Target] = []
        self._link: _Link | None = None
        self._request: _Request | None = None
        for view, key in zip(self.views, self._pair, strict=True):
            view.filter_mm = self._settings.filter_mm
            view.reset(key)
        self.compare()

    def _follow_exams(self) -> None:
        """What was confirmed for one pair of exams does not hold for another."""
        if (pair := [view.key for view in self.views]) != self._pair:
            self._pair, self._kept, self._link, self._copies, self._landmarks_mm = pair, {}, None, {}, [None, None]
            self._settings = self._settings.model_copy(update={"same_patient": False, "new_lesions": False})
        self.compare()

    def _click(self, side: int, position_mm: Position) -> Gesture | None:
        if self.tools.tool != "landmark":
            return None if side else self.tools.add_at(position_mm)
        self._landmarks_mm[side], self._link, self._copies = position_mm, None, {}
        self._landmarks_mm[1 - side] = (
            None if self._request and self._request.landmarks_mm else self._landmarks_mm[1 - side]
        )
        if all(self._landmarks_mm):
            self.tools.choose("look")
        self.compare()
        return lambda end_mm: None

    def _forget_landmarks(self) -> None:
        self._landmarks_mm, self._link, self._copies = [None, None], None, {}
        self.compare()

    def _follow_cursor(self, side: int, position_mm: Position) -> None:
        if self._link:
            matrix = np.linalg.inv(self._link.matrix) if side else self._link.matrix
            self.views[1 - side].show_place((matrix @ [*position_mm, 1])[:3].tolist())

    def _follow_drag(self) -> None:
        by_name = {each.name: each for each in self.later.targets}
        self._copies = {original: by_name.get(original.name, copy) for original, copy in self._copies.items()}
        self.compare()

    def ask_for_settings(self) -> None:
        values = self._settings.model_dump(include=set(_ASKED))
        explanation = f"The usual band is from {response.BAND_SOURCE}, for FDG in tumours under a careful protocol."
        if asked := dialogs.ask_settings(self, "Criteria", api.FollowUpSettings, _ASKED, values, explanation):
            self._copies = self._copies if asked.search_mm == self._settings.search_mm else {}
            self._settings = asked.model_copy(update={"same_patient": self._settings.same_patient})
            for view in self.views:
                view.filter_mm = asked.filter_mm
                view.follow()
            self.compare()

    def _needs_patient(self) -> bool:
        first, second = (view.loaded for view in self.views)
        return bool(
            first and second and response.ids_differ(first.exam, second.exam) and not self._settings.same_patient
        )

    def confirm(self) -> None:
        if self._needs_patient():
            self._settings = self._settings.model_copy(update={"same_patient": True})
        else:
            self._confirmed = self.later.targets
        self.compare()

    def _wait(self, words: str, to_confirm: str = "") -> None:
        self.pane.show_answer(None, words)
        self.confirm_button.setText(to_confirm)
        self.confirm_button.setVisible(bool(to_confirm))

    def compare(self) -> None:
        (first, second), (start_mm, end_mm), targets = (
            (view.loaded for view in self.views),
            self._landmarks_mm,
            self.baseline.targets,
        )
        self._request = None
        for view, mark in zip(self.views, self._landmarks_mm, strict=True):
            view.rings = [Ring(mark, 12, run_colour(3))] if mark else ()
            view.show_slices()
        if not (first and second) or self._pair[0] == self._pair[1]:
            self._wait(
                self.baseline.problem or self.later.problem or "Open two exams of one patient, and choose them above."
            )
        elif self._needs_patient():
            self._wait(_OTHER_PATIENT, "It is the same patient")
        elif bool(start_mm) != bool(end_mm):
            self._wait("Now click the same landmark in the other exam.")
        else:
            if targets and (saved := self._kept.pop("confirmed", None)) and len(saved) == len(targets):
                self._confirmed = [Target.model_validate(each) for each in saved]
                self._copies = dict(zip(targets, self._confirmed, strict=True))
            landmarks_mm = (start_mm, end_mm) if start_mm and end_mm else None
            self._request = _Request(
                (first, second), targets, dict(self._copies), landmarks_mm, self._link, self._settings
            )
            self._lane.request(self._request.work)
            if not self._link:
                self._wait("Aligning the exams…")

    def _take(self, outcome: tuple[_Request, _Link | None, dict[Target, Target], api.FollowUp | str]) -> None:
        request, link, copies, found = outcome
        if request is not self._request:
            return
        added = [copies[each] for each in request.targets if each in copies and each not in self._copies]
        self._link, self._copies = link, {each: copies[each] for each in request.targets if each in copies}
        self.later.targets = list(self._copies.values())
        for each in sorted(added, key=lambda each: each.name == self.baseline.selected)[-1:]:
            self.later.selected = each.name
            self.later.show_place(each.centre_mm.tolist())
        is_confirmed = not isinstance(found, str) and self._confirmed == self.later.targets
        state = {
            "exams": self._pair,
            "landmarks_mm": list(self._landmarks_mm),
            "settings": self._settings.model_dump(mode="json"),
        }
        self._session.keep(
            "follow_up",
            state | {"confirmed": [each.model_dump(mode="json") for each in self._confirmed * is_confirmed]},
        )
        for side, view in enumerate(self.views):
            view.show_measured(() if isinstance(found, str) else (found.baseline, found.later)[side].measurements)
        if isinstance(found, str) or not link:
            self._wait(str(found))
        elif not is_confirmed:
            self._wait(_UNCONFIRMED, "The regions are right")
        else:
            self.confirm_button.hide()
            self.pane.complete = partial(request.compared, link, self._copies, True)
            self.pane.show_answer(found)
