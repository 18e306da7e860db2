"""How far one run's mean and variance images are from a reference's, in percent of the reference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

STATISTICS = ("mean", "variance")
# An rms counts as noise up to this many times what the replicates alone would give; a bias up to 2 standard errors.
NOISE_ALLOWANCE = 1.25


@dataclass(frozen=True, eq=False)
class Samples:
    """The voxels of a region. With pooled planes, those above each other are averaged into one *sample*.

    A variance is then taken within each plane and averaged. Pooling the values themselves would add the
    differences between the planes, which for a single scan are its noise over again.
    """

    voxels_zyx: NDArray[np.int64]  # (voxel, 3), those of a sample next to each other
    sizes: NDArray[np.int64]  # (sample,)

    @classmethod
    def of(cls, mask: NDArray[np.bool_], pools_planes: bool) -> Samples:
        if not pools_planes:
            return cls(np.argwhere(mask), np.ones(np.count_nonzero(mask), np.int64))
        sizes = mask.sum(axis=0).ravel()
        return cls(np.argwhere(mask.transpose(1, 2, 0))[:, [2, 0, 1]], sizes[sizes > 0])

    def __len__(self) -> int:
        return len(self.sizes)

    def kept(self, is_kept: NDArray[np.bool_]) -> Samples:
        return Samples(self.voxels_zyx[is_kept.repeat(self.sizes)], self.sizes[is_kept])

    def pooled(self, by_voxel: NDArray[np.generic]) -> NDArray[np.float64]:
        """Along the first axis."""
        sums = np.add.reduceat(by_voxel.astype(np.float64), self.sizes.cumsum() - self.sizes)
        means: NDArray[np.float64] = (sums.T / self.sizes).T
        return means

    def taken_from(self, image: NDArray[np.float32]) -> NDArray[np.float64]:
        return self.pooled(image[tuple(self.voxels_zyx.T)])


@dataclass(frozen=True)
class Noise:
    """The bias and rms, as standard errors, that come only from having a finite number of replicates."""

    bias_percent: float
    rms_percent: float

    def __add__(self, other: Noise) -> Noise:
        return Noise(math.hypot(self.bias_percent, other.bias_percent), math.hypot(self.rms_percent, other.rms_percent))


@dataclass(frozen=True)
class Error:
    bias_percent: float
    rms_percent: float
    noise: Noise | None  # of the run and the reference together; None if no replicates were kept here

    @property
    def is_unbiased(self) -> bool:
        return self.noise is not None and abs(self.bias_percent) <= 2 * self.noise.bias_percent

    @property
    def is_only_noise(self) -> bool:
        return self.noise is not None and self.rms_percent <= NOISE_ALLOWANCE * self.noise.rms_percent


def error(values: NDArray[np.float64], reference: NDArray[np.float64], noise: Noise | None = None) -> Error:
    """Equations 3 and 4 of Lartizien et al."""
    relative = 100 * (values - reference) / reference
    return Error(float(relative.mean()), float(np.sqrt((relative**2).mean())), noise)


def replicate_noise(
    replicates: NDArray[np.float32], samples: Samples, statistic: str, reference: NDArray[np.float64]
) -> Noise:
    """From (voxel, replicate). Both statistics are means over replicates, of values or of squared deviations, so
    the spread of those terms gives their errors whatever the distribution and the correlation between voxels."""
    terms = replicates.astype(np.float64)
    if statistic == "variance":
        terms = (terms - terms.mean(axis=1, keepdims=True)) ** 2
    relative, count = 100 * samples.pooled(terms) / reference[:, None], replicates.shape[1]
    return Noise(
        math.sqrt(relative.mean(axis=0).var(ddof=1) / count), math.sqrt(relative.var(axis=1, ddof=1).mean() / count)
    )


def scans_needed(errors: Sequence[tuple[int, Error]], statistic: str, target_percent: float) -> int:
    """For SNP's own rms error, apart from replicate noise, to meet a target. `errors` are of runs from k scans.

    Its square is fitted as a / k for the mean, and as a / (k - 1) for the variance. Each run's square is
    about equally uncertain in proportion to its size.
    """
    lost = statistic == "variance"
    shapes = np.array([1 / (scans - lost) for scans, _ in errors])
    squares = np.array([each.rms_percent**2 for _, each in errors])
    own = squares - [each.noise.rms_percent**2 if each.noise else 0 for _, each in errors]
    weights = shapes / np.maximum(squares, 1e-12) ** 2
    scale = max(float(weights @ own / (weights @ shapes)), 0)
    return max(math.ceil(scale / target_percent**2) + lost, 2)
