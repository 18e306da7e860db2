"""A region on a slice: the edge of the voxels that it really holds."""

import numpy as np
from numpy.typing import NDArray


def edges(mask: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The ends of each line between a voxel inside and one outside: (2 x line, row and column)."""
    padded = np.pad(mask, 1)
    across = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])[:, None] + [[-0.5, -0.5], [-0.5, 0.5]]
    down = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])[:, None] + [[-0.5, -0.5], [0.5, -0.5]]
    return np.concatenate([across, down]).reshape(-1, 2)
