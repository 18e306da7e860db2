"""Tests on several images of the same voxels. Each takes an array of (image, voxel).

All of them treat voxels as independent, which neighbours are not, so their p-values are far too small.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Friedman:
    rank_sums: NDArray[np.float64]
    chi_square: float
    p: float
    kendall_w: float  # 0 if no image tends to be higher than another; 1 if every voxel orders them alike
    smallest_difference: float  # between two rank sums that is significant

    def is_equivalent(self, first: int, second: int) -> bool:
        return bool(abs(self.rank_sums[first] - self.rank_sums[second]) <= self.smallest_difference)


@dataclass(frozen=True)
class Outcome:
    statistic: float
    p: float


def friedman(images: NDArray[np.float64]) -> Friedman:
    """Each voxel ranks the images from 1 up. Ties share their ranks."""
    from scipy.special import chdtrc

    count, voxels = images.shape
    sums, squares = np.zeros(count), 0.0
    for number, image in enumerate(images):
        ranks = (count + 1 + (images < image).sum(axis=0) - (images > image).sum(axis=0)) / 2
        sums[number], squares = ranks.sum(), squares + (ranks**2).sum()
    spread = squares - voxels * count * (count + 1) ** 2 / 4
    chi_square = float((count - 1) * ((sums - sums.mean()) ** 2).sum() / spread) if spread > 0 else 0.0
    ssd = smallest_significant_difference(sums, voxels, squares)
    return Friedman(sums, chi_square, float(chdtrc(count - 1, chi_square)), chi_square / (voxels * (count - 1)), ssd)


def smallest_significant_difference(rank_sums: ArrayLike, voxels: int, squared_ranks: float | None = None) -> float:
    """Conover's, two-sided. Only the differences between the rank sums matter. The default is for no ties."""
    from scipy.special import stdtrit

    sums = np.asarray(rank_sums, float)
    count, freedom = len(sums), (len(sums) - 1) * (voxels - 1)
    if squared_ranks is None:
        squared_ranks = voxels * count * (count + 1) * (2 * count + 1) / 6
    within = squared_ranks - voxels * count * (count + 1) ** 2 / 4 - ((sums - sums.mean()) ** 2).sum() / voxels
    return float(stdtrit(freedom, 1 - LEVEL / 2) * np.sqrt(2 * voxels * max(within, 0) / freedom))


def box_m(images: NDArray[np.float64]) -> Outcome | None:
    """With one variable this is Bartlett's test, and assumes normal values. None if an image is constant."""
    from scipy.special import chdtrc

    (count, voxels), variances = images.shape, images.var(axis=1, ddof=1)
    if not (np.ptp(images, axis=1) > 0).all():
        return None
    m = max(float((voxels - 1) * (count * np.log(variances.mean()) - np.log(variances).sum())), 0.0)
    correction = 1 + (count + 1) / (3 * count * (voxels - 1))
    return Outcome(m, float(chdtrc(count - 1, m / correction)))


def brown_forsythe(images: NDArray[np.float64]) -> Outcome | None:
    """An analysis of variance on the distances from each image's median. None if these do not vary."""
    from scipy.special import fdtrc

    (count, voxels), distances = images.shape, abs(images - np.median(images, axis=1, keepdims=True))
    within = distances.var(axis=1, ddof=1).mean()
    if not within > 1e-24 * (distances**2).mean():
        return None
    ratio = float(voxels * distances.mean(axis=1).var(ddof=1) / within)
    return Outcome(ratio, float(fdtrc(count - 1, count * (voxels - 1), ratio)))
