"""The keys that describe subject, tracer and time frame."""

from datetime import datetime

from petgui.formats.interfile.header import Header, Lines
from petgui.model.exam import PATIENT_POSITIONS, Exam, known

_ORIENTATIONS = {"headin": "HF", "feetin": "FF"}
_ROTATIONS = {"supine": "S", "prone": "P", "right": "DR", "left": "DL"}
_DATE, _TIME = "%Y:%m:%d", "%H:%M:%S"


def _positive(header: Header, *keys: str) -> float | None:
    return known(header.number(*keys))


def _moment(header: Header, event: str) -> datetime | None:
    text = f"{header.text_by_prefix(f'{event} date')} {header.text_by_prefix(f'{event} time')}"
    try:
        moment = datetime.strptime(text[:19], f"{_DATE} {_TIME}")
    except ValueError:
        return None
    return moment if 1000 < moment.year < 9000 else None


def read_exam(header: Header) -> Exam:
    orientation = header.word("patient orientation")
    position = _ORIENTATIONS.get(orientation, orientation.upper()) + _ROTATIONS.get(header.word("patient rotation"), "")
    position = next((each for each in (position, orientation.upper()) if each in PATIENT_POSITIONS), "")
    low, high = (
        _positive(header, *(f"energy window {end} level{unit}{one}" for unit in ("", " (keV)") for one in (" [1]", "")))
        for end in ("lower", "upper")
    )
    resolution = _positive(header, "energy resolution")
    return Exam(
        patient_position=position or None,
        nuclide=header.text("isotope name", "radionuclide name [1]") or None,
        half_life_s=_positive(header, "isotope gamma halflife (sec)", "radionuclide halflife (sec) [1]"),
        branching_fraction=_positive(header, "isotope branching factor", "radionuclide branching factor [1]"),
        dose_bq=_positive(header, "tracer activity at time of injection (Bq)"),
        injection_time=_moment(header, "tracer injection"),
        scan_time=_moment(header, "study"),
        energy_window_kev=(low, high) if low and high and low < 511 < high else None,
        energy_resolution=resolution if resolution and resolution < 1 else None,
    )


def read_frame(header: Header, number: int = 1) -> tuple[float, float] | None:
    start_key, duration_key = "image relative start time (sec)", "image duration (sec)"
    start_s = header.number(f"{start_key} [{number}]", start_key) or 0.0
    duration_s = _positive(header, f"{duration_key} [{number}]", duration_key)
    return None if duration_s is None else (start_s, start_s + duration_s)


def stir_exam_lines(exam: Exam) -> Lines:
    position = exam.patient_position or ""
    orientation = {"HF": "head_in", "FF": "feet_in"}.get(position[:2])
    rotation = {code: word for word, code in _ROTATIONS.items()}.get(position[2:])
    return [
        ("patient orientation", orientation),
        ("patient rotation", rotation),
        ("number of radionuclides", 1 if exam.nuclide or exam.half_life_s or exam.branching_fraction else None),
        ("radionuclide name[1]", exam.nuclide),
        ("radionuclide halflife (sec)[1]", exam.half_life_s),
        ("radionuclide branching factor[1]", exam.branching_fraction),
        *_dose_lines(exam),
        *_energy_lines(exam, "energy window {} level[1]"),
    ]


def siemens_exam_lines(exam: Exam) -> Lines:
    return [
        ("%patient orientation", exam.patient_position or "unknown"),
        ("isotope name", exam.nuclide),
        ("isotope gamma halflife (sec)", exam.half_life_s),
        ("isotope branching factor", exam.branching_fraction),
        *_dose_lines(exam),
        *_energy_lines(exam, "%energy window {} level (keV) [1]"),
    ]


def _energy_lines(exam: Exam, key: str) -> Lines:
    if not exam.energy_window_kev:
        return []
    low, high = exam.energy_window_kev
    return [("number of energy windows", 1), (key.format("lower"), low), (key.format("upper"), high)]


def _dose_lines(exam: Exam) -> Lines:
    lines: Lines = [("tracer activity at time of injection (Bq)", exam.dose_bq)]
    for event, moment in [("%study", exam.scan_time), ("%tracer injection", exam.injection_time)]:
        if moment:
            lines.append((f"{event} date (yyyy:mm:dd)", moment.strftime(_DATE)))
            lines.append((f"{event} time (hh:mm:ss GMT+00:00)", moment.strftime(_TIME)))
    return lines


def frame_lines(frame_s: tuple[float, float] | None, number: int = 1) -> Lines:
    if frame_s is None:
        return []
    return [
        (f"image duration (sec)[{number}]", float(frame_s[1] - frame_s[0])),
        (f"image relative start time (sec)[{number}]", float(frame_s[0])),
    ]
