"""Replicates as streams of events or planes, which is how files are written."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from petgui.model.counts import Counts
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.scan import Events, Frame, ListMode, Sinogram

MOST_EVENTS = 2 * 10**9
_EVENTS_PER_PIECE = 2**22
_PROMPT = np.uint32(2**31)

NewGenerator = Callable[[], np.random.Generator]  # the same numbers at each call, so a stream can be read again


def _no_fingerprint(progress: Progress) -> NoReturn:
    raise NotImplementedError("a replicate is written to a file before anything refers to it")


def as_sinogram(counts: Counts) -> Sinogram:
    def read(progress: Progress) -> Iterator[tuple[int, NDArray[np.float32]]]:
        for plane in range(counts.layout.planes):
            yield plane, counts.plane(plane)[None]
            progress.advance(1 / counts.layout.planes)

    return Sinogram(counts.layout, read, _no_fingerprint)


def as_events(prompts: Counts, delayeds: Counts | None, frame_s: Frame, new_generator: NewGenerator) -> ListMode:
    """The counts in random order, at a constant rate."""
    layout, kinds = prompts.layout, [(prompts, _PROMPT), *([(delayeds, np.uint32(0))] if delayeds else [])]
    if (total := sum(counts.total() for counts, _ in kinds)) > MOST_EVENTS:
        raise InputError(f"{total:,.0f} counts are too many for list-mode: the limit is {MOST_EVENTS:,}")

    def read(progress: Progress) -> Iterator[Events]:
        rng, start_ms = new_generator(), round(1000 * frame_s[0])
        times_ms = np.arange(start_ms, max(round(1000 * frame_s[1]), start_ms + 1), dtype=np.uint32)
        words = np.concatenate(
            [
                (counts.flat_indices().astype(np.uint32) + flag).repeat(counts.values.astype(int))
                for counts, flag in kinds
            ]
        )
        rng.shuffle(words)
        per_ms, parts = (
            rng.multinomial(len(words), np.full(len(times_ms), 1 / len(times_ms))),
            math.ceil(total / _EVENTS_PER_PIECE),
        )
        for part in np.array_split(np.arange(len(times_ms)), min(max(parts, 1), len(times_ms))):
            piece, words = np.split(words, [per_ms[part].sum()])
            plane, chord = np.divmod(piece & ~_PROMPT, np.uint32(layout.chords))
            first_ms, last_ms = times_ms[part[[0, -1]]].tolist()
            yield Events(
                plane.astype(np.uint16), chord, piece >= _PROMPT, times_ms[part].repeat(per_ms[part]), first_ms, last_ms
            )
            progress.advance(len(part) / len(times_ms))

    return ListMode(layout, read, _no_fingerprint)


def redrawn_events(
    scans: Sequence[ListMode], sizes: Sequence[int], is_total_fixed: bool, new_generator: NewGenerator
) -> ListMode:
    """LMNP if the total is fixed, and otherwise SP, on the events themselves."""

    def read(progress: Progress) -> Iterator[Events]:
        rng = new_generator()
        if is_total_fixed:
            wanted = rng.multinomial(rng.choice(sizes), np.full(len(scans), 1 / len(scans)))
        else:
            wanted = rng.poisson(np.array(sizes) / len(scans))
        streams = [_redrawn(*each, rng, progress.quiet()) for each in zip(scans, sizes, wanted.tolist(), strict=True)]
        yield from streams[0] if len(scans) == 1 else [_merged([list(stream) for stream in streams])]
        progress.advance()

    return replace(scans[0], read=read, fingerprint=_no_fingerprint)


def _redrawn(scan: ListMode, size: int, wanted: int, rng: np.random.Generator, progress: Progress) -> Iterator[Events]:
    """Each piece of the file gets its binomial share of the draws that are left."""
    for events in scan.read(progress):
        count = len(events.plane)
        drawn = int(rng.binomial(wanted, count / size)) if count else 0
        yield events.taken(np.sort(rng.integers(max(count, 1), size=drawn)))
        size, wanted = size - count, wanted - drawn


def _merged(scans: list[list[Events]]) -> Events:
    """In order of the time since each scan began."""
    pieces = [piece for scan in scans for piece in scan]
    time_ms = np.concatenate([piece.time_ms - np.uint32(scan[0].first_ms) for scan in scans for piece in scan])
    plane, chord, is_prompt = (
        np.concatenate([getattr(piece, name) for piece in pieces]) for name in ("plane", "chord", "is_prompt")
    )
    last_ms = max(scan[-1].last_ms - scan[0].first_ms for scan in scans)
    return Events(plane, chord, is_prompt, time_ms, 0, last_ms).taken(time_ms.argsort(kind="stable"))
