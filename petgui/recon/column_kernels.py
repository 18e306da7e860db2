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
    offsets: NDArray[np.float32]  # to add to the projection


class Bands(NamedTuple):
    """A matrix, and the columns of each row that are not zero."""

    matrix: NDArray[np.float32]
    first: NDArray[np.int64]
    stop: NDArray[np.int64]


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
def _occupied_segments(slopes: Slopes, counts: ChordCounts, chord: int, room: NDArray[np.int64]) -> NDArray[np.int64]:
    plane_of, segment_of, found, previous = counts.plane, slopes.segment, 0, np.int64(-1)
    for entry in range(np.uint64(counts.start[chord]), np.uint64(counts.start[chord + 1])):
        segment = np.int64(segment_of[plane_of[entry]])
        room[found] = segment
        found += segment != previous
        previous = segment
    return room[:found]


@kernel
def _divide(
    lines: NDArray[np.float32], slopes: Slopes, counts: ChordCounts, chord: int, ratios: NDArray[np.float32]
) -> None:
    """ratios += counts / (lines + offsets), over one chord's occupied bins."""
    start, plane_of, values, offsets = counts
    segment_of, place, side = slopes.segment, slopes.place, slopes.side_share
    stretches = slopes.stretch[chord % len(slopes.stretch)]
    for entry in range(np.uint64(start[chord]), np.uint64(start[chord + 1])):
        plane = plane_of[entry]
        stretch = stretches[segment_of[plane]]
        expected = stretch * _read_plane(lines, place[plane], side[plane]) + offsets[entry]
        if expected > np.float32(LEAST_PROJECTION):
            _add_plane(ratios, place[plane], side[plane], stretch * values[entry] / expected)


@kernel
def back_ratios(
    image: NDArray[np.float32],
    matrix: ChordMatrix,
    slopes: Slopes,
    views: NDArray[np.int64],
    counts: ChordCounts,
    update: NDArray[np.float32],
) -> None:
    """update += G^T (counts / (G image + offsets)), over the occupied bins of these views."""
    bins, all_segments = slopes.stretch.shape
    columns, room = _rows(matrix.start.shape[1], slopes), np.empty(all_segments + 1, np.int64)
    lines, ratios = _rows(all_segments, slopes), _rows(all_segments, slopes)
    for view in views:
        for chord in range(view * bins, (view + 1) * bins):
            segments = _occupied_segments(slopes, counts, chord, room)
            if len(segments):
                _forward_chord(image, matrix, slopes, chord, segments, columns, lines)
                _divide(lines, slopes, counts, chord, ratios)
                _back_chord(ratios, matrix, slopes, chord, segments, update)


@kernel
def back_blurred_ratios(
    image: NDArray[np.float32],
    matrix: ChordMatrix,
    slopes: Slopes,
    blur: Bands,
    views: NDArray[np.int64],
    counts: ChordCounts,
    update: NDArray[np.float32],
) -> None:
    """The same for BG, where B mixes the bins of a view. Only the few chords within B's reach are held at a time."""
    bins, all_segments = slopes.stretch.shape
    weights, first_line, stop_line = blur
    segments, room = np.arange(all_segments), np.empty(all_segments + 1, np.int64)
    reach = max((stop_line - np.arange(bins)).max(), (np.arange(bins) - first_line).max())
    held, size, margin = 2 * reach + 1, all_segments * slopes.row_length, slopes.margin
    columns, lines, ratios = (
        _rows(matrix.start.shape[1], slopes),
        _rows(all_segments, slopes),
        _rows(all_segments, slopes),
    )
    sharp, back = _rows(held * all_segments, slopes), _rows(held * all_segments, slopes)
    is_needed, at = np.empty(bins, np.bool_), np.arange(bins) % held * size
    for view in views:
        is_needed[:] = False
        for radial in range(bins):
            if counts.start[view * bins + radial] < counts.start[view * bins + radial + 1]:
                is_needed[first_line[radial] : stop_line[radial]] = True
        for radial in range(-reach, bins + reach):
            ahead, behind, chord = radial + reach, radial - reach, view * bins + radial
            if ahead < bins and is_needed[ahead]:
                _forward_chord(image, matrix, slopes, chord + reach, segments, columns, sharp[at[ahead] :])
            if 0 <= radial < bins:
                occupied, row = _occupied_segments(slopes, counts, chord, room), weights[radial]
                for segment in occupied:
                    first = segment * slopes.row_length + margin
                    for z in range(first + slopes.first_slice[segment], first + slopes.stop_slice[segment], WIDTH):
                        total = filled(0, WIDTH)
                        for line in range(np.uint64(first_line[radial]), np.uint64(stop_line[radial])):
                            total = gather(total, row[line], sharp, at[line] + z)
                        store(total, lines, z)
                _divide(lines, slopes, counts, chord, ratios)
                for segment in occupied:
                    first = segment * slopes.row_length + margin
                    for z in range(first + slopes.first_slice[segment], first + slopes.stop_slice[segment], WIDTH):
                        part = gather(filled(0, WIDTH), 1, ratios, z)
                        store(filled(0, WIDTH), ratios, z)
                        for line in range(np.uint64(first_line[radial]), np.uint64(stop_line[radial])):
                            scatter(part, row[line], back, at[line] + z)
            if behind >= 0 and is_needed[behind]:
                _back_chord(back[at[behind] :], matrix, slopes, chord - reach, segments, update)


@kernel
def spread_ratios(
    values: NDArray[np.float32], divisors: NDArray[np.float32], slopes: Slopes, margin: int, lines: NDArray[np.float32]
) -> None:
    """Adds the ratios of one view, (plane, bin), into `lines`, (segment, 1, bin, margin + slice)."""
    (planes, bins), length, flat = values.shape, lines.shape[3], lines.reshape(-1)
    for plane in range(planes):
        segment, side = np.int64(slopes.segment[plane]), slopes.side_share[plane]
        first = slopes.place[plane] + segment * (bins * length - slopes.row_length) + margin - slopes.margin
        for radial in range(bins):
            if divisors[plane, radial] > np.float32(LEAST_PROJECTION):
                _add_plane(flat, first + radial * length, side, values[plane, radial] / divisors[plane, radial])


@kernel
def sort_by_chord(
    row_start: NDArray[np.int64],
    bin_of: NDArray[np.uint16],
    values: NDArray[np.float32],
    first_view: int,
    offsets: NDArray[np.float32],
    ordered: ChordCounts,
) -> None:
    """A counting sort, one view at a time so that it stays in the cache. Where each view starts is given.

    `offsets` is by (plane, view from the first, bin), and says which views to sort.
    """
    start, plane_of, ordered_values, ordered_offsets = ordered
    planes, count, bins = offsets.shape
    views, following = (len(start) - 1) // bins, np.empty(bins, np.uint64)
    for view in range(first_view, first_view + count):
        following[:] = 0
        for row in range(view, planes * views, views):
            for entry in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
                following[bin_of[entry]] += np.uint64(1)
        for radial in range(bins):
            chord = view * bins + radial
            start[chord + 1] = start[chord] + np.int64(following[radial])
            following[radial] = start[chord]
        for plane in range(planes):
            row, own = plane * views + view, offsets[plane, view - first_view]
            for entry in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
                target = following[bin_of[entry]]
                plane_of[target], ordered_values[target] = plane, values[entry]
                ordered_offsets[target] = own[bin_of[entry]]
                following[bin_of[entry]] = target + np.uint64(1)
