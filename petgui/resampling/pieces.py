"""Cuts one scan into shorter, equivalent ones. Each event goes to exactly one piece.

Pieces cut at random are independent and exactly Poisson whatever the activity did. Time frames are
so only if nothing decayed or moved.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.model.errors import InputError, SettingError
from petgui.model.exam import mean_decay_delay
from petgui.model.progress import Progress
from petgui.model.randomness import SPLITTING, generator
from petgui.model.scan import Events, Fingerprint, Frame, ListMode, Scan, Sinogram

_ALL_TIMES_MS = 0, 2**32 - 1
_MOST_COUNTS_AT_ONCE = 10**10
_COARSE_CELLS = (8, 6, 16)  # slices, views and bins in which frames are compared
_LEAST_CELL_COUNTS = 5
_LEAST_DRIFT = 0.02


@dataclass(frozen=True)
class Cut:
    pieces: int
    by_time: bool
    seed: int
    start_ms: int
    end_ms: int

    @property
    def frame_ms(self) -> int:
        return (self.end_ms - self.start_ms) // self.pieces


def plan_cut(scan: Scan, pieces: int, by_time: bool, seed: int, frame: Frame | None, progress: Progress) -> Cut:
    """Reads a scan that is cut in time, and warns if its frames are not alike."""
    source = scan.bed.prompts
    if isinstance(source, Sinogram):
        if by_time or frame:
            raise SettingError(
                "split_by" if by_time else "frame", f"{scan.name} is a sinogram, and only list-mode has times"
            )
        if source.corrections:
            raise InputError(f"{scan.name} is precorrected. Only raw counts can be split")
    if isinstance(source, Sinogram) or not (by_time or frame or scan.exam.half_life_s):
        return Cut(pieces, False, seed, *_ALL_TIMES_MS)
    start_ms, end_ms = (round(1000 * frame[0]), round(1000 * frame[1])) if frame else _ALL_TIMES_MS
    progress.start("Reading the scan's times", 1 + by_time)
    spans = [(events.first_ms, events.last_ms) for events in source.read_between(start_ms, end_ms, progress)]
    if not spans:
        raise SettingError("frame", f"it lies outside the times that {scan.name} covers")
    cut = Cut(pieces, by_time, seed, spans[0][0], spans[-1][1] + 1)
    if by_time and cut.frame_ms < 1:
        raise SettingError("pieces", f"{cut.end_ms - cut.start_ms} ms cannot be cut into {pieces} time frames")
    if by_time:
        _warn_if_unequal(_coarse_counts(source, cut, progress), progress)
    return cut


def _coarse_counts(source: ListMode, cut: Cut, progress: Progress) -> NDArray[np.int64]:
    """Prompts by (frame, cell)."""
    layout, (slices, views, bins) = source.layout, _COARSE_CELLS
    view, radial = np.divmod(np.arange(layout.chords), layout.bins)
    by_chord = view * views // layout.views * bins + radial * bins // layout.bins
    by_plane = layout.plane_slices * slices // (2 * layout.rings - 1) * (views * bins)
    counts = np.zeros((cut.pieces, slices * views * bins), np.int64)
    for events in source.read_between(cut.start_ms, cut.start_ms + cut.pieces * cut.frame_ms, progress):
        frames = (events.time_ms - cut.start_ms) // cut.frame_ms
        cells = frames * counts.shape[1] + by_plane[events.plane] + by_chord[events.chord]
        counts += np.bincount(cells[events.is_prompt], minlength=counts.size).reshape(counts.shape)
    return counts


def _is_beyond_chance(counts: NDArray[np.int64], expected: NDArray[np.float64], freedom: int) -> bool:
    """Pearson's chi-square, at about p = 0.0001, and at least a tenth more spread than counting gives."""
    spread = float(((counts - expected) ** 2 / np.maximum(expected, 1e-9)).sum()) / max(freedom, 1)
    cube_root_sd = (2 / (9 * max(freedom, 1))) ** 0.5  # Wilson and Hilferty
    return bool(freedom > 0 and spread > 1.1 and spread ** (1 / 3) > 1 - cube_root_sd**2 + 3.72 * cube_root_sd)


def _warn_if_unequal(counts: NDArray[np.int64], progress: Progress) -> None:
    totals, advice = counts.sum(axis=1), "That would be counted as noise. Split at random instead."
    drift = float(np.ptp(totals)) / max(int(totals.max()), 1)
    if drift > _LEAST_DRIFT and _is_beyond_chance(totals, np.full(len(totals), totals.mean()), len(totals) - 1):
        progress.note(f"The time frames differ in their counts by up to {drift:.0%}, as decay would cause. {advice}")
    counts = counts[:, counts.mean(axis=0) >= _LEAST_CELL_COUNTS]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / max(int(counts.sum()), 1))
    if _is_beyond_chance(counts, expected, (len(counts) - 1) * (counts.shape[1] - 1)):
        progress.note(f"The activity lies differently in the time frames, as motion or uptake would cause. {advice}")


