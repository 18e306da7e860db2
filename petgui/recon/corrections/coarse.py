"""A small copy of a bed's data, with oblique planes rebinned and views merged. Slow changes are estimated on it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Term
from petgui.model.layout import SinogramLayout
from petgui.recon.binning import compress, rebin_term, single_slice_layout
from petgui.recon.corrections.terms import Corrections, Separable, stored
from petgui.recon.field import Field, default_grid, field_radius_mm
from petgui.recon.osem import Osem
from petgui.recon.placement import ScannerImage
from petgui.recon.plan import Plan
from petgui.recon.projector import Projector
from petgui.recon.raw_lines import RawLines

_LEAST_VIEWS, _PIXELS_ACROSS, _UPDATES = 24, 81, 12


class Coarse:
    def __init__(
        self, layout: SinogramLayout, efficiency: Term, mu_per_mm: ScannerImage | None, workers: Workers
    ) -> None:
        views = next(n for n in range(min(_LEAST_VIEWS, layout.views), layout.views + 1) if layout.views % n == 0)
        self.source, self.layout = layout, replace(single_slice_layout(layout), views=views)
        pixel_mm = max(2 * field_radius_mm(layout) / _PIXELS_ACROSS, layout.geometry.central_bin_mm)
        grid = default_grid(layout, None, (pixel_mm, layout.geometry.slice_mm), _PIXELS_ACROSS)
        self.field = Field.of(self.layout, grid, None)
        self.efficiency, self.mu_per_mm = self.rebinned(efficiency, workers), mu_per_mm
        self.projector = Projector(self.layout, self.field, workers)
        self._plan = Plan(self.layout, grid, self.field, 1, 1)

    def rebinned(self, term: Term | None, workers: Workers) -> NDArray[np.float32]:
        if isinstance(term, Separable):
            return term.rebinned(self.source, self.layout)(slice(None))
        return rebin_term(term, self.source, self.layout, workers) if term else np.zeros(self.layout.shape, np.float32)

    def projection(self, image: ScannerImage) -> NDArray[np.float32]:
        return self.projector.forward_views(image.columns(self.projector), slice(None))

    def image(self, counts: NDArray[np.float32], background: NDArray[np.float32], workers: Workers) -> ScannerImage:
        """A few updates of OSEM."""
        field, slice_counts = self.field, counts.sum(axis=(1, 2))
        subsets = min(4 if np.median(slice_counts) > 4000 else 1, self.layout.views)
        plan = replace(self._plan, iterations=_UPDATES // subsets, subsets=subsets)
        osem = Osem(plan, RawLines(plan, Corrections(stored(self.efficiency), self.mu_per_mm), workers), workers)
        columns = osem.columns(replace(compress(self.layout, counts.clip(0)), background=stored(background)), workers)
        values = np.zeros((field.z.count, *field.is_inside.shape), np.float32)
        values[:, field.is_inside] = columns[:, : field.z.count].T
        return ScannerImage(values, (field.z, field.y, field.x))
