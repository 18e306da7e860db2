"""Obuchowski-Rockette-Hillis, the two-way ANOVA with Tukey's test, and sample size, for fully crossed designs.

Figures of merit A are by (modality, reader). docs/detectability.md has the formulas.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from petgui.observers.lroc import Numbers, Readings

LEVEL = 0.05
MOST_CASES = 100_000


@dataclass(frozen=True)
class Estimate:
    value: float
    se: float | None = None
    df: float | None = None  # None with an SE is infinite
    low: float | None = None
    high: float | None = None
    p: float | None = None  # of it being 0

    @classmethod
    def of(cls, value: float, variance: float, df: float = math.inf) -> Estimate:
        from scipy import stats

        if not variance > 1e-24:
            return cls(float(value))
        se, law = math.sqrt(variance), stats.t(df)
        half, p = se * float(law.isf(LEVEL / 2)), 2 * float(law.sf(abs(value) / se))
        return cls(float(value), se, float(df) if df < math.inf else None, float(value - half), float(value + half), p)


@dataclass(frozen=True)
class Test:
    statistic: float
    df: int
    ddf: float | None  # None for chi-square
    p: float


def _f_test(ratio: float, df: int, ddf: float) -> Test:
    from scipy import stats

    p = stats.f.sf(ratio, df, ddf) if ddf < math.inf else stats.chi2.sf(ratio * df, df)
    return Test(float(ratio), df, float(ddf) if ddf < math.inf else None, float(p))


def _placements(readings: Readings) -> tuple[Numbers, Numbers]:
    """Each absent and each present case's mean success against the other class."""
    absent, found = np.sort(readings.absent), np.sort(readings.present[readings.is_found])
    above = (
        len(found) - (found.searchsorted(readings.absent, "left") + found.searchsorted(readings.absent, "right")) / 2
    )
    below = (absent.searchsorted(readings.present, "left") + absent.searchsorted(readings.present, "right")) / 2
    return above / len(readings.present), below * readings.is_found / len(absent)


def case_covariance(readings: list[Readings], method: str = "jackknife") -> Numbers:
    """Of the areas of these readings of the same cases, as the cases vary."""
    by_absent, by_present = (np.array(each) for each in zip(*map(_placements, readings), strict=True))
    areas, (n0, n1) = by_present.mean(axis=1, keepdims=True), (by_absent.shape[1], by_present.shape[1])
    of_absent, of_present = ((each - areas) @ (each - areas).T for each in (by_absent, by_present))
    if method == "jackknife":  # leaving out one of n cases moves the area by (area - placement) / (n - 1)
        return np.asarray((n0 + n1 - 1) / (n0 + n1) * (of_absent / (n0 - 1) ** 2 + of_present / (n1 - 1) ** 2))
    if method == "delong":
        return np.asarray(of_absent / (n0 * (n0 - 1)) + of_present / (n1 * (n1 - 1)))
    pairs = np.array([each.successes().ravel() for each in readings]) - areas
    return np.asarray((n1**2 * of_absent + n0**2 * of_present - pairs @ pairs.T) / (n0 * (n0 - 1) * n1 * (n1 - 1)))


def _mean_off_diagonal(matrix: Numbers) -> float:
    return float((matrix.sum() - np.trace(matrix)) / max(matrix.size - len(matrix), 1))


def mean_of_readers(values: Numbers, covariance: Numbers) -> Estimate:
    """With readers and cases random. One reader has only the cases' error."""
    readers = len(values)
    if readers == 1:
        return Estimate.of(values[0], covariance[0, 0])
    between = values.var(ddof=1)
    total = between + readers * max(_mean_off_diagonal(covariance), 0)
    return Estimate.of(values.mean(), total / readers, (readers - 1) * (total / between) ** 2 if between else math.inf)


