"""Statistically equivalent list-mode scans, each made from its seed whenever it is read."""

import json
import math
import threading
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter

from petgui.compute.workers import Workers
from petgui.formats.beds import joined
from petgui.formats.nuclides import Nuclide, with_nuclide_data
from petgui.formats.scanners import built_in_scanners, find_scanner
from petgui.model.errors import SettingError
from petgui.model.exam import Exam, scanner_to_patient
from petgui.model.layout import SinogramLayout, event_layout
from petgui.model.normalisation import Normalisation
from petgui.model.progress import Progress
from petgui.model.randomness import SIMULATION, generator
from petgui.model.scan import Bed, Events, Fingerprint, ListMode, Scan
from petgui.model.scanner import Scanner
from petgui.model.settings import AllowExponent, Seed, Settings
from petgui.model.volume import Grid, Volume
from petgui.recon.corrections.activity import calibration_bin_mm, effective_duration_s
from petgui.recon.corrections.normalisation import live_crystals
from petgui.recon.corrections.terms import evaluated
from petgui.recon.placement import ScannerImage
from petgui.simulation import expectation as expecting
from petgui.simulation.built_in import built_in_phantom
from petgui.simulation.detectors import crystal_efficiencies, usual_blur_mm
from petgui.simulation.events import draw_events
from petgui.simulation.expectation import Expectation, Scene
from petgui.simulation.phantoms import Phantom
from petgui.simulation.photons import scatter_table

_USUAL = {"counts": 10_000_000, "duration_s": 60.0, "randoms_fraction": 0.05, "beds": 1, "bed_overlap": 0.3}
_PLAIN, _FULL = {"scatter_fraction": 0.15, "crystal_spread": 0.0}, {"crystal_spread": 0.08}
_START = datetime(2000, 1, 1, 12)
_DECAYS = 10**6, 3 * 10**7  # that the Monte Carlo follows for a bed: as many as it has prompts, within these limits
_LEAST_VIEWS = 12  # from which each bed's share of the counts is estimated


class SimulationSettings(Settings):
    """What is left open comes from the phantom."""

    scanner: str | None = Field(
        default=None,
        title="Scanner",
        description="A built-in scanner, or a file that describes one.",
        json_schema_extra={"words": {key: scanner.name for key, scanner in built_in_scanners().items()}},
    )
    counts: Annotated[int, AllowExponent] | None = Field(
        default=None,
        ge=1,
        le=2 * 10**9,
        title="Prompts",
        description="The expected number in each scan, over all beds.",
    )
    scans: int = Field(default=1, ge=1, le=10_000, title="Scans", description="How many equivalent scans to make.")
    duration_s: float | None = Field(default=None, ge=0.5, le=36_000, title="Duration (s)", description="Of each bed.")
    beds: int | None = Field(default=None, ge=1, le=50, title="Bed positions", description="About the object's middle.")
    bed_overlap: float | None = Field(
        default=None,
        ge=0,
        le=0.8,
        title="Bed overlap",
        description="As a share of the scanner's length; by default 0.3.",
    )
    nuclide: Nuclide | None = Field(
        default=None,
        title="Nuclide",
        description="By default F18 for an object in Bq/ml, and otherwise nothing decays.",
    )
    scatter_fraction: float | None = Field(
        default=None,
        ge=0,
        le=0.9,
        title="Scatter fraction",
        description="Scatter over trues plus scatter. By default what the object scatters.",
    )
    randoms_fraction: float | None = Field(
        default=None,
        ge=0,
        le=0.9,
        title="Randoms fraction",
        description="Randoms over prompts. There are as many delayeds.",
    )
    crystal_spread: float | None = Field(
        default=None, ge=0, le=0.25, title="Crystal spread", description="The SD of the efficiencies; by default 0.08."
    )
    blur_mm: float | None = Field(
        default=None,
        ge=0,
        le=50,
        title="Detector blur (mm)",
        description="The FWHM of one Gaussian everywhere. By default the blur follows from the crystals.",
    )
    plain: bool = Field(
        default=False,
        title="Plain model",
        description="Equal crystals, a Gaussian blur, and smoothed trues as scatter. The rods always have it.",
    )
    day: int | None = Field(
        default=None,
        ge=1,
        le=3,
        title="Day",
        description="Of whole-body: 1 (the default) and 2 have lesions, 3 has none.",
    )
    level: int | None = Field(
        default=None,
        ge=1,
        le=4,
        title="Scan of the day",
        description="Of whole-body: 1 to 4, as the background decays.",
    )
    seed: Seed = 0


