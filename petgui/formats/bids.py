"""The JSON file that BIDS keeps beside a NIfTI image. Its times count from `TimeZero`."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from petgui.formats.source import Source, header_text, naming
from petgui.formats.writing import write_text
from petgui.model.errors import InputError
from petgui.model.exam import UNKNOWN_DAY, Exam, known
from petgui.model.progress import Progress
from petgui.model.volume import Calibration, Series, Units, Volume

_BQ = {"Bq": 1, "kBq": 1e3, "MBq": 1e6, "GBq": 1e9, "uCi": 37e3, "mCi": 37e6}
_CORRECTIONS_KEY = "CorrectionsApplied"
_OURS = {"ConversionSoftware": "petgui"}


def _name_for(image_name: str) -> str:
    return re.sub(r"(?i)(\.nii|\.hdr)?(\.gz)?$", "", image_name, count=1) + ".json"


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e10


class Sidecar:
    """Empty if there is no such file."""

    def __init__(self, image: Source) -> None:
        found, content = image.beside(_name_for(image.name)), None
        if found:
            with naming(found.name):
                try:
                    content = json.loads(header_text(found.start(2**24)))
                except (ValueError, RecursionError) as error:
                    raise InputError(f"it is not valid JSON: {error}") from None
        self.sources = (found.path,) if found else ()
        self._values: dict[str, Any] = content if isinstance(content, dict) else {}

    def text(self, key: str) -> str:
        return str(self._values.get(key) or "")

    @property
    def corrections(self) -> tuple[str, ...]:
        listed = self._values.get(_CORRECTIONS_KEY)
        return tuple(map(str, listed)) if isinstance(listed, list) else ()

    def _number(self, key: str) -> float | None:
        return self._values[key] if _is_number(self._values.get(key)) else None

    def _moment(self, key: str) -> datetime | None:
        zero = datetime.combine(UNKNOWN_DAY, datetime.min.time())
        with suppress(ValueError):
            zero = datetime.strptime(self.text("TimeZero")[:8], "%H:%M:%S")
        return None if (seconds := self._number(key)) is None else zero + timedelta(seconds=seconds)

    def exam_and_calibration(self, units: Units) -> tuple[Exam, Calibration]:
        dose = (self._number("InjectedRadioactivity") or 0) * _BQ.get(self.text("InjectedRadioactivityUnits"), 0)
        exam = Exam(
            nuclide=self.text("TracerRadionuclide") or None,
            half_life_s=known(self._number("RadionuclideHalfLife")),
            dose_bq=known(dose),
            injection_time=self._moment("InjectionStart"),
            scan_time=self._moment("ScanStart"),
            weight_kg=known(self._number("BodyWeight") or self._number("PatientWeight")),
        )
        is_corrected = self._values.get("ImageDecayCorrected") is True
        calibration = Calibration.of(units, self._moment("ImageDecayCorrectionTime") if is_corrected else None)
        return exam, replace(calibration, is_attenuation_corrected=self.text("AttenuationCorrection").lower() != "none")

    def frames_s(self, count: int, progress: Progress) -> list[tuple[float, float]]:
        """Empty unless there is one time for each volume."""
        lists = [self._values.get(key, []) for key in ("FrameTimesStart", "FrameDuration")]
        starts, lengths = (each if isinstance(each, list) else [each] for each in lists)
        if len(starts) == len(lengths) == count and all(map(_is_number, starts + lengths)) and min(lengths) > 0:
            return [(start, start + length) for start, length in zip(starts, lengths, strict=True)]
        if starts:
            progress.note(
                f"The sidecar lists {len(starts)} frames that do not fit the image's {count} volumes, so their times "
                "are left out."
            )
        return []


def _tracer(volume: Volume) -> dict[str, Any]:
    """What SUV needs. Times count from the one at which the values hold, and no date is kept."""
    exam, references = volume.exam, volume.calibration.references if volume.calibration else ()
    entries: dict[str, Any] = {"TracerRadionuclide": exam.nuclide, "RadionuclideHalfLife": exam.half_life_s}
    entries |= {"InjectedRadioactivity": exam.dose_bq, "InjectedRadioactivityUnits": "Bq" if exam.dose_bq else None}
    if len(references) == 1:
        entries |= {"TimeZero": f"{references[0]:%H:%M:%S}", "ImageDecayCorrected": True, "ImageDecayCorrectionTime": 0}
        for key, moment in [("ScanStart", exam.scan_time), ("InjectionStart", exam.injection_time)]:
            entries[key] = moment and (moment - references[0]).total_seconds()
    return entries | {"BodyWeight": exam.weight_kg}


def write_sidecar(series: Series, image: Path, progress: Progress) -> None:
    """For times and corrections, which NIfTI cannot hold. Another program's sidecar is never replaced."""
    path, first = image.with_name(_name_for(image.name)), series.volumes[0]
    if path.exists() and not Source(path).start(64).startswith(json.dumps(_OURS, indent=1)[:-2].encode()):
        progress.note(f"{path.name} exists already and was left as it is. Programs will take it to describe the image.")
    elif series.frames_s or first.corrections:
        entries: dict[str, Any] = {"Units": first.stated_units, _CORRECTIONS_KEY: first.corrections or None}
        if series.frames_s:
            entries["FrameTimesStart"] = [start for start, _ in series.frames_s]
            entries["FrameDuration"] = [end - start for start, end in series.frames_s]
        entries |= _tracer(first) if first.units == "Bq/ml" else {}
        entries = {key: value for key, value in entries.items() if value is not None}
        write_text(path, json.dumps(_OURS | entries, indent=1))
    elif path.exists() and not any(path.samefile(source) for source in series.sources if source.is_file()):
        path.unlink()  # it described the image that has just been replaced
