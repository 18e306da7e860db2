"""Efficiencies from a scan of a uniform cylinder that runs along the whole scanner."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Term
from petgui.model.errors import InputError
from petgui.model.exam import Exam
from petgui.model.layout import SinogramLayout
from petgui.model.normalisation import Normalisation
from petgui.recon.binning import view_blocks
from petgui.recon.chords import half_chords_mm
from petgui.recon.corrections.coarse import Coarse
from petgui.recon.corrections.mu_map import WATER_MU_PER_CM
from petgui.recon.corrections.normalisation import geometric_efficiency, live_crystals
from petgui.recon.corrections.pairs import CrystalPairs, has_crystal_pairs, plane_of_rings
from petgui.recon.corrections.scatter import ScatterModel, reach_mm
from petgui.recon.corrections.terms import Separable, added, evaluated, multiplied, quotient, scaled, stored
from petgui.recon.field import Axis
from petgui.recon.placement import ScannerImage

LEAST_COUNTS_PER_CRYSTAL = 100
_STEPS, _USED_RADIUS = 10, 0.85  # lines nearer the rim depend too much on its exact place
_MOST_MISFIT, _LEAST_END_LEVEL = 0.15, 0.55


@dataclass(frozen=True)
class Cylinder:
    """In scanner coordinates."""

    x_mm: float
    y_mm: float
    radius_mm: float

    def distances_mm(self, layout: SinogramLayout) -> NDArray[np.float64]:
        """Of each (view, bin) from its axis."""
        angles = layout.chord_angles()
        return np.asarray(abs(layout.bin_offsets_mm() - self.x_mm * np.cos(angles) - self.y_mm * np.sin(angles)))

    def chords_mm(self, layout: SinogramLayout) -> NDArray[np.float64]:
        return np.asarray(2 * np.sqrt((self.radius_mm**2 - self.distances_mm(layout) ** 2).clip(0)))

    def water(self, layout: SinogramLayout) -> ScannerImage:
        """Its mu-map."""
        scanner, step_mm = layout.geometry, self.radius_mm / 50
        y, x = (Axis(centre_mm - 50.5 * step_mm, step_mm, 102) for centre_mm in (self.y_mm, self.x_mm))
        disc = np.hypot(x.centres_mm - self.x_mm, y.centres_mm[:, None] - self.y_mm) < self.radius_mm
        along = Axis(scanner.axial_centre_mm, 2 * scanner.axial_centre_mm + reach_mm(scanner), 1)
        return ScannerImage(disc[None] * np.float32(WATER_MU_PER_CM / 10), (along, y, x))


def find_cylinder(coarse: Coarse, net: NDArray[np.float32]) -> Cylinder:
    """From where each view's profile passes half its height. Refuses any other object."""
    layout, offsets_mm = coarse.layout, coarse.layout.bin_offsets_mm()
    profiles = quotient(net.sum(axis=0), coarse.efficiency.sum(axis=0))
    is_high = profiles > 0.5 * np.quantile(profiles, 0.97, axis=1, keepdims=True)
    left, right = offsets_mm[is_high.argmax(axis=1)], offsets_mm[-1 - is_high[:, ::-1].argmax(axis=1)]
    angles = layout.chord_angles().mean(axis=1)
    x_mm, y_mm = np.linalg.lstsq(np.array([np.cos(angles), np.sin(angles)]).T, (left + right) / 2)[0]
    width_mm = float(np.mean(right - left)) + float(np.diff(offsets_mm).mean())
    best, least = Cylinder(x_mm, y_mm, 0), np.inf
    for radius_mm in width_mm / 2 * np.linspace(0.95, 1.2, 51):  # attenuation flattens a wide cylinder's profile
        cylinder = Cylinder(float(x_mm), float(y_mm), float(radius_mm))
        chords_mm, distances = cylinder.chords_mm(layout), cylinder.distances_mm(layout) / width_mm
        shapes = [chords_mm * np.exp(-WATER_MU_PER_CM / 10 * chords_mm), np.exp(-(distances**2))]  # trues, scatter
        is_used = (distances < 0.7) & (coarse.efficiency.sum(axis=0) > 0)
        terms, values = np.array([each[is_used] for each in shapes]).T, profiles[is_used]
        weights = np.linalg.lstsq(terms, values)[0]
        misfit = np.linalg.norm(values - terms @ weights) / (np.linalg.norm(values) + 1e-30)
        if misfit < least and weights[0] > 0:
            best, least = cylinder, misfit
    if least > _MOST_MISFIT:
        raise InputError("it is not a scan of a uniform cylinder that lies along the scanner's axis")
    is_inner = best.distances_mm(layout) < best.radius_mm
    levels = [
        part[0].sum() / max(part[1].sum(), 1e-30)
        for part in np.array_split(
            np.array([net[:, is_inner], coarse.efficiency[:, is_inner]]), min(7, len(net)), axis=1
        )
    ]
    if min(levels) < _LEAST_END_LEVEL * max(levels):
        raise InputError("its cylinder does not fill the scanner's length, so the end rings cannot be normalised")
    return best


