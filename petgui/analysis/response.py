"""Is the change between two exams real? Test-retest variation decides, and counting noise stands beside it."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from petgui.analysis.findings import ExamSettings, Findings
from petgui.analysis.measurable import Measurable
from petgui.analysis.measuring import Value, measure, t_quantile
from petgui.model.errors import InputError
from petgui.model.packed import Record
from petgui.model.target import Target
from petgui.model.volume import Position

USUAL_BAND = 25.0, 33.0
BAND_SOURCE = "Lodge, J Nucl Med 2017;58:523"
_PERCIST_PERCENT, _PERCIST_SUL, _PERCIST_TLG_PERCENT = 30, 0.8, 75
_MOST_UPTAKE_MIN, _MOST_SHARE, _MOST_LIVER_SUL = 15, 0.2, 0.3
_ROUNDING = 1e-4  # in percent


class FollowUpSettings(ExamSettings):
    fall_percent: float = Field(
        default=USUAL_BAND[0],
        gt=0,
        lt=100,
        title="A real fall is over (%)",
        description=f"By default from {BAND_SOURCE}.",
    )
    rise_percent: float = Field(
        default=USUAL_BAND[1],
        gt=0,
        le=1000,
        title="A real rise is over (%)",
        description=f"By default from {BAND_SOURCE}.",
    )
    search_mm: float = Field(
        default=15,
        ge=0,
        le=100,
        title="Re-centre within (mm)",
        description="A copied region moves to the peak this near.",
    )
    new_lesions: bool = Field(
        default=False, title="There are new lesions", description="By PERCIST that is progression."
    )
    same_patient: bool = Field(default=False, title="It is the same patient", description="Although the IDs differ.")

    def band_words(self) -> str:
        source = BAND_SOURCE if (self.fall_percent, self.rise_percent) == USUAL_BAND else "as entered"
        return f"−{self.fall_percent:g}% to +{self.rise_percent:g}% ({source})"


class Change(Record):
    percent: float
    noise_percent: float | None  # half the 95% interval from counting noise

    @classmethod
    def between(cls, before: Value, after: Value) -> Change | None:
        """With Welch's degrees of freedom."""
        if not before.value or before.value < 0 or after.value is None:
            return None
        ratio = after.value / before.value
        if before.sd is None or after.sd is None or not (before.df and after.df):
            return cls(percent=100 * (ratio - 1), noise_percent=None)
        parts = (ratio * before.sd / before.value) ** 2, (after.sd / before.value) ** 2
        df = sum(parts) ** 2 / (parts[0] ** 2 / before.df + parts[1] ** 2 / after.df) if any(parts) else 1
        return cls(percent=100 * (ratio - 1), noise_percent=100 * t_quantile(df) * math.sqrt(sum(parts)))

    def verdict(self, settings: FollowUpSettings) -> str:
        if -settings.fall_percent - _ROUNDING <= self.percent <= settings.rise_percent + _ROUNDING:
            return "within test-retest variation"
        is_noise = self.noise_percent is not None and abs(self.percent) <= self.noise_percent
        return "beyond test-retest variation" + ", yet within counting noise" * is_noise

    def sentence(self, name: str, settings: FollowUpSettings) -> str:
        verb = (
            "is unchanged"
            if abs(self.percent) < 0.5
            else f"{'fell' if self.percent < 0 else 'rose'} {abs(self.percent):.0f}%"
        )
        noise = (
            ""
            if self.noise_percent is None
            else f" (counting noise ±{self.noise_percent:.{int(self.noise_percent < 1)}f}%)"
        )
        return f"{name} {verb}: {self.verdict(settings)}{noise}"


