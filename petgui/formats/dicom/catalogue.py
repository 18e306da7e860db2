"""Sorts DICOM files into image series and wrapped raw data."""

from collections.abc import Sequence
from pathlib import Path

from petgui.formats.dicom import wrapped
from petgui.formats.dicom.attributes import day, positive, text
from petgui.formats.dicom.files import DicomFile, read_file
from petgui.formats.dicom.series import read_series, subject_of
from petgui.formats.entry import Data, Entry
from petgui.formats.opening import OpenSettings
from petgui.formats.source import Source, naming
from petgui.model.errors import InputError
from petgui.model.progress import Progress

_IMAGE_CLASSES = tuple(f"1.2.840.10008.5.1.4.1.1.{end}" for end in ("2", "2.1", "2.2", "128", "128.1", "130"))


def _is_image(file: DicomFile) -> bool:
    """Reports, structures and screen captures are not."""
    tags = file.tags
    if file.bulk is None:  # an image's file is then cut short, which reading it will say
        return text(tags, "SOPClassUID") in _IMAGE_CLASSES
    is_placed = "ImagePositionPatient" in tags or "PerFrameFunctionalGroupsSequence" in tags
    return is_placed and tags.get("SamplesPerPixel", 1) == 1 and text(tags, "Modality") not in ("SEG", "RTDOSE")


def _raw_entry(file: DicomFile) -> Entry:
    def read(settings: OpenSettings, progress: Progress) -> Data:
        return wrapped.read_wrapped(file, None, settings)

    return Entry(file.source.path, file.source.name, read, None, "raw data", subject_of(file.tags).describe())


def _series_entry(path: Path, uid: str, files: list[DicomFile]) -> Entry:
    tags = files[0].tags
    count = sum(positive(file.tags, "NumberOfFrames") or 1 for file in files)
    name = " ".join(filter(None, [text(tags, "Modality"), text(tags, "SeriesDescription")])) or path.name
    facts = [f"{count:.0f} image{'s' * (count > 1)} of {tags.get('Columns', '?')} x {tags.get('Rows', '?')}"]
    summary = ", ".join(map(str, filter(None, [*facts, tags.get("Units"), day(tags, "SeriesDate", "StudyDate")])))
    return Entry(
        path,
        name,
        lambda settings, progress: read_series(files, progress),
        uid,
        summary,
        subject_of(tags).describe(),
        True,
        frozenset(file.source.path for file in files),
    )


def entries(path: Path, sources: Sequence[Source], only: Source | None, progress: Progress) -> list[Entry]:
    """With `only`, just what that file belongs to."""
    progress.start("Reading DICOM headers", len(sources))
    series: dict[str, list[DicomFile]] = {}
    found, problems, wanted = [], [], None
    for source in sorted(sources, key=lambda source: source != only):
        progress.advance()
        try:
            file = read_file(source)
            uid = text(file.tags, "SeriesInstanceUID")
            is_raw = wrapped.is_raw(file)
            with naming(source.name):
                if not (is_raw or uid) and (not file.bulk or source == only):
                    raise InputError("it is cut short or damaged: it names no series")
                if source == only and not (is_raw or _is_image(file)):
                    raise InputError(
                        f"it is DICOM of the kind {text(file.tags, 'Modality')}, and not a placed PET or CT image"
                    )
        except InputError as error:
            if source == only:
                raise
            problems.append(error)
            continue
        if is_raw and only in (None, source):
            found.append(_raw_entry(file))
            if only:
                break
        elif not is_raw and _is_image(file):
            wanted = uid if source == only else wanted
            series.setdefault(uid, []).append(file)
    if problems and not only:  # it may have been an end slice, whose loss no gap would show
        raise InputError(f"{problems[0]}. Copy it again, or move it out of the folder")
    ordered = sorted(
        series.items(),
        key=lambda pair: (text(pair[1][0].tags, "PatientID"), positive(pair[1][0].tags, "SeriesNumber") or 0, pair[0]),
    )
    if only and len(members := series.get(wanted or "", [])) > 1:
        progress.note(f"{only.name} is one of the {len(members)} files of a series, and the whole series was opened.")
    return found + [_series_entry(path, uid, files) for uid, files in ordered if only is None or uid == wanted]
