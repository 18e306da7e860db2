"""The grid of slices: a row for each map, with one colour bar, and a column for each run or plane."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from petgui.figures import panel
from petgui.figures.colours import CURSOR, MUTED, REGION, on_image
from petgui.figures.layers import ATTENUATION, CV_LEAST_MEAN, HOUNSFIELD, Layer, cursor_for, units_text
from petgui.figures.outline import edges
from petgui.figures.panel import Align, Panel, draw_text
from petgui.figures.style import font, number, position_text
from petgui.formats.table import Table
from petgui.model.region import Region
from petgui.model.volume import Grid, Position
from petgui.study.run import MAPS
from petgui.study.view import View

PLANES = {"transaxial": "Transaxial", "coronal": "Coronal", "sagittal": "Sagittal", "mip": "MIP"}
# The patient axes (0 = L, 1 = P, 2 = S) that run across, along and through each plane.
PLANE_AXES = {"transaxial": (0, 1, 2), "coronal": (0, 2, 1), "sagittal": (1, 2, 0), "mip": (0, 2, 1)}
_SIDES = ("RL", "AP", "HF")  # left to right, or top to bottom

_GAP_PX, _ROW_TITLE_PX, _BAR_PX, _HEADER_PX = 6, 22, 72, 36
_ANATOMY_LEVELS = {HOUNSFIELD: (-160.0, 240.0), ATTENUATION: (0.0, 0.16)}
_MOST_VOXELS_IN_MIP = 10**5  # the outline of a larger shape would only follow the body
_LEAST_PX_FOR_MARKS = 100  # in a narrower slice they would hide the image


@dataclass(frozen=True, eq=False)
class Shape:
    """Voxels that are outlined. The grid is upright, and may be only a small box."""

    grid: Grid
    mask: NDArray[np.bool_]
    colour: str = REGION
    name: str = ""

    def outline_mm(self, plane: str, cursor_mm: Position) -> NDArray[np.float64]:
        """The ends of its lines in this plane: (end, patient axis)."""
        (across, along, through), index = PLANE_AXES[plane], self.grid.nearest_index(cursor_mm)
        distance_mm = abs(self.grid.position_mm(index)[through] - cursor_mm[through])
        if plane != "mip" and distance_mm > 0.51 * self.grid.spacing_mm_zyx[2 - through]:
            return np.empty((0, 3))
        ends = edges(
            np.asarray(
                self.mask.any(axis=1) if plane == "mip" else np.moveaxis(self.mask, 2 - through, 0)[index[2 - through]]
            )
        )
        index_xyz = np.tile([*index[::-1], 1.0], (len(ends), 1))
        index_xyz[:, [along, across]] = ends
        return np.asarray(index_xyz @ self.grid.affine[:3].T)


@dataclass(frozen=True)
class Ring:
    """It is drawn in the slices that cut its sphere, and in the MIP."""

    centre_mm: tuple[float, ...]
    diameter_mm: float
    colour: str = REGION


@dataclass(frozen=True, eq=False)
class MapsContent:
    layers: tuple[Layer, ...]
    view: View
    empty_message: str = ""
    shows_cursor: bool = True
    region: Region | None = None
    reference: Layer | None = None  # on whose voxels the region is outlined
    is_bare: bool = False  # with no name above it and no footnote, where it only shows a place
    underlay: Layer | None = None  # a CT
    shapes: tuple[Shape, ...] = ()
    rings: tuple[Ring, ...] = ()
    shown_planes: tuple[str, ...] = tuple(PLANES)  # of a lone layer

    @cached_property
    def cursor_mm(self) -> Position:
        return cursor_for(self.layers, self.view)

    @cached_property
    def rows(self) -> list[str]:
        chosen = [name for name in MAPS if name in self.view.maps]
        has_image = any(not layer.run for layer in self.layers)
        if not any(name in layer.maps for name in chosen for layer in self.layers):
            return ["estimate"]
        return ["estimate", *chosen] if has_image and "estimate" not in chosen else chosen

    @property
    def columns(self) -> list[tuple[Layer, str]]:
        if len(self.layers) == 1:
            return [(self.layers[0], plane) for plane in self.shown_planes]
        return [(layer, self.view.plane) for layer in self.layers]

    def row_title(self, name: str) -> str:
        return MAPS[name] if any(layer.run for layer in self.layers) else "Image"

    @cached_property
    def outlined(self) -> tuple[Shape, ...]:
        if not (self.region and self.reference):
            return self.shapes
        return *self.shapes, Shape(self.reference.grid, self.reference.mask(self.region))

    def levels(self, name: str) -> tuple[float, float]:
        """Of a `Cell.scale`. One very noisy run must not wash out the others."""
        tops = [layer.tops[name] for layer in self.layers if name in layer.tops and layer.units != HOUNSFIELD]
        usual = _ANATOMY_LEVELS.get(name, (0.0, statistics.median_high(tops or [1.0])))
        return self.view.levels.get(name, usual)

    def colour_map(self, scale: str) -> str:
        is_grey = self.view.colour_map.endswith("grey")
        return "grey" if scale in _ANATOMY_LEVELS else "inferno" if self.underlay and is_grey else self.view.colour_map

    @cached_property
    def bounds_mm(self) -> NDArray[np.float64]:
        """(low and high, patient axis) of what is in sight."""
        corners = [
            layer.grid.position_mm(np.array(layer.grid.shape_zyx) * end - 0.5)
            for layer in self.layers
            for end in (0, 1)
        ]
        low, high = np.min(corners, axis=0), np.max(corners, axis=0)
        half = (high - low) / (2 * self.view.zoom)
        centre = np.clip(self.view.centre_mm or self.cursor_mm, low + half, np.maximum(high - half, low + half))
        return np.array([centre - half, centre + half])

    def units(self, name: str) -> str:
        units = {layer.units for layer in self.layers if name in layer.maps} - {HOUNSFIELD} or {self.layers[0].units}
        return (
            "%"
            if name == "cv"
            else units_text(units.pop(), 1 + (name == "variance"))
            if len(units) == 1
            else "mixed units"
        )

    def footnote(self) -> str:
        if self.is_bare:
            return ""
        group = next((f"{layer.group}. " for layer in self.layers if layer.group), "")
        parts = [f"{group}Slices through {position_text(self.cursor_mm)}."]
        if any(layer.replicates > 1 for layer in self.layers):
            parts.append("SD ± is the replicate error only; the method's own error is often larger.")
        if self.underlay and self.underlay.units == ATTENUATION:
            parts.append(
                "The attenuation map is grey, from {} to {} /cm, and its soft tissue is outlined.".format(
                    *map(number, self.levels(ATTENUATION))
                )
            )
        elif self.underlay or 0 < sum(layer.units == HOUNSFIELD for layer in self.layers) < len(self.layers):
            parts.append("The CT is shown from {} to {} HU.".format(*map(number, self.levels(HOUNSFIELD))))
        if "cv" in self.rows:
            parts.append(f"CV is blank where the mean is under {CV_LEAST_MEAN:.0%} of its peak.")
        if not all(layer.grid.oriented for layer in self.layers):
            parts.append("The patient's position is not recorded, so no sides are marked.")
        return " ".join(parts)


@dataclass(frozen=True, eq=False)
class Cell:
    rect: QRectF
    layer: Layer
    name: str
    plane: str
    content: MapsContent

    @property
    def scale(self) -> str:
        """What its levels and colours go by. A CT has its own."""
        return self.layer.units if self.layer.units in _ANATOMY_LEVELS and self.name == "estimate" else self.name

    def points(self, positions_mm: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        (across, along, _), (low, high), rect = PLANE_AXES[self.plane], self.content.bounds_mm, self.rect
        share = ((positions_mm - low) / (high - low)).T
        down = 1 - share[along] if along == 2 else share[along]
        return rect.left() + share[across] * rect.width(), rect.top() + down * rect.height()

    def point(self, position_mm: NDArray[np.float64] | Position) -> QPointF:
        return QPointF(*map(float, self.points(np.asarray(position_mm))))

    def handles_mm(self) -> list[NDArray[np.float64]]:
        """The corners by which the region can be resized here."""
        region, (across, along, _) = self.content.region, PLANE_AXES[self.plane]
        if not (region and region.centre_mm and self.content.shows_cursor and self.plane != "mip"):
            return []
        if self.rect.width() < _LEAST_PX_FOR_MARKS:
            return []
        signs = np.zeros((4, 3))
        signs[:, [across, along]] = [(-1, -1), (-1, 1), (1, -1), (1, 1)]
        return list(region.centre_mm + signs * region.extents_mm / 2)

    def position_mm(self, point: QPointF) -> Position:
        """The centre of the nearest voxel."""
        (across, along, _), (low, high) = PLANE_AXES[self.plane], self.content.bounds_mm
        right, down = (
            (point.x() - self.rect.left()) / self.rect.width(),
            (point.y() - self.rect.top()) / self.rect.height(),
        )
        position = list(self.content.cursor_mm)
        for axis, share in [(across, right), (along, 1 - down if along == 2 else down)]:
            position[axis] = low[axis] + share * (high[axis] - low[axis])
        z, y, x = self.layer.grid.nearest_index(position)
        if self.plane == "mip" and self.name in self.layer.maps:
            y = int(np.nan_to_num(self.layer.maps[self.name][z, :, x]).argmax())
        return self.layer.grid.position_mm((z, y, x))

    def values(self) -> NDArray[np.float32] | None:
        """By (along, across), both rising. None if this layer has nothing here."""
        grid, through = self.layer.grid, PLANE_AXES[self.plane][2]
        index = grid.nearest_index(self.content.cursor_mm)
        if self.name not in self.layer.maps:
            return None
        if self.plane == "mip":
            return self.layer.projection(self.name)
        if abs(grid.position_mm(index)[through] - self.content.cursor_mm[through]) > grid.spacing_mm_zyx[2 - through]:
            return None
        return np.moveaxis(self.layer.maps[self.name], 2 - through, 0)[index[2 - through]]  # type: ignore[no-any-return]


def _enlargement(content: MapsContent) -> float:
    _, depth_mm, length_mm = np.ptp(content.bounds_mm, axis=0)
    is_beside = len(content.layers) == 1 and len(content.columns) > 1 and content.columns[0][1] == "transaxial"
    return float(length_mm / depth_mm) if is_beside and length_mm > 1.3 * depth_mm else 1.0


class MapsPanel(Panel[MapsContent]):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[Cell]] = []

    def cell_at(self, point: QPointF) -> Cell | None:
        return next((cell for row in self.rows for cell in row if cell.rect.contains(point)), None)

    def corners(self) -> list[QPointF]:
        return [cell.rect.topLeft() for row in self.rows for cell in row]

    def _margins_px(self, content: MapsContent, width_px: float) -> tuple[float, float]:
        footnote_px = 0 if content.is_bare else panel.paragraph_height(content.footnote(), width_px - 16) + 10
        across_px = _ROW_TITLE_PX + _BAR_PX * (not self.look.no_colour_bar) + _GAP_PX * len(content.columns)
        return across_px, _header_px(content) + footnote_px + _GAP_PX * len(content.rows)

    def _extents_mm(self, content: MapsContent) -> NDArray[np.float64]:
        """(column, width and height). Beside a tall coronal slice, the transaxial one is enlarged to match it."""
        size_mm = np.ptp(content.bounds_mm, axis=0)
        extents_mm = np.array([size_mm[list(PLANE_AXES[plane][:2])] for _, plane in content.columns])
        extents_mm[0] *= _enlargement(content)
        return extents_mm

    def height_for(self, width_px: float) -> float:
        if not (self.content and self.content.layers):
            return 120
        extents_mm, (across_px, down_px) = self._extents_mm(self.content), self._margins_px(self.content, width_px)
        return float(
            down_px + len(self.content.rows) * extents_mm[:, 1].max() * (width_px - across_px) / extents_mm[:, 0].sum()
        )

    def arrange(self) -> None:
        content, self.rows = self.content, []
        if not (content and content.layers):
            return
        extents_mm, (across_px, down_px) = self._extents_mm(content), self._margins_px(content, self.width())
        total_mm = extents_mm[:, 0].sum(), extents_mm[:, 1].max() * len(content.rows)
        px_per_mm = max(min((self.width() - across_px) / total_mm[0], (self.height() - down_px) / total_mm[1]), 1e-3)
        row_px = extents_mm[:, 1].max() * px_per_mm
        top = _header_px(content) + max(self.height() - down_px - total_mm[1] * px_per_mm, 0) / 2
        for name in content.rows:
            left, row = _ROW_TITLE_PX + (self.width() - across_px - total_mm[0] * px_per_mm) / 2, []
            for (layer, plane), (width, height) in zip(content.columns, extents_mm * px_per_mm, strict=True):
                row.append(Cell(QRectF(left, top + (row_px - height) / 2, width, height), layer, name, plane, content))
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
                painter, QRectF(row[0].rect.left() - _ROW_TITLE_PX, top, 18, bottom - top), title, is_bold=True
            )
            for cell in row:
                _draw_cell(painter, cell, is_marked=row is self.rows[0])
            bar = QRectF(row[-1].rect.right() + _GAP_PX + 2, top, _BAR_PX - 2, bottom - top)
            if not self.look.no_colour_bar:
                panel.draw_colour_bar(
                    painter, bar, content.levels(scale), content.colour_map(scale), content.units(name)
                )
            if row is self.rows[0]:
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
    if is_marked and grid.oriented and rect.width() >= _LEAST_PX_FOR_MARKS and rect.height() > 50:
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
