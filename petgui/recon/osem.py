"""Ordinary-Poisson OSEM. With counts y, efficiency n, additive term a and projector G, each subset does

    x <- x / G^T n * G^T (y / (G x + a / n))

so only occupied bins are ever projected, and n enters through the sensitivity alone.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from petgui.compute.simd import aligned_zeros
from petgui.compute.workers import Workers, even_parts
from petgui.model.counts import Corrections, Counts
from petgui.recon.chords import entries_per_view
from petgui.recon.column_kernels import back_ratios, sort_by_chord
from petgui.recon.em_kernels import LANES, apply_updates, fill_lane, iterate_lanes
from petgui.recon.finishing import Finisher
from petgui.recon.plan import VIEW_GROUPS, Effort, Plan, one_to_a_thread
from petgui.recon.projector import Projector, padded_slices, slab_count

VIEWS_PER_CALL = 6  # a kernel cannot be cancelled
# Larger images come in blocks too small to fill the lanes.
MAX_VOXELS_IN_LANES = 2**23


class Osem:
    """One replicate to a thread, with z as the vector axis."""

    def __init__(self, plan: Plan, corrections: Corrections, workers: Workers) -> None:
        self.plan = plan
        self.projector = Projector(plan.layout, plan.field, workers, corrections.chord_efficiency > 0)
        self.finisher = Finisher(plan.field, plan.filter_mm)
        self.plane_offsets = np.where(corrections.plane_efficiency > 0, 0, np.inf).astype(np.float32)
        self.bin_offsets = _bin_offsets(corrections, workers)
        self.inverse_sensitivity = aligned_zeros(plan.subsets, *self.projector.image_shape)
        workers.map(lambda subset: self._set_sensitivity(subset, corrections, workers), range(plan.subsets))
        self.is_seen = np.asarray(self.inverse_sensitivity.any(axis=0))

    def _views(self, subset: int) -> NDArray[np.int64]:
        return np.arange(subset, self.plan.layout.views, self.plan.subsets)

    def _set_sensitivity(self, subset: int, corrections: Corrections, workers: Workers) -> None:
        image = self.inverse_sensitivity[subset]
        for view in self._views(subset).tolist():
            workers.progress.check()
            self.projector.add_back_view(corrections.efficiency(view), view, image)
        image[:, self.plan.field.z.count :] = 0
        np.divide(1, image, out=image, where=image > 0)

    def columns(self, counts: Counts, workers: Workers, groups: int = VIEW_GROUPS) -> NDArray[np.float32]:
        """The working image, (pixel, padded slice). Advances the workers' progress by 1."""
        plan, projector = self.plan, self.projector
        ordered = sort_by_chord(counts.row_start, counts.bin, counts.values, plan.layout.views, plan.layout.bins)
        del counts  # a replicate's own copy may be hundreds of megabytes
        image, updates = projector.new_image(), aligned_zeros(groups, *projector.image_shape)
        image[:] = self.is_seen

        def project(task: tuple[NDArray[np.int64], NDArray[np.float32]]) -> None:
            views, update = task
            for first in range(0, len(views), VIEWS_PER_CALL):
                workers.progress.check()
                back_ratios(
                    image, projector.matrix, projector.slopes, views[first : first + VIEWS_PER_CALL], ordered,
                    self.plane_offsets, self.bin_offsets, update,
                )  # fmt: skip

        def apply(task: tuple[slice, NDArray[np.float32]]) -> None:
            apply_updates(image, updates, task[1], task[0].start, task[0].stop)

        for _ in range(plan.iterations):
            for subset, inverse in enumerate(self.inverse_sensitivity):
                workers.map(project, zip(np.array_split(self._views(subset), groups), updates, strict=True))
                workers.map(apply, [(pixels, inverse) for pixels in even_parts(len(image), groups)])
                workers.progress.advance(1 / (plan.iterations * plan.subsets))
        return image

    def _finish(self, columns: NDArray[np.float32]) -> NDArray[np.float32]:
        return self.finisher.volume(columns[:, : self.plan.field.z.count])

    def reconstruct(self, counts: Counts, workers: Workers) -> NDArray[np.float32]:
        columns, along = self.columns(counts, workers), self.plan.field.z
        slices = np.rint(along.centres_mm / self.plan.layout.geometry.slice_mm).astype(int)
        zeroed = np.count_nonzero((counts.slice_totals()[slices] > 0) & ~columns[:, : along.count].any(axis=0))
        if zeroed:
            workers.progress.note(
                f"{zeroed} of {along.count} planes have counts but came out as zero: they are too sparse for "
                f"{self.plan.subsets} subsets. Use fewer subsets if those planes matter."
            )
        return self._finish(columns)

    def reconstruct_block(
        self, draw: Callable[[int], Counts], replicates: range, workers: Workers
    ) -> NDArray[np.float32]:
        def reconstruct(replicate: int) -> NDArray[np.float32]:
            return self._finish(self.columns(draw(replicate), workers.serial(), groups=1))

        return one_to_a_thread(reconstruct, self.plan, replicates, workers)


