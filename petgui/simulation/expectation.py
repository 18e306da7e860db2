"""The noise-free sinogram of a phantom.

Trues are attenuated line integrals of the blurred activity, on pixels half the size of a bin or of
the scanner's usual voxel. Scatter is the trues spread widely across and along the scanner. Randoms
are the same for every pair of live crystals.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.errors import InputError
from petgui.model.exam import scanner_to_patient
from petgui.model.layout import SinogramLayout, event_layout
from petgui.model.scanner import Scanner
from petgui.model.volume import Grid, Volume, upright
from petgui.recon.corrections import geometric_efficiency
from petgui.recon.field import Axis, Field, default_grid
from petgui.recon.finishing import AxisFilter
from petgui.recon.projector import Projector
from petgui.simulation.phantoms import Phantom

MOST_BINS = 80_000_000  # a larger scanner's expectation is held at a coarser span
SCATTER_SD_PER_FIELD_RADIUS = 0.4


@dataclass(frozen=True, eq=False)
class Expectation:
    layout: SinogramLayout
    prompts: NDArray[np.float32]  # (plane, view, bin); sums to 1 but for rounding
    total: float  # a hair under its sum, in whichever order that is taken


def usual_blur_mm(scanner: Scanner) -> float:
    """FWHM from crystal size and decoding, from non-collinearity, and from the range of F-18's positrons."""
    return float(np.linalg.norm([0.6 * 2 * scanner.central_bin_mm, 0.0022 * 2 * scanner.radius_mm, 0.5]))


def _onto_field(volume: Volume, phantom: Phantom, projector: Projector, blur_mm: float) -> NDArray[np.float32]:
    to_scanner = scanner_to_patient(phantom.activity.exam.patient_position).T
    middle = phantom.activity.grid.position_mm((np.array(phantom.activity.grid.shape_zyx) - 1) / 2)
    to_scanner[2, 3] = projector.layout.geometry.axial_centre_mm - to_scanner[2, :3] @ middle
    turn = upright(Grid.of(volume.grid.shape_zyx, to_scanner @ volume.grid.affine))
    values, affine, field = turn.apply(volume.values), turn.grid.affine, projector.field
    if not np.allclose(affine[:3, :3], np.diag(np.diag(affine)[:3]), atol=1e-3 * min(turn.grid.spacing_mm_zyx)):
        raise InputError("a tilted image cannot be simulated: its axes must run along the scanner's")
    for axis, target in enumerate((field.z, field.y, field.x)):
        source = Axis(affine[2 - axis, 3], affine[2 - axis, 2 - axis], values.shape[axis])
        values = AxisFilter(source, target, 0, is_zero_outside=True)(values, axis)
        values = AxisFilter(target, target, blur_mm)(values, axis)
    image = projector.new_image()
    image[:, : field.z.count] = values[:, field.is_inside].T
    return image


def _spread(positions_mm: NDArray[np.float64], sd_mm: float) -> NDArray[np.float32]:
    return np.exp(-(((positions_mm[:, None] - positions_mm) / sd_mm) ** 2) / 2).astype(np.float32)


def expectation(
    phantom: Phantom,
    scanner: Scanner,
    workers: Workers,
    blur_mm: float,
    scatter_fraction: float,
    randoms_fraction: float,
) -> Expectation:
    """Scatter is a share of trues plus scatter; randoms are a share of the prompts."""
    layout = event_layout(scanner, MOST_BINS)
    pixel_mm = default_grid(layout, None, None, None).spacing_mm_zyx[2] / 2
    field = Field.of(layout, default_grid(layout, None, (pixel_mm,), None), None)
    projector, efficiency = Projector(layout, field, workers), geometric_efficiency(layout)
    activity = _onto_field(phantom.activity, phantom, projector, blur_mm)
    mu_per_mm = _onto_field(phantom.mu, phantom, projector, 0)
    mu_per_mm /= 10

    sd_mm, slices = SCATTER_SD_PER_FIELD_RADIUS * field.radius_mm, layout.plane_slices
    across = _spread(layout.bin_offsets_mm(), sd_mm)
    along = _spread(np.arange(2.0 * layout.rings - 1) * scanner.slice_mm, sd_mm)
    prompts = np.empty(layout.shape, np.float32)

    def project(view: int) -> NDArray[np.float32]:
        """Stores the trues, and returns the shape of their scatter by (slice, bin)."""
        trues = projector.forward_view(activity, view) * np.exp(-projector.forward_view(mu_per_mm, view))
        prompts[:, view] = trues * efficiency.efficiency(view)
        by_slice = np.zeros((len(along), layout.bins), np.float32)
        np.add.at(by_slice, slices, trues)
        workers.progress.advance(1 / layout.views)
        return np.einsum("ab,bc->ac", np.einsum("ab,bc->ac", along, by_slice), across)  # type: ignore[no-any-return]

    scatter = np.stack(workers.map(project, range(layout.views)), axis=1)
    trues_total = prompts.sum(dtype=np.float64)
    if not trues_total > 0:
        raise InputError(f"none of the activity lies within the {2 * field.radius_mm:.0f} mm field of {scanner.name}")
    pairs_by_slice = np.bincount(slices, efficiency.plane_efficiency, len(along))
    scatter_total = pairs_by_slice @ (scatter * efficiency.chord_efficiency).sum(axis=(1, 2), dtype=np.float64)
    pairs_total = pairs_by_slice.sum() * efficiency.chord_efficiency.sum(dtype=np.float64)
    prompts *= np.float32((1 - randoms_fraction) * (1 - scatter_fraction) / trues_total)
    scatter *= np.float32((1 - randoms_fraction) * scatter_fraction / scatter_total)
    background = (scatter + np.float32(randoms_fraction / pairs_total)) * efficiency.chord_efficiency
    for plane, pairs in enumerate(efficiency.plane_efficiency):
        prompts[plane] += pairs * background[slices[plane]]
    return Expectation(layout, prompts, float(prompts.sum(dtype=np.float64)) * (1 - 1e-8))
