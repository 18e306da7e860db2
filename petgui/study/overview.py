"""One pass over a scan that gives its pictures, and enough to forecast any run on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from petgui.formats.source import naming
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout
from petgui.model.progress import Progress
from petgui.model.scan import Frame, ListMode, Scan
from petgui.model.volume import Grid
from petgui.recon.binning import add_events, chord_map, plane_map, single_slice_layout
from petgui.recon.plan import Plan
from petgui.recon.settings import input_layout, output_grid, resolve
from petgui.study.bootstrap_settings import BootstrapSettings, Cost, cost, kept_planes
from petgui.study.correcting import chosen_corrections
from petgui.study.reconstruction import sparseness_note
from petgui.study.resampling_settings import with_method

_TICK_MS = 10
MOST_RATE_POINTS = 300


@dataclass(frozen=True, eq=False)
class CountRate:
    edges_s: NDArray[np.float64]
    prompts: NDArray[np.float64]  # in each interval
    delayeds: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Overview:
    layout: SinogramLayout  # of `rebinned`
    rebinned: NDArray[np.float32]  # prompts, with each oblique plane added to its slice
    plane_counts: NDArray[np.float64]  # in the scan's own layout
    rate: CountRate | None
    frame_s: Frame | None
    problem: str | None  # why it cannot be resampled

    @cached_property
    def summed_over_planes(self) -> NDArray[np.float32]:
        summed: NDArray[np.float32] = self.rebinned.sum(axis=0)
        return summed

    @cached_property
    def summed_over_views(self) -> NDArray[np.float32]:
        summed: NDArray[np.float32] = self.rebinned.sum(axis=1)
        return summed


def overview(scan: Scan, progress: Progress) -> Overview:
    """Of its middle bed. Advances `progress` by 1."""
    scan = scan.each_bed()[(len(scan.beds) - 1) // 2]
    source, layout = scan.bed.prompts, single_slice_layout(scan.layout)
    planes, plane_counts = plane_map(scan.layout, layout), np.zeros(scan.layout.planes)
    rebinned = np.zeros(layout.shape, np.float32)
    if not isinstance(source, ListMode):
        is_counts = not source.corrections
        for first, piece in source.read(progress):
            if not np.isfinite(piece).all():
                raise InputError(f"{scan.name} holds values that are not numbers (NaN or infinite)")
            is_counts = is_counts and bool(piece.min() >= 0) and np.array_equal(piece, np.rint(piece))
            plane_counts[first : first + len(piece)] += piece.sum(axis=(1, 2), dtype=np.float64)
            rebinned[planes[first : first + len(piece)]] += piece
        problem = None if is_counts else "holds negative, scaled or corrected values. Only raw counts can be resampled"
        return Overview(layout, rebinned, plane_counts, None, scan.bed.frame_s, problem)

    chords, ticks, start_ms, end_ms = chord_map(scan.layout, layout), [], None, 0
    for events in source.read(progress):
        start_ms, end_ms = events.first_ms if start_ms is None else start_ms, events.last_ms + 1
        add_events(
            events.plane, events.chord, events.is_prompt, events.time_ms, True, 0, end_ms, planes, chords,
            rebinned.reshape(layout.planes, -1),
        )  # fmt: skip
        plane_counts += np.bincount(events.plane[events.is_prompt], minlength=len(plane_counts))
        # Events are in time order, so each tick is one run of them.
        edges_ms = np.arange(events.first_ms - (events.first_ms - start_ms) % _TICK_MS, end_ms + _TICK_MS, _TICK_MS)
        cuts = np.searchsorted(events.time_ms, edges_ms.astype(np.uint32))
        prompts = np.diff(np.searchsorted(np.flatnonzero(events.is_prompt), cuts))
        ticks.append(np.array([edges_ms[:-1], prompts, np.diff(cuts) - prompts]))
    start_ms, (times_ms, *kinds) = start_ms or 0, np.concatenate(ticks, axis=1)
    step_ms = _TICK_MS * -(-(end_ms - start_ms) // (_TICK_MS * MOST_RATE_POINTS))
    edges_s = np.append(np.arange(start_ms, end_ms, step_ms), end_ms) / 1000
    sums = [np.bincount((times_ms - start_ms) // step_ms, kind)[: len(edges_s) - 1].astype(float) for kind in kinds]
    return Overview(layout, rebinned, plane_counts, CountRate(edges_s, *sums), (start_ms / 1000, end_ms / 1000), None)


@dataclass(frozen=True, eq=False)
class Forecast:
    settings: BootstrapSettings  # with nothing left open
    plan: Plan
    planes: range  # whose replicates would be kept
    cost: Cost
    warning: str | None


def forecast(
    scans: Sequence[Scan], first: Overview, settings: BootstrapSettings, like: Grid | None, threads: int
) -> Forecast:
    """Reads no data. Raises what the run itself would raise about these settings."""
    scan, settings = scans[0], chosen_corrections(scans[0], with_method(scans, settings))
    with naming(scan.name):
        scan.layout.bin_offsets_mm()
    layout = input_layout(scan, settings)
    planes = plane_map(scan.layout, layout)
    plane_counts = np.bincount(planes[planes >= 0], first.plane_counts[planes >= 0].clip(0), layout.planes) / (
        settings.pieces or 1
    )
    if settings.frame and first.rate:
        reached = np.interp(settings.frame, first.rate.edges_s, np.append(0, first.rate.prompts.cumsum()))
        plane_counts = plane_counts * (reached[1] - reached[0]) / max(first.rate.prompts.sum(), 1)
    if plane_counts.sum() < 1:
        raise InputError(f"{scan.name} is empty: it has no counts in the chosen time and ring differences")
    slice_counts = np.bincount(layout.plane_slices, plane_counts, 2 * layout.rings - 1).astype(float)
    settings, plan = resolve(scan, settings, output_grid(scan, settings, like), slice_counts)

    # Counts are taken to fall on the chords of every plane as they do in the middle view.
    profile = first.rebinned[:, first.layout.views // 2].sum(axis=0, dtype=np.float64).clip(0) + 1e-9
    means = np.outer(plane_counts[:: layout.planes // 128 + 1], profile / (profile.sum() * layout.views))
    kept = kept_planes(settings, plan, slice_counts if len(scan.beds) == 1 else None)
    needs = cost(settings, plan, kept, settings.pieces or len(scans), float(1 - np.exp(-means).mean()), threads)
    needs = replace(needs, seconds=needs.seconds * len(scan.beds))
    return Forecast(settings, plan, kept, needs, None if first.problem else sparseness_note(layout, slice_counts))
