"""List-mode from pairs of crystals, for formats that do not store sinogram addresses."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from petgui.formats.source import Source, naming
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout, event_layout
from petgui.model.progress import Progress
from petgui.model.scan import MAX_DURATION_MS, Bed, Events, Fingerprint, ListMode, Scan
from petgui.model.scanner import Scanner

MAX_SORTED_EVENTS = 2**29  # these are held in memory, at some 30 bytes each
PIECE_EVENTS = 2**20


@dataclass(frozen=True, eq=False)
class Pairs:
    places: NDArray[np.int64]  # (event, 2): ring x crystals per ring + crystal, or -1 where there is no such crystal
    is_prompt: NDArray[np.bool_]
    time_ms: NDArray[np.int64]
    span_ms: tuple[int, int]  # the first and last millisecond that they cover


def check_sortable(events: int) -> None:
    if events > MAX_SORTED_EVENTS:
        raise InputError(f"it holds {events:,} events, and the limit for this format is {MAX_SORTED_EVENTS:,}")


def in_time_order(parts: Iterable[tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.int64]]]) -> Iterator[Pairs]:
    """`parts` are the places, kinds and times of events in any order."""
    nothing = np.empty((0, 2), np.int32), np.empty(0, bool), np.empty(0, np.int64)
    held = [nothing, *((places.astype(np.int32), kinds, times) for places, kinds, times in parts)]
    places, is_prompt, time_ms = map(np.concatenate, zip(*held, strict=True))
    del held
    order, reached_ms = time_ms.argsort(kind="stable"), None
    for which in np.array_split(order, len(order) // PIECE_EVENTS + 1):
        times_ms = time_ms[which]
        first_ms, last_ms = map(int, times_ms[[0, -1]] if len(which) else (0, 0))
        yield Pairs(
            places[which], is_prompt[which], times_ms, (first_ms if reached_ms is None else reached_ms, last_ms)
        )
        reached_ms = last_ms


def _chord_table(layout: SinogramLayout) -> NDArray[np.int32]:
    """By two crystals: twice their chord, plus 1 if their rings are to be swapped; or -1."""
    table = np.full((layout.geometry.crystals_per_ring,) * 2, -1, np.int32)
    (first, second), chords = layout.crystal_pairs(), np.arange(layout.chords).reshape(layout.views, -1)
    table[second, first], table[first, second] = 2 * chords + 1, 2 * chords
    return table


def _events(pairs: Pairs, chords: NDArray[np.int32], planes: NDArray[np.int32]) -> Events:
    if not 0 <= pairs.span_ms[0] <= pairs.span_ms[1] <= MAX_DURATION_MS:
        raise InputError(
            f"its times are negative, or pass the limit of {MAX_DURATION_MS / 3.6e6:g} hours. It may be damaged"
        )
    rings, crystals = np.divmod(pairs.places.T, len(chords))
    code = chords[crystals[0], crystals[1]]
    plane = np.where(code & 1, planes[rings[1], rings[0]], planes[rings[0], rings[1]])
    is_kept = (code >= 0) & (plane >= 0) & (rings[0] >= 0) & (rings[1] >= 0)
    lost = pairs.is_prompt[~is_kept]
    return Events(
        plane[is_kept].astype(np.uint16),
        (code[is_kept] >> 1).astype(np.uint32),
        pairs.is_prompt[is_kept],
        pairs.time_ms[is_kept].astype(np.uint32),
        *pairs.span_ms,
        outside=(int(lost.sum()), int((~lost).sum())),
    )


def scan_of_pairs(
    scanner: Scanner, read: Callable[[Progress], Iterable[Pairs]], files: list[Source], choices: object = None
) -> Scan:
    """The first file holds the prompts. `choices` are the settings that decide which events there are."""
    layout = event_layout(scanner)

    def read_events(progress: Progress) -> Iterator[Events]:
        chords, planes, kept, lost = _chord_table(layout), layout.plane_of_rings(), 0, 0
        with naming(files[0].name):
            for pairs in read(progress):
                events = _events(pairs, chords, planes)
                kept, lost = kept + len(events.plane), lost + sum(events.outside)
                yield events
        if lost > 0.05 * (kept + lost):
            progress.note(
                f"{lost / (kept + lost):.0%} of the events lie outside the scanner's sinogram, and are left out."
            )

    def fingerprint(progress: Progress) -> Fingerprint:
        found = files[0].fingerprint(progress)
        return replace(found, sha256=Fingerprint.of(f"{found.sha256} {choices}".encode()).sha256)

    return Scan(
        (Bed(ListMode(layout, read_events, fingerprint)),),
        name=files[0].name,
        sources=tuple(each.path for each in files),
    )
