"""The gestures of the slice grid. Each changes the session's view, and the grid then follows it."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QWheelEvent

from petgui.figures.maps import PLANE_AXES, Cell, MapsContent, MapsPanel
from petgui.figures.panel import Canvas
from petgui.figures.style import number, position_text
from petgui.gui import region_gestures
from petgui.gui.session import Session
from petgui.gui.theme import Chips
from petgui.model.region import SHAPES, Region
from petgui.model.volume import Position
from petgui.study.folder import unused_name

GESTURES = (
    "Click or drag: move the cursor\nWheel, Page Up, Page Down: next slice\nArrow keys: next voxel\n"
    "Drag with the right button: grey scale\nCtrl + wheel, + and −: zoom\n"
    "Double-click or Home: reset zoom and grey scale\n\n"
    "Box, Circle, Sphere or Threshold, then drag or press Enter: draw a region\n"
    "Drag a corner of the region: resize it\nShift + drag: move it"
)
_MOST_ZOOM, _ZOOM_STEP = 16.0, 1.25
_WHEEL_STEP, _GRIP_PX = 120, 6
# Across, down and through the slice.
_KEY_STEPS: dict[int, tuple[int, int, int]] = {
    Qt.Key.Key_Left: (-1, 0, 0),
    Qt.Key.Key_Right: (1, 0, 0),
    Qt.Key.Key_Up: (0, -1, 0),
    Qt.Key.Key_Down: (0, 1, 0),
    Qt.Key.Key_PageUp: (0, 0, 1),
    Qt.Key.Key_PageDown: (0, 0, -1),
}
_KEY_ZOOMS: dict[int, int] = {Qt.Key.Key_Plus: 1, Qt.Key.Key_Equal: 1, Qt.Key.Key_Minus: -1}


class MapCanvas(Canvas[MapsContent]):
    pointed = Signal(str)
    tool_changed = Signal()

    def __init__(self, session: Session) -> None:
        self.grid = MapsPanel()
        super().__init__(self.grid)
        self._session = session
        self._dragged: tuple[Cell, QPointF] | None = None
        self.tool: str | None = None  # the shape that the next drag draws
        self._shaping: Callable[[Position], Region] | None = None
        self._active_plane, self._wheel_rest = "", 0
        self.setMouseTracking(True)
        self.viewport().setCursor(Qt.CursorShape.CrossCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        cell = self.grid.cell_at(event.position())
        self._dragged = (cell, event.position()) if cell else None
        self._active_plane = cell.plane if cell else self._active_plane
        self._shaping = (
            self._region_gesture(cell, event) if cell and event.button() == Qt.MouseButton.LeftButton else None
        )
        if self._shaping:
            self._session.remember_regions()
        self.mouseMoveEvent(event)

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

    def _region_gesture(self, cell: Cell, event: QMouseEvent) -> Callable[[Position], Region] | None:
        region, start_mm = self._session.region(), cell.position_mm(event.position())
        if self.tool:
            self._point_at(cell, start_mm)
            return self._drawing(cell, start_mm)
        if region is None or region.centre_mm is None or cell.plane == "mip":
            return None
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            return lambda end_mm: region_gestures.moved(region, start_mm, end_mm)
        corner_mm, voxel_mm = self._grip_at(cell, event.position()), np.array(cell.layer.grid.spacing_mm_zyx[::-1])
        if corner_mm is None:
            return None
        return lambda end_mm: region_gestures.resized(region, cell.plane, corner_mm, end_mm, voxel_mm)

    def _point_at(self, cell: Cell, position_mm: Position) -> None:
        # Pinning the zoom's centre keeps the picture still under the pointer.
        centre_mm = tuple(cell.content.bounds_mm.mean(axis=0).tolist())
        self._session.change_view(cursor_mm=position_mm, centre_mm=centre_mm)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragged = self._shaping = None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged and self._shaping:
            region = self._shaping(self._dragged[0].position_mm(event.position()))
            self._session.put_region(region, region.name)
        elif self._dragged and event.buttons() & Qt.MouseButton.LeftButton:
            self._point_at(self._dragged[0], self._dragged[0].position_mm(event.position()))
        elif self._dragged and event.buttons() & Qt.MouseButton.RightButton and event.position() != self._dragged[1]:
            self._drag_levels(self._dragged[0], event.position() - self._dragged[1])
        cell = self.grid.cell_at(event.position())
        is_on_grip = cell and self._grip_at(cell, event.position()) is not None
        self.viewport().setCursor(Qt.CursorShape.SizeAllCursor if is_on_grip else Qt.CursorShape.CrossCursor)
        self._read_out(cell, event.position())

    def _drag_levels(self, cell: Cell, moved_px: QPointF) -> None:
        """Up and down sets the top of the scale; sideways its bottom."""
        low, high = cell.content.levels(cell.scale)
        top = low + (high - low) * math.exp(min(max(-moved_px.y() / 150, -5), 5))
        sideways = math.copysign(max(abs(moved_px.x()) - 20, 0), moved_px.x()) / 400
        levels = {cell.scale: (low + (top - low) * min(sideways, 0.95), top)}
        self._session.change_view(levels=self._session.view.levels | levels)

    def _read_out(self, cell: Cell | None, point: QPointF) -> None:
        if cell is None or cell.values() is None:
            self.pointed.emit("")
            return
        position_mm = cell.position_mm(point)
        value = float(cell.layer.maps[cell.name][cell.layer.grid.nearest_index(position_mm)])
        reading = f"{number(value, 4)} {cell.content.units(cell.name)}" if math.isfinite(value) else "undefined"
        self.pointed.emit(f"{position_text(position_mm)}      {reading}")

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit("")

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.reset()

    def reset(self) -> None:
        self._session.change_view(zoom=1.0, centre_mm=None, levels={})

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._wheel_rest += event.angleDelta().y()  # a touchpad sends many small parts of a step
        steps = int(self._wheel_rest / _WHEEL_STEP)
        self._wheel_rest -= steps * _WHEEL_STEP
        if steps and (cell := self.grid.cell_at(event.position())):
            if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self._zoom(steps)
            else:
                self._step(cell, (0, 0, steps))
                self._read_out(self.grid.cell_at(event.position()), event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        cells = self.grid.rows[0] if self.grid.rows else []
        if cells and event.key() in _KEY_STEPS:
            self._step(
                next((cell for cell in cells if cell.plane == self._active_plane), cells[0]), _KEY_STEPS[event.key()]
            )
        elif cells and event.key() in _KEY_ZOOMS:
            self._zoom(_KEY_ZOOMS[event.key()])
        elif cells and self.tool and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            cursor_mm = cells[0].content.cursor_mm
            region = self._drawing(cells[0], cursor_mm)(cursor_mm)
            self._session.remember_regions()
            self._session.put_region(region, region.name)
        elif event.key() == Qt.Key.Key_Home:
            self.reset()
        else:
            event.ignore()

    def _zoom(self, steps: int) -> None:
        zoom = min(max(self._session.view.zoom * _ZOOM_STEP**steps, 1.0), _MOST_ZOOM)
        self._session.change_view(zoom=zoom, centre_mm=self._session.cursor_mm())

    def _step(self, cell: Cell, steps: tuple[int, int, int]) -> None:
        grid, axes = cell.layer.grid, PLANE_AXES[cell.plane]
        index_xyz = np.array(grid.nearest_index(cell.content.cursor_mm)[::-1])
        index_xyz[list(axes)] += steps[0], -steps[1] if axes[1] == 2 else steps[1], steps[2]
        self._session.change_view(
            cursor_mm=grid.position_mm(np.clip(index_xyz[::-1], 0, np.subtract(grid.shape_zyx, 1)).tolist())
        )


class RegionTools(Chips):
    def __init__(self, canvas: MapCanvas) -> None:
        super().__init__(SHAPES, "Choose a shape, then drag in a slice. Drag a corner to resize; Shift + drag to move")
        self.clicked.connect(lambda shape: canvas.choose_tool(None if shape == canvas.tool else shape))
        canvas.tool_changed.connect(lambda: self.show_checked([canvas.tool or ""]))
