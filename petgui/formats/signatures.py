"""Recognises files by content, without loading the libraries that read them."""

import re
from dataclasses import replace

from petgui.formats.source import Source

START_BYTES = 4096
ZIP = (b"PK\x03\x04", b"PK\x05\x06")
ROOT = b"root\0"
OUR_SLICES = r"petgui-\d+\.dcm"
GE_ADVICE = (
    "it is raw data in GE's RDF, which petgui cannot read. Export the images as DICOM, or have STIR convert the "
    "sinogram or list-mode file to Interfile"
)

_PTD = b"LARGE_PET_LM_RAWDATA"
PTD_TRAILER_BYTES = 4 + len(_PTD)
_DIRECTORY_CLASS = b"1.2.840.10008.1.3.10"
# A bare data set, as old archives hold: group 8 starts with a small element number.
_BARE_DICOM = re.compile(
    rb"\x08\x00[\x00\x05\x08\x16]\x00(CS|UI|UL|[\x01-\x60]\x00\x00\x00).*\x08\x00\x18\x00", re.DOTALL
)


def is_dicom(start: bytes) -> bool:
    return start[128:132] == b"DICM" or bool(_BARE_DICOM.match(start))


def is_dicom_directory(start: bytes) -> bool:
    return is_dicom(start) and _DIRECTORY_CLASS in start[:400]


def is_ptd(source: Source, start: bytes) -> bool:
    """Its signature is at the end, and reaching that inside a zip means unpacking the whole file."""
    if len(start) <= PTD_TRAILER_BYTES or (source.member and not source.name.lower().endswith(".ptd")):
        return False
    return replace(source, window=(source.size_bytes() - len(_PTD), len(_PTD))).start(len(_PTD)) == _PTD


def is_micropet_header(source: Source, start: bytes) -> bool:
    """Its keys come after pages of comments."""
    if b"\0" in start or not re.search(rb"(?im)^\W*(version|model|file_type)\s", start):
        return False
    return bool(re.search(rb"(?is)\bfile_type\s+\d.*\bend_of_header", source.start(2**18)))


def is_lmf_header(start: bytes) -> bool:
    return b"\0" not in start and bool(re.search(rb"(?i)rsector\s+azimuthal\s+pitch\s*:", start))


def is_gate(start: bytes) -> bool:
    return start.startswith(ROOT) or bool(re.search(rb"(?im)^\W*ROOT\s*header\s*:=", start))
