"""Lesions: scattering them over a region, and drawing the counts that they add to a scan."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Counts
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout
from petgui.model.lesion import Lesion, sphere_on
from petgui.model.volume import Grid, Volume
from petgui.recon.binning import as_term, compress
from petgui.recon.corrections.terms import Corrections, evaluated, multiplied
from petgui.recon.placement import ScannerImage
from petgui.resampling.poisson import ExpectedCounts
from petgui.simulation.expectation import seen_lines

_CANDIDATES, _SURROUNDINGS_VOXELS = 30, 5


def scattered(
    allowed: NDArray[np.bool_], grid: Grid, wanted: Sequence[Lesion], rng: np.random.Generator, placed: Sequence[Lesion]
) -> list[Lesion]:
    """Gives each a random centre. Of a few tries it takes the furthest in z from the others, so few share a slice."""
    voxels, lesions = np.argwhere(allowed), list(placed)
    if not len(voxels):
        raise InputError("The search mask leaves no room for lesions. Enlarge it, or place them by clicking")
    for lesion in wanted:
        tries = voxels[rng.integers(len(voxels), size=_CANDIDATES)] + rng.uniform(-0.5, 0.5, (_CANDIDATES, 3))
        tries_mm = np.array([grid.position_mm(index) for index in tries.tolist()])
        others_mm = np.array([each.centre_mm for each in lesions if each.group == lesion.group]).reshape(-1, 1, 3)
        # Once the slices are crowded, the distance within them decides.
        room = np.linalg.norm((tries_mm - others_mm) * [0.05, 0.05, 1], axis=2).min(axis=0, initial=1e9)
        lesions.append(lesion.model_copy(update={"centre_mm": tuple(tries_mm[room.argmax()].round(2).tolist())}))
    return lesions[len(placed) :]


def lesion_image(lesions: Sequence[Lesion], heights: Sequence[float], grid: Grid) -> NDArray[np.float32]:
    values = np.zeros(grid.shape_zyx, np.float32)
    for lesion, height in zip(lesions, heights, strict=True):
        box, fractions = sphere_on(grid, lesion.centre_mm, lesion.diameter_mm)
        values[box] += fractions * np.float32(height)
    return values


def excess_image(lesions: Sequence[Lesion], lesion_free: Volume) -> Volume:
    """What the lesions add to their surroundings there, on pixels half as wide."""
    grid, heights = lesion_free.grid, []
    for lesion in lesions:
        across_mm = max(lesion.diameter_mm, _SURROUNDINGS_VOXELS * grid.spacing_mm_zyx[2])
        box, weights = sphere_on(grid, lesion.centre_mm, across_mm)
        heights.append(
            ((lesion.contrast or 1) - 1) * max(float(np.average(lesion_free.values[box], weights=weights)), 0)
        )
    affine = grid.affine @ np.array([[0.5, 0, 0, -0.25], [0, 0.5, 0, -0.25], [0, 0, 1, 0], [0, 0, 0, 1]])
    fine = Grid.of(np.multiply(grid.shape_zyx, (1, 2, 2)).tolist(), affine, grid.oriented)
    return Volume(lesion_image(lesions, heights, fine), fine)


def lesion_counts(
    excess: Volume,
    scale: float,
    layout: SinogramLayout,
    corrections: Corrections,
    patient_position: str | None,
    workers: Workers,
) -> NDArray[np.float32]:
    """Those expected in a bed whose reconstruction times `scale` is the image. Their scatter is left out."""
    image = ScannerImage.of(excess, layout.geometry, patient_position)
    lines = seen_lines(
        replace(image, values=image.values / np.float32(scale)), corrections.mu_per_mm, None, layout, workers
    )
    return evaluated(multiplied(lines, corrections.efficiency), layout, workers)


def with_lesions(counts: Counts, means: NDArray[np.float32], rng: np.random.Generator, workers: Workers) -> Counts:
    """`means` are overwritten."""
    own, drawn = as_term(counts), as_term(ExpectedCounts(counts.layout, means).draw(rng))
    both = evaluated(lambda views: own(views) + drawn(views), counts.layout, workers)
    return replace(compress(counts.layout, both), background=counts.background)
