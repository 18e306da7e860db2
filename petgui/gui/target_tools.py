"""The tools that add, size and remove an exam's regions, and the study's memory of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field
from PySide6.QtWidgets import QWidget

from petgui import api
from petgui.gui import file_dialogs
from petgui.gui.exam_view import ExamView
from petgui.gui.form import Form
from petgui.gui.session import Session
from petgui.gui.slice_canvas import Gesture
from petgui.gui.theme import Chips, button, row
from petgui.model.errors import InputError
from petgui.model.region import Region
from petgui.model.settings import Settings
from petgui.model.target import LIVER_MM, Target
from petgui.model.volume import Position
from petgui.study.folder import unused_name

_TOOLS = {"look": "Look", "threshold": "Threshold", "sphere": "Sphere", "liver": "Liver"}
_USUAL_MM, _MOST_VOXELS_ACROSS = 30.0, 16


class _Size(Settings):
    diameter_mm: float | None = Field(
        default=None, ge=0.1, le=500, title="Size (mm)", description="The sphere's diameter."
    )
    percent: float = Field(
        default=41, gt=0, lt=100, title="Threshold (%)", description="Of the maximum within the sphere."
    )


class TargetTools(QWidget):
    def __init__(
        self, session: Session, view: ExamView, name: str, more_tools: Mapping[str, str] | None = None
    ) -> None:
        """Regions are kept in the study under `name`, by exam."""
        super().__init__()
        self._session, self._view, self._name, self.tool = session, view, name, "threshold"
        self._shown: tuple[str | None, object] = None, None
        self.chips = Chips(
            _TOOLS | dict(more_tools or {}), "What a click, or Enter at the cursor, adds. Drag a region to move it"
        )
        self.chips.clicked.connect(self.choose)
        self.form = Form(_Size, ["diameter_mm"], ["percent"])
        for group, width_px in zip(self.form.groups, (125, 150), strict=True):
            group.setFixedWidth(width_px)
        for edit in self.form.inputs.values():
            edit.editingFinished.connect(self._resize)  # type: ignore[union-attr]
        remove = button("Remove", self.remove, "link", "Remove the chosen region; Edit, Undo brings it back")
        self.setLayout(row(self.chips, *self.form.groups, remove, spacing=10))
        view.on_click = self.add_at
        view.exam_changed.connect(self._recall)
        view.targets_changed.connect(self._keep)
        self.choose("threshold")

    def choose(self, tool: str) -> None:
        self.tool = tool
        self.chips.show_checked([tool])
        self._view.slices.setFocus()

    def _usual_mm(self, at_most_mm: float) -> float:
        """Small animals have small voxels."""
        voxel_mm = max(self._view.loaded.layer.grid.spacing_mm_zyx) if self._view.loaded else at_most_mm
        return float(np.round(min(at_most_mm, _MOST_VOXELS_ACROSS * voxel_mm), 1))

    def _recall(self) -> None:
        """Another image of the same scan takes over the regions, unless it has its own."""
        view, (old_key, old_place) = self._view, self._shown
        if view.loaded is None:
            return
        stored = view.loaded.exam.stored
        place, own = (stored.grid, stored.frame_of_reference), self._session.kept.get(self._name, {}).get(view.key)
        self._shown = view.key, place
        self.form.show_defaults({"diameter_mm": self._usual_mm(_USUAL_MM)})
        if view.key != old_key or not view.targets:
            carried = view.targets if place == old_place else []
            view.set_targets(carried if own is None else [Target.model_validate(each) for each in own])
            self.choose("look" if view.targets else "threshold")

    def _keep(self) -> None:
        view, kept = self._view, self._session.kept.get(self._name, {})
        if view.key and (view.targets or view.key in kept):
            self._session.keep(self._name, kept | {view.key: [each.model_dump(mode="json") for each in view.targets]})

    def _size(self) -> _Size | None:
        try:
            size = self.form.settings()
        except InputError as error:
            self._session.failed.emit(self.form.mark(error))
            return None
        self.form.mark(None)
        return size

    def add_at(self, position_mm: Position) -> Gesture | None:
        view = self._view
        if self.tool not in ("threshold", "sphere", "liver") or not (size := self._size()):
            return None
        names = [each.name for each in view.targets]
        name = next(each for number in range(1, len(names) + 2) if (each := f"Lesion {number}") not in names)
        percent = size.percent if self.tool == "threshold" else None
        target = Target.sphere(name, position_mm, size.diameter_mm or self._usual_mm(_USUAL_MM), percent)
        target = Target.liver(position_mm, self._usual_mm(LIVER_MM)) if self.tool == "liver" else target
        view.remember_targets()
        view.put(target)
        self.choose("look")
        return lambda end_mm: None

    def _resize(self) -> None:
        view, edits = self._view, list[Any](self.form.inputs.values())
        chosen = next((each for each in view.targets if each.name == view.selected), None)
        is_typed = any(edit.isModified() for edit in edits)
        if is_typed and chosen and isinstance(chosen.shape, Region) and self.tool == "look" and (size := self._size()):
            diameter_mm = size.diameter_mm or float(chosen.shape.extents_mm[0])
            sized = Target.sphere(chosen.name, chosen.centre_mm, diameter_mm, chosen.percent and size.percent)
            view.remember_targets()
            view.put(sized.model_copy(update={"is_liver": chosen.is_liver}))
        for edit in edits:
            edit.setModified(False)

    def remove(self) -> None:
        view = self._view
        if view.targets:
            view.remember_targets()
            left = [each for each in view.targets if each.name != view.selected]
            left = left if len(left) < len(view.targets) else left[:-1]
            view.set_targets(left, left[-1].name if left else None)

    def import_mask(self) -> None:
        def add(found: list[Target]) -> None:
            self._view.remember_targets()
            for each in found:
                self._view.put(
                    each.model_copy(update={"name": unused_name(each.name, [t.name for t in self._view.targets])})
                )

        if paths := file_dialogs.ask_files(self, "A mask of regions"):
            self._session.reading.add("Opening the mask", lambda progress: api.read_targets(paths[0]), add)
