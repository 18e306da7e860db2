"""The two stages of 3DRP (Kinahan and Rogers). The first alone is 2-D filtered backprojection.

1. The nearly direct planes are ramp-filtered and backprojected, slice by slice.
2. That image is projected along the oblique lines that the scanner did not measure. Each segment, now
   complete, gets Colsher's filter and is backprojected in 3-D.

Filtering is three matrix products: a Fourier transform along z, one matrix over the bins for each
axial frequency, and the way back to slices.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.errors import InputError
from petgui.model.layout import Segment, SinogramLayout
from petgui.recon.backprojection import Geometry, geometry
from petgui.recon.chords import half_chords_mm
from petgui.recon.fbp import filters
from petgui.recon.plan import Plan
from petgui.recon.projector import Projector, padded_slices, slab_shifts


@dataclass(frozen=True, eq=False)
class Band:
    """The rows that are filtered together: one segment, with its unmeasured ends."""

    rows: slice
    to_spectrum: NDArray[np.float32] | None  # (cosine or sine, row); None leaves the rows apart
    filters: NDArray[np.float32]  # (frequency, bin, bin)
    to_slices: NDArray[np.float32]  # (cosine or sine, margin + slice)

    def filter(self, all_rows: NDArray[np.float32], lines: NDArray[np.float32]) -> None:
        """From (row, view, bin) into (view, bin, margin + slice)."""
        _, views, bins = all_rows.shape
        rows = all_rows[self.rows].reshape(-1, views * bins)
        spectrum = rows if self.to_spectrum is None else self.to_spectrum @ rows
        filtered = spectrum.reshape(len(self.filters), -1, bins) @ self.filters
        np.matmul(filtered.reshape(-1, views * bins).T, self.to_slices, out=lines.reshape(views * bins, -1))


@dataclass(frozen=True, eq=False)
class Stage:
    row_of_plane: NDArray[np.int64]  # -1 for planes that it does not use
    bands: list[Band]
    geometry: Geometry
    unmeasured: tuple[Projector, NDArray[np.int64]] | None = None  # what projects them, and their rows


def _bridged(matrix: NDArray[np.float64], is_live: NDArray[np.bool_]) -> NDArray[np.float64]:
    """`x @ _bridged(matrix)` is `x @ matrix` after dead entries of x are interpolated from their live neighbours."""
    live, dead = np.flatnonzero(is_live), np.flatnonzero(~is_live)
    result = matrix * is_live[:, None]
    if len(live) and len(dead):
        place = np.interp(dead, live, np.arange(len(live)))
        np.add.at(result, live[np.floor(place).astype(int)], (1 - place % 1)[:, None] * matrix[dead])
        np.add.at(result, live[np.ceil(place).astype(int)], (place % 1)[:, None] * matrix[dead])
    return result


def direct_stage(plan: Plan, even: SinogramLayout, is_live_plane: NDArray[np.bool_]) -> Stage:
    layout, slices = plan.layout, plan.field.z.count
    is_lone = len(layout.segments) == 1
    # A central segment of one ring difference has only the even slices. Its neighbours have the odd ones.
    is_direct = [is_lone or each.low <= 0 <= each.high or max(-each.low, each.high) == 1 for each in layout.segments]
    planes = np.flatnonzero(np.array(is_direct)[layout.plane_segments] & is_live_plane)
    if not len(planes):
        raise InputError("filtered backprojection needs direct planes, and these data have none")
    members = (planes if is_lone else layout.plane_slices[planes])[:, None] == np.arange(slices)
    means = members / np.maximum(members.sum(axis=0), 1)
    to_slices = means @ _bridged(np.eye(slices, padded_slices(plan.field)), members.any(axis=0))
    row_of_plane = np.full(layout.planes, -1)
    row_of_plane[planes] = np.arange(len(planes))
    band = Band(slice(0, len(planes)), None, filters.ramp(plan, even), to_slices.astype(np.float32))
    return Stage(row_of_plane, [band], geometry(even, plan.field, np.zeros((1, 1), np.int64)))


def _complete_slices(segment: Segment, rings: int, rise: int) -> range:
    """Where the middles lie of all lines that cross the image, given how far they rise within the field."""
    measured, step = segment.slices(rings), segment.slice_step
    beyond = math.ceil((measured.start + rise) / step) * step
    return range(measured.start - beyond, measured[-1] + beyond + 1, step)


def _period(segment: Segment, rows: int, margin: int) -> int:
    """Padded by the reach of the filter, so that one end does not wrap onto the other."""
    return (rows + margin // segment.slice_step + 3) // 2 * 2


def spectrum_rows(layout: SinogramLayout, field_radius_mm: float) -> list[int]:
    """About how many cosines and sines each segment takes."""
    share = field_radius_mm / layout.geometry.radius_mm
    rises = [math.ceil(abs(segment.ring_difference) * share) for segment in layout.segments]
    return [
        _period(segment, len(_complete_slices(segment, layout.rings, rise)), max(rises)) + 2
        for segment, rise in zip(layout.segments, rises, strict=True)
    ]


def oblique_stage(plan: Plan, even: SinogramLayout, is_live_plane: NDArray[np.bool_], workers: Workers) -> Stage:
    layout, scanner = plan.layout, plan.layout.geometry
    segments = layout.segments
    if segments[0].low != -segments[-1].high or any(a.high + 1 != b.low for a, b in pairwise(segments)):
        raise InputError("fbp3d needs every ring difference up to the largest, of both signs. Use fbp2d or OSEM")
    back = geometry(even, plan.field, slab_shifts(layout))
    slope = scanner.slice_mm / scanner.radius_mm  # of a central line, for each step of ring difference
    slices = np.arange(padded_slices(plan.field) + 2 * back.margin) - back.margin

    @cache  # opposite segments share it
    def colsher(difference: float, step: int, period: int) -> NDArray[np.float32]:
        tilt, most_tilt = math.atan(difference * slope), math.atan((segments[-1].high + 0.5) * slope)
        # Lines off the axis are steeper, and so longer than the filter supposes.
        stretch = np.hypot(1, difference * scanner.slice_mm / half_chords_mm(even)) * math.cos(tilt)
        matrices = filters.colsher(plan, even, step * scanner.slice_mm, period, tilt, most_tilt)
        matrices /= stretch[:, None].astype(np.float32)
        return matrices

    bands: list[Band] = []
    measured_rows, row_segments, row_slices = list[int](), list[int](), list[int]()
    for number, segment in enumerate(segments):
        workers.progress.check()
        middles = _complete_slices(segment, layout.rings, int(abs(back.shift[number]).max()))
        first, period = bands[-1].rows.stop if bands else 0, _period(segment, len(middles), back.margin)
        to_spectrum, to_rows = filters.fourier_pair(len(middles), period)
        between_rows = np.maximum(1 - abs(np.array(middles)[:, None] - slices) / segment.slice_step, 0)
        # Each segment stands for its range of tilts: the integral of cos(tilt).
        weight = np.diff(np.sin(np.arctan(np.array([segment.low - 0.5, segment.high + 0.5]) * slope)))
        bands.append(
            Band(
                slice(first, first + len(middles)),
                to_spectrum.astype(np.float32),
                colsher(abs(segment.ring_difference), segment.slice_step, period),
                (weight * to_rows @ between_rows).astype(np.float32),
            )
        )
        measured_rows += [first + middles.index(middle) for middle in segment.slices(layout.rings)]
        row_segments += [number] * len(middles)
        row_slices += middles
    row_of_plane = np.where(is_live_plane, measured_rows, -1)
    unmeasured = np.setdiff1d(np.arange(len(row_slices)), row_of_plane)
    planes = np.array(row_segments)[unmeasured], np.array(row_slices)[unmeasured]
    return Stage(row_of_plane, bands, back, (Projector(even, plan.field, workers, planes=planes), unmeasured))