class FollowUp(Record):
    """The two exams have the same targets, in the same order."""

    kind: str = "follow-up"
    settings: FollowUpSettings
    baseline: Findings
    later: Findings
    link: str  # how the exams were aligned, in words
    days: float | None  # between them

    @property
    def shares(self) -> tuple[float, float]:
        """That turn SUV into what is compared."""
        before, after = self.baseline.lean_share, self.later.lean_share
        return (before, after) if before and after else (1.0, 1.0)

    @property
    def scale_name(self) -> str:
        return "SUL" if self.baseline.lean_share and self.later.lean_share else "SUV"

    def pairs(self, quantity: str = "peak") -> list[tuple[str, Value, Value, Change | None]]:
        """Of each lesion."""
        shares = (1.0, 1.0) if quantity == "volume_ml" else self.shares
        found = [
            (a.target.name, a.values[quantity].scaled(shares[0]), b.values[quantity].scaled(shares[1]))
            for a, b in zip(self.baseline.lesions, self.later.lesions, strict=True)
        ]
        return [(name, before, after, Change.between(before, after)) for name, before, after in found]

    def sentences(self) -> list[str]:
        return [
            f"{name}: "
            f"{change.sentence(f'{self.scale_name}peak', self.settings) if change else 'its peak cannot be compared'}."
            for name, _, _, change in self.pairs()
        ]

    def _liver_means(self) -> list[float]:
        livers = [each.liver for each in (self.baseline, self.later)]
        return [
            share * (liver.values["mean"].value or 0) for liver, share in zip(livers, self.shares, strict=True) if liver
        ]

    def percist(self) -> tuple[str | None, str]:
        """The category, and the reason. It compares each exam's hottest lesion."""
        if self.settings.new_lesions:
            return "progressive metabolic disease", "there are new lesions"
        peaks = [(a.value, b.value) for _, a, b, change in self.pairs() if change and a.value and b.value is not None]
        if self.scale_name != "SUL" or not peaks:
            return None, "it needs SULpeak in both exams, and so weight, height and sex"
        (before, after), livers = map(max, zip(*peaks, strict=True)), self._liver_means()
        if self.baseline.liver and before < (
            least := 1.5 * livers[0] + 2 * self.shares[0] * self.baseline.liver.spread
        ):
            return (
                None,
                f"no baseline lesion is measurable: SULpeak {before:.2f} is under 1.5 × liver + 2 SD, {least:.2f}",
            )
        percent, reason = 100 * (after / before - 1), f"the hottest SULpeak went from {before:.2f} to {after:.2f}"
        is_large = abs(percent) >= _PERCIST_PERCENT - _ROUNDING and abs(after - before) >= _PERCIST_SUL
        pairs = zip(self.baseline.lesions, self.pairs("tlg"), strict=True)
        tlgs = np.sum([(0, 0), *((a.value, b.value) for each, (_, a, b, _) in pairs if each.target.percent)], axis=0)
        if livers and after < livers[-1]:
            return (
                "complete metabolic response, if the lesions look like their surroundings",
                f"{reason}, below the liver",
            )
        if is_large:
            return "progressive metabolic disease" if percent > 0 else "partial metabolic response", reason
        if percent >= 0 and tlgs[1] > (1 + _PERCIST_TLG_PERCENT / 100) * tlgs[0]:
            return "progressive metabolic disease", f"total lesion glycolysis rose {tlgs[1] / tlgs[0] - 1:.0%}"
        return "stable metabolic disease", reason

    def flags(self) -> list[str]:
        """What makes the exams less comparable."""
        a, b, livers = self.baseline, self.later, self._liver_means()
        found = ["The later exam is dated before the baseline."] * bool(self.days and self.days < 0)
        for name, before, after, units, most in [
            ("uptake time", a.uptake_min, b.uptake_min, "min", _MOST_UPTAKE_MIN),
            ("dose", a.dose_mbq, b.dose_mbq, "MBq", _MOST_SHARE * (a.dose_mbq or 0)),
            ("frame length", a.frame_s, b.frame_s, "s", _MOST_SHARE * (a.frame_s or 0)),
        ]:
            if before is None or after is None:
                which = "both exams" if before == after else "the baseline" if before is None else "the later exam"
                found.append(f"The {name} of {which} is unknown.")
            elif abs(after - before) > most:
                found.append(f"The {name} differs: {before:.0f} and {after:.0f} {units}.")
        found += [
            f"The protocol differs in its {key.lower()}: {a.protocol[key]}, and {b.protocol[key]}."
            for key in a.protocol
            if a.protocol[key].casefold() != b.protocol.get(key, a.protocol[key]).casefold()
        ]
        if not livers:
            found.append(
                "No liver region is placed, so neither the liver's level nor PERCIST's measurability is checked."
            )
        elif abs(livers[1] - livers[0]) > min(_MOST_SHARE * max(livers), _MOST_LIVER_SUL):
            found.append(f"The liver's level differs: {self.scale_name} {livers[0]:.2f} and {livers[1]:.2f}.")
        return found

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self.flags(), *self.baseline.notes, *self.later.notes]))

    def summary(self) -> dict[str, Any]:
        category, reason = self.percist()
        changes = [
            {
                "name": name,
                "baseline": before.summary(),
                "later": after.summary(),
                "change_percent": change and change.percent,
                "counting_noise_percent": change and change.noise_percent,
                "verdict": change and change.verdict(self.settings),
            }
            for name, before, after, change in self.pairs()
        ]
        return {
            "quantity": f"{self.scale_name}peak",
            "changes": changes,
            "percist": {"category": category, "reason": reason},
            "flags": self.flags(),
            "baseline": self.baseline.summary(),
            "later": self.later.summary(),
        }


