"""The whole analysis of a reader study's ratings."""

from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from petgui.model.errors import InputError, SettingError
from petgui.model.ratings import Ratings
from petgui.model.settings import AnyNumbers, Settings, choices
from petgui.observers.lroc import Numbers, Readings
from petgui.observers.multireader import Crossed, Estimate, Test, case_covariance, mean_of_readers
from petgui.observers.uncrossed import check_pairs, u_statistics

SIMULATED = "These ratings are simulated: a script gave them, and not people."
U_STATISTICS = "u-statistics"
_MOST_TESTS = 2000  # modalities x readers


class AnalysisSettings(Settings):
    method: str = Field(
        default="jackknife",
        title="Method",
        description="How the cases' part of the error is found. Only U-statistics take a design that is not "
        "fully crossed.",
        json_schema_extra=choices(
            {
                "jackknife": "ORH, jackknife",
                "delong": "ORH, DeLong",
                "unbiased": "ORH, unbiased",
                U_STATISTICS: "U-statistics, for any design (iMRMC)",
            }
        ),
    )
    ignore_location: bool = Field(default=False, title="Ignore location", description="ROC areas from LROC ratings.")
    model_reader: str | None = Field(
        default=None,
        title="Reader who is a program",
        description="Its name, if there is one. The others are compared with it, and tested without it.",
    )
    false_fraction: float = Field(
        default=0.2, gt=0, le=1, title="Partial area up to", description="A false-positive fraction."
    )
    difference: float = Field(
        default=0.05, gt=0, le=1, title="Difference to detect", description="In area, for the size of a planned study."
    )
    power: float = Field(default=0.8, ge=0.1, le=0.999, title="Power", description="Of the planned study.")
    planned_readers: Annotated[tuple[Annotated[int, Field(ge=2, le=1000)], ...], AnyNumbers] = Field(
        default=(4, 5, 6, 8, 10), title="Planned readers", description="N,N,...: the cases needed are given for each."
    )


@dataclass(frozen=True, eq=False)
class Analysis:
    """Arrays are by (modality, reader). What the design does not allow is None or empty."""

    ratings: Ratings
    settings: AnalysisSettings
    readings: list[list[Readings | None]]
    modalities: list[Estimate]
    differences: dict[tuple[int, int], Estimate]
    notes: list[str]
    crossed: Crossed | None = None
    test: Test | None = None  # readers and cases random
    fixed_readers: Test | None = None
    anova: Test | None = None
    tukey: dict[tuple[int, int], Estimate] = field(default_factory=dict)
    over_model: list[Estimate] = field(default_factory=list)  # by modality
    sizes: dict[int, tuple[int | None, float]] = field(default_factory=dict)  # cases, and the power with the pilot's

    def by_reader(self, name: str) -> Numbers:
        """`a_lroc` or `p_loc`."""
        return np.array([[getattr(each, name) if each else np.nan for each in row] for row in self.readings])

    def summary(self) -> dict[str, Any]:
        names, readers, test, anova = self.ratings.modalities, self.ratings.readers, self.test, self.anova

        def pairs(estimates: dict[tuple[int, int], Estimate]) -> list[dict[str, Any]]:
            return [{"pair": [names[a], names[b]], **asdict(each)} for (a, b), each in estimates.items()]

        def of_reader(readings: Readings) -> dict[str, float]:
            height, area = readings.up_to(self.settings.false_fraction)
            found = {} if self.ratings.is_found is None else {"p_loc": readings.p_loc}
            return {"area": readings.a_lroc, **found, "partial_area": area, "curve_height": height}

        fixed = self.fixed_readers
        return {
            "kind": "ROC" if self.ratings.is_found is None else "LROC",
            "simulated": self.ratings.is_simulated,
            "figure_of_merit": {name: each.value for name, each in zip(names, self.modalities, strict=True)},
            "F": test and test.statistic,
            "ddf": test and test.ddf,
            "p": test and test.p,
            "anova": {"F": anova and anova.statistic, "p": anova and anova.p, "tukey": pairs(self.tukey)},
            "fixed_readers": {"chi_square": fixed and fixed.statistic * fixed.df, "p": fixed and fixed.p},
            "modalities": {name: asdict(each) for name, each in zip(names, self.modalities, strict=True)},
            "differences": pairs(self.differences),
            "components": self.crossed.components() if self.crossed and test else None,
            "over_model": {name: asdict(each) for name, each in zip(names, self.over_model, strict=False)},
            "readers": {
                name: {reader: of_reader(each) for reader, each in zip(readers, row, strict=True) if each}
                for name, row in zip(names, self.readings, strict=True)
            },
            "cases_needed": {str(count): cases for count, (cases, _) in self.sizes.items()},
        }


