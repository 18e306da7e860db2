"""SUV by body weight: activity in Bq/ml x weight in g / dose in Bq, decayed to the time at which the values hold."""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime, time

import numpy as np

from petgui.model.errors import InputError
from petgui.model.exam import UNKNOWN_DAY, Exam
from petgui.model.volume import Calibration, Volume

_TITLES = {
    "weight_kg": "weight",
    "dose_mbq": "dose",
    "injection_time": "injection time",
    "reference_time": "time to which the image is decay-corrected",
    "half_life_s": "half-life",
    "height_m": "height",
    "sex": "sex",
}
_MOST_HALF_LIVES, _EARLIEST_SCAN_S = 5, -900
_MASSES = {
    "LBM": "lean mass (James, 120)",
    "LBMJAMES128": "lean mass (James, 128)",
    "LBMJANMA": "lean mass (Janmahasatian)",
    "IBW": "ideal weight",
    "BSA": "surface area (Du Bois)",
}


@dataclass
class SuvFactor:
    """Stored values x `factors` is SUV. There are none while there are `problems`."""

    factors: tuple[float, ...] = ()  # one, or one for each slice
    steps: list[str] = field(default_factory=list)  # the derivation, in words
    problems: dict[str, str] = field(default_factory=dict)  # by the setting that mends it; "" if none does


def body_size(kind: str, weight_kg: float, height_m: float, sex: str) -> float:
    """What SUV of this DICOM type divides by in place of the weight: kg, or for BSA thousands of cm2."""
    cm, bmi = 100 * height_m, weight_kg / height_m**2
    if kind == "BSA":
        return float(10 * 0.007184 * cm**0.725 * weight_kg**0.425)
    female = 1.07 * weight_kg - 148 * (weight_kg / cm) ** 2
    by_sex = {
        "LBM": (1.10 * weight_kg - 120 * (weight_kg / cm) ** 2, female),
        "LBMJAMES128": (1.10 * weight_kg - 128 * (weight_kg / cm) ** 2, female),
        "LBMJANMA": (9270 * weight_kg / (6680 + 216 * bmi), 9270 * weight_kg / (8780 + 244 * bmi)),
        "IBW": (48 + 1.06 * (cm - 152), 45.5 + 0.91 * (cm - 152)),
    }[kind]
    return {"M": by_sex[0], "F": by_sex[1]}.get(sex, sum(by_sex) / 2)


def _missing(**values: object) -> dict[str, str]:
    return {name: f"the {_TITLES[name]} is missing" for name, value in values.items() if not value}


def stamp(moment: datetime) -> str:
    return f"{moment:%H:%M:%S}" if abs(moment.date() - UNKNOWN_DAY).days < 2 else f"{moment:%Y-%m-%d %H:%M:%S}"


def _origin(exam: Exam, name: str) -> str:
    return " (entered)" * (name in exam.typed)


def _implausible(exam: Exam, uses_dose: bool) -> dict[str, str]:
    """The limits admit mice and phantoms. What the user entered is not doubted."""
    weight_kg, dose_mbq, found = exam.weight_kg, (exam.dose_bq or 0) / 1e6, {}
    is_too_light = uses_dose and weight_kg and dose_mbq > 100 * max(weight_kg, 1)
    if weight_kg and (is_too_light or not 0.005 <= weight_kg <= 350) and "weight_kg" not in exam.typed:
        found["weight_kg"] = f"the weight, {weight_kg:g} kg, is implausible" + f" for {dose_mbq:g} MBq" * bool(
            is_too_light
        )
    is_too_little = dose_mbq < max(0.2 * min(weight_kg or 0, 200), 0.01) and not found
    if uses_dose and dose_mbq and (is_too_little or dose_mbq > 2e4) and "dose_bq" not in exam.typed:
        found["dose_mbq"] = f"the dose, {dose_mbq:g} MBq, is implausible" + (
            f" for {weight_kg:g} kg" if weight_kg else ""
        )
    return found


