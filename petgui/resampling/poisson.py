"""Poisson draws, for the occupied bins of a scan and for every bin of a model."""

import math

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.model.counts import Counts
from petgui.model.layout import SinogramLayout

_ROWS = 256  # whole values below this are tabulated, if their mean is at most _MOST_MEAN
_MOST_MEAN = 100.0
_OUTCOMES = 256  # P(X > 255) is below 1e-37 at that mean
_GUIDES = 256
_MOST_MEAN_BY_EVENTS = 4  # over a row; above it a draw for each bin is quicker


class PoissonSampler:
    """Draws from Poisson(scale x value).

    Bins mostly hold small whole numbers, so there are few different means. Their distributions are
    tabulated once, and a draw is one uniform number and a look-up.
    """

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


class ExpectedCounts:
    """A noise-free sinogram from which scans are drawn."""

    def __init__(self, layout: SinogramLayout, means: NDArray[np.float32]) -> None:
        """`means` is by (plane, view, bin), and is overwritten."""
        occupied = -sum(float(np.expm1(-plane).sum(dtype=np.float64)) for plane in means)
        self._room = min(int(occupied + 10 * math.sqrt(occupied)) + 100, layout.size) + layout.bins
        for plane in means:
            plane[:] = plane.cumsum(axis=1, dtype=np.float64)
        self.layout, self._running_sums = layout, means.reshape(-1, layout.bins)

    def means(self) -> NDArray[np.float32]:
        return np.diff(self._running_sums, prepend=np.float32(0)).reshape(self.layout.shape)

    def draw(self, rng: np.random.Generator) -> Counts:
        bins, values = np.empty(self._room, np.uint16), np.empty(self._room, np.float32)
        row_start = _draw_rows(self._running_sums, rng, bins, values)
        return Counts(self.layout, row_start, bins[: row_start[-1]], values[: row_start[-1]])


@kernel
def _draw_rows(
    running_sums: NDArray[np.float32], rng: np.random.Generator, bins: NDArray[np.uint16], values: NDArray[np.float32]
) -> NDArray[np.int64]:
    """With the means laid end to end, events fall at exponential intervals. An empty bin then costs nothing."""
    (rows, width), one = running_sums.shape, np.uint64(1)
    row_start, entry, position = np.zeros(rows + 1, np.int64), np.uint64(0), rng.standard_exponential()
    room = 2 * _MOST_MEAN_BY_EVENTS * width + 200  # a row has more events with a chance below 1e-100
    positions, found = np.empty(room), np.empty(room, np.uint64)
    for row in range(rows):
        if np.int64(entry) + width > len(bins):  # ten standard deviations more than expected
            raise OverflowError("too many bins were drawn")
        sums = running_sums[row]
        if sums[-1] > _MOST_MEAN_BY_EVENTS * width:
            for radial in range(width):
                drawn = rng.poisson(sums[radial] - (sums[radial - 1] if radial else 0))
                bins[entry], values[entry] = radial, drawn
                entry += np.uint64(drawn > 0)
        else:
            events = np.uint64(0)
            while position < sums[-1]:
                positions[events], found[events] = position, 0
                position += rng.standard_exponential()
                events += one
            left = np.uint64(width)
            while left > one:  # bisection for all events in step, so that none waits for its own last comparison
                half = left >> one
                for event in range(events):
                    found[event] += half * np.uint64(sums[found[event] + half - one] <= positions[event])
                left -= half
            previous, count = np.uint64(width), 0
            for event in range(events):
                entry += np.uint64(found[event] != previous)
                count, previous = count * int(found[event] == previous) + 1, found[event]
                bins[entry - one], values[entry - one] = previous, count
            position -= sums[-1]
        row_start[row + 1] = entry
    return row_start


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
