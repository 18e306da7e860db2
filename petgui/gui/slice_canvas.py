"""The gestures that every grid of slices has. Each asks for a change of the view, and the grid then follows it."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QWheelEvent

from petgui.figures.maps import MapsPanel
from petgui.figures.maps_content import PLANE_AXES, Cell, MapsContent
from petgui.figures.panel import Canvas
from petgui.figures.style import number, position_text
from petgui.model.volume import Position
from petgui.study.view import View

_MOST_ZOOM, _ZOOM_STEP = 16.0, 1.25
_WHEEL_STEP, _KEY_DRAG_PX = 120, 30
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


Gesture = Callable[[Position], object]  # it is told each place that a drag reaches


class SliceCanvas(Canvas[MapsContent]):
    pointed = Signal(str)
    released = Signal()

    def __init__(self, change_view: Callable[..., object] | None = None) -> None:
        """Without `change_view`, the canvas keeps its own view."""
        self.grid = MapsPanel()
        super().__init__(self.grid)
        self.change_view = change_view or self._change_own_view
        # What a drag, by mouse or keys, begins at a place. None leaves it to move the cursor.
        self.begin: Callable[[Cell, Position, QMouseEvent | None], Gesture | None] = lambda *_: None
        self._dragged: tuple[Cell, QPointF] | None = None
        self._gesture: Gesture | None = None
        self._active_plane, self._wheel_rest = "", 0
        self.setMouseTracking(True)
        self.viewport().setCursor(Qt.CursorShape.CrossCursor)

    @property
    def view(self) -> View:
        return self.grid.content.view if self.grid.content else View()

    def _change_own_view(self, **changes: object) -> None:
        if content := self.grid.content:
            self.grid.show_content(replace(content, view=content.view.model_copy(update=changes)))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        cell = self.grid.cell_at(event.position())
        self._dragged = (cell, event.position()) if cell else None
        self._active_plane = cell.plane if cell else self._active_plane
        is_left = event.button() == Qt.MouseButton.LeftButton
        self._gesture = self.begin(cell, cell.position_mm(event.position()), event) if cell and is_left else None
        self.mouseMoveEvent(event)

    def point_at(self, cell: Cell, position_mm: Position) -> None:
        # Pinning the zoom's centre keeps the picture still under the pointer.
        centre_mm = tuple(cell.content.bounds_mm.mean(axis=0).tolist())
        self.change_view(cursor_mm=position_mm, centre_mm=centre_mm)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragged = self._gesture = None
        self.released.emit()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged and self._gesture:
            self._gesture(self._dragged[0].position_mm(event.position()))
        elif self._dragged and event.buttons() & Qt.MouseButton.LeftButton:
            self.point_at(self._dragged[0], self._dragged[0].position_mm(event.position()))
        elif self._dragged and event.buttons() & Qt.MouseButton.RightButton and event.position() != self._dragged[1]:
            self._drag_levels(self._dragged[0], event.position() - self._dragged[1])
        self._read_out(self.grid.cell_at(event.position()), event.position())

    def _drag_levels(self, cell: Cell, moved_px: QPointF) -> None:
        """Up and down sets the top of the scale; sideways its bottom."""
        low, high = cell.content.levels(cell.scale)
        top = low + (high - low) * math.exp(min(max(-moved_px.y() / 150, -5), 5))
        sideways = math.copysign(max(abs(moved_px.x()) - 20, 0), moved_px.x()) / 400
        levels = {cell.scale: (low + (top - low) * min(sideways, 0.95), top)}
        self.change_view(levels=self.view.levels | levels)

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
        self.change_view(zoom=1.0, centre_mm=None, levels={})

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._wheel_rest += event.angleDelta().y()  # a touchpad sends many small parts of a step
        steps = int(self._wheel_rest / _WHEEL_STEP)
        self._wheel_rest -= steps * _WHEEL_STEP
        if steps and (cell := self.grid.cell_at(event.position())):
            if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self._zoom(steps)
            else:
                self.change_view(cursor_mm=self._stepped(cell, (0, 0, steps)))
                self._read_out(self.grid.cell_at(event.position()), event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        cells = self.grid.rows[0] if self.grid.rows else []
        if cells and (steps := _KEY_STEPS.get(event.key())):
            cell = next((cell for cell in cells if cell.plane == self._active_plane), cells[0])
            if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                for first in {row[0].scale: row[0] for row in self.grid.rows}.values():
                    self._drag_levels(first, QPointF(*steps[:2]) * _KEY_DRAG_PX)
            elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                self._drag_by_key(cell, self._stepped(cell, steps))
            else:
                self.change_view(cursor_mm=self._stepped(cell, steps))
        elif cells and event.key() in _KEY_ZOOMS:
            self._zoom(_KEY_ZOOMS[event.key()])
        elif cells and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._drag_by_key(cells[0], cells[0].content.cursor_mm)
        elif event.key() == Qt.Key.Key_Home:
            self.reset()
        else:
            event.ignore()

    def _drag_by_key(self, cell: Cell, end_mm: Position) -> None:
        if gesture := self.begin(cell, cell.content.cursor_mm, None):
            gesture(end_mm)
            self.released.emit()
        if end_mm != cell.content.cursor_mm:
            self.change_view(cursor_mm=end_mm)

    def _zoom(self, steps: int) -> None:
        zoom = min(max(self.view.zoom * _ZOOM_STEP**steps, 1.0), _MOST_ZOOM)
        self.change_view(zoom=zoom, centre_mm=self.grid.content and self.grid.content.cursor_mm)

    def _stepped(self, cell: Cell, steps: tuple[int, int, int]) -> Position:
        grid, axes = cell.layer.grid, PLANE_AXES[cell.plane]
        index_xyz = np.array(grid.nearest_index(cell.content.cursor_mm)[::-1])
        index_xyz[list(axes)] += steps[0], -steps[1] if axes[1] == 2 else steps[1], steps[2]
        return grid.position_mm(np.clip(index_xyz[::-1], 0, np.subtract(grid.shape_zyx, 1)).tolist())
