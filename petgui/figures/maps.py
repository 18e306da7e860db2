"""The grid of slices: a row for each map, with one colour bar, and a column for each run or plane."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from petgui.figures import panel
from petgui.figures.colours import CURSOR, MUTED, REGION, on_image
from petgui.figures.layers import HOUNSFIELD
from petgui.figures.maps_content import LEAST_PX_FOR_MARKS, PLANE_AXES, PLANES, Cell, MapsContent
from petgui.figures.panel import Align, Panel, draw_text
from petgui.figures.style import font
from petgui.formats.table import Table

_SIDES = ("RL", "AP", "HF")  # left to right, or top to bottom

_GAP_PX, _ROW_TITLE_PX, _BAR_PX, _HEADER_PX = 6, 22, 72, 36
_LEAST_CELL_PX = 62  # runs that would have less go on in another band
_MOST_VOXELS_IN_MIP = 10**5  # the outline of a larger shape would only follow the body


def _enlargement(content: MapsContent) -> float:
    _, depth_mm, length_mm = np.ptp(content.bounds_mm, axis=0)
    is_beside = len(content.layers) == 1 and len(content.columns) > 1 and content.columns[0][1] == "transaxial"
    return float(length_mm / depth_mm) if is_beside and length_mm > 1.3 * depth_mm else 1.0


def _extents_mm(content: MapsContent) -> NDArray[np.float64]:
    """(column, width and height). Beside a tall coronal slice, the transaxial one is enlarged to match it."""
    size_mm = np.ptp(content.bounds_mm, axis=0)
    extents_mm = np.array([size_mm[list(PLANE_AXES[plane][:2])] for _, plane in content.columns])
    extents_mm[0] *= _enlargement(content)
    return extents_mm


class MapsPanel(Panel[MapsContent]):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[Cell]] = []

    def cell_at(self, point: QPointF) -> Cell | None:
        return next((cell for row in self.rows for cell in row if cell.rect.contains(point)), None)

    def corners(self) -> list[QPointF]:
        return [cell.rect.topLeft() for row in self.rows for cell in row]

    def _bands(self, content: MapsContent, width_px: float) -> tuple[int, int]:
        """How many there are, and the columns of each."""
        room = (width_px - _ROW_TITLE_PX - _BAR_PX) / (_LEAST_CELL_PX + _GAP_PX)
        return panel.even_grid(len(content.layers), room) if len(content.layers) > 1 else (1, len(content.columns))

    def _margins_px(self, content: MapsContent, width_px: float) -> tuple[float, float]:
        bands, columns = self._bands(content, width_px)
        footnote_px = 0 if content.is_bare else panel.paragraph_height(content.footnote(), width_px - 16) + 10
        across_px = _ROW_TITLE_PX + _BAR_PX * (not self.look.no_colour_bar) + _GAP_PX * columns
        return across_px, footnote_px + bands * (_header_px(content) + _GAP_PX * len(content.rows))

    def _total_mm(self, content: MapsContent, width_px: float) -> tuple[float, float]:
        (bands, columns), extents_mm = self._bands(content, width_px), _extents_mm(content)
        return extents_mm[:columns, 0].sum(), extents_mm[:, 1].max() * len(content.rows) * bands

    def height_for(self, width_px: float) -> float:
        if not (self.content and self.content.layers):
            return 120
        across_px, down_px = self._margins_px(self.content, width_px)
        across_mm, down_mm = self._total_mm(self.content, width_px)
        return float(down_px + down_mm * (width_px - across_px) / across_mm)

    def arrange(self) -> None:
        content, self.rows = self.content, []
        if not (content and content.layers):
            return
        (across_px, down_px), total_mm = self._margins_px(content, self.width()), self._total_mm(content, self.width())
        px_per_mm = max(min((self.width() - across_px) / total_mm[0], (self.height() - down_px) / total_mm[1]), 1e-3)
        extents_px = _extents_mm(content) * px_per_mm
        row_px, top = extents_px[:, 1].max(), max(self.height() - down_px - total_mm[1] * px_per_mm, 0) / 2
        columns = zip(content.columns, extents_px, strict=True)
        for band in batched(columns, self._bands(content, self.width())[1], strict=False):
            top += _header_px(content)
            for name in content.rows:
                left, row = _ROW_TITLE_PX + (self.width() - across_px - total_mm[0] * px_per_mm) / 2, []
                for (layer, plane), (width, height) in band:
                    rect = QRectF(left, top + (row_px - height) / 2, width, height)
                    row.append(Cell(rect, layer, name, plane, content))
                    left += width + _GAP_PX
                self.rows.append(row)
                top += row_px + _GAP_PX

    def paint(self, painter: QPainter, *_: Any) -> None:
        content = self.content
        if not (content and self.rows):
            panel.draw_paragraph(painter, self.rect(), content.empty_message if content else "")
            return
        for row in self.rows:
            top, bottom = min(cell.rect.top() for cell in row), max(cell.rect.bottom() for cell in row)
            name, scale = row[0].name, row[0].scale
            title = content.row_title(name)
            panel.draw_upright_text(
                painter, QRectF(row[0].rect.left() - _ROW_TITLE_PX, top + 2, 18, bottom - top - 4), title, is_bold=True
            )
            for cell in row:
                _draw_cell(painter, cell, is_marked=row is self.rows[0])
            bar = QRectF(row[-1].rect.right() + _GAP_PX + 2, top, _BAR_PX - 2, bottom - top)
            if not self.look.no_colour_bar:
                panel.draw_colour_bar(
                    painter, bar, content.levels(scale), content.colour_map(scale), content.units(name)
                )
            if name == content.rows[0]:
                _draw_headers(painter, row, top)
        for cell in () if self.look.no_scale_bar else self.rows[-1][: 1 + (_enlargement(content) > 1)]:
            _draw_scale_bar(painter, cell)
        footnote = QRectF(8, bottom + 8, self.width() - 16, self.height() - bottom)
        panel.draw_paragraph(painter, footnote, content.footnote(), Align.AlignHCenter)

    def table(self) -> Table:
        return [["run", "map", "plane", "x_mm", "y_mm", "z_mm", "value", "units"], *self._records()]

    def _records(self) -> Iterator[list[Any]]:
        for cell in (cell for row in self.rows for cell in row):
            if (values := cell.values()) is None:
                continue
            grid, (across, along, _) = cell.layer.grid, PLANE_AXES[cell.plane]
            index_xyz = np.tile([*grid.nearest_index(cell.content.cursor_mm)[::-1], 1], (values.size, 1))
            index_xyz[:, along], index_xyz[:, across] = np.indices(values.shape).reshape(2, -1)
            positions = np.round(index_xyz @ grid.affine[:3].T, 4) + 0.0
            if cell.plane == "mip":
                positions[:, 1] = np.nan
            units = HOUNSFIELD if cell.scale == HOUNSFIELD else cell.content.units(cell.name)
            for position, value in zip(positions.tolist(), values.ravel().tolist(), strict=True):
                yield [cell.layer.label, cell.name, cell.plane, *position, value, units]


def _header_px(content: MapsContent) -> float:
    return _HEADER_PX / 2 if content.is_bare else _HEADER_PX


def _draw_headers(painter: QPainter, row: list[Cell], top: float) -> None:
    content = row[0].content
    for cell in row:
        upper = QRectF(cell.rect.left(), top - _HEADER_PX + 2, cell.rect.width(), 16)
        lower, layer = upper.translated(0, 16), cell.layer
        if len(content.layers) > 1:
            panel.draw_name(painter, upper, layer.label, layer.colour)
            shorter = layer.caption.replace(" replicates", "×").replace(" scan,", ",").replace("SD ", "")
            captions = layer.caption, shorter, shorter.rpartition(",")[0] or shorter
            fitting = next((text for text in captions if panel.text_width(text, 11) <= lower.width()), captions[-1])
            draw_text(painter, lower, fitting, colour=MUTED, size_px=11)
        else:
            index_z = layer.grid.nearest_index(content.cursor_mm)[0]
            where = f", slice {layer.slice_number(index_z)}" * (cell.plane == "transaxial")
            draw_text(painter, lower, PLANES[cell.plane] + where, colour=MUTED, size_px=11)
    if len(content.layers) == 1 and not content.is_bare:
        whole = QRectF(row[0].rect.left(), upper.top(), row[-1].rect.right() - row[0].rect.left(), 16)
        panel.draw_name(painter, whole, layer.label + f":  {layer.caption}" * bool(layer.caption), layer.colour)


def _draw_slice(painter: QPainter, cell: Cell, values: NDArray[np.float32], is_overlay: bool = False) -> None:
    content, grid = cell.content, cell.layer.grid
    corners = [cell.point(grid.position_mm(np.array(grid.shape_zyx) * end - 0.5)) for end in (0, 1)]
    upright = values[::-1] if PLANE_AXES[cell.plane][1] == 2 else values
    image = panel.coloured(upright, content.levels(cell.scale), content.colour_map(cell.scale), is_overlay)
    painter.drawImage(QRectF(*corners).normalized(), image)


def _draw_marks(painter: QPainter, cell: Cell) -> None:
    content, (across, _, through) = cell.content, PLANE_AXES[cell.plane]
    for shape in content.outlined:
        if shape.mask.size > _MOST_VOXELS_IN_MIP and cell.plane == "mip" and shape in content.shapes:
            continue
        if len(ends_mm := shape.outline_mm(cell.plane, content.cursor_mm)):
            x, y = cell.points(ends_mm)
            painter.strokePath(pg.arrayToQPath(x, y, connect="pairs"), QPen(QColor(shape.colour), 1.3))
            draw_text(
                painter, QRectF(x.max() + 2, y.min() - 8, 90, 12), shape.name, Align.AlignLeft, shape.colour, 10, True
            )
            for corner_mm in cell.handles_mm() if shape not in content.shapes else ():
                painter.fillRect(QRectF(-2, -2, 4, 4).translated(cell.point(corner_mm)), QColor(REGION))
    px_per_mm = cell.rect.width() / float(np.ptp(content.bounds_mm, axis=0)[across])
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for ring in content.rings:
        if cell.plane == "mip" or abs(ring.centre_mm[through] - content.cursor_mm[through]) < ring.diameter_mm / 2:
            painter.setPen(QPen(QColor(ring.colour), 1.3))
            painter.drawEllipse(cell.point(np.array(ring.centre_mm)), *[ring.diameter_mm / 2 * px_per_mm] * 2)


def _draw_cell(painter: QPainter, cell: Cell, is_marked: bool) -> None:
    content, grid, values, rect = cell.content, cell.layer.grid, cell.values(), cell.rect
    across, along, _ = PLANE_AXES[cell.plane]
    if values is None:
        reason = (
            "Outside this image" if cell.name in cell.layer.maps else "No replicates" + " yet" * bool(cell.layer.run)
        )
        panel.draw_paragraph(painter, rect, reason)
        panel.draw_frame(painter, rect)
        return
    painter.save()
    painter.setClipRect(rect)
    under = replace(cell, layer=content.underlay, name="estimate") if content.underlay and cell.plane != "mip" else None
    if under:
        painter.fillRect(rect, Qt.GlobalColor.black)
        if (anatomy := under.values()) is not None:
            _draw_slice(painter, under, anatomy)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    _draw_slice(painter, cell, values, bool(under))
    if cell.layer.kept_z_mm and along == 2:
        painter.setPen(QPen(QColor(cell.layer.colour), 1, Qt.PenStyle.DashLine))
        for z_mm in cell.layer.kept_z_mm:
            y = cell.point((0, 0, z_mm)).y()
            painter.drawLine(QPointF(rect.left(), y), QPointF(rect.right(), y))
    _draw_marks(painter, cell)
    if content.shows_cursor:
        painter.setPen(QPen(QColor(CURSOR), 1.2))
        centre = cell.point(content.cursor_mm)
        for direction in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
            painter.drawLine(centre + direction * 3, centre + direction * min(13, rect.width() / 11))
    painter.restore()
    panel.draw_frame(painter, rect)
    if is_marked and grid.oriented and rect.width() >= LEAST_PX_FOR_MARKS and rect.height() > 50:
        places = (
            Align.AlignLeft,
            Align.AlignRight,
            Align.AlignTop | Align.AlignHCenter,
            Align.AlignBottom | Align.AlignHCenter,
        )
        painter.setFont(font(10, is_bold=True))
        painter.setPen(QColor(_overlay_colour(cell)))
        for letter, place in zip(_SIDES[across] + _SIDES[along], places, strict=True):
            is_side = place in (Align.AlignLeft, Align.AlignRight)
            painter.drawText(rect.adjusted(3, 2, -3, -2), place | Align.AlignVCenter if is_side else place, letter)


def _overlay_colour(cell: Cell) -> str:
    return on_image(cell.content.colour_map(cell.scale))


def _draw_scale_bar(painter: QPainter, cell: Cell) -> None:
    width_mm = float(np.ptp(cell.content.bounds_mm, axis=0)[PLANE_AXES[cell.plane][0]])
    panel.draw_scale_bar(painter, cell.rect, width_mm, _overlay_colour(cell))
