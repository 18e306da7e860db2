"""A folder of classic PET slices, or CT slices for an image in HU. They are marked as derived."""

import re
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.valuerep import format_number_as_ds

from petgui import __version__
from petgui.formats.dicom.files import PRIVATE_TAGS
from petgui.formats.dicom.quantity import GANTRY_CODES, LYING_CODES
from petgui.formats.dicom.series import SUBJECT_KEYWORDS
from petgui.formats.signatures import OUR_SLICES
from petgui.formats.writing import TEMPORARY_PREFIX, explaining_write_errors, replacing
from petgui.model.errors import InputError
from petgui.model.exam import UNKNOWN_DAY, Exam, mean_decay_delay
from petgui.model.progress import Progress
from petgui.model.volume import UNORIENTED, Calibration, Grid, Series, Subject, Volume, upright

_MOST_ROWS = 65535


def _decimal(value: float | None) -> str:
    return "" if value is None else format_number_as_ds(float(value))


def _dataset(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def _coded(codes: tuple[str, str, str] | None, **more: Any) -> list[Dataset]:
    return [_dataset(CodeValue=codes[0], CodingSchemeDesignator="SCT", CodeMeaning=codes[2], **more)] if codes else []


def _stamps(event: str, moment: datetime) -> dict[str, str]:
    return {f"{event}Date": f"{moment:%Y%m%d}", f"{event}Time": f"{moment:%H%M%S.%f}"}


def _series_time(volume: Volume, calibration: Calibration) -> datetime:
    if calibration.decay == "START":
        return calibration.references[0]
    return volume.exam.scan_time or datetime.combine(UNKNOWN_DAY, datetime.min.time())


def _shared(volume: Volume, grid: Grid, start: datetime) -> Dataset:
    exam, subject, (dz, dy, dx) = volume.exam, volume.subject or Subject(), grid.spacing_mm_zyx
    directions = grid.affine[:3, :2].T / [[dx], [dy]]
    if abs(directions[0] @ directions[1]) > 1e-3 or max(grid.shape_zyx) > _MOST_ROWS:
        raise InputError("DICOM cannot hold slices that are sheared, or over 65,535 voxels across. Write NIfTI")
    dataset = _dataset(
        SpecificCharacterSet="ISO_IR 192",
        ImageType=["DERIVED", "SECONDARY", "AXIAL"] if volume.units == "HU" else ["DERIVED", "PRIMARY"],
        Manufacturer="petgui",
        SoftwareVersions=__version__,
        SeriesDescription="Derived by petgui",
        DerivationDescription="Written by petgui, which is research software and not a medical device",
        ImageComments="" if grid.oriented else UNORIENTED,
        **{keyword: getattr(subject, name) for name, keyword in SUBJECT_KEYWORDS.items()},
        PatientSex=exam.sex or "",
        PatientWeight=_decimal(exam.weight_kg),
        PatientSize=_decimal(exam.height_m),
        **_stamps("Study", start),
        **_stamps("Series", start),
        StudyID="",
        Laterality="",
        ReferringPhysicianName="",
        SeriesInstanceUID=uid.generate_uid(None),
        SeriesNumber=1000,
        FrameOfReferenceUID=volume.frame_of_reference or uid.generate_uid(None),
        PositionReferenceIndicator="",
        ImageOrientationPatient=[_decimal(each) for each in directions.ravel()],
        PixelSpacing=[_decimal(dy), _decimal(dx)],
        SliceThickness=_decimal(dz),
        Rows=grid.shape_zyx[1],
        Columns=grid.shape_zyx[2],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        RescaleIntercept=0,
    )
    dataset.StudyInstanceUID = subject.study_uid or uid.generate_uid(None)
    if volume.units == "HU":
        dataset.update(
            _dataset(
                SOPClassUID=uid.CTImageStorage,
                Modality="CT",
                RescaleType="HU",
                KVP=_decimal(volume.kvp),
                AcquisitionNumber="",
            )
        )
        dataset.PatientPosition = exam.patient_position or ""
    return dataset


def _tracer(exam: Exam) -> list[Dataset]:
    values = {
        "RadionuclideTotalDose": _decimal(exam.dose_bq),
        "RadionuclideHalfLife": _decimal(exam.half_life_s),
        "RadionuclidePositronFraction": _decimal(exam.branching_fraction),
        "RadiopharmaceuticalStartTime": exam.injection_time and f"{exam.injection_time:%H%M%S.%f}",
        "RadiopharmaceuticalStartDateTime": exam.injection_time and f"{exam.injection_time:%Y%m%d%H%M%S.%f}",
    }
    return [_dataset(RadionuclideCodeSequence=[], **{keyword: value for keyword, value in values.items() if value})]


_CORRECTION_CODES = {
    "decay": "DECY",
    "attenuation": "ATTN",
    "scatter": "SCAT",
    "dead time": "DTIM",
    "randoms": "RAN",
    "normalisation": "NORM",
    "calibration": "DCAL",
}


def _pet(series: Series, grid: Grid, calibration: Calibration) -> Dataset:
    volume, measure, is_dynamic = series.volumes[0], calibration.measure, len(series.volumes) > 1
    units = {"Bq/ml": "BQML", "SUV": "CM2ML" if measure == "BSA" else "GML", "1/cm": "1CM"}.get(
        volume.units, "PROPCNTS"
    )
    position, is_corrected = volume.exam.patient_position or "", measure and calibration.is_attenuation_corrected
    applied = [
        code for word, code in _CORRECTION_CODES.items() if any(each.startswith(word) for each in volume.corrections)
    ]
    lying = _coded(LYING_CODES.get(position[2:]))
    dataset = _dataset(
        SOPClassUID=uid.PositronEmissionTomographyImageStorage,
        Modality="PT",
        Units=units,
        SeriesType=["DYNAMIC" if is_dynamic else "STATIC", "IMAGE"],
        CountsSource="EMISSION",
        CorrectedImage=applied or (["ATTN"] if is_corrected else ["NORM"] * bool(measure)),
        DecayCorrection=calibration.decay or ("" if volume.units == "Bq/ml" else "NONE"),
        CollimatorType="",
        NumberOfSlices=grid.shape_zyx[0],
        RadiopharmaceuticalInformationSequence=_tracer(volume.exam),
        PatientGantryRelationshipCodeSequence=_coded(GANTRY_CODES.get(position[:2])),
        PatientOrientationCodeSequence=_coded(
            ("102538003", "", "recumbent"), PatientOrientationModifierCodeSequence=lying
        )[: len(lying)],
        **{"DecayFactor": 1} if calibration.decay in ("START", "ADMIN") else {},
        **{"SUVType": measure} if volume.units == "SUV" else {},
        **{"NumberOfTimeSlices": len(series.volumes)} if is_dynamic else {},
    )
    if volume.units == "arbitrary" and measure:  # counts with one of Philips' factors
        dataset.Units = "CNTS"
        dataset.add_new(0x70530010, "LO", "Philips PET Private Group")
        factor = PRIVATE_TAGS["PhilipsSUVFactor" if measure == "BW" else "PhilipsActivityFactor"]
        dataset.add_new(factor, "DS", _decimal(calibration.factor))
    return dataset


def _set_pixels(dataset: Dataset, values: NDArray[np.float32], is_signed: bool) -> None:
    """Each slice uses all 16 bits, unless its values are whole numbers that fit."""
    highest, most = float(abs(values).max()), 32767 if is_signed else 65535
    fits = highest <= most and np.array_equal(values, np.rint(values))
    dataset.RescaleSlope, dataset.PixelRepresentation = f"{1 if fits else highest / most:.9g}", int(is_signed)
    stored = np.rint(values / np.float64(dataset.RescaleSlope)).clip(-most, most)
    dataset.PixelData = stored.astype("<i2" if is_signed else "<u2").tobytes()


def _write_slices(series: Series, folder: Path, progress: Progress) -> None:
    first = series.volumes[0]
    calibrations = [volume.calibration or Calibration.of(volume.units) for volume in series.volumes]
    turn, start = upright(first.grid), _series_time(first, calibrations[0])
    is_turned = len(calibrations[0].references) < 2  # otherwise each slice has a time, and stays where it is
    grid = turn.grid if is_turned else first.grid
    dataset, is_signed = _shared(first, grid, start), any(volume.values.min() < 0 for volume in series.volumes)
    if is_pet := first.units != "HU":
        dataset.update(_pet(series, grid, calibrations[0]))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    progress.start("Writing DICOM", len(series.volumes) * grid.shape_zyx[0])
    for frame, (volume, calibration) in enumerate(zip(series.volumes, calibrations, strict=True)):
        start_s, end_s = series.frames_s[frame] if series.frames_s else (0, volume.duration_s or 0)
        delay, began = (
            mean_decay_delay(end_s - start_s, volume.exam.half_life_s),
            max(volume.exam.scan_time or start, start),
        )
        for z, values in enumerate(turn.apply(volume.values) if is_turned else volume.values):
            number, acquired = frame * grid.shape_zyx[0] + z + 1, began + timedelta(seconds=start_s)
            if calibration.decay == "NONE" and calibration.references:
                acquired = calibration.references[min(z, len(calibration.references) - 1)] - delay
            position = [_decimal(each) for each in grid.position_mm((z, 0, 0))]
            dataset.update(
                _dataset(InstanceNumber=number, ImagePositionPatient=position, **_stamps("Acquisition", acquired))
            )
            dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = uid.generate_uid(None)
            if is_pet:
                dataset.ImageIndex, dataset.ActualFrameDuration = number % 2**16, round(1000 * (end_s - start_s))
                dataset.FrameReferenceTime = _decimal(1000 * (acquired + delay - start).total_seconds())
            _set_pixels(dataset, values, is_signed)
            with replacing(folder / f"petgui-{number:06d}.dcm") as temporary:
                dataset.save_as(temporary, enforce_file_format=True)
            progress.advance()


def write(series: Series, folder: Path, progress: Progress) -> list[Path]:
    """The slices of an earlier series go only once all new ones are on disk."""
    if not all(np.isfinite(volume.values).all() for volume in series.volumes):
        raise InputError(f"{folder.name}: DICOM cannot hold values that are not numbers (NaN or infinite). Write NIfTI")
    with explaining_write_errors(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        hidden = Path(tempfile.mkdtemp(prefix=TEMPORARY_PREFIX, dir=folder if folder.is_dir() else folder.parent))
        try:
            _write_slices(series, hidden, progress)
            folder.mkdir(exist_ok=True)
            for old in [path for path in folder.iterdir() if re.fullmatch(OUR_SLICES, path.name)]:
                old.unlink()
            for new in list(hidden.iterdir()):
                new.rename(folder / new.name)
        finally:
            shutil.rmtree(hidden, ignore_errors=True)
    return [folder]