class Simulator:
    """A bed's expected sinogram is computed at its first read, and shared by all scans until another bed is read."""

    def __init__(
        self, phantom: Phantom, settings: SimulationSettings, threads: int | None = None, scanner: Scanner | None = None
    ) -> None:
        chosen = {**_USUAL, **phantom.usual, **settings.model_dump(exclude_defaults=True, exclude={"scans"})}
        scanner_name = chosen.pop("scanner", None)
        if not (scanner or scanner_name):
            raise SettingError("scanner", "say which scanner should scan this image")
        self.scanner = scanner or find_scanner(scanner_name)
        usual: dict[str, Any] = (
            _PLAIN | {"blur_mm": usual_blur_mm(self.scanner)} if chosen.get("plain") else dict(_FULL)
        )
        usual["nuclide"] = "F18" if phantom.activity.units == "Bq/ml" else None
        self.chosen = SimulationSettings(**usual | chosen).model_dump(exclude={"scanner", "scans"})
        self.chosen = {name: value for name, value in self.chosen.items() if value or name not in ("day", "level")}
        self.lesions = phantom.lesions
        self._name, self._threads, self._lock = phantom.name, threads, threading.RLock()
        activity = phantom.activity
        position = activity.exam.patient_position or ("HFS" if activity.grid.oriented else None)
        self.exam = with_nuclide_data(Exam(position, self.chosen["nuclide"]))
        self.activity, self.mu, origin_mm = _placed(phantom, self.scanner, position)
        beds, step_mm = self.chosen["beds"], _bed_step_mm(self.scanner, self.chosen["bed_overlap"])
        origins_mm = [origin_mm] if beds == 1 else (origin_mm or 0) + step_mm * ((beds - 1) / 2 - np.arange(beds))
        self.scanners = [replace(self.scanner, axial_origin_mm=mm and round(float(mm), 4)) for mm in origins_mm]
        self.layout = event_layout(self.scanners[0])
        self.efficiencies = crystal_efficiencies(self.scanner, self.chosen["crystal_spread"])
        self.crystals = self.efficiencies * live_crystals(self.scanner)
        self._tables: dict[int, Any] = {}
        self._expectations: dict[int, Expectation] = {}
        self._sensitivity: float | None = None

    def _expected(self, bed: int, layout: SinogramLayout, workers: Workers) -> Expectation:
        scanner, chosen = self.scanners[bed], self.chosen
        activity, mu = (ScannerImage.of(each, scanner, self.exam.patient_position) for each in (self.activity, self.mu))
        mu = replace(mu, values=mu.values * np.float32(0.1))
        if bed not in self._tables and not chosen["plain"] and chosen["scatter_fraction"] != 0:
            decays = int(np.clip(chosen["counts"] / chosen["beds"], *_DECAYS))
            self._tables[bed] = scatter_table(activity, mu, scanner, self.exam, decays, workers)
        fractions = chosen["scatter_fraction"], chosen["randoms_fraction"]
        trues = evaluated(expecting.seen_lines(activity, mu, chosen["blur_mm"], layout, workers), layout, workers)
        return expecting.mixed(trues, Scene(self.crystals, self._tables.get(bed), *fractions), layout, workers)

    def expectation(self, progress: Progress, bed: int = 0) -> Expectation:
        with self._lock:
            if bed not in self._expectations:
                self._expectations.clear()
                layout = event_layout(self.scanners[bed], expecting.MOST_BINS)
                with Workers(progress.quiet(), self._threads) as workers:
                    self._expectations[bed] = self._expected(bed, layout, workers)
            return self._expectations[bed]

    def delay_s(self, bed: int) -> int:
        return bed * math.ceil(float(self.chosen["duration_s"]))

    def positrons(self, bed: int) -> float:
        """For each Bq at the start."""
        seconds = effective_duration_s((0, self.chosen["duration_s"]), self.delay_s(bed), self.exam.half_life_s)
        return seconds * (self.exam.branching_fraction or 1)

    def sensitivity(self, progress: Progress) -> float:
        """Counts of a crystal pair for each positron per ml and mm of path. It is what gives the asked prompts."""
        with self._lock:
            if self._sensitivity is None:
                yields = (
                    [self.expectation(progress).yield_] if len(self.scanners) == 1 else self._rough_yields(progress)
                )
                self._sensitivity = self.chosen["counts"] / sum(y * self.positrons(n) for n, y in enumerate(yields))
            return self._sensitivity

    def _rough_yields(self, progress: Progress) -> Iterator[float]:
        views = next(n for n in range(min(_LEAST_VIEWS, self.layout.views), 2**13) if self.layout.views % n == 0)
        with Workers(progress.quiet(), self._threads) as workers:
            for bed, scanner in enumerate(self.scanners):
                layout = replace(event_layout(scanner, expecting.MOST_BINS), views=views)
                yield self._expected(bed, layout, workers).yield_

    def normalisation(self, progress: Progress) -> Normalisation:
        """With a calibration factor if the object is in Bq/ml."""
        factor, system = None, next(iter(self.scanner.system_names), self.scanner.name)
        if self.activity.units == "Bq/ml":
            factor = 1 / (self.sensitivity(progress) * calibration_bin_mm(self.scanner))
        return Normalisation(self.efficiencies, calibration_factor=factor, system=system)

    def beds_of(self, number: int) -> list[Scan]:
        """Each as a scanner would store it."""
        recipe = {"simulated": self._name, "scanner": asdict(self.scanner), **self.chosen, "number": number}

        def one(bed: int) -> Scan:
            def fingerprint(progress: Progress) -> Fingerprint:
                images = [] if self._name else [self.activity, self.mu]
                hashes = [(Fingerprint.of(image.values.tobytes()).sha256, image.grid.affine_rows) for image in images]
                progress.advance()
                return Fingerprint.of(json.dumps([recipe, hashes, bed], sort_keys=True).encode())

            layout = replace(self.layout, scanner=self.scanners[bed])
            events = ListMode(layout, lambda progress: self._events(number, bed, progress), fingerprint)
            time = (
                _START + timedelta(seconds=self.delay_s(bed)) if self.exam.nuclide or self.chosen["beds"] > 1 else None
            )
            exam, name = replace(self.exam, scan_time=time, remarks=()), f"Simulated scan {number + 1}"
            return Scan((Bed(events),), exam, name, self.activity.sources, recipe if self._name else None)

        return list(map(one, range(len(self.scanners))))

    def scan(self, number: int) -> Scan:
        return joined(self.beds_of(number))[0]

    def _events(self, number: int, bed: int, progress: Progress) -> Iterator[Events]:
        sensitivity, expected, chosen = self.sensitivity(progress), self.expectation(progress, bed), self.chosen
        prompts = float(f"{sensitivity * self.positrons(bed) * expected.yield_:.12g}")
        counts, rng = (
            (prompts, prompts * chosen["randoms_fraction"]),
            generator(chosen["seed"], SIMULATION, number, bed),
        )
        duration_ms, half_life_s = round(1000 * chosen["duration_s"]), self.exam.half_life_s
        yield from draw_events(expected, self.layout, self.crystals, counts, duration_ms, half_life_s, rng, progress)


