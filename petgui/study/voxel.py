"""What the replicates say about one voxel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.analysis.moments import covariance_with_first
from petgui.model.volume import Grid, Position
from petgui.study.run import Maps, Run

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
    steps = [_steps(at, count, reach_voxels) for at, count in zip(index, grid.shape_zyx, strict=True)]
    voxels = np.concatenate(
        [[index], *(index + np.outer(along, np.eye(3, dtype=int)[axis]) for axis, along in enumerate(steps))]
    )
    found = run.replicates_at(voxels, blocks if grid.contains(position_mm) else 0)
    profiles = {}
    if found.shape[1] > 1:
        covariances = covariance_with_first(found)[1:] * run.record.variance_scale
        parts = np.split(covariances, np.cumsum(list(map(len, steps)))[:-1])
        profiles = dict(_profile(grid, axis, steps[axis], part) for axis, part in enumerate(parts))
    return VoxelNoise(grid.position_mm(index.tolist()), found[0], dict(sorted(profiles.items())))


def pooled_noise(run: Maps, position_mm: Sequence[float], planes: Sequence[int]) -> VoxelNoise:
    """The voxel's values in all of these planes, and its covariance along x, taken within each and averaged."""
    grid = run.record.grid
    z, y, x = grid.nearest_index(position_mm)
    kept, steps = np.intersect1d(planes, run.kept_planes()), _steps(x, grid.shape_zyx[2], REACH_VOXELS)
    if not len(kept) or run.replicates < 2:
        return VoxelNoise(grid.position_mm((z, y, x)), np.empty(0, np.float32), {})
    voxels = np.array([(plane, y, x + step) for plane in kept for step in (0, *steps)])
    found = run.run.replicates_at(voxels, run.blocks).reshape(len(kept), len(steps) + 1, -1)
    covariance = np.mean([covariance_with_first(plane)[1:] for plane in found], axis=0) * run.record.variance_scale
    return VoxelNoise(grid.position_mm((z, y, x)), found[:, 0].ravel(), dict([_profile(grid, 2, steps, covariance)]))


def _steps(index: int, count: int, reach: int) -> NDArray[np.int64]:
    return np.arange(max(-reach, -index), min(reach + 1, count - index))


def _profile(grid: Grid, axis: int, steps: NDArray[np.int64], covariance: NDArray[np.float64]) -> tuple[str, Profile]:
    """Under the name of the patient axis along which this array axis runs."""
    step_mm = grid.affine[:3, 2 - axis]
    patient_axis = int(abs(step_mm).argmax())
    distances_mm = steps * step_mm[patient_axis] + 0.0
    order = distances_mm.argsort()
    return "xyz"[patient_axis], Profile(distances_mm[order], covariance[order])
