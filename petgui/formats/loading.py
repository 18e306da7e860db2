"""Opens any supported file, folder or zip, and recognises formats by content."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path

from petgui.formats import nifti, signatures
from petgui.formats.beds import joined
from petgui.formats.entry import Data, Entry
from petgui.formats.interfile.header import Header, is_header
from petgui.formats.interfile.sinogram import DELAYEDS_ENDING
from petgui.formats.opening import NeedsGeometry, OpenSettings, ScanOpening, SuvSettings
from petgui.formats.source import FileError, Source, files_in_folder, files_in_zip, naming
from petgui.model.errors import InputError, SettingError
from petgui.model.exam import scanner_to_patient
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Grid, Series, Volume, units_and_factor

_MOST_LISTED = 20
# Files that belong to another: the end of their name, and the end of its.
_COMPANIONS = [(DELAYEDS_ENDING, ".hs"), (".delay.root", ".coincidences.root")]


@dataclass(frozen=True)
class Reader:
    """Its module is loaded on first use. It has `read(source, settings, progress)`, or else `entries(source)`."""

    title: str
    recognises: Callable[[Source, bytes], bool]  # given the start of the file
    module: str
    gives_images: bool = False

    def entries(self, source: Source) -> list[Entry]:
        module = import_module(f"petgui.formats.{self.module}")
        if not hasattr(module, "entries"):
            return [Entry(source.path, source.name, partial(module.read, source), is_image=self.gives_images)]
        try:
            with naming(source.name):
                return list(module.entries(source))
        except InputError as error:
            return [Entry.refused(source.path, error)]


READERS = [
    Reader(
        "Interfile, PETLINK",
        lambda source, start: is_header(start) and not signatures.is_ptd(source, start),
        "interfile.reading",
    ),
    Reader("NIfTI", lambda source, start: bool(nifti.version(source, start)), "nifti", True),
    Reader("ECAT 7", lambda source, start: start.startswith(b"MATRIX"), "ecat", True),
    Reader("microPET, Inveon", signatures.is_micropet_header, "micropet.reading"),
    Reader("NumPy", lambda source, start: start.startswith(b"\x93NUMPY"), "numpy_array", True),
    Reader("HDF5", lambda source, start: b"\x89HDF" in (start[:4], start[512:516]), "hdf5"),
    Reader("GATE ROOT", lambda source, start: signatures.is_gate(start), "gate"),
    Reader("LMF", lambda source, start: signatures.is_lmf_header(start), "lmf.reading"),
    Reader("PETSIRD", lambda source, start: start.startswith(b"yardl"), "petsird_file"),
    Reader("Siemens .ptd", signatures.is_ptd, "dicom.ptd"),
]
FORMATS = ", ".join(["DICOM", *(reader.title for reader in READERS)])


def _files_at(path: Path) -> tuple[list[Source], bool]:
    """The files that a path stands for, and whether it names one file. It may lead into a zip."""
    if path.is_dir():
        return files_in_folder(path), False
    file = next((part for part in (path, *path.parents) if part.is_file()), None)
    if file and Source(file).start(4) in signatures.ZIP:
        inside = [source for source in files_in_zip(file) if source.path.is_relative_to(path)]
        if inside or file == path:
            return inside, [source.path for source in inside] == [path]
    if file != path:
        raise InputError(f"{path} was not found")
    return [Source(path)], True


def _header_of(data: Source) -> Source | None:
    """The other half of a pair: by its name, or because it names this file."""
    stem, _, ending = data.name.rpartition(".")
    endings = {"bf": ("dcm", "ima"), "ccs": ("cch",), "img": ("hdr",), "json": ("nii", "nii.gz")}.get(
        ending.lower(), ()
    )
    if found := next(filter(None, map(data.beside, [f"{data.name}.hdr", *(f"{stem}.{end}" for end in endings)])), None):
        return found
    for other in sorted(data.neighbours(), key=lambda other: not other.name.lower().startswith(stem.lower())):
        if other != data and is_header(other.start(signatures.START_BYTES)):
            name = Header(other).text("name of data file")
            if name and other.beside(name) == data:
                return other
    return None


def _recognised(path: Path, files: list[Source], is_one: bool, progress: Progress) -> list[Entry]:
    found, dicom, names = [], [], {str(source.path).lower() for source in files}
    progress.start("Looking at the files", len(files))
    for source in files:
        progress.advance()
        start, name = source.start(signatures.START_BYTES), str(source.path).lower()
        if signatures.is_dicom_directory(start):
            if is_one:
                return find_data(path.parent, progress)
        elif signatures.is_dicom(start):
            dicom.append(source)
        elif not any(name.endswith(own) and name.removesuffix(own) + other in names for own, other in _COMPANIONS):
            reader = next((reader for reader in READERS if reader.recognises(source, start)), None)
            found += reader.entries(source) if reader else []
    found = list({(entry.path, entry.part): entry for entry in found}.values())  # two files may lead to one
    found.sort(
        key=lambda entry: [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", str(entry.path))]
    )
    if dicom:
        from petgui.formats.dicom.catalogue import entries

        only = dicom[0] if is_one else None
        found += entries(
            path, [other for other in only.neighbours() if _is_dicom(other)] if only else dicom, only, progress
        )
    return found


def _is_dicom(source: Source) -> bool:
    with suppress(InputError):  # a neighbour that cannot be read is no concern of ours
        return signatures.is_dicom(source.start(signatures.START_BYTES))
    return False


def find_data(path: Path, progress: Progress) -> list[Entry]:
    """Each scan or image at a path, in the order of their names, with numbers counted as numbers."""
    files, is_one = _files_at(path)
    found = _recognised(path, files, is_one, progress)
    if is_one and not found and (header := _header_of(files[0])):
        found = _recognised(header.path, [header], True, progress)
    if not is_one and all(entry.is_image for entry in found):  # beside raw data, a zip is mostly a copy of it
        zips = [source.file for source in files if not source.member and source.file.suffix.lower() == ".zip"]
        found += [entry for file in zips for entry in _recognised(file, files_in_zip(file), False, progress)]
    if found:
        return found
    if not is_one:
        raise InputError(f"{path.name} holds no scan or image. The known formats are {FORMATS}")
    start = files[0].start(4)
    if start in (b"\xff\xfe\0\0", b"\0\0\xfe\xff"):
        raise InputError(f"{path.name}: {signatures.GE_ADVICE}")
    what = "is not in a known format, or is cut short, and has no header beside it" if start else "is empty"
    raise InputError(f"{path.name} {what}. The known formats are {FORMATS}")


def find_all(paths: Sequence[Path], progress: Progress) -> list[Entry]:
    """What cannot be opened fails only when it is read. Many files of one series give it once."""
    found: list[Entry] = []
    covered: set[Path] = set()
    for path in paths:
        try:
            more = [] if path in covered else find_data(path, progress)
        except InputError as error:
            more = [Entry.refused(path, FileError(error))]
        found += more
        covered.update(*(entry.files for entry in more))
    return found


def listed(entries: Sequence[Entry]) -> str:
    lines = [
        f"  {number}  {entry.name}" + f" ({entry.summary})" * bool(entry.summary)
        for number, entry in enumerate(entries, 1)
    ]
    return "\n".join(["", *lines[:_MOST_LISTED], *["  ..."] * (len(lines) > _MOST_LISTED)])


def chosen(entries: list[Entry], series: str | None) -> list[Entry]:
    """By its part, its number from 1, its name, or some of its name."""
    if series is None:
        return entries
    wanted = series.strip().lower()
    for matches in (
        [entry for entry in entries if entry.part == series],
        [entry for number, entry in enumerate(entries, 1) if str(number) == wanted],
        [entry for entry in entries if wanted in (entry.name.lower(), entry.name.lower().partition(" ")[0])],
        [entry for entry in entries if wanted in entry.name.lower() and not wanted.isdigit()],
    ):
        if matches:
            return matches
    raise SettingError("series", f"'{series}' is none of these:{listed(entries)}")


def _completed(volume: Volume, settings: OpenSettings) -> Volume:
    volume = replace(volume, exam=settings.with_tracer(volume.exam))
    if settings.units and volume.units == "arbitrary":
        volume = replace(volume, units=units_and_factor(settings.units)[0], calibration=None)
    if settings.patient_position and not volume.grid.oriented:
        exam, grid = settings.placed(volume.exam), volume.grid
        turn = scanner_to_patient(exam.patient_position) @ scanner_to_patient(volume.exam.patient_position).T
        volume = replace(
            volume, exam=exam, grid=Grid.of(grid.shape_zyx, turn @ grid.affine, True, grid.scanner_centre_z_mm)
        )
    return settings.applied_to(volume) if settings.model_fields_set & SuvSettings.model_fields.keys() else volume


def read_data(entry: Entry, settings: OpenSettings, progress: Progress) -> Data:
    name = entry.name if entry.name.startswith(entry.path.name) else f"{entry.path.name}, {entry.name}"
    with naming(name):
        try:
            data = entry.read(settings, progress)
        except NeedsGeometry as error:
            error.args = (f"{name}: {error}",)
            raise
    used = settings.model_dump(mode="json", exclude_defaults=True) | {"series": entry.part}
    if settings.scanner and "=" not in settings.scanner and Path(settings.scanner).is_file():
        used["scanner"] = str(Path(settings.scanner).resolve())
    sources = tuple(dict.fromkeys([entry.path, *data.sources]))
    if isinstance(data, Scan):
        return replace(data, exam=settings.with_tracer(settings.placed(data.exam)), sources=sources, opened_with=used)
    if isinstance(data, Volume | Series):
        return data.changed(
            lambda volume: replace(_completed(volume, settings), sources=sources, name=entry.name, opened_with=used)
        )
    return replace(data, sources=sources, opened_with=used)


def as_open_settings(settings: ScanOpening | None) -> OpenSettings:
    return OpenSettings(**settings.model_dump(exclude_defaults=True)) if settings else OpenSettings()


def read_each(entries: Sequence[Entry], settings: ScanOpening | None, progress: Progress) -> Iterator[Data]:
    """Of many, the count is shown and not each one's own progress."""
    is_many = len(entries) > 3
    if is_many:
        progress.start("Opening the files", len(entries))
    for entry in entries:
        yield read_data(entry, as_open_settings(settings), progress.quiet() if is_many else progress)
        progress.advance(is_many)


def scans_among(entries: Sequence[Entry], settings: ScanOpening | None, progress: Progress) -> list[Scan]:
    """Images and normalisations are passed over."""
    found = read_each([each for each in entries if not each.is_image], settings, progress)
    return [data for data in found if isinstance(data, Scan)]


def load(path: Path, settings: ScanOpening | None = None, progress: Progress | None = None) -> Data:
    progress, settings = progress or Progress(), as_open_settings(settings)
    found = find_data(path, progress)
    if len(matches := chosen(found, settings.series)) > 1:
        with suppress(InputError):
            scans = joined(scans_among(matches, settings, progress))
            if len(scans) == 1:  # its beds, or what it needs for its corrections
                return scans[0]
        raise SettingError(
            "series", f"{path.name} holds {len(matches)} series, scans or images. Choose one:{listed(found)}"
        )
    return read_data(matches[0], settings, progress)
