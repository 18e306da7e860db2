"""Time-stamped prompts and delayeds, drawn about an expected sinogram."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.model.layout import SinogramLayout
from petgui.model.progress import Progress
from petgui.model.scan import Events
from petgui.recon.binning import plane_map
from petgui.recon.corrections.normalisation import geometric_efficiency
from petgui.simulation.expectation import Expectation

EVENTS_PER_PIECE = 2**22


class _Detectors(NamedTuple):
    chances: NDArray[np.float32]  # (ring, crystal): efficiency over the highest. Empty if all are alike
    rings: NDArray[np.uint16]  # (plane, first or second)
    crystals: NDArray[np.uint16]  # (chord, first or second)


def _detectors(layout: SinogramLayout, crystals: NDArray[np.float32]) -> _Detectors:
    planes, rings = layout.plane_of_rings(), np.zeros((layout.planes, 2), np.uint16)
    rings[planes[planes >= 0]] = np.argwhere(planes >= 0)
    is_even = crystals[crystals > 0].min() == crystals.max() or layout.span > 1
    chances = np.empty((0, 0), np.float32) if is_even else crystals / crystals.max()
    return _Detectors(chances, rings, np.stack(layout.crystal_pairs(), axis=-1).reshape(-1, 2).astype(np.uint16))


def draw_events(
    expected: Expectation,
    layout: SinogramLayout,
    crystals: NDArray[np.float32],
    counts: tuple[float, float],
    duration_ms: int,
    half_life_s: float | None,
    rng: np.random.Generator,
    progress: Progress,
) -> Iterator[Events]:
    """`counts` are the expected prompts and delayeds. Advances `progress` by 1."""
    efficiency, detectors = geometric_efficiency(layout), _detectors(layout, crystals)
    live_planes = np.flatnonzero(efficiency.by_plane).astype(np.uint16)
    live_chords = np.flatnonzero(efficiency.by_chord).astype(np.uint32)
    # Each plane of the expectation stands for a run of these ring pairs.
    holders = plane_map(layout, expected.layout)[live_planes]
    ring_pairs = live_planes[np.argsort(holders, kind="stable")]
    first_pairs = np.concatenate([[0], np.cumsum(np.bincount(holders, minlength=expected.layout.planes))])
    means = expected.prompts.reshape(expected.layout.planes, -1)
    rate = math.log(2) / (1000 * half_life_s) if half_life_s else 0  # per ms

    step_ms = math.ceil(duration_ms / max(math.ceil(counts[0] / EVENTS_PER_PIECE), math.ceil(rate * duration_ms), 1))
    for first_ms in range(0, duration_ms, step_ms):
        times_ms = np.arange(first_ms, min(first_ms + step_ms, duration_ms), dtype=np.uint32)
        share, decayed = len(times_ms) / duration_ms, math.expm1(-rate * len(times_ms))
        if rate:
            share = math.exp(-rate * first_ms) * decayed / math.expm1(-rate * duration_ms)
        prompts, delayeds = rng.poisson(share * np.array(counts))
        plane, chord = np.empty(prompts + delayeds, np.uint16), np.empty(prompts + delayeds, np.uint32)
        positions = np.cumsum(rng.standard_exponential(prompts + 1))  # sorted uniform numbers, once scaled
        positions = positions[:-1] * (expected.total / positions[-1])
        _place(means, positions, first_pairs, ring_pairs, detectors, rng, plane, chord)
        plane[prompts:], chord[prompts:] = rng.choice(live_planes, delayeds), rng.choice(live_chords, delayeds)
        _redraw_missed(live_planes, live_chords, detectors, rng, plane[prompts:], chord[prompts:])
        if rate:
            ticks = (np.log1p(decayed * rng.random(len(plane))) / -rate).astype(np.uint32).clip(max=len(times_ms) - 1)
        else:
            ticks = rng.integers(len(times_ms), size=len(plane), dtype=np.uint32)
        yield Events(*_in_time_order(plane, chord, prompts, ticks, times_ms), first_ms, int(times_ms[-1]))
        progress.advance(len(times_ms) / duration_ms)


@kernel
def _chance(
    chances: NDArray[np.float32], rings: NDArray[np.uint16], crystals: NDArray[np.uint16], plane: int, chord: int
) -> float:
    return float(chances[rings[plane, 0], crystals[chord, 0]] * chances[rings[plane, 1], crystals[chord, 1]])


@kernel
def _redraw_missed(
    planes: NDArray[np.uint16],
    chords: NDArray[np.uint32],
    detectors: _Detectors,
    rng: np.random.Generator,
    plane: NDArray[np.uint16],
    chord: NDArray[np.uint32],
) -> None:
    chances, rings, crystals = detectors
    for event in range(len(plane) if len(chances) else 0):
        while rng.random() > _chance(chances, rings, crystals, plane[event], chord[event]):
            plane[event], chord[event] = (
                planes[int(rng.random() * len(planes))],
                chords[int(rng.random() * len(chords))],
            )


@kernel
def _place(
    means: NDArray[np.float32],
    positions: NDArray[np.float64],
    first_pairs: NDArray[np.int64],
    ring_pairs: NDArray[np.uint16],
    detectors: _Detectors,
    rng: np.random.Generator,
    plane: NDArray[np.uint16],
    chord: NDArray[np.uint32],
) -> None:
    """Puts an event in the bin where each rising position falls, when the means are laid end to end."""
    event, reached, (chances, rings, crystals) = 0, 0.0, detectors
    for holder in range(len(means)):
        first, pairs = first_pairs[holder], first_pairs[holder + 1] - first_pairs[holder]
        for index in range(means.shape[1]):
            reached += means[holder, index]
            while event < len(positions) and positions[event] < reached:
                own = ring_pairs[first + (int(rng.random() * pairs) if pairs > 1 else 0)]
                if pairs == 1 or not len(chances) or rng.random() < _chance(chances, rings, crystals, own, index):
                    plane[event], chord[event] = own, index
                    event += 1


@kernel
def _in_time_order(
    plane: NDArray[np.uint16],
    chord: NDArray[np.uint32],
    prompts: int,
    ticks: NDArray[np.uint32],
    times_ms: NDArray[np.uint32],
) -> tuple[NDArray[np.uint16], NDArray[np.uint32], NDArray[np.bool_], NDArray[np.uint32]]:
    """A counting sort by each event's tick. The first `prompts` events are the prompts."""
    following = np.zeros(len(times_ms) + 1, np.uint32)
    for tick in ticks:
        following[tick + 1] += 1
    time_ms, packed = np.empty_like(ticks), np.empty(len(ticks), np.uint64)
    for number in range(len(times_ms)):
        following[number + 1] += following[number]
        time_ms[following[number] : following[number + 1]] = times_ms[number]
    for event, tick in enumerate(ticks):  # one word each, since these writes land all over
        packed[following[tick]] = int(event < prompts) << 48 | np.int64(plane[event]) << 32 | np.int64(chord[event])
        following[tick] += 1
    is_prompt = np.empty(len(ticks), np.bool_)
    for event, word in enumerate(packed):
        is_prompt[event], plane[event], chord[event] = word >> np.uint64(48), word >> np.uint64(32), word
    return plane, chord, is_prompt, time_ms
