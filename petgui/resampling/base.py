"""What every resampling method is given, and what it offers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from petgui.compute.workers import Workers
from petgui.model.counts import Counts
from petgui.recon.binning import compress
from petgui.recon.corrections.terms import Corrections

Draw = Callable[[int, np.random.Generator], Counts]  # from the replicate's number and its own generator


@dataclass(frozen=True)
class Originals:
    """Statistically equivalent scans. They are binned when asked for, since hundreds would not fit in memory."""

    count: int
    load: Callable[[int], Counts]
    corrections: Corrections
    workers: Workers

    def each(self) -> Iterator[Counts]:
        """In order, a few at a time. Advances the workers' progress by 1 in all."""
        for first in range(0, self.count, self.workers.threads):
            for counts in self.workers.map(self.load, range(first, min(first + self.workers.threads, self.count))):
                self.workers.progress.advance(1 / self.count)
                yield counts

    def summed(self, weight_of: Callable[[Counts], float] = lambda counts: 1) -> Counts:
        """On the bins that any of the scans occupies."""
        dense = np.empty(0, np.float32)
        for counts in self.each():
            weight = weight_of(counts)
            if self.count == 1 and weight == 1:
                return counts
            dense = dense if len(dense) else np.zeros(counts.layout.size, np.float32)
            dense[counts.flat_indices()] += np.float32(weight) * counts.values
        return compress(counts.layout, dense)


@dataclass(frozen=True)
class Resampling:
    title: str
    abbreviation: str
    purpose: int  # keys its random numbers; never change one
    prepare: Callable[[Originals], Draw]
    least_scans: int = 1
    variance_scale: Callable[[int], float] = lambda scans: 1.0
    reads_scans: bool = False  # for each replicate, and so cannot draw on another computer
