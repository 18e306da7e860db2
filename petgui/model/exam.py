"""What is known of the subject and the tracer. It holds no name, ID or birth date."""

import math
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

import numpy as np
from numpy.typing import NDArray

# For each DICOM patient position, the scanner axis (1 = x, 2 = y, 3 = z) along patient L, P and S.
_SCANNER_AXES = {
    "HFS": (1, 2, -3),
    "HFP": (-1, -2, -3),
    "FFS": (-1, 2, 3),
    "FFP": (1, -2, 3),
    "HFDR": (-2, 1, -3),
    "HFDL": (2, -1, -3),
    "FFDR": (-2, -1, 3),
    "FFDL": (2, 1, 3),
}
_LYING = {"S": "supine", "P": "prone", "DR": "on the right side", "DL": "on the left side"}
PATIENT_POSITIONS = {
    code: f"{'Head' if code[0] == 'H' else 'Feet'} first, {_LYING[code[2:]]}" for code in _SCANNER_AXES
}
NUMBERED_POSITIONS = dict(enumerate(["FFP", "HFP", "FFS", "HFS", "FFDR", "HFDR", "FFDL", "HFDL"]))  # ECAT's order
UNKNOWN_DAY = date(1900, 1, 1)  # of times that came without a date


@dataclass(frozen=True)
class Exam:
    """None means unknown."""

    patient_position: str | None = None
    nuclide: str | None = None
    half_life_s: float | None = None
    branching_fraction: float | None = None
    dose_bq: float | None = None
    injection_time: datetime | None = None
    scan_time: datetime | None = None
    weight_kg: float | None = None
    height_m: float | None = None
    sex: str | None = None
    energy_window_kev: tuple[float, float] | None = None
    energy_resolution: float | None = None  # FWHM over 511 keV
    typed: frozenset[str] = frozenset()  # the fields that the user entered
    remarks: tuple[str, ...] = ()  # how stored values were interpreted

    def undated(self) -> Exam:
        """Its times keep their clocks and distances, but fall on no real day."""
        anchor = self.scan_time or self.injection_time
        shift = anchor.date() - UNKNOWN_DAY if anchor else timedelta()
        return replace(
            self,
            injection_time=self.injection_time and self.injection_time - shift,
            scan_time=self.scan_time and self.scan_time - shift,
        )


def known(value: float | None) -> float | None:
    """Writers put 0, -1 or NaN for a value that they do not know."""
    return value if value is not None and 0 < value < math.inf else None


def latest_before(clock: time, near: datetime) -> datetime:
    """Dates an injection. It may follow the start of a dynamic scan by a little, or else it was before midnight."""
    moment = datetime.combine(near.date(), clock)
    return moment - timedelta(days=moment > near + timedelta(hours=1))


def mean_decay_delay(length_s: float, half_life_s: float | None) -> timedelta:
    """From a frame's start until activity equals its mean over the frame: ln(L T / (1 - exp(-L T))) / L."""
    decay = math.log(2) * length_s / (half_life_s or math.inf)
    return timedelta(seconds=length_s * (math.log(decay / -math.expm1(-decay)) / decay if 1e-6 < decay < 1e6 else 0.5))


def scanner_to_patient(patient_position: str | None) -> NDArray[np.float64]:
    """The 4 x 4 matrix from scanner (x, y, z) to patient LPS.

    An unknown position gets STIR's coordinates, those of HFS. Its grids are marked as not oriented.
    """
    matrix = np.diag([0.0, 0.0, 0.0, 1.0])
    for row, axis in enumerate(_SCANNER_AXES[patient_position or "HFS"]):
        matrix[row, abs(axis) - 1] = np.sign(axis)
    return matrix
