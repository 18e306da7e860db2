"""Kernels of the separable 3-D projector. z is the vector axis: an image is (pixel, slice).

A line of response is a transaxial chord with an axial slope. The chord is traced once, on whole
columns of slices, into one column for each slab of its depth. Slabs are so thin that the steepest
line rises one slice in each. Every segment is then a sum of shifted copies of those columns, and
backprojection is the exact transpose. All sums stay in registers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.compute.simd import filled, gather, scatter, store
from petgui.recon.chords import ChordMatrix

WIDTH = 64  # slices in a vector; columns are padded to a multiple
LEAST_PROJECTION = 1e-20  # below this a line is empty, and dividing by it could overflow


class Slopes(NamedTuple):
    """The axial half of the geometry. A *row* is a column with `margin` zeros at each end."""

    margin: int
    row_length: int
    shift: NDArray[np.int64]  # (segment, slab): slices by which the line has risen there
    first_slice: NDArray[np.int64]  # (segment,)
    stop_slice: NDArray[np.int64]
    stretch: NDArray[np.float32]  # (bin, segment): path length over its transaxial part
    segment: NDArray[np.uint32]  # (plane,)
    place: NDArray[np.uint32]  # (plane,): of its slice, among the rows of all segments
    side_share: NDArray[np.float32]  # (plane,): of each neighbouring slice, in planes two slices thick


class ChordCounts(NamedTuple):
    """Occupied bins in order of (view, bin, plane)."""

    start: NDArray[np.int64]  # (chord + 1,)
    plane: NDArray[np.uint16]
    values: NDArray[np.float32]


@kernel
def _rows(count: int, slopes: Slopes) -> NDArray[np.float32]:
    spare = np.zeros(count * slopes.row_length + 16, np.float32)
    return spare[16 - spare.ctypes.data // 4 % 16 :]  # starts on a cache line


@kernel
def _forward_chord(
    image: NDArray[np.float32],
    matrix: ChordMatrix,
    slopes: Slopes,
    chord: int,
    segments: NDArray[np.int64],
    columns: NDArray[np.float32],
    lines: NDArray[np.float32],
) -> None:
    """Fills the rows of `lines` for the given segments."""
    start, pixel, weight = matrix
    slices, margin, row_length = image.shape[1], slopes.margin, slopes.row_length
    first_slab, stop_slab = start.shape[1], 0
    for slab in range(start.shape[1] - 1):
        first, stop = start[chord, slab], start[chord, slab + 1]
        if stop > start[chord, 0] and first < start[chord, -1]:
            first_slab, stop_slab = min(first_slab, slab), slab + 1
            for z in range(0, slices, WIDTH):
                column = filled(0, WIDTH)
                for entry in range(first, stop):
                    column = gather(column, weight[entry], image, np.int64(pixel[entry]) * slices + z)
                store(column, columns, slab * row_length + margin + z)
    for segment in segments:
        shift = slopes.shift[segment]
        for z in range(margin + slopes.first_slice[segment], margin + slopes.stop_slice[segment], WIDTH):
            line = filled(0, WIDTH)
            for slab in range(first_slab, stop_slab):
                line = gather(line, 1, columns, slab * row_length + z + shift[np.uint64(slab)])
            store(line, lines, segment * row_length + z)


@kernel
def _back_chord(
    lines: NDArray[np.float32],
    matrix: ChordMatrix,
    slopes: Slopes,
    chord: int,
    segments: NDArray[np.int64],
    image: NDArray[np.float32],
) -> None:
    """Adds the given rows of `lines` into the image, and clears them."""
    start, pixel, weight = matrix
    slices, margin, row_length, shift = image.shape[1], slopes.margin, slopes.row_length, slopes.shift
    for slab in range(start.shape[1] - 1):
        first, stop = start[chord, slab], start[chord, slab + 1]
        if first < stop:
            for z in range(0, slices, WIDTH):
                column = filled(0, WIDTH)
                for i in range(len(segments)):
                    segment = segments[i]
                    column = gather(
                        column, 1, lines, segment * row_length + margin + z - shift[np.uint64(segment), slab]
                    )
                for entry in range(first, stop):
                    scatter(column, weight[entry], image, np.int64(pixel[entry]) * slices + z)
    for segment in segments:
        for z in range(margin, margin + slices, WIDTH):
            store(filled(0, WIDTH), lines, segment * row_length + z)
        lines[segment * row_length + margin - 1] = 0


@kernel
def _read_plane(lines: NDArray[np.float32], place: np.uint32, side: np.float32) -> np.float32:
    middle: np.float32 = lines[place]
    return middle + side * (lines[place - 1] + lines[place + 1] - middle - middle) if side else middle


@kernel
def _add_plane(lines: NDArray[np.float32], place: np.uint32, side: np.float32, value: np.float32) -> None:
    if side:
        lines[place - 1] += side * value
        lines[place + 1] += side * value
    lines[place] += value - (side + side) * value


@kernel
def forward_view(
    image: NDArray[np.float32], matrix: ChordMatrix, slopes: Slopes, view: int, values: NDArray[np.float32]
) -> None:
    """`values` is (plane, bin)."""
    segments = np.arange(len(slopes.shift))
    columns, lines = _rows(matrix.start.shape[1], slopes), _rows(len(segments), slopes)
    planes, bins = values.shape
    for radial in range(bins):
        _forward_chord(image, matrix, slopes, view * bins + radial, segments, columns, lines)
        for plane in range(planes):
            line = _read_plane(lines, slopes.place[plane], slopes.side_share[plane])
            values[plane, radial] = line * slopes.stretch[radial, slopes.segment[plane]]


@kernel
def back_view(
    values: NDArray[np.float32], matrix: ChordMatrix, slopes: Slopes, view: int, image: NDArray[np.float32]
) -> None:
    """`values` is (plane, bin)."""
    segments = np.arange(len(slopes.shift))
    lines = _rows(len(segments), slopes)
    planes, bins = values.shape
    for radial in range(bins):
        for plane in range(planes):
            value = values[plane, radial] * slopes.stretch[radial, slopes.segment[plane]]
            _add_plane(lines, slopes.place[plane], slopes.side_share[plane], value)
        _back_chord(lines, matrix, slopes, view * bins + radial, segments, image)


@kernel
def back_ratios(
    image: NDArray[np.float32],
    matrix: ChordMatrix,
    slopes: Slopes,
    views: NDArray[np.int64],
    counts: ChordCounts,
    plane_offsets: NDArray[np.float32],
    bin_offsets: NDArray[np.float32],
    update: NDArray[np.float32],
) -> None:
    """update += G^T (counts / (G image + offsets)), over the occupied bins of these views.

    `bin_offsets` is (chord, plane), or empty.
    """
    bins, all_segments = slopes.stretch.shape
    columns = _rows(matrix.start.shape[1], slopes)
    lines, ratios = _rows(all_segments, slopes), _rows(all_segments, slopes)
    occupied = np.empty(all_segments + 1, np.int64)
    plane_of, values, segment_of, place, side = (
        counts.plane,
        counts.values,
        slopes.segment,
        slopes.place,
        slopes.side_share,
    )
    for view in views:
        for radial in range(bins):
            chord, stretches = view * bins + radial, slopes.stretch[radial]
            first, stop = np.uint64(counts.start[chord]), np.uint64(counts.start[chord + 1])
            if first == stop:
                continue
            found, previous = 0, np.int64(-1)
            for entry in range(first, stop):
                segment = np.int64(segment_of[plane_of[entry]])
                occupied[found] = segment
                found += segment != previous
                previous = segment
            _forward_chord(image, matrix, slopes, chord, occupied[:found], columns, lines)
            for entry in range(first, stop):
                plane = plane_of[entry]
                stretch = stretches[segment_of[plane]]
                expected = stretch * _read_plane(lines, place[plane], side[plane]) + plane_offsets[plane]
                if len(bin_offsets):
                    expected += bin_offsets[chord, plane]
                if expected > np.float32(LEAST_PROJECTION):
                    _add_plane(ratios, place[plane], side[plane], stretch * values[entry] / expected)
            _back_chord(ratios, matrix, slopes, chord, occupied[:found], update)


@kernel
def sort_by_chord(
    row_start: NDArray[np.int64], bin_of: NDArray[np.uint16], values: NDArray[np.float32], views: int, bins: int
) -> ChordCounts:
    """A counting sort, one view at a time so that it stays in the cache."""
    start = np.zeros(views * bins + 1, np.int64)
    plane_of, ordered = np.empty(len(values), np.uint16), np.empty(len(values), np.float32)
    planes, following = (len(row_start) - 1) // views, np.empty(bins, np.uint64)
    for view in range(views):
        following[:] = 0
        for row in range(view, planes * views, views):
            for entry in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
                following[bin_of[entry]] += np.uint64(1)
        for radial in range(bins):
            chord = view * bins + radial
            start[chord + 1] = start[chord] + np.int64(following[radial])
            following[radial] = start[chord]
        for plane in range(planes):
            row = plane * views + view
            for entry in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
                target = following[bin_of[entry]]
                plane_of[target], ordered[target] = plane, values[entry]
                following[bin_of[entry]] = target + np.uint64(1)
    return ChordCounts(start, plane_of, ordered)
