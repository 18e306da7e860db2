"""Which runs of a study are compared, and where."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from petgui.model.errors import InputError, SettingError
from petgui.model.region import Region
from petgui.model.settings import Names, Settings, as_text, numbers
from petgui.study.comparison import Comparison, compare
from petgui.study.folder import Study
from petgui.study.run import Maps
from petgui.study.view import USUAL_THRESHOLD_PERCENT, View, saved_regions


class RegionSettings(Settings):
    sphere: Annotated[tuple[float, ...], numbers((4,), "X,Y,Z,DIAMETER")] | None = Field(
        default=None, title="Sphere (mm)", description="X,Y,Z,DIAMETER in LPS mm."
    )
    circle: Annotated[tuple[float, ...], numbers((5,), "X,Y,Z,DIAMETER,LENGTH")] | None = Field(
        default=None, title="Circle (mm)", description="X,Y,Z,DIAMETER,LENGTH: in the transaxial slices."
    )
    box: Annotated[tuple[float, ...], numbers((6,), "X,Y,Z and the three sides")] | None = Field(
        default=None, title="Box (mm)", description="X,Y,Z of its centre, then its sides along x, y and z."
    )
    region: str | None = Field(default=None, title="Region", description="The name of one that the study holds.")
    threshold_percent: float | None = Field(
        default=None,
        ge=0,
        lt=100,
        title="Threshold (%)",
        description="Of the reference's maximum, within --sphere or everywhere. "
        f"Without a region it is {USUAL_THRESHOLD_PERCENT:g}.",
    )
    pool_planes: bool = Field(
        default=False,
        title="Pool planes",
        description="Average mean and variance over the region's planes. Right only if the object is the same in each.",
    )
    whole_planes: bool = Field(
        default=False,
        title="Test whole planes",
        description="Run the tests on every nonzero voxel of the region's planes, as the paper does.",
    )

    def region_in(self, study: Study | None) -> Region:
        given = [name for name in ("sphere", "circle", "box", "region") if getattr(self, name) is not None]
        if self.threshold_percent is not None and given not in ([], ["sphere"]):
            given.append("threshold_percent")
        if len(given) > 1:
            raise SettingError(given[1], f"give one region, and there is a {given[0]} already")
        if self.region is not None:
            regions = {region.name: region for region in saved_regions(study)} if study else {}
            if self.region not in regions:
                raise SettingError("region", f"the study's regions are: {', '.join(regions) or 'none'}")
            return regions[self.region]
        if not given:
            return Region.above(USUAL_THRESHOLD_PERCENT if self.threshold_percent is None else self.threshold_percent)
        values = getattr(self, given[0])
        shape = {"shape": "threshold", "percent": self.threshold_percent}
        try:
            return Region(
                name=f"{given[0].capitalize()} at {as_text(values[:3])} mm",
                centre_mm=values[:3],
                size_mm=values[3:],
                **{"shape": given[0]} if self.threshold_percent is None else shape,
            )
        except SettingError as error:
            raise SettingError(given[0], f"its {error.setting.removesuffix('_mm')} {error.cause}") from None


class CompareSettings(RegionSettings):
    runs: Names | None = Field(
        default=None, title="Runs", description="NAME,NAME: by default all that are in the reference's group."
    )


def compare_in_study(study: Study, reference: str, settings: CompareSettings) -> Comparison:
    first, region = study.run(reference), settings.region_in(study)
    if settings.runs is None:
        others = [run for run in study.runs() if run.record.role.group == first.record.role.group]
    else:
        others = [study.run(label) for label in dict.fromkeys(settings.runs)]
    runs = [first, *(run for run in others if run.folder != first.folder)]
    return compare([run.maps() for run in runs], region, settings.pool_planes, settings.whole_planes)


def with_reference_first(runs: Sequence[Maps], view: View) -> list[Maps]:
    """The one that the user chose, or else repeated scans, or else the oldest."""
    by_key = {run.run.folder.name: run for run in runs}
    chosen = [by_key[key] for key in view.references if key in by_key]
    reference = [*chosen, *(run for run in runs if run.record.settings["resample"] == "repeats"), *runs][0]
    return [reference, *(run for run in runs if run is not reference)]


def compare_as_viewed(runs: Sequence[Maps], view: View, region: Region) -> tuple[list[Comparison], list[str]]:
    """One comparison for each group of runs, and what kept any group from having one."""
    groups: dict[str | None, list[Maps]] = {}
    for run in runs:
        if run.replicates > 1:
            groups.setdefault(run.record.role.group, []).append(run)
    comparisons, problems = [], []
    for members in (members for members in groups.values() if len(members) > 1):
        try:
            ordered = with_reference_first(members, view)
            comparisons.append(compare(ordered, region, view.pools_planes, view.tests_whole_planes))
        except InputError as error:
            problems.append(str(error))
    return comparisons, problems
