"""Ordinary-Poisson OSEM's view of the data: raw counts on the raw lines, with a matched projector G.

With counts y, efficiency and attenuation n, background b and the detectors' blur B, each subset does

    x <- x / (BG)^T n * (BG)^T (y / (BG x + b / n))

so only occupied bins are divided, and n enters through the sensitivity alone.
"""

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Counts
from petgui.recon import column_kernels
from petgui.recon.binning import view_blocks
from petgui.recon.column_kernels import Bands, ChordCounts
from petgui.recon.corrections.terms import Corrections, one_view, with_attenuation
from petgui.recon.em_kernels import pick_entries
from petgui.recon.plan import Plan
from petgui.recon.projector import Projector


def _banded(matrix: NDArray[np.float32]) -> Bands:
    is_used = matrix != 0
    return Bands(matrix, is_used.argmax(axis=1), matrix.shape[1] - is_used[:, ::-1].argmax(axis=1))


class RawLines:
    def __init__(self, plan: Plan, corrections: Corrections, workers: Workers) -> None:
        self.projector = Projector(plan.layout, plan.field, workers)
        self.efficiency = with_attenuation(corrections, self.projector, workers)
        self._blur = _banded(corrections.psf.radial) if corrections.psf else None
        self.axial_fwhm_mm = corrections.psf.axial_fwhm_mm if corrections.psf else 0.0

    def add_sensitivity(self, view: int, image: NDArray[np.float32]) -> None:
        values = self.efficiency(one_view(view))[:, 0]
        if self._blur:
            values = values @ self._blur.matrix
        self.projector.add_back_view(np.ascontiguousarray(values), view, image)

    def _offsets(self, counts: Counts, views: slice) -> NDArray[np.float32]:
        """b / n by (plane, view, bin), and infinite where n = 0 so that counts there are ignored."""
        efficiency = self.efficiency(views)
        background = counts.background(views) if counts.background else np.float32(0)
        with np.errstate(all="ignore"):  # 0 / 0 is NaN, which fmin passes over
            return np.ascontiguousarray(np.fmin(background / efficiency, np.float32("inf")))

    def entry_offsets(self, counts: Counts) -> NDArray[np.float32]:
        """Those of the occupied bins."""
        offsets = np.empty_like(counts.values)
        for views in view_blocks(counts.layout):
            pick_entries(counts.row_start, counts.bin, views.start, self._offsets(counts, views), offsets)
        return offsets

    def measured(self, counts: Counts, workers: Workers) -> ChordCounts:
        layout, entries = counts.layout, (counts.row_start, counts.bin, counts.values)
        start = np.zeros(layout.chords + 1, np.int64)
        start[layout.bins :: layout.bins] = np.diff(counts.row_start).reshape(-1, layout.views).sum(axis=0).cumsum()
        ordered = ChordCounts(start, *map(np.empty_like, (counts.bin, counts.values, counts.values)))
        workers.map(
            lambda views: column_kernels.sort_by_chord(*entries, views.start, self._offsets(counts, views), ordered),
            view_blocks(layout),
        )
        return ordered

    def add_back_ratios(
        self, image: NDArray[np.float32], counts: ChordCounts, views: NDArray[np.int64], update: NDArray[np.float32]
    ) -> None:
        matrix, slopes = self.projector.matrix, self.projector.slopes
        if self._blur:
            column_kernels.back_blurred_ratios(image, matrix, slopes, self._blur, views, counts, update)
        else:
            column_kernels.back_ratios(image, matrix, slopes, views, counts, update)
