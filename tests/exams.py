"""Exams with a known lesion and known noise."""

from datetime import datetime, timedelta

import numpy as np
from scipy.ndimage import gaussian_filter

from petgui import api
from petgui.model.exam import Exam
from petgui.model.volume import Calibration, Subject

START = datetime(2020, 3, 4, 10)
EXAM = Exam("HFS", "F18", 3600, 1, 140e6, START - timedelta(hours=1), START, 70, 1.8, "M")  # SUV is Bq/ml / 1000
GRID = api.Grid.of((40, 36, 44), [[4, 0, 0, -80], [0, 4, 0, -60], [0, 0, 3, -300], [0, 0, 0, 1]])
LESION_MM, LIVER_MM = (32, -8, -255), (-24, 12, -222)


def activity(lesion=8.0, shift_mm=(0, 0, 0)):
    """A lopsided body of SUV 1, a liver of 2, and a Gaussian lesion of SD 6 mm, in Bq/ml."""
    z, y, x = np.indices(GRID.shape_zyx)
    at = np.stack([x, y, z, np.ones_like(x)], -1) @ GRID.affine[:3].T - shift_mm
    body = np.linalg.norm((at - (4, 8, -240)) / (75, 52, 56), axis=-1) < 1
    values = gaussian_filter(body + 1.0 * (np.linalg.norm(at - LIVER_MM, axis=-1) < 29), 0.7)
    return 1000 * (values + (lesion - 1) * np.exp(-((at - LESION_MM) ** 2).sum(axis=-1) / 72))


def exam(values, start_s=0, length_s=60, patient="A-1", grid=GRID, **changes):
    start = START + timedelta(seconds=start_s)
    usual = {
        "exam": EXAM,
        "calibration": Calibration.of("Bq/ml", START),
        "duration_s": length_s,
        "slice_times": ((start, length_s),) * grid.shape_zyx[0],
        "subject": Subject("Hidden^Name", patient),
    }
    return api.Volume(values.astype(np.float32), grid, "Bq/ml", **usual | changes)


def noisy(values, seed, level=6.0):
    """Its variance goes with the activity, and neighbours are correlated."""
    noise = gaussian_filter(np.random.default_rng(seed).standard_normal(values.shape), 0.6)
    return values + level * np.sqrt(values) * noise / noise.std()


def frames(count=5, seed=0, of=lambda number: activity()):
    return [exam(noisy(of(n), [seed, n]), 60 * n) for n in range(count)]


def as_series(volumes):
    return api.Series(tuple(volumes), tuple((60.0 * n, 60.0 * (n + 1)) for n in range(len(volumes))))
