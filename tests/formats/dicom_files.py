"""DICOM files written straight from the standard with pydicom, and never by the program."""

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

NAME, PATIENT_ID, BIRTH_DATE = "Müller^Test", "ID-4711", "19500203"
SHAPE, SPACING_ZYX, ORIGIN = (6, 9, 12), (3.0, 2.5, 2.0), np.array([-20.0, 31.0, -400.0])
# 70 kg and 200 MBq, one half-life before the scan.
SUV_FACTOR = 70_000 / 100e6


def dataset(**attributes):
    made = Dataset()
    made.update({key: value for key, value in attributes.items() if value is not None})
    return made


def tracer(**changes):
    usual = {"RadionuclideTotalDose": 200e6, "RadionuclideHalfLife": 3600, "RadiopharmaceuticalStartTime": "090000"}
    return [dataset(**usual | changes)]


def activity(positions_mm):
    """A ramp of another slope along each patient axis, so that no mirroring or swap can hide."""
    return 9000 + (positions_mm - ORIGIN) @ [20.0, 50.0, 110.0]


def positions_of(volume):
    z, y, x = np.indices(volume.grid.shape_zyx)
    return np.stack([x, y, z, np.ones_like(x)], -1) @ volume.grid.affine[:3].T


def _common(series, shape, changes):
    usual = {
        "SpecificCharacterSet": "ISO_IR 100",
        "SOPClassUID": uid.PositronEmissionTomographyImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "Modality": "PT",
        "PatientName": NAME,
        "PatientID": PATIENT_ID,
        "PatientBirthDate": BIRTH_DATE,
        "PatientWeight": 70,
        "PatientPosition": "HFS",
        "StudyInstanceUID": "1.2.3",
        "StudyID": "1",
        "SeriesInstanceUID": f"1.2.3.{series}",
        "SeriesNumber": series,
        "FrameOfReferenceUID": "1.2.4",
        **dict.fromkeys(["StudyDate", "SeriesDate", "AcquisitionDate"], "20200304"),
        **dict.fromkeys(["StudyTime", "SeriesTime", "AcquisitionTime"], "100000"),
        "RadiopharmaceuticalInformationSequence": tracer(),
        "Rows": shape[1],
        "Columns": shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
    }
    made = dataset(**usual | changes)
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return made


def _planes(orientation, shape, gain):
    """Position, slope and stored values of each."""
    across, down = np.reshape(orientation, (2, 3))
    y, x = np.indices(shape[1:])[..., None]
    for z in range(shape[0]):
        position = (ORIGIN + z * SPACING_ZYX[0] * np.cross(across, down)).round(5)
        values = gain * activity(position + x * SPACING_ZYX[2] * across + y * SPACING_ZYX[1] * down)
        slope = float(f"{abs(values).max() / (30000 - 7 * z):.6g}")
        yield position.tolist(), slope, np.rint(values / slope).astype("<i2")


def slices(series=1, orientation=(1, 0, 0, 0, 1, 0), shape=SHAPE, gain=1, **changes):
    made = []
    for number, (position, slope, stored) in enumerate(_planes(orientation, shape, gain)):
        own = {
            "InstanceNumber": 1000 - number,
            "ImagePositionPatient": position,
            "ImageOrientationPatient": list(orientation),
            "PixelSpacing": list(SPACING_ZYX[1:]),
            "SliceThickness": 5,
            "RescaleSlope": slope,
            "RescaleIntercept": 0,
            "Units": "BQML",
            "DecayCorrection": "START",
            "CorrectedImage": ["DECY", "ATTN"],
            "ActualFrameDuration": 60000,
            "PixelData": stored.tobytes(),
        }
        made.append(_common(series, shape, own | changes))
    return made


def enhanced(frames=2):
    """One Enhanced PET object. Its frames run against z, and time frame n has n times the activity."""
    groups, pixels = [], []
    for frame in range(frames):
        for position, slope, stored in reversed(list(_planes((1, 0, 0, 0, 1, 0), SHAPE, frame + 1))):
            units = [dataset(CodeValue="Bq/ml", CodingSchemeDesignator="UCUM")]
            content = {"FrameAcquisitionDateTime": f"20200304100{frame}00", "FrameAcquisitionDuration": 60000}
            mapping = dataset(RealWorldValueSlope=slope, RealWorldValueIntercept=0, MeasurementUnitsCodeSequence=units)
            groups.append(
                dataset(
                    FrameContentSequence=[dataset(TemporalPositionIndex=frame + 1, **content)],
                    PlanePositionSequence=[dataset(ImagePositionPatient=position)],
                    RealWorldValueMappingSequence=[mapping],
                )
            )
            pixels.append(stored)
    shared = dataset(
        PixelMeasuresSequence=[dataset(PixelSpacing=list(SPACING_ZYX[1:]), SliceThickness=3)],
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelValueTransformationSequence=[dataset(RescaleSlope=1, RescaleIntercept=0)],
    )
    own = {
        "SOPClassUID": uid.EnhancedPETImageStorage,
        "NumberOfFrames": len(groups),
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": groups,
        "DecayCorrected": "YES",
        "AttenuationCorrected": "YES",
        "DecayCorrectionDateTime": "20200304100000",
        "PixelData": np.array(pixels).tobytes(),
    }
    return _common(9, SHAPE, own)


def write(folder, datasets):
    """Under names that say nothing about their order."""
    folder.mkdir(parents=True, exist_ok=True)
    start = len(list(folder.iterdir()))
    paths = [folder / f"IM{start + number}" for number in np.random.default_rng(0).permutation(len(datasets))]
    for each, path in zip(datasets, paths, strict=True):
        each.save_as(path, enforce_file_format=True)
    return paths


def wrapped(path, header, data, how):
    """Siemens' three ways of exporting raw data: `how` is "bf", "ima" or "ptd"."""
    made = _common(
        5, SHAPE, {"SOPClassUID": "1.3.12.2.1107.5.9.1", "ImageType": ["ORIGINAL", "PRIMARY", "PET_LISTMODE"]}
    )
    made.add_new(0x00290010, "LO", "SIEMENS CSA NON-IMAGE")
    made.add_new(0x00291010, "OB", header + bytes(len(header) % 2))
    if how == "ima":
        made.add_new(0x7FE10010, "LO", "SIEMENS CSA NON-IMAGE")
        made.add_new(0x7FE11010, "OB", data)
    made.save_as(path, enforce_file_format=True)
    if how == "bf":
        path.with_suffix(".bf").write_bytes(data)
    if how == "ptd":
        part = path.read_bytes()
        path.write_bytes(data + part + len(part).to_bytes(4, "little") + b"LARGE_PET_LM_RAWDATA")
    return path
