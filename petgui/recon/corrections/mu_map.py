"""Attenuation at 511 keV from a CT or a mu-map, and whether it lies where the scan is."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from petgui.model.errors import InputError
from petgui.model.exam import scanner_to_patient
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.scanner import Scanner
from petgui.model.volume import Grid, Volume
from petgui.recon.field import scanner_affine
from petgui.recon.finishing import smooth
from petgui.recon.placement import ScannerImage

WATER_MU_PER_CM = 0.096
# Carney et al. 2006, Table I, by kVp: above the break, mu = slope (HU + 1000) + intercept, in 1/cm.
_KVPS = (80, 100, 110, 120, 130, 140)
_SLOPES = (3.64e-5, 4.43e-5, 4.92e-5, 5.10e-5, 5.51e-5, 5.64e-5)
_INTERCEPTS = (6.26e-2, 5.44e-2, 4.88e-2, 4.71e-2, 4.24e-2, 4.08e-2)
LEAST_KVP, MOST_KVP = 70, 150
_TYPICAL_MU_PER_CM = 0.02, 0.5  # lung is 0.03 and titanium 0.37
_AIR_HU = -950  # below this lies only noise, which over the whole bore would add up


def mu_of_hounsfield(values: NDArray[np.float32], kvp: float) -> NDArray[np.float32]:
    """In 1/cm. The two lines cross at the break, and the lower one holds on each side."""
    slope, intercept = (np.float32(np.interp(kvp, _KVPS, column)) for column in (_SLOPES, _INTERCEPTS))
    above_air = np.where(values > _AIR_HU, values + 1000, 0)
    return np.asarray(np.minimum(above_air * np.float32(WATER_MU_PER_CM / 1000), above_air * slope + intercept))


def _check_values(values: NDArray[np.float32]) -> None:
    low, high = float(values.min()), float(values.max())
    if low < -100:
        raise InputError(f"its values run from {low:g} to {high:g}, which is not 1/cm. If it is a CT, give its kVp")
    if high <= 0:
        raise InputError("it is empty")
    sample = values.ravel()[:: values.size // 10**6 * 2 + 1].clip(0)
    typical = float(np.average(sample, weights=sample.astype(np.float64))) if sample.any() else high
    if not _TYPICAL_MU_PER_CM[0] <= typical <= _TYPICAL_MU_PER_CM[1] or low < -0.1:
        likely = " It may be in 1/mm." * (0.002 < typical < 0.02)
        raise InputError(
            f"its values are typically {typical:.3g}, from {low:.3g} to {high:.3g}, so its units are not 1/cm: "
            f"water is {WATER_MU_PER_CM}.{likely} Give a mu-map in 1/cm, or a CT"
        )


def mu_map(image: Volume, kvp: float | None, scanner: Scanner, progress: Progress) -> tuple[Volume, str]:
    """In 1/cm, with pixels no smaller than the scanner can use, and what it came from in words."""
    values, kvp = image.values, kvp or image.kvp
    if not np.isfinite([values.min(), values.max()]).all():
        raise InputError("it holds values that are not numbers (NaN or infinite)")
    is_ct = image.units == "HU" or bool(image.units == "arbitrary" and kvp and values.min() < -100)
    if not is_ct and image.units not in ("1/cm", "arbitrary"):
        raise InputError(f"its units are {image.units}. Give a mu-map in 1/cm, or a CT")
    if not is_ct:
        _check_values(values)
    elif not kvp:
        raise InputError("it is a CT that does not record its tube voltage, on which bone depends. Give its kVp")
    elif not LEAST_KVP <= kvp <= MOST_KVP:
        raise InputError(f"it was made at {kvp:g} kVp, and only {LEAST_KVP} to {MOST_KVP} kVp can be converted")
    elif values.min() > -500:
        raise InputError(f"its lowest value is {values.min():g}, so it has no air and is not in Hounsfield units")
    grid = image.grid
    rows, columns = (
        min(max(math.floor(scanner.central_bin_mm / mm), 1), count)
        for mm, count in zip(grid.spacing_mm_zyx[1:], grid.shape_zyx[1:], strict=True)
    )
    reduced = np.empty((len(values), values.shape[1] // rows, values.shape[2] // columns), np.float32)
    for plane, source in zip(reduced, values[:, : reduced.shape[1] * rows, : reduced.shape[2] * columns], strict=True):
        progress.check()
        mu = mu_of_hounsfield(source, kvp) if is_ct and kvp else source.clip(0)
        plane[:] = sum(mu[y::rows, x::columns] for y, x in np.ndindex(rows, columns)) / (rows * columns)
    affine = grid.affine @ [
        [columns, 0, 0, (columns - 1) / 2],
        [0, rows, 0, (rows - 1) / 2],
        [0, 0, 1, 0],
        [0, 0, 0, 1],
    ]
    grid = Grid.of(reduced.shape, affine, grid.oriented, grid.scanner_centre_z_mm)
    result = replace(image, values=reduced, grid=grid, units="1/cm")
    if is_ct:  # to the PET's resolution
        return smooth(result, (2 * scanner.central_bin_mm,)), f"attenuation from a CT at {kvp:g} kVp"
    return result, "attenuation from a mu-map"


def moved(mu: Volume, shift_mm: tuple[float, ...] | None, scan: Scan) -> Volume:
    """In the coordinates of the scan's images, with no convention left to apply."""
    scanner, position = scan.layout.geometry, scan.exam.patient_position
    if position is None and mu.grid.oriented and mu.exam.patient_position not in (None, "HFS"):
        raise InputError(
            f"its patient lay {mu.exam.patient_position}, and the scan does not record a position. Give the scan's"
        )
    grid = replace(mu.grid, scanner_centre_z_mm=None) if len(scan.beds) > 1 else mu.grid
    affine = scanner_affine(grid, scanner, position)
    affine[2, 3] -= scanner.axial_origin_mm or 0
    affine = scanner_to_patient(position) @ affine
    affine[:3, 3] += shift_mm or 0
    return replace(mu, grid=Grid.of(grid.shape_zyx, affine, bool(position)))


