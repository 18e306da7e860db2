"""The twelve scans of the whole-body phantom, as sinograms that are drawn from their seeds whenever they are read.

Projection is linear. So each bed's background and lesions are projected once a day, and mixed for each scan.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.layout import SinogramLayout
from petgui.model.normalisation import Normalisation
from petgui.model.progress import Progress
from petgui.model.randomness import SIMULATION, generator
from petgui.model.scan import Bed, Fingerprint, Scan, Sinogram
from petgui.model.volume import Volume
from petgui.recon.binning import BinningSettings, binned_layout, rebin_term
from petgui.recon.corrections.pairs import CrystalPairs
from petgui.recon.corrections.terms import evaluated
from petgui.recon.placement import ScannerImage
from petgui.resampling.poisson import ExpectedCounts
from petgui.simulation import whole_body
from petgui.simulation.acquisition import SimulationSettings, Simulator
from petgui.simulation.expectation import Scene, mixed, seen_lines
from petgui.simulation.photons import scatter_table

_ROUGH_VIEWS = 12
_DECAYS_PER_PROMPT = 0.25  # that the Monte Carlo follows


class WholeBodyScans:
    """Memory holds one day. Only the `beds` are scanned, each with the counts that it has among all six."""

    def __init__(self, binning: BinningSettings, beds: Sequence[int], seed: int, workers: Workers) -> None:
        self._binning, self._beds, self._seed = binning, beds, seed
        self._workers, self._lock = workers, threading.Lock()
        self._day = lru_cache(1)(whole_body.filled)
        self._simulator = Simulator(self._day(whole_body.DAYS).phantom(1), SimulationSettings())
        self._trues, self._table = lru_cache(len(beds))(self._project), cache(self._scatter)
        self._shares = cache(self._rough_shares)
        self.mu, self.norm = self._simulator.mu, Normalisation(self._simulator.efficiencies)

    def _pool(self) -> Workers:
        """Scans are read within a task, which must not wait on its own pool."""
        return Workers(self._workers.progress.quiet(), self._workers.threads)

    def _layout(self, bed: int, binning: BinningSettings) -> SinogramLayout:
        return binned_layout(replace(self._simulator.layout, scanner=self._simulator.scanners[bed]), binning)

    def _placed(self, volume: Volume, bed: int, factor: float = 1) -> ScannerImage:
        image = ScannerImage.of(volume, self._simulator.scanners[bed], self._simulator.exam.patient_position)
        return image if factor == 1 else replace(image, values=image.values * np.float32(factor))

    def _project(self, day: int, bed: int, views: int | None = None) -> list[NDArray[np.float32]]:
        """The background's attenuated lines, and the lesions'. Unless `views` are given, all are merged in pairs."""
        layout = replace(own := self._layout(bed, self._binning), views=views or own.views)
        fine, images = replace(layout, views=views or 2 * own.views), self._day(day)
        mu = self._placed(self.mu, bed, 0.1)
        with self._pool() as workers:
            return [
                rebin_term(seen_lines(self._placed(each, bed), mu, None, fine, workers), fine, layout, workers)
                for each in (images.background, images.lesions)[: 1 + (day < whole_body.DAYS and not views)]
            ]

    def _scatter(self, bed: int) -> NDArray[np.float32]:
        simulator, layout = self._simulator, self._layout(bed, self._binning)
        share = layout.max_ring_difference / simulator.layout.max_ring_difference
        decays = int(_DECAYS_PER_PROMPT * share * simulator.chosen["counts"] / len(simulator.scanners))
        activity, mu = self._placed(simulator.activity, bed), self._placed(self.mu, bed, 0.1)
        with self._pool() as workers:
            return scatter_table(activity, mu, layout.geometry, simulator.exam, decays, workers)

    def _rough_shares(self, day: int) -> NDArray[np.float64]:
        """Of the prompts, by bed."""
        beds = range(len(self._simulator.scanners))
        totals = [float(self._project(day, bed, _ROUGH_VIEWS)[0].sum(dtype=np.float64)) for bed in beds]
        weights = np.multiply(totals, [self._simulator.positrons(bed) for bed in beds])
        return np.asarray(weights / weights.sum())

    def _bed(self, day: int, level: int, bed: int) -> Bed:
        layout, usual, simulator = self._layout(bed, self._binning), self._day(day).usual(level), self._simulator
        delay_s = simulator.delay_s(bed)
        gain = self._day(day).lesion_gain(whole_body.start_s(level) + delay_s + usual["duration_s"] / 2)

        def expected_prompts(serial: Workers) -> NDArray[np.float32]:
            with self._lock:
                (background, *lesions), table = self._trues(day, bed), self._table(bed)
            trues = background + lesions[0] * np.float32(gain) if lesions else background.copy()
            scene = Scene(simulator.crystals, table, usual["scatter_fraction"], usual["randoms_fraction"])
            return mixed(trues, scene, layout, serial).prompts

        def expected_delayeds(serial: Workers) -> NDArray[np.float32]:
            pairs = evaluated(CrystalPairs(layout, layout).products(simulator.crystals), layout, serial)
            pairs *= np.float32(usual["randoms_fraction"] / pairs.sum(dtype=np.float64))
            return pairs

        def sinogram(kind: int) -> Sinogram:
            def read(progress: Progress) -> Iterator[tuple[int, NDArray[np.float32]]]:
                means = (expected_prompts, expected_delayeds)[kind](self._workers.serial())
                with self._lock:
                    means *= np.float32(usual["counts"] * self._shares(day)[bed])
                rng = generator(self._seed, SIMULATION, 2 * (whole_body.LEVELS * day + level) + kind, bed)
                counts = ExpectedCounts(layout, means).draw(rng)
                del means
                for plane in range(layout.planes):
                    yield plane, counts.plane(plane)[None]
                progress.advance()

            recipe = repr([whole_body.NAME, self._binning, self._seed, day, level, bed, kind])
            return Sinogram(layout, read, lambda progress: Fingerprint.of(recipe.encode()))

        return Bed(sinogram(0), sinogram(1), (0, math.ceil(usual["duration_s"])), delay_s)

    def scan(self, day: int, level: int) -> Scan:
        """Both count from 1."""
        beds = tuple(self._bed(day, level, bed) for bed in self._beds)
        return Scan(beds, self._simulator.exam, f"Day {day}, scan {level}")
