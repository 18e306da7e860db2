"""Sums events or sinograms into a coarser layout, as they stream by."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from petgui.compute.jit import kernel
from petgui.compute.workers import Workers, even_parts
from petgui.model.counts import Counts, Term
from petgui.model.errors import InputError, SettingError
from petgui.model.layout import Segment, SinogramLayout, segments_for_span
from petgui.model.progress import Progress
from petgui.model.scan import Frame, ListMode, Scan, Sinogram
from petgui.model.settings import Settings, TwoNumbers

_BATCH = 512
_BLOCK_BINS = 2**19  # a few such blocks fit the cache


def _runs_forward(frame: Frame | None) -> Frame | None:
    if frame and not 0 <= frame[0] < frame[1] < 1e6:
        raise ValueError("the start must be 0 or more, and the end later than the start and below 1e6")
    return frame


TimeFrame = Annotated[
    Annotated[Frame, TwoNumbers] | None,
    AfterValidator(_runs_forward),
    Field(title="Time frame (s)", description="START,END in seconds: use only this part of a list-mode scan."),
]


class BinningSettings(Settings):
    span: int | None = Field(
        default=None, ge=1, le=2047, title="Span", description="How many ring differences share a segment."
    )
    max_ring_difference: int | None = Field(
        default=None,
        ge=0,
        le=1023,
        title="Max. ring difference",
        description="Leave out lines between rings further apart.",
    )
    views: int | None = Field(
        default=None, ge=1, title="Views", description="Merge neighbouring views down to this number."
    )
    frame: TimeFrame = None


def binned_layout(source: SinogramLayout, settings: BinningSettings) -> SinogramLayout:
    """What the settings leave open stays as it is in the source."""
    most = source.max_ring_difference
    if settings.max_ring_difference is not None:
        most = min(most, settings.max_ring_difference)
    kept = tuple(segment for segment in source.segments if segment.low <= most and segment.high >= -most)
    if not kept or kept[0].low < -most or kept[-1].high > most:
        ends = ", ".join(str(segment.high) for segment in source.segments if segment.high >= 0)
        raise SettingError("max_ring_difference", f"{most} cuts through a segment of these data. Use one of {ends}")
    segments = kept
    if settings.span not in (None, source.span):
        segments = segments_for_span(source.rings, settings.span or 1, most)
        if any(_segment_holding(segment, segments) is None for segment in kept):
            raise SettingError("span", f"data of span {source.span} cannot be regrouped to span {settings.span}")
    views = settings.views or source.views
    if source.views % views:
        raise SettingError("views", f"{views} does not divide the {source.views} views of these data")
    return replace(source, segments=segments, views=views, tof_bins=1)


def single_slice_layout(source: SinogramLayout) -> SinogramLayout:
    """Single-slice rebinning: each oblique plane is added to the slice through its middle."""
    if len(source.segments) == 1:
        return source
    return replace(source, segments=(Segment.whole(source.segments[0].low, source.segments[-1].high, source.rings),))


def _segment_holding(segment: Segment, others: tuple[Segment, ...]) -> int | None:
    return next((i for i, other in enumerate(others) if other.low <= segment.low and segment.high <= other.high), None)


def plane_map(source: SinogramLayout, target: SinogramLayout) -> NDArray[np.int32]:
    """The target plane of each source plane, or -1."""
    planes: list[int] = []
    for segment in source.segments:
        holder = _segment_holding(segment, target.segments)
        if holder is None:
            planes += [-1] * segment.planes
        else:
            slices = target.segments[holder].slices(target.rings)
            planes += [target.first_planes[holder] + slices.index(s) for s in segment.slices(source.rings)]
    return np.array(planes, np.int32)


def chord_map(source: SinogramLayout, target: SinogramLayout) -> NDArray[np.uint32]:
    view, radial = np.divmod(np.arange(source.chords, dtype=np.uint32), np.uint32(source.bins))
    merged: NDArray[np.uint32] = view // np.uint32(source.views // target.views) * np.uint32(source.bins) + radial
    return merged


@dataclass(frozen=True, eq=False)
class Binned:
    """Values by (plane, view, bin), and what was seen on the way."""

    layout: SinogramLayout
    values: NDArray[np.float32]
    frame_s: Frame | None
    events_elsewhere: int = 0
    lowest: float = 0.0  # of the source's values, before any were summed
    is_whole: bool = True

    def counts(self) -> Counts:
        return replace(compress(self.layout, self.values), events_elsewhere=self.events_elsewhere)


def compress(layout: SinogramLayout, values: NDArray[np.float32]) -> Counts:
    """The bins that are not zero."""
    rows = values.reshape(-1, layout.bins)
    row_start = _count_occupied(rows)
    # One spare entry lets the kernel write before it tests, which spares it a branch.
    bins, occupied = np.empty(row_start[-1] + 1, np.uint16), np.empty(row_start[-1] + 1, np.float32)
    _copy_occupied(rows, bins, occupied)
    return Counts(layout, row_start, bins[:-1], occupied[:-1])


def bin_delayeds(scan: Scan, layout: SinogramLayout, frame: Frame | None, progress: Progress) -> Binned | None:
    """Advances `progress` by 1, if there are any."""
    bed = scan.bed
    if isinstance(bed.prompts, ListMode):
        return _bin_events(scan.name, bed.prompts, layout, frame, False, progress)
    return bin_sinogram(scan.name, bed.delayeds, layout, None, progress) if bed.delayeds else None


def bin_prompts(scan: Scan, layout: SinogramLayout, frame: Frame | None, progress: Progress) -> Binned:
    """Advances `progress` by 1."""
    source = scan.bed.prompts
    if isinstance(source, ListMode):
        return _bin_events(scan.name, source, layout, frame, True, progress)
    if frame and frame != scan.bed.frame_s:
        raise SettingError("frame", f"{scan.name} is a sinogram, and only list-mode data can be cut in time")
    return bin_sinogram(scan.name, source, layout, scan.bed.frame_s, progress)


def bin_scan(scan: Scan, settings: BinningSettings, workers: Workers) -> Scan:
    """The scan as sinograms of prompts and delayeds."""
    bed, layout, progress = scan.bed, binned_layout(scan.layout, settings), workers.progress
    progress.start("Binning", 1 + (isinstance(bed.prompts, ListMode) or bool(bed.delayeds)))
    prompts, delayeds = workers.map(
        lambda step: step(scan, layout, settings.frame, progress), [bin_prompts, bin_delayeds]
    )
    assert prompts
    corrections, singles = bed.prompts.corrections if isinstance(bed.prompts, Sinogram) else (), bed.singles
    binned = replace(
        bed,
        prompts=Sinogram.from_array(layout, prompts.values, corrections),
        delayeds=Sinogram.from_array(layout, delayeds.values) if delayeds else None,
        frame_s=prompts.frame_s,
        singles=singles and (lambda frame, progress: singles(settings.frame, progress)),
    )
    return replace(scan, beds=(binned,))


def _bin_events(
    name: str, source: ListMode, layout: SinogramLayout, frame: Frame | None, prompts: bool, progress: Progress
) -> Binned:
    planes, chords = plane_map(source.layout, layout), chord_map(source.layout, layout)
    start_ms, end_ms = (round(1000 * frame[0]), round(1000 * frame[1])) if frame else (0, 2**32)
    # float32 counts exactly up to 16 million in a bin, where the kernel reports it.
    values = np.zeros((layout.planes, layout.chords), np.float32)
    first_ms, last_ms, elsewhere = 2**32, 0, 0
    for events in source.read(progress):
        first_ms, last_ms = min(first_ms, events.first_ms), max(last_ms, events.last_ms)
        if events.first_ms >= end_ms:
            break
        left_out, highest = add_events(
            events.plane, events.chord, events.is_prompt, events.time_ms, prompts, start_ms, end_ms, planes, chords,
            values,
        )  # fmt: skip
        if highest >= 2**24:
            raise InputError(f"{name}: one bin would hold over 16 million counts. Keep more views, or a shorter frame")
        elsewhere += left_out
    if frame and (start_ms > last_ms or end_ms <= first_ms):
        raise SettingError("frame", f"{frame[0]:g} to {frame[1]:g} s lies outside the times that {name} covers")
    frame_s = max(start_ms, first_ms) / 1000, min(end_ms, last_ms + 1) / 1000
    return Binned(layout, values.reshape(layout.shape), frame_s, elsewhere)


def bin_sinogram(
    name: str, source: Sinogram, layout: SinogramLayout, frame_s: Frame | None, progress: Progress
) -> Binned:
    planes, values = plane_map(source.layout, layout), np.zeros(layout.shape, np.float32)
    lowest, is_whole, elsewhere = 0.0, True, 0.0
    for first, piece in source.read(progress):
        low, high = float(piece.min()), float(piece.max())
        if not np.isfinite([low, high]).all():
            raise InputError(f"{name} holds values that are not numbers (NaN or infinite)")
        targets = planes[first : first + len(piece)]
        elsewhere += piece[targets < 0].sum(dtype=np.float64)
        lowest, is_whole = min(lowest, low), _add_planes(np.ascontiguousarray(piece), targets, values) and is_whole
    return Binned(layout, values, frame_s, max(round(elsewhere), 0), lowest, is_whole)


def rebin_term(term: Term, source: SinogramLayout, target: SinogramLayout, workers: Workers) -> NDArray[np.float32]:
    planes, mashing, summed = plane_map(source, target), source.views // target.views, np.empty(target.shape, "f4")

    def add(views: slice) -> None:
        block = np.zeros((target.planes, views.stop - views.start, target.bins), np.float32)
        _add_planes(np.ascontiguousarray(term(slice(mashing * views.start, mashing * views.stop))), planes, block)
        summed[:, views] = block

    workers.map(add, view_blocks(target, source.size))
    return summed


def view_blocks(layout: SinogramLayout, bins: int | None = None) -> list[slice]:
    """The pieces in which a `Term` of so many bins is best worked out."""
    return even_parts(layout.views, math.ceil((bins or layout.size) / _BLOCK_BINS))


def as_term(counts: Counts) -> Term:
    layout = counts.layout

    def block(views: slice) -> NDArray[np.float32]:
        values = np.zeros((layout.planes, views.stop - views.start, layout.bins), np.float32)
        _expand(counts.row_start, counts.bin, counts.values, views.start, values)
        return values

    return block


@kernel
def add_events(
    plane: NDArray[np.uint16],
    chord: NDArray[np.uint32],
    is_prompt: NDArray[np.bool_],
    time_ms: NDArray[np.uint32],
    prompts: bool,
    start_ms: int,
    end_ms: int,
    planes: NDArray[np.int32],
    chords: NDArray[np.uint32],
    values: NDArray[np.float32],
) -> tuple[int, float]:
    """Returns how many events of the frame were left out, and the fullest bin that was touched."""
    # Addresses come first, without a branch, so that the processor can wait for many bins of memory at once.
    flat, addresses, in_frame, added, highest = values.reshape(-1), np.empty(_BATCH + 1, np.uint64), 0, 0, np.float32(0)
    for first in range(0, len(plane), _BATCH):
        count = 0
        for event in range(np.uint64(first), np.uint64(min(first + _BATCH, len(plane)))):
            target, is_in_frame = planes[plane[event]], (start_ms <= time_ms[event]) & (time_ms[event] < end_ms)
            addresses[count] = target * values.shape[1] + chords[chord[event]]
            count += is_in_frame & (target >= 0) & (is_prompt[event] == prompts)
            in_frame += is_in_frame
        for address in addresses[:count]:
            flat[address] += np.float32(1)
        for address in addresses[:count]:
            highest = max(highest, flat[address])
        added += count
    return in_frame - added, float(highest)


@kernel
def _add_planes(piece: NDArray[np.float32], planes: NDArray[np.int32], values: NDArray[np.float32]) -> bool:
    """Returns whether all that it added are whole numbers."""
    mashing, fractions = piece.shape[1] // values.shape[1], 0
    for plane in range(len(piece)):
        for view in range(piece.shape[1] if planes[plane] >= 0 else 0):
            source, target = piece[plane, view], values[planes[plane], view // mashing]
            for radial in range(len(source)):
                target[radial] += source[radial]
                fractions += source[radial] != np.floor(source[radial])
    return fractions == 0


@kernel
def _expand(
    row_start: NDArray[np.int64],
    bin_of: NDArray[np.uint16],
    values: NDArray[np.float32],
    first_view: int,
    block: NDArray[np.float32],
) -> None:
    views = (len(row_start) - 1) // len(block)
    for plane in range(len(block)):
        for view in range(block.shape[1]):
            row, target = plane * views + first_view + view, block[plane, view]
            for entry in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
                target[bin_of[entry]] = values[entry]


@kernel
def _count_occupied(rows: NDArray[np.float32]) -> NDArray[np.int64]:
    row_start = np.zeros(len(rows) + 1, np.int64)
    for row in range(len(rows)):
        occupied = 0
        for radial in range(rows.shape[1]):
            occupied += rows[row, radial] != 0
        row_start[row + 1] = row_start[row] + occupied
    return row_start


@kernel
def _copy_occupied(rows: NDArray[np.float32], bins: NDArray[np.uint16], values: NDArray[np.float32]) -> None:
    entry = 0
    for row in range(len(rows)):
        for radial in range(rows.shape[1]):
            bins[entry], values[entry] = radial, rows[row, radial]
            entry += rows[row, radial] != 0
