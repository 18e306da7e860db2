"""Starts the window."""

import gc
import logging
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import shiboken6
from pyqtgraph.util.garbage_collector import GarbageCollector
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from petgui.compute.jit import load_compiler
from petgui.figures.style import application
from petgui.gui.jobs import LOG_NAME, explain
from petgui.gui.theme import apply_theme, style_sheet
from petgui.gui.window import NEW_THEME, MainWindow
from petgui.study import local

_SWITCH_INTERVAL_S = 0.0005  # the GUI thread waits this long each time that a worker holds the GIL


def start_window(paths: Sequence[Path] = (), example: bool = False) -> MainWindow:
    """Shows the window and returns it. The caller runs the event loop."""
    if QApplication.instance() is None:
        QApplication(["petgui"])
    app, chosen = application(), local.recall("theme", "system")
    apply_theme(app, app.styleHints().colorScheme() == Qt.ColorScheme.Dark if chosen == "system" else chosen == "dark")
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    window = MainWindow()
    window.setStyleSheet(style_sheet())  # only now, or each part would be styled anew as it is put into a larger one
    window.show()
    app.processEvents()
    load_compiler()  # it holds the GIL, so better now than while the user is at work
    if example:
        window.do.open_example()
    elif paths:
        window.session.open_paths(paths)
    else:
        window.reopen_last_study()
    return window


def collect_garbage_on_gui_thread() -> object:
    """A worker must never destroy a widget. Keep the result alive."""
    gc.freeze()  # what start-up made stays, which keeps each collection short
    return GarbageCollector(interval=2.0)


def destroy(window: MainWindow) -> None:
    """Left to the interpreter's exit, plots and their scenes go in no fixed order, which can crash."""
    window.close()
    shiboken6.delete(window)


def run_window(paths: Sequence[Path], example: bool) -> int:
    with suppress(OSError):
        local.home().mkdir(parents=True, exist_ok=True)
        logging.basicConfig(filename=local.home() / LOG_NAME, format="%(asctime)s %(message)s")
        logging.root.handlers[0].addFilter(logging.Filter("petgui"))  # libraries' lines may quote a patient's name
    window = start_window(paths, example)
    _collector = collect_garbage_on_gui_thread()
    sys.excepthook = lambda kind, error, trace: window.session.failed.emit(explain(error))
    signal.signal(signal.SIGINT, lambda number, frame: window.close())
    while (status := application().exec()) == NEW_THEME:
        destroy(window)
        window = start_window()
    destroy(window)
    return status
