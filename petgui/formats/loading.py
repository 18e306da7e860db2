"""Opens any supported file, folder or zip, and recognises formats by content."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from petgui.formats import nifti
from petgui.formats.interfile import image, sinogram
from petgui.formats.interfile.header import Header, is_header
from petgui.formats.source import Source, files_in_folder, files_in_zip, naming
from petgui.model.errors import InputError
from petgui.model.scan import Scan
from petgui.model.scanner import Scanner
from petgui.model.volume import Series, Volume

Data = Scan | Volume | Series

_START_BYTES = 4096
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")


@dataclass(frozen=True)
class Reader:
    title: str
    recognises: Callable[[Source, bytes], bool]  # given the start of the file
    read: Callable[[Source, Scanner | None], Data]


def _read_interfile(source: Source, scanner: Scanner | None) -> Data:
    header = Header(source)
    if "petlink" in header.word("SMS-MI header name space") or header.word("data format") == "coincidencelist":
        from petgui.formats import petlink  # brings in numba, which images do not need

        return petlink.read(header, scanner)
    if "normalization" in header.word("SMS-MI header name space", "data format"):
        raise InputError("it is a Siemens normalisation file, and not a scan or an image")
    return sinogram.read(header, scanner) if sinogram.is_sinogram(header) else image.read(header)


READERS = [
    Reader("Interfile and PETLINK", lambda source, start: is_header(start), _read_interfile),
    Reader("NIfTI", lambda source, start: bool(nifti.version(source, start)), lambda source, _: nifti.read(source)),
]


def _reader_of(source: Source) -> Reader | None:
    start = source.start(_START_BYTES)
    return next((reader for reader in READERS if reader.recognises(source, start)), None)


def _header_of(data: Source) -> Source | None:
    stem = data.name.partition(".")[0].lower()
    for other in sorted(data.neighbours(), key=lambda other: not other.name.lower().startswith(stem)):
        if other != data and is_header(other.start(_START_BYTES)):
            name = Header(other).text("name of data file")
            if name and other.beside(name) == data:
                return other
    return None


def _files_at(path: Path) -> tuple[list[Source], bool]:
    """The files that a path stands for, and whether it names one file. It may lead into a zip."""
    if path.is_dir():
        return files_in_folder(path), False
    file = next((part for part in (path, *path.parents) if part.is_file()), None)
    if file and Source(file).start(4) in _ZIP:
        inside = [source for source in files_in_zip(file) if source.path.is_relative_to(path)]
        if inside or file == path:
            return inside, [source.path for source in inside] == [path]
    if file != path:
        raise InputError(f"{path} was not found")
    return [Source(path)], True


def find_data(path: Path) -> list[Source]:
    """Each scan or image at a path, in the order of their names, with numbers counted as numbers."""
    files, is_one = _files_at(path)
    found = [source for source in files if _reader_of(source)]
    if is_one and not found and (header := _header_of(files[0])):
        found = [header]
    if not found:
        formats = ", ".join(reader.title for reader in READERS)
        what = "is not in a known format, and no header beside it names it" if is_one else "holds no scan or image"
        raise InputError(f"{path.name} {what}. The known formats are {formats}")
    paths = {source.path for source in found}
    return sorted(
        (source for source in found if not _is_delayeds_of_another(source, paths)),
        key=lambda source: [
            part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", str(source.path))
        ],
    )


def _is_delayeds_of_another(source: Source, paths: set[Path]) -> bool:
    prompts = source.path.with_name(source.name.removesuffix(sinogram.DELAYEDS_ENDING) + ".hs")
    return source.name.endswith(sinogram.DELAYEDS_ENDING) and prompts in paths


def read_data(source: Source, scanner: Scanner | None = None) -> Data:
    """`scanner` takes the place of the one in the header."""
    with naming(source.name):
        reader = _reader_of(source)
        if reader is None:
            raise InputError("it is not in a known format")
        return reader.read(source, scanner)


def load(path: Path, scanner: Scanner | None = None) -> Data:
    found = find_data(path)
    if len(found) > 1:
        names = ", ".join(str(source.path.relative_to(path)) for source in found[:8]) + ", ..." * (len(found) > 8)
        raise InputError(f"{path.name} holds {len(found)} scans or images ({names}). Name one, as in {found[0].path}")
    return read_data(found[0], scanner)
