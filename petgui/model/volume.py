"""Images. Arrays are (z, y, x); positions are DICOM patient coordinates (L, P, S) in mm."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from petgui.model.errors import InputError
from petgui.model.exam import UNKNOWN_DAY, Exam, scanner_to_patient

MAX_VOXELS = 2**30
UNORIENTED = "orientation unknown"  # marks our files whose axes say nothing about the patient's sides

Units = Literal["Bq/ml", "SUV", "HU", "1/cm", "arbitrary"]
Index = tuple[int, int, int]
Position = tuple[float, float, float]
Box = tuple[slice, ...]  # of indices (z, y, x)


_BQ_PER_ML = {"bq/ml": 1.0, "kbq/ml": 1e3, "nci/ml": 37.0, "uci/ml": 37e3}


def units_and_factor(text: str) -> tuple[Units, float]:
    """The units that a file's text names, and what takes its values there."""
    spelt = re.sub(r"/(cc|cm\^?3)$", "/ml", text.strip().lower().replace(" ", "")).replace("bqml", "bq/ml")
    if text.strip().startswith("MBq/") and spelt == "mbq/ml":
        return "Bq/ml", 1e6
    if spelt in _BQ_PER_ML:
        return "Bq/ml", _BQ_PER_ML[spelt]
    units: Units = next((units for units in get_args(Units) if units.lower() == spelt.removesuffix("bw")), "arbitrary")
    return units, 1.0


def check_image_size(shape: Sequence[int]) -> None:
    if min(shape) < 1 or math.prod(shape) > MAX_VOXELS:
        size = " x ".join(map(str, shape))
        raise InputError(f"an image of {size} voxels is impossible: the limit is {MAX_VOXELS:,} voxels")


def _transformed(rows: Sequence[Sequence[float]], point: Sequence[float]) -> list[float]:
    """Without NumPy, which is slow for one point: a repaint makes hundreds of these calls."""
    return [float(row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3]) + 0.0 for row in rows[:3]]


@dataclass(frozen=True)
class Grid:
    """Where voxels lie. The affine takes the index (x, y, z, 1) to the voxel's centre."""

    shape_zyx: Index
    affine_rows: tuple[tuple[float, ...], ...]
    oriented: bool = True  # False if the source does not say how the patient lay
    # STIR puts the middle of the scanner at the middle of an image, whatever its length.
    scanner_centre_z_mm: float | None = None

    @classmethod
    def of(
        cls, shape_zyx: Sequence[int], affine: ArrayLike, oriented: bool = True, centre_z_mm: float | None = None
    ) -> Grid:
        check_image_size(shape_zyx)
        matrix = np.asarray(affine, float)
        if not np.isfinite(matrix).all() or abs(matrix).max() > 1e6 or abs(np.linalg.det(matrix[:3, :3])) < 1e-12:
            raise InputError("its voxel sizes or position are zero or impossible")
        nz, ny, nx = map(int, shape_zyx)
        return cls((nz, ny, nx), tuple(map(tuple, (matrix + 0.0).tolist())), oriented, centre_z_mm)

    @property
    def affine(self) -> NDArray[np.float64]:
        return np.array(self.affine_rows)

    @property
    def size(self) -> int:
        return math.prod(self.shape_zyx)

    @cached_property
    def spacing_mm_zyx(self) -> Position:
        dx, dy, dz = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        return dz, dy, dx

    def position_mm(self, index_zyx: Sequence[float]) -> Position:
        x, y, z = _transformed(self.affine_rows, index_zyx[::-1])
        return x, y, z

    def nearest_index(self, position_mm: Sequence[float]) -> Index:
        """The voxel at a position, or the closest one if the position is outside."""
        z, y, x = (
            min(max(at, 0), count - 1) for at, count in zip(self._index(position_mm), self.shape_zyx, strict=True)
        )
        return z, y, x

    def contains(self, position_mm: Sequence[float]) -> bool:
        return tuple(self._index(position_mm)) == self.nearest_index(position_mm)

    @cached_property
    def _inverse_rows(self) -> list[list[float]]:
        rows: list[list[float]] = np.linalg.inv(self.affine).tolist()
        return rows

    def _index(self, position_mm: Sequence[float]) -> list[int]:
        return [round(at) for at in _transformed(self._inverse_rows, position_mm)[::-1]]

    def cut(self, box: Box) -> Grid:
        affine = self.affine
        affine[:3, 3] = self.position_mm([part.start for part in box])
        return Grid.of([part.stop - part.start for part in box], affine, self.oriented)

    def describe_extent(self) -> str:
        corners_mm = [self.position_mm([count * end - 0.5 for count in self.shape_zyx]) for end in (0, 1)]
        return (
            ", ".join(f"{axis} {a:.0f} to {b:.0f}" for axis, a, b in zip("xyz", *np.sort(corners_mm, 0), strict=True))
            + " mm (LPS)"
        )

    def matches(self, other: Grid) -> bool:
        return self.shape_zyx == other.shape_zyx and np.allclose(self.affine, other.affine, atol=1e-3)

    def describe(self) -> str:
        counts = " x ".join(map(str, self.shape_zyx[::-1]))
        return f"{counts} voxels of {' x '.join(f'{mm:.4g}' for mm in self.spacing_mm_zyx[::-1])} mm"


def grid_in_scanner(
    shape_zyx: Sequence[int], spacing_mm_xyz: Sequence[float], patient_position: str | None, oriented: bool
) -> Grid:
    """For files that give no position: centred across the scanner, from z = 0."""
    if not all(step_mm > 0 for step_mm in spacing_mm_xyz):
        raise InputError("its voxel sizes are zero or impossible")
    affine = np.diag([*np.minimum(spacing_mm_xyz, 1e9), 1.0])
    affine[:2, 3] = -(np.array(shape_zyx[:0:-1]) - 1) / 2 * affine.diagonal()[:2]
    return Grid.of(shape_zyx, scanner_to_patient(patient_position) @ affine, oriented)


