"""Sorts singles into coincidences."""

import numpy as np
from numpy.typing import NDArray

_DELAY_WINDOWS = 50


def sort_singles(times: NDArray[np.int64], window: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The prompts and the delayeds, each as (event, 2) indices into `times`.

    Two singles within the window of each other, with no third within it of either, are a prompt.
    A delayed is two lone singles that would be one if the second came a fixed delay earlier.
    """
    order = times.argsort(kind="stable")
    times = times[order]
    is_apart = np.r_[True, np.diff(times) > window, True]  # from the single before
    firsts = np.flatnonzero(is_apart[:-2] & ~is_apart[1:-1] & is_apart[2:])
    lone = np.flatnonzero(is_apart[:-1] & is_apart[1:])[: len(times)]
    opens, closes = (np.searchsorted(times[lone], times[lone] + (_DELAY_WINDOWS + end) * window) for end in (0, 1))
    is_paired = closes > opens
    return order[np.c_[firsts, firsts + 1]], order[np.c_[lone[is_paired], lone[opens[is_paired]]]]
