"""Raw data in DICOM. Siemens puts an Interfile header in one private attribute, and the data in another."""

from dataclasses import replace

from petgui.formats.dicom.attributes import text
from petgui.formats.dicom.files import GE_RAW_DATA, SIEMENS_RAW_DATA, DicomFile
from petgui.formats.entry import Data
from petgui.formats.interfile.header import Header, is_header
from petgui.formats.interfile.reading import read_by_header
from petgui.formats.opening import OpenSettings
from petgui.formats.signatures import GE_ADVICE
from petgui.formats.source import Source
from petgui.model.errors import InputError


def _header(file: DicomFile) -> bytes | None:
    texts = (text(file.tags, name).encode("latin-1", "replace") for name in ("SiemensHeader", "SiemensOtherHeader"))
    return next((each for each in texts if not each.startswith(b"SV10") and is_header(each)), None)


def _is_ge(file: DicomFile) -> bool:
    if file.bulk:
        return file.bulk[0] == GE_RAW_DATA
    return "GERawDataType" in file.tags and text(file.tags, "Manufacturer").upper().startswith("GE")


def is_raw(file: DicomFile) -> bool:
    is_image = file.bulk and file.bulk[0] != SIEMENS_RAW_DATA and "ImagePositionPatient" in file.tags
    return _is_ge(file) or (not is_image and bool(_header(file)))


def read_wrapped(file: DicomFile, data: Source | None, settings: OpenSettings) -> Data:
    """Unless `data` are given, they are in a .bf file of the same name, or else in the file itself."""
    source, header = file.source, _header(file)
    if header is None:
        raise InputError(GE_ADVICE if _is_ge(file) else "it holds neither list-mode, a sinogram nor a normalisation")
    data = data or source.beside(f"{source.name.rpartition('.')[0] or source.name}.bf")
    if data is None and file.bulk and file.bulk[0] == SIEMENS_RAW_DATA and file.bulk[2]:
        if sum(file.bulk[1:]) > source.size_bytes():
            raise InputError(f"it is cut short: it has {source.size_bytes():,} of its {sum(file.bulk[1:]):,} bytes")
        data = replace(source, window=file.bulk[1:])
    if data is None:
        raise InputError("its data are in a .bf file of the same name, which was not found. Keep the two in one folder")
    return read_by_header(Header(replace(source, window=None), header, data), settings)
