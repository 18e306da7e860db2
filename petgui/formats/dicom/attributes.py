"""Numbers and times from attributes, and an enhanced file's frames under the keywords of classic slices."""

import math
import re
from datetime import date, datetime, time, timedelta
from typing import Any

from petgui.formats.dicom.files import Tags
from petgui.model.errors import InputError

_DATE = r"(\d{4})[.-]?(\d\d)[.-]?(\d\d)"
_TIME = r"(\d\d):?(\d\d):?(\d\d(?:\.\d*)?)?"
# Units and SUV type by UCUM code, as DICOM's context group 84 lists them.
_UNIT_CODES = {
    "bq/ml": ("BQML", None),
    "{suvbw}g/ml": ("GML", "BW"),
    "{suvlbm}g/ml": ("GML", "LBM"),
    "{suvlbm(james128)}g/ml": ("GML", "LBMJAMES128"),
    "{suvlbm(janma)}g/ml": ("GML", "LBMJANMA"),
    "{suvibw}g/ml": ("GML", "IBW"),
    "{suvbsa}cm2/ml": ("CM2ML", "BSA"),
}
_RENAMED = {"FrameAcquisitionDateTime": "AcquisitionDateTime", "FrameAcquisitionDuration": "ActualFrameDuration"}


def text(tags: Tags, keyword: str) -> str:
    """Private attributes arrive as bytes from files that do not state their types."""
    value = tags.get(keyword, "")
    return value.decode("latin-1").strip(" \0") if isinstance(value, bytes) else str(value)


def words(tags: Tags, keyword: str) -> list[str]:
    value = tags.get(keyword, [])
    return [str(each).upper() for each in (value if isinstance(value, list) else [value])]


def numbers(tags: Tags, keyword: str, count: int) -> list[float]:
    if keyword not in tags:
        raise InputError(f"it lacks {keyword}")
    try:
        found = [float(each) for each in (tags[keyword] if isinstance(tags[keyword], list) else [text(tags, keyword)])]
    except ValueError, TypeError:
        found = []
    if len(found) != count or not all(map(math.isfinite, found)):
        raise InputError(
            f"its {keyword} should be {count} number{'s' * (count > 1)}, but is {text(tags, keyword)[:80]}"
        )
    return found


def number(tags: Tags, keyword: str, default: float) -> float:
    return numbers(tags, keyword, 1)[0] if keyword in tags else default


def positive(tags: Tags, keyword: str) -> float | None:
    """None for whatever stands for unknown."""
    try:
        return value if (value := number(tags, keyword, 0)) > 0 else None
    except InputError:
        return None


def item(tags: Tags, keyword: str) -> Tags:
    """The first of a sequence."""
    value = tags.get(keyword)
    return value[0] if isinstance(value, list) and isinstance(value[0], dict) else {}


def day(tags: Tags, *keywords: str) -> date | None:
    for match in filter(None, (re.fullmatch(_DATE, text(tags, keyword)) for keyword in keywords)):
        if found := _moment(match[1], match[2], match[3], "0", "0", "0"):
            return found.date()
    return None


def clock(tags: Tags, keyword: str) -> time | None:
    match = re.fullmatch(_TIME, text(tags, keyword))
    found = _moment("2000", "1", "1", *match.groups()) if match else None
    return found.time() if found else None


def date_time(tags: Tags, keyword: str) -> datetime | None:
    """In the file's own time zone."""
    match = re.fullmatch(_DATE + _TIME + r"([-+]\d{4})?", text(tags, keyword))
    found, own_zone = _moment(*match.groups()[:6]) if match else None, text(tags, "TimezoneOffsetFromUTC")
    if match and found and match[7] and re.fullmatch(r"[-+]\d{4}", own_zone):
        return found + _offset(own_zone) - _offset(match[7])
    return found


def _offset(zone: str) -> timedelta:
    return timedelta(hours=int(zone[:3]), minutes=int(zone[0] + zone[3:]))


def _moment(year: str, month: str, day: str, hour: str, minute: str, second: str | None) -> datetime | None:
    try:
        moment = datetime(int(year), int(month), int(day), int(hour), int(minute))
    except ValueError:
        return None
    return moment + timedelta(seconds=float(second or 0)) if 1000 < moment.year < 9000 else None


def frames_of(tags: Tags) -> list[Tags]:
    count, groups = int(number(tags, "NumberOfFrames", 1)), tags.get("PerFrameFunctionalGroupsSequence")
    if count == 1 and not groups:
        return [tags]
    if not isinstance(groups, list) or len(groups) != count:
        raise InputError(f"it has {count} frames, and does not give the position of each")
    shared = {**tags, **_flattened(item(tags, "SharedFunctionalGroupsSequence"))}
    if corrected := text(tags, "DecayCorrected"):
        shared["DecayCorrection"] = "START" if corrected == "YES" else "NONE"
    if corrected := text(tags, "AttenuationCorrected"):
        shared["CorrectedImage"] = ["ATTN" if corrected == "YES" else "NONE"]
    return [_with_units(shared | _flattened(group)) for group in groups]


def _flattened(group: Any) -> dict[str, Any]:
    macros = [item(group, keyword) for keyword in group] if isinstance(group, dict) else []
    return {_RENAMED.get(keyword, keyword): value for macro in macros for keyword, value in macro.items()}


def _with_units(frame: dict[str, Any]) -> Tags:
    """A real-world mapping applies to the stored values, and so replaces the rescale."""
    code = text(item(frame, "MeasurementUnitsCodeSequence"), "CodeValue").lower()
    if code in _UNIT_CODES and "RealWorldValueSlope" in frame:
        frame["Units"], frame["SUVType"] = _UNIT_CODES[code][0], _UNIT_CODES[code][1] or ""
        frame["RescaleSlope"] = frame["RealWorldValueSlope"]
        frame["RescaleIntercept"] = frame.get("RealWorldValueIntercept", 0)
    return frame
