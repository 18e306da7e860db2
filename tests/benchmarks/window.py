"""How the real window answers while a run uses every core. It starts under Xvfb, with no kernel compiled."""

import json
import math
import sys
import time
from pathlib import Path

import numpy as np
from pyqtgraph import GraphicsView
from PySide6.QtCore import QEventLoop, Qt, QTimer

from petgui import api
from petgui.figures.panel import Canvas
from petgui.gui.app import collect_garbage_on_gui_thread, start_window
from tests.benchmarks import stir
from tests.benchmarks.measuring import measure, petgui

LIMITS_MS = {"stall": 100, "cursor": 50, "cancel": 1000}


def run(folder, report):
    petgui(folder, "simulate rods -o rods --overwrite")
    api.save(stir.truev_case().truth, folder / "torso.nii", overwrite=True)
    petgui(folder, "simulate torso.nii -o body --scanner truev --counts 3e7 --overwrite")
    settings = [f"NUMBA_CACHE_DIR={folder / 'cold-cache'}", "QT_QPA_PLATFORM=xcb"]
    found = measure(
        "env", *settings, "xvfb-run", "-a", "-s", "-screen 0 1600x1000x24", sys.executable, "-m", __name__, folder
    )
    report.table("The window", "While", "Longest stall", "Cursor to plots, median", "95%", "Worst", "Cancel")
    for title, times in json.loads(found.output).items():
        limits = [LIMITS_MS[name] for name in ("stall", "cursor", "cursor", "cursor", "cancel")]
        report.row(
            title,
            *(
                "" if ms is None else report.check(title, ms <= most, f"{ms:.0f} ms")
                for ms, most in zip(times, limits, strict=True)
            ),
        )


PAINTED = []  # canvas, content, and when the painting ended


def note_paintings():
    def paint(canvas, event):
        GraphicsView.paintEvent(canvas, event)
        PAINTED.append((canvas, canvas.panel.content, time.perf_counter()))

    Canvas.paintEvent = paint


def _first_painted_s(card, position_mm):
    own = [(content.voxels, end_s) for canvas, content, end_s in PAINTED if canvas is card.canvas]
    return next(
        (end_s for voxels, end_s in own if voxels and math.dist(voxels[0][1].position_mm, position_mm) < 1e-3), 0
    )


class Driver:
    def __init__(self, window):
        self.window, self.session, self.beats = window, window.session, []
        self._heart = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
        self._heart.timeout.connect(lambda: self.beats.append(time.perf_counter()))
        self._heart.start()

    def wait(self, is_done):
        loop, check, start = QEventLoop(), QTimer(interval=1), time.perf_counter()
        check.timeout.connect(lambda: is_done() and loop.quit())
        check.start()
        QTimer.singleShot(300_000, check, loop.quit)
        loop.exec()
        assert time.perf_counter() - start < 299, "the window did not get there in five minutes"
        assert self.window.error.isHidden(), self.window.error.text.text()

    def stall_ms(self):
        beats, self.beats = self.beats, self.beats[-1:]
        return 1000 * np.diff(beats).max()

    def start(self, **settings):
        panel, runs = self.window.run_panel, len(self.session.runs)
        self.wait(lambda: self.session.is_idle and panel.run_button.isEnabled())
        panel.form.fill(**settings)
        panel.run()
        self.wait(lambda: len(self.session.runs) > runs)

    def move_cursor(self, moves):
        """From the change of the cursor until both plots are painted with its voxel."""
        rng, start_mm, delays_ms, images = np.random.default_rng(0), self.session.cursor_mm(), [], self.window.images
        cards = images.pdf, images.covariance
        grid, kept_z_mm = self.session.runs[0].grid, self.session.runs[0].kept_z_mm
        start_mm = (*start_mm[:2], np.mean(kept_z_mm)) if kept_z_mm else start_mm
        for _ in range(moves):
            target = grid.position_mm(grid.nearest_index(np.add(start_mm, rng.uniform(-10, 10, 3))))
            if target == self.session.cursor_mm():
                continue
            PAINTED.clear()
            start = time.perf_counter()
            self.session.change_view(cursor_mm=target)
            self.wait(lambda t=target: all(_first_painted_s(card, t) for card in cards))
            delays_ms.append(1000 * (max(_first_painted_s(card, target) for card in cards) - start))
            self.wait(lambda s=start: time.perf_counter() > s + 0.08)
        return np.percentile(delays_ms, [50, 95, 100]).tolist()

    def cancel_ms(self):
        assert self.session.computing.jobs
        start = time.perf_counter()
        self.window.job_bar.cancel()
        self.wait(lambda: not self.session.computing.jobs)
        return 1000 * (time.perf_counter() - start)


def drive(folder):
    note_paintings()
    driver, results = Driver(start_window([folder / "rods"])), {}
    _collector = collect_garbage_on_gui_thread()
    driver.wait(lambda: len(driver.beats) > 20)
    driver.stall_ms()  # the window's first painting
    driver.wait(lambda: driver.session.is_idle and driver.window.run_panel.run_button.isEnabled())
    results["compiling for the first time, and opening a scan"] = driver.stall_ms(), None, None, None, None
    driver.start(replicates=500)
    driver.start(replicates=1000, seed=1)
    delays_ms, cancel_ms = driver.move_cursor(100), driver.cancel_ms()
    results["an R4 run, beside one of 500 replicates"] = driver.stall_ms(), *delays_ms, cancel_ms
    driver.session.close_study()
    driver.session.open_paths([folder / "body"])
    driver.start(replicates=500, method="lor-osem3d")
    driver.wait(lambda: driver.session.runs[0].replicates > 1)
    delays_ms, cancel_ms = driver.move_cursor(100), driver.cancel_ms()
    results["opening a TrueV scan, and a 3-D run"] = driver.stall_ms(), *delays_ms, cancel_ms
    driver.window.close()
    print(json.dumps(results))


if __name__ == "__main__":
    drive(Path(sys.argv[1]))