@dataclass(frozen=True)
class Turn:
    """Reorders and flips the axes of a grid. `grid` is the result."""

    grid: Grid
    axes: Index  # the original array axis behind each new one
    is_flipped: tuple[bool, ...]

    def apply[Value: np.generic](self, values: NDArray[Value]) -> NDArray[Value]:
        return np.flip(values.transpose(self.axes), tuple(axis for axis in range(3) if self.is_flipped[axis]))


def upright(grid: Grid) -> Turn:
    """Makes the indices x, y and z rise as nearly as they can along the first, second and third coordinate."""
    affine = grid.affine
    directions = abs(affine[:3, :3]) / grid.spacing_mm_zyx[::-1]
    columns = max(permutations(range(3)), key=lambda order: directions[(0, 1, 2), order].sum())
    turned, counts = affine[:, [*columns, 3]], [grid.shape_zyx[2 - column] for column in columns]
    is_flipped = [bool(turned[axis, axis] < 0) for axis in range(3)]
    for axis in np.flatnonzero(is_flipped):
        turned[:, 3] += turned[:, axis] * (counts[axis] - 1)
        turned[:, axis] *= -1
    axes = 2 - columns[2], 2 - columns[1], 2 - columns[0]
    return Turn(Grid.of(counts[::-1], turned, grid.oriented), axes, tuple(is_flipped[::-1]))


@dataclass(frozen=True)
class Calibration:
    """What is needed, beside the `Exam`, to turn a PET image's values into SUV."""

    measure: str | None  # of values x factor: BQML, or one of DICOM's SUV types, such as BW
    factor: float = 1.0
    stored_units: str = ""  # as the file calls them
    is_attenuation_corrected: bool = True
    decay: str | None = None  # DICOM's START, ADMIN or NONE
    references: tuple[datetime, ...] = ()  # at which the values hold: one time, or one for each slice
    basis: str = ""  # in words, where the references came from

    @classmethod
    def of(cls, units: Units, reference: datetime | None = None) -> Calibration:
        plain = cls({"Bq/ml": "BQML", "SUV": "BW"}.get(units), stored_units=units)
        return replace(plain, decay="START", references=(reference,), basis="as in the header") if reference else plain


@dataclass(frozen=True, repr=False)
class Subject:
    """Who it is. For the screen only: nothing stores it, unless the user asks for DICOM with identity."""

    name: str = ""
    identifier: str = ""
    birth_date: str = ""
    accession: str = ""
    study_uid: str = ""

    def describe(self) -> str:
        return ", ".join(dict.fromkeys(filter(None, [" ".join(self.name.replace("^", " ").split()), self.identifier])))


@dataclass(frozen=True, eq=False)
class Volume:
    values: NDArray[np.float32]
    grid: Grid
    units: Units = "arbitrary"
    exam: Exam = field(default_factory=Exam)
    sources: tuple[Path, ...] = ()  # files that it came from, which must never be written to
    calibration: Calibration | None = None  # None if the units say it all
    duration_s: float | None = None
    slice_times: tuple[tuple[datetime, float], ...] = ()  # the start and seconds of each slice's bed, if known
    protocol: Mapping[str, str] = field(default_factory=dict)  # scanner and reconstruction, in words
    kvp: float | None = None  # of a CT
    corrections: tuple[str, ...] = ()  # in words, those that we applied
    frame_of_reference: str | None = None  # DICOM's UID: images that share it share their coordinates
    subject: Subject | None = None
    name: str = ""  # of its file or series, and so for the screen only
    opened_with: Mapping[str, Any] = field(default_factory=dict)  # with the first source, opens it again

    @property
    def volumes(self) -> tuple[Volume, ...]:
        return (self,)

    @property
    def stated_units(self) -> str:
        """Plain SUV is by body weight, so any other kind must not pass for it."""
        measure = self.calibration and self.calibration.measure
        return f"SUV ({measure})" if self.units == "SUV" and measure not in (None, "BW") else self.units

    def changed(self, change: Callable[[Volume], Volume]) -> Volume:
        return change(self)


@dataclass(frozen=True, eq=False)
class Series:
    """Volumes on one grid. `frames_s` holds each one's start and end, where they are known."""

    volumes: tuple[Volume, ...]
    frames_s: tuple[tuple[float, float], ...] | None = None

    @property
    def sources(self) -> tuple[Path, ...]:
        return self.volumes[0].sources

    def changed(self, change: Callable[[Volume], Volume]) -> Series:
        return replace(self, volumes=tuple(map(change, self.volumes)))


def _timed(volume: Volume, start_s: float, end_s: float) -> Volume:
    start = (volume.exam.scan_time or datetime.combine(UNKNOWN_DAY, time())) + timedelta(
        seconds=np.clip(start_s, -1e8, 1e8)
    )
    own = ((start, end_s - start_s),) * volume.grid.shape_zyx[0] if end_s > start_s else ()
    return replace(volume, duration_s=end_s - start_s or None, slice_times=volume.slice_times or own)


def image_of_frames(volumes: Sequence[Volume], frames_s: Sequence[tuple[float, float] | None] = ()) -> Volume | Series:
    """Times count only if every frame has them."""
    times = tuple(each for each in frames_s if each and all(map(math.isfinite, each)))
    if len(times) == len(volumes):
        volumes = [_timed(each, *frame_s) for each, frame_s in zip(volumes, times, strict=True)]
    return volumes[0] if len(volumes) == 1 else Series(tuple(volumes), times if len(times) == len(volumes) else None)
