"""LMNP: events are redrawn with replacement, first the scan and then the event.

The number of events is that of one of the scans, chosen at random. Binned, the result is multinomial,
so no event is ever copied. A multinomial of n is drawn exactly as Poisson counts that total a little
under n, topped up with single events.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.model.counts import Counts
from petgui.resampling.base import Draw, Originals
from petgui.resampling.poisson import PoissonSampler


def prepare(originals: Originals) -> Draw:
    sizes: list[int] = []

    def weight_of(counts: Counts) -> float:
        """Each scan is as likely as any other."""
        sizes.append(round(counts.total()) + counts.events_elsewhere)
        return sizes[0] / sizes[-1] if sizes[-1] else 0

    pooled = originals.summed(weight_of)
    pooled_total = pooled.total()
    if not pooled_total:
        return lambda replicate, rng: pooled
    share_in_bins = min(pooled_total / (len(sizes) * sizes[0]), 1.0)
    expected = np.array(sizes) * share_in_bins
    samplers = [PoissonSampler(max(mean - 6 * math.sqrt(mean), 0) / pooled_total) for mean in expected]

    def draw(replicate: int, rng: np.random.Generator) -> Counts:
        scan = rng.integers(len(sizes))
        wanted = rng.binomial(sizes[scan], share_in_bins)
        values, total = samplers[scan].draw(pooled.values, rng)
        while total > wanted:
            values, total = samplers[scan].draw(pooled.values, rng)
        _add_events(pooled.values, np.sort(rng.random(wanted - total)) * pooled_total, values)
        return replace(pooled, values=values, events_elsewhere=int(sizes[scan] - wanted))

    return draw


@kernel
def _add_events(weights: NDArray[np.float32], positions: NDArray[np.float64], values: NDArray[np.float32]) -> None:
    """Adds 1 to the bin in which each rising position falls, when the weights are laid end to end."""
    entry, reached = 0, np.float64(weights[0])
    for position in positions:
        while position >= reached and entry < len(weights) - 1:
            entry += 1
            reached += weights[entry]
        values[entry] += 1
