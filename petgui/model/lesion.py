"""A spherical lesion of known place, and how much of each voxel a sphere covers."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from petgui.model.settings import Settings, ThreeNumbers
from petgui.model.volume import Grid

_SAMPLES_ACROSS = 40  # of a sphere's diameter, at least


class Lesion(Settings):
    centre_mm: Annotated[tuple[Annotated[float, Field(ge=-1e6, le=1e6)], ...], ThreeNumbers] = Field(
        title="Centre (mm)", description="X,Y,Z: toward the patient's left, back and head."
    )
    diameter_mm: float = Field(default=10, ge=0.2, le=100, title="Diameter (mm)", description="Of the sphere.")
    contrast: float | None = Field(
        default=None,
        gt=1,
        le=1000,
        title="Contrast",
        description="Of an inserted lesion: its concentration over that of its surroundings.",
    )
    group: str = Field(
        default="1", min_length=1, max_length=200, title="Set", description="Lesions of one set are scanned together."
    )

    def describe(self) -> str:
        return "the lesion at x {:.0f}, y {:.0f}, z {:.0f} mm".format(*self.centre_mm)


def index_of(grid: Grid, position_mm: ArrayLike) -> NDArray[np.float64]:
    """(z, y, x), not rounded."""
    return np.asarray(np.linalg.solve(grid.affine, np.r_[position_mm, 1.0])[2::-1], np.float64)


def sphere_fractions(
    centre_zyx: ArrayLike, spacing_mm_zyx: ArrayLike, diameter_mm: float, shape_zyx: ArrayLike
) -> tuple[tuple[slice, ...], NDArray[np.float32]]:
    """The box that holds the sphere, cut to the array, and the covered share of each voxel in it."""
    centre, spacing_mm = np.asarray(centre_zyx, float), np.asarray(spacing_mm_zyx, float)
    reach = diameter_mm / 2 / spacing_mm
    low, high = (
        np.clip(end, 0, shape_zyx).astype(int) for end in (np.rint(centre - reach), np.rint(centre + reach) + 1)
    )
    fine = np.ceil(_SAMPLES_ACROSS / (2 * reach)).astype(int)
    z, y, x = (
        (((np.arange(n * (stop - first)) + 0.5) / n + first - 0.5 - at) / radius) ** 2
        for first, stop, n, at, radius in zip(low, high, fine, centre, reach, strict=True)
    )
    inside = z[:, None, None] + y[:, None] + x <= 1
    fractions = inside.reshape(np.column_stack([high - low, fine]).ravel()).mean(axis=(1, 3, 5), dtype=np.float32)
    return tuple(map(slice, low.tolist(), high.tolist(), strict=True)), fractions


def sphere_on(grid: Grid, centre_mm: ArrayLike, diameter_mm: float) -> tuple[tuple[slice, ...], NDArray[np.float32]]:
    return sphere_fractions(index_of(grid, centre_mm), grid.spacing_mm_zyx, diameter_mm, grid.shape_zyx)
