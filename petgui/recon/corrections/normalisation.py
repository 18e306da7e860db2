"""Each bin's efficiency: from the scanner's geometry, from components, or from a sinogram."""

import numpy as np
from numpy.typing import NDArray

from petgui.model.counts import Term
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout
from petgui.model.normalisation import Normalisation
from petgui.model.scanner import Scanner
from petgui.recon.corrections.pairs import CrystalPairs, has_crystal_pairs, plane_of_rings
from petgui.recon.corrections.terms import Separable

_DEAD_FACTOR = 1e9  # other programs mark a gap with a huge factor, or with 0


def live_crystals(scanner: Scanner) -> NDArray[np.float32]:
    """By (ring, crystal)."""
    return np.outer(scanner.ring_efficiency(), scanner.crystal_efficiency())


def geometric_efficiency(layout: SinogramLayout) -> Separable:
    """The number of live crystal pairs in each bin."""
    scanner, planes = layout.geometry, layout.plane_of_rings()
    weights = np.outer(scanner.ring_efficiency(), scanner.ring_efficiency())
    ring_pairs = np.bincount(planes[planes >= 0], weights[planes >= 0], layout.planes).astype(np.float32)
    if not has_crystal_pairs(layout):  # the gaps can no longer be told apart
        return Separable(ring_pairs, Separable.ones(layout).by_chord)
    first, second = (scanner.crystal_efficiency()[crystal] for crystal in layout.crystal_pairs())
    return Separable(ring_pairs, (first * second).reshape(layout.views, -1, layout.bins).sum(axis=1, dtype=np.float32))


def check_components(norm: Normalisation, source: SinogramLayout, layout: SinogramLayout) -> None:
    scanner, (rings, crystals) = layout.geometry, norm.crystals.shape
    if (rings, crystals) != (scanner.rings, scanner.crystals_per_ring):
        raise InputError(
            f"it is for another scanner, with {rings} rings of {crystals} crystals. "
            f"{scanner.name} has {scanner.rings} of {scanner.crystals_per_ring}"
        )
    if not has_crystal_pairs(source):
        raise InputError("its components need raw bins, and these data are arc-corrected or interpolated")
    if any(part is not None and part.shape[1] < layout.bins for part in (norm.radial, norm.interference)):
        raise InputError(f"it has fewer radial bins than the {layout.bins} of these data")
    if norm.ring_pairs is not None and not norm.ring_pairs[plane_of_rings(source, layout) >= 0].any():
        raise InputError("it covers none of the ring differences of these data")


def _central_bins(values: NDArray[np.float32], bins: int) -> NDArray[np.float32]:
    first = values.shape[1] // 2 - bins // 2
    return values[:, first : first + bins]


def component_efficiency(
    norm: Normalisation,
    source: SinogramLayout,
    layout: SinogramLayout,
    live_fractions: NDArray[np.float32] | None = None,
) -> Term:
    """The sum over each bin's live crystal pairs. `live_fractions` is by (ring, crystal)."""
    scanner, by_chord = layout.geometry, None
    if norm.interference is not None:
        views = np.arange(scanner.crystals_per_ring // 2)
        by_chord = _central_bins(norm.interference, layout.bins)[views % len(norm.interference)]
    crystals = norm.crystals * live_crystals(scanner) * (1 if live_fractions is None else live_fractions)
    products = CrystalPairs(source, layout, norm.ring_pairs, by_chord).products(crystals)
    if norm.radial is None:
        return products
    radial = _central_bins(norm.radial, layout.bins)[layout.plane_slices, None]
    return lambda views: products(views) * radial


def live_fractions(norm: Normalisation, singles: NDArray[np.float64], scanner: Scanner) -> NDArray[np.float32] | None:
    """Siemens' model of each bucket's dead time, by (ring, crystal). None if the buckets cannot be placed."""
    rows = scanner.block_rings
    if norm.dead_time_s is None or not rows or len(singles) % rows:
        return None
    rings, crystals = np.ogrid[: scanner.rings, : scanner.crystals_per_ring]
    buckets = singles.reshape(rows, -1)
    half_rates = buckets[rings * rows // scanner.rings, crystals * buckets.shape[1] // scanner.crystals_per_ring] / 2
    paralysing_s, other_s = norm.dead_time_s[:, :, None]
    divisors = 1 + half_rates * other_s
    with np.errstate(all="ignore"):
        fractions = np.exp(half_rates * paralysing_s / divisors) / divisors
    return fractions.astype(np.float32) if 0 < fractions.min() <= fractions.max() < 1.01 else None


def inverted(factors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Sinogram files hold the factors by which counts are multiplied. Negative ones stay so."""
    is_dead = (abs(factors) < 1 / _DEAD_FACTOR) | (factors > _DEAD_FACTOR)
    return np.asarray(1 / np.where(is_dead, np.float32("inf"), factors))