def _frame_of(cut: Cut, number: int) -> Frame:
    """On the whole scan's clock."""
    start_ms = cut.start_ms + number * cut.frame_ms * cut.by_time
    return start_ms / 1000, (start_ms + cut.frame_ms if cut.by_time else cut.end_ms) / 1000


def _clock_shift_s(scan: Scan, cut: Cut, number: int) -> float:
    """A piece's clock starts anew. With this delay it has decayed as much as the events that it was cut from."""
    (start_s, end_s), half_life_s = scan.bed.frame_s or _frame_of(cut, number), scan.exam.half_life_s
    if cut.by_time or not half_life_s:
        return start_s
    whole, own = (mean_decay_delay((end_s - start_s) / pieces, half_life_s) for pieces in (1, cut.pieces))
    return start_s + (whole - own).total_seconds()


def piece_of(scan: Scan, cut: Cut, number: int) -> Scan:
    """It is a scan of its own, 1/k as long, and is made from the whole whenever it is read."""
    bed, source, singles = scan.bed, scan.bed.prompts, scan.bed.singles
    keys = generator(cut.seed, SPLITTING, 0).integers(2**63, size=2).tolist()

    def fingerprint(progress: Progress) -> Fingerprint:
        return Fingerprint.of(json.dumps([source.fingerprint(progress).sha256, asdict(cut), number]).encode())

    def events(progress: Progress) -> Iterator[Events]:
        assert isinstance(source, ListMode)
        return (
            _frame(source, cut, number, progress) if cut.by_time else _thinned(source, cut, number, keys[0], progress)
        )

    def sinogram(whole: Sinogram, key: int) -> Sinogram:
        return Sinogram(
            whole.layout, lambda progress: _shares(scan.name, whole, cut, number, key, progress), fingerprint
        )

    piece = replace(
        bed,
        prompts=replace(source, read=events, fingerprint=fingerprint)
        if isinstance(source, ListMode)
        else sinogram(source, keys[0]),
        delayeds=bed.delayeds and sinogram(bed.delayeds, keys[1]),
        frame_s=bed.frame_s and (0.0, (bed.frame_s[1] - bed.frame_s[0]) / cut.pieces),
        delay_s=bed.delay_s + _clock_shift_s(scan, cut, number),
        singles=singles and (lambda frame, progress: singles(_frame_of(cut, number), progress)),
    )
    return replace(scan, beds=(piece,), name=f"{scan.name}, piece {number + 1} of {cut.pieces}", recipe=None)


def _retimed(events: Events, start_ms: int, speed: int) -> Events:
    return replace(
        events,
        time_ms=(events.time_ms - np.uint32(start_ms)) // np.uint32(speed),
        first_ms=(events.first_ms - start_ms) // speed,
        last_ms=(events.last_ms - start_ms) // speed,
    )


def _frame(source: ListMode, cut: Cut, number: int, progress: Progress) -> Iterator[Events]:
    start_ms = cut.start_ms + number * cut.frame_ms
    for events in source.read_between(start_ms, start_ms + cut.frame_ms, progress):
        yield _retimed(events, start_ms, 1)


def _thinned(source: ListMode, cut: Cut, number: int, key: int, progress: Progress) -> Iterator[Events]:
    """The clock runs k times faster, so that the count rate stays the scan's."""
    for events in source.read_between(cut.start_ms, cut.end_ms, progress):
        yield _retimed(events.taken(_members(key, len(events.plane), cut.pieces, number)), cut.start_ms, cut.pieces)
        key = (key + len(events.plane)) % 2**63


def _shares(
    name: str, source: Sinogram, cut: Cut, number: int, key: int, progress: Progress
) -> Iterator[tuple[int, NDArray[np.float32]]]:
    for first, values in source.read(progress):
        total = values.sum(dtype=np.float64)
        if not (values.min() >= 0 and total <= _MOST_COUNTS_AT_ONCE and np.array_equal(values, np.rint(values))):
            raise InputError(f"{name} holds negative, scaled or corrected values. Only raw counts can be split")
        yield first, _share_of_counts(key, values.flatten(), cut.pieces, number).reshape(values.shape)
        key = (key + int(total)) % 2**63


@kernel
def _piece(serial: np.uint64, pieces: int) -> np.int64:
    """SplitMix64 of the event's serial number, so that each piece can be made without the others."""
    mixed = serial * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(((mixed >> np.uint64(32)) * np.uint64(pieces)) >> np.uint64(32))


@kernel
def _members(key: int, events: int, pieces: int, number: int) -> NDArray[np.int64]:
    members, found = np.empty(events + 1, np.int64), 0
    for event in range(events):
        members[found] = event
        found += int(_piece(np.uint64(key) + np.uint64(event), pieces) == number)
    return members[:found]


@kernel
def _share_of_counts(key: int, values: NDArray[np.float32], pieces: int, number: int) -> NDArray[np.float32]:
    """In place."""
    serial = np.uint64(key)
    for index in range(len(values)):
        kept = 0
        for _ in range(int(values[index])):
            kept += int(_piece(serial, pieces) == number)
            serial += np.uint64(1)
        values[index] = kept
    return values
