"""Puts detectors that are given by position onto the even lattice of a cylindrical scanner.

Positions are (X, Y, Z) in the file's own right-handed frame, with Z along the scanner. Scanner
coordinates are (X, Y, origin - Z), so that an image's coordinates are the file's.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from petgui.model.errors import InputError
from petgui.model.scanner import MAX_CRYSTALS_PER_RING, MAX_RINGS, Scanner

Positions = NDArray[np.floating]  # (point, axis), in mm

MAX_CRYSTALS = 2**22
_MOST_SAMPLED = 20_000
_LONGEST_PATTERN = 128


def _angles(positions_mm: Positions) -> NDArray[np.float64]:
    return np.arctan2(positions_mm[:, 0], -positions_mm[:, 1], dtype=np.float64)


def radii_mm(positions_mm: Positions) -> NDArray[np.float64]:
    return np.hypot(positions_mm[:, 0], positions_mm[:, 1], dtype=np.float64)


def _sample(positions_mm: Positions) -> Positions:
    return np.random.default_rng(0).permutation(positions_mm)[:_MOST_SAMPLED]


def _pitches_mm(centres_mm: Positions) -> tuple[float, float]:
    """From a crystal to its nearest neighbours around the ring, and along the axis."""
    from scipy.spatial import KDTree

    some = _sample(centres_mm)
    steps = centres_mm[KDTree(centres_mm).query(some, range(2, min(len(centres_mm), 13) + 1))[1]] - some[:, None]
    outward = some[:, None, :2] / radii_mm(some)[:, None, None]
    radial, across = (
        (steps[..., :2] * outward).sum(axis=2),
        steps[..., 0] * outward[..., 1] - steps[..., 1] * outward[..., 0],
    )
    sizes = abs(np.array([across, steps[..., 2], radial]))
    nearest = [
        np.where(sizes[axis] > 2 * np.delete(sizes, axis, 0).max(axis=0), sizes[axis], np.inf).min(axis=1)
        for axis in (0, 1)
    ]
    across_mm, along_mm = (float(np.median(each[each < np.inf])) if each.min() < np.inf else 0 for each in nearest)
    if not (across_mm or along_mm):
        raise InputError("its detectors do not stand in rings")
    return across_mm or along_mm, along_mm or across_mm


def _best_lattice(turns: NDArray[np.float64], about: float, step: int, most: int) -> tuple[int, float]:
    """The number of places in one turn that these fit best, near `about`, and the first place's shift in places."""
    if not about < most:
        raise InputError(f"its detectors would need over {most:,} places in one direction")
    counts = range(max(step * round(0.85 * about / step), step), math.ceil(1.15 * about) + step, step)
    values, weights = np.unique(turns.round(6), return_counts=True)
    phases = np.array([np.exp(2j * np.pi * count * values) @ weights for count in counts])
    best = int(abs(phases).argmax())
    return counts[best], float(np.angle(phases[best]) / (2 * np.pi))


