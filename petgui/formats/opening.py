"""What the user can say about a file, where the file does not say it."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, time
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, Field

from petgui.formats.nuclides import Nuclide, with_nuclide_data
from petgui.formats.scanners import find_scanner
from petgui.formats.source import FileError
from petgui.model.exam import PATIENT_POSITIONS, UNKNOWN_DAY, Exam, latest_before
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.scanner import Scanner
from petgui.model.settings import Settings, ThreeNumbers, TwoNumbers, choices
from petgui.model.volume import Calibration, Series, Units, Volume

_MOMENT = re.compile(r"(?:(\d{4})[-/.](\d\d?)[-/.](\d\d?)[ T]+)?(\d\d?):(\d\d)(?::(\d\d))?")


def _day_and_time(text: str) -> tuple[date | None, time]:
    match = _MOMENT.fullmatch(text.strip())
    if not match:
        raise ValueError("give HH:MM or HH:MM:SS on the 24-hour clock, after YYYY-MM-DD if the day matters")
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
    return date(year, month, day) if match[1] else None, time(hour, minute, second)


def _check_moment(text: str) -> str:
    _day_and_time(text)
    return text


def _check_axes(text: str) -> str:
    if sorted("LRPASI".find(letter) // 2 for letter in text.upper()) != [0, 1, 2]:
        raise ValueError("give three letters, one each of L or R, P or A, and S or I")
    return text.upper()


Moment = Annotated[str, AfterValidator(_check_moment)]


class ScanOpening(Settings):
    scanner: str | None = Field(
        default=None,
        title="Scanner",
        description="In place of the file's own: a built-in name, a scanner file, or KEY=VALUE,... with its keys.",
    )
    series: str | None = Field(
        default=None,
        title="Series",
        description="Which of several things to open: its number in the list, or its name.",
    )
    patient_position: str | None = Field(
        default=None,
        title="Patient position",
        description="How the patient lay, where the file does not tell the sides.",
        json_schema_extra=choices({code.lower(): title for code, title in PATIENT_POSITIONS.items()}),
    )
    window_ns: float = Field(
        default=10, gt=0, le=1000, title="Coincidence window (ns)", description="Singles this close make a pair."
    )
    energy_kev: Annotated[tuple[float, float], TwoNumbers] | None = Field(
        default=None,
        title="Energy window (keV)",
        description="LOW,HIGH. GATE and LMF events are cut to it, and scatter is simulated for it.",
    )
    nuclide: Nuclide | None = Field(
        default=None, title="Nuclide", description="Such as F18, in place of the file's own."
    )

    def chosen_scanner(self) -> Scanner | None:
        return find_scanner(self.scanner) if self.scanner else None


class SuvSettings(Settings):
    """Each takes the place of the file's own value."""

    weight_kg: float | None = Field(default=None, ge=0.001, le=700, title="Weight (kg)", description="For SUV.")
    dose_mbq: float | None = Field(
        default=None, ge=0.001, le=1e5, title="Dose (MBq)", description="For SUV: the activity at the injection."
    )
    injection_time: Moment | None = Field(default=None, title="Injection time", description="[YYYY-MM-DD] HH:MM[:SS].")
    reference_time: Moment | None = Field(
        default=None,
        title="Corrected to",
        description="[YYYY-MM-DD] HH:MM[:SS]: when the decay-corrected values hold, usually the scan's start.",
    )
    half_life_s: float | None = Field(default=None, ge=1, le=1e9, title="Half-life (s)", description="F-18: 6586.2.")
    height_m: float | None = Field(
        default=None,
        ge=0.02,
        le=2.8,
        title="Height (m)",
        description="For SUL, and for images stored as another kind of SUV.",
    )
    sex: str | None = Field(
        default=None,
        title="Sex",
        description="For SUL, and for images stored as SUV by lean or ideal mass.",
        json_schema_extra=choices({"f": "Female", "m": "Male", "o": "Other"}),
    )

    def applied_to(self, volume: Volume) -> Volume:
        exam, calibration = volume.exam, volume.calibration or Calibration.of(volume.units)
        if self.reference_time:
            day, clock = _day_and_time(self.reference_time)
            known = [*calibration.references, exam.scan_time, exam.injection_time]
            day = day or next((moment.date() for moment in known if moment), UNKNOWN_DAY)
            references = (datetime.combine(day, clock),)
            calibration = replace(calibration, decay="START", references=references, basis="as entered")
        typed: dict[str, Any] = self.model_dump(include={"weight_kg", "half_life_s", "height_m"}, exclude_none=True)
        typed |= {"dose_bq": 1e6 * self.dose_mbq} if self.dose_mbq else {}
        typed |= {"sex": self.sex.upper()} if self.sex else {}
        if self.injection_time:
            day, clock = _day_and_time(self.injection_time)
            near = [*calibration.references, exam.scan_time or datetime.combine(UNKNOWN_DAY, clock)][0]
            typed["injection_time"] = datetime.combine(day, clock) if day else latest_before(clock, near)
        exam = replace(exam, **typed, typed=exam.typed | typed.keys())
        return replace(volume, exam=exam, calibration=calibration)


class ArraySettings(Settings):
    spacing_mm: Annotated[tuple[Annotated[float, Field(ge=0.001, le=1000)], ...], ThreeNumbers] | None = Field(
        default=None, title="Voxel size (mm)", description="X,Y,Z of a NumPy or HDF5 array."
    )
    array_order: str = Field(
        default="zyx",
        title="Order of the indices",
        description="Of an array.",
        json_schema_extra=choices({"zyx": "[frame,] z, y, x", "xyz": "x, y, z [, frame]"}),
    )
    axes: Annotated[str, AfterValidator(_check_axes)] | None = Field(
        default=None,
        title="x, y, z run toward",
        description="Such as LPS (left, posterior, superior) or RAI. Without it no side is marked.",
    )
    origin_mm: Annotated[tuple[float, float, float], ThreeNumbers] | None = Field(
        default=None, title="First voxel (mm)", description="X,Y,Z of an array's first voxel. By default it is centred."
    )
    units: str | None = Field(
        default=None,
        title="Units",
        description="Of an image that states none.",
        json_schema_extra=choices({units.lower(): units for units in get_args(Units)}),
    )


class OpenSettings(ArraySettings, SuvSettings, ScanOpening):
    def placed(self, exam: Exam) -> Exam:
        return replace(exam, patient_position=self.patient_position.upper()) if self.patient_position else exam

    def with_tracer(self, exam: Exam) -> Exam:
        if self.nuclide:
            exam = replace(exam, nuclide=self.nuclide, half_life_s=None, branching_fraction=None)
        return with_nuclide_data(replace(exam, energy_window_kev=self.energy_kev or exam.energy_window_kev))


class NeedsGeometry(FileError):
    """The file is sound, but cannot be placed until the user says more.

    `unplaced` reads it on a stand-in geometry, which is good for totals only.
    """

    def __init__(
        self,
        message: str,
        unplaced: Callable[[Progress], Scan | Volume | Series],
        measured: Scanner | None = None,
        is_raw: bool = False,
    ) -> None:
        super().__init__(message)
        self.unplaced, self.measured, self.is_raw = unplaced, measured, is_raw
