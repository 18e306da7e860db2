"""Each feature through Python, the window and the command line, at two sizes, on untuned geometries."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter, zoom

from petgui import api
from petgui.gui import dialogs, file_dialogs
from petgui.gui.app import collect_garbage_on_gui_thread, start_window
from petgui.gui.export_dialog import ExportDialog
from petgui.simulation.nema import nema_phantom
from tests.benchmarks.measuring import measure, petgui
from tests.benchmarks.window import Driver
from tests.exams import activity, exam, noisy
from tests.lesions import write_lesion_images

SIZES = (1, 10)
HR_PLUS = "rings=32,crystals_per_ring=576,inner_radius_mm=412,ring_pitch_mm=4.85"
ODD = "rings=13,crystals_per_ring=214,inner_radius_mm=93,ring_pitch_mm=3.1"
LESION, LIVER = api.Target.sphere("Lesion 1", (32, -8, -255), 20), api.Target.liver((-24, 12, -222))
COMMANDS = {
    "Open HR+ list-mode; events": "info hr.l.hdr",
    "Reconstruct it in 3-D; events": "recon hr.l.hdr -o out.nii --overwrite --method lor-osem3d --iterations 1",
    "Bootstrap, 13 rings of 214; replicates": "bootstrap odd.hs -o new --resample sp --replicates {replicates}",
    "Compare two runs; replicates": "compare runs --reference a",
    "Save their maps; replicates": "figure runs maps -o out.pdf --overwrite",
    "SUV from DICOM; voxels": "measure pet --sphere=32,-8,-255,20",
    "Follow-up; voxels": "follow-up pet later --sphere=32,-8,-255,20",
    "Shorter scan; voxels": "shorter-scan pet later --liver=-24,12,-222",
    "NEMA phantom; voxels": "phantom-check nema.nii",
    "Sweep of imported images; filters": "detect --truth truth.csv -o new --filters-sd-voxels {filters}",
    "Analyse ratings; cases": "readers analyze ratings.csv",
}


def _filters(size):
    return tuple(np.linspace(0, 2, 3 * size).round(3).tolist())


def _finer(values, grid, factor):
    """With so many times the voxels."""
    found = zoom(values, factor ** (1 / 3), order=1)
    steps = (np.array(values.shape) - 1) / (np.array(found.shape) - 1)
    return found, api.Grid.of(found.shape, grid.affine * [*steps[::-1], 1])


def _write_inputs(folder, size):
    def simulated(phantom, scanner, counts):
        return api.simulate(phantom, None, api.SimulationSettings(scanner=scanner, counts=counts, plain=True))[0]

    api.save(simulated("cylinder", HR_PLUS, 2 * 10**6 * size), folder / "hr.l.hdr")
    api.convert(simulated("rods", ODD, 10**6), folder / "odd.hs")
    for name, resample in [("a", "sp"), ("b", "model")]:
        api.bootstrap(
            folder / "odd.hs",
            folder / "runs",
            name,
            api.BootstrapSettings(resample=resample, replicates=32 * size, iterations=2),
        )
    values, grid = _finer(activity(), exam(activity()).grid, 13 * size)
    for name, length_s in [("pet", 120), ("later", 60)]:
        api.save(exam(noisy(values, length_s), length_s=length_s, grid=grid), folder / name)
    nema = nema_phantom().activity
    api.save(api.Volume(*_finer(gaussian_filter(nema.values, 1.5), nema.grid, 0.13 * size)), folder / "nema.nii")
    write_lesion_images(folder)
    rng, cases = np.random.default_rng(0), 200 * size
    rows = [f"{m},{r},{c},{c % 2},{rng.normal(c % 2):.3f}\n" for m, r, c in np.ndindex(3, 7, cases)]
    (folder / "ratings.csv").write_text("".join(["modality,reader,case,truth,rating\n", *rows]))


def in_python(size):
    once = api.ReconSettings(method="lor-osem3d", iterations=1)
    return [
        lambda: api.info("hr.l.hdr"),
        lambda: api.recon("hr.l.hdr", None, once),
        lambda: api.bootstrap("odd.hs", "by-python", None, api.BootstrapSettings(resample="sp", replicates=32 * size)),
        lambda: api.compare("runs", "a"),
        lambda: api.figure("runs", "maps", "out.pdf", overwrite=True),
        lambda: api.measure(api.open_exam("pet"), [LESION]),
        lambda: api.follow_up(api.open_exam("pet"), api.open_exam("later"), [LESION]),
        lambda: api.shorter_scan(["pet", "later"], [LIVER]),
        lambda: api.phantom_check("nema.nii"),
        lambda: api.detect(
            None, "by-python", None, api.SweepSettings(filters_sd_voxels=_filters(size)), truth="truth.csv"
        ),
        lambda: api.analyze_readers("ratings.csv"),
    ]


def in_the_window(driver, size):
    """Yields as each result is shown. Opening the files is part of each."""
    window, session, panel = driver.window, driver.session, driver.window.run_panel

    def until(is_done):
        driver.wait(lambda: session.is_idle and bool(is_done()))

    def begin(tab, *names):
        session.close_study()
        window.tabs.setCurrentWidget(tab)
        for name in names:
            session.open_paths([Path(name).resolve()])
            until(lambda: session.study)
        window.tabs.setCurrentWidget(tab)

    begin(window.raw, "hr.l.hdr")
    until(panel.run_button.isEnabled)
    yield
    panel.form.fill(method="lor-osem3d", iterations=1)
    panel.reconstruct()
    until(lambda: session.images)
    yield
    begin(window.images, "odd.hs")
    driver.start(method="osem2d", iterations=None, resample="sp", replicates=32 * size)
    until(lambda: session.runs[0].replicates == 32 * size)
    yield
    begin(window.tests, "runs")
    until(lambda: window.tests.tables)
    yield
    window.tabs.setCurrentWidget(window.images)
    file_dialogs.ask_output = lambda *_: (Path("out.pdf"), True)
    window.images.maps.ask_and_save()
    window.findChild(ExportDialog).save()
    yield
    begin(window.suv, "pet")
    until(lambda: window.suv.view.loaded)
    window.suv.view.put(LESION)
    until(lambda: window.suv.pane.answer)
    yield
    begin(tab := window.follow_up, "pet", "later")
    until(lambda: tab.later.loaded)
    tab.baseline.put(LESION)
    until(tab.confirm_button.isVisible)
    tab.confirm()
    until(lambda: tab.pane.answer)
    yield
    begin(tab := window.shorter, "pet", "later")
    until(lambda: tab.view.loaded)
    tab.view.put(LIVER)
    dialogs.ask_settings = lambda parent, title, model, *_: model()
    tab.compare()
    until(lambda: tab.pane.answer)
    yield
    begin(window.phantom, "nema.nii")
    until(lambda: window.phantom.pane.answer)
    yield
    begin(window.detectability)
    file_dialogs.ask_files = lambda *_: [Path("truth.csv")]
    dialogs.ask_settings = lambda parent, title, model, *_, **__: model(filters_sd_voxels=_filters(size))
    window.sweeps.import_table()
    until(lambda: window.sweeps.shown and window.sweeps.shown.result)
    yield
    window.readers.show_ratings(Path("ratings.csv"))
    until(lambda: window.readers.shown.tables)
    yield


def _on_a_screen(folder, *words):
    root, screen = Path(__file__).parents[2], ["xvfb-run", "-a", "-s", "-screen 0 1600x1000x24"]
    return measure("env", "QT_QPA_PLATFORM=xcb", f"PYTHONPATH={root}", *screen, sys.executable, *words, cwd=folder)


_START = """
import os, time
start = time.perf_counter()
from PySide6.QtWidgets import QApplication
process = QApplication.processEvents
def painted(app):
    process()
    print(time.perf_counter() - start, flush=True)
