"""A cylindrical scanner.

Scanner coordinates are STIR's: seen from the bed, x runs to the right, y down and z toward the
viewer, from 0 at the first ring. Crystal c sits at (r sin a, -r cos a), a = 2 pi c / N + offset.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.model.errors import InputError

MAX_RINGS = 1024
MAX_CRYSTALS_PER_RING = 4096


@dataclass(frozen=True)
class Protocol:
    """What is usual on a scanner: the defaults of simulation and reconstruction."""

    bins: int | None = None
    max_ring_difference: int | None = None
    span: int | None = None
    voxel_mm: float | None = None
    matrix: int | None = None
    iterations: int = 4
    subsets: int = 14
    energy_window_kev: tuple[float, float] = (425.0, 650.0)
    energy_resolution: float = 0.12  # FWHM over 511 keV


@dataclass(frozen=True)
class Scanner:
    """Counts of rings and crystals include the virtual ones that stand for gaps between blocks."""

    name: str
    rings: int
    crystals_per_ring: int
    inner_radius_mm: float
    ring_pitch_mm: float
    interaction_depth_mm: float = 0.0
    view_offset_degrees: float = 0.0
    # Every so many crystals one is virtual, starting with crystal 0. Rings end each period instead.
    crystal_gap_period: int = 0
    ring_gap_period: int = 0
    # The detectors at each place around the ring and along the axis, repeated to fill it: 0 is a gap.
    crystal_weights: tuple[float, ...] = ()
    ring_weights: tuple[float, ...] = ()
    axial_origin_mm: float | None = None  # where its images have z = 0, if that is not at the first ring
    system_names: tuple[str, ...] = ()  # how file headers call it; list-mode is written with the first
    usual: Protocol = Protocol()

    def __post_init__(self) -> None:
        for what, value, low, high in [
            ("number of rings", self.rings, 1, MAX_RINGS),
            ("number of crystals per ring", self.crystals_per_ring, 8, MAX_CRYSTALS_PER_RING),
            ("inner radius (mm)", self.inner_radius_mm, 5, 2000),
            ("ring pitch (mm)", self.ring_pitch_mm, 0.05, 200),
            ("depth of interaction (mm)", self.interaction_depth_mm, 0, 100),
            ("view offset (degrees)", self.view_offset_degrees, -360, 360),
            ("crystal gap period", self.crystal_gap_period, 0, self.crystals_per_ring),
            ("ring gap period", self.ring_gap_period, 0, MAX_RINGS),
            ("axial origin (mm)", self.axial_origin_mm or 0, -1e5, 1e5),
            *(("weight of a crystal or ring", weight, 0, 1000) for weight in self.crystal_weights + self.ring_weights),
        ]:
            if not low <= value <= high:
                raise InputError(f"the scanner's {what} is {value:g}, but must lie between {low} and {high}")
        if self.crystals_per_ring % 2:
            raise InputError(f"the scanner's number of crystals per ring is {self.crystals_per_ring}, but must be even")
        if not (self.crystal_efficiency().any() and self.ring_efficiency().any()):
            raise InputError("its gaps leave the scanner no crystals")

    @property
    def radius_mm(self) -> float:
        return self.inner_radius_mm + self.interaction_depth_mm

    @property
    def central_bin_mm(self) -> float:
        return math.pi * self.radius_mm / self.crystals_per_ring

    @property
    def slice_mm(self) -> float:
        return self.ring_pitch_mm / 2

    @property
    def axial_centre_mm(self) -> float:
        return (self.rings - 1) * self.slice_mm

    @property
    def block_rings(self) -> int | None:
        """Rings of detector blocks, where the gaps tell. Blocks are taken to be square."""
        side = self.ring_gap_period or self.crystal_gap_period - 1
        return math.ceil(self.rings / side) if side > 1 else None

    def crystal_efficiency(self) -> NDArray[np.float32]:
        return _efficiency(self.crystals_per_ring, self.crystal_weights, self.crystal_gap_period, first_gap=0)

    def ring_efficiency(self) -> NDArray[np.float32]:
        return _efficiency(self.rings, self.ring_weights, self.ring_gap_period, first_gap=self.ring_gap_period - 1)


def _efficiency(count: int, weights: tuple[float, ...], period: int, first_gap: int) -> NDArray[np.float32]:
    efficiency = np.resize(np.array(weights or [1], np.float32), count)
    if period:
        efficiency[first_gap::period] = 0
    return efficiency
