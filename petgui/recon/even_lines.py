"""Attenuation-weighted OSEM's view of the data: precorrected, on evenly spaced lines.

With data y that are corrected for all but the attenuation a, each subset does

    x <- x / P a * P (y / G x)

where G is Joseph's projector and P a pixel-driven backprojector, which is not its transpose.
y is corrected for attenuation on the raw lines, rebinned if that is asked, and attenuated again on these.
"""

import numpy as np
from numpy.typing import NDArray

from petgui.compute.simd import aligned_empty
from petgui.compute.workers import Workers, even_parts
from petgui.model.counts import Counts, Term
from petgui.recon.backprojection import back_project, geometry
from petgui.recon.column_kernels import spread_ratios
from petgui.recon.corrections.terms import (
    Corrections,
    Separable,
    attenuation,
    evaluated,
    multiplied,
    one_view,
    stored,
)
from petgui.recon.fore import FourierRebinning
from petgui.recon.plan import Plan
from petgui.recon.precorrection import Precorrection, even_layout, remove_negatives
from petgui.recon.projector import Projector, slab_shifts

BINS_PER_VOXEL = 2


class EvenLines:
    axial_fwhm_mm = 0.0

    def __init__(self, plan: Plan, corrections: Corrections, workers: Workers, rebins: bool = False) -> None:
        layout, mu = even_layout(plan.layout, plan.field, BINS_PER_VOXEL), corrections.mu_per_mm
        self._precorrect = Precorrection(plan, layout, corrections, workers)
        is_live, self._rebin = self._precorrect.plane_efficiency > 0, None
        if rebins and len(layout.segments) > 1:
            self._rebin = FourierRebinning(layout, self._precorrect.plane_efficiency, plan.field.radius_mm)
            layout, is_live = self._rebin.layout, self._rebin.is_live_slice
        self.projector = Projector(layout, plan.field, workers)
        self._geometry = geometry(layout, plan.field, slab_shifts(layout))
        # The outermost bins lie partly beyond the measured ones.
        is_inside = abs(layout.bin_offsets_mm()) <= plan.field.radius_mm - (layout.arc_bin_mm or 0) / 2
        is_used = Separable(is_live.astype("f4"), np.tile(is_inside.astype("f4"), (layout.views, 1)))
        weights: Term = multiplied(is_used, attenuation(mu, self.projector))
        self._weights = stored(evaluated(weights, layout, workers)) if mu else weights

    def _add_back(
        self, values: NDArray[np.float32], divisors: NDArray[np.float32], view: int, image: NDArray[np.float32]
    ) -> None:
        layout, back, slices = self.projector.layout, self._geometry, image.shape[1]
        lines = np.zeros((len(layout.segments), 1, layout.bins, slices + 2 * back.margin), np.float32)
        spread_ratios(values, divisors, self.projector.slopes, back.margin, lines)
        back_project(lines, view, back, aligned_empty(layout.bins, back.shift.shape[1], slices), image)

    def add_sensitivity(self, view: int, image: NDArray[np.float32]) -> None:
        weights = np.ascontiguousarray(self._weights(one_view(view))[:, 0])
        self._add_back(weights, np.ones_like(weights), view, image)

    def measured(self, counts: Counts, workers: Workers) -> NDArray[np.float32]:
        values = self._precorrect(counts, workers)
        if self._rebin:
            values = self._rebin(values, workers)

        def attenuate(view: int) -> None:
            values[view] *= self._weights(one_view(view))[:, 0]

        workers.map(attenuate, range(len(values)))
        workers.map(lambda part: remove_negatives(values, part.start, part.stop), even_parts(values.shape[1], 16))
        return values

    def add_back_ratios(
        self,
        image: NDArray[np.float32],
        values: NDArray[np.float32],
        views: NDArray[np.int64],
        update: NDArray[np.float32],
    ) -> None:
        for view in views.tolist():
            self._add_back(values[view], self.projector.forward_view(image, view), view, update)
