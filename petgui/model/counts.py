"""Binned data as reconstruction and resampling take them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from petgui.model.layout import SinogramLayout


@dataclass(frozen=True, eq=False)
class Counts:
    """The occupied bins of a sinogram, as compressed rows. A row is one view of one plane."""

    layout: SinogramLayout
    row_start: NDArray[np.int64]
    bin: NDArray[np.uint16]
    values: NDArray[np.float32]
    # Events of the same acquisition that were left out: delayeds, and larger ring differences.
    events_elsewhere: int = 0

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


@dataclass(frozen=True, eq=False)
class Corrections:
    """The model of one bed: expected counts = efficiency x projection + additive.

    The efficiency of a bin is `plane_efficiency x chord_efficiency x multiplicative`. The first two
    are kept apart because they take no memory to speak of.
    """

    plane_efficiency: NDArray[np.float32]  # (plane,)
    chord_efficiency: NDArray[np.float32]  # (view, bin)
    multiplicative: NDArray[np.float32] | None = None  # (plane, view, bin)
    additive: NDArray[np.float32] | None = None  # (plane, view, bin)
    origins: tuple[str, ...] = ()  # in words, what the terms hold

    def efficiency(self, view: int) -> NDArray[np.float32]:
        """By (plane, bin)."""
        separable: NDArray[np.float32] = self.plane_efficiency[:, None] * self.chord_efficiency[view]
        return separable if self.multiplicative is None else separable * self.multiplicative[:, view]


@dataclass(frozen=True, eq=False)
class Normalisation:
    """Siemens' components, by their names in its header. The first axis of each is the slowest."""

    components: Mapping[str, NDArray[np.float32]]
    system: str | None
    calibration_factor: float | None  # Bq s for each normalised count
    sources: tuple[Path, ...] = ()
