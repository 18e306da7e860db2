"""Hands an Interfile header to the reader of what it describes."""

from petgui.formats.entry import Data, Entry
from petgui.formats.interfile import image, normalisation, sinogram
from petgui.formats.interfile.header import Header
from petgui.formats.opening import OpenSettings
from petgui.formats.source import Source


def _kind(header: Header) -> str:
    if "petlink" in header.word("SMS-MI header name space") or header.word("data format") == "coincidencelist":
        return "list-mode"
    if (
        any("normalization" in header.word(key) for key in ("SMS-MI header name space", "PET data type", "data format"))
        and header.is_siemens
    ):
        return "normalisation"
    return "sinogram" if sinogram.is_sinogram(header) else "image"


def read_by_header(header: Header, settings: OpenSettings) -> Data:
    kind = _kind(header)
    if kind == "list-mode":
        from petgui.formats import petlink  # brings in numba, which images do not need

        return petlink.read(header, settings.chosen_scanner())
    if kind == "normalisation":
        return normalisation.read(header)
    return sinogram.read(header, settings.chosen_scanner()) if kind == "sinogram" else image.read(header)


def entries(source: Source) -> list[Entry]:
    header = Header(source)
    kind = _kind(header)
    return [
        Entry(
            source.path,
            source.name,
            lambda settings, _: read_by_header(header, settings),
            None,
            kind,
            is_image=kind == "image",
        )
    ]
