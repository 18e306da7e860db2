"""Between crystals and bins. A bin holds the pairs of several rings and, if views are merged, of several angles."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.compute.workers import Workers
from petgui.model.counts import Term
from petgui.model.layout import SinogramLayout
from petgui.recon.binning import plane_map, view_blocks
from petgui.recon.corrections.terms import quotient


class _Pairs(NamedTuple):
    crystals: NDArray[np.uint16]  # (first or second, view, view within it, bin)
    chord_weights: NDArray[np.float32]  # (view, view within it, bin)
    rings: NDArray[np.int64]  # (ring pair, [ring 1, ring 2, plane]), in order of planes
    ring_weights: NDArray[np.float32]


def has_crystal_pairs(layout: SinogramLayout) -> bool:
    """Interpolated bins do not."""
    return bool(layout.view_mashing) and not layout.arc_corrected


def plane_of_rings(source: SinogramLayout, target: SinogramLayout) -> NDArray[np.int32]:
    """The target's plane for each (ring1, ring2) that the source has, or -1."""
    return np.asarray(np.append(plane_map(source, target), np.int32(-1))[source.plane_of_rings()])


class CrystalPairs:
    """Of data that were binned from `source` to `layout`. Values of crystals are by (ring, crystal)."""

    def __init__(
        self,
        source: SinogramLayout,
        layout: SinogramLayout,
        ring_weights: NDArray[np.float32] | None = None,
        chord_weights: NDArray[np.float32] | None = None,
    ) -> None:
        """The weights are by (ring1, ring2), and by (view before mashing, bin)."""
        self.layout, planes, shape = layout, plane_of_rings(source, layout), (layout.views, -1, layout.bins)
        rings = np.array([*np.nonzero(planes >= 0), planes[planes >= 0]]).T
        rings = np.ascontiguousarray(rings[rings[:, 2].argsort(kind="stable")])
        crystals = np.array([each.reshape(shape) for each in layout.crystal_pairs()], np.uint16)
        self._pairs = _Pairs(
            crystals,
            np.ones(crystals.shape[1:], np.float32) if chord_weights is None else chord_weights.reshape(shape).copy(),
            rings,
            np.ones(len(rings), np.float32) if ring_weights is None else ring_weights[rings[:, 0], rings[:, 1]],
        )
        self._in_planes = (planes >= 0).astype(np.float32)
        self._in_chords = np.zeros((layout.geometry.crystals_per_ring,) * 2, np.float32)
        self._in_chords[crystals[0], crystals[1]] = 1

    def products(self, crystals: NDArray[np.float32]) -> Term:
        """In each bin, the sum over its pairs of the product of their two values."""

        def term(views: slice) -> NDArray[np.float32]:
            values = np.zeros((self.layout.planes, views.stop - views.start, self.layout.bins), np.float32)
            _add_products(self._pairs, crystals, views.start, values)
            return values

        return term

    def fans(self, crystals: NDArray[np.float32], term: Term, workers: Workers) -> NDArray[np.float32]:
        """For each crystal, the sum over its pairs of the term in that bin times the partner's value."""

        def part(views: slice) -> NDArray[np.float32]:
            sums = np.zeros_like(crystals)
            _add_fans(self._pairs, crystals, views.start, np.ascontiguousarray(term(views)), sums)
            return sums

        return np.asarray(np.sum(workers.map(part, view_blocks(self.layout)), axis=0))

    def shares(self, crystals: NDArray[np.float32], counts: Term, workers: Workers) -> NDArray[np.float32]:
        """Each crystal's counts, if those of a bin are shared among its pairs in proportion to their products."""
        products = self.products(crystals)
        return np.asarray(crystals * self.fans(crystals, lambda at: quotient(counts(at), products(at)), workers))

    def partners(self, crystals: NDArray[np.float32]) -> NDArray[np.float32]:
        """`fans` of a term of ones, without weights."""
        rings, chords = self._in_planes, self._in_chords
        return np.asarray(rings @ crystals @ chords.T + rings.T @ crystals @ chords)


@kernel
def _take(crystals: NDArray[np.float32], numbers: NDArray[np.uint16], taken: NDArray[np.float32]) -> None:
    for ring in range(len(crystals)):
        values, row = crystals[ring], taken[ring]
        for radial in range(len(numbers)):
            row[radial] = values[numbers[radial]]


@kernel
def _add_products(pairs: _Pairs, crystals: NDArray[np.float32], first_view: int, values: NDArray[np.float32]) -> None:
    numbers, chord_weights, rings, ring_weights = pairs
    ends = np.empty((2, len(crystals), values.shape[2]), np.float32)
    for view in range(first_view, first_view + values.shape[1]):
        for part in range(numbers.shape[2]):
            weights = chord_weights[view, part]
            for end in range(2):
                _take(crystals, numbers[end, view, part], ends[end])
            for pair in range(len(rings)):
                first, second, weight = ends[0, rings[pair, 0]], ends[1, rings[pair, 1]], ring_weights[pair]
                row = values[rings[pair, 2], view - first_view]
                for radial in range(len(row)):
                    row[radial] += weight * weights[radial] * first[radial] * second[radial]


@kernel
def _add_fans(
    pairs: _Pairs,
    crystals: NDArray[np.float32],
    first_view: int,
    values: NDArray[np.float32],
    sums: NDArray[np.float32],
) -> None:
    numbers, chord_weights, rings, ring_weights = pairs
    ends = np.empty((2, len(crystals), values.shape[2]), np.float32)
    fans = np.empty_like(ends)
    for view in range(first_view, first_view + values.shape[1]):
        for part in range(numbers.shape[2]):
            fans[:] = 0
            for end in range(2):
                _take(crystals, numbers[end, view, part], ends[end])
            for pair in range(len(rings)):
                row, weight = values[rings[pair, 2], view - first_view], ring_weights[pair]
                for end in range(2):
                    fan, partner = fans[end, rings[pair, end]], ends[1 - end, rings[pair, 1 - end]]
                    for radial in range(len(row)):
                        fan[radial] += weight * row[radial] * partner[radial]
            for end in range(2):
                own, weights = numbers[end, view, part], chord_weights[view, part]
                for ring in range(len(crystals)):
                    fan, totals = fans[end, ring], sums[ring]
                    for radial in range(len(own)):
                        totals[own[radial]] += weights[radial] * fan[radial]