@dataclass(frozen=True, eq=False)
class Crossed:
    """Every reader has read every case in every modality. Tests need two modalities."""

    areas: Numbers
    covariance: Numbers  # by (modality, reader, modality, reader)

    def _mean(self, same_modality: bool, same_reader: bool) -> float:
        modalities, readers = (np.eye(count, dtype=bool) for count in self.areas.shape)
        chosen = (modalities == same_modality)[:, None, :, None] & (readers == same_reader)[None, :, None, :]
        return float(self.covariance[chosen].mean()) if chosen.any() else 0.0

    def mean_squares(self) -> tuple[float, float, float]:
        """Of modalities, of readers, and of their interaction."""
        (modalities, readers), centred = self.areas.shape, self.areas - self.areas.mean()
        rows, columns = centred.mean(axis=1, keepdims=True), centred.mean(axis=0, keepdims=True)
        sums = readers * (rows**2).sum(), modalities * (columns**2).sum(), ((centred - rows - columns) ** 2).sum()
        freedom = modalities - 1, readers - 1, (modalities - 1) * (readers - 1)
        of_modalities, of_readers, of_both = (
            float(round(s, 24) / max(n, 1)) for s, n in zip(sums, freedom, strict=True)
        )
        return of_modalities, of_readers, of_both

    def components(self) -> dict[str, float]:
        (modalities, _), (_, of_readers, of_both) = self.areas.shape, self.mean_squares()
        var, cov1, cov2, cov3 = (
            self._mean(*same) for same in [(True, True), (False, True), (True, False), (False, False)]
        )
        var_tr = of_both - var + cov1 + max(cov2 - cov3, 0)
        var_r = (of_readers - var - (modalities - 1) * (cov1 - cov3) + cov2 - var_tr) / modalities
        return {"Var": var, "Cov1": cov1, "Cov2": cov2, "Cov3": cov3, "VarTR": var_tr, "VarR": var_r}

    def error_term(self, readers_random: bool = True, cases_random: bool = True) -> tuple[float, float]:
        """The mean square against which modalities are tested, and its degrees of freedom."""
        (modalities, readers), parts, of_both = self.areas.shape, self.components(), self.mean_squares()[2]
        shared = max(parts["Cov2"] - parts["Cov3"], 0) * cases_random
        if not readers_random:
            return parts["Var"] - parts["Cov1"] + (readers - 1) * shared, math.inf
        total = of_both + readers * shared
        return total, (modalities - 1) * (readers - 1) * (total / of_both) ** 2 if of_both else math.inf

    def test(self, readers_random: bool = True, cases_random: bool = True) -> Test | None:
        """None if there is nothing to test against. With fixed cases it is the ANOVA."""
        (error, ddf), df = self.error_term(readers_random, cases_random), len(self.areas) - 1
        return _f_test(self.mean_squares()[0] / error, df, ddf) if df and error > 1e-24 else None

    def differences(self, readers_random: bool = True) -> dict[tuple[int, int], Estimate]:
        """Not adjusted for their number."""
        (error, df), means = self.error_term(readers_random), self.areas.mean(axis=1)
        return {
            (a, b): Estimate.of(means[a] - means[b], 2 * error / self.areas.shape[1], df)
            for a, b in combinations(range(len(means)), 2)
        }

    def tukey(self) -> dict[tuple[int, int], Estimate]:
        from scipy import stats

        (modalities, readers), (error, df), means = (
            self.areas.shape,
            self.error_term(True, False),
            self.areas.mean(axis=1),
        )
        if modalities < 2 or not error:
            return {}
        law, se = stats.studentized_range(modalities, df), math.sqrt(error / readers)
        half = se * float(law.isf(LEVEL))
        gaps = {(a, b): float(means[a] - means[b]) for a, b in combinations(range(modalities), 2)}
        return {
            pair: Estimate(gap, se * math.sqrt(2), df, gap - half, gap + half, float(law.sf(abs(gap) / se)))
            for pair, gap in gaps.items()
        }

    def power(self, pilot_cases: int, readers: int, cases: NDArray[np.int64] | int, difference: float) -> Numbers:
        """Of a planned study of two modalities, with this one as its pilot and the same share of lesions."""
        from scipy import stats

        parts, scale = self.components(), pilot_cases / np.asarray(cases)
        shared, own = max(parts["Cov2"] - parts["Cov3"], 0), parts["Var"] - parts["Cov1"]
        total, between = (max(parts["VarTR"], 0) + scale * (own + times * shared) for times in (readers - 1, -1))
        ddf = np.minimum((readers - 1) * (total / np.maximum(between, 1e-30)) ** 2, 1e7)
        return np.asarray(stats.ncf.sf(stats.f.isf(LEVEL, 1, ddf), 1, ddf, readers * difference**2 / (2 * total)))

    def cases_for(self, pilot_cases: int, readers: int, difference: float, power: float) -> int | None:
        """The fewest. None if the readers' own spread keeps that power out of reach."""
        tried = np.unique(np.geomspace(4, MOST_CASES, 200).astype(np.int64))
        enough = np.flatnonzero(self.power(pilot_cases, readers, tried, difference) >= power)
        if not len(enough):
            return None
        tried = np.arange(tried[max(enough[0] - 1, 0)], tried[enough[0]] + 1)
        return int(tried[(self.power(pilot_cases, readers, tried, difference) >= power).argmax()])
