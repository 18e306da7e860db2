"""The noise-free sinogram of one bed.

Trues are attenuated line integrals of the blurred activity, on pixels half the size of a bin or of
the scanner's usual voxel. Trues, scatter and randoms all go with the crystals' efficiencies.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Term
from petgui.model.errors import InputError, SettingError
from petgui.model.layout import SinogramLayout
from petgui.recon.binning import rebin_term, single_slice_layout, view_blocks
from petgui.recon.corrections import sparse_ring
from petgui.recon.corrections.pairs import CrystalPairs
from petgui.recon.corrections.terms import attenuation, multiplied, stored
from petgui.recon.field import Field, default_grid
from petgui.recon.placement import ScannerImage
from petgui.recon.projector import Projector
from petgui.simulation.detectors import penetration, usual_blur_mm

MOST_BINS = 80_000_000  # a larger scanner's expectation is held at a coarser span
SCATTER_SD_PER_FIELD_RADIUS = 0.4


@dataclass(frozen=True, eq=False)
class Scene:
    """What is added to the trues, and what detects them."""

    crystals: NDArray[np.float32]  # efficiencies by (ring, crystal), 0 in the gaps
    scatter_table: NDArray[np.float32] | None  # None for the trues spread widely
    scatter_fraction: float | None  # of trues plus scatter; None for the table's own
    randoms_fraction: float  # of the prompts


@dataclass(frozen=True, eq=False)
class Expectation:
    layout: SinogramLayout
    prompts: NDArray[np.float32]  # (plane, view, bin); sums to 1 but for rounding
    total: float  # a hair under its sum, in whichever order that is taken
    yield_: float  # all prompts, if a crystal pair of efficiency 1 counted the activity's line integral


def _spread_trues(trues: Term, layout: SinogramLayout, radius_mm: float, workers: Workers) -> Term:
    def gaussian(positions_mm: NDArray[np.float64]) -> NDArray[np.float32]:
        scores = (positions_mm[:, None] - positions_mm) / (SCATTER_SD_PER_FIELD_RADIUS * radius_mm)
        return np.exp(-(scores**2) / 2).astype(np.float32)

    slices = single_slice_layout(layout)
    along = gaussian(np.arange(2.0 * layout.rings - 1) * layout.geometry.slice_mm)[:, slices.plane_slices]
    spread = np.tensordot(along, rebin_term(trues, layout, slices, workers), 1) @ gaussian(layout.bin_offsets_mm())
    return lambda views: spread[layout.plane_slices, views]


def _field(layout: SinogramLayout) -> Field:
    return Field.of(layout, default_grid(layout, None, (default_grid(layout, None).spacing_mm_zyx[2] / 2,)), None)


def seen_lines(
    activity: ScannerImage,
    mu_per_mm: ScannerImage | None,
    blur_mm: float | None,
    layout: SinogramLayout,
    workers: Workers,
) -> Term:
    """Attenuated line integrals. Without `blur_mm` the blur is the scanner's own, with the photons' penetration."""
    projector, response = Projector(layout, _field(layout), workers), None
    if blur_mm is None:
        image = activity.columns(projector, usual_blur_mm(layout.geometry), True)
        response = None if layout.arc_corrected else penetration(layout)
    else:
        image = activity.columns(projector, blur_mm)

    def seen(views: slice) -> NDArray[np.float32]:
        lines = projector.forward_views(image, views)
        return lines if response is None else lines @ response

    return multiplied(seen, attenuation(mu_per_mm, projector))


def mixed(prompts: NDArray[np.float32], scene: Scene, layout: SinogramLayout, workers: Workers) -> Expectation:
    """`prompts` come in as `seen_lines`, and are overwritten."""
    scanner, field = layout.geometry, _field(layout)
    efficiency = CrystalPairs(layout, layout).products(scene.crystals)
    if scene.scatter_table is None:
        scatter = _spread_trues(stored(prompts), layout, field.radius_mm, workers)
    else:
        scatter = sparse_ring.interpolated(scene.scatter_table, layout)

    def totals(views: slice) -> list[float]:
        pairs = efficiency(views)
        return [
            float((pairs * each).sum(dtype=np.float64)) for each in (prompts[:, views], scatter(views), np.float32(1))
        ]

    trues_total, scatter_total, pairs_total = np.sum(workers.map(totals, view_blocks(layout)), axis=0).tolist()
    if not trues_total > 0:
        raise InputError(f"none of the activity lies within the {2 * field.radius_mm:.0f} mm field of {scanner.name}")
    fraction = (
        scatter_total / (trues_total + scatter_total) if scene.scatter_fraction is None else scene.scatter_fraction
    )
    if fraction and not scatter_total:
        raise SettingError("scatter_fraction", "the mu-map is empty, so nothing scatters")
    net = 1 - scene.randoms_fraction
    yield_, scatter_scale = trues_total / (net * (1 - fraction)), net * fraction / (scatter_total or 1)

    def mix(views: slice) -> None:
        background = scatter(views) * np.float32(scatter_scale) + np.float32(scene.randoms_fraction / pairs_total)
        prompts[:, views] = efficiency(views) * (prompts[:, views] * np.float32(1 / yield_) + background)

    workers.map(mix, view_blocks(layout))
    return Expectation(layout, prompts, float(prompts.sum(dtype=np.float64)) * (1 - 1e-8), yield_)
