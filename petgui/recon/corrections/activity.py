"""From counts per crystal pair and mm of path to activity concentration."""

import math

from petgui.model.scan import Frame
from petgui.model.scanner import Scanner


def effective_duration_s(frame_s: Frame, delay_s: float, half_life_s: float | None) -> float:
    """The decays in a frame, for each Bq at the exam's scan time."""
    start_s, end_s = frame_s
    if not half_life_s:
        return end_s - start_s
    rate = math.log(2) / half_life_s
    return math.exp(-min(max(rate * (delay_s + start_s), -50), 50)) * -math.expm1(-rate * (end_s - start_s)) / rate


def calibration_bin_mm(scanner: Scanner) -> float:
    """Siemens' calibration factors count paths in central bins, as wide as they are at the crystals' faces."""
    return math.pi * scanner.inner_radius_mm / scanner.crystals_per_ring
