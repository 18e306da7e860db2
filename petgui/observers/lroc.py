"""Figures of merit of one observer's ratings, and their errors from resampling the cases."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Readings:
    absent: Numbers  # ratings
    present: Numbers
    is_found: NDArray[np.bool_]  # for each present case; all true in a ROC study

    def successes(self) -> Numbers:
        """By (absent, present): 1 if the lesion is found and rated higher, 1/2 if found and rated the same."""
        return np.asarray((np.sign(self.present - self.absent[:, None]) + 1) / 2 * self.is_found)

    @property
    def a_lroc(self) -> float:
        below = np.sort(self.absent).searchsorted
        ranks = (below(self.present, "left") + below(self.present, "right")) / 2
        return float((ranks * self.is_found).mean() / len(self.absent))

    @property
    def p_loc(self) -> float:
        return float(self.is_found.mean())

    def curve(self) -> tuple[Numbers, Numbers]:
        """False positives, and lesions found, as the threshold falls. Ties make one diagonal step."""
        thresholds = np.r_[np.inf, np.unique(np.r_[self.absent, self.present])[::-1]]
        false, found = (
            len(each) - np.sort(each).searchsorted(thresholds) for each in (self.absent, self.present[self.is_found])
        )
        return np.asarray(false / len(self.absent)), np.asarray(found / len(self.present))

    def up_to(self, false_fraction: float) -> tuple[float, float]:
        """The curve's height there (its lowest, where it is vertical), and the area under it so far."""
        false, found = self.curve()
        after = max(int(false.searchsorted(false_fraction - 1e-12)), 1)
        height = float(np.interp(false_fraction, false[after - 1 : after + 1], found[after - 1 : after + 1]))
        return height, float(np.trapezoid([*found[:after], height], [*false[:after], false_fraction]))


class CaseResampling:
    """The same draws serve every scheme, so that differences are paired. The two classes are drawn separately."""

    def __init__(
        self, absent_units: NDArray[np.int64], present_units: NDArray[np.int64], samples: int, rng: np.random.Generator
    ) -> None:
        """Cases that share a unit, such as a lesion site, are drawn together."""
        self._members = [(np.unique(units)[:, None] == units).astype(float) for units in (absent_units, present_units)]
        self._weights = []
        for members in self._members:
            times = rng.multinomial(len(members), np.full(len(members), 1 / len(members)), samples)
            self._weights.append(times / (times @ members.sum(axis=1))[:, None])

    def a_lroc(self, readings: Readings) -> Numbers:
        by_units = self._members[0] @ readings.successes() @ self._members[1].T
        return np.asarray(((self._weights[0] @ by_units) * self._weights[1]).sum(axis=1))

    def p_loc(self, readings: Readings) -> Numbers:
        return np.asarray(self._weights[1] @ (self._members[1] @ readings.is_found))


def fraction_found(distances: Numbers, radii: Numbers) -> Numbers:
    """From the distance between each mark and its lesion."""
    return np.asarray((distances <= radii[:, None]).mean(axis=1))
