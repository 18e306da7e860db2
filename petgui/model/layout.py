"""Which line of response each sinogram bin stands for.

A sinogram has axes (plane, view, bin). Planes run through the segments from the most negative ring
difference up. A *chord* is a (view, bin) pair. A *slice* is an axial position in steps of half a
ring pitch: the line between two rings has its middle in slice ring1 + ring2.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from petgui.model.errors import InputError
from petgui.model.scanner import MAX_CRYSTALS_PER_RING, MAX_RINGS, Scanner

MAX_PLANES = 65535
MAX_BINS_IN_ALL = 2**31


@dataclass(frozen=True)
class Segment:
    """Planes whose ring differences (ring2 - ring1) run from `low` to `high`, centred in the scanner."""

    low: int
    high: int
    planes: int

    @classmethod
    def whole(cls, low: int, high: int, rings: int) -> Segment:
        nearest = max(low, -high, 0)
        return cls(low, high, rings - nearest if low == high else 2 * (rings - nearest) - 1)

    @property
    def slice_step(self) -> int:
        """A single ring difference reaches only every second slice."""
        return 2 if self.low == self.high else 1

    @property
    def ring_difference(self) -> float:
        return (self.low + self.high) / 2

    def slices(self, rings: int) -> range:
        reach = self.slice_step * (self.planes - 1) // 2
        return range(rings - 1 - reach, rings + reach, self.slice_step)


def segments_for_span(rings: int, span: int, max_ring_difference: int) -> tuple[Segment, ...]:
    """An odd span is Siemens' scheme. An even one is GE's, whose central segment is one wider."""
    if not 1 <= rings <= MAX_RINGS:
        raise InputError(f"the number of rings is {rings}, but must lie between 1 and {MAX_RINGS}")
    if span < 1 or not 0 <= max_ring_difference < rings:
        raise InputError(f"span {span} with ring differences up to {max_ring_difference} does not fit {rings} rings")
    half = min(span // 2, max_ring_difference)
    above = [(low, min(low + span - 1, max_ring_difference)) for low in range(half + 1, max_ring_difference + 1, span)]
    limits = [*((-high, -low) for low, high in reversed(above)), (-half, half), *above]
    return tuple(Segment.whole(low, high, rings) for low, high in limits)


@dataclass(frozen=True)
class SinogramLayout:
    """`scanner` is None where a file does not say enough: such data can be described, not projected."""

    rings: int
    segments: tuple[Segment, ...]
    views: int
    bins: int
    scanner: Scanner | None
    arc_corrected: bool = False
    arc_bin_mm: float | None = None
    tof_bins: int = 1  # in the file; readers sum them

    def __post_init__(self) -> None:
        for what, value, high in [
            ("views", self.views, MAX_CRYSTALS_PER_RING),
            ("bins", self.bins, MAX_CRYSTALS_PER_RING),
            ("rings", self.rings, MAX_RINGS),
            ("planes", self.planes, MAX_PLANES),
            ("time-of-flight bins", self.tof_bins, 1024),
            ("sinogram bins in all", self.size, MAX_BINS_IN_ALL),
        ]:
            if not 1 <= value <= high:
                raise InputError(f"the number of {what} is {value:,}, but must lie between 1 and {high:,}")
        for segment in self.segments:
            most = Segment.whole(segment.low, segment.high, self.rings).planes
            inside = -self.rings < segment.low <= segment.high < self.rings
            if not inside or not 1 <= segment.planes <= most or (most - segment.planes) % 2:
                raise InputError(
                    f"a segment of {segment.planes} planes with ring differences {segment.low} to {segment.high} "
                    f"does not fit {self.rings} rings"
                )
        if any(below.high >= above.low for below, above in pairwise(self.segments)):
            raise InputError("the ring differences of its segments overlap")
        if self.arc_bin_mm is not None and not 0.01 <= self.arc_bin_mm <= 100:
            raise InputError(f"the bin size is {self.arc_bin_mm:g} mm, but must lie between 0.01 and 100 mm")
        if self.scanner and self.scanner.rings != self.rings:
            raise InputError(f"the data have {self.rings} rings, but {self.scanner.name} has {self.scanner.rings}")
        if self.scanner and not self.arc_corrected and self.bins > self.scanner.crystals_per_ring:
            raise InputError(f"{self.bins} bins are too many for {self.scanner.crystals_per_ring} crystals per ring")

    @property
    def geometry(self) -> Scanner:
        if self.scanner is None:
            raise InputError("the header does not describe its scanner. Choose a scanner, or give a scanner file")
        return self.scanner

    @cached_property
    def planes(self) -> int:
        return sum(segment.planes for segment in self.segments)

    @property
    def chords(self) -> int:
        return self.views * self.bins

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.planes, self.views, self.bins

    @property
    def size(self) -> int:
        return self.planes * self.chords

    @property
    def max_ring_difference(self) -> int:
        return max(-self.segments[0].low, self.segments[-1].high)

    @property
    def span(self) -> int:
        above = [segment for segment in self.segments if segment.low > 0]
        widths = [segment.high - segment.low + 1 for segment in self.segments]
        is_even = len(above) > 1 and above[0].high - above[0].low + 2 == max(widths)
        return max(widths) - is_even

    @property
    def view_mashing(self) -> int | None:
        """Crystal pairs in each bin; None if bins are not whole crystal pairs."""
        mashing, rest = divmod(self.geometry.crystals_per_ring, 2 * self.views)
        return None if rest else mashing

    @cached_property
    def first_planes(self) -> NDArray[np.int64]:
        """Where each segment starts, then the number of planes."""
        return np.cumsum([0, *(segment.planes for segment in self.segments)])

    @cached_property
    def plane_segments(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.segments)), np.diff(self.first_planes))

    @cached_property
    def plane_slices(self) -> NDArray[np.int64]:
        return np.concatenate([segment.slices(self.rings) for segment in self.segments])

    def plane_of_rings(self) -> NDArray[np.int32]:
        """The plane of each (ring1, ring2), or -1."""
        ring1, ring2 = np.indices((self.rings, self.rings))
        table = np.full((2 * self.rings - 1, 2 * self.rings - 1), -1, np.int32)  # by difference and slice
        for segment, first in zip(self.segments, self.first_planes, strict=False):
            differences = slice(segment.low + self.rings - 1, segment.high + self.rings)
            table[differences, segment.slices(self.rings)] = first + np.arange(segment.planes)
        return np.asarray(table[ring2 - ring1 + self.rings - 1, ring1 + ring2])

    def crystal_pairs(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Crystals 1 and 2 of each (view before mashing, bin)."""
        crystals = self.geometry.crystals_per_ring
        view, offset = np.arange(crystals // 2)[:, None], np.arange(self.bins) - self.bins // 2
        return (view + offset // 2) % crystals, (view - (offset + 1) // 2 + crystals // 2) % crystals

    def bin_offsets_mm(self) -> NDArray[np.float64]:
        """s of each bin's line, x cos(phi) + y sin(phi) = s."""
        scanner, offset = self.geometry, np.arange(self.bins) - self.bins // 2
        if not self.arc_corrected:
            return scanner.radius_mm * np.sin(np.pi * offset / scanner.crystals_per_ring)
        if self.arc_bin_mm is None:
            raise InputError("the data are arc-corrected, but the header gives no bin size")
        return offset.astype(np.float64) * self.arc_bin_mm

    def chord_angles(self) -> NDArray[np.float64]:
        """phi of each (view, bin) in radians. Ring 2 lies in the direction (-sin phi, cos phi)."""
        scanner, mashing = self.geometry, self.view_mashing
        half_step = np.pi / scanner.crystals_per_ring
        first = np.radians(scanner.view_offset_degrees) + ((mashing or 1) - 1) * half_step
        # A raw view interleaves two angles: its odd bins lie half a crystal earlier.
        is_odd = (np.arange(self.bins) - self.bins // 2) % 2 * bool(mashing and not self.arc_corrected)
        angles: NDArray[np.float64] = first + np.pi * np.arange(self.views)[:, None] / self.views - is_odd * half_step
        return angles

    def describe(self) -> str:
        return (
            f"{self.scanner.name if self.scanner else 'unknown scanner'}, {self.planes} planes x {self.views} views x "
            f"{self.bins} bins, span {self.span}, ring difference to {self.max_ring_difference}"
            + (", arc-corrected" if self.arc_corrected else "")
        )


def smallest_span(scanner: Scanner, most_bins: int) -> int:
    """At which a sinogram within the scanner's usual limits has no more bins than this, or else the largest span."""
    views, spans = scanner.crystals_per_ring // 2, range(1, 2 * scanner.rings, 2)
    most_planes = min(most_bins // (views * (scanner.usual.bins or views)), MAX_PLANES)
    return next(
        (span for span in spans if sum(each.planes for each in _usual_segments(scanner, span)) <= most_planes),
        spans[-1],
    )


def _usual_segments(scanner: Scanner, span: int) -> tuple[Segment, ...]:
    most = scanner.usual.max_ring_difference
    return segments_for_span(scanner.rings, span, scanner.rings - 1 if most is None else most)


def event_layout(scanner: Scanner, most_bins: int = MAX_BINS_IN_ALL) -> SinogramLayout:
    """Every crystal pair within the scanner's usual limits, at span 1 unless that has too many bins."""
    views, segments = scanner.crystals_per_ring // 2, _usual_segments(scanner, smallest_span(scanner, most_bins))
    return SinogramLayout(scanner.rings, segments, views, scanner.usual.bins or views, scanner)
