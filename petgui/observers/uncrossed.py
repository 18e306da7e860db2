"""Readers and cases random for any design, by U-statistics (Gallas et al. 2009), as iMRMC does it.

An area is the mean success over all (reader, absent case, present case) that were read. The covariance of two
areas is their product, less the mean product of successes that share neither reader nor case.
"""

from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from petgui.model.errors import InputError
from petgui.model.ratings import Ratings
from petgui.observers.lroc import Numbers, Readings
from petgui.observers.multireader import Estimate

MOST_PAIRS = 10**8  # over all modalities and readers

_SHARED = list(product((False, True), repeat=3))  # reader, absent case, present case


def check_pairs(ratings: Ratings) -> None:
    pairs = ratings.rating[..., 0].size * int(ratings.is_present.sum()) * int((~ratings.is_present).sum())
    if pairs > MOST_PAIRS:
        raise InputError(f"this method would compare {pairs:,} pairs of readings, and its limit is {MOST_PAIRS:,}")


def _sums_of_products(first: NDArray[np.float32], second: NDArray[np.float32]) -> Numbers:
    """For each of `_SHARED`, over all pairs of entries that agree at least in those indices."""
    sums = []
    for shared in _SHARED:
        free = tuple(axis for axis in range(3) if not shared[axis])
        sums.append(np.vdot(first.sum(axis=free, dtype=np.float64), second.sum(axis=free, dtype=np.float64)))
    return np.array(sums)


def u_statistics(ratings: Ratings) -> tuple[list[Estimate], dict[tuple[int, int], Estimate]]:
    """Each modality's area, and the differences."""
    check_pairs(ratings)
    is_present, count = ratings.is_present, len(ratings.modalities)
    is_read = np.isfinite(ratings.rating)
    design = (is_read[..., ~is_present, None] & is_read[..., None, is_present]).astype(np.float32)
    is_found, successes = np.ones_like(is_read) if ratings.is_found is None else ratings.is_found, np.zeros_like(design)
    for place in np.ndindex(design.shape[:2]):
        rating = np.nan_to_num(ratings.rating[place])
        successes[place] = Readings(rating[~is_present], rating[is_present], is_found[place][is_present]).successes()
    successes *= design
    signs = np.array([(-1) ** sum(shared) for shared in _SHARED])  # inclusion and exclusion
    covariance, shares = np.zeros((count, count)), np.zeros((count, count, 3))
    sizes = np.zeros((count, 3))  # the numbers of readers and cases that a crossed design would need for as much
    for a, b in product(range(count), repeat=2):
        sums, pairs = _sums_of_products(successes[a], successes[b]), _sums_of_products(design[a], design[b])
        if not signs @ pairs > 0:
            raise InputError(
                f"modality {ratings.modalities[a]} needs two readers who have each read cases of both kinds"
            )
        covariance[a, b] = sums[0] / pairs[0] - signs @ sums / (signs @ pairs)
        alone = [4, 2, 1]  # the places in `_SHARED` where one index is shared
        if a == b:
            sizes[a] = np.rint(pairs[0] / pairs[alone])
        shares[a, b] = np.where(pairs[alone] > 0, sums[alone] / np.maximum(pairs[alone], 1) - sums[0] / pairs[0], 0)
    areas = successes.sum(axis=(1, 2, 3), dtype=np.float64) / design.sum(axis=(1, 2, 3), dtype=np.float64)

    def estimate(contrast: Numbers) -> Estimate:
        """Satterthwaite's degrees of freedom, from the parts of the readers and of the two kinds of case."""
        variance, freedom = contrast @ covariance @ contrast, (sizes[contrast != 0].min(axis=0) - 1).clip(1)
        parts = np.einsum("a,abk,b->k", contrast, shares, contrast)
        df = variance**2 / max((parts**2 / freedom**3).sum(), 1e-300)
        return Estimate.of(float(contrast @ areas), float(variance), float(max(df, freedom.min())))

    units = np.eye(count)
    return list(map(estimate, units)), {(a, b): estimate(units[a] - units[b]) for a, b in combinations(range(count), 2)}