def _bed_step_mm(scanner: Scanner, overlap: float) -> float:
    """An even number of slices, so that the beds' slices and the object's middle line up."""
    return max(round((2 * scanner.rings - 1) * (1 - overlap) / 2), 1) * scanner.ring_pitch_mm


def _placed(phantom: Phantom, scanner: Scanner, position: str | None) -> tuple[Volume, Volume, float | None]:
    """Activity and mu in the coordinates of the scan's images, and the axial origin that centres the activity."""
    grid, to_patient = phantom.activity.grid, scanner_to_patient(position)
    middle_mm = float(to_patient[:3, 2] @ grid.position_mm((np.array(grid.shape_zyx) - 1) / 2))
    origin_mm = scanner.axial_centre_mm - middle_mm
    moves = phantom.starts_at_first_ring or (
        grid.scanner_centre_z_mm is not None and abs(middle_mm - grid.scanner_centre_z_mm) < 1e-3
    )

    def settled(volume: Volume) -> Volume:
        affine = volume.grid.affine
        affine[:3, 3] += to_patient[:3, 2] * origin_mm * moves
        if moves and volume.grid.scanner_centre_z_mm is not None:  # STIR centres each image by its own length
            affine[:3, 3] += to_patient[:3, 2] * (middle_mm - volume.grid.scanner_centre_z_mm)
        return replace(volume, grid=Grid.of(volume.grid.shape_zyx, affine, bool(position)), exam=Exam(position))

    return settled(phantom.activity), settled(phantom.mu), None if moves else origin_mm


def scan_from_recipe(recipe: Mapping[str, Any]) -> Scan:
    shared = {key: value for key, value in recipe.items() if key != "number"}
    return _simulator(json.dumps(shared, sort_keys=True)).scan(recipe["number"])


@lru_cache(1)
def _simulator(recipe_json: str) -> Simulator:
    recipe = json.loads(recipe_json)
    phantom, scanner = (
        built_in_phantom(recipe.pop("simulated"), recipe.get("day"), recipe.get("level")),
        TypeAdapter(Scanner).validate_python(recipe.pop("scanner")),
    )
    return Simulator(phantom, SimulationSettings(**recipe), scanner=scanner)
