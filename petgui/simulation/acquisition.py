"""Statistically equivalent list-mode scans, each made from its seed whenever it is read."""

import json
import math
import threading
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, TypeAdapter

from petgui.compute.jit import kernel
from petgui.compute.workers import Workers
from petgui.formats.scanners import find_scanner
from petgui.model.errors import SettingError
from petgui.model.exam import Exam
from petgui.model.layout import event_layout
from petgui.model.progress import Progress
from petgui.model.randomness import SIMULATION, generator
from petgui.model.scan import Bed, Events, Fingerprint, ListMode, Scan
from petgui.model.scanner import Scanner
from petgui.model.settings import AllowExponent, Seed, Settings
from petgui.recon.binning import plane_map
from petgui.recon.corrections import geometric_efficiency
from petgui.simulation.expectation import Expectation, expectation, usual_blur_mm
from petgui.simulation.phantoms import Phantom, built_in_phantom

EVENTS_PER_PIECE = 2**22
_USUAL = {"counts": 10_000_000, "duration_s": 60.0, "scatter_fraction": 0.15, "randoms_fraction": 0.05}


class SimulationSettings(Settings):
    """What is left open comes from the phantom."""

    scanner: str | None = Field(
        default=None, title="Scanner", description="A built-in scanner (r4, truev, mmr), or a file."
    )
    counts: Annotated[int, AllowExponent] | None = Field(
        default=None, ge=1, le=2 * 10**9, title="Prompts", description="The expected number of prompts in each scan."
    )
    scans: int = Field(default=1, ge=1, le=10_000, title="Scans", description="How many equivalent scans to make.")
    duration_s: float | None = Field(default=None, ge=0.5, le=36_000, title="Duration (s)", description="Of each scan.")
    scatter_fraction: float | None = Field(
        default=None, ge=0, le=0.9, title="Scatter fraction", description="Scatter over trues plus scatter."
    )
    randoms_fraction: float | None = Field(
        default=None,
        ge=0,
        le=0.9,
        title="Randoms fraction",
        description="Randoms over prompts. There are as many delayeds.",
    )
    blur_mm: float | None = Field(
        default=None,
        ge=0,
        le=50,
        title="Detector blur (mm)",
        description="FWHM. By default it follows from the scanner.",
    )
    seed: Seed = 0


