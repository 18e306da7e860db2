"""Paints a phantom's parts into voxels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.model.volume import Grid

Part = Mapping[str, Any]  # see resources/phantoms


def centred_grid(reach_mm_xyz: Sequence[float], voxel_mm: float) -> Grid:
    counts = 2 * np.ceil(np.divide(reach_mm_xyz, voxel_mm)).astype(int)
    affine = np.diag([voxel_mm, voxel_mm, voxel_mm, 1.0])
    affine[:3, 3] = -(counts - 1) / 2 * voxel_mm
    return Grid.of(counts[::-1].tolist(), affine)


def axes_mm(grid: Grid) -> list[NDArray[np.float64]]:
    """Voxel centres along x, y and z, for a grid that runs along them."""
    return [grid.affine[i, 3] + grid.affine[i, i] * np.arange(grid.shape_zyx[2 - i]) for i in range(3)]


def tissue_numbers(parts: Sequence[Part], tissues: Sequence[str], grid: Grid) -> NDArray[np.uint8]:
    """Each voxel's tissue, counted from 1. A part is |x/a|^n + |y/b|^n (+ |z/c|^n) < 1, and may repeat along z."""
    numbers = np.zeros(grid.shape_zyx, np.uint8)
    for part in parts:
        for copy in range(part.get("count", 1)):
            centre_mm = np.add(part["centre_mm"], [0, 0, copy * part.get("step_mm", 0)])
            x, y, z = (
                abs(2 * (axis - at) / size) ** part.get("exponent", 2)
                for axis, at, size in zip(axes_mm(grid), centre_mm, part["size_mm"], strict=True)
            )
            for plane in np.flatnonzero(z < 1):
                inside = x + y[:, None] + z[plane] * (part["shape"] == "ellipsoid") < 1
                numbers[plane][inside] = 1 + tissues.index(part["tissue"])
    return numbers
