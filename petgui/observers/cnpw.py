"""The scanning channelised non-prewhitening observer.

Its score at pixel n is z_n = w_n . (f - b). The template is w = sum_j u_j (u_j . s), for channels u of unit norm and
the mean lesion profile s. Since w is a sum of channels, a template is one weight for each, and so is its spectrum.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from petgui.observers.channels import SIDE, channel_set

_AT_ONCE = 8  # images, whose spectra then stay in the cache


@lru_cache(4)
def _spectra(name: str, shape: tuple[int, ...]) -> tuple[tuple[int, ...], NDArray[np.complex64]]:
    """The size to which images are padded so that nothing wraps around, and the channels' spectra for correlation."""
    from scipy import fft

    reach = [min(SIDE // 2, count - 1) for count in shape]
    padded = tuple(fft.next_fast_len(count + more, real=True) for count, more in zip(shape, reach, strict=True))
    rows, columns = (np.arange(-more, min(more + 1, SIDE // 2)) for more in reach)
    channels = np.zeros((len(channel_set(name)), *padded), np.float32)
    channels[:, rows[:, None], columns] = channel_set(name)[:, rows[:, None] + SIDE // 2, columns + SIDE // 2]
    return padded, fft.rfft2(channels).conj()


def score_maps(differences: NDArray[np.float32], weights: NDArray[np.float64], name: str) -> NDArray[np.float32]:
    """z at every pixel of each f - b. `weights` are by (image, channel)."""
    from scipy import fft

    (padded, spectra), (_, rows, columns) = _spectra(name, differences.shape[1:]), differences.shape
    scores, parts = np.empty_like(differences), spectra.view(np.float32).reshape(len(spectra), -1)
    for first in range(0, len(differences), _AT_ONCE):
        some = slice(first, first + _AT_ONCE)
        # One axis at a time, which leaves out the rows that are only padding.
        product = fft.fft(fft.rfft(differences[some], padded[1]), padded[0], axis=1, overwrite_x=True)
        product *= (weights[some].astype(np.float32) @ parts).view(np.complex64).reshape(product.shape)
        scores[some] = fft.irfft(fft.ifft(product, axis=1, overwrite_x=True)[:, :rows], padded[1])[..., :columns]
    return scores


def search(scores: NDArray[np.float32], masks: NDArray[np.bool_]) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Each image's highest score within its mask, and the (y, x) of that pixel."""
    flat = np.where(masks, scores, -np.inf).reshape(len(scores), -1)
    best = flat.argmax(axis=1)
    return flat[np.arange(len(flat)), best], np.column_stack(np.unravel_index(best, scores.shape[1:])).astype(
        np.float64
    )


def template_weights(
    profiles: NDArray[np.float64], is_training: NDArray[np.bool_], apart: NDArray[np.int64] | None = None
) -> NDArray[np.float64]:
    """By (case, channel), from each case's channel responses at its lesion.

    With `apart`, a training case's template leaves out those that share its number there, and so itself.
    """
    trains = np.tile(is_training, (len(profiles), 1))
    if apart is not None:
        trains &= (apart[:, None] != apart) | ~is_training[:, None]
    return np.asarray(trains @ profiles / trains.sum(axis=1, keepdims=True))
