"""Poisson draws for the occupied bins of a sinogram.

Bins mostly hold small whole numbers, so there are few different means. Their distributions are
tabulated once, and a draw is one uniform number and a look-up.
"""

import math

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel

_ROWS = 256  # whole values below this are tabulated, if their mean is at most _MOST_MEAN
_MOST_MEAN = 100.0
_OUTCOMES = 256  # P(X > 255) is below 1e-37 at that mean
_GUIDES = 256


class PoissonSampler:
    """Draws from Poisson(scale x value)."""

    def __init__(self, scale: float) -> None:
        self._scale = scale
        means = np.arange(_ROWS) * scale
        means = np.maximum(means[means <= _MOST_MEAN], 1e-300)[:, None]
        outcomes = np.arange(_OUTCOMES)
        log_factorials = np.array([math.lgamma(outcome + 1) for outcome in outcomes])
        self._cumulative = np.cumsum(np.exp(outcomes * np.log(means) - means - log_factorials), axis=1)
        self._cumulative[:, -1] = 2
        # Where the search starts, for each slice of the unit interval.
        edges = np.arange(_GUIDES) / _GUIDES
        self._guide = np.array([np.searchsorted(row, edges, "right") for row in self._cumulative], np.uint8)

    def draw(self, values: NDArray[np.float32], rng: np.random.Generator) -> tuple[NDArray[np.float32], int]:
        """The draws, and their sum."""
        drawn = np.empty_like(values)
        return drawn, _draw(values, self._scale, self._cumulative, self._guide, rng, drawn)


@kernel
def _draw(
    values: NDArray[np.float32],
    scale: float,
    cumulative: NDArray[np.float64],
    guide: NDArray[np.uint8],
    rng: np.random.Generator,
    drawn: NDArray[np.float32],
) -> int:
    total = 0
    for entry in range(len(values)):
        row = np.uint64(values[entry])
        if row == values[entry] and row < np.uint64(len(cumulative)):
            uniform = rng.random()
            outcome = np.int64(guide[row, np.uint64(uniform * _GUIDES)])
            while uniform >= cumulative[row, np.uint64(outcome)]:
                outcome += 1
        else:
            outcome = np.int64(rng.poisson(values[entry] * scale))
        drawn[entry] = outcome
        total += int(outcome)
    return total
