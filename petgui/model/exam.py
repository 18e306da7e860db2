"""What is known of the subject and the tracer. It holds no name, ID or birth date."""

from dataclasses import dataclass
from datetime import datetime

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
PATIENT_POSITIONS = tuple(_SCANNER_AXES)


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


def scanner_to_patient(patient_position: str | None) -> NDArray[np.float64]:
    """The 4 x 4 matrix from scanner (x, y, z) to patient LPS.

    An unknown position gets STIR's coordinates, those of HFS. Its grids are marked as not oriented.
    """
    matrix = np.diag([0.0, 0.0, 0.0, 1.0])
    for row, axis in enumerate(_SCANNER_AXES[patient_position or "HFS"]):
        matrix[row, abs(axis) - 1] = np.sign(axis)
    return matrix
