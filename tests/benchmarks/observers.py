"""The CNPW's speed, and the study of Kadrmas et al. beside 30 of STIR's single-bed reconstructions."""

import json
import time

import numpy as np

from petgui.compute.workers import Workers
from petgui.model.progress import Progress
from petgui.observers.cases import Cases
from petgui.observers.reading import ObserverSettings, observe
from tests.benchmarks import stir
from tests.benchmarks.measuring import petgui

CASES, SETTINGS = 416, 24


def images_a_second():
    """Training, scoring and searching."""
    rng, numbers = np.random.default_rng(0), np.arange(CASES)
    images, masks = rng.standard_normal((CASES, 168, 168), np.float32), np.ones((CASES, 168, 168), bool)
    cases = Cases(numbers % 4, numbers // 4 % 52, numbers, rng.uniform(40, 120, (CASES, 2)))

    def read(_):
        return observe(images, masks, cases, np.zeros(CASES, bool), ObserverSettings())

    with Workers(Progress(), 2) as workers:
        read(0)
        start = time.perf_counter()
        list(workers.map(read, range(SETTINGS)))
        return CASES * SETTINGS / (time.perf_counter() - start)


def run(folder, report):
    stir.configure()
    rate, case = images_a_second(), stir.truev_case()
    print("\nThe CNPW reads", report.check("CNPW", rate >= 2000, f"{rate:,.0f} images of 168 x 168 a second"))
    case.write(folder)
    most_s = 30 * case.osem(folder, 6, 7)[0]
    report.table("Detectability", "Job", "Images read", "Time", "STIR, 30 beds", "Peak memory", "Disk")
    for name, option in [("quick", "--quick"), ("full", "")]:
        found = petgui(folder, f"reproduce detectability -o {name} --json {option}")
        disk_gb = sum(path.stat().st_size for path in (folder / name).rglob("*")) / 1e9
        report.row(
            f"`reproduce detectability {option}`",
            f"{json.loads(found.output)['images_read']:,}",
            report.check(name, found.seconds < most_s, f"{found.seconds:,.0f} s"),
            f"{most_s:,.0f} s",
            report.check(name, found.peak_gb < 6, f"{found.peak_gb:.1f} GB"),
            report.check(name, disk_gb < 10, f"{disk_gb:.1f} GB"),
        )