class Simulator:
    """The expected sinogram is computed at the first read, and then shared by all scans."""

    def __init__(
        self, phantom: Phantom, settings: SimulationSettings, threads: int | None = None, scanner: Scanner | None = None
    ) -> None:
        chosen = {**_USUAL, **phantom.usual, **settings.model_dump(exclude_none=True, exclude={"scans"})}
        scanner_name = chosen.pop("scanner", None)
        if not (scanner or scanner_name):
            raise SettingError("scanner", "say which scanner should scan this image")
        self.scanner = scanner or find_scanner(scanner_name)
        self.phantom, self._threads = phantom, threads
        filled = SimulationSettings(**{"blur_mm": usual_blur_mm(self.scanner), **chosen})
        self.chosen = filled.model_dump(exclude={"scanner", "scans"})
        self.layout = event_layout(self.scanner)
        self._expectation: Expectation | None = None
        self._lock = threading.Lock()

    def expectation(self, progress: Progress) -> Expectation:
        with self._lock:
            if self._expectation is None:
                terms = {name: self.chosen[name] for name in ("blur_mm", "scatter_fraction", "randoms_fraction")}
                with Workers(progress.quiet(), self._threads) as workers:
                    self._expectation = expectation(self.phantom, self.scanner, workers, **terms)
            return self._expectation

    def scan(self, number: int) -> Scan:
        recipe = {"simulated": self.phantom.name, "scanner": asdict(self.scanner), **self.chosen, "number": number}

        def fingerprint(progress: Progress) -> Fingerprint:
            images = [] if self.phantom.name else [self.phantom.activity, self.phantom.mu]
            hashes = [(Fingerprint.of(image.values.tobytes()).sha256, image.grid.affine_rows) for image in images]
            progress.advance()
            return Fingerprint.of(json.dumps([recipe, hashes], sort_keys=True).encode())

        events = ListMode(self.layout, lambda progress: self._events(number, progress), fingerprint)
        activity = self.phantom.activity
        position = activity.exam.patient_position or ("HFS" if activity.grid.oriented else None)
        name = f"Simulated scan {number + 1}"
        return Scan((Bed(events),), Exam(position), name, activity.sources, recipe if self.phantom.name else None)

    def _events(self, number: int, progress: Progress) -> Iterator[Events]:
        expected, rng = self.expectation(progress), generator(self.chosen["seed"], SIMULATION, number)
        efficiency = geometric_efficiency(self.layout)
        live_planes = np.flatnonzero(efficiency.plane_efficiency).astype(np.uint16)
        live_chords = np.flatnonzero(efficiency.chord_efficiency).astype(np.uint32)
        # Each plane of the expectation stands for a run of these ring pairs.
        holders = plane_map(self.layout, expected.layout)[live_planes]
        ring_pairs = live_planes[np.argsort(holders, kind="stable")]
        first_pairs = np.concatenate([[0], np.cumsum(np.bincount(holders, minlength=expected.layout.planes))])

        duration_ms, counts = round(1000 * self.chosen["duration_s"]), self.chosen["counts"]
        step_ms = math.ceil(duration_ms / math.ceil(counts / EVENTS_PER_PIECE))
        for first_ms in range(0, duration_ms, step_ms):
            times_ms = np.arange(first_ms, min(first_ms + step_ms, duration_ms), dtype=np.uint32)
            share = len(times_ms) / duration_ms
            prompts, delayeds = rng.poisson(counts * share * np.array([1, self.chosen["randoms_fraction"]]))
            plane, chord = np.empty(prompts + delayeds, np.uint16), np.empty(prompts + delayeds, np.uint32)
            positions = np.cumsum(rng.standard_exponential(prompts + 1))  # sorted uniform numbers, once scaled
            means = expected.prompts.reshape(expected.layout.planes, -1)
            _place(means, positions[:-1] * (expected.total / positions[-1]), first_pairs, ring_pairs, rng, plane, chord)
            plane[prompts:], chord[prompts:] = rng.choice(live_planes, delayeds), rng.choice(live_chords, delayeds)
            ticks = rng.integers(len(times_ms), size=len(plane), dtype=np.uint32)
            yield Events(*_in_time_order(plane, chord, prompts, ticks, times_ms), first_ms, int(times_ms[-1]))
            progress.advance(share)


def scan_from_recipe(recipe: Mapping[str, Any]) -> Scan:
    shared = {key: value for key, value in recipe.items() if key != "number"}
    return _simulator(json.dumps(shared, sort_keys=True)).scan(recipe["number"])


@lru_cache(1)
def _simulator(recipe_json: str) -> Simulator:
    recipe = json.loads(recipe_json)
    phantom, scanner = (
        built_in_phantom(recipe.pop("simulated")),
        TypeAdapter(Scanner).validate_python(recipe.pop("scanner")),
    )
    return Simulator(phantom, SimulationSettings(**recipe), scanner=scanner)


@kernel
def _place(
    means: NDArray[np.float32],
    positions: NDArray[np.float64],
    first_pairs: NDArray[np.int64],
    ring_pairs: NDArray[np.uint16],
    rng: np.random.Generator,
    plane: NDArray[np.uint16],
    chord: NDArray[np.uint32],
) -> None:
    """Puts an event in the bin where each rising position falls, when the means are laid end to end."""
    event, reached = 0, 0.0
    for holder in range(len(means)):
        first, pairs = first_pairs[holder], first_pairs[holder + 1] - first_pairs[holder]
        for index in range(means.shape[1]):
            reached += means[holder, index]
            while event < len(positions) and positions[event] < reached:
                plane[event] = ring_pairs[first + (int(rng.random() * pairs) if pairs > 1 else 0)]
                chord[event] = index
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
