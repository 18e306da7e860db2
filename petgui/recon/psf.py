"""The detectors' response, as a blur of the sinogram: along the bins, where it varies, and along the axis.

A photon that enters the ring at a slant may pass through several crystals. So off the axis a point's
trace widens, moves inward, and trails toward the centre.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout
from petgui.model.scanner import Scanner
from petgui.recon.finishing import SD_PER_FWHM

CRYSTAL_MU_PER_MM = 0.082  # LSO at 511 keV, without coherent scatter
NON_COLLINEARITY = 0.0022  # FWHM over the ring's diameter
COLUMNS, OPTIONAL_COLUMNS = ("radius_mm", "inner_fwhm_mm", "outer_fwhm_mm"), ("shift_mm", "axial_fwhm_mm")

_DECODING = 0.5  # FWHM over the crystal pitch, of scatter between crystals, block decoding and positron range
_STEPS_PER_CRYSTAL, _LEAST_WEIGHT, _WIDEST_SPAN = 40, 2e-3, 11

PsfTable = Mapping[str, Sequence[float]]


@dataclass(frozen=True, eq=False)
class Psf:
    radial: NDArray[np.float32]  # (bin, line): how much each bin sees of each line. Rows sum to 1
    axial_fwhm_mm: float


def crystal_length_mm(scanner: Scanner) -> float:
    """That which has the scanner's mean depth of interaction, 1 / mu - L / (exp(mu L) - 1)."""
    if not scanner.interaction_depth_mm:
        return min(10 * scanner.central_bin_mm, 20)
    lengths_mm = np.linspace(1, 40, 400)
    depths_mm = 1 / CRYSTAL_MU_PER_MM - lengths_mm / np.expm1(CRYSTAL_MU_PER_MM * lengths_mm)
    return float(np.interp(scanner.interaction_depth_mm, depths_mm, lengths_mm))


def _other_blur_mm(scanner: Scanner) -> float:
    return math.hypot(NON_COLLINEARITY * 2 * scanner.inner_radius_mm, _DECODING * 2 * scanner.central_bin_mm)


def pair_response(
    scanner: Scanner, offsets_mm: NDArray[np.float64], blur_mm: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Distances u outward from each line, and by (line, u) its two crystals' response to a source midway.

    One wedge-shaped crystal stops g(u) = exp(-mu before) - exp(-mu through) of a beam along the line.
    The pair's response is (g * g)(2u).
    """
    length_mm, step_mm = crystal_length_mm(scanner), 2 * scanner.central_bin_mm / _STEPS_PER_CRYSTAL
    reach = math.ceil((length_mm + 4 * scanner.central_bin_mm + 2 * blur_mm) / step_mm)
    distances_mm = np.arange(-reach, reach + 1) * step_mm
    beams_mm, angles = offsets_mm[:, None] + distances_mm, np.arcsin(offsets_mm[:, None] / scanner.radius_mm)
    enters, leaves = (np.sqrt(((scanner.inner_radius_mm + mm) ** 2 - beams_mm**2).clip(0)) for mm in (0, length_mm))
    lower, upper = (angles + side * np.pi / scanner.crystals_per_ring + 1e-9 for side in (-1, 1))
    at_lower, at_upper = beams_mm / np.tan(lower), beams_mm / np.tan(upper)  # along the beam, at the wedge's sides
    first = np.maximum(at_upper, np.where(lower < 0, at_lower, 0)).clip(enters, leaves)
    last = np.where(lower < 0, np.inf, at_lower).clip(first, leaves)
    stopped = np.exp(-CRYSTAL_MU_PER_MM * (first - enters)) - np.exp(-CRYSTAL_MU_PER_MM * (last - enters))
    count = 2 * len(distances_mm) - 1
    gaussian = np.exp(-2 * (np.pi * blur_mm * SD_PER_FWHM * np.fft.rfftfreq(count + 1, step_mm / 2)) ** 2)
    pair = np.fft.irfft(np.fft.rfft(stopped, count + 1) ** 2 * gaussian)
    return distances_mm.astype(np.float64), pair[:, :count:2].clip(0)


def _normalised(weights: NDArray[np.float64], layout: SinogramLayout) -> NDArray[np.float32]:
    weights = weights * np.gradient(layout.bin_offsets_mm()) + 1e-30 * np.eye(layout.bins)
    weights[weights < _LEAST_WEIGHT * weights.sum(axis=1, keepdims=True)] = 0
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _axial_fwhm_mm(layout: SinogramLayout) -> float:
    """Half a crystal and the other blurs, and the span's misplacing at an eighth of the ring's radius."""
    scanner = layout.geometry
    span_mm = min(layout.span, _WIDEST_SPAN) * scanner.slice_mm / 8 / math.sqrt(12) / SD_PER_FWHM
    return math.hypot(scanner.slice_mm, _other_blur_mm(scanner), span_mm)


def from_crystals(layout: SinogramLayout) -> Psf:
    scanner, offsets_mm = layout.geometry, layout.bin_offsets_mm()
    radii_mm = abs(offsets_mm).clip(max=0.95 * scanner.inner_radius_mm)
    distances_mm, responses = pair_response(scanner, radii_mm, _other_blur_mm(scanner))
    outward_mm = (offsets_mm - offsets_mm[:, None]) * np.copysign(1, offsets_mm[:, None])
    weights = [np.interp(row, distances_mm, seen, 0, 0) for row, seen in zip(outward_mm, responses, strict=True)]
    return Psf(_normalised(np.array(weights), layout), _axial_fwhm_mm(layout))


def checked_table(table: PsfTable) -> PsfTable:
    radii_mm = table["radius_mm"]
    if not radii_mm or min(radii_mm) < 0 or len(set(radii_mm)) < len(radii_mm):
        raise InputError("it needs at least one row, and radii that are 0 or more and all different")
    for name, values in table.items():
        low, high = {"radius_mm": (0, 2000), "shift_mm": (-50, 50), "axial_fwhm_mm": (0, 50)}.get(name, (0.1, 50))
        if not low <= min(values) <= max(values) <= high:
            raise InputError(f"its {name} must lie between {low} and {high}")
    return table


def from_table(layout: SinogramLayout, table: PsfTable) -> Psf:
    """Each row is a point source's trace: two half-Gaussians, which meet `shift_mm` inward of its radius."""
    offsets_mm, order = layout.bin_offsets_mm(), np.argsort(table["radius_mm"])
    inner_mm, outer_mm, shift_mm = (
        np.interp(abs(offsets_mm), np.take(table["radius_mm"], order), np.take(table.get(name, 0 * order), order))
        for name in ("inner_fwhm_mm", "outer_fwhm_mm", "shift_mm")
    )
    outward_mm = (offsets_mm[:, None] - offsets_mm) * np.copysign(1, offsets_mm) + shift_mm
    sds_mm = np.where(outward_mm < 0, inner_mm, outer_mm) * SD_PER_FWHM
    weights = np.exp(-((outward_mm / sds_mm) ** 2) / 2) / (inner_mm + outer_mm)
    axial_mm = float(np.mean(table["axial_fwhm_mm"])) if "axial_fwhm_mm" in table else _axial_fwhm_mm(layout)
    return Psf(_normalised(weights, layout), axial_mm)
