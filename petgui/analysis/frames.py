"""Whether the frames of one scan differ by counting noise alone. Only then does their spread give an interval."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from petgui.model.errors import InputError
from petgui.model.volume import Position, Volume

SURROUNDINGS_VOXELS = 8  # about a region, in which the noise is studied

_CLOCK_S, _LENGTHS_DIFFER = 1.0, 0.1  # times are stored to the second
_CHANCE, _MODEL_ERROR = 1e-4, 1.5  # of a false alarm; and how much the noise model may understate a variance
_LEAST_GAIN, _LEAST_SHIFT_MM, _MOST_NOISE_RATIO = 0.03, 1.0, 1.7


def check_times(frames: Sequence[Volume]) -> bool:
    """Each slice is judged by its own bed's times. Returns whether all times are known."""
    timed = [(number, frame) for number, frame in enumerate(frames, 1) if frame.slice_times]
    for index, times in enumerate(zip(*(frame.slice_times for _, frame in timed), strict=True)):
        where = f"at z {frames[0].grid.position_mm((index, 0, 0))[2]:.0f} mm"
        ordered = sorted(zip(times, (number for number, _ in timed), strict=True))
        for ((start, length_s), first), ((following, _), second) in pairwise(ordered):
            if following < start + timedelta(seconds=length_s - min(_CLOCK_S, length_s / 10)):
                raise InputError(
                    f"Frames {first} and {second} overlap in time {where}, so they share counts and are not "
                    "independent. "
                    "Ask for frames that follow each other, or measure one of them"
                )
        _check_lengths([length_s for _, length_s in times], where)
    _check_lengths([frame.duration_s for frame in frames if frame.duration_s and not timed], "")
    return len(timed) == len(frames)


def _check_lengths(lengths_s: Sequence[float], where: str) -> None:
    if lengths_s and max(lengths_s) > (1 + _LENGTHS_DIFFER) * min(lengths_s):
        raise InputError(
            f"The frames are of unequal length{' ' * bool(where)}{where}: {min(lengths_s):g} to {max(lengths_s):g} s. "
            "Their noise and its bias then differ, so use frames of one length"
        )


def unsteadiness(frames: NDArray[np.float32], region: NDArray[np.bool_], spacing_mm_zyx: Position) -> str:
    """What besides noise tells these (z, y, x, frame) apart, in words. Empty if nothing does.

    About the region, each frame's departure from the mean is fitted by a gain and a shift. What is left over gives
    the noise's size and spectrum, and so how far a fit would stray by chance.
    """
    from scipy import fft, ndimage, stats

    stack = np.moveaxis(frames, 3, 0).astype(np.float32)
    mean, count = stack.mean(axis=0), len(stack)
    residuals, near = stack - mean, ndimage.maximum_filter(region, 3)
    if any(np.array_equal(a, b) for a, b in combinations(stack, 2)):
        return "two frames are the same image here"
    smooth = ndimage.gaussian_filter(mean, 0.7)
    axes = [axis for axis in range(3) if mean.shape[axis] > 2]
    shapes = np.array([smooth, *(np.gradient(smooth, spacing_mm_zyx[axis], axis=axis) for axis in axes)])
    fitting = np.linalg.pinv(shapes[:, near].T.astype(np.float64), rtol=1e-6)  # from voxels to a gain and a shift
    fits = residuals[:, near] @ fitting.T
    flat, whole = shapes.reshape(len(shapes), -1), residuals.reshape(count, -1)
    left = (whole - np.linalg.lstsq((flat @ flat.T).astype(np.float64), flat @ whole.T)[0].T @ flat).reshape(
        stack.shape
    )
    sd = np.sqrt(ndimage.gaussian_filter((left**2).sum(axis=0) / (count - 1), 1.5).clip(0))
    is_noisy = sd > 1e-3 * sd.max()
    noise = np.divide(left, sd, out=np.zeros_like(left), where=is_noisy).astype(np.float32)
    spectrum = (abs(fft.fftn(noise, axes=(1, 2, 3))) ** 2).sum(axis=0) / ((count - 1) * max(is_noisy.sum(), 1))
    weights = np.zeros_like(shapes)
    weights[:, near] = fitting * sd[near]
    by_chance = (abs(fft.fftn(weights, axes=(1, 2, 3))) ** 2 * spectrum).mean(axis=(1, 2, 3))
    is_beyond = (fits**2).sum(axis=0) > _MODEL_ERROR * stats.chi2.isf(_CHANCE, count - 1) * by_chance
    ranges = np.ptp(fits, axis=0)
    if (is_beyond[1:] & (ranges[1:] > _LEAST_SHIFT_MM)).any():
        return f"it moves by about {np.linalg.norm(ranges[1:]):.0f} mm between the frames (motion)"
    if is_beyond[0] and ranges[0] > _LEAST_GAIN:
        return f"its uptake changes by {ranges[0]:.0%} between the frames, beyond noise (tracer kinetics or motion)"
    gaps = [float(((a - b) ** 2).sum()) for a, b in combinations(noise, 2)]
    # Each sum is uncertain by sqrt(2 / n), for the n independent voxels that the spectrum stands for.
    luck = np.sqrt(2 * (spectrum**2).mean() / max(float(spectrum.mean()), 1e-30) ** 2 / max(is_noisy.sum(), 1))
    if max(gaps) > max(_MOST_NOISE_RATIO, np.exp(min(7 * luck, 20))) * min(gaps):
        return "some frames are much more alike than others, as when they overlap in time or are of unequal length"
    return ""
