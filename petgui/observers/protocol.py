"""Which cases people read, and in which order."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from petgui.model.errors import SettingError
from petgui.model.randomness import READING, generator
from petgui.model.settings import Names, Seed, Settings
from petgui.observers.cases import Cases
from petgui.observers.reading import Scores

_PAPER_TRAINING, _PAPER_TEST = 32, 55
_INVISIBLE_QUANTILE = 0.05


class DesignSettings(Settings):
    settings: Names | None = Field(
        default=None,
        title="Settings to compare",
        description="SCHEME:ITERATION:SD,... By default each scheme with its best iteration and filter.",
    )
    iteration: int | None = Field(
        default=None, ge=1, title="One iteration for all", description="Each scheme then has its best filter there."
    )
    readers: int = Field(default=6, ge=1, le=100, title="Readers", description="They are known by their numbers.")
    training: int | None = Field(
        default=None,
        ge=1,
        title="Training lesions",
        description="Each comes with a lesion-free case. By default 32, or 37% of the cases if that is fewer.",
    )
    test: int | None = Field(
        default=None, ge=2, title="Test lesions", description="Each comes with a lesion-free case. By default up to 55."
    )
    keep_all: bool = Field(
        default=False, title="Keep obvious and invisible lesions", description="They tell no scheme from another."
    )
    simulated: bool = Field(
        default=False, title="The readers are scripts", description="Every result is then labelled as simulated."
    )
    seed: Seed = 0


def obvious_and_invisible(
    scores: Sequence[Scores], cases: Cases, radius_voxels: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Of the present cases, under every scheme.

    An obvious lesion is found, and outscores every absent case. An invisible one is missed, and the score at its
    place is below the rating of 95% of the absent cases.
    """
    present, obvious, invisible = cases.is_present, [], []
    for each in scores:
        is_found, absent = (each.misses_voxels(cases) <= radius_voxels)[present], each.rating[~present]
        obvious.append(is_found & (each.rating[present] > absent.max()))
        invisible.append(~is_found & (each.at_site[present] < np.quantile(absent, _INVISIBLE_QUANTILE)))
    return np.all(obvious, axis=0), np.all(invisible, axis=0)


def split_cases(cases: Cases, is_kept: NDArray[np.bool_], settings: DesignSettings) -> tuple[list[int], list[int]]:
    """Training and test cases, each with its matched absent case. No site is in both."""
    rng, kept = generator(settings.seed, READING, 0), np.flatnonzero(is_kept)
    sites = [
        rng.permutation(kept[cases.site[kept] == site]).tolist()
        for site in rng.permutation(np.unique(cases.site[kept]))
    ]
    wanted = settings.training or min(
        _PAPER_TRAINING, max(round(len(kept) * _PAPER_TRAINING / (_PAPER_TRAINING + _PAPER_TEST)), 1)
    )
    training: list[int] = []
    while sites and len(training) < wanted:
        training += sites.pop()
    # Taking sites in turn shows each as seldom as can be.
    test = [case for turn in zip_longest(*sites) for case in turn if case is not None]
    if len(test) < (settings.test or 2):
        raise SettingError(
            "test",
            f"only {len(test)} lesion images are left for it, of {len(kept)} that are kept. Ask for fewer, "
            "add lesions, "
            "or keep the obvious and invisible ones",
        )
    training, test = training[:wanted], test[: settings.test or _PAPER_TEST]
    return [*training, *(n + len(cases) // 2 for n in training)], [*test, *(n + len(cases) // 2 for n in test)]


def reading_order(
    schemes: int, training: Sequence[int], test: Sequence[int], reader: int, seed: int
) -> list[tuple[int, int]]:
    """(scheme, case): one scheme at a time, its training directly before its test."""
    rng = generator(seed, READING, 1 + reader)
    return [
        (scheme, case)
        for scheme in rng.permutation(schemes).tolist()
        for cases in (training, test)
        for case in rng.permutation(cases).tolist()
    ]
