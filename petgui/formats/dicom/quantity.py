"""What a PET series' values mean, and what is known of dose and patient, however its vendor stores that."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from petgui.formats.dicom.attributes import clock, date_time, day, item, positive, text, words
from petgui.formats.dicom.files import Tags
from petgui.model.exam import PATIENT_POSITIONS, UNKNOWN_DAY, Exam, latest_before, mean_decay_delay
from petgui.model.volume import Calibration, Units

# SNOMED's current and older codes, and what they add to a patient position.
GANTRY_CODES = {"HF": ("102540008", "F-10470", "headfirst"), "FF": ("102541007", "F-10480", "feet-first")}
LYING_CODES = {
    "S": ("40199007", "F-10340", "supine"),
    "P": ("1240000", "F-10310", "prone"),
    "DR": ("102535000", "F-10317", "right lateral decubitus"),
    "DL": ("102536004", "F-10319", "left lateral decubitus"),
}
_MOST_MBQ, _MOST_KG, _MOST_M = 10_000, 1000, 3


def _started(tags: Tags, event: str) -> datetime | None:
    found = clock(tags, f"{event}Time")
    on = day(tags, f"{event}Date", "AcquisitionDate", "SeriesDate", "StudyDate") or UNKNOWN_DAY
    return None if found is None else datetime.combine(on, found)


def acquired(tags: Tags) -> datetime | None:
    if "PerFrameFunctionalGroupsSequence" in tags:
        return date_time(tags, "AcquisitionDateTime") or _started(tags, "Acquisition")
    return _started(tags, "Acquisition") or date_time(tags, "AcquisitionDateTime")


def duration_s(tags: Tags) -> float | None:
    duration_ms = positive(tags, "ActualFrameDuration")
    return duration_ms / 1000 if duration_ms and duration_ms < 1e9 else None


def slice_times(slices: Sequence[Tags]) -> tuple[tuple[datetime, float], ...]:
    found = [(start, length_s) for each in slices if (start := acquired(each)) and (length_s := duration_s(each))]
    return tuple(found) if len(found) == len(slices) else ()


def read_protocol(tags: Tags) -> dict[str, str]:
    tracer = item(tags, "RadiopharmaceuticalInformationSequence")
    found = {
        "Scanner": text(tags, "ManufacturerModelName"),
        "Reconstruction": text(tags, "ReconstructionMethod"),
        "Filter": " ".join(words(tags, "ConvolutionKernel")),
        "Corrections": " ".join(sorted(words(tags, "CorrectedImage"))),
        "Tracer": text(item(tracer, "RadiopharmaceuticalCodeSequence"), "CodeMeaning").replace("^", ""),
    }
    return {name: said for name, said in found.items() if said}


def _position(tags: Tags) -> str | None:
    lying = item(item(tags, "PatientOrientationCodeSequence"), "PatientOrientationModifierCodeSequence")
    coded = "".join(
        part
        for codes, entry in [(GANTRY_CODES, item(tags, "PatientGantryRelationshipCodeSequence")), (LYING_CODES, lying)]
        for part, known in codes.items()
        if text(entry, "CodeValue") in known
    )
    return next((each for each in (text(tags, "PatientPosition").upper(), coded) if each in PATIENT_POSITIONS), None)


def read_exam(slices: Sequence[Tags]) -> Exam:
    tags, remarks = slices[0], []
    tracer = {**tags, **item(tags, "RadiopharmaceuticalInformationSequence")}
    dose, weight, height = (positive(tracer, key) for key in ("RadionuclideTotalDose", "PatientWeight", "PatientSize"))
    if dose and dose < _MOST_MBQ:
        remarks.append(f"The dose is stored as {dose:g}, which is MBq.")
        dose *= 1e6
    if weight and weight > _MOST_KG:
        remarks.append(f"The weight is stored as {weight:g}, which is grams.")
        weight /= 1000
    if height and height > _MOST_M:
        remarks.append(f"The height is stored as {height:g}, which is cm.")
        height /= 100
    start = min(filter(None, map(acquired, slices)), default=None) or _started(tags, "Series")
    injection = date_time(tracer, "RadiopharmaceuticalStartDateTime")
    if not injection and start and (injection_clock := clock(tracer, "RadiopharmaceuticalStartTime")) is not None:
        injection = latest_before(injection_clock, start)
        remarks += ["The injection has no date, and was on the day before the scan."] * (
            injection.date() < start.date()
        )
    return Exam(
        patient_position=_position(tags),
        nuclide=text(item(tracer, "RadionuclideCodeSequence"), "CodeMeaning").replace("^", "") or None,
        half_life_s=positive(tracer, "RadionuclideHalfLife"),
        branching_fraction=positive(tracer, "RadionuclidePositronFraction"),
        dose_bq=dose,
        injection_time=injection,
        scan_time=start,
        weight_kg=weight,
        height_m=height,
        sex=sex if (sex := text(tags, "PatientSex").upper()) in ("F", "M", "O") else None,
        remarks=tuple(remarks),
    )


def read_units(tags: Tags) -> Units:
    if text(tags, "Modality") == "CT":
        return "HU" if text(tags, "RescaleType").upper() in ("", "HU", "US") else "arbitrary"
    known: dict[str, Units] = {"BQML": "Bq/ml", "GML": "SUV", "CM2ML": "SUV", "1CM": "1/cm"}
    return known.get(text(tags, "Units").upper(), "arbitrary")


def read_calibration(slices: Sequence[Tags], series: Sequence[Tags], exam: Exam) -> Calibration:
    """Of the volume of these `slices`, in a `series` that may have other frames."""
    tags, units = slices[0], text(slices[0], "Units").upper()
    measure, factor = {"BQML": "BQML", "CM2ML": "BSA", "GML": text(tags, "SUVType").upper() or "BW"}.get(units), 1.0
    if units == "CNTS":
        for philips_measure, keyword in [("BQML", "PhilipsActivityFactor"), ("BW", "PhilipsSUVFactor")]:
            if found := positive(tags, keyword):
                measure, factor = philips_measure, found
    corrected = words(tags, "CorrectedImage")
    calibration = Calibration(measure, factor, units, not corrected or "ATTN" in corrected)
    decay = text(tags, "DecayCorrection").upper()
    if decay == "ADMIN":
        return replace(calibration, decay=decay, basis="DecayCorrection is ADMIN")
    if decay == "NONE":
        middles = tuple(filter(None, (_mean_time(each, exam) for each in slices)))
        basis = "the values are not decay-corrected, so each slice has the mean time of its own frame"
        return replace(calibration, decay=decay, references=middles * (len(middles) == len(slices)), basis=basis)
    reference, basis = _start_of_scan(series, exam) if decay == "START" else (None, "")
    return replace(calibration, decay="START", references=(reference,), basis=basis) if reference else calibration


def _mean_time(tags: Tags, exam: Exam) -> datetime | None:
    start, length_s = acquired(tags), duration_s(tags)
    return start + mean_decay_delay(length_s, exam.half_life_s) if start and length_s else None


def _start_of_scan(slices: Sequence[Tags], exam: Exam) -> tuple[datetime | None, str]:
    """Workstations overwrite the series time when they reconstruct again, so a late one is not the scan's."""
    tags, series_time = slices[0], _started(slices[0], "Series")
    if stated := date_time(tags, "DecayCorrectionDateTime"):
        return stated, "DecayCorrectionDateTime"
    if series_time and exam.scan_time and series_time <= exam.scan_time + timedelta(seconds=1):
        return series_time, "the series time"
    if private := date_time(tags, "GEDecayDateTime"):
        return private, "GE's private scan time, since the series time is after the scan"
    worked_back = sorted(
        middle - timedelta(milliseconds=offset_ms)
        for each in slices
        if (middle := _mean_time(each, exam))
        and (offset_ms := positive(each, "FrameReferenceTime"))
        and offset_ms < 1e9
    )
    if worked_back:
        return worked_back[
            len(worked_back) // 2
        ], "worked back from FrameReferenceTime, since the series time is after the scan"
    return exam.scan_time, "the earliest acquisition time, since the series time is after the scan"
