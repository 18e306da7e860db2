"""Bed positions are reconstructed apart, and averaged where they overlap, each by its sensitivity there."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.layout import SinogramLayout
from petgui.model.volume import Grid
from petgui.recon.field import Axis, Field, scanner_affine
from petgui.recon.finishing import AxisFilter
from petgui.recon.plan import Plan

_MOST_DISAGREEMENT = 0.25


@dataclass(frozen=True, eq=False)
class Share:
    """One bed's part in the whole image."""

    scale: float  # from its reconstruction to the image's units
    slices: slice | None = None  # None if it is the only bed
    weights: NDArray[np.float32] | None = None  # of each of those slices


def slices_in_reach(grid: Grid, layout: SinogramLayout, patient_position: str | None) -> slice | None:
    scanner = layout.geometry
    step_mm, first_mm = scanner_affine(grid, scanner, patient_position)[2, 2:]
    distances_mm = abs(Axis(first_mm, step_mm, grid.shape_zyx[0]).centres_mm - scanner.axial_centre_mm)
    inside = np.flatnonzero(distances_mm < scanner.axial_centre_mm + max(abs(step_mm), scanner.slice_mm) / 2)
    return slice(int(inside[0]), int(inside[-1]) + 1) if len(inside) else None


def bed_plan(whole: Plan, layout: SinogramLayout, slices: slice, patient_position: str | None) -> Plan:
    """The filter along z waits until the beds are joined."""
    affine = whole.grid.affine
    affine[:3, 3] = whole.grid.position_mm((slices.start, 0, 0))
    grid = Grid.of((slices.stop - slices.start, *whole.grid.shape_zyx[1:]), affine, whole.grid.oriented)
    field = Field.of(layout, grid, patient_position)
    return replace(whole, layout=layout, grid=grid, field=field, filter_mm=(whole.filter_mm[0], 0))


def slice_weights(plan: Plan, plane_efficiency: NDArray[np.float32], scale: float) -> NDArray[np.float32]:
    """The counts that a source of unit strength on the axis gives, in each slice of the bed's grid."""
    layout = plan.layout
    along = Axis(0, layout.geometry.slice_mm, 2 * layout.rings - 1)
    sensitivity = np.bincount(layout.plane_slices, plane_efficiency / scale, along.count).astype(np.float32)
    # Smoothing over a ring bridges the slices that no plane has its middle in.
    return AxisFilter(along, plan.field.output[2], 2 * along.step_mm, is_zero_outside=True)(sensitivity, 0)


def stitched(parts: Iterable[tuple[Share, NDArray[np.float32]]], whole: Plan, workers: Workers) -> NDArray[np.float32]:
    """From each bed's images, (z, y, x, n), which are overwritten."""
    sums, weights = np.empty(0, np.float32), np.zeros(whole.grid.shape_zyx[0], np.float32)
    for share, images in parts:
        if share.scale != 1:
            images *= np.float32(share.scale)
        if share.slices is None or share.weights is None:
            return images
        sums = sums if len(sums) else np.zeros((*whole.grid.shape_zyx, images.shape[3]), np.float32)
        if _disagree(sums[share.slices], weights[share.slices], images, share.weights):
            workers.progress.note(
                "Neighbouring beds differ by over a quarter where they overlap. Check their positions, their start "
                "times and the nuclide, and whether the patient moved."
            )
        images *= share.weights[:, None, None, None]
        sums[share.slices] += images
        weights[share.slices] += share.weights
    sums /= np.where(weights > 0, weights, np.float32(1))[:, None, None, None]
    along = whole.field.output[2]
    return AxisFilter(along, along, whole.filter_mm[-1])(sums, 0, workers)


def _disagree(
    sums: NDArray[np.float32], weights: NDArray[np.float32], images: NDArray[np.float32], own: NDArray[np.float32]
) -> bool:
    """Only an overlap that is about as active as the rest of the bed can tell."""
    by_slice = images[..., -1].sum(axis=(1, 2), dtype=np.float64)
    earlier, ours = sums[..., -1].sum(axis=(1, 2), dtype=np.float64) @ own, by_slice @ (weights * own)
    is_telling = max(earlier, ours) > 0.5 * by_slice.mean() * (weights @ own)
    return bool(is_telling and abs(earlier - ours) > _MOST_DISAGREEMENT * max(earlier, ours))
