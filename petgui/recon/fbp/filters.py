"""The ramp and Colsher's filter, as matrices over the bins of a view.

Sampled directly, a ramp loses its area near zero and the image gets an offset. So each filter is
laid out on a much finer grid of frequencies, and then cut to size in space.
"""

import numpy as np
from numpy.typing import NDArray

from petgui.model.layout import SinogramLayout
from petgui.recon.plan import Plan

_FINER_ACROSS, _FINER_ALONG = 16, 4


def _frequencies_and_window(plan: Plan, even: SinogramLayout) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """In cycles per mm. The window holds the angle between views too."""
    per_bin = np.fft.rfftfreq(_FINER_ACROSS * even.bins).astype(float)
    shape = np.cos(np.pi * per_bin / (2 * plan.cutoff)) ** 2 if plan.window == "hann" else 1.0
    return per_bin / (even.arc_bin_mm or 0), (per_bin <= plan.cutoff) * shape * np.pi / even.views


def _as_matrices(response: NDArray[np.float64], bins: int) -> NDArray[np.float32]:
    lags = abs(np.arange(bins)[:, None] - np.arange(bins))
    return np.ascontiguousarray(np.fft.irfft(response)[..., :bins].astype(np.float32)[..., lags])


def ramp(plan: Plan, even: SinogramLayout) -> NDArray[np.float32]:
    """(1, bin, bin)"""
    across, window = _frequencies_and_window(plan, even)
    return _as_matrices((across * window)[None], even.bins)


def colsher_response(
    across: NDArray[np.float64], along: NDArray[np.float64], tilt: float, most_tilt: float
) -> NDArray[np.float64]:
    """For views over half a turn, and lines up to `most_tilt` radians either side of the transaxial plane.

    `along` is the frequency along the scanner's axis. With psi the angle between a frequency v and that
    axis, H = |v| / (2 arcsin(sin(most_tilt) / sin(psi))), and |v| / pi where psi is under `most_tilt`.
    """
    size = np.hypot(across, along / np.cos(tilt))
    sin_psi = np.hypot(across, along * np.tan(tilt)) / np.maximum(size, 1e-30)
    response: NDArray[np.float64] = size / (2 * np.arcsin(np.sin(most_tilt) / np.maximum(sin_psi, np.sin(most_tilt))))
    return response


def colsher(
    plan: Plan, even: SinogramLayout, row_mm: float, period: int, tilt: float, most_tilt: float
) -> NDArray[np.float32]:
    """(axial frequency, bin, bin), for rows `row_mm` apart that are padded to an even `period`."""
    across, window = _frequencies_and_window(plan, even)
    along = np.fft.rfftfreq(_FINER_ALONG * period, row_mm).astype(float)[:, None]
    by_row = np.fft.irfft(colsher_response(across, along, tilt, most_tilt) * window, axis=0)
    nearest_rows = np.r_[: period // 2, -period // 2 : 0]
    return _as_matrices(np.fft.rfft(by_row[nearest_rows], axis=0).real, even.bins)


def fourier_pair(rows: int, period: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The matrix that takes rows to a cosine and a sine for each frequency, and the transpose of its inverse."""
    frequencies = np.arange(period // 2 + 1)[:, None]
    angles = 2 * np.pi * frequencies * np.arange(rows) / period
    waves = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    shares = np.where(frequencies % (period // 2), 2, 1)[:, None] / period
    return waves.reshape(-1, rows), (waves * shares).reshape(-1, rows)
