"""Rigid alignment of two PET images of one patient."""

import numpy as np
from numpy.typing import NDArray

from petgui.model.errors import InputError
from petgui.model.volume import Volume, upright
from petgui.recon.field import Axis
from petgui.recon.finishing import AxisFilter

_STEP_VOXELS, _MOST_POINTS = 2, 30_000
_LEAST_CORRELATION, _LEAST_OVERLAP, _MOST_TURN = 0.7, 0.25, 0.35  # the last in radians


def _coarse(image: Volume, step_mm: float) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """On cubic voxels, with their affine. Hot spots are flattened, since they are what changes between exams."""
    turn = upright(image.grid)
    values, affine = np.nan_to_num(turn.apply(image.values)), turn.grid.affine
    for axis, mm in enumerate(turn.grid.spacing_mm_zyx):
        source = Axis(0, mm, values.shape[axis])
        target = Axis(0, step_mm, int((source.count - 1) * mm / step_mm) + 1)
        values, affine[:3, 2 - axis] = (
            AxisFilter(source, target, step_mm)(values, axis),
            affine[:3, 2 - axis] * step_mm / mm,
        )
    body = values[values > values.mean()]
    if not len(body):
        raise InputError("An exam is empty, so the two cannot be aligned")
    return np.tanh(values / np.float32(2 * np.median(body))), affine


def _best_shift(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.int64]:
    """Of indices from the first to the second, by their correlation where they overlap enough."""
    from scipy import fft

    full = np.add(first.shape, second.shape) - 1
    padded = [fft.next_fast_len(count, real=True) for count in full.tolist()]
    a, b = (
        [fft.rfftn(each.astype(np.float64) ** power, padded) for power in range(3)] for each in (np.flip(first), second)
    )

    def sums(power_a: int, power_b: int) -> NDArray[np.float64]:
        """Over the overlap at each shift, of first^power_a x second^power_b."""
        return np.asarray(fft.irfftn(a[power_a] * b[power_b], padded)[*map(slice, full)])

    count, power_a, power_b, sum_a, sum_b = sums(0, 0).clip(1), sums(2, 0), sums(0, 2), sums(1, 0), sums(0, 1)
    spreads = ((power_a - sum_a**2 / count) * (power_b - sum_b**2 / count)).clip(1e-9)
    is_enough = np.minimum(power_a, power_b) > _LEAST_OVERLAP * min((first**2).sum(), (second**2).sum())
    scores = np.where(is_enough, (sums(1, 1) - sum_a * sum_b / count) / np.sqrt(spreads), -1)
    return np.array(np.unravel_index(scores.argmax(), scores.shape)) - first.shape + 1


def rigid_alignment(baseline: Volume, later: Volume) -> NDArray[np.float64]:
    """The 4 x 4 matrix from positions in the baseline to those in the later exam."""
    from scipy.ndimage import map_coordinates
    from scipy.optimize import least_squares
    from scipy.spatial.transform import Rotation

    step_mm = _STEP_VOXELS * max(np.prod(each.grid.spacing_mm_zyx) ** (1 / 3) for each in (baseline, later))
    step_mm = max(
        step_mm,
        *(np.prod(np.multiply(e.grid.shape_zyx, e.grid.spacing_mm_zyx)) ** (1 / 3) / 75 for e in (baseline, later)),
    )
    (first, from_first), (second, from_second) = (_coarse(each, float(step_mm)) for each in (baseline, later))
    shift, voxels = _best_shift(first, second), np.argwhere(first > 0.03)
    voxels = voxels[((voxels + shift >= 0) & (voxels + shift < second.shape)).all(axis=1)]
    voxels = voxels[:: len(voxels) // _MOST_POINTS + 1]
    points, wanted = np.c_[voxels[:, ::-1], np.ones(len(voxels))].T, first[tuple(voxels.T)]
    middle = points.mean(axis=1)
    start_mm, end_mm = (from_first @ middle)[:3], (from_second @ (middle + np.r_[shift[::-1], 0]))[:3]

    def matrix(moves: NDArray[np.float64]) -> NDArray[np.float64]:
        rigid = np.eye(4)
        rigid[:3, :3] = Rotation.from_rotvec(moves[3:] / 20).as_matrix()
        rigid[:3, 3] = end_mm + moves[:3] * step_mm - rigid[:3, :3] @ start_mm
        return rigid

    def seen(moves: NDArray[np.float64]) -> NDArray[np.float64]:
        indices = (np.linalg.solve(from_second, matrix(moves) @ from_first) @ points)[2::-1]
        return np.asarray(map_coordinates(second, indices, np.float64, order=1, mode="nearest"))

    moves = least_squares(
        lambda moves: seen(moves) - wanted, np.zeros(6), "3-point", loss="soft_l1", f_scale=0.1, max_nfev=25
    ).x
    found = seen(moves)
    is_alike = found.std() * wanted.std() > 0 and np.corrcoef(found, wanted)[0, 1] > _LEAST_CORRELATION
    if not is_alike or np.linalg.norm(moves[3:]) / 20 > _MOST_TURN:
        raise InputError("The two exams could not be aligned. Give a landmark that both show (--landmark)")
    return matrix(moves)
