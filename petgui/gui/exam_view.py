"""One exam on the screen: which it is, its slices on the CT, and the regions that are placed in it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QMouseEvent, QShowEvent

from petgui.analysis.measuring import Measurement
from petgui.figures.colours import CURSOR, REGION, run_colour
from petgui.figures.layers import HOUNSFIELD
from petgui.figures.maps_content import PLANE_AXES, Cell, MapsContent, Ring, Shape
from petgui.formats.opening import SuvSettings
from petgui.gui.card import Card
from petgui.gui.exam_sources import TICKED, ExamSource, Loaded, exam_sources, load
from petgui.gui.form import choice_box, show_choices
from petgui.gui.items import ImageItem
from petgui.gui.jobs import explain
from petgui.gui.session import Session
from petgui.gui.slice_canvas import Gesture, SliceCanvas
from petgui.gui.suv_dialog import SuvDialog
from petgui.gui.theme import button, label
from petgui.model.errors import InputError
from petgui.model.region import Region
from petgui.model.target import Target
from petgui.model.volume import Position, upright
from petgui.study.images import ImageRecord
from petgui.study.view import View

_USUAL_SUV_TOP = 6.0


def _shape(each: Measurement) -> Shape:
    turn, colour = upright(each.mask.grid), run_colour(5) if each.target.is_liver else REGION
    return Shape(turn.grid, turn.apply(each.mask.voxels), colour, each.target.name.removeprefix("Lesion "))


class ExamView(Card[MapsContent]):
    """It loads only while it can be seen."""

    exam_changed = Signal()
    targets_changed = Signal()
    cursor_moved = Signal(object)

    def __init__(
        self,
        session: Session,
        title: str,
        edit_suv: Callable[[ImageItem], object],
        planes: tuple[str, ...],
        in_own_units: bool = False,
    ) -> None:
        self.slices, self.names = SliceCanvas(self._change_view), choice_box({}, "What is measured")
        self.facts = label(role="muted", wraps=True)
        edit = button(
            "Dose and times…", self.edit_entries, "link", "Weight, height, sex, dose and times, for SUV and SUL"
        )
        super().__init__(
            session, title, self.slices, self.names, *[edit] * (not in_own_units), shows_title=len(planes) < 3
        )
        if layout := self.layout():
            layout.addWidget(self.facts)
        self._edit_suv, self._planes, self._in_own_units = edit_suv, planes, in_own_units
        self.key: str | None = None
        self.loaded: Loaded | None = None
        self.problem = ""
        self.filter_mm: tuple[float, ...] = (0.0,)
        self.targets: list[Target] = []
        self.selected: str | None = None
        self.rings: Sequence[Ring] = ()
        # What a click begins, ahead of dragging a region.
        self.on_click: Callable[[Position], Gesture | None] = lambda position_mm: None
        self.usual_key: Callable[[Mapping[str, ExamSource]], str] = lambda sources: list(sources)[-1]
        self._shapes: tuple[Shape, ...] = ()
        self._sources: dict[str, ExamSource] = {}
        self._asked: tuple[object, ...] = ()
        self._loading = session.new_lane(self._take)
        self.slices.begin = self._begin
        self.names.setMinimumContentsLength(30 if len(planes) == 3 else 22)
        self.names.activated.connect(lambda: self.choose(self.names.currentData()))
        session.items_changed.connect(self.follow)

    def reset(self, key: str | None = None) -> None:
        self.key, self.targets, self._shapes, self.rings, self._asked = key, [], (), (), ()
        self.loaded, self.problem, self._sources = None, "", {}
        self.show_slices()

    def choose(self, key: str) -> None:
        self.key = key
        self.follow()

    def showEvent(self, event: QShowEvent) -> None:
        self.follow()

    def follow(self) -> None:
        if not self.isVisible():
            return
        session, known = self._session, self._sources
        sources = self._sources = exam_sources(session)
        plain = {key: each for key, each in sources.items() if key != TICKED}
        is_new = known and plain.keys() - known.keys()
        if plain and (is_new or self.key is None or (self.key not in sources and session.is_idle)):
            self.key = self.usual_key(plain)
        show_choices(self.names, {key: each.title for key, each in sources.items()}, self.key)
        source = sources.get(self.key or "")
        anatomy = [item.layer for item in session.images.values() if item.layer and item.layer.units == HOUNSFIELD]
        asked = (self.key, self.filter_mm, len(anatomy), *(source.parts if source else ()))
        if asked != self._asked:
            self._asked, filter_mm = asked, self.filter_mm

            def work() -> tuple[object, Loaded | str]:
                try:
                    return asked, load(source, filter_mm, anatomy, self._in_own_units) if source else ""
                except InputError as error:
                    return asked, explain(error)

            self._loading.request(work)

    def _take(self, found: tuple[object, Loaded | str]) -> None:
        if found[0] is self._asked:
            self.loaded, self.problem = (None, found[1]) if isinstance(found[1], str) else (found[1], "")
            self.show_slices()
            self.exam_changed.emit()

    def _change_view(self, **changes: Any) -> None:
        if content := self.slices.grid.content:
            self.slices.grid.show_content(replace(content, view=content.view.model_copy(update=changes)))
            if "cursor_mm" in changes:
                self.cursor_moved.emit(changes["cursor_mm"])

    def show_place(self, position_mm: Sequence[float]) -> None:
        if (content := self.slices.grid.content) and self.loaded:
            grid = self.loaded.layer.grid
            changes = {"cursor_mm": grid.position_mm(grid.nearest_index(position_mm)), "centre_mm": None}
            self.slices.grid.show_content(replace(content, view=content.view.model_copy(update=changes)))

    def show_measured(self, measurements: Sequence[Measurement]) -> None:
        self._shapes = tuple(map(_shape, measurements))
        self.show_slices()

    def show_slices(self) -> None:
        loaded, old = self.loaded, self.slices.grid.content
        if loaded is None:
            self.facts.setText("")
            self.slices.grid.show_content(
                MapsContent((), View(), self.problem or "Open a PET image, or reconstruct a scan.")
            )
            return
        layer, stored = loaded.layer, loaded.exam.stored
        view = View(
            levels={"estimate": (0, min(_USUAL_SUV_TOP, layer.tops["estimate"]))} if layer.units == "SUV" else {}
        )
        if old and old.layers and (old.layers[0].grid, old.layers[0].units) == (layer.grid, layer.units):
            view = old.view
        chosen = [(each, each.shape) for each in self.targets if each.name == self.selected]
        rings = [
            Ring(tuple(each.centre_mm), shape.extents_mm[0], CURSOR)
            for each, shape in chosen
            if isinstance(shape, Region)
        ]
        self.slices.grid.show_content(
            MapsContent(
                (layer,),
                view,
                is_bare=True,
                underlay=loaded.underlay,
                shapes=self._shapes,
                rings=(*rings, *self.rings),
                shown_planes=self._planes,
            )
        )
        uptake_min, _ = loaded.exam.times_at(None)
        uptake = (
            "Uptake time unknown" if uptake_min is None else f"The scan began {uptake_min:.0f} min after the injection"
        )
        noise = f"Intervals by {loaded.exam.noise.words}" if loaded.exam.noise else ""
        parts = [stored.subject.describe() if stored.subject else "", *[uptake, noise] * (not self._in_own_units)]
        self.facts.setText("  ·  ".join(filter(None, parts)))

    def set_targets(self, targets: Sequence[Target], selected: str | None = None) -> None:
        self.targets, self.selected = list(targets), selected or self.selected
        self.show_slices()
        self.targets_changed.emit()

    def remember_targets(self) -> None:
        """Call before a change that the user may want to undo."""
        targets, key = self.targets, self.key
        self._session.undo_steps.append(lambda: key == self.key and self.set_targets(targets))  # type: ignore[func-returns-value]

    def put(self, target: Target) -> None:
        """In place of any with its name."""
        others = [target if each.name == target.name else each for each in self.targets]
        self.set_targets(others if target in others else [*others, target], target.name)

    def _under(self, cell: Cell, position_mm: Position) -> Target | None:
        def share(target: Target) -> float:
            shape = target.shape
            size_mm = (
                shape.extents_mm
                if isinstance(shape, Region)
                else np.multiply(shape.grid.shape_zyx, shape.grid.spacing_mm_zyx)[::-1]
            )
            axes = list(PLANE_AXES[cell.plane][: 2 if cell.plane == "mip" else 3])
            return float(np.linalg.norm((2 * (target.centre_mm - position_mm) / size_mm)[axes]))

        return min((each for each in self.targets if share(each) <= 1), key=share, default=None)

    def _begin(self, cell: Cell, start_mm: Position, event: QMouseEvent | None) -> Gesture | None:
        if gesture := self.on_click(start_mm):
            self.slices.point_at(cell, start_mm)
            return gesture
        if (target := self._under(cell, start_mm)) is None:
            return None
        self.remember_targets()
        self.set_targets(self.targets, target.name)
        if cell.plane == "mip":
            self.slices.point_at(cell, tuple(target.centre_mm.tolist()))
            return lambda end_mm: None
        return lambda end_mm: end_mm != start_mm and self.put(target.moved(np.subtract(end_mm, start_mm)))  # type: ignore[func-returns-value]

    def edit_entries(self) -> None:
        source, session, key = self._sources.get(self.key or ""), self._session, self.key
        if source and source.item:
            self._edit_suv(source.item)
        elif source and source.layer.source:

            def keep(settings: SuvSettings, shows_suv: bool) -> None:
                session.keep("typed", session.kept.get("typed", {}) | {key: settings.model_dump(exclude_none=True)})
                session.items_changed.emit()

            record = ImageRecord(sha256="", entered=session.kept.get("typed", {}).get(key, {}))
            dialog = SuvDialog(self, source.layer.source.volume("estimate"), record, keep)
            dialog.shows_suv.hide()
            dialog.open()
