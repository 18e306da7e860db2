"""From counts to line integrals on evenly spaced bins: efficiency, gap filling and arc correction in one step."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.model.counts import Corrections, Counts
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout
from petgui.recon.field import Field

LEAST_BINS = 4


def even_layout(layout: SinogramLayout, field: Field) -> SinogramLayout:
    """Bins as wide as a voxel, or as the mean raw bin if that is wider. They reach a bin beyond the field."""
    if layout.bins < LEAST_BINS:
        raise InputError(f"filtered backprojection needs at least {LEAST_BINS} bins in a view")
    bin_mm = max(min(field.x.step_mm, field.y.step_mm), float(np.diff(layout.bin_offsets_mm()).mean()))
    even = replace(layout, arc_corrected=True, arc_bin_mm=bin_mm, bins=2 * math.ceil(field.radius_mm / bin_mm) + 3)
    # A raw view interleaves two angles, and is taken to lie half way between them.
    turn_degrees = math.degrees(layout.chord_angles()[0].mean() - even.chord_angles()[0, 0])
    scanner = layout.geometry
    return replace(even, scanner=replace(scanner, view_offset_degrees=scanner.view_offset_degrees + turn_degrees))


def bridged(matrix: NDArray[np.float64], is_live: NDArray[np.bool_]) -> NDArray[np.float64]:
    """`x @ bridged(matrix)` is `x @ matrix` after dead entries of x are interpolated from their live neighbours."""
    live, dead = np.flatnonzero(is_live), np.flatnonzero(~is_live)
    result = matrix * is_live[:, None]
    if len(live) and len(dead):
        place = np.interp(dead, live, np.arange(len(live)))
        np.add.at(result, live[np.floor(place).astype(int)], (1 - place % 1)[:, None] * matrix[dead])
        np.add.at(result, live[np.ceil(place).astype(int)], (place % 1)[:, None] * matrix[dead])
    return result


class ArcCorrection:
    """Each raw bin is shared among the even bins that it overlaps. Only occupied bins are touched."""

    def __init__(self, layout: SinogramLayout, even: SinogramLayout, corrections: Corrections) -> None:
        by_plane, by_chord, by_bin = (
            corrections.plane_efficiency,
            corrections.chord_efficiency,
            corrections.multiplicative,
        )
        self._by_bin = np.empty((0, 0, 0), np.float32) if by_bin is None else by_bin
        self.is_live_plane = (by_plane > 0) & (by_bin is None or by_bin.any(axis=(1, 2)))
        is_live_chord = (by_chord > 0) & (by_bin is None or by_bin.any(axis=0))
        self._plane_scale = np.divide(1, by_plane, out=np.zeros_like(by_plane), where=by_plane > 0)

        offsets_mm, centres_mm = layout.bin_offsets_mm(), even.bin_offsets_mm()
        extended_mm = np.pad(offsets_mm, 1, "reflect", reflect_type="odd")
        edges_mm, width_mm = (extended_mm[1:, None] + extended_mm[:-1, None]) / 2, centres_mm[1] - centres_mm[0]
        overlap_mm = np.minimum(edges_mm[1:], centres_mm + width_mm / 2) - np.maximum(
            edges_mm[:-1], centres_mm - width_mm / 2
        )
        shares = np.where(overlap_mm > 1e-6 * width_mm, overlap_mm / width_mm, 0)
        bands = [
            _banded(bridged(shares, is_live) / np.where(is_live, efficiency, 1)[:, None])
            for is_live, efficiency in zip(is_live_chord, by_chord, strict=True)
        ]
        taps = max(weights.shape[1] for _, weights in bands)
        self._cells = np.array(
            [np.minimum(first[:, None] + np.arange(taps), even.bins - 1) for first, _ in bands], "u2"
        )
        self._weights = np.array([np.pad(each, [(0, 0), (0, taps - each.shape[1])]) for _, each in bands], np.float32)

    def add(self, counts: Counts, first_view: int, row_of_plane: NDArray[np.int64], rows: NDArray[np.float32]) -> None:
        """`rows` is (row, view from the first, even bin). Planes whose row is negative are passed over."""
        _spread(
            counts.row_start, counts.bin, counts.values, first_view, row_of_plane, self._plane_scale, self._by_bin,
            self._cells, self._weights, rows,
        )  # fmt: skip


def _banded(matrix: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Where each row's entries start, and the entries."""
    is_used = matrix != 0
    first, last = is_used.argmax(axis=1), matrix.shape[1] - 1 - is_used[:, ::-1].argmax(axis=1)
    taps = int(((last - first) * is_used.any(axis=1)).max()) + 1
    return first, np.take_along_axis(np.pad(matrix, [(0, 0), (0, taps)]), first[:, None] + np.arange(taps), axis=1)


@kernel
def _spread(
    row_start: NDArray[np.int64],
    bin_of: NDArray[np.uint16],
    values: NDArray[np.float32],
    first_view: int,
    row_of_plane: NDArray[np.int64],
    plane_scale: NDArray[np.float32],
    by_bin: NDArray[np.float32],
    cells: NDArray[np.uint16],
    weights: NDArray[np.float32],
    rows: NDArray[np.float32],
) -> None:
    views, _, taps = cells.shape
    for view in range(first_view, first_view + rows.shape[1]):
        view_cells, view_weights = cells[view], weights[view]
        for plane in range(len(row_of_plane)):
            if row_of_plane[plane] < 0:
                continue
            target, row = rows[row_of_plane[plane], view - first_view], plane * views + view
            for entry in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
                radial, value = bin_of[entry], values[entry] * plane_scale[plane]
                if len(by_bin):
                    efficiency = by_bin[plane, view, radial]
                    value = value / efficiency if efficiency > 0 else np.float32(0)
                for tap in range(taps):
                    target[view_cells[radial, tap]] += value * view_weights[radial, tap]
