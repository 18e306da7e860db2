"""Each feature through Python, the window and the command line, at two sizes, on untuned geometries."""

import json
import shutil
import sys
import time
from contextlib import chdir
from pathlib import Path

import numpy as np

from petgui.gui.app import collect_garbage_on_gui_thread, start_window
from tests.benchmarks.features import User, features, write_inputs
from tests.benchmarks.measuring import measure, petgui
from tests.benchmarks.window import Driver

SIZES = (1, 10)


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


def _command_s(folder, command):
    shutil.rmtree(folder / "new", ignore_errors=True)
    return petgui(folder, command).seconds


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
        write_inputs(own, size)
        with chdir(own):
            listed = features(size)
        commands = [_command_s(own, each.command) for each in listed]
        times_s.append([*json.loads(_on_a_screen(own, "-m", __name__, size).output), commands])
    report.table("Each interface", "Feature; what grows", "Python", "10x", "Window", "10x", "Command", "10x")
    for each, row in zip(listed, np.transpose(times_s), strict=True):
        report.row(each.title, *(f"{s:.1f} s" for s in row.ravel()))


def drive(size):
    def timed(step, *arguments):
        user.session.close_study()
        shutil.rmtree("new", ignore_errors=True)
        start = time.perf_counter()
        step(*arguments)
        return time.perf_counter() - start

    user = User(Driver(start_window()))
    _collector = collect_garbage_on_gui_thread()
    window_s = [timed(each.window, user) for each in features(size)]
    user.window.close()
    print(json.dumps([[timed(each.python) for each in features(size)], window_s]))


if __name__ == "__main__":
    drive(int(sys.argv[1]))
