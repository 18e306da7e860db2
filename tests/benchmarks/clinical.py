"""The SUV tab on an exam of 200 x 200 x 600, in the real window, and the clinical commands."""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from scipy.ndimage import gaussian_filter

from petgui import api
from petgui.gui.app import collect_garbage_on_gui_thread, start_window
from petgui.simulation.nema import nema_phantom
from petgui.simulation.shapes import axes_mm, centred_grid
from tests.benchmarks.measuring import measure, petgui
from tests.benchmarks.window import PAINTED, Driver, note_paintings
from tests.exams import exam

LIMITS_MS = {"Next slice, with CT": 30, "Dragged region: values": 100, "and intervals over 100 replicates": 300}
GRID, LESION_MM, REPLICATES = centred_grid((300, 300, 900), 3), (40, -20, 0), 100


def _write_exams(folder):
    """The body fills most of the field, so that little air is left out of the view."""
    x, y, z = axes_mm(GRID)
    z, y = z[:, None, None], y[:, None]
    body = (np.hypot(x / 280, y / 200) < 1) & (abs(z) < 850)
    truth = np.float32(1000 * (body + 7 * np.exp(-((x - 40) ** 2 + (y + 20) ** 2 + z**2) / 200)))
    noise = np.random.default_rng(0).standard_normal((600 + REPLICATES, 200, 200), np.float32)

    def image(number, scale=1):
        values = scale * (truth + 3 * np.sqrt(truth) * noise[number : number + 600])
        return exam(values, grid=GRID, frame_of_reference="1.2.3")

    api.save(image(0), folder / "pet")
    api.save(image(1, 0.7), folder / "later")
    api.save(api.Volume(np.float32(1000 * body - 1000), GRID, "HU", frame_of_reference="1.2.3"), folder / "ct")
    for number in range(REPLICATES):
        api.save(image(number), folder / "replicates" / f"{number:03}.nii")
    api.import_replicates([folder / "replicates"], folder / "study", "Replicates")


def run(folder, report):
    _write_exams(folder)
    found = measure(
        "env",
        "QT_QPA_PLATFORM=xcb",
        "xvfb-run",
        "-a",
        "-s",
        "-screen 0 1600x1000x24",
        sys.executable,
        "-m",
        __name__,
        folder,
    )
    report.table("The SUV tab", "Until it is painted", "Median", "95%", "Limit")
    for (title, most), times in zip(LIMITS_MS.items(), json.loads(found.output), strict=True):
        report.row(
            title,
            *(report.check(title, ms <= most, f"{ms:.0f} ms") for ms in np.percentile(times, [50, 95])),
            f"{most} ms",
        )
    phantom = nema_phantom().activity
    api.save(replace(phantom, values=gaussian_filter(phantom.values, 1.5)), folder / "nema.nii")
    report.table("Clinical commands, each with its report", "Command", "Time", "Peak memory")
    for command in [
        "measure pet --sphere 40,-20,0,30",
        "measure study --sphere 40,-20,0,30",
        "follow-up pet later --sphere 40,-20,0,30",
        "shorter-scan pet later --durations-s 60,30 --liver=-90,0,0",
        "phantom-check nema.nii --ratio 10",
    ]:
        found = petgui(folder, f"{command} -o report.pdf --overwrite")
        report.row(f"`{command.split(' --')[0]}`", f"{found.seconds:.1f} s", f"{found.peak_gb:.1f} GB")


def drive(folder):
    note_paintings()
    driver = Driver(start_window([folder / "pet", folder / "ct"]))
    _collector, tab, session = collect_garbage_on_gui_thread(), driver.window.suv, driver.session
    view, scrolls, values, intervals, shown = tab.view, [], [], [], []

    def painted_ms(start, after):
        def end():
            return next((at for canvas, _, at in PAINTED if canvas is view.slices and at > after), 0)

        driver.wait(end)
        return 1000 * (end() - start)

    driver.window.tabs.setCurrentWidget(tab)
    driver.wait(lambda: session.is_idle and view.loaded and view.loaded.underlay)
    for _ in range(100):
        start = time.perf_counter()
        QTest.keyClick(view.slices, Qt.Key.Key_PageDown)
        scrolls.append(painted_ms(start, start))
    session.close_study()
    session.open_paths([folder / "study"])
    driver.window.tabs.setCurrentWidget(tab)
    driver.wait(lambda: session.is_idle and view.loaded and view.loaded.exam.noise)
    view.show_place(LESION_MM)
    show = view.show_measured
    view.show_measured = lambda found: (show(found), shown.append((time.perf_counter(), found)))
    for shift_mm in np.random.default_rng(0).uniform(-8, 8, (41, 3)):
        shown.clear()
        start = time.perf_counter()
        view.put(api.Target.sphere("Lesion 1", LESION_MM + shift_mm, 50, 41))
        driver.wait(lambda: shown and shown[-1][1] and shown[-1][1][0].values["peak"].sd)
        values.append(painted_ms(start, shown[0][0]))
        intervals.append(painted_ms(start, shown[-1][0]))
        driver.wait(lambda: session.is_idle)
    driver.window.close()
    print(json.dumps([scrolls, values[1:], intervals[1:]]))


if __name__ == "__main__":
    drive(Path(sys.argv[1]))
