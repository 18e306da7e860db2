"""From counts to line integrals on evenly spaced bins: background, efficiency, attenuation, gaps and arcs."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.compute.workers import Workers
from petgui.model.counts import Counts
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout
from petgui.recon.binning import as_term, view_blocks
from petgui.recon.corrections.terms import Corrections, plane_means, with_attenuation
from petgui.recon.field import Field
from petgui.recon.plan import Plan
from petgui.recon.projector import Projector

LEAST_BINS = 4
_BLOCK_BINS = 16


def even_layout(layout: SinogramLayout, field: Field, bins_per_voxel: int = 1) -> SinogramLayout:
    """Bins are no narrower than the mean raw bin. They reach a bin beyond the field."""
    if layout.bins < LEAST_BINS:
        raise InputError(f"this method needs at least {LEAST_BINS} bins in a view")
    voxel_mm = min(field.x.step_mm, field.y.step_mm)
    bin_mm = max(voxel_mm / bins_per_voxel, float(np.diff(layout.bin_offsets_mm()).mean()))
    even = replace(layout, arc_corrected=True, arc_bin_mm=bin_mm, bins=2 * math.ceil(field.radius_mm / bin_mm) + 3)
    # A raw view interleaves two angles, and is taken to lie half way between them.
    turn_degrees = math.degrees(layout.chord_angles()[0].mean() - even.chord_angles()[0, 0])
    scanner = layout.geometry
    return replace(even, scanner=replace(scanner, view_offset_degrees=scanner.view_offset_degrees + turn_degrees))


def _shares(layout: SinogramLayout, even: SinogramLayout) -> NDArray[np.float32]:
    """(raw bin, even bin): how much of the second the first covers."""
    centres_mm, half_mm = even.bin_offsets_mm(), (even.arc_bin_mm or 0) / 2
    extended_mm = np.pad(layout.bin_offsets_mm(), 1, "reflect", reflect_type="odd")
    edges_mm = (extended_mm[1:, None] + extended_mm[:-1, None]) / 2
    overlap_mm = np.minimum(edges_mm[1:], centres_mm + half_mm) - np.maximum(edges_mm[:-1], centres_mm - half_mm)
    return np.where(overlap_mm > 1e-6 * half_mm, overlap_mm / (2 * half_mm), 0).astype(np.float32)


def _blocks(shares: NDArray[np.float32]) -> list[tuple[slice, slice]]:
    """The raw and even bins of some blocks that cover the diagonal band. All other shares are zero."""
    blocks = []
    for first in range(0, shares.shape[1], _BLOCK_BINS):
        raw = np.flatnonzero(shares[:, first : first + _BLOCK_BINS].any(axis=1))
        blocks.append((slice(raw.min(initial=len(shares)), raw.max(initial=0) + 1), slice(first, first + _BLOCK_BINS)))
    return blocks


class Precorrection:
    """It is linear, so the result can be negative."""

    def __init__(self, plan: Plan, even: SinogramLayout, corrections: Corrections, workers: Workers) -> None:
        layout, efficiency = plan.layout, corrections.efficiency
        if corrections.mu_per_mm:  # on the raw lines: beside dense matter, a line half a bin away has quite another
            efficiency = with_attenuation(corrections, Projector(layout, plan.field, workers), workers)
        self._even, self._efficiency, self._shares = even, efficiency, _shares(layout, even)
        self._blocks = _blocks(self._shares)
        self.plane_efficiency = plane_means(efficiency, layout)

    def __call__(self, counts: Counts, workers: Workers) -> NDArray[np.float32]:
        """By (view, plane, even bin)."""
        layout, measured = counts.layout, as_term(counts)
        values = np.empty((layout.views, layout.planes, self._even.bins), np.float32)

        def correct(views: slice) -> None:
            net = measured(views)
            if counts.background:
                net -= counts.background(views)
            _divide(
                net.reshape(-1, layout.bins), np.ascontiguousarray(self._efficiency(views)).reshape(-1, layout.bins)
            )
            for raw, even in self._blocks:
                np.matmul(net.transpose(1, 0, 2)[..., raw], self._shares[raw, even], out=values[views, :, even])

        workers.map(correct, view_blocks(layout))
        return values


@kernel
def _divide(rows: NDArray[np.float32], efficiency: NDArray[np.float32]) -> None:
    """Bins without efficiency are interpolated from their live neighbours in the row."""
    bins = rows.shape[1]
    for row in range(len(rows)):
        values, divisors, dead = rows[row], efficiency[row], 0
        for radial in range(bins):
            values[radial] = values[radial] / divisors[radial] if divisors[radial] > 0 else np.float32(0)
            dead += not divisors[radial] > 0
        if 0 < dead < bins:
            last = -1
            for radial in range(bins):
                if divisors[radial] > 0:
                    for between in range(last + 1, radial):
                        share = (radial - between) / (radial - last)
                        values[between] = values[radial] + (share * (values[last] - values[radial]) if last >= 0 else 0)
                    last = radial
            for beyond in range(last + 1, bins):
                values[beyond] = values[last]


@kernel
def remove_negatives(values: NDArray[np.float32], first_plane: int, stop_plane: int) -> None:
    """`values` is (view, plane, bin). Zeroing negative ones would raise the mean of sparse data by tens of percent.

    So each is instead taken from the next positive ones in the following views, which are nearly the same lines.
    """
    debts, last = np.empty(values.shape[2], np.float32), len(values) - 1
    for plane in range(first_plane, stop_plane):
        debts[:] = 0
        for step in range(2 * last + 1):  # and then back with what is left; every other plane starts from the end
            row = values[abs(last - step) if plane % 2 else last - abs(last - step), plane]
            for radial in range(len(debts)):
                left = row[radial] + debts[radial]
                row[radial], debts[radial] = max(left, np.float32(0)), min(left, np.float32(0))
