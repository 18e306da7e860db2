"""Runs the stages of filtered backprojection. It is linear in the counts."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.compute.simd import aligned_zeros
from petgui.compute.workers import Workers, even_parts
from petgui.model.counts import Counts
from petgui.recon.backprojection import back_project
from petgui.recon.chords import entries_per_view
from petgui.recon.corrections.terms import Corrections
from petgui.recon.fbp.stages import Stage, direct_stage, oblique_stage, spectrum_rows
from petgui.recon.finishing import Finisher
from petgui.recon.plan import VIEW_GROUPS, Effort, Plan, one_to_a_thread
from petgui.recon.precorrection import Precorrection, even_layout
from petgui.recon.projector import padded_slices, slab_count

# Enough for the matrix products to run at full speed, and few enough to stay in the cache.
VIEWS_AT_ONCE = 16
_END_SLICES = 2  # hardly any oblique line that was measured crosses these, so they keep their 2-D values


class Fbp:
    """One replicate to a thread."""

    def __init__(self, plan: Plan, corrections: Corrections, workers: Workers) -> None:
        self.plan, self.even = plan, even_layout(plan.layout, plan.field)
        self.precorrect = Precorrection(plan, self.even, corrections, workers)
        self.finisher, is_live_plane = Finisher(plan.field, plan.filter_mm), self.precorrect.plane_efficiency > 0
        self.stages = [direct_stage(plan, self.even, is_live_plane)]
        if len(plan.layout.segments) > 1:
            self.stages.append(oblique_stage(plan, self.even, is_live_plane, workers))

    def _image(self, counts: Counts, workers: Workers, groups: int) -> NDArray[np.float32]:
        image, values = np.empty((0, 0), np.float32), self.precorrect(counts, workers)
        count = self.plan.field.z.count
        for stage in self.stages:
            earlier = image
            image, *others = workers.map(
                lambda views, stage=stage, earlier=earlier: self._back_project(stage, values, earlier, views, workers),  # type: ignore[misc]
                even_parts(self.even.views, groups),
            )
            for other in others:
                image += other
            image[:, count:] = 0
            if len(earlier):  # where a long object is cut off, the 3-D filter would ring
                for ends in (slice(_END_SLICES), slice(count - _END_SLICES, count)):
                    image[:, ends] = earlier[:, ends]
        return self.finisher.volume(image[:, :count])

    def _back_project(
        self, stage: Stage, values: NDArray[np.float32], earlier: NDArray[np.float32], views: slice, workers: Workers
    ) -> NDArray[np.float32]:
        bins, slices, geometry = self.even.bins, padded_slices(self.plan.field), stage.geometry
        image = aligned_zeros(self.plan.field.pixels, slices)
        columns = aligned_zeros(bins, geometry.shift.shape[1], slices)
        for first in range(views.start, views.stop, VIEWS_AT_ONCE):
            workers.progress.check()
            rows = np.zeros((stage.bands[-1].rows.stop, min(VIEWS_AT_ONCE, views.stop - first), bins), np.float32)
            _gather_rows(values[first : first + rows.shape[1]], stage.row_of_plane, rows)
            if stage.unmeasured:
                projector, unmeasured = stage.unmeasured
                for view in range(rows.shape[1]):
                    rows[unmeasured, view] = projector.forward_view(earlier, first + view)
            lines = np.empty((len(stage.bands), *rows.shape[1:], slices + 2 * geometry.margin), np.float32)
            for band, filtered in zip(stage.bands, lines, strict=True):
                band.filter(rows, filtered)
            back_project(lines, first, geometry, columns, image)
        return image

    def reconstruct(self, counts: Counts, workers: Workers, earlier: Sequence[int] = ()) -> NDArray[np.float32]:
        image = self._image(counts, workers, VIEW_GROUPS)
        workers.progress.advance()
        return image[..., None]

    def reconstruct_block(
        self, draw: Callable[[int], Counts], replicates: range, workers: Workers
    ) -> NDArray[np.float32]:
        return one_to_a_thread(
            lambda replicate: self._image(draw(replicate), workers.serial(), 1), self.plan, replicates, workers
        )


@kernel
def _gather_rows(values: NDArray[np.float32], row_of_plane: NDArray[np.int64], rows: NDArray[np.float32]) -> None:
    """From (view, plane, bin) into (row, view, bin). Planes whose row is negative are passed over."""
    for plane, row in enumerate(row_of_plane):
        for view in range(len(values) if row >= 0 else 0):
            source, target = values[view, plane], rows[row, view]
            for radial in range(len(source)):
                target[radial] = source[radial]


def effort(plan: Plan, occupancy: float) -> Effort:
    layout, even, slices = plan.layout, even_layout(plan.layout, plan.field), padded_slices(plan.field)
    image_bytes, occupied = 4 * plan.field.pixels * slices, layout.size * occupancy + even.size / 2
    back_s = 2.5e-11 * image_bytes * layout.views
    if len(layout.segments) == 1:
        replicate_s = back_s + 3e-11 * even.size * (even.bins + slices) + 6e-9 * occupied
        return Effort(0.05 + replicate_s, replicate_s, VIEW_GROUPS * image_bytes, int(4 * image_bytes + 6 * occupied))
    rows, slabs = sum(spectrum_rows(layout, plan.field.radius_mm)), slab_count(layout)
    entries = entries_per_view(even, plan.field) * even.views
    filter_s = 2e-11 * even.chords * rows * (even.bins + 2.5 * slices)
    sums_s = 8e-11 * even.chords * slabs * len(layout.segments) * slices
    replicate_s = 2 * back_s + filter_s + sums_s + 6e-11 * entries * slices + 6e-9 * occupied
    shared_bytes = rows * even.bins**2 + 8 * entries + 4 * even.chords * slabs + VIEW_GROUPS * image_bytes
    working_bytes = 4 * even.bins * (VIEWS_AT_ONCE * (rows + 2 * len(layout.segments) * slices) + slabs * slices)
    setup_s = 0.1 + 5e-9 * shared_bytes + replicate_s
    return Effort(setup_s, replicate_s, shared_bytes, int(5 * image_bytes + working_bytes + 6 * occupied))