def _corners_mm(mu: Volume, scanner: Scanner, patient_position: str | None) -> NDArray[np.float64]:
    """From the middle of the scanner."""
    grid = Grid.of(mu.grid.shape_zyx, scanner_affine(mu.grid, scanner, patient_position))
    corners_mm = [grid.position_mm((np.multiply(grid.shape_zyx, end) - 0.5).tolist()) for end in np.ndindex(2, 2, 2)]
    return np.subtract(corners_mm, [0, 0, scanner.axial_centre_mm])


def shift_advice(mu: Volume, scanner: Scanner, patient_position: str | None) -> str:
    shift_mm = -scanner_to_patient(patient_position)[:3, :3] @ _corners_mm(mu, scanner, patient_position).mean(axis=0)
    return (
        "Check that it belongs to this scan. If only its coordinates are off, shift it: "
        f"{','.join(str(round(mm)) for mm in shift_mm)} mm more would centre it in this field"
    )


def check_reach(mu: Volume, scanner: Scanner, patient_position: str | None) -> None:
    corners_mm = _corners_mm(mu, scanner, patient_position)
    nearest_mm = np.clip(0, corners_mm.min(axis=0), corners_mm.max(axis=0))
    if abs(nearest_mm[2]) > scanner.axial_centre_mm or math.hypot(*nearest_mm[:2]) > scanner.inner_radius_mm:
        raise InputError(f"it misses the PET field of view. {shift_advice(mu, scanner, patient_position)}")


def placed(mu: Volume, scanner: Scanner, patient_position: str | None, reach_mm: float) -> ScannerImage:
    """In 1/mm. Only the part within `reach_mm` of the scanner's ends is kept."""
    image = ScannerImage.of(mu, scanner, patient_position)
    z, y, x = image.axes
    near = np.flatnonzero(abs(z.centres_mm - scanner.axial_centre_mm) < scanner.axial_centre_mm + z.step_mm + reach_mm)
    along = replace(z, first_mm=float(z.centres_mm[near[0]]), count=len(near))
    return ScannerImage(image.values[near[0] : near[-1] + 1] * np.float32(0.1), (along, y, x))
