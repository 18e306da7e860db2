"""Siemens' .ptd: the data, then a DICOM file, that file's length, and a signature."""

from dataclasses import replace

from petgui.formats.dicom.files import read_file
from petgui.formats.dicom.wrapped import read_wrapped
from petgui.formats.entry import Data
from petgui.formats.opening import OpenSettings
from petgui.formats.signatures import PTD_TRAILER_BYTES
from petgui.formats.source import Source
from petgui.model.errors import InputError
from petgui.model.progress import Progress


def read(source: Source, settings: OpenSettings, progress: Progress) -> Data:
    end = source.size_bytes() - PTD_TRAILER_BYTES
    length = int.from_bytes(replace(source, window=(end, 4)).start(4), "little")
    if not 0 < length <= end:
        raise InputError("it is damaged: its DICOM part would be longer than the file")
    file = read_file(replace(source, window=(end - length, length)))
    return read_wrapped(file, replace(source, window=(0, end - length)), settings)