def _pattern(places: NDArray[np.int64], count: int, is_complete: bool) -> tuple[float, ...]:
    """The shortest weights that repeat to give the detectors at each place. Empty if all are alike."""
    held = np.bincount(places, minlength=count)
    if is_complete:
        weights = (held / np.median(held[held > 0])).round(2)
        period = next(each for each in range(1, count + 1) if np.array_equal(weights[each:], weights[: count - each]))
        return tuple(weights[:period].tolist()) if period > 1 else ()
    # A crystal may just have had no hit, so only gaps that repeat count.
    is_hit, periods = held > 0.2 * np.median(held[held > 0]), range(1, min(count // 2 + 1, _LONGEST_PATTERN) + 1)
    patterns = [np.bincount(np.arange(count) % period, is_hit) > 0 for period in periods]
    pattern = min(patterns, key=lambda each: np.resize(each, count).sum() + len(each) / 8)
    return () if pattern.all() else tuple(map(float, pattern))


def fitted_scanner(name: str, centres_mm: Positions, is_complete: bool = True) -> Scanner:
    """Gaps between blocks become places of weight 0. Without `is_complete`, crystals may be missing at random."""
    if not (8 <= len(centres_mm) <= MAX_CRYSTALS and abs(centres_mm).max() < 1e5):
        raise InputError(f"the positions of its {len(centres_mm):,} detectors are impossible")
    radii, some = radii_mm(centres_mm), _sample(centres_mm)
    if not radii.min() > 0.75 * radii.max():
        raise InputError("its detectors do not lie on a cylinder, and only cylindrical scanners can be reconstructed")
    across_mm, along_mm = _pitches_mm(centres_mm)
    around = 2 * np.pi * radii.mean() / across_mm
    crystals, shift = _best_lattice(_angles(some) / (2 * np.pi), around, 2, MAX_CRYSTALS_PER_RING)
    heights_mm = centres_mm[:, 2]
    top_mm, length_mm, steps = float(heights_mm.max()), float(np.ptp(heights_mm)), 0
    if not is_complete:  # the end rings' outermost centres are also their noisiest
        top_mm, bottom_mm = (
            float(np.median(heights_mm[abs(heights_mm - end) < along_mm * 0.7])) for end in (top_mm, top_mm - length_mm)
        )
        length_mm = top_mm - bottom_mm
    if length_mm > along_mm / 2:
        steps, _ = _best_lattice((top_mm - some[:, 2]) / length_mm, length_mm / along_mm, 1, MAX_RINGS)
    scanner = Scanner(
        name,
        steps + 1,
        crystals,
        round(float(radii.mean()), 2),
        round(length_mm / steps if steps else along_mm, 4),
        view_offset_degrees=round(360 * shift / crystals, 4),
        axial_origin_mm=round(top_mm, 3),
    )
    rings, around_ring = np.divmod((places := places_of(scanner, centres_mm))[places >= 0], crystals)
    weights = _pattern(around_ring, crystals, is_complete), _pattern(rings, steps + 1, is_complete)
    return replace(scanner, crystal_weights=weights[0], ring_weights=weights[1])


def _nearest_live(at: NDArray[np.float64], efficiency: NDArray[np.float32], is_ring: bool) -> NDArray[np.int64]:
    """`at` counts places. The result may lie one turn outside them if they form a ring."""
    live = np.flatnonzero(efficiency)
    live = np.r_[live[-1] - len(efficiency), live, live[0] + len(efficiency)] if is_ring else live
    halves = np.arange(2 * len(efficiency) + 1) / 2 + 0.25
    nearest: NDArray[np.int64] = live[np.searchsorted((live[1:] + live[:-1]) / 2, halves)]
    return nearest.take((2 * at).astype(np.int64), mode="clip")


def _around(scanner: Scanner, positions_mm: Positions) -> NDArray[np.float64]:
    turns = _angles(positions_mm) / (2 * np.pi) - scanner.view_offset_degrees / 360
    return np.asarray(turns % 1 * scanner.crystals_per_ring)


def places_of(scanner: Scanner, positions_mm: Positions) -> NDArray[np.int64]:
    """ring x crystals per ring + crystal, of the nearest crystal. It is -1 beyond the scanner's ends."""
    with np.errstate(invalid="ignore", over="ignore"):
        along = ((scanner.axial_origin_mm or 0) - positions_mm[:, 2].astype(np.float64)) / scanner.ring_pitch_mm
        around, count = _around(scanner, positions_mm), scanner.crystals_per_ring
        crystal = _nearest_live(around, scanner.crystal_efficiency(), True) % count
        ring = _nearest_live(along, scanner.ring_efficiency(), False)
        return np.where((along > -0.75) & (along < scanner.rings - 0.25) & (around >= 0), ring * count + crystal, -1)


def aligned(scanner: Scanner, hits_mm: Positions) -> Scanner:
    """The user's scanner, centred on Z = 0 unless it says otherwise, and turned so that its crystals meet the hits."""
    if scanner.axial_origin_mm is None:
        scanner = replace(scanner, axial_origin_mm=scanner.axial_centre_mm)
    hits_mm = _sample(hits_mm[np.isfinite(hits_mm).all(axis=1)])
    if not len(hits_mm):
        return scanner
    if abs((radius_mm := float(np.median(radii_mm(hits_mm)))) / scanner.radius_mm - 1) > 0.1:
        raise InputError(
            f"its detectors lie {radius_mm:.0f} mm from the axis, and those of {scanner.name} "
            f"{scanner.radius_mm:.0f} mm. Choose another scanner"
        )
    if np.mean(places_of(scanner, hits_mm) < 0) > 0.02:
        top_mm = scanner.axial_origin_mm or 0
        raise InputError(
            f"its detectors reach from Z = {hits_mm[:, 2].min():.0f} to {hits_mm[:, 2].max():.0f} mm, and the rings of "
            f"{scanner.name} from {top_mm - 2 * scanner.axial_centre_mm:.0f} to {top_mm:.0f} mm. Choose another "
            "scanner, or give the highest ring's Z as its axial_origin_mm"
        )
    # Only half steps are tried, so that all files of one scanner come out with the same geometry.
    count, around, efficiency = scanner.crystals_per_ring, _around(scanner, hits_mm), scanner.crystal_efficiency()
    shifts = np.arange(2 * min(max(len(scanner.crystal_weights), scanner.crystal_gap_period, 1), _LONGEST_PATTERN)) / 2
    misfits = [abs((at := (around - shift) % count) - _nearest_live(at, efficiency, True)).mean() for shift in shifts]
    shift = next(shift for shift, misfit in zip(shifts, misfits, strict=True) if misfit < min(misfits) + 0.02)
    return replace(scanner, view_offset_degrees=round(scanner.view_offset_degrees + 360 * float(shift) / count, 6))
