"""What every resampling method is given, and what it offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Counts

Draw = Callable[[int, np.random.Generator], Counts]  # from the replicate's number and its own generator


@dataclass(frozen=True)
class Originals:
    """Statistically equivalent scans. They are binned when asked for, since hundreds would not fit in memory."""

    count: int
    load: Callable[[int], Counts]
    workers: Workers

    def load_all(self) -> list[Counts]:
        def load(number: int) -> Counts:
            counts = self.load(number)
            self.workers.progress.advance(1 / self.count)
            return counts

        return self.workers.map(load, range(self.count))


@dataclass(frozen=True)
class Resampling:
    title: str
    abbreviation: str
    purpose: int  # keys its random numbers; never change one
    prepare: Callable[[Originals], Draw]
    least_scans: int = 1
    variance_scale: Callable[[int], float] = lambda scans: 1.0


def weighted_sum(scans: Sequence[Counts], weights: Sequence[float]) -> Counts:
    """On the bins that any of the scans occupies."""
    layout = scans[0].layout
    if len(scans) == 1 and weights[0] == 1:
        return scans[0]
    dense = np.zeros(layout.size, np.float32)
    for counts, weight in zip(scans, weights, strict=True):
        dense[counts.flat_indices()] += np.float32(weight) * counts.values
    occupied: NDArray[np.int64] = np.flatnonzero(dense)
    row_start = np.searchsorted(occupied, np.arange(layout.planes * layout.views + 1) * layout.bins)
    return Counts(layout, row_start, (occupied % layout.bins).astype(np.uint16), dense[occupied])
