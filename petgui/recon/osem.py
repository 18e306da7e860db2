"""The one OSEM loop. What a scheme projects, and what it divides, is up to its `Lines`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from petgui.compute.simd import aligned_zeros
from petgui.compute.workers import Workers, even_parts
from petgui.model.counts import Counts
from petgui.recon.binning import single_slice_layout
from petgui.recon.chords import entries_per_view
from petgui.recon.corrections.terms import Corrections
from petgui.recon.em_kernels import LANES, apply_updates, blur_columns, fill_lane, iterate_lanes
from petgui.recon.even_lines import BINS_PER_VOXEL, EvenLines
from petgui.recon.finishing import AxisFilter, Finisher
from petgui.recon.plan import VIEW_GROUPS, Effort, Plan, one_to_a_thread
from petgui.recon.precorrection import even_layout
from petgui.recon.projector import Projector, padded_slices, slab_count
from petgui.recon.raw_lines import RawLines

VIEWS_PER_CALL = 6  # a kernel cannot be cancelled
# Larger images come in blocks too small to fill the lanes.
MAX_VOXELS_IN_LANES = 2**23
_MOST_DRAWN_BYTES = 10**9  # of replicates that wait for their lanes; beyond it some lanes stay empty
_LEAST_SENSITIVITY = 1e-6  # of a subset's highest; dividing by less would only make a hot edge


class Lines(Protocol):
    projector: Projector
    axial_fwhm_mm: float  # a blur along z, which commutes with projection and so is done on the image

    def add_sensitivity(self, view: int, image: NDArray[np.float32]) -> None: ...

    def measured(self, counts: Counts, workers: Workers) -> Any:
        """The counts as `add_back_ratios` takes them."""

    def add_back_ratios(
        self, image: NDArray[np.float32], measured: Any, views: NDArray[np.int64], update: NDArray[np.float32], /
    ) -> None: ...


def _diagonals(matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """(offset + reach, row)"""
    rows, columns = np.nonzero(matrix)
    reach = abs(columns - rows).max()
    diagonals = np.zeros((2 * reach + 1, len(matrix)), np.float32)
    diagonals[columns - rows + reach, rows] = matrix[rows, columns]
    return diagonals


class Osem:
    """One replicate to a thread, with z as the vector axis."""

    def __init__(self, plan: Plan, lines: Lines, workers: Workers) -> None:
        self.plan, self.lines, self.finisher = plan, lines, Finisher(plan.field, plan.filter_mm)
        along_z = AxisFilter(plan.field.z, plan.field.z, lines.axial_fwhm_mm)
        self._blurs = None if along_z.is_identity else (_diagonals(along_z.matrix), _diagonals(along_z.matrix.T))
        self.inverse_sensitivity = aligned_zeros(plan.subsets, *lines.projector.image_shape)
        self._sensitivity_total = sum(workers.map(lambda n: self._set_sensitivity(n, workers), range(plan.subsets)))
        self.is_seen = np.asarray(self.inverse_sensitivity.any(axis=0))

    def _views(self, subset: int) -> NDArray[np.int64]:
        return np.arange(subset, self.plan.layout.views, self.plan.subsets)

    def _set_sensitivity(self, subset: int, workers: Workers) -> float:
        image = self.inverse_sensitivity[subset]
        for view in self._views(subset).tolist():
            workers.progress.check()
            self.lines.add_sensitivity(view, image)
        if self._blurs:
            blur_columns(self._blurs[1], image, image)
        image[:, self.plan.field.z.count :] = 0
        total = float(image.sum(dtype=np.float64))
        image[image <= _LEAST_SENSITIVITY * image.max()] = np.inf
        np.reciprocal(image, out=image)
        return total

    def start_level(self, counts: Counts) -> np.float32:
        """Beside a background, EM would need many steps to grow out of an image that is far too faint."""
        return np.float32(counts.total() / max(self._sensitivity_total, 1e-30) if counts.background else 1)

    def columns(
        self,
        counts: Counts,
        workers: Workers,
        groups: int = VIEW_GROUPS,
        on_iteration: Callable[[int, NDArray[np.float32]], None] = lambda number, image: None,
    ) -> NDArray[np.float32]:
        """The working image, (pixel, padded slice). Advances the workers' progress by 1."""
        plan, projector, blurs = self.plan, self.lines.projector, self._blurs
        image, updates = projector.new_image(), aligned_zeros(groups, *projector.image_shape)
        image[:], measured = self.is_seen * self.start_level(counts), self.lines.measured(counts, workers)
        del counts  # a replicate's own copy may be hundreds of megabytes
        seen = projector.new_image() if blurs else image
        if blurs:
            blur_columns(blurs[0], image, seen)

        def project(task: tuple[NDArray[np.int64], NDArray[np.float32]]) -> None:
            views, update = task
            for first in range(0, len(views), VIEWS_PER_CALL):
                workers.progress.check()
                self.lines.add_back_ratios(seen, measured, views[first : first + VIEWS_PER_CALL], update)

        def apply(task: tuple[slice, NDArray[np.float32]]) -> None:
            pixels, inverse = task
            apply_updates(image, updates, inverse, blurs[1] if blurs else _NO_BLUR, pixels.start, pixels.stop)
            if blurs:
                blur_columns(blurs[0], image[pixels], seen[pixels])

        for iteration in range(1, plan.iterations + 1):
            for subset, inverse in enumerate(self.inverse_sensitivity):
                workers.map(project, zip(np.array_split(self._views(subset), groups), updates, strict=True))
                workers.map(apply, [(pixels, inverse) for pixels in even_parts(len(image), groups)])
                workers.progress.advance(1 / (plan.iterations * plan.subsets))
            on_iteration(iteration, image)
        return image

    def _finish(self, columns: NDArray[np.float32]) -> NDArray[np.float32]:
        return self.finisher.volume(columns[:, : self.plan.field.z.count])

    def reconstruct(self, counts: Counts, workers: Workers, earlier: Sequence[int] = ()) -> NDArray[np.float32]:
        images, along = [], self.plan.field.z

        def keep(iteration: int, columns: NDArray[np.float32]) -> None:
            if iteration in (*earlier, self.plan.iterations):
                images.append(self._finish(columns))

        columns = self.columns(counts, workers, on_iteration=keep)
        slices = np.rint(along.centres_mm / self.plan.layout.geometry.slice_mm).astype(int)
        zeroed = np.count_nonzero((counts.slice_totals()[slices] > 0) & ~columns[:, : along.count].any(axis=0))
        if zeroed and (isinstance(self.lines, RawLines) or not counts.background):
            workers.progress.note(
                f"{zeroed} of {along.count} planes have counts but came out as zero: they are too sparse for "
                f"{self.plan.subsets} subsets. Use fewer subsets if those planes matter."
            )
        return np.stack(images, axis=-1)

    def reconstruct_block(
        self, draw: Callable[[int], Counts], replicates: range, workers: Workers
    ) -> NDArray[np.float32]:
        def reconstruct(replicate: int) -> NDArray[np.float32]:
            return self._finish(self.columns(draw(replicate), workers.serial(), groups=1))

        return one_to_a_thread(reconstruct, self.plan, replicates, workers)


