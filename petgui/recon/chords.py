"""The transaxial system matrix that every projector shares: Joseph's method, in mm of path.

Each chord's entries are stored in order along the line and cut into *slabs* of equal depth, so that
the 3-D projector can move each slab along z as one piece.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.compute.workers import Workers, even_parts
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout
from petgui.recon.field import Field

ENTRY_GROUP = 4  # zero weights pad each chord to a multiple of this, for unrolled loops


class ChordMatrix(NamedTuple):
    start: NDArray[np.uint32]  # (chord, slab + 1): where each slab's entries start
    pixel: NDArray[np.uint32]
    weight: NDArray[np.float32]


def half_chords_mm(layout: SinogramLayout) -> NDArray[np.float64]:
    radius_mm = layout.geometry.radius_mm
    return np.sqrt(np.maximum(radius_mm**2 - layout.bin_offsets_mm() ** 2, (0.01 * radius_mm) ** 2))


def _reach_pixels(layout: SinogramLayout, field: Field) -> NDArray[np.float64]:
    """Half the width of each bin's triangular profile. It is wider than Joseph's where pixels are
    smaller than bins, which would otherwise pass between the lines and show as moire."""
    widths_mm = np.gradient(layout.bin_offsets_mm()) if layout.bins > 1 else np.zeros(1)
    reach = widths_mm / min(field.x.step_mm, field.y.step_mm)
    return np.where(reach < 1.05, 1.0, reach)


def entries_per_view(layout: SinogramLayout, field: Field) -> int:
    """An upper bound."""
    steps = 2 * np.sqrt(np.maximum(field.radius_mm**2 - layout.bin_offsets_mm() ** 2, 0))
    step_mm = min(field.x.step_mm, field.y.step_mm)
    reach = _reach_pixels(layout, field)
    # Lines are up to `reach` pixels wide, so near the rim they touch pixels beyond their own ends.
    beyond = 2 * np.sqrt(2 * field.radius_mm * (reach + 1) * max(field.x.step_mm, field.y.step_mm))
    most_steps = np.minimum((steps + beyond) / step_mm + 2, max(field.x.count, field.y.count))
    return int((most_steps * np.ceil(2 * reach) + ENTRY_GROUP).sum()) + layout.bins


def chord_matrix(layout: SinogramLayout, field: Field, slabs: int, workers: Workers) -> ChordMatrix:
    """`slabs` is odd; the outer two are centred on the detectors."""
    room = entries_per_view(layout, field)
    if room * layout.views >= 2**32:
        raise InputError("the voxels are too small for a sinogram of this size")
    matrix = ChordMatrix(
        np.empty((layout.chords, slabs + 1), np.uint32),
        np.empty(room * layout.views, np.uint32),
        np.empty(room * layout.views, np.float32),
    )
    lines = layout.chord_angles(), layout.bin_offsets_mm(), half_chords_mm(layout), _reach_pixels(layout, field)
    lattice = np.array([[axis.first_mm, axis.step_mm] for axis in (field.x, field.y)])
    numbers = field.pixel_numbers
    workers.map(
        lambda views: _trace(views.start, views.stop, room, *lines, lattice, numbers, matrix),
        even_parts(layout.views, 16),
    )
    return matrix


@kernel
def _trace(
    first_view: int,
    stop_view: int,
    room: int,
    angles: NDArray[np.float64],
    offsets_mm: NDArray[np.float64],
    half_chords: NDArray[np.float64],
    reaches: NDArray[np.float64],
    lattice: NDArray[np.float64],
    numbers: NDArray[np.int32],
    matrix: ChordMatrix,
) -> None:
    start, pixel, weight = matrix
    bins, slabs = len(offsets_mm), start.shape[1] - 1
    for view in range(first_view, stop_view):
        entry = view * room
        for radial in range(bins):
            chord, offset, reach = view * bins + radial, offsets_mm[radial], reaches[radial]
            cos, sin = math.cos(angles[view, radial]), math.sin(angles[view, radial])
            # The line is offset (cos, sin) + depth (-sin, cos). Step along the axis that it crosses fastest.
            along_y = abs(cos) / lattice[1, 1] >= abs(sin) / lattice[0, 1]
            major, minor = (1, 0) if along_y else (0, 1)
            major_base, major_rate = (offset * sin, cos) if along_y else (offset * cos, -sin)
            minor_base, minor_rate = (offset * cos, -sin) if along_y else (offset * sin, cos)
            steps, sides = numbers.shape[1 - major], numbers.shape[1 - minor]
            path_mm = lattice[major, 1] / abs(major_rate)
            first_step, direction = (0, 1) if major_rate > 0 else (steps - 1, -1)
            first_depth = (lattice[major, 0] + first_step * lattice[major, 1] - major_base) / major_rate
            first_centre = (minor_base + first_depth * minor_rate - lattice[minor, 0]) / lattice[minor, 1]
            centre_step = path_mm * minor_rate / lattice[minor, 1]
            slabs_per_mm, taps = (slabs // 2) / half_chords[radial], math.ceil(2 * reach)

            slab, start[chord, 0] = 0, entry
            for step in range(steps):
                own_slab = min(int((first_depth + step * path_mm) * slabs_per_mm + slabs // 2 + 0.5), slabs - 1)
                while slab < own_slab:
                    slab += 1
                    start[chord, slab] = entry
                centre = first_centre + step * centre_step
                low, index = math.floor(centre - reach) + 1, first_step + direction * step
                profile_sum = 0.0
                for side in range(low, low + taps):
                    profile_sum += max(reach - abs(side - centre), 0.0)
                for side in range(max(low, 0), min(low + taps, sides)):
                    number = numbers[index, side] if along_y else numbers[side, index]
                    share = reach - abs(side - centre)
                    if number >= 0 and share > 1e-6:
                        pixel[entry], weight[entry] = number, path_mm * share / profile_sum
                        entry += 1
            for rest in range(slab + 1, slabs + 1):
                start[chord, rest] = entry
            while (entry - start[chord, 0]) % ENTRY_GROUP:
                pixel[entry], weight[entry] = 0, 0
                entry += 1
