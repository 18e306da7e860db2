"""Raw data. Events and sinograms are streams, so that memory does not grow with a file."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from petgui.model.errors import InputError
from petgui.model.exam import Exam
from petgui.model.layout import SinogramLayout
from petgui.model.progress import Progress

MAX_DURATION_MS = 48 * 3600 * 1000

Frame = tuple[float, float]  # start and end, in seconds


@dataclass(frozen=True)
class Fingerprint:
    """Recognises data without saying where they are or whose they are."""

    size_bytes: int
    sha256: str

    @classmethod
    def of(cls, content: bytes | memoryview) -> Fingerprint:
        return cls(memoryview(content).nbytes, hashlib.sha256(content).hexdigest())


@dataclass(frozen=True, eq=False)
class Events:
    """The coincidences of the milliseconds `first_ms` to `last_ms`, both included."""

    plane: NDArray[np.uint16]
    chord: NDArray[np.uint32]
    is_prompt: NDArray[np.bool_]
    time_ms: NDArray[np.uint32]
    first_ms: int
    last_ms: int
    outside: tuple[int, int] = (0, 0)  # prompts and delayeds of the file that fall in no bin

    def taken(self, which: slice | NDArray[np.int64]) -> Events:
        return replace(
            self,
            plane=self.plane[which],
            chord=self.chord[which],
            is_prompt=self.is_prompt[which],
            time_ms=self.time_ms[which],
        )


@dataclass(frozen=True, eq=False)
class ListMode:
    """`read` yields the events in time order, and advances its `Progress` by 1 in all."""

    layout: SinogramLayout
    read: Callable[[Progress], Iterator[Events]]
    fingerprint: Callable[[Progress], Fingerprint]

    def read_between(self, start_ms: int, end_ms: int, progress: Progress) -> Iterator[Events]:
        """The end is excluded."""
        for events in self.read(progress):
            if events.first_ms >= end_ms:
                break
            if events.last_ms >= start_ms:
                first_ms, last_ms = max(events.first_ms, start_ms), min(events.last_ms, end_ms - 1)
                inside = slice(*events.time_ms.searchsorted(np.array([first_ms, last_ms + 1], np.uint32)))
                yield replace(events.taken(inside), first_ms=first_ms, last_ms=last_ms)


@dataclass(frozen=True, eq=False)
class Sinogram:
    """`read` yields (first plane, values by plane, view and bin), and advances its `Progress` by 1 in all.

    Pieces come in any order. A plane that comes again, as for each time-of-flight bin, is to be added.
    """

    layout: SinogramLayout
    read: Callable[[Progress], Iterator[tuple[int, NDArray[np.float32]]]]
    fingerprint: Callable[[Progress], Fingerprint]
    corrections: tuple[str, ...] = ()  # already applied, arc correction aside; such values are not counts
    is_template: bool = False  # a header whose data file is empty; reading it fails

    @classmethod
    def from_array(cls, layout: SinogramLayout, values: ArrayLike, corrections: tuple[str, ...] = ()) -> Sinogram:
        array = np.ascontiguousarray(values, np.float32)
        if array.shape != layout.shape:
            raise InputError(f"the values have shape {array.shape}, but the layout has {layout.shape}")

        def read(progress: Progress) -> Iterator[tuple[int, NDArray[np.float32]]]:
            for first in range(0, layout.planes, 16):
                piece = array[first : first + 16]
                yield first, piece
                progress.advance(len(piece) / layout.planes)

        return cls(layout, read, lambda progress: Fingerprint.of(array.data), corrections)

    def to_array(self) -> NDArray[np.float32]:
        values = np.zeros(self.layout.shape, np.float32)
        for first, piece in self.read(Progress()):
            values[first : first + len(piece)] += piece
        return values


@dataclass(frozen=True, eq=False)
class Bed:
    """One bed position, which its scanner's axial origin places. List-mode holds its own delayeds and times."""

    prompts: ListMode | Sinogram
    delayeds: Sinogram | None = None
    frame_s: Frame | None = None
    delay_s: float = 0.0  # from the exam's scan time to the start of this bed's clock
    live_fraction: float | None = None  # of all coincidences
    # Each bucket of detectors' mean rate in a frame, per second. None if the file turns out to have none.
    singles: Callable[[Frame | None, Progress], NDArray[np.float64] | None] | None = None
    opened_from: tuple[Path, Mapping[str, Any]] | None = None  # if it is one of several


@dataclass(frozen=True, eq=False)
class Scan:
    beds: tuple[Bed, ...]
    exam: Exam = field(default_factory=Exam)
    name: str = "the scan"  # for messages only: a file's name may identify the patient
    sources: tuple[Path, ...] = ()  # the first opens it again
    recipe: Mapping[str, Any] | None = None  # JSON from which it can be made again, if it is not a file
    opened_with: Mapping[str, Any] = field(default_factory=dict)  # with the first source, opens it again

    @property
    def bed(self) -> Bed:
        if len(self.beds) != 1:
            raise InputError(f"{self.name} has {len(self.beds)} bed positions. Give them one at a time")
        return self.beds[0]

    @property
    def layout(self) -> SinogramLayout:
        return self.beds[0].prompts.layout

    def each_bed(self) -> list[Scan]:
        if len(self.beds) == 1:
            return [self]
        return [replace(self, beds=(bed,), name=f"{self.name}, bed {n}") for n, bed in enumerate(self.beds, 1)]

    @property
    def travel_mm(self) -> float:
        """From the first bed to the last. They follow the scanner's z."""
        first, last = (bed.prompts.layout.geometry.axial_origin_mm or 0 for bed in (self.beds[0], self.beds[-1]))
        return first - last

    def fingerprint(self, progress: Progress) -> Fingerprint:
        """Advances `progress` by 1."""
        if len(self.beds) == 1:
            return self.bed.prompts.fingerprint(progress)
        parts = [bed.prompts.fingerprint(progress.quiet()) for bed in self.beds]
        progress.advance()
        joined = Fingerprint.of("".join(part.sha256 for part in parts).encode())
        return replace(joined, size_bytes=sum(part.size_bytes for part in parts))
