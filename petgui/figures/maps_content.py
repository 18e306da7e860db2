"""What a grid of slices shows, and where each position lies in a cell of it."""

import statistics
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF

from petgui.figures.colours import REGION
from petgui.figures.layers import ATTENUATION, CV_LEAST_MEAN, HOUNSFIELD, Layer, cursor_for, units_text
from petgui.figures.outline import edges
from petgui.figures.style import number, position_text
from petgui.model.region import Region
from petgui.model.volume import Grid, Position
from petgui.study.run import MAPS
from petgui.study.view import View

PLANES = {"transaxial": "Transaxial", "coronal": "Coronal", "sagittal": "Sagittal", "mip": "MIP"}
# The patient axes (0 = L, 1 = P, 2 = S) that run across, along and through each plane.
PLANE_AXES = {"transaxial": (0, 1, 2), "coronal": (0, 2, 1), "sagittal": (1, 2, 0), "mip": (0, 2, 1)}
_ANATOMY_LEVELS = {HOUNSFIELD: (-160.0, 240.0), ATTENUATION: (0.0, 0.16)}
LEAST_PX_FOR_MARKS = 100  # in a narrower slice they would hide the image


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
        return MAPS[name] if any(layer.run for layer in self.layers) else "Image" * (not self.is_bare)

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
        if self.rect.width() < LEAST_PX_FOR_MARKS:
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
