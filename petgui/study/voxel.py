"""What the replicates say about one voxel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.analysis.moments import covariance_with_first
from petgui.model.volume import Position
from petgui.study.run import Run

REACH_VOXELS = 10


@dataclass(frozen=True, eq=False)
class Profile:
    distances_mm: NDArray[np.float64]  # rising, along one patient axis
    covariance: NDArray[np.float64]  # NaN in planes whose replicates were not kept


@dataclass(frozen=True, eq=False)
class VoxelNoise:
    position_mm: Position  # of the voxel's centre
    values: NDArray[np.float32]  # one for each replicate that was kept here, never rescaled
    profiles: dict[str, Profile]  # by "x", "y" and "z"; empty with fewer than two values


def voxel_noise(
    run: Run, position_mm: Sequence[float], reach_voxels: int = REACH_VOXELS, blocks: int | None = None
) -> VoxelNoise:
    """Profiles reach this far to each side. `blocks` limits the replicates to those of the run's first blocks."""
    grid = run.record.grid
    index = np.array(grid.nearest_index(position_mm))
    steps = [
        np.arange(max(-reach_voxels, -at), min(reach_voxels + 1, count - at))
        for at, count in zip(index, grid.shape_zyx, strict=True)
    ]
    voxels = np.concatenate(
        [[index], *(index + np.outer(along, np.eye(3, dtype=int)[axis]) for axis, along in enumerate(steps))]
    )
    found = run.replicates_at(voxels, blocks if grid.contains(position_mm) else 0)
    profiles = {}
    if found.shape[1] > 1:
        covariances = covariance_with_first(found)[1:] * run.record.variance_scale
        for axis, covariance in enumerate(np.split(covariances, np.cumsum(list(map(len, steps)))[:-1])):
            step_mm = grid.affine[:3, 2 - axis]
            patient_axis = int(abs(step_mm).argmax())
            distances_mm = steps[axis] * step_mm[patient_axis] + 0.0
            order = distances_mm.argsort()
            profiles["xyz"[patient_axis]] = Profile(distances_mm[order], covariance[order])
    return VoxelNoise(grid.position_mm(index.tolist()), found[0], dict(sorted(profiles.items())))
