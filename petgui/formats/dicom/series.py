"""Stacks the slices of one series into volumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from petgui.formats.dicom import quantity
from petgui.formats.dicom.attributes import frames_of, number, numbers, positive, text, words
from petgui.formats.dicom.files import DicomFile, Tags, stored_values
from petgui.formats.source import naming
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.volume import UNORIENTED, Grid, Series, Subject, Volume, check_image_size, image_of_frames

_SAME_PLACE_MM = 0.01
_SPACING_TOLERANCE = 0.05  # of a slice: positions are stored rounded
_MOST_PIXELS_PER_BYTE = 10_000  # a slice of zeros compresses less than this

SUBJECT_KEYWORDS = {
    "name": "PatientName",
    "identifier": "PatientID",
    "birth_date": "PatientBirthDate",
    "accession": "AccessionNumber",
    "study_uid": "StudyInstanceUID",
}


def subject_of(tags: Tags) -> Subject:
    return Subject(**{name: text(tags, keyword) for name, keyword in SUBJECT_KEYWORDS.items()})


@dataclass(frozen=True, eq=False)
class _Slice:
    file: DicomFile
    frame: int
    tags: Tags
    position_mm: list[float]
    plane: list[float]  # rows, columns, their spacings and their directions


def _slices(files: Sequence[DicomFile]) -> list[_Slice]:
    """Without scouts, and without copies of a file."""
    found: dict[object, _Slice] = {}
    for file in [file for file in files if "LOCALIZER" not in words(file.tags, "ImageType")] or files:
        with naming(file.source.name):
            if file.bulk is None:
                raise InputError("it is cut short before its pixels")
            for frame, tags in enumerate(frames_of(file.tags)):
                sizes = [*numbers(tags, "Rows", 1), *numbers(tags, "Columns", 1), *numbers(tags, "PixelSpacing", 2)]
                plane, position = (
                    sizes + numbers(tags, "ImageOrientationPatient", 6),
                    numbers(tags, "ImagePositionPatient", 3),
                )
                key = text(tags, "SOPInstanceUID") or file, frame, *position, *_time_order(tags)
                found[key] = _Slice(file, frame, tags, position, plane)
    return list(found.values())


def _time_order(tags: Tags) -> tuple[object, ...]:
    times = [positive(tags, keyword) or 0 for keyword in ("TemporalPositionIndex", "FrameReferenceTime", "TriggerTime")]
    return (
        *times,
        text(tags, "AcquisitionDate"),
        text(tags, "AcquisitionTime"),
        text(tags, "AcquisitionDateTime"),
        positive(tags, "ImageIndex") or 0,
    )


def _by_place(slices: list[_Slice], normal: NDArray[np.float64]) -> list[list[_Slice]]:
    """Rising along the normal, and at each place in order of time."""
    heights_mm = np.array([each.position_mm for each in slices]) @ normal
    order = heights_mm.argsort()
    places = [
        [slices[index] for index in part]
        for part in np.split(order, np.flatnonzero(np.diff(heights_mm[order]) > _SAME_PLACE_MM) + 1)
    ]
    frames = max(map(len, places))
    for place in places if frames > 1 else ():
        where = f"{np.dot(place[0].position_mm, normal):.1f} mm"
        place.sort(key=lambda each: _time_order(each.tags))
        if len({_time_order(each.tags) for each in place}) < len(place):
            raise InputError(f"it has several slices at {where} with the same time, so series are mixed in it")
        if len(place) < frames:
            raise InputError(f"slices are missing: at {where} it has {len(place)}, and elsewhere {frames} time frames")
    return places


def _slice_step_mm(places: list[list[_Slice]], normal: NDArray[np.float64]) -> NDArray[np.float64]:
    positions_mm, tags = np.array([place[0].position_mm for place in places]), places[0][0].tags
    if len(places) == 1:
        thickness_mm = positive(tags, "SliceThickness") or positive(tags, "SpacingBetweenSlices")
        if thickness_mm is None:
            raise InputError("it is a single slice, and gives no SliceThickness")
        return normal * thickness_mm
    step_mm: NDArray[np.float64] = (positions_mm[-1] - positions_mm[0]) / (len(places) - 1)
    heights_mm, gaps_mm = positions_mm @ normal, np.diff(positions_mm @ normal)
    strays_mm = abs(positions_mm - positions_mm[0] - np.outer(np.arange(len(places)), step_mm)).max()
    if strays_mm <= _SPACING_TOLERANCE * gaps_mm.min():
        return step_mm
    steps, widest = gaps_mm / np.sort(gaps_mm)[(len(gaps_mm) - 1) // 2], gaps_mm.argmax()
    between = f"between {heights_mm[widest]:.1f} and {heights_mm[widest + 1]:.1f} mm"
    if (missing := int((np.rint(steps) - 1).sum())) > 0 and abs(steps - np.rint(steps)).max() < 0.1:
        raise InputError(
            f"{missing} slice{'s are' if missing > 1 else ' is'} missing, as {between}. Copy the series again"
        )
    raise InputError(
        f"its slices are unevenly placed, {gaps_mm.min():.4g} to {gaps_mm.max():.4g} mm apart, so some are missing or "
        "series are mixed in it"
    )


def _grid(slices: list[_Slice]) -> tuple[Grid, list[list[_Slice]]]:
    planes, tags = np.array([each.plane for each in slices]), slices[0].tags
    if np.ptp(planes, axis=0).max() > 1e-3 or len({text(each.tags, "Units") for each in slices}) > 1:
        raise InputError("its slices differ in size, direction or units, so series are mixed in it")
    (rows, columns, down_mm, across_mm), across, down = planes[0, :4], planes[0, 4:7], planes[0, 7:]
    if abs(np.linalg.norm(normal := np.cross(across, down)) - 1) > 0.01 or min(down_mm, across_mm) <= 0:
        raise InputError("its ImageOrientationPatient or PixelSpacing is impossible")
    check_image_size((len(slices), int(rows), int(columns)))
    places, affine = _by_place(slices, normal), np.eye(4)
    affine[:3] = np.c_[across * across_mm, down * down_mm, _slice_step_mm(places, normal), places[0][0].position_mm]
    return Grid.of(
        (len(places), int(rows), int(columns)), affine, UNORIENTED not in text(tags, "ImageComments")
    ), places


def _values(places: list[list[_Slice]], grid: Grid, progress: Progress) -> NDArray[np.float32]:
    """By (frame, z, y, x). Each slice has its own rescale."""
    by_file: dict[DicomFile, list[tuple[int, int, _Slice]]] = {}
    for z, place in enumerate(places):
        for frame, each in enumerate(place):
            by_file.setdefault(each.file, []).append((frame, z, each))
    first = next(iter(by_file))
    if len(by_file[first]) * grid.size // len(places) > _MOST_PIXELS_PER_BYTE * first.source.size_bytes():
        raise InputError(f"{first.source.name} is cut short: it is far too small for its rows and columns")
    values = np.empty((len(places[0]), *grid.shape_zyx), np.float32)
    progress.start("Reading the images", len(by_file))
    for file, members in by_file.items():
        with naming(file.source.name), np.errstate(over="ignore"):
            stored = stored_values(file, (int(number(file.tags, "NumberOfFrames", 1)), *grid.shape_zyx[1:]))
            for frame, z, each in members:
                np.multiply(stored[each.frame], np.float32(number(each.tags, "RescaleSlope", 1)), out=values[frame, z])
                if intercept := number(each.tags, "RescaleIntercept", 0):
                    values[frame, z] += np.float32(intercept)
        progress.advance()
    return values


def read_series(files: Sequence[DicomFile], progress: Progress) -> Volume | Series:
    slices = _slices(files)
    grid, places = _grid(slices)
    everything, tags = [each.tags for each in slices], slices[0].tags
    if (announced := positive(tags, "NumberOfSlices") or 0) > len(places):
        progress.note(
            f"The series had {announced:.0f} slices and has {len(places)} here: its ends are cropped or missing."
        )
    exam, is_pet = quantity.read_exam(everything), text(tags, "Modality") == "PT"
    sources, volumes, starts = tuple(dict.fromkeys(file.source.file for file in files)), [], list[datetime | None]()
    for values, members in zip(_values(places, grid, progress), zip(*places, strict=True), strict=True):
        own = [each.tags for each in members]
        volumes.append(
            Volume(
                values,
                grid,
                quantity.read_units(tags),
                exam,
                sources,
                calibration=quantity.read_calibration(own, everything, exam) if is_pet else None,
                duration_s=quantity.duration_s(own[0]),
                slice_times=quantity.slice_times(own) if is_pet else (),
                protocol=quantity.read_protocol(tags) if is_pet else {},
                kvp=positive(tags, "KVP"),
                frame_of_reference=text(tags, "FrameOfReferenceUID") or None,
                subject=subject_of(tags),
            )
        )
        starts.append(quantity.acquired(own[0]))
    frames_s = [
        (start_s := (start - exam.scan_time).total_seconds(), start_s + volume.duration_s)
        for volume, start in zip(volumes, starts, strict=True)
        if start and exam.scan_time and volume.duration_s
    ]
    return image_of_frames(volumes, frames_s)
