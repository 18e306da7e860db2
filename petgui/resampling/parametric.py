"""SP: each bin is drawn from a Poisson distribution whose mean is that bin's mean over the scans."""

from dataclasses import replace

from petgui.resampling.base import Draw, Originals
from petgui.resampling.poisson import PoissonSampler


def prepare(originals: Originals) -> Draw:
    pooled = originals.summed()
    sampler = PoissonSampler(1 / originals.count)
    return lambda replicate, rng: replace(pooled, values=sampler.draw(pooled.values, rng)[0])
