"""One DICOM file: the attributes that matter here, by keyword, and where its bulk data lie.

pydicom parses it. Turning bytes into values is what takes its time, so that is done only for these
attributes, and once for all files in which the bytes are the same.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import config, datadict, filereader, uid
from pydicom.dataelem import DataElement, RawDataElement, convert_raw_data_element
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import pixel_array
from pydicom.tag import Tag

from petgui.formats.source import Source, decoding
from petgui.model.errors import InputError

Tags = Mapping[str, Any]  # a sequence is a list of these; empty values are left out

_KEYWORDS = """
    SpecificCharacterSet ImageType SOPClassUID SOPInstanceUID Modality Manufacturer SeriesInstanceUID StudyInstanceUID
    FrameOfReferenceUID SeriesNumber SeriesDescription ImageComments InstanceNumber ImageIndex NumberOfSlices
    PatientName PatientID PatientBirthDate AccessionNumber PatientSex PatientWeight PatientSize PatientPosition
    PatientOrientationCodeSequence PatientGantryRelationshipCodeSequence
    StudyDate SeriesDate SeriesTime AcquisitionDate AcquisitionTime AcquisitionDateTime TimezoneOffsetFromUTC
    FrameReferenceTime ActualFrameDuration TriggerTime TemporalPositionIndex
    ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness SpacingBetweenSlices
    Rows Columns NumberOfFrames SamplesPerPixel BitsAllocated BitsStored PixelRepresentation
    RescaleSlope RescaleIntercept RescaleType KVP Units SUVType DecayCorrection CorrectedImage
    RadiopharmaceuticalInformationSequence DecayCorrected DecayCorrectionDateTime AttenuationCorrected
    ManufacturerModelName ReconstructionMethod ConvolutionKernel
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
""".split()  # noqa: SIM905
PRIVATE_TAGS = {
    "GEDecayDateTime": 0x0009100D,
    "GERawDataType": 0x00211001,
    "SiemensHeader": 0x00291010,
    "SiemensOtherHeader": 0x00291110,
    "PhilipsSUVFactor": 0x70531000,
    "PhilipsActivityFactor": 0x70531009,
}
_NAMES = {datadict.keyword_dict[keyword]: keyword for keyword in _KEYWORDS} | {t: n for n, t in PRIVATE_TAGS.items()}
_WANTED = list(map(Tag, _NAMES))
PIXEL_DATA, SIEMENS_RAW_DATA, GE_RAW_DATA = 0x7FE00010, 0x7FE11010, 0x00231002
_BULK = {0x7FE00008, 0x7FE00009, PIXEL_DATA, SIEMENS_RAW_DATA, GE_RAW_DATA}
_UNDEFINED_LENGTH, _END_OF_FRAGMENTS = 0xFFFFFFFF, b"\xfe\xff\xdd\xe0"


@dataclass(frozen=True, eq=False)
class DicomFile:
    source: Source
    tags: Tags
    transfer_syntax: str
    bulk: tuple[int, int, int] | None  # tag, offset and length


def _plain(value: Any) -> Any:
    if isinstance(value, Dataset):
        return {each.keyword: found for each in value if each.keyword and (found := _plain(each.value)) is not None}
    if isinstance(value, MultiValue | list) or type(value).__name__ == "Sequence":
        return [_plain(each) for each in value] or None
    if value is None or isinstance(value, bytes | int | float):
        return value if value != b"" else None
    return str(value).strip() or None


@lru_cache(1024)
def _converted(raw: RawDataElement, encodings: tuple[str, ...]) -> Any:
    return _plain(convert_raw_data_element(raw, encoding=list(encodings)).value)


def _value(element: DataElement | RawDataElement, encodings: tuple[str, ...]) -> Any:
    if not isinstance(element, RawDataElement):
        return _plain(element.value)
    if element.tag.is_private and element.VR in (None, "UN"):
        return element.value or None
    try:
        return _converted(element._replace(value_tell=0), encodings)
    except ValueError:  # whoever needs it then names it
        return (element.value or b"").decode("latin-1").strip()


def read_file(source: Source) -> DicomFile:
    bulk: list[tuple[int, int, int]] = []
    with source.open() as stream, decoding("DICOM"), warnings.catch_warnings(), config.disable_value_validation():
        warnings.simplefilter("ignore")  # they quote values, which may identify the patient

        def is_bulk(tag: int, representation: str | None, length: int) -> bool:
            if (number := int(tag)) in _BULK:
                bulk.append((number, stream.tell(), length))
            return bool(bulk)

        dataset = filereader.read_partial(stream, is_bulk, force=True, specific_tags=_WANTED)  # type: ignore[arg-type]
        stated = dataset.original_character_set
        encodings = (stated or "latin_1",) if isinstance(stated, str) else tuple(stated)
        tags = {_NAMES[tag]: value for tag, each in dataset.items() if (value := _value(each, encodings)) is not None}
        syntax = str(dataset.file_meta.get("TransferSyntaxUID", uid.ImplicitVRLittleEndian))
    return DicomFile(source, tags, syntax, bulk[0] if bulk else None)


def _pixel_options(tags: Tags, shape: tuple[int, int, int]) -> dict[str, Any]:
    return dict(zip(("number_of_frames", "rows", "columns"), shape, strict=True)) | {
        "samples_per_pixel": 1,
        "photometric_interpretation": "MONOCHROME2",
        "bits_allocated": tags["BitsAllocated"],
        "bits_stored": tags["BitsStored"],
        "pixel_representation": tags.get("PixelRepresentation", 0),
    }


def stored_values(file: DicomFile, shape: tuple[int, int, int]) -> NDArray[Any]:
    """By (frame, row, column), before rescaling. MONOCHROME1 concerns display only."""
    assert file.bulk
    (tag, offset, length), bits, used_bits = file.bulk, file.tags.get("BitsAllocated"), file.tags.get("BitsStored")
    is_plain = file.transfer_syntax in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian) and tag == PIXEL_DATA
    with file.source.open() as stream:
        if is_plain and length != _UNDEFINED_LENGTH and bits in (8, 16, 32) and used_bits in range(1, bits + 1):
            needed_bytes = shape[0] * shape[1] * shape[2] * bits // 8
            if length not in (needed_bytes, needed_bytes + 1):
                raise InputError(f"it has {length:,} bytes of pixels, but its rows and columns need {needed_bytes:,}")
            stream.seek(offset)
            if len(content := stream.read(needed_bytes)) < needed_bytes:
                raise InputError(f"it is cut short: it has {len(content):,} of its {needed_bytes:,} bytes of pixels")
            values = np.frombuffer(content, f"<{'i' if file.tags.get('PixelRepresentation') else 'u'}{bits // 8}")
            spare_bits = bits - int(used_bits or 0)
            return (values << spare_bits >> spare_bits if spare_bits else values).reshape(shape)
        name = uid.UID(file.transfer_syntax, config.IGNORE).name
        with decoding(f"DICOM with pixels in {name}"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if length == _UNDEFINED_LENGTH:  # compressed; the attributes need not be parsed again
                stream.seek(offset)
                if _END_OF_FRAGMENTS not in (content := stream.read()):
                    raise InputError("it is cut short inside its pixels")
                decoder = get_decoder(file.transfer_syntax)
                return decoder.as_array(content, raw=True, **_pixel_options(file.tags, shape))[0].reshape(shape)
            dataset = filereader.dcmread(stream, force=True)
            if tag not in dataset:
                raise InputError("it is cut short inside its pixels")
            return pixel_array(dataset, raw=True).reshape(shape)
