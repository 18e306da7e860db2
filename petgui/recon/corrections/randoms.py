"""Randoms with little noise, from the delayeds.

The randoms of crystals a and b are e_a e_b, where e follows the crystal's singles rate. The likeliest e
makes e_a sum_b e_b equal to the delayeds of a's whole fan. Where a bin holds several pairs, its
delayeds are first shared among them in proportion to e_a e_b, and the two steps alternate.
"""

import math

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Counts, Term
from petgui.model.layout import SinogramLayout
from petgui.recon.binning import as_term, view_blocks
from petgui.recon.corrections.normalisation import live_crystals
from petgui.recon.corrections.pairs import CrystalPairs, has_crystal_pairs
from petgui.recon.corrections.terms import Separable, quotient

_FIRST_SHARINGS, _LATER_SHARINGS, _FAN_STEPS = 10, 2, 12
_STEP, _MOMENTUM = 1.2, 0.4
# Counts by which each fan leans toward the mean. A crystal with no delayeds would otherwise get no randoms.
_PRIOR_COUNTS = 5


class RandomsModel:
    """Fitted to one scan's delayeds. That fit is the start for each replicate's."""

    def __init__(self, source: SinogramLayout, delayeds: Counts, has_gaps: bool, workers: Workers) -> None:
        layout = delayeds.layout
        self._pairs = CrystalPairs(source, layout) if has_crystal_pairs(source) else None
        self._by_plane: NDArray[np.float32] | None = None
        if self._pairs is None:
            self.term: Term = _separable(delayeds, workers)
            return
        live = live_crystals(layout.geometry)
        self._live = live if has_gaps else np.ones_like(live)
        self._even_fans = self._live * self._pairs.partners(self._live)
        self._is_shared = layout.span > 1 or layout.view_mashing != 1
        self._singles = self._fit(self._pairs, delayeds, self._live, _FIRST_SHARINGS, workers)
        products, found = self._pairs.products(self._singles), delayeds.plane_totals()
        expected = np.sum(workers.map(lambda views: products(views).sum(axis=(1, 2)), view_blocks(layout)), axis=0)
        # Data that were not counted by crystal pairs, such as another program's simulation, need a factor per plane.
        misfit = ((found - expected) ** 2 / np.maximum(expected, 10)).sum()
        if misfit > 2 * layout.planes + 10 * math.sqrt(2 * layout.planes):
            self._by_plane = quotient(found.astype(np.float32), expected)[:, None, None]
        self.term = self._term(self._pairs, self._singles)

    def _term(self, pairs: CrystalPairs, singles: NDArray[np.float32]) -> Term:
        products, by_plane = pairs.products(singles), self._by_plane
        return products if by_plane is None else lambda views: products(views) * by_plane

    def of_replicate(self, delayeds: Counts, workers: Workers) -> Term:
        if self._pairs is None:
            return _separable(delayeds, workers)
        return self._term(self._pairs, self._fit(self._pairs, delayeds, self._singles, _LATER_SHARINGS, workers))

    def _fit(
        self, pairs: CrystalPairs, delayeds: Counts, singles: NDArray[np.float32], sharings: int, workers: Workers
    ) -> NDArray[np.float32]:
        counts, total = as_term(delayeds), np.float32(2 * delayeds.total())
        if not total:
            return np.zeros_like(singles)
        even = self._even_fans * (total / self._even_fans.sum())
        for _ in range(sharings if self._is_shared else 1):
            if self._is_shared:
                fans = pairs.shares(singles, counts, workers)
            else:
                fans = quotient(pairs.fans(np.ones_like(singles), counts, workers) * self._live, self._live)
            fans = (fans + _PRIOR_COUNTS) * even / (even + _PRIOR_COUNTS)
            singles = _matching(pairs, fans * (total / fans.sum()), singles)
        return singles


def _matching(pairs: CrystalPairs, fans: NDArray[np.float32], start: NDArray[np.float32]) -> NDArray[np.float32]:
    """Solves e sum_b e_b = fans. On a log scale an error comes back 0.1 to 2 times as large, which sets the
    step and the momentum of the heavy-ball method."""
    is_live = (fans > 0) & (start > 0)
    singles, moved = start * is_live, np.zeros_like(start)
    for step in range(_FAN_STEPS + 1):
        own = singles * pairs.partners(singles)
        scale = fans.sum() / own.sum()
        singles = singles * np.sqrt(scale)
        if step < _FAN_STEPS:
            misfit = np.log(quotient(fans, own * scale), out=np.zeros_like(own), where=own > 1e-20)
            moved = np.float32(_MOMENTUM) * moved + np.float32(_STEP) * misfit
            singles *= np.exp(moved)
    return np.asarray(singles, np.float32)


def _separable(delayeds: Counts, workers: Workers) -> Separable:
    """For bins that are not crystal pairs: the totals of planes times those of chords."""
    counts = as_term(delayeds)
    by_chord = np.concatenate(workers.map(lambda views: counts(views).sum(axis=0), view_blocks(delayeds.layout)))
    return Separable((delayeds.plane_totals() / max(delayeds.total(), 1)).astype(np.float32), by_chord)