def ids_differ(baseline: Measurable, later: Measurable) -> bool:
    known = {each.stored.subject.identifier.strip() for each in (baseline, later) if each.stored.subject} - {""}
    return len(known) > 1


def check_comparable(baseline: Measurable, later: Measurable, settings: FollowUpSettings) -> None:
    if ids_differ(baseline, later) and not settings.same_patient:
        raise InputError(
            "The two exams have different patient IDs. If it is the same patient, confirm that (--same-patient)"
        )
    for name, exam in [("baseline", baseline), ("later exam", later)]:
        if exam.stored.stated_units != "SUV":
            raise InputError(f"The {name} cannot be compared. {' '.join(exam.notes[:1]).removesuffix('.')}")


def days_between(baseline: Measurable, later: Measurable) -> float | None:
    first, second = (each.stored.exam.scan_time for each in (baseline, later))
    return (second - first).total_seconds() / 86400 if first and second and min(first, second).year > 1900 else None


def copied(
    target: Target, baseline: Measurable, later: Measurable, matrix: NDArray[np.float64], search_mm: float
) -> Target:
    """A lesion's region lies about the later peak as it lay about the baseline's. The liver's is only carried over."""
    if target.is_liver:
        return target.moved(_mapped(matrix, target.centre_mm) - target.centre_mm)
    peak_mm, grid = measure(baseline, target, False).peak_mm, later.image.grid
    there_mm = _mapped(matrix, peak_mm).tolist()
    if not grid.contains(there_mm):
        raise InputError(f"{target.name} lies outside the later exam")
    there_mm = grid.position_mm(grid.nearest_index(there_mm))
    before, after = _summit(baseline, peak_mm, search_mm), _summit(later, there_mm, search_mm)
    return target.moved(np.subtract(after, before) if before and after else np.subtract(there_mm, peak_mm))


def _mapped(matrix: NDArray[np.float64], position_mm: ArrayLike) -> NDArray[np.float64]:
    return np.asarray((matrix @ np.r_[position_mm, 1])[:3])


def _summit(exam: Measurable, near_mm: Position, search_mm: float) -> Position | None:
    """None on the rim of the search, where it is the slope of something else, such as a vanished lesion's neighbour."""
    inner_mm = search_mm - min(exam.image.grid.spacing_mm_zyx)
    found = measure(exam, Target.sphere("searched", near_mm, 2 * search_mm), False).peak_mm if inner_mm > 0 else None
    return found if found and math.dist(found, near_mm) <= inner_mm else None
