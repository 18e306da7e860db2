"""The look that figures and the window share."""

import os
import sys
from functools import cache
from importlib import resources

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtGui import QColor, QFont, QFontDatabase
from PySide6.QtWidgets import QApplication

COLOUR_MAPS = {"inverse-grey": "Inverse grey", "grey": "Grey", "inferno": "Inferno", "viridis": "Viridis"}


@cache
def application() -> QApplication:
    """The running one, or one that needs no display."""
    existing = QApplication.instance()
    app = existing if isinstance(existing, QApplication) else QApplication(["petgui", *_platform_arguments()])
    for weight in ("Regular", "SemiBold"):
        QFontDatabase.addApplicationFontFromData(
            (resources.files("petgui.resources") / f"fonts/Inter-{weight}.otf").read_bytes()
        )
    pg.setConfigOptions(imageAxisOrder="row-major", antialias=True)
    return app


def _platform_arguments() -> list[str]:
    return ["-platform", "offscreen"] if sys.platform == "linux" and "QT_QPA_PLATFORM" not in os.environ else []


@cache
def font(size_px: int = 12, is_bold: bool = False) -> QFont:
    """In pixels, so that text keeps its size against the plots on any device."""
    chosen = QFont("Inter", weight=QFont.Weight.DemiBold if is_bold else QFont.Weight.Normal)
    chosen.setPixelSize(size_px)
    chosen.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    chosen.setFeature(QFont.Tag("calt"), 0)  # its raised brackets and colons would not be text in a PDF
    return chosen


@cache
def colour_table(name: str) -> NDArray[np.uint32]:
    """256 colours, as a QImage takes them."""
    if name.endswith("grey"):
        table = np.repeat(np.arange(256)[:, None], 3, axis=1)[:: -1 if name.startswith("inverse") else 1]
    else:
        table = pg.colormap.get(name).getLookupTable(nPts=256, alpha=False)
    return np.array([QColor(*rgb).rgb() for rgb in table.tolist()], np.uint32)


def number(value: float, digits: int = 3) -> str:
    text = f"{value:,.0f}" if 10**digits <= abs(value) < 1e7 else f"{value + 0.0:.{digits}g}"
    return text.replace("e-0", "e-").replace("e+0", "e").replace("-", "−")


def position_text(position_mm: tuple[float, float, float], axes: int = 3) -> str:
    """It is never broken across lines."""
    parts = [f"{axis} {round(mm, 1) + 0.0:.1f}" for axis, mm in zip("xyz", position_mm, strict=True)]
    return f"{'  '.join(parts[:axes])} mm".replace("-", "−\N{WORD JOINER}").replace(" ", "\N{NO-BREAK SPACE}")
