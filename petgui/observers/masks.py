"""The search mask: where a lesion may lie, away from the body's outline and the edges of organs."""

import numpy as np
from numpy.typing import NDArray

from petgui.model.target import Mask
from petgui.model.volume import Grid, Volume

_BODY_SHARE = 0.2  # of the usual level
_SMOOTHING_PIXELS, _MARGIN_PIXELS, _SHORTEST_EDGE_PIXELS = 1.5, 2, 40
_STEEPEST = 0.1  # change of the smoothed image per pixel, over its own value or half the usual level
_HOTTEST = 3.0  # times the usual level: brain, bladder and kidneys


def smoothed(image: Volume, sd_pixels: float) -> NDArray[np.float32]:
    """By the same distance along z."""
    from scipy.ndimage import gaussian_filter

    spacing_mm = np.array(image.grid.spacing_mm_zyx)
    return np.asarray(gaussian_filter(np.nan_to_num(image.values), sd_pixels * spacing_mm[2] / spacing_mm))


def usual_level(smooth: NDArray[np.float32]) -> float:
    """The median of the body. The mean of all voxels lies between air and tissue, even beside a hot bladder."""
    body = smooth[smooth > min(float(smooth.mean()), 0.5 * float(smooth.max()))]
    return float(np.median(body)) if len(body) else 0.0


def body_of(image: Volume) -> NDArray[np.bool_]:
    smooth = smoothed(image, 2 * _SMOOTHING_PIXELS)
    return smooth > _BODY_SHARE * usual_level(smooth)


def automatic_mask(lesion_free: Volume) -> NDArray[np.bool_]:
    """Noise has steep slopes too, so only edges that are longer than a few pixels are kept out."""
    from scipy import ndimage

    smooth = smoothed(lesion_free, _SMOOTHING_PIXELS)
    level, in_slice = usual_level(smooth), np.pad(np.ones((1, 3, 3), bool), [(1, 1), (0, 0), (0, 0)])
    is_edge = np.hypot(*np.gradient(smooth, axis=(1, 2))) > _STEEPEST * np.maximum(smooth, level / 2)
    labels, _ = ndimage.label(is_edge, in_slice)
    is_edge &= np.bincount(labels.ravel())[labels] > _SHORTEST_EDGE_PIXELS
    is_tissue = (smooth > _BODY_SHARE * level) & (smooth < _HOTTEST * level)
    inner = ndimage.binary_erosion(is_tissue, in_slice, _MARGIN_PIXELS) & ~is_edge
    return np.asarray(ndimage.binary_opening(inner, in_slice))


def lesion_room(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Well inside it, and away from the ends of the scan."""
    from scipy.ndimage import minimum_filter

    return np.asarray(minimum_filter(mask, (2 * min(len(mask) // 8, 5) + 1, 3, 3), mode="constant"))


def mask_on(grid: Grid, mask: Volume) -> NDArray[np.bool_]:
    """Any value above zero counts."""
    return Mask(grid=mask.grid, voxels=mask.values > 0).on(grid)
