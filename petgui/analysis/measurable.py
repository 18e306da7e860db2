"""An exam as it is measured: one image and, where there are any, the replicates or frames that show its noise."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from petgui.analysis.frames import check_times
from petgui.analysis.suv import as_suv, body_size, suv_factor
from petgui.model.errors import InputError
from petgui.model.volume import Box, Volume
from petgui.recon.finishing import smooth

ONE_IMAGE = (
    "One static image gives no interval. Ask the technologist to reconstruct the list-mode data as 4 to 10 equal "
    "frames that follow each other within each bed position, or to export the raw data."
)
LEAN_MASSES = {"janmahasatian": "LBMJANMA", "james": "LBMJAMES128"}
_MOST_HALF_LIVES = 10


@dataclass(frozen=True, eq=False)
class Noise:
    """`read` gives a box as (z, y, x, n), or says why it cannot."""

    kind: Literal["replicates", "frames"]
    count: int
    read: Callable[[Box], NDArray[np.float32] | str]
    words: str
    variance_scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Measurable:
    stored: Volume  # in SUV wherever the data allow, and not yet filtered
    noise: Noise | None = None
    notes: list[str] = field(default_factory=list)
    filter_mm: tuple[float, ...] = (0.0,)

    @cached_property
    def image(self) -> Volume:
        return smooth(self.stored, self.filter_mm)

    def lean_share(self, formula: str) -> float | None:
        """SUL over SUV. None unless the image is in SUV, and weight, height and sex are known and plausible."""
        exam = self.stored.exam
        if not (self.stored.stated_units == "SUV" and exam.weight_kg and exam.height_m and exam.sex in ("F", "M")):
            return None
        share = body_size(LEAN_MASSES[formula], exam.weight_kg, exam.height_m, exam.sex or "") / exam.weight_kg
        return share if 0.2 < share <= 1 and 8 < exam.weight_kg / exam.height_m**2 < 100 else None

    def times_at(self, position_mm: Sequence[float] | None) -> tuple[float | None, float | None]:
        """Minutes from the injection to the start of that bed, and its seconds. An impossible time is unknown."""
        image, exam = self.stored, self.stored.exam
        start, length_s = exam.scan_time, image.duration_s
        if image.slice_times and position_mm is not None:
            start, length_s = image.slice_times[image.grid.nearest_index(position_mm)[0]]
        delay_s = (start - exam.injection_time).total_seconds() if start and exam.injection_time else math.nan
        return delay_s / 60 if 0 <= delay_s <= _MOST_HALF_LIVES * (exam.half_life_s or 6586) else None, length_s


def in_suv(volume: Volume) -> tuple[Volume, list[str]]:
    """Or as it is, with the reason."""
    if volume.units in ("HU", "1/cm"):
        raise InputError("This is a CT or a mu-map. Choose a PET image")
    if problems := suv_factor(volume).problems:
        return volume, [f"The values are not SUV: {'; '.join(problems.values())}."]
    return as_suv(volume), []


def of_image(volume: Volume) -> Measurable:
    image, notes = in_suv(volume)
    return Measurable(image, None, notes)


def _to_one_time(frames: Sequence[Volume]) -> list[Volume]:
    """Frames that were reconstructed apart may each be decay-corrected to their own start."""
    references = [frame.calibration.references if frame.calibration else () for frame in frames]
    if len(set(references)) == 1 or frames[0].units == "SUV":
        return list(frames)
    if not (all(references) and (half_life_s := frames[0].exam.half_life_s)):
        raise InputError("The frames are decay-corrected to different times, and the half-life or a time is missing")
    delays_s = ([(moment - references[0][0]).total_seconds() for moment in own] for own in references)
    return [
        replace(frame, values=frame.values * np.exp2(np.divide(own, half_life_s), dtype=np.float32)[:, None, None])
        for frame, own in zip(frames, delays_s, strict=True)
    ]


def of_frames(given: Sequence[Volume]) -> Measurable:
    """The image is their mean."""
    if len(given) < 2:
        raise InputError("Independent frames need at least two images: several series, or the frames of one")
    for number, frame in enumerate(given, 1):
        if not frame.grid.matches(given[0].grid):
            raise InputError(f"Frame {number} lies on another grid than the first, so they are not frames of one scan")
    if len({frame.subject.identifier for frame in given if frame.subject}) > 1:
        raise InputError("The frames have different patient IDs, so they are not of one scan")
    if len({frame.exam.injection_time for frame in given} - {None}) > 1:
        raise InputError("The frames follow different injections, so they are not of one scan")
    is_timed, converted = check_times(given), list(map(in_suv, given))
    if len({frame.stated_units for frame, _ in converted}) > 1:
        raise InputError("The frames are in different units, or only some have the data for SUV")
    frames, notes = _to_one_time([frame for frame, _ in converted]), converted[0][1]
    notes += ["The frames have no times, so only their noise could show an overlap."] * (not is_timed)
    notes += ["With fewer than four frames, intervals are very wide."] * (len(frames) < 4)
    total = frames[0].values.copy()
    for frame in frames[1:]:
        total += frame.values
    times = [
        (min(own)[0], sum(s for _, s in own)) for own in zip(*(frame.slice_times for frame in frames), strict=False)
    ]
    first = min(frames, key=lambda frame: frame.slice_times[:1])
    mean = replace(
        first,
        values=total / np.float32(len(frames)),
        duration_s=first.duration_s and first.duration_s * len(frames),
        slice_times=tuple(times),
    )
    words = f"the jackknife over {len(frames)} independent frames, whose mean is the image"
    return Measurable(
        mean, Noise("frames", len(frames), lambda box: np.stack([f.values[box] for f in frames], -1), words), notes
    )
