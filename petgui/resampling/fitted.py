"""MODEL: Poisson counts are drawn about a smooth fit of the scans.

SP takes a scan's noise for structure, and OSEM's variance follows that structure. Here a short OSEM
is smoothed by one voxel and projected again, which removes most of the noise and some of the edges.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Counts
from petgui.recon.binning import as_term, plane_map, rebin_term, single_slice_layout
from petgui.recon.corrections.terms import Corrections, added, evaluated, multiplied, scaled, stored
from petgui.recon.field import Axis, Field, default_grid
from petgui.recon.finishing import SD_PER_FWHM, AxisFilter
from petgui.recon.osem import Osem
from petgui.recon.plan import Plan
from petgui.recon.raw_lines import RawLines
from petgui.recon.settings import usual_subsets
from petgui.resampling.base import Draw, Originals
from petgui.resampling.poisson import ExpectedCounts

UPDATES, MOST_SUBSETS = 16, 4
_MISFIT_NODES = (17, 25, 33)  # along the slices, views and bins; the misfit is smoothed by their spacing
_PRIOR_COUNTS = 300  # a misfit that rests on fewer is mostly ignored


def prepare(originals: Originals) -> Draw:
    summed = replace(originals.summed(), background=scaled(originals.load(0).background, originals.count))
    expected = smooth_fit(summed, originals.count, originals.corrections, originals.workers)
    return lambda replicate, rng: expected.draw(rng)


def smooth_fit(
    summed: Counts, scans: int, corrections: Corrections, workers: Workers, updates: int = UPDATES
) -> ExpectedCounts:
    """The expected counts of one scan, from the sum of several. It is made on the scanner's usual grid."""
    layout = summed.layout
    workers.progress.start("Fitting a smooth model", 1)
    grid = default_grid(layout, None)
    field, subsets = Field.of(layout, grid, None), min(usual_subsets(layout, summed.slice_totals()), MOST_SUBSETS)
    plan = Plan(layout, grid, field, math.ceil(updates / subsets), subsets)
    lines = RawLines(plan, replace(corrections, psf=None), workers)
    columns = Osem(plan, lines, workers).columns(summed, workers)
    square = np.zeros((*field.is_inside.shape, field.z.count), np.float32)
    square[field.is_inside] = columns[:, : field.z.count]
    for axis, count in enumerate(square.shape):
        voxels = Axis(0, 1, count)
        square = AxisFilter(voxels, voxels, 1 / SD_PER_FWHM)(square, axis)
    columns[:, : field.z.count] = square[field.is_inside]
    trues = multiplied(lambda views: lines.projector.forward_views(columns, views), lines.efficiency)
    means = evaluated(added(trues, summed.background) or trues, layout, workers)
    _follow_the_data(means, summed, workers)
    means /= np.float32(scans)
    return ExpectedCounts(layout, means)


def _to_nodes_and_back(count: int, nodes: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Gaussian sums about evenly spaced nodes, (entry, node), and linear interpolation, (node, entry)."""
    nodes = min(nodes, count)
    distances = np.linspace(0, nodes - 1, count)[:, None] - np.arange(nodes)
    gaussian = np.exp(-(distances**2) / 2) * (abs(distances) < 4)
    return gaussian.astype(np.float32), np.maximum(1 - abs(distances.T), 0).astype(np.float32)


def _along_each_axis(values: NDArray[np.float32], matrices: tuple[NDArray[np.float32], ...]) -> NDArray[np.float32]:
    for matrix in matrices:
        values = np.tensordot(values, matrix, (0, 0))  # the axis moves to the end
    return values


def _follow_the_data(means: NDArray[np.float32], counts: Counts, workers: Workers) -> None:
    """No image explains data whose attenuation, scatter or normalisation the model lacks. What is left over
    changes slowly across a sinogram, or from plane to plane, so both ratios are put back."""
    layout, slices = counts.layout, single_slice_layout(counts.layout)
    planes = plane_map(layout, slices)
    down, up = zip(*map(_to_nodes_and_back, slices.shape, _MISFIT_NODES, strict=True), strict=True)
    found, fitted = (
        _along_each_axis(rebin_term(each, layout, slices, workers), down) + _PRIOR_COUNTS
        for each in (as_term(counts), stored(means))
    )
    ratios = _along_each_axis(found / fitted, up)
    for values, target, total in zip(means, planes, counts.plane_totals(), strict=True):
        values *= ratios[target]
        values *= np.float32((total + _PRIOR_COUNTS) / (values.sum(dtype=np.float64) + _PRIOR_COUNTS))
    means *= np.float32(counts.total() / max(means.sum(dtype=np.float64), 1e-30))
