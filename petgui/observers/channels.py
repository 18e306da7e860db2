"""Frequency channels, as (channel, y, x) on a grid of `SIDE` pixels whose centre is at `SIDE // 2`."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

SIDE = 128  # the widest channel has an SD of 23 pixels
_OFFSETS = np.arange(SIDE) - SIDE // 2


def _unit_norm(channels: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(channels / np.linalg.norm(channels, axis=(1, 2), keepdims=True))


def dog_response(
    cycles_per_pixel: NDArray[np.float64], width: NDArray[np.float64] | float, ratio: float = 1.67
) -> NDArray[np.float64]:
    return np.asarray(
        np.exp(-((cycles_per_pixel / (ratio * width)) ** 2) / 2) - np.exp(-((cycles_per_pixel / width) ** 2) / 2)
    )


def dense_dog() -> NDArray[np.float64]:
    """Ten differences of Gaussians, of width 0.005 x 1.4^j. They are sampled in frequency: the last passes Nyquist."""
    frequencies = np.fft.fftfreq(SIDE)
    responses = dog_response(
        np.hypot(frequencies, frequencies[:, None]), 0.005 * 1.4 ** np.arange(1.0, 11)[:, None, None]
    )
    return _unit_norm(np.fft.fftshift(np.fft.ifft2(responses).real, axes=(1, 2)))


def laguerre_gauss(width: float = 10, count: int = 6) -> NDArray[np.float64]:
    """u_j = sqrt(2) / a exp(-t / 2) L_j(t), with t = 2 pi r^2 / a^2. They are orthonormal."""
    t = 2 * np.pi * (_OFFSETS**2 + _OFFSETS[:, None] ** 2) / width**2
    return np.asarray(math.sqrt(2) / width * np.exp(-t / 2) * np.polynomial.laguerre.lagval(t, np.eye(count)))


def gabor() -> NDArray[np.float64]:
    """Four octaves from 1/64 cycle per pixel, in five directions and two phases."""
    x, y = _OFFSETS, _OFFSETS[:, None]
    return _unit_norm(
        np.array(
            [
                np.exp(-((np.pi * low) ** 2) * (x**2 + y**2) / (4 * math.log(2)))
                * np.cos(3 * np.pi * low * (x * math.cos(angle) + y * math.sin(angle)) + phase)
                for low in 2.0 ** np.arange(-6, -2)
                for angle in np.arange(5) * np.pi / 5
                for phase in (0, np.pi / 2)
            ]
        )
    )


CHANNEL_SETS: dict[str, tuple[str, Callable[[], NDArray[np.float64]]]] = {
    "dog": ("Ten dense differences of Gaussians", dense_dog),
    "laguerre-gauss": ("Six Laguerre-Gauss", laguerre_gauss),
    "gabor": ("Forty Gabor", gabor),
}


@cache
def channel_set(name: str) -> NDArray[np.float32]:
    return CHANNEL_SETS[name][1]().astype(np.float32)


def responses(images: NDArray[np.float32], centres_yx: NDArray[np.int64], name: str) -> NDArray[np.float64]:
    """By (image, channel), with the channels centred on each image's own pixel. Images are zero outside."""
    channels, found = channel_set(name), []
    for image, centre in zip(images, centres_yx, strict=True):
        low, high = np.maximum(centre - SIDE // 2, 0), np.minimum(centre + SIDE // 2, image.shape)
        (top, left), (bottom, right) = low - centre + SIDE // 2, high - centre + SIDE // 2
        patch = np.zeros((SIDE, SIDE), np.float32)
        patch[top:bottom, left:right] = image[low[0] : high[0], low[1] : high[1]]
        found.append(channels.reshape(len(channels), -1) @ patch.ravel())
    return np.array(found, np.float64).reshape(len(images), len(channels))
