"""Small upright pictures of an image, which a stored result keeps so that it can be drawn without its source."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from petgui.model.packed import Packed, Record
from petgui.model.target import Mask
from petgui.model.volume import Grid, Volume, upright

_MOST_PIXELS = 400  # along a projection


class Picture(Record):
    values: Packed  # the first row is at the top
    pixel_mm: tuple[float, float]  # down and across
    mask: Packed | None = None
    rings: list[tuple[float, float, float]] = []  # row, column and radius, in pixels across
    is_oriented: bool = True


def _plane(centre_mm: ArrayLike, width_mm: float, pixels: int, is_coronal: bool) -> Grid:
    step_mm, affine = width_mm / pixels, np.eye(4)
    affine[:3, :3] = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]] if is_coronal else np.eye(3)) * step_mm
    affine[:3, 3] = np.subtract(centre_mm, affine[:3, :2].sum(axis=1) * (pixels - 1) / 2)
    return Grid.of((1, pixels, pixels), affine)


def slice_about(
    image: Volume,
    centre_mm: ArrayLike,
    width_mm: float,
    mask: Mask | None = None,
    circles: Sequence[tuple[ArrayLike, float]] = (),
    pixels: int = 120,
    is_coronal: bool = False,
) -> Picture:
    """A square, with the image's own voxels left as they are. `circles` are centres and diameters."""
    from scipy.ndimage import map_coordinates

    plane = _plane(centre_mm, width_mm, pixels, is_coronal)
    rows, columns = np.indices((pixels, pixels))
    indices = np.tensordot(
        np.linalg.solve(image.grid.affine, plane.affine)[2::-1], [columns, rows, 0 * rows, 0 * rows + 1], 1
    )
    places = [(np.linalg.solve(plane.affine, np.r_[at, 1]), mm * pixels / (2 * width_mm)) for at, mm in circles]
    return Picture(
        values=np.nan_to_num(map_coordinates(image.values, indices, order=0, mode="grid-constant")),
        pixel_mm=(width_mm / pixels,) * 2,
        mask=mask.on(plane)[0] if mask else None,
        rings=[(place[1], place[0], radius) for place, radius in places],
        is_oriented=image.grid.oriented,
    )


def projection(image: Volume, circles: Sequence[tuple[ArrayLike, float]] = ()) -> Picture:
    """The maximum from front to back, without the air at the sides."""
    turn = upright(image.grid)
    values: NDArray[np.float32] = np.nan_to_num(np.fmax.reduce(turn.apply(image.values), axis=1))[::-1]
    shadow = values.mean(axis=0)
    seen = np.flatnonzero(shadow >= 0.05 * shadow.max()) if shadow.max() > 0 else np.arange(len(shadow))
    left, every, (down_mm, _, across_mm) = (
        max(int(seen[0]) - 3, 0),
        len(values) // _MOST_PIXELS + 1,
        turn.grid.spacing_mm_zyx,
    )
    values = np.maximum.reduceat(values[:, left : seen[-1] + 4], np.arange(0, len(values), every))
    places = [(np.linalg.solve(turn.grid.affine, np.r_[at, 1]), mm / (2 * across_mm)) for at, mm in circles]
    rings = [((turn.grid.shape_zyx[0] - 0.5 - at[2]) / every - 0.5, at[0] - left, radius) for at, radius in places]
    return Picture(values=values, pixel_mm=(down_mm * every, across_mm), rings=rings, is_oriented=image.grid.oriented)
