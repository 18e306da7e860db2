"""A region's mean, maximum, peak, volume and TLG, in each of a stack of images."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.model.lesion import sphere_fractions
from petgui.model.volume import Grid, Position

PEAK_MM = 2 * (3000 / (4 * math.pi)) ** (1 / 3)  # the diameter of 1 ml
_MANY_VOXELS = 500  # in that sphere for each image; beyond it a Fourier transform is faster than sums


@dataclass(frozen=True, eq=False)
class LesionValues:
    by_name: dict[str, NDArray[np.float64]]  # of each image. The peak is NaN where no 1 ml sphere fits in the image
    mask: NDArray[np.bool_]  # this and the rest are of the first image
    peak_mm: Position


@lru_cache(8)
def _peak_sphere(spacing_mm_zyx: Position) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Offsets from its central voxel, and the share of the sphere in each."""
    reach = np.ceil(PEAK_MM / np.array(spacing_mm_zyx)).astype(np.int64)
    box, fractions = sphere_fractions(reach, spacing_mm_zyx, PEAK_MM, 2 * reach + 1)
    return np.argwhere(fractions) + [part.start for part in box] - reach, fractions[fractions > 0] / fractions.sum()


def _correlated(
    values: NDArray[np.float32], offsets: NDArray[np.int64], weights: NDArray[np.float32]
) -> NDArray[np.float64]:
    """It wraps around, and so is right only where the sphere fits."""
    from scipy import fft

    padded = [fft.next_fast_len(count, real=True) for count in values.shape[:3]]
    sphere = np.zeros((*padded, 1))
    sphere[*(-offsets % padded).T, 0] = weights
    first, second = (fft.rfftn(each, padded, (0, 1, 2)) for each in (values.astype(np.float64), sphere))
    return np.asarray(fft.irfftn(first * second, padded, (0, 1, 2)))


def sphere_means(values: NDArray[np.float32], centres: NDArray[np.int64], grid: Grid) -> NDArray[np.float32]:
    """Of 1 ml about each voxel, by (centre, image). NaN where that leaves the array."""
    (offsets, weights), shape = _peak_sphere(grid.spacing_mm_zyx), values.shape[:3]
    fits = ((centres + offsets.min(axis=0) >= 0) & (centres + offsets.max(axis=0) < shape)).all(axis=1)
    strides, means = (
        np.array([shape[1] * shape[2], shape[2], 1]),
        np.full((len(centres), values.shape[3]), np.nan, np.float32),
    )
    if len(weights) > _MANY_VOXELS * values.shape[3] and np.isfinite(values).all():
        means[fits] = _correlated(values, offsets, weights)[*centres[fits].T]
        return means
    flat = np.require(values, np.float32, ["C", "W"]).reshape(-1, values.shape[3])
    means[fits] = _weighted_sums(flat, centres[fits] @ strides, offsets @ strides, weights)
    return means


def _above(values: NDArray[np.float32], within: NDArray[np.bool_], floors: NDArray[np.float32]) -> NDArray[np.bool_]:
    """By (voxel within, image): above the floor, and joined to the maximum by faces, edges or corners."""
    from scipy.ndimage import label

    structure = np.zeros((3, 3, 3, 3), bool)
    structure[1] = True
    labels = label(np.moveaxis((values >= floors) & within[..., None], 3, 0), structure)[0][:, within].T
    return np.asarray(labels == labels[values[within].argmax(axis=0), np.arange(values.shape[3])])


def lesion_values(
    values: NDArray[np.float32], grid: Grid, within: NDArray[np.bool_], percent: float | None, floor: float = 0.0
) -> LesionValues:
    """`values` are by (z, y, x, image). The threshold lies `percent` of the way from `floor` to each maximum."""
    centres, inside = np.argwhere(within), values[within]
    highest, is_kept = inside.max(axis=0), np.ones(inside.shape, bool)
    if percent:
        is_kept = _above(values, within, np.minimum(floor + (highest - floor) * np.float32(percent / 100), highest))
    spheres, count = np.where(is_kept, sphere_means(values, centres, grid), np.nan), is_kept.sum(axis=0)
    mean = inside.sum(axis=0, where=is_kept, dtype=np.float64) / count
    volume_ml = count * abs(np.linalg.det(grid.affine[:3, :3])) / 1000
    found = {
        "peak": np.fmax.reduce(spheres),
        "max": highest,
        "mean": mean,
        "volume_ml": volume_ml,
        "tlg": mean * volume_ml,
    }
    mask, hottest = (
        within.copy(),
        (np.nanargmax(spheres[:, 0]) if np.isfinite(found["peak"][0]) else inside[:, 0].argmax()),
    )
    mask[within] = is_kept[:, 0]
    by_name = {name: np.asarray(each, np.float64) for name, each in found.items()}
    return LesionValues(by_name, mask, grid.position_mm(centres[hottest].tolist()))


@kernel
def _weighted_sums(
    values: NDArray[np.float32], centres: NDArray[np.int64], offsets: NDArray[np.int64], weights: NDArray[np.float32]
) -> NDArray[np.float32]:
    sums = np.zeros((len(centres), values.shape[1]), np.float32)
    for number in range(len(centres)):
        total = sums[number]
        for tap in range(len(offsets)):
            weight, row = weights[tap], values[centres[number] + offsets[tap]]
            for image in range(len(total)):
                total[image] += weight * row[image]
    return sums