class LaneOsem(Osem):
    """For a lone segment: one plane to a thread, with replicates as the vector axis."""

    def reconstruct_block(
        self, draw: Callable[[int], Counts], replicates: range, workers: Workers
    ) -> NDArray[np.float32]:
        layout, drawn = self.plan.layout, workers.map(draw, replicates)
        stack = np.zeros((layout.planes, *self.plan.grid.shape_zyx[1:], len(drawn)), np.float32)
        entries = np.max([np.diff(counts.row_start[:: layout.views]) for counts in drawn], axis=0)
        planes = [plane for plane in np.argsort(-entries).tolist() if entries[plane]]  # longest first
        tasks = [(plane, slice(first, first + LANES)) for plane in planes for first in range(0, len(drawn), LANES)]

        def reconstruct(task: tuple[int, slice]) -> None:
            plane, lanes = task
            finished = self.finisher.planes(self._reconstruct_lanes(plane, drawn[lanes], workers))
            stack[plane, ..., lanes] = finished[..., : len(drawn[lanes])]
            workers.progress.advance(len(drawn) / len(tasks))

        workers.map(reconstruct, tasks)
        drawn.clear()
        return self.finisher.along_z(stack, 0, workers)

    def _reconstruct_lanes(self, plane: int, drawn: list[Counts], workers: Workers) -> NDArray[np.float32]:
        layout, pixels = self.plan.layout, self.plan.field.pixels
        counts = aligned_zeros(layout.views, layout.bins, LANES)
        is_occupied = np.zeros((layout.views, layout.bins), bool)
        for lane, replicate in enumerate(drawn):
            fill_lane(
                replicate.row_start[plane * layout.views :], replicate.bin, replicate.values, lane, counts, is_occupied
            )
        offsets = np.full(layout.chords, self.plane_offsets[plane])
        if len(self.bin_offsets):
            offsets += self.bin_offsets[:, plane]
        inverse = np.ascontiguousarray(self.inverse_sensitivity[:, :, plane])
        image, update = aligned_zeros(pixels, LANES), aligned_zeros(pixels, LANES)
        image[:] = self.is_seen[:, plane, None]
        for _ in range(self.plan.iterations):
            workers.progress.check()
            iterate_lanes(self.projector.matrix, counts, is_occupied, offsets, inverse, image, update)
        return image


def _bin_offsets(corrections: Corrections, workers: Workers) -> NDArray[np.float32]:
    """a / n by (chord, plane), infinite where n = 0 so that counts there are ignored. Empty if there is no need."""
    if corrections.additive is None and corrections.multiplicative is None:
        return np.empty((0, 0), np.float32)
    offsets = np.full((*corrections.chord_efficiency.shape, len(corrections.plane_efficiency)), np.inf, np.float32)

    def divide(view: int) -> None:
        efficiency = corrections.efficiency(view)
        additive = np.float32(0) if corrections.additive is None else corrections.additive[:, view]
        np.divide(additive, efficiency, out=offsets[view].T, where=efficiency > 0)

    workers.map(divide, range(len(offsets)))
    return offsets.reshape(-1, offsets.shape[2])


def _uses_lanes(plan: Plan) -> bool:
    return len(plan.layout.segments) == 1 and plan.grid.size <= MAX_VOXELS_IN_LANES


def build(plan: Plan, corrections: Corrections, workers: Workers) -> Osem:
    return (LaneOsem if _uses_lanes(plan) else Osem)(plan, corrections, workers)


def effort(plan: Plan, occupancy: float) -> Effort:
    layout, slices, slabs = plan.layout, padded_slices(plan.field), slab_count(plan.layout)
    entries = entries_per_view(layout, plan.field) * layout.views
    image_bytes = 4 * plan.field.pixels * slices
    shared_bytes = 8 * entries + 4 * layout.chords * slabs + (plan.subsets + VIEW_GROUPS) * image_bytes
    pass_s = 4e-11 * entries * slices + 3e-11 * layout.chords * slabs * len(layout.segments) * slices
    setup_s = 1e-8 * entries + 2e-9 * layout.size + pass_s * (plan.iterations + 1)
    if _uses_lanes(plan):
        replicate_s = 4e-11 * entries * layout.planes * plan.iterations * occupancy
        return Effort(setup_s, replicate_s, shared_bytes, 4 * LANES * (layout.chords + 4 * plan.field.pixels), LANES)
    replicate_s = plan.iterations * (pass_s * min(1, 0.3 + 2 * occupancy) + 4e-9 * layout.size * occupancy)
    return Effort(setup_s, replicate_s, shared_bytes, int(5 * image_bytes + 10 * layout.size * occupancy))
