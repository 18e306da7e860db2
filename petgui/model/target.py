"""What is measured: a lesion or the liver, as a region or as a mask."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from petgui.model.errors import InputError
from petgui.model.lesion import index_of
from petgui.model.packed import Packed, Record
from petgui.model.region import Region
from petgui.model.volume import Box, Grid, Volume

LIVER_MM, MOST_LABELS = 30.0, 500


class Mask(Record):
    """Its grid is only the box about it."""

    grid: Grid
    voxels: Packed

    @classmethod
    def of(cls, grid: Grid, voxels: NDArray[np.bool_]) -> Mask:
        ends = [np.flatnonzero(voxels.any(axis=others))[[0, -1]].tolist() for others in [(1, 2), (0, 2), (0, 1)]]
        box = tuple(slice(first, last + 1) for first, last in ends)
        return cls(grid=grid.cut(box), voxels=voxels[box])

    def on(self, grid: Grid) -> NDArray[np.bool_]:
        """By the nearest voxel."""
        from scipy.ndimage import affine_transform

        to_index, values = np.linalg.inv(self.grid.affine) @ grid.affine, self.voxels.T.astype(np.uint8)
        return np.asarray(
            affine_transform(values, to_index, output_shape=grid.shape_zyx[::-1], order=0, mode="grid-constant").T > 0
        )


class Target(Record):
    name: str
    shape: Region | Mask
    is_liver: bool = False

    @classmethod
    def sphere(cls, name: str, centre_mm: ArrayLike, diameter_mm: float, percent: float | None = None) -> Target:
        """With `percent`, what is above that share of the maximum within the sphere, and joined to it."""
        region = Region(
            shape="threshold" if percent else "sphere",
            centre_mm=tuple(np.asarray(centre_mm, float).tolist()),
            size_mm=(diameter_mm,),
            percent=percent or 0,
        )
        return cls(name=name, shape=region)

    @classmethod
    def liver(cls, centre_mm: ArrayLike, diameter_mm: float = LIVER_MM) -> Target:
        return cls.sphere("Liver", centre_mm, diameter_mm).model_copy(update={"is_liver": True})

    @property
    def percent(self) -> float | None:
        return self.shape.percent if isinstance(self.shape, Region) and self.shape.shape == "threshold" else None

    @property
    def centre_mm(self) -> NDArray[np.float64]:
        if isinstance(self.shape, Mask):
            return np.array(self.shape.grid.position_mm(np.argwhere(self.shape.voxels).mean(axis=0).tolist()))
        if self.shape.centre_mm is None:
            raise InputError(f"{self.name} needs a centre and a size")
        return np.array(self.shape.centre_mm)

    def describe(self) -> str:
        if isinstance(self.shape, Mask):
            return "mask"
        size = " × ".join(f"{mm:.3g}" for mm in self.shape.size_mm or ())
        return f"{self.percent:g}% in {size} mm" if self.percent else f"{size} mm {self.shape.shape}"

    def moved(self, shift_mm: ArrayLike) -> Target:
        shape = self.shape
        if isinstance(shape, Region):
            centre_mm = tuple((self.centre_mm + np.asarray(shift_mm, float)).round(4).tolist())
            return self.model_copy(update={"shape": shape.model_copy(update={"centre_mm": centre_mm})})
        affine = shape.grid.affine
        affine[:3, 3] += np.asarray(shift_mm, float)
        return self.model_copy(update={"shape": Mask(grid=Grid.of(shape.grid.shape_zyx, affine), voxels=shape.voxels)})

    def box_in(self, grid: Grid, margin_mm: float) -> tuple[Box, bool]:
        """The voxels about it, and whether it reaches beyond the grid."""
        if isinstance(self.shape, Mask):
            own = self.shape.grid
            corners_mm = [own.position_mm(corner) for corner in product(*((0, count - 1) for count in own.shape_zyx))]
        else:
            corners_mm = (
                self.centre_mm + np.array(list(product((-0.5, 0.5), repeat=3))) * self.shape.extents_mm
            ).tolist()
        indices, margin = (
            np.array([index_of(grid, each) for each in corners_mm]),
            margin_mm / np.array(grid.spacing_mm_zyx),
        )
        low, high = indices.min(axis=0), indices.max(axis=0)
        ends = (
            np.clip(end, 0, grid.shape_zyx).astype(int).tolist()
            for end in (np.floor(low - margin), np.ceil(high + margin) + 1)
        )
        return tuple(map(slice, *ends, strict=True)), bool((low < -1).any() or (high > grid.shape_zyx).any())

    def within(self, grid: Grid) -> NDArray[np.bool_]:
        """Before any threshold."""
        if isinstance(self.shape, Mask):
            return self.shape.on(grid)
        return self.shape.mask(grid, np.ones(grid.shape_zyx, np.float32))


def targets_in(labels: Volume) -> list[Target]:
    """One for each value above zero."""
    values = np.unique(labels.values[labels.values > 0])
    if not 0 < len(values) <= MOST_LABELS or (len(values) > 1 and not np.array_equal(values, np.rint(values))):
        raise InputError(
            f"it is not a mask: it should hold 0, and a whole number for each of up to {MOST_LABELS} regions"
        )
    return [Target(name=f"Label {value:g}", shape=Mask.of(labels.grid, labels.values == value)) for value in values]
