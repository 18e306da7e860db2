"""Takes the manual's screenshots from the real window: `make screenshot`."""

import os
import sys
import tempfile
from pathlib import Path

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest

from petgui import api
from petgui.gui.app import collect_garbage_on_gui_thread, destroy, start_window


def wait(milliseconds):
    """QTest.qWait would hold the GIL, and so stop the workers."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def settle(window):
    wait(500)
    while not window.session.is_idle:
        wait(50)
    wait(500)


def main(folder):
    window = start_window(example=True)
    _collector = collect_garbage_on_gui_thread()
    window.resize(1440, 900)
    settle(window)
    window.grab().save(str(folder / "window.png"))
    window.tabs.setCurrentWidget(window.tests)
    settle(window)
    window.tests.canvas.choose_tool("sphere")
    QTest.keyClick(window.tests.canvas, Qt.Key.Key_Return)
    settle(window)
    window.grab().save(str(folder / "tests.png"))
    window.tabs.setCurrentWidget(window.raw)
    settle(window)
    window.grab().save(str(folder / "raw-data.png"))
    window.session.close_study()
    scans = Path(os.environ["PETGUI_HOME"]) / "cylinder"
    api.simulate("cylinder", scans, api.SimulationSettings(counts=3 * 10**7))
    window.session.open_paths([scans])
    settle(window)
    settle(window)
    window.grab().save(str(folder / "corrections.png"))
    destroy(window)


with tempfile.TemporaryDirectory() as home:
    os.environ |= {"PETGUI_HOME": home, "QT_QPA_PLATFORM": "xcb"}
    Path(sys.argv[1]).mkdir(exist_ok=True)
    main(Path(sys.argv[1]))