QApplication.processEvents, QApplication.exec = painted, lambda app: painted(app) or os._exit(0)
from petgui.__main__ import run
run()
"""


def run(folder, report):
    up_s, ready_s = np.median(
        [list(map(float, _on_a_screen(folder, "-c", _START).output.split())) for _ in range(5)], 0
    )
    print(
        "\nThe window is up in", report.check("start", up_s < 2, f"{up_s:.1f} s"), f"and answers after {ready_s:.1f} s"
    )
    times_s = []
    for size in SIZES:
        (own := folder / str(size)).mkdir()
        _write_inputs(own, size)
        words = {"replicates": 32 * size, "filters": ",".join(map(str, _filters(size)))}
        commands = [petgui(own, command.format(**words)).seconds for command in COMMANDS.values()]
        times_s.append([*json.loads(_on_a_screen(own, "-m", __name__, size).output), commands])
    report.table("Each interface", "Feature; what grows", "Python", "10x", "Window", "10x", "Command", "10x")
    for title, row in zip(COMMANDS, np.transpose(times_s), strict=True):
        report.row(title, *(f"{s:.1f} s" for s in row.ravel()))


def drive(size):
    def laps(steps):
        return np.diff([time.perf_counter(), *(time.perf_counter() for _ in steps)]).tolist()

    driver = Driver(start_window())
    _collector = collect_garbage_on_gui_thread()
    driver.session.close_study()
    window_s = laps(in_the_window(driver, size))
    driver.window.close()
    print(json.dumps([laps(step() for step in in_python(size)), window_s]))


if __name__ == "__main__":
    drive(int(sys.argv[1]))
