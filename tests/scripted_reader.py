"""A script at the real reading window. It marks the hottest spot on the screen, and rates it by its height."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel
from scipy.ndimage import gaussian_filter

from petgui.figures.gallery import tile_point


def read(window, seed, on_next=lambda page: None):
    """Returns every text that was on the screen."""
    texts = set()
    QApplication.processEvents()
    while window.stage != "end":
        before = window.stage, window.page
        texts |= {window.windowTitle(), *(label.text() for label in window.findChildren(QLabel))}
        if window.stage == "image":
            on_next(window.page)
            picture, rng = window.picture, np.random.default_rng([seed, window.page])
            seen = gaussian_filter(picture.values + rng.normal(0, 0.15, picture.values.shape), 1.2)
            place = tile_point(picture.image_rect(), seen.shape, np.unravel_index(seen.argmax(), seen.shape))
            QTest.mouseClick(picture, Qt.MouseButton.LeftButton, pos=place.toPoint())
            QTest.keyClick(window, str(int(np.clip(20 * (seen.max() - 1.1), 1, 6))))
        QTest.keyClick(window, Qt.Key.Key_Return)
        assert (window.stage, window.page) != before, window.message.text()
    return texts


if __name__ == "__main__":
    from petgui.gui.app import start_window

    main = start_window([Path(sys.argv[1])])
    read(main.readers.reading, 1, lambda page: page == int(sys.argv[2]) and os.kill(os.getpid(), signal.SIGKILL))
