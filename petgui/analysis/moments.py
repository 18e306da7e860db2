"""Running mean and variance of each voxel.

Replicates enter one by one (Welford's update), so the moments are the same to the last bit however
a run was cut into blocks, resumed or extended.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.compute.workers import Workers, even_parts

_TILE = 64  # voxels updated side by side, since one voxel's updates must wait for each other


@dataclass(eq=False)
class Moments:
    count: int
    mean: NDArray[np.float64]
    squares: NDArray[np.float64]  # sum of squared deviations from the mean

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Moments:
        return cls(0, np.zeros(shape), np.zeros(shape))

    def add(self, block: NDArray[np.float32], workers: Workers) -> None:
        """`block` has one more axis, the last, for its replicates."""
        values, mean, squares = block.reshape(-1, block.shape[-1]), self.mean.reshape(-1), self.squares.reshape(-1)
        workers.map(lambda part: _add(values[part], self.count, mean[part], squares[part]), even_parts(len(mean), 8))
        self.count += block.shape[-1]

    @property
    def variance(self) -> NDArray[np.float64]:
        return self.squares / max(self.count - 1, 1)


def relative_error_of_sd(replicates: int) -> float:
    """For normal values. It leaves out the resampling method's own error, which is often larger."""
    return 1 / math.sqrt(2 * (replicates - 1))


def covariance_with_first(values: NDArray[np.float32]) -> NDArray[np.float64]:
    """Of each voxel with the first, given as (voxel, replicate)."""
    deviations = values - values.mean(axis=1, keepdims=True, dtype=np.float64)
    covariance: NDArray[np.float64] = (deviations * deviations[0]).sum(axis=1) / (values.shape[1] - 1)
    return covariance


@kernel
def _add(values: NDArray[np.float32], count: int, mean: NDArray[np.float64], squares: NDArray[np.float64]) -> None:
    turned = np.empty((values.shape[1], _TILE), np.float32)
    for first in range(0, len(values), _TILE):
        tile, means, sums = values[first : first + _TILE], mean[first : first + _TILE], squares[first : first + _TILE]
        for voxel in range(len(tile)):
            for replicate in range(len(turned)):
                turned[replicate, voxel] = tile[voxel, replicate]
        for replicate in range(len(turned)):
            row, share = turned[replicate], 1 / (count + replicate + 1)
            for voxel in range(len(tile)):
                step = row[voxel] - means[voxel]
                means[voxel] += step * share
                sums[voxel] += step * (row[voxel] - means[voxel])
