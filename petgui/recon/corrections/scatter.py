"""A bed's scatter: simulated from a coarse image, and scaled to the counts on lines that miss the body."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Term
from petgui.model.errors import InputError
from petgui.model.exam import Exam
from petgui.model.layout import SinogramLayout
from petgui.model.scanner import Scanner
from petgui.recon.corrections import sparse_ring
from petgui.recon.corrections.coarse import Coarse
from petgui.recon.corrections.single_scatter import LEAST_MU_PER_MM, SingleScatter
from petgui.recon.field import Axis
from petgui.recon.finishing import AxisFilter
from petgui.recon.placement import ScannerImage

ROUNDS = 3
_LEAST_BODY_PATH = 0.03  # line integral of mu
_LEAST_TAIL_SHARE, _PRIOR_COUNTS = 0.01, 100  # with less in the tails, a fit leans toward the simulation's own scale
_MOST_FRACTION, _USUAL_MOST_SCALE = 0.85, 2


def reach_mm(scanner: Scanner) -> float:
    """How far beyond the scanner's ends a body still scatters much into it."""
    return 0.25 * scanner.radius_mm


@dataclass(frozen=True, eq=False)
class Scatter:
    """It is yet to be multiplied by the efficiency."""

    table: NDArray[np.float32]
    by_slice: NDArray[np.float32]  # the tail fit

    def term(self, layout: SinogramLayout) -> Term:
        return sparse_ring.interpolated(self.table, layout, self.by_slice)


def tails(coarse: Coarse, mu_per_mm: ScannerImage) -> NDArray[np.bool_]:
    """The bins whose lines all miss the body, by a margin for the detectors' blur."""
    layout, field = coarse.layout, coarse.field
    is_body = coarse.projection(mu_per_mm) > _LEAST_BODY_PATH
    # A rebinned plane holds oblique lines, and a merged view several angles.
    rise = math.ceil(layout.max_ring_difference * 0.5 * field.radius_mm / layout.geometry.radius_mm)
    for axis, steps in [(0, rise), (2, 3 + layout.bins // (2 * layout.views))]:
        voxels = np.arange(is_body.shape[axis])
        is_near = (abs(voxels[:, None] - voxels) <= steps).astype(np.float32)
        is_body = np.moveaxis(np.tensordot(is_near, is_body.astype(np.float32), (1, axis)) > 0, 0, axis)
    return np.asarray(~is_body & (coarse.efficiency > 0))


class ScatterModel:
    """Holds what does not depend on the counts."""

    def __init__(self, coarse: Coarse, exam: Exam, workers: Workers) -> None:
        assert coarse.mu_per_mm
        self._coarse, field, scanner = coarse, coarse.field, coarse.layout.geometry
        self._tails, half_mm = tails(coarse, coarse.mu_per_mm), scanner.axial_centre_mm + reach_mm(scanner)
        slices = math.ceil(2 * half_mm / field.x.step_mm)
        along = Axis(scanner.axial_centre_mm - half_mm + half_mm / slices, 2 * half_mm / slices, slices)
        mu = coarse.mu_per_mm.onto((along, field.y, field.x))
        mu.values[:, ~field.is_inside] = 0
        self._mu = _cropped(mu)
        self._simulation = SingleScatter(self._mu, scanner, exam, field.radius_mm, workers)

    def _source(self, image: ScannerImage) -> ScannerImage:
        """Beyond the scanner's ends, the body is taken to be as active as it is near them."""
        (along, y, x), own = self._mu.axes, image.axes[0]
        inside = image.onto((own, y, x)).values
        margin_mm = min(2 * along.step_mm, own.step_mm * (own.count - 1) / 2)
        nearest = abs(
            own.centres_mm - along.centres_mm.clip(own.first_mm + margin_mm, own.centres_mm[-1] - margin_mm)[:, None]
        )
        beyond = AxisFilter(own, own, 2 * margin_mm)(inside, 0)[nearest.argmin(axis=1)]
        cover = AxisFilter(own, along, 0, is_zero_outside=True)
        missing = 1 - cover.matrix.sum(axis=1)[:, None, None]
        return ScannerImage(cover(inside, 0) + missing * beyond * (self._mu.values > LEAST_MU_PER_MM), self._mu.axes)

    def _fit(self, net: NDArray[np.float32], simulated: NDArray[np.float32]) -> NDArray[np.float32]:
        """One scale for all slices, and about it a slow change along the axis, as far as the counts support one."""
        layout = self._coarse.layout
        found, expected = (each.sum(axis=(1, 2), where=self._tails, dtype=np.float64) for each in (net, simulated))
        prior = _LEAST_TAIL_SHARE * simulated.sum(dtype=np.float64) + 1e-30
        weight = min(expected.sum() / prior, 1)
        overall = 1 + weight * (max(found.sum(), 0) / (expected.sum() + 1e-30) - 1)
        slices = np.arange(2 * layout.rings - 1)[:, None]
        near = np.exp(-(((slices - layout.plane_slices) / (0.12 * layout.rings)) ** 2) / 2)
        prior = prior * near.mean() + _PRIOR_COUNTS * weight
        return np.asarray((near @ found + prior * overall) / (near @ expected + prior), np.float32).clip(0)

    def estimate(self, prompts: NDArray[np.float32], randoms: NDArray[np.float32], workers: Workers) -> Scatter | None:
        """Both are on the coarse layout. None if the tails show that there is no scatter."""
        coarse, net = self._coarse, prompts - randoms
        total = net.sum(dtype=np.float64)
        if total <= 0 or (
            self._tails.mean() > 0.2 and abs(net.sum(where=self._tails, dtype=np.float64)) < 1e-4 * total
        ):
            return None
        counts, noise = np.zeros_like(net), 10 * math.sqrt(abs(prompts.sum(dtype=np.float64)))
        for number in range(ROUNDS):
            # The first image holds the scatter too, and is about half too high.
            image = coarse.image(prompts, randoms + counts, workers)
            table = self._simulation.with_multiples(self._simulation.table(self._source(image), workers))
            table *= np.float32(1 if number else 0.7)
            counts = coarse.efficiency * sparse_ring.interpolated(table, coarse.layout)(slice(None))
            by_slice = self._fit(net, counts)
            counts *= by_slice[coarse.layout.plane_slices, None, None]
            if counts.sum(dtype=np.float64) > _MOST_FRACTION * total + noise:
                raise InputError(
                    "the counts beside the body would make nearly all of the scan scatter. Check that the mu-map lies "
                    "on the activity and that randoms are corrected, or choose no scatter correction"
                )
        if np.median(by_slice) > _USUAL_MOST_SCALE:
            workers.progress.note(
                "The counts beside the body are over twice what its scatter explains, so too much may be subtracted. "
                "The attenuation map may be misplaced or cut off: look at the overlay."
            )
        return Scatter(table, by_slice)


def _cropped(image: ScannerImage) -> ScannerImage:
    """To the body, so that rays end sooner."""
    inside = np.argwhere(image.values > LEAST_MU_PER_MM)
    if not len(inside):
        return image
    low, stop = (inside.min(axis=0) - 1).clip(0), np.minimum(inside.max(axis=0) + 2, image.values.shape)
    z, y, x = (Axis(axis.centres_mm[a], axis.step_mm, b - a) for axis, a, b in zip(image.axes, low, stop, strict=True))
    return ScannerImage(image.values[tuple(map(slice, low, stop, strict=True))], (z, y, x))
