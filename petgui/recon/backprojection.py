"""Voxel-driven backprojection. The transpose of a ray tracer would print its pattern on a filtered image.

As in the 3-D projector, z is the vector axis and a chord is cut into slabs of depth. The segments are
summed once for each slab, and every pixel then interpolates between two such columns.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.compute.simd import filled, gather, scatter, store
from petgui.model.layout import SinogramLayout
from petgui.recon.chords import half_chords_mm
from petgui.recon.column_kernels import WIDTH
from petgui.recon.field import Field


class Geometry(NamedTuple):
    x: NDArray[np.float32]  # (pixel,), in bins
    y: NDArray[np.float32]
    cos: NDArray[np.float32]  # (view,)
    sin: NDArray[np.float32]
    slabs_per_bin: NDArray[np.float32]  # (bin,): along its chord
    reach: NDArray[np.int64]  # (bin,): slabs to each side of the middle that lie in the field
    shift: NDArray[np.int64]  # (segment, slab): slices by which the line has risen there
    margin: int  # the largest of them


def geometry(even: SinogramLayout, field: Field, shift: NDArray[np.int64]) -> Geometry:
    """`shift` covers the slabs from one detector to the other."""
    bin_mm, middle = even.arc_bin_mm or 0, shift.shape[1] // 2
    y, x = (index.astype(int) for index in np.nonzero(field.is_inside))
    depths_mm = np.sqrt(np.maximum(field.radius_mm**2 - (abs(even.bin_offsets_mm()) - bin_mm).clip(0) ** 2, 0))
    slabs_per_mm = middle / half_chords_mm(even)
    reach = np.minimum(np.rint(depths_mm * slabs_per_mm), middle).astype(np.int64)
    used = np.ascontiguousarray(shift[:, middle - reach.max() : middle + reach.max() + 1])
    angles = even.chord_angles()[:, 0]
    arrays = field.x.centres_mm[x] / bin_mm, field.y.centres_mm[y] / bin_mm, np.cos(angles), np.sin(angles)
    x_bins, y_bins, cos, sin, slabs_per_bin = (each.astype(np.float32) for each in (*arrays, slabs_per_mm * bin_mm))
    return Geometry(x_bins, y_bins, cos, sin, slabs_per_bin, reach, used, int(abs(used).max()))


@kernel
def back_project(
    lines: NDArray[np.float32],
    first_view: int,
    geometry: Geometry,
    columns: NDArray[np.float32],
    image: NDArray[np.float32],
) -> None:
    """Adds `lines`, (segment, view from the first, bin, margin + slice), into the image.

    `columns` is room for (bin, slab, slice).
    """
    x, y, cos, sin, slabs_per_bin, reach, shift, margin = geometry
    (segments, views, bins, length), slabs, slices = lines.shape, shift.shape[1], image.shape[1]
    middle, segment_step = slabs // 2, views * bins * length
    for view in range(views):
        for radial in range(bins):
            first = (view * bins + radial) * length + margin
            for slab in range(middle - reach[radial], middle + reach[radial] + 1):
                for z in range(0, slices, WIDTH):
                    column = filled(0, WIDTH)
                    for segment in range(segments):
                        offset = segment * segment_step + first + z - shift[segment, np.uint64(slab)]
                        column = gather(column, 1, lines, offset)
                    store(column, columns, (radial * slabs + slab) * slices + z)
        view_cos, view_sin = cos[first_view + view], sin[first_view + view]
        for pixel in range(len(x)):
            place = x[pixel] * view_cos + y[pixel] * view_sin + np.float32(bins // 2)
            depth, low = y[pixel] * view_cos - x[pixel] * view_sin, np.uint32(place)
            high, share = low + np.uint32(1), place - np.float32(low)
            below = (low * slabs + _slab(depth * slabs_per_bin[low], reach[low], middle)) * slices
            above = (high * slabs + _slab(depth * slabs_per_bin[high], reach[high], middle)) * slices
            for z in range(0, slices, WIDTH):
                column = gather(filled(0, WIDTH), np.float32(1) - share, columns, np.int64(below) + z)
                scatter(gather(column, share, columns, np.int64(above) + z), 1, image, pixel * slices + z)


@kernel
def _slab(depth_slabs: np.float32, reach: np.int64, middle: int) -> np.int64:
    return middle + min(max(np.int64(np.rint(depth_slabs)), -reach), reach)
