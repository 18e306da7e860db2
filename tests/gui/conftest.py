import gc

import pytest

from petgui.gui.app import start_window


@pytest.fixture
def open_window(qtbot):
    windows = []
    gc.disable()  # as in the program, no worker may collect a widget

    def open_one(*paths):
        windows.append(start_window(paths))
        windows[-1].resize(1366, 740)
        qtbot.waitUntil(lambda: windows[-1].session.is_idle, timeout=120_000)
        return windows[-1]

    yield open_one
    for window in windows:
        window.close()
        window.deleteLater()
    gc.collect()
    gc.enable()
