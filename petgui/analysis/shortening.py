"""What a shorter scan costs: liver noise, bias of the lesions' values, and detectability."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from petgui.analysis.measurable import Measurable
from petgui.analysis.measuring import measure
from petgui.analysis.pictures import Picture, slice_about
from petgui.model.errors import InputError
from petgui.model.packed import Record
from petgui.model.settings import AnyNumbers, Settings
from petgui.model.target import Target

BIASED = ("peak", "max", "mean")
MOST_DURATIONS = 12


class ShorterSettings(Settings):
    durations_s: Annotated[tuple[Annotated[float, Field(gt=0, le=1e6)], ...], AnyNumbers] | None = Field(
        default=None,
        title="Durations (s)",
        description="T,T,... for each bed. Raw data are cut to them, by default to 1/8, 1/4, 1/2 and 3/4. For images, "
        "those of each in turn, in place of their own.",
    )
    noise_percent: float = Field(
        default=15,
        gt=0,
        le=1000,
        title="Liver noise up to (%)",
        description="The SD between its voxels, over their mean.",
    )
    bias_percent: float = Field(
        default=10, gt=0, le=1000, title="Peak bias up to (%)", description="Of any lesion, against the longest scan."
    )
    least_area: float | None = Field(
        default=None, gt=0, le=1, title="LROC area at least", description="Of inserted lesions; for raw data only."
    )
    lesion_mm: float = Field(default=10, ge=0.2, le=100, title="Inserted lesions (mm)", description="Their diameter.")
    contrast: float = Field(default=3, gt=1, le=1000, title="Their contrast", description="Over their surroundings.")
    no_lesions: bool = Field(default=False, title="Insert no lesions", description="About three times as fast.")


class Duration(Record):
    seconds: float
    noise_percent: float
    bias_percent: dict[str, dict[str, float | None]]  # by lesion, and by peak, max and mean
    area: tuple[float, float] | None = None  # of the LROC curve, with its SD
    picture: Picture

    def worst_bias(self, quantity: str) -> float | None:
        return max(
            (bias for each in self.bias_percent.values() if (bias := each[quantity]) is not None), key=abs, default=None
        )

    def passes(self, settings: ShorterSettings) -> bool:
        is_seen = settings.least_area is None or (self.area is not None and self.area[0] >= settings.least_area)
        return (
            is_seen
            and self.noise_percent <= settings.noise_percent
            and abs(self.worst_bias("peak") or 0) <= settings.bias_percent
        )


class ShorterScan(Record):
    kind: str = "shorter-scan"
    settings: ShorterSettings
    units: str
    durations: list[Duration]  # from the shortest up
    top: float  # of the pictures' scale
    is_from_raw: bool
    protocol: dict[str, str]
    notes: list[str]

    @property
    def shortest_s(self) -> float | None:
        """That meets the limits, as all longer ones do."""
        failed = max((n for n, each in enumerate(self.durations) if not each.passes(self.settings)), default=-1)
        return next((each.seconds for each in self.durations[failed + 1 :]), None)

    def summary(self) -> dict[str, Any]:
        rows = [
            {
                "seconds": each.seconds,
                "liver_noise_percent": each.noise_percent,
                "bias_percent": each.bias_percent,
                "a_lroc": each.area and each.area[0],
                "a_lroc_sd": each.area and each.area[1],
                "meets_limits": each.passes(self.settings),
            }
            for each in self.durations
        ]
        return {"units": self.units, "shortest_s": self.shortest_s, "durations": rows}


def liver_of(targets: Sequence[Target]) -> Target:
    if (liver := next((each for each in targets if each.is_liver), None)) is None:
        raise InputError("Place a region in the liver, or in another even background, to measure the noise (--liver)")
    return liver


def compared(copies: dict[float, list[Measurable]], targets: Sequence[Target]) -> tuple[list[Duration], float]:
    """From the images at each duration, whose values are averaged. Also gives a top for the pictures' scale."""
    liver, lesions, longest = liver_of(targets), [each for each in targets if not each.is_liver], copies[max(copies)][0]
    grid, found = longest.image.grid, []

    def mean_values(exams: list[Measurable]) -> dict[str, list[float]]:
        return {
            lesion.name: np.mean(
                [[measure(e, lesion, False).values[q].value or np.nan for q in BIASED] for e in exams], axis=0
            ).tolist()
            for lesion in lesions
        }

    whole, level = mean_values([longest]), measure(longest, liver, False).values["mean"].value or 0
    if not level > 0:
        raise InputError("The liver region holds no activity")
    middle_mm = grid.position_mm((np.subtract(grid.shape_zyx, 1) / 2).tolist())
    width_mm = min(float(np.multiply(grid.shape_zyx, grid.spacing_mm_zyx)[1:].max()), 420)
    for seconds, exams in sorted(copies.items()):
        livers = [measure(exam, liver, False) for exam in exams]
        noise = np.sqrt(np.mean([each.spread**2 for each in livers])) / np.mean(
            [each.values["mean"].value or 0 for each in livers]
        )
        ratios = {name: np.divide(own, whole[name]) for name, own in mean_values(exams).items()}
        found.append(
            Duration(
                seconds=seconds,
                noise_percent=100 * float(noise),
                bias_percent={
                    name: {
                        q: 100 * (float(r) - 1) if np.isfinite(r) else None for q, r in zip(BIASED, own, strict=True)
                    }
                    for name, own in ratios.items()
                },
                picture=slice_about(
                    exams[0].image, (*middle_mm[:2], liver.centre_mm[2]), width_mm, livers[0].mask, pixels=200
                ),
            )
        )
    return found, 2.5 * level
