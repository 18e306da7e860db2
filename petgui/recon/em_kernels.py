"""The EM update, for columns of slices and for 2-D replicates in vector lanes.

In lanes an image is (pixel, lane). The matrix is read once for all lanes, forward and back while a
chord is in the cache. A chord that is empty in every lane adds nothing, and is skipped. No lane
affects another.
"""

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.compute.simd import filled, gather, plus, ratio, scatter
from petgui.recon.chords import ENTRY_GROUP, ChordMatrix
from petgui.recon.column_kernels import LEAST_PROJECTION

LANES = 16  # one cache line; an R4 image and its update then fit the L2 cache together
LEAST_VALUE = 1e-15  # smaller voxels become 0 before they turn subnormal, which is very slow


@kernel
def pick_entries(
    row_start: NDArray[np.int64],
    bin_of: NDArray[np.uint16],
    first_view: int,
    block: NDArray[np.float32],
    picked: NDArray[np.float32],
) -> None:
    """The occupied bins of a block, (plane, view from the first, bin)."""
    views = (len(row_start) - 1) // len(block)
    for plane in range(len(block)):
        for view in range(block.shape[1]):
            row, values = plane * views + first_view + view, block[plane, view]
            for entry in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
                picked[entry] = values[bin_of[entry]]


@kernel
def fill_lane(
    row_start: NDArray[np.int64],
    bin_of: NDArray[np.uint16],
    values: NDArray[np.float32],
    offsets: NDArray[np.float32],
    lane: int,
    table: NDArray[np.float32],
    is_occupied: NDArray[np.bool_],
) -> None:
    """Spreads one plane's rows into `table`, which is (view, bin, counts or offset, lane)."""
    for view in range(len(table)):
        for entry in range(np.uint64(row_start[view]), np.uint64(row_start[view + 1])):
            table[view, bin_of[entry], 0, lane], table[view, bin_of[entry], 1, lane] = values[entry], offsets[entry]
            is_occupied[view, bin_of[entry]] |= values[entry] > 0


@kernel
def iterate_lanes(
    matrix: ChordMatrix,
    table: NDArray[np.float32],
    is_occupied: NDArray[np.bool_],
    inverse_sensitivity: NDArray[np.float32],
    image: NDArray[np.float32],
    update: NDArray[np.float32],
) -> None:
    """One pass over all subsets. `inverse_sensitivity` is by (subset, pixel)."""
    start, pixel, weight = matrix
    (views, bins), subsets = is_occupied.shape, len(inverse_sensitivity)
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for subset in range(subsets):
        for view in range(subset, views, subsets):
            for radial in range(bins):
                if not is_occupied[view, radial]:
                    continue
                chord = view * bins + radial
                entries = range(np.uint64(start[chord, 0]), np.uint64(start[chord, 1]), np.uint64(ENTRY_GROUP))
                # Four sums, because each must wait for its own last addition.
                a, b, c, d = filled(0, LANES), filled(0, LANES), filled(0, LANES), filled(0, LANES)
                a = gather(a, 1, table, (2 * chord + 1) * LANES)
                for i in entries:
                    a = gather(a, weight[i], image, np.int64(pixel[i]) * LANES)
                    b = gather(b, weight[i + one], image, np.int64(pixel[i + one]) * LANES)
                    c = gather(c, weight[i + two], image, np.int64(pixel[i + two]) * LANES)
                    d = gather(d, weight[i + three], image, np.int64(pixel[i + three]) * LANES)
                ratios = ratio(table, 2 * chord * LANES, plus(plus(a, b), plus(c, d)), LEAST_PROJECTION)
                for i in entries:
                    scatter(ratios, weight[i], update, np.int64(pixel[i]) * LANES)
                    scatter(ratios, weight[i + one], update, np.int64(pixel[i + one]) * LANES)
                    scatter(ratios, weight[i + two], update, np.int64(pixel[i + two]) * LANES)
                    scatter(ratios, weight[i + three], update, np.int64(pixel[i + three]) * LANES)
        for number in range(len(image)):
            inverse, values, sums = inverse_sensitivity[subset, number], image[number], update[number]
            for lane in range(len(values)):
                values[lane] = updated(values[lane], sums[lane], inverse)
                sums[lane] = 0


@kernel
def updated(value: np.float32, back_ratio: np.float32, inverse_sensitivity: np.float32) -> np.float32:
    """The EM step. A voxel that this subset does not see keeps its value."""
    product = value * back_ratio * inverse_sensitivity
    flushed = product if product > np.float32(LEAST_VALUE) else np.float32(0)
    return flushed if inverse_sensitivity > 0 else value


@kernel
def _blur(
    diagonals: NDArray[np.float32],
    source: NDArray[np.float32],
    padded: NDArray[np.float32],
    target: NDArray[np.float32],
) -> None:
    """One column. `padded` is room for it between zeros."""
    taps, slices = diagonals.shape
    inner = padded[taps // 2 :]
    for z in range(slices):
        inner[z], target[z] = source[z], 0
    for tap in range(taps):
        weights, shifted = diagonals[tap], padded[tap:]
        for z in range(slices):
            target[z] += weights[z] * shifted[z]


@kernel
def blur_columns(diagonals: NDArray[np.float32], source: NDArray[np.float32], target: NDArray[np.float32]) -> None:
    """Multiplies each column by the matrix of these diagonals, (offset, slice). The two images may be one."""
    padded = np.zeros(len(diagonals) + diagonals.shape[1], np.float32)
    for number in range(len(source)):
        _blur(diagonals, source[number], padded, target[number])


@kernel
def apply_updates(
    image: NDArray[np.float32],
    updates: NDArray[np.float32],
    inverse: NDArray[np.float32],
    diagonals: NDArray[np.float32],
    first: int,
    stop: int,
) -> None:
    """The EM step on pixels `first` to `stop` of an image of columns. Sums `updates` in order, and clears them.

    The sum is blurred along z, unless `diagonals` is empty.
    """
    padded = np.zeros(len(diagonals) + diagonals.shape[1], np.float32)
    for number in range(first, stop):
        values, sums, inverses = image[number], updates[0, number], inverse[number]
        for group in range(1, len(updates)):
            more = updates[group, number]
            for z in range(len(values)):
                sums[z] += more[z]
                more[z] = 0
        if len(diagonals):
            _blur(diagonals, sums, padded, sums)
        for z in range(len(values)):
            values[z] = updated(values[z], sums[z], inverses[z])
            sums[z] = 0
