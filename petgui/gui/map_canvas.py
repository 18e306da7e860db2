"""The study's grid of slices, in which regions are drawn."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent

from petgui.figures.maps_content import Cell
from petgui.gui import region_gestures
from petgui.gui.session import Session
from petgui.gui.slice_canvas import Gesture, SliceCanvas
from petgui.gui.theme import Chips
from petgui.model.region import SHAPES, Region
from petgui.model.volume import Position
from petgui.study.folder import unused_name

GESTURES = (
    "Click or drag: move the cursor\nWheel, Page Up, Page Down: next slice\nArrow keys: next voxel\n"
    "Right drag, Ctrl + arrows: grey scale\nCtrl + wheel, + and −: zoom\n"
    "Double-click or Home: reset zoom and grey scale\n\n"
    "Box, Circle, Sphere or Threshold, then drag or press Enter: draw a region\n"
    "Drag a corner of the region: resize it\nShift + drag or arrows: move it"
)
_GRIP_PX = 6


class MapCanvas(SliceCanvas):
    tool_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session.change_view)
        self._session, self.begin = session, self._begin
        self.tool: str | None = None  # the shape that the next drag draws

    def _begin(self, cell: Cell, start_mm: Position, event: QMouseEvent | None) -> Gesture | None:
        if (shaping := self._region_gesture(cell, start_mm, event)) is None:
            return None
        self._session.remember_regions()
        return lambda end_mm: self._session.put_region(region := shaping(end_mm), region.name)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        cell = self.grid.cell_at(event.position())
        is_on_grip = cell and self._grip_at(cell, event.position()) is not None
        self.viewport().setCursor(Qt.CursorShape.SizeAllCursor if is_on_grip else Qt.CursorShape.CrossCursor)

    def choose_tool(self, shape: str | None) -> None:
        self.tool = shape
        self.setFocus()
        self.tool_changed.emit()

    def _drawing(self, cell: Cell, start_mm: Position) -> Callable[[Position], Region]:
        shape, voxel_mm = self.tool or "", np.array(cell.layer.grid.spacing_mm_zyx[::-1])
        name = unused_name(SHAPES[shape], [region.name for region in self._session.regions])
        self.choose_tool(None)
        return lambda end_mm: region_gestures.drawn(name, shape, cell.plane, start_mm, end_mm, voxel_mm)

    def _grip_at(self, cell: Cell, point: QPointF) -> NDArray[np.float64] | None:
        distances_px = [((cell.point(mm) - point).manhattanLength(), mm) for mm in cell.handles_mm()]
        distance_px, nearest_mm = min(distances_px, key=lambda pair: pair[0], default=(math.inf, None))
        return nearest_mm if distance_px <= _GRIP_PX else None

    def _region_gesture(
        self, cell: Cell, start_mm: Position, event: QMouseEvent | None
    ) -> Callable[[Position], Region] | None:
        region = self._session.region()
        if self.tool:
            self.point_at(cell, start_mm)
            return self._drawing(cell, start_mm)
        if region is None or region.centre_mm is None or cell.plane == "mip":
            return None
        if event is None or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            return lambda end_mm: region_gestures.moved(region, start_mm, end_mm)
        corner_mm, voxel_mm = self._grip_at(cell, event.position()), np.array(cell.layer.grid.spacing_mm_zyx[::-1])
        if corner_mm is None:
            return None
        return lambda end_mm: region_gestures.resized(region, cell.plane, corner_mm, end_mm, voxel_mm)


class RegionTools(Chips):
    def __init__(self, canvas: MapCanvas) -> None:
        super().__init__(SHAPES, "Choose a shape, then drag in a slice. Drag a corner to resize; Shift + drag to move")
        self.clicked.connect(lambda shape: canvas.choose_tool(None if shape == canvas.tool else shape))
        canvas.tool_changed.connect(lambda: self.show_checked([canvas.tool or ""]))