def readings_of(ratings: Ratings) -> list[list[Readings | None]]:
    """Of the cases that were read. None unless they are of both kinds."""

    def one(modality: int, reader: int) -> Readings | None:
        rating = ratings.rating[modality, reader]
        absent, present = (np.isfinite(rating) & kind for kind in (~ratings.is_present, ratings.is_present))
        is_found = present if ratings.is_found is None else ratings.is_found[modality, reader]
        return Readings(rating[absent], rating[present], is_found[present]) if absent.any() and present.any() else None

    return [
        [one(modality, reader) for reader in range(len(ratings.readers))] for modality in range(len(ratings.modalities))
    ]


def _check(ratings: Ratings, settings: AnalysisSettings) -> None:
    present, absent = int(ratings.is_present.sum()), int((~ratings.is_present).sum())
    if not (present and absent):
        kind = "with" if present else "without"
        raise InputError(
            f"the cases are of one class only: all {present + absent} are {kind} a lesion. An area needs both"
        )
    if min(present, absent) < 2:
        raise InputError(f"it has {present} cases with a lesion and {absent} without, and an error needs two of each")
    if ratings.rating[..., 0].size > _MOST_TESTS:
        raise InputError(f"it has more than {_MOST_TESTS:,} pairs of a modality and a reader. Are the columns swapped?")
    missing = np.argwhere(np.isnan(ratings.rating))
    if len(missing) and settings.method != U_STATISTICS:
        modality, reader, case = missing[0]
        raise InputError(
            f"the design is not fully crossed: {len(missing):,} of {ratings.rating.size:,} ratings are missing, the "
            f"first of reader {ratings.readers[reader]}, case {ratings.cases[case]}, modality "
            f"{ratings.modalities[modality]}. Add them or, if that was planned, analyse by U-statistics "
            f"(--method {U_STATISTICS})"
        )
    if settings.method == "unbiased":
        check_pairs(ratings)


def _without_model(ratings: Ratings, settings: AnalysisSettings) -> tuple[Ratings, list[Estimate]]:
    """And by how much the readers' mean area lies above the model's."""
    if settings.model_reader not in ratings.readers or len(ratings.readers) < 2 or np.isnan(ratings.rating).any():
        readers = ", ".join(ratings.readers[:20])
        raise SettingError("model_reader", f"it must be one of several readers of a fully crossed study: {readers}")
    is_person, gains = np.array(ratings.readers) != settings.model_reader, []
    contrast = np.eye(len(is_person))[is_person] - ~is_person
    for row in readings_of(ratings):
        readings = list(filter(None, row))
        covariance = case_covariance(readings, settings.method.replace(U_STATISTICS, "unbiased"))
        gains.append(mean_of_readers(contrast @ [each.a_lroc for each in readings], contrast @ covariance @ contrast.T))
    people = tuple(reader for reader in ratings.readers if reader != settings.model_reader)
    is_found = None if ratings.is_found is None else ratings.is_found[:, is_person]
    return replace(ratings, readers=people, rating=ratings.rating[:, is_person], is_found=is_found), gains


def analyse(ratings: Ratings, settings: AnalysisSettings) -> Analysis:
    _check(ratings, settings)
    ratings, gains = replace(ratings, is_found=None) if settings.ignore_location else ratings, list[Estimate]()
    if settings.model_reader is not None:
        ratings, gains = _without_model(ratings, settings)
    readings, notes, (modalities, readers, cases) = (
        readings_of(ratings),
        [SIMULATED] * ratings.is_simulated,
        ratings.rating.shape,
    )
    if modalities == 1:
        notes.append("There is only one modality, so there is no difference to test.")
    if settings.method == U_STATISTICS:
        each, differences = u_statistics(ratings)
        gap = differences.get((0, 1)) if modalities == 2 else None
        test = Test((gap.value / gap.se) ** 2, 1, gap.df, gap.p or 0.0) if gap and gap.se else None
        return Analysis(ratings, settings, readings, each, differences, notes, test=test, over_model=gains)
    flat = [each for row in readings for each in row if each]
    areas = np.reshape([each.a_lroc for each in flat], (modalities, readers))
    crossed = Crossed(areas, case_covariance(flat, settings.method).reshape(areas.shape * 2))
    each = [mean_of_readers(areas[n], crossed.covariance[n, :, n]) for n in range(modalities)]
    found = Analysis(
        ratings, settings, readings, each, crossed.differences(readers > 1), notes, crossed, over_model=gains
    )
    if readers == 1:
        notes.append(
            "There is only one reader, so readers cannot be taken as random. The results hold for this reader alone: "
            "a test for readers in general needs at least two."
        )
        return replace(found, fixed_readers=crossed.test(readers_random=False))
    found = replace(found, test=crossed.test(), fixed_readers=crossed.test(readers_random=False))
    if modalities > 1 and not found.test:
        notes.append("The modalities differ by the same amount for every reader and case, so there is nothing to test.")
    sizes = {
        count: (
            crossed.cases_for(cases, count, settings.difference, settings.power),
            float(crossed.power(cases, count, cases, settings.difference)),
        )
        for count in settings.planned_readers * bool(found.test)
    }
    return replace(found, anova=crossed.test(cases_random=False), tukey=crossed.tukey(), sizes=sizes)