_NO_BLUR = np.empty((0, 0), np.float32)
_Lane = tuple[Counts, NDArray[np.float32], np.float32]  # with its offsets, and the level at which its image starts


class LaneOsem(Osem):
    """For the raw lines of a lone segment: one plane to a thread, with replicates as the vector axis."""

    lines: RawLines

    def reconstruct_block(
        self, draw: Callable[[int], Counts], replicates: range, workers: Workers
    ) -> NDArray[np.float32]:
        def lane(replicate: int) -> _Lane:
            counts = draw(replicate)
            return counts, self.lines.entry_offsets(counts), self.start_level(counts)

        stack, done = np.zeros((self.plan.layout.planes, *self.plan.grid.shape_zyx[1:], len(replicates)), "f4"), 0
        while done < len(replicates):
            drawn = workers.map(lane, replicates[done : done + workers.threads])
            fitting = _MOST_DRAWN_BYTES // (10 * len(drawn[0][1]) + 1)
            stop = done + (fitting // LANES * LANES or fitting)
            drawn += workers.map(lane, replicates[done + len(drawn) : stop])
            self._reconstruct_drawn(drawn, stack[..., done : done + len(drawn)], workers)
            done += len(drawn)
            drawn.clear()
        return self.finisher.along_z(stack, 0, workers)

    def _reconstruct_drawn(self, drawn: list[_Lane], stack: NDArray[np.float32], workers: Workers) -> None:
        layout = self.plan.layout
        entries = np.max([np.diff(counts.row_start[:: layout.views]) for counts, *_ in drawn], axis=0)
        planes = [plane for plane in np.argsort(entries)[::-1].tolist() if entries[plane]]  # longest first
        tasks = [(plane, slice(first, first + LANES)) for plane in planes for first in range(0, len(drawn), LANES)]

        def reconstruct(task: tuple[int, slice]) -> None:
            plane, lanes = task
            finished = self.finisher.planes(self._reconstruct_lanes(plane, drawn[lanes], workers))
            stack[plane, ..., lanes] = finished[..., : len(drawn[lanes])]
            workers.progress.advance(len(drawn) / len(tasks))

        workers.map(reconstruct, tasks)

    def _reconstruct_lanes(self, plane: int, drawn: list[_Lane], workers: Workers) -> NDArray[np.float32]:
        layout, pixels = self.plan.layout, self.plan.field.pixels
        table, is_occupied = aligned_zeros(layout.views, layout.bins, 2, LANES), np.zeros(layout.shape[1:], bool)
        image, update, levels = aligned_zeros(pixels, LANES), aligned_zeros(pixels, LANES), np.zeros(LANES, np.float32)
        for lane, (counts, offsets, level) in enumerate(drawn):
            rows, levels[lane] = counts.row_start[plane * layout.views :], level
            fill_lane(rows, counts.bin, counts.values, offsets, lane, table, is_occupied)
        inverse = np.ascontiguousarray(self.inverse_sensitivity[:, :, plane])
        image[:] = self.is_seen[:, plane, None] * levels
        for _ in range(self.plan.iterations):
            workers.progress.check()
            iterate_lanes(self.lines.projector.matrix, table, is_occupied, inverse, image, update)
        return image


def _uses_lanes(plan: Plan) -> bool:
    return len(plan.layout.segments) == 1 and plan.grid.size <= MAX_VOXELS_IN_LANES and not plan.has_psf


def on_raw_lines(plan: Plan, corrections: Corrections, workers: Workers) -> Osem:
    return (LaneOsem if _uses_lanes(plan) else Osem)(plan, RawLines(plan, corrections, workers), workers)


def on_even_lines(plan: Plan, corrections: Corrections, workers: Workers, rebins: bool = False) -> Osem:
    return Osem(plan, EvenLines(plan, corrections, workers, rebins), workers)


def raw_effort(plan: Plan, occupancy: float) -> Effort:
    layout, slices, slabs = plan.layout, padded_slices(plan.field), slab_count(plan.layout)
    entries = entries_per_view(layout, plan.field) * layout.views
    image_bytes = 4 * plan.field.pixels * slices
    shared_bytes = 8 * entries + 4 * layout.chords * slabs + (plan.subsets + VIEW_GROUPS) * image_bytes
    pass_s = 4e-11 * entries * slices + 3e-11 * layout.chords * slabs * len(layout.segments) * slices
    setup_s = 1e-8 * entries + 2e-9 * layout.size + pass_s * (plan.iterations + 1)
    if _uses_lanes(plan):
        replicate_s = 4e-11 * entries * layout.planes * plan.iterations * occupancy
        return Effort(setup_s, replicate_s, shared_bytes, 8 * LANES * (layout.chords + 2 * plan.field.pixels), LANES)
    share = 1.3 if plan.has_psf else min(1, 0.3 + 2 * occupancy)
    replicate_s = plan.iterations * (pass_s * share + 4e-9 * layout.size * occupancy)
    return Effort(setup_s, replicate_s, shared_bytes, int(5 * image_bytes + 20 * layout.size * occupancy))


def even_effort(plan: Plan, occupancy: float, rebins: bool = False) -> Effort:
    even = even_layout(plan.layout, plan.field, BINS_PER_VOXEL)
    # The same passes as on raw lines that are all occupied, but never in lanes.
    dense = raw_effort(replace(plan, layout=single_slice_layout(even) if rebins else even, has_psf=True), 0)
    replicate_s, data_bytes = 0.7 * dense.replicate_s + 1e-8 * even.size, 4 * even.size * (1 + 2 * rebins)
    return Effort(dense.setup_s, replicate_s, dense.shared_bytes, dense.bytes_per_thread + data_bytes)
