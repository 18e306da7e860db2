"""How replicates are made, whether they go into a run or into files."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from petgui.model.errors import InputError, SettingError
from petgui.model.layout import SinogramLayout
from petgui.model.scan import Scan
from petgui.model.scanner import Protocol
from petgui.model.settings import Seed, Settings, choices
from petgui.resampling.methods import RESAMPLINGS

USUAL_REPLICATES, USUAL_PIECES, MOST_PIECES, MOST_SCANS = 500, 10, 10_000, 50_000
LEAST_SCANS_FOR_SNP_BY_DEFAULT = 10

Replicates = Annotated[int, Field(ge=2, le=100_000)]
Pieces = Annotated[int, Field(ge=2, le=MOST_PIECES)]
SplitBy = Annotated[
    str,
    Field(
        title="Cut by",
        description="Random pieces are always equivalent. Time frames are only if nothing decayed or moved.",
        json_schema_extra=choices({"random": "Events at random", "time": "Time frames"}),
    ),
]


class ResamplingSettings(Settings):
    resample: str | None = Field(
        default=None,
        title="Resampling",
        description="How replicates are made. By default model, and snp from ten scans up.",
        json_schema_extra=choices({name: method.title for name, method in RESAMPLINGS.items()}),
    )
    replicates: Replicates | None = Field(
        default=None,
        title="Replicates",
        description=f"In all, so a larger number extends a run. By default {USUAL_REPLICATES}; "
        f"{USUAL_PIECES} for split; one per scan for repeats.",
    )
    seed: Seed = 0
    pieces: Pieces | None = Field(
        default=None,
        title="Cut into pieces",
        description="First cut one scan into this many. The result then shows the noise of a scan as short as a piece.",
    )
    split_by: SplitBy = "random"


def geometry_of(layout: SinogramLayout) -> SinogramLayout:
    """Without what does not move a line of response."""
    scanner = layout.scanner and replace(layout.scanner, name="", system_names=(), usual=Protocol())
    return replace(layout, scanner=scanner, tof_bins=1)


def _check_alike(scans: Sequence[Scan]) -> None:
    if not 1 <= len(scans) <= MOST_SCANS:
        raise InputError(f"This needs between 1 and {MOST_SCANS:,} scans, and there are {len(scans):,}")
    first = scans[0]
    for other in scans[1:]:
        if len(other.beds) != len(first.beds) or other.travel_mm != first.travel_mm:
            raise InputError(f"The scans differ in their bed positions: {first.name} and {other.name}")
        if geometry_of(other.layout) != geometry_of(first.layout):
            if other.layout.describe() == first.layout.describe():
                raise InputError(f"The scans differ in geometry or bed position: {first.name} and {other.name}")
            raise InputError(
                f"The scans differ in geometry. {first.name}: {first.layout.describe()}. "
                f"{other.name}: {other.layout.describe()}"
            )
        if other.exam.patient_position != first.exam.patient_position:
            raise InputError(
                f"The scans differ in geometry: the patient lay differently in {first.name} and {other.name}"
            )


def with_method[AnyResamplingSettings: ResamplingSettings](
    scans: Sequence[Scan], settings: AnyResamplingSettings, twins: int = 0, usual_replicates: int = USUAL_REPLICATES
) -> AnyResamplingSettings:
    """Fills in the resampling and the replicates, and refuses scans that they do not suit.

    `twins` is the number of simulated scans that stand in for the given one, if any do.
    """
    _check_alike(scans)
    pieces, is_split = settings.pieces, settings.resample == "split"
    if is_split:
        pieces = pieces or settings.replicates or USUAL_PIECES
        if pieces > MOST_PIECES:
            raise SettingError("replicates", f"a scan can be cut into {MOST_PIECES:,} pieces at most")
    if pieces and len(scans) > 1:
        raise SettingError("resample" if is_split else "pieces", f"one scan can be cut, and there are {len(scans)}")
    count = twins or pieces or len(scans)
    resample = settings.resample or ("snp" if count >= LEAST_SCANS_FOR_SNP_BY_DEFAULT else "model")
    if count < RESAMPLINGS[resample].least_scans:
        raise SettingError(
            "resample",
            f"{resample} needs at least two equivalent scans, and there is only one. Add more, cut this one into "
            "pieces, or choose a method for one scan",
        )
    is_one_each = resample in ("repeats", "split")
    replicates = settings.replicates or (count if is_one_each else usual_replicates)
    if is_one_each and replicates > count:
        raise SettingError("replicates", f"{resample} gives one for each scan, and there are only {count} scans")
    return settings.model_copy(update={"resample": resample, "replicates": replicates, "pieces": pieces})


def usual_label(settings: ResamplingSettings, scans: int) -> str:
    """The paper's name for the method, such as SNP10."""
    method, count = RESAMPLINGS[settings.resample or ""], settings.pieces or scans
    return method.abbreviation + (str(count) if count > 1 and settings.resample != "repeats" else "")
