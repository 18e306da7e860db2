"""One bed's replicates: its prompts and delayeds are redrawn, and its corrections follow them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Counts
from petgui.model.errors import InputError
from petgui.model.randomness import DELAYEDS, generator
from petgui.model.scan import Frame, Scan
from petgui.recon.corrections.settings import ESTIMATE
from petgui.recon.corrections.terms import added
from petgui.recon.plan import Reconstructor
from petgui.recon.stitching import Share
from petgui.resampling.base import Draw, Originals
from petgui.resampling.methods import RESAMPLINGS
from petgui.study.bed_data import has_delayeds
from petgui.study.bootstrap_settings import BootstrapSettings
from petgui.study.correcting import Background
from petgui.study.originals import Kept, checked_originals, delayeds_draw, simulated_twins
from petgui.study.reconstruction import PreparedBed

BinCounts = NDArray[np.float64]  # (replicate, total and fullest bin)


@dataclass(frozen=True, eq=False)
class BedReplicates:
    number: int
    settings: BootstrapSettings
    share: Share
    reconstructor: Reconstructor
    background: Background
    draw_prompts: Draw
    draw_delayeds: Draw | None

    @classmethod
    def of(
        cls,
        bed: PreparedBed,
        number: int,
        scans: Sequence[Scan],
        frame: Frame | None,
        settings: BootstrapSettings,
        twins: range,
        kept: Kept | None,
        workers: Workers,
    ) -> tuple[BedReplicates, Counts]:
        """Also gives the counts from which the estimate is made. `scans` are this bed of each."""
        terms, method, draw_delayeds = bed.terms, settings.resample or "", None
        originals: Originals
        if twins:
            originals = simulated_twins(terms.counts, twins, settings.seed, number, terms.corrections, workers)
        else:
            originals = checked_originals(scans, frame, terms.counts, terms.frame_s, terms.corrections, workers, kept)
        workers.progress.start("Reading the scans", 1)
        draw_prompts = RESAMPLINGS[method].prepare(originals)
        if terms.delayeds and terms.background.randoms_model and not twins:
            if settings.randoms != ESTIMATE:  # a file of delayeds stands for every scan's
                scans, method = scans[:1], "sp"
            elif lacking := next((scan for scan in scans if not has_delayeds(scan)), None):
                raise InputError(
                    f"The scans are not equivalent: {scans[0].name} has delayeds and {lacking.name} has none"
                )
            workers.progress.start("Reading the delayeds", 1)
            draw_delayeds = delayeds_draw(scans, frame, terms.delayeds, method, terms.corrections, workers)
        background = (
            terms.background if settings.scatter_per_replicate else replace(terms.background, estimate_scatter=None)
        )
        ready = cls(number, settings, bed.share, bed.build(workers), background, draw_prompts, draw_delayeds)
        return ready, originals.load(0)

    def draw(self, replicate: int, workers: Workers) -> Counts:
        seed, first, purpose = self.settings.seed, self.background, RESAMPLINGS[self.settings.resample or ""].purpose
        counts = self.draw_prompts(replicate, generator(seed, purpose, replicate, self.number))
        randoms, scatter = first.randoms, first.scatter
        if self.draw_delayeds and first.randoms_model:
            delayeds = self.draw_delayeds(replicate, generator(seed, DELAYEDS, replicate, self.number))
            randoms = first.randoms_model.of_replicate(delayeds, workers)
        if first.estimate_scatter:
            scatter = first.estimate_scatter(counts, randoms, workers)
        return replace(counts, background=added(randoms, scatter))

    def read_ahead(self, replicates: range, workers: Workers) -> BedReplicates:
        """With the scans of these replicates binned, where its draws would read them."""

        def ahead(draw: Draw) -> Draw:
            found = workers.map(lambda n: draw(n, np.random.default_rng(0)), replicates)  # such draws take no chance
            return lambda replicate, rng: found[replicate - replicates.start]

        return replace(
            self, draw_prompts=ahead(self.draw_prompts), draw_delayeds=self.draw_delayeds and ahead(self.draw_delayeds)
        )

    def block(self, workers: Workers, replicates: range) -> tuple[Share, NDArray[np.float32], BinCounts]:
        bin_counts = np.zeros((len(replicates), 2))

        def counted_draw(replicate: int) -> Counts:
            counts = self.draw(replicate, workers.serial())
            bin_counts[replicate - replicates.start] = counts.total(), counts.values.max(initial=0)
            return counts

        return self.share, self.reconstructor.reconstruct_block(counted_draw, replicates, workers), bin_counts
