"""From the working voxels to the user's grid, with the Gaussian post-filter: one banded matrix per axis."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.compute.workers import Workers, even_parts
from petgui.model.volume import Grid, Volume
from petgui.recon.field import Axis, Field

SD_PER_FWHM = 1 / math.sqrt(8 * math.log(2))


class AxisFilter:
    """Smooths along one axis, then averages the source voxels that each target voxel overlaps."""

    def __init__(
        self, source: Axis, target: Axis, fwhm_mm: float, is_zero_outside: bool = False, keeps_centres: bool = False
    ) -> None:
        """Unless the source `is_zero_outside`, a voxel that overhangs it takes the mean of the rest.

        If it `keeps_centres`, a small source voxel is shared between the two nearest, and does not jump to one.
        """
        width_mm = max(abs(source.step_mm), abs(target.step_mm) * keeps_centres)
        half_sum = (width_mm + abs(target.step_mm)) / 2
        distances = abs(target.centres_mm[:, None] - source.centres_mm)
        overlap = np.clip(half_sum - distances, 0, min(width_mm, abs(target.step_mm)))
        overlap[overlap < 1e-3 * half_sum] = 0  # headers round their voxel sizes
        matrix = (
            overlap * abs(source.step_mm / target.step_mm) / width_mm if is_zero_outside else _rows_of_sum_one(overlap)
        )
        if fwhm_mm:
            scores = (source.centres_mm[:, None] - source.centres_mm) / (fwhm_mm * SD_PER_FWHM)
            # Rows of sum one keep a uniform object uniform up to the ends of the image.
            matrix = matrix @ _rows_of_sum_one(np.exp(-(scores**2) / 2) * (abs(scores) <= 4))
        self.is_identity = source.count == target.count and np.array_equal(matrix, np.eye(source.count))
        self.matrix = matrix.astype(np.float32)

    def __call__(self, values: NDArray[np.float32], axis: int, workers: Workers | None = None) -> NDArray[np.float32]:
        if self.is_identity:
            return values
        source = np.ascontiguousarray(values).reshape(math.prod(values.shape[:axis]), values.shape[axis], -1)
        target = np.zeros((len(source), len(self.matrix), source.shape[2]), np.float32)
        if workers:
            parts = even_parts(len(self.matrix), 16)
            workers.map(lambda rows: _multiply(self.matrix, source, target, rows.start, rows.stop), parts)
        else:
            _multiply(self.matrix, source, target, 0, len(self.matrix))
        return target.reshape(*values.shape[:axis], -1, *values.shape[axis + 1 :])


def _rows_of_sum_one(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    scaled: NDArray[np.float64] = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)
    return scaled


def fwhm_xyz_mm(filter_mm: tuple[float, ...]) -> tuple[float, float, float]:
    return filter_mm[0], filter_mm[0], filter_mm[-1]


class Finisher:
    def __init__(self, field: Field, filter_mm: tuple[float, ...]) -> None:
        self._is_inside = field.is_inside
        axes = zip((field.x, field.y, field.z), field.output, fwhm_xyz_mm(filter_mm), strict=True)
        self._along_x, self._along_y, self.along_z = (AxisFilter(*axis) for axis in axes)

    def planes(self, pixels: NDArray[np.float32]) -> NDArray[np.float32]:
        """(pixel of the field, n) to (y, x, n)."""
        square = np.zeros((*self._is_inside.shape, pixels.shape[1]), np.float32)
        square[self._is_inside] = pixels
        return self._along_x(self._along_y(square, 0), 1)

    def volume(self, columns: NDArray[np.float32]) -> NDArray[np.float32]:
        """(pixel of the field, slice) to (z, y, x)."""
        return self.along_z(np.ascontiguousarray(self.planes(columns).transpose(2, 0, 1)), 0)


def smooth_stack(values: NDArray[np.float32], grid: Grid, filter_mm: tuple[float, ...]) -> NDArray[np.float32]:
    """Of (z, y, x, ...). `filter_mm` is the FWHM in the planes and, if it differs, across."""
    for axis, fwhm_mm in enumerate(fwhm_xyz_mm(filter_mm)[::-1]):
        voxels = Axis(0, grid.spacing_mm_zyx[axis], values.shape[axis])
        values = AxisFilter(voxels, voxels, fwhm_mm)(values, axis) if fwhm_mm else values
    return values


def smooth(volume: Volume, filter_mm: tuple[float, ...]) -> Volume:
    return replace(volume, values=smooth_stack(volume.values, volume.grid, filter_mm))


@kernel
def _multiply(
    matrix: NDArray[np.float32], source: NDArray[np.float32], target: NDArray[np.float32], first: int, stop: int
) -> None:
    """target[a, row, b] += sum of matrix[row, column] source[a, column, b]"""
    for row in range(first, stop):
        columns = np.nonzero(matrix[row])[0]
        for outer in range(len(source)):
            sums = target[outer, row]
            for column in columns:
                weight, values = matrix[row, column], source[outer, column]
                for inner in range(len(sums)):
                    sums[inner] += weight * values[inner]