def normalisation_from(
    source: SinogramLayout, layout: SinogramLayout, prompts: Term, randoms: Term | None, exam: Exam, workers: Workers
) -> Normalisation:
    """Each crystal's fan is matched to that of an ideal water cylinder with its scatter, and so is each plane."""
    if not has_crystal_pairs(source):
        raise InputError("its bins are arc-corrected or interpolated, so its crystals cannot be told apart")
    live, geometry = live_crystals(layout.geometry), geometric_efficiency(source).rebinned(source, layout)
    coarse = Coarse(layout, geometry, None, workers)
    small_prompts, small_randoms = coarse.rebinned(prompts, workers), coarse.rebinned(randoms, workers)
    net, least = small_prompts - small_randoms, LEAST_COUNTS_PER_CRYSTAL * np.count_nonzero(live) // 2
    if net.sum(dtype=np.float64) < least:
        raise InputError(
            f"it has {net.sum():,.0f} net counts, and would add noise. Efficiencies need at least {least:,}"
        )
    cylinder = find_cylinder(coarse, net)
    coarse.mu_per_mm = cylinder.water(layout)
    scatter = ScatterModel(coarse, exam, workers).estimate(small_prompts, small_randoms, workers)
    scattered = scatter.term(layout) if scatter else None

    is_used = (cylinder.distances_mm(layout) < _USED_RADIUS * cylinder.radius_mm).astype(np.float32)
    rises_mm = (
        np.array([each.ring_difference for each in layout.segments])[layout.plane_segments] * layout.geometry.slice_mm
    )
    stretch = np.hypot(1, rises_mm[:, None, None] / half_chords_mm(layout)).astype(np.float32)
    chords_mm = cylinder.chords_mm(layout).astype(np.float32) * is_used

    def trues(views: slice) -> NDArray[np.float32]:
        paths_mm = chords_mm[views] * stretch
        return np.asarray(paths_mm * np.exp(paths_mm * np.float32(-WATER_MU_PER_CM / 10)))

    def plane_totals(first: Term, second: Term | None = None) -> NDArray[np.float64]:
        sums = workers.map(lambda views: multiplied(first, second)(views).sum(axis=(1, 2)), view_blocks(layout))
        return np.asarray(np.sum(sums, axis=0, dtype=np.float64))

    used = Separable(np.ones(layout.planes, np.float32), is_used)
    measured = stored(evaluated(multiplied(used, added(prompts, scaled(randoms, -1))), layout, workers))
    found, background = plane_totals(measured), multiplied(used, scattered) if scattered else None
    trues_total = found.sum() - (plane_totals(background, geometry).sum() if background else 0)
    level = trues_total / plane_totals(trues, geometry).sum()
    ideal = stored(evaluated(added(scaled(trues, level), background) or trues, layout, workers))

    pairs, crystals = CrystalPairs(source, layout), live
    for _ in range(_STEPS):
        expected = crystals * pairs.fans(crystals, ideal, workers)
        crystals = crystals * quotient(pairs.shares(crystals, measured, workers).clip(0), expected) ** np.float32(0.7)
        crystals *= live.sum() / crystals.sum()
    by_plane = quotient(found.clip(0).astype(np.float32), plane_totals(ideal, pairs.products(crystals)).astype("f4"))
    by_plane /= np.average(by_plane, weights=found.clip(0))
    ring_pairs = np.append(by_plane, np.float32(0))[plane_of_rings(source, layout)]
    system = next(iter(layout.geometry.system_names), layout.geometry.name)
    return Normalisation(quotient(crystals, live), ring_pairs, system=system)