def _from_activity(exam: Exam, calibration: Calibration, found: SuvFactor) -> tuple[float, ...]:
    found.problems |= _missing(weight_kg=exam.weight_kg, dose_mbq=exam.dose_bq) | _implausible(exam, True)
    injection, half_life_s, delays_s = exam.injection_time, exam.half_life_s, [0.0]
    if exam.weight_kg:
        found.steps.append(f"Weight: {exam.weight_kg:g} kg{_origin(exam, 'weight_kg')}.")
    if exam.dose_bq:
        when = f" at {stamp(injection)}{_origin(exam, 'injection_time')}" if injection else ""
        found.steps.append(f"Dose: {exam.dose_bq / 1e6:g} MBq{_origin(exam, 'dose_bq')}{when}.")
    if calibration.decay == "ADMIN":
        found.steps.append(f"The values hold at the injection: {calibration.basis}.")
    else:
        references = calibration.references
        found.problems |= _missing(injection_time=injection, half_life_s=half_life_s, reference_time=references)
        if references:
            span = " to ".join(dict.fromkeys(map(stamp, (min(references), max(references)))))
            found.steps.append(f"The values hold at {span}: {calibration.basis}.")
        if injection and half_life_s and references:
            delays_s = [(reference - injection).total_seconds() for reference in references]
            found.problems |= _implausible_delay(exam, injection, half_life_s, delays_s)
    if found.problems or not (exam.weight_kg and exam.dose_bq):
        return ()
    doses_bq = [exam.dose_bq * 0.5 ** (delay_s / (half_life_s or math.inf)) for delay_s in delays_s]
    first = " for the first slice" * (len(delays_s) > 1)
    if calibration.decay != "ADMIN":
        found.steps.append(
            f"After {delays_s[0] / 60:.2f} min{first}, with a half-life of {half_life_s:g} s"
            f"{_origin(exam, 'half_life_s')}, the dose is {doses_bq[0] / 1e6:.6g} MBq."
        )
    found.steps.append(f"SUV = Bq/ml × {1000 * exam.weight_kg:g} g / {doses_bq[0]:.0f} Bq{first}.")
    return tuple(1000 * exam.weight_kg / dose_bq for dose_bq in doses_bq)


def _implausible_delay(exam: Exam, injection: datetime, half_life_s: float, delays_s: list[float]) -> dict[str, str]:
    is_typed, half_lives = "injection_time" in exam.typed, max(delays_s) / half_life_s
    # Midnight sharp is what many consoles store when no time was entered.
    most = 20 if is_typed else 2 if injection.time() == time() else _MOST_HALF_LIVES
    if min(delays_s) < max(_EARLIEST_SCAN_S, -_MOST_HALF_LIVES * half_life_s):
        return {"injection_time": f"the injection, at {stamp(injection)}, is after the scan"}
    if half_lives > most:
        cause = f"the injection, at {stamp(injection)}, is implausible: {half_lives:.3g} half-lives before the scan"
        return {"injection_time": cause}
    return {}


def _from_other_suv(exam: Exam, kind: str, found: SuvFactor) -> tuple[float, ...]:
    found.steps.append(f"The values are SUV by {_MASSES[kind]}.")
    found.problems |= _missing(weight_kg=exam.weight_kg, height_m=exam.height_m, sex=exam.sex or kind == "BSA")
    found.problems |= _implausible(exam, False)
    if exam.height_m and not 0.02 <= exam.height_m <= 2.8:
        found.problems["height_m"] = f"the height, {exam.height_m:g} m, is implausible"
    if found.problems or not (exam.weight_kg and exam.height_m):
        return ()
    size = body_size(kind, exam.weight_kg, exam.height_m, exam.sex or "")
    if size <= 0:
        found.problems["height_m"] = f"the height, {exam.height_m:g} m, is implausible for {exam.weight_kg:g} kg"
        return ()
    measure = f"{size / 10:.4g} m²" if kind == "BSA" else f"{size:.4g} kg"
    found.steps.append(
        f"With {exam.weight_kg:g} kg, {exam.height_m:g} m and sex {exam.sex or 'unknown'}, that is {measure}."
    )
    return (exam.weight_kg / size,)


def suv_factor(volume: Volume) -> SuvFactor:
    exam, calibration = volume.exam, volume.calibration or Calibration.of(volume.units)
    measure, found = calibration.measure, SuvFactor()
    if measure not in ("BQML", "BW", *_MASSES):
        units = measure or calibration.stored_units.replace("arbitrary", "") or "not stated"
        return SuvFactor(problems={"": f"its units are {units}, and SUV needs an activity concentration"})
    if not calibration.is_attenuation_corrected:
        return SuvFactor(problems={"": "it is not corrected for attenuation"})
    if calibration.stored_units == "CNTS":
        target = "SUV" if measure == "BW" else "Bq/ml"
        found.steps.append(
            f"The values are counts. Philips' private factor {calibration.factor:g} makes them {target}."
        )
    if measure == "BW":
        found.steps += ["The values are SUV by body weight already."] * (not found.steps)
        factors: tuple[float, ...] = (1.0,)
    else:
        found.steps += exam.remarks
        factors = (
            _from_activity(exam, calibration, found) if measure == "BQML" else _from_other_suv(exam, measure, found)
        )
    found.factors = tuple(calibration.factor * factor for factor in factors)
    if factors:
        found.steps.append(f"Factor: {' to '.join(dict.fromkeys(f'{end(found.factors):.6g}' for end in (min, max)))}.")
    return found


def as_suv(volume: Volume) -> Volume:
    found = suv_factor(volume)
    if found.problems:
        causes = (cause + f" (--{name.replace('_', '-')})" * bool(name) for name, cause in found.problems.items())
        raise InputError(f"there is no SUV: {'; '.join(causes)}")
    calibration = replace(volume.calibration or Calibration.of("SUV"), measure="BW", factor=1.0, stored_units="GML")
    values = volume.values * np.array(found.factors, np.float32)[:, None, None]
    return replace(volume, values=values, units="SUV", calibration=calibration)
