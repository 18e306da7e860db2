"""The voxels that a reconstruction works on, and how the user's grid lies in the scanner.

An iterative method piles activity from outside its image onto the edge. So it always works on the
whole field of view, in the scanner's own slices, and the user's grid is cut from that.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from petgui.model.errors import InputError, SettingError
from petgui.model.exam import scanner_to_patient
from petgui.model.layout import SinogramLayout
from petgui.model.scanner import Scanner
from petgui.model.volume import Grid

MAX_FIELD_PIXELS_ACROSS = 2048


@dataclass(frozen=True)
class Axis:
    """Evenly spaced voxel centres along a scanner axis. A grid may run against it: step < 0."""

    first_mm: float
    step_mm: float
    count: int

    @property
    def centres_mm(self) -> NDArray[np.float64]:
        return self.first_mm + self.step_mm * np.arange(self.count)

    def covering(self, radius_mm: float) -> Axis:
        """The same lattice, running upward, from -radius to +radius."""
        step = abs(self.step_mm)
        low, high = math.ceil((-radius_mm - self.first_mm) / step), math.floor((radius_mm - self.first_mm) / step)
        return Axis(self.first_mm + low * step, step, high - low + 1)


def field_radius_mm(layout: SinogramLayout) -> float:
    return min(float(abs(layout.bin_offsets_mm()).max()), layout.geometry.inner_radius_mm)


def default_grid(
    layout: SinogramLayout,
    patient_position: str | None,
    voxel_mm: tuple[float, ...] | None = None,
    matrix: int | None = None,
    travel_mm: float = 0,
) -> Grid:
    """Centred as in STIR: x = y = 0 at index n // 2. It takes in the beds that follow within `travel_mm`."""
    scanner, usual = layout.geometry, layout.geometry.usual
    bin_mm = layout.arc_bin_mm or scanner.central_bin_mm
    usual_mm = usual.voxel_mm or bin_mm * (2 if layout.bins > 200 else 1)
    width_mm = usual_mm * (usual.matrix or math.ceil(2 * field_radius_mm(layout) / usual_mm) | 1)
    across_mm = voxel_mm[0] if voxel_mm else width_mm / matrix if matrix else usual_mm
    across = matrix or max(math.ceil(width_mm / across_mm - 0.01), 1)
    along_mm = voxel_mm[1] if voxel_mm and len(voxel_mm) == 2 else scanner.slice_mm
    centre_mm = scanner.axial_centre_mm + travel_mm / 2
    along = round(2 * centre_mm / along_mm) + 1
    affine = np.diag([across_mm, across_mm, along_mm, 1])
    affine[:2, 3] = -(across // 2) * across_mm
    affine[2, 3] = round(centre_mm - (along - 1) / 2 * along_mm - (scanner.axial_origin_mm or 0), 9)
    return Grid.of((along, across, across), scanner_to_patient(patient_position) @ affine, bool(patient_position))


def scanner_affine(grid: Grid, scanner: Scanner, patient_position: str | None) -> NDArray[np.float64]:
    """From the grid's indices to the scanner's coordinates."""
    affine: NDArray[np.float64] = scanner_to_patient(patient_position if grid.oriented else None).T @ grid.affine
    if grid.scanner_centre_z_mm is not None and not (scanner.axial_origin_mm is not None and affine[2, 3]):
        affine[2, 3] += scanner.axial_centre_mm - grid.scanner_centre_z_mm
    else:
        affine[2, 3] += scanner.axial_origin_mm or 0
    return affine


def is_along_axes(affine: NDArray[np.float64]) -> bool:
    steps = np.diag(affine)[:3]
    return np.allclose(affine[:3, :3], np.diag(steps), atol=1e-3 * abs(steps).min())


@dataclass(frozen=True)
class Field:
    """`x`, `y` and `z` are the working voxels; `output` is the user's grid along x, y and z."""

    x: Axis
    y: Axis
    z: Axis
    radius_mm: float
    output: tuple[Axis, Axis, Axis]

    @classmethod
    def of(cls, layout: SinogramLayout, grid: Grid, patient_position: str | None) -> Field:
        scanner, radius_mm = layout.geometry, field_radius_mm(layout)
        affine = scanner_affine(grid, scanner, patient_position)
        steps = np.diag(affine)[:3]
        if not is_along_axes(affine):
            raise SettingError("like", "its rows, columns and slices must run along the scanner's axes")
        x, y, z = (Axis(float(affine[i, 3]), float(steps[i]), grid.shape_zyx[2 - i]) for i in range(3))
        half_mm = scanner.axial_centre_mm
        for axis, centre_mm, reach_mm in [(x, 0.0, radius_mm), (y, 0.0, radius_mm), (z, half_mm, half_mm)]:
            if abs(axis.centres_mm - centre_mm).min() > reach_mm + abs(axis.step_mm) / 2:
                raise SettingError("like", "the image lies outside the scanner's field of view")
        if (
            not 2
            <= 2 * radius_mm / abs(steps[:2]).max()
            <= 2 * radius_mm / abs(steps[:2]).min()
            <= MAX_FIELD_PIXELS_ACROSS
        ):
            raise InputError(
                f"voxels of {abs(steps[0]):.3g} mm do not suit a field of view of {2 * radius_mm:.0f} mm: "
                f"it must be between 2 and {MAX_FIELD_PIXELS_ACROSS} voxels across"
            )
        # The planes of a lone segment share no voxel, so each is a slice.
        slices = layout.segments[0].slices(layout.rings) if len(layout.segments) == 1 else range(2 * layout.rings - 1)
        along = Axis(slices.start * scanner.slice_mm, slices.step * scanner.slice_mm, len(slices))
        return cls(x.covering(radius_mm), y.covering(radius_mm), along, radius_mm, (x, y, z))

    @cached_property
    def is_inside(self) -> NDArray[np.bool_]:
        """By (y, x). Kernels hold only these pixels, in this order."""
        return np.hypot(self.x.centres_mm, self.y.centres_mm[:, None]) <= self.radius_mm

    @cached_property
    def pixel_numbers(self) -> NDArray[np.int32]:
        """By (y, x); -1 outside."""
        return np.where(self.is_inside, np.cumsum(self.is_inside).reshape(self.is_inside.shape) - 1, -1).astype(
            np.int32
        )

    @cached_property
    def pixels(self) -> int:
        return int(self.is_inside.sum())
