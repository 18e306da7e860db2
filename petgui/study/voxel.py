"""What the replicates say about one voxel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.analysis.moments import covariance_along
from petgui.model.volume import Position
from petgui.study.run import Run


@dataclass(frozen=True, eq=False)
class Profile:
    distances_mm: NDArray[np.float64]  # rising, along one patient axis
    covariance: NDArray[np.float64]  # NaN in planes whose replicates were not kept


@dataclass(frozen=True, eq=False)
class VoxelNoise:
    position_mm: Position  # of the voxel's centre
    values: NDArray[np.float32]  # one for each replicate that was kept here, never rescaled
    profiles: dict[str, Profile]  # by "x", "y" and "z"; empty with fewer than two values


def voxel_noise(run: Run, position_mm: Sequence[float], blocks: int | None = None) -> VoxelNoise:
    grid = run.record.grid
    index = grid.nearest_index(position_mm)
    lines = run.lines(index, blocks if grid.contains(position_mm) else 0)
    values, profiles = lines[0][index[0]], {}
    for axis, line in enumerate(lines if len(values) > 1 else []):
        step_mm = grid.affine[:3, 2 - axis]
        patient_axis = int(abs(step_mm).argmax())
        distances_mm = (np.arange(len(line)) - index[axis]) * step_mm[patient_axis] + 0.0
        order = distances_mm.argsort()
        covariance = covariance_along(line, index[axis]) * run.record.variance_scale
        profiles["xyz"[patient_axis]] = Profile(distances_mm[order], covariance[order])
    return VoxelNoise(grid.position_mm(index), values, dict(sorted(profiles.items())))
