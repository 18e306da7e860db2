"""Binned data as reconstruction and resampling take them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.model.layout import SinogramLayout

# A sinogram that is worked out a few views at a time, since it may be large: views to (plane, view, bin).
Term = Callable[[slice], NDArray[np.float32]]


@dataclass(frozen=True, eq=False)
class Counts:
    """The occupied bins of a sinogram, as compressed rows. A row is one view of one plane."""

    layout: SinogramLayout
    row_start: NDArray[np.int64]
    bin: NDArray[np.uint16]
    values: NDArray[np.float32]
    # Events of the same acquisition that were left out: delayeds, and larger ring differences.
    events_elsewhere: int = 0
    background: Term | None = None  # the randoms and scatter that are expected among them

    def total(self) -> float:
        return float(self.values.sum(dtype=np.float64))

    def plane_totals(self) -> NDArray[np.float64]:
        edges = self.row_start[:: self.layout.views]
        return np.array([part.sum(dtype=np.float64) for part in np.split(self.values, edges[1:-1])])

    def slice_totals(self) -> NDArray[np.float64]:
        totals = np.bincount(self.layout.plane_slices, self.plane_totals(), 2 * self.layout.rings - 1)
        return totals.astype(np.float64)

    def flat_indices(self) -> NDArray[np.int64]:
        rows = np.arange(len(self.row_start) - 1) * self.layout.bins
        return np.repeat(rows, np.diff(self.row_start)) + self.bin

    def plane(self, number: int) -> NDArray[np.float32]:
        """By (view, bin)."""
        views = self.layout.views
        starts, dense = self.row_start[number * views : (number + 1) * views + 1], np.zeros(self.layout.shape[1:], "f4")
        entries = slice(starts[0], starts[-1])
        dense[np.arange(views).repeat(np.diff(starts)), self.bin[entries]] = self.values[entries]
        return dense

    def to_array(self) -> NDArray[np.float32]:
        dense = np.zeros(self.layout.size, np.float32)
        dense[self.flat_indices()] = self.values
        return dense.reshape(self.layout.shape)
