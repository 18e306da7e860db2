"""Any panel on white, at a chosen width: as PNG, SVG or PDF, or its numbers as CSV."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from PySide6.QtCore import QBuffer, QCoreApplication, QEvent, QIODevice, QMarginsF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QImage, QPageSize, QPaintDevice, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from petgui.figures.panel import Canvas, Panel
from petgui.figures.settings import ExportSettings
from petgui.figures.style import application
from petgui.figures.table_text import TEXT_TYPES, write_tables
from petgui.figures.tables import ResultTable
from petgui.figures.tables_panel import TablesPanel
from petgui.formats.table import as_csv
from petgui.formats.writing import check_ending, replacing
from petgui.model.errors import InputError

_FILE_TYPES = {".png": "PNG image", ".svg": "SVG drawing", ".pdf": "PDF drawing", ".csv": "CSV numbers"}

_PX_PER_MM = 4.6  # 11-pixel text is then 6.8 points on paper
_MM_PER_INCH = 25.4


@contextmanager
def laid_out[Content](
    kind: type[Panel[Content]], content: Content, width_px: int, most_height_px: int | None = None
) -> Iterator[Canvas[Content]]:
    application()
    canvas = Canvas(kind())
    try:
        canvas.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        canvas.panel.content = content
        canvas.setMinimumSize(1, 1)
        canvas.resize(width_px, math.ceil(min(canvas.panel.height_for(width_px), most_height_px or math.inf)))
        canvas.show()
        canvas.panel.show_content(content)
        for _ in range(2):  # axes settle their ticks as they are painted
            QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
            canvas.grab()
        yield canvas
    finally:
        canvas.hide()
        canvas.deleteLater()
        QCoreApplication.sendPostedEvents(canvas, QEvent.Type.DeferredDelete)


def _width_px(settings: ExportSettings) -> int:
    return round(max(settings.width_mm * _PX_PER_MM, 360))


def paint_into(canvas: Canvas[Any], painter: QPainter, target: QRectF) -> None:
    hints = QPainter.RenderHint
    painter.setRenderHints(hints.Antialiasing | hints.TextAntialiasing | hints.LosslessImageRendering)
    painter.fillRect(target, Qt.GlobalColor.white)
    canvas.scene().render(painter, target, QRectF(0, 0, canvas.width(), canvas.height()))


def _paint(canvas: Canvas[Any], device: QPaintDevice, width: float) -> None:
    with QPainter(device) as painter:
        paint_into(canvas, painter, QRectF(0, 0, width, width * canvas.height() / canvas.width()))


def _image(canvas: Canvas[Any], settings: ExportSettings) -> QImage:
    scale = settings.width_mm / _MM_PER_INCH * settings.dpi / canvas.width()
    image = QImage(round(canvas.width() * scale), round(canvas.height() * scale), QImage.Format.Format_RGB32)
    if image.isNull():
        raise InputError("The figure is too large. Choose a smaller width or resolution")
    image.fill(Qt.GlobalColor.white)
    image.setDevicePixelRatio(scale)  # pens then grow with the picture
    _paint(canvas, image, canvas.width())
    image.setDevicePixelRatio(1)
    image.setDotsPerMeterX(round(settings.dpi * 1000 / _MM_PER_INCH))
    image.setDotsPerMeterY(image.dotsPerMeterX())
    return image


def _drawn(canvas: Canvas[Any], suffix: str, settings: ExportSettings) -> bytes:
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    # At any resolution but the screen's, pyqtgraph's axes no longer match the data.
    dpi, size_mm = canvas.logicalDpiX(), QSizeF(1, canvas.height() / canvas.width()) * settings.width_mm
    size_px = size_mm * (dpi / _MM_PER_INCH)
    if suffix == ".png":
        _image(canvas, settings).save(buffer, "PNG")  # type: ignore[call-overload]
    elif suffix == ".svg":
        svg = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)
        svg.setOutputDevice(buffer)
        svg.setResolution(dpi)
        svg.setSize(QSize(round(size_px.width()), round(size_px.height())))
        svg.setViewBox(QRectF(0, 0, size_px.width(), size_px.height()))
        _paint(canvas, svg, size_px.width())
    else:
        pdf = QPdfWriter(buffer)
        pdf.setResolution(dpi)
        pdf.setPageSize(QPageSize(size_mm, QPageSize.Unit.Millimeter, matchPolicy=QPageSize.SizeMatchPolicy.ExactMatch))
        pdf.setPageMargins(QMarginsF())
        _paint(canvas, pdf, size_px.width())
    return bytes(buffer.data().data())


def panel_image[Content](kind: type[Panel[Content]], content: Content, settings: ExportSettings) -> QImage:
    with laid_out(kind, content, _width_px(settings)) as canvas:
        return _image(canvas, settings)


def file_types(kind: type[Panel[Any]]) -> dict[str, str]:
    """Titles, by extension."""
    return {ending: title for ending, (title, _) in TEXT_TYPES.items() if kind is TablesPanel} | _FILE_TYPES


def save_panel[Content](kind: type[Panel[Content]], content: Content, path: Path, settings: ExportSettings) -> None:
    check_ending(path, file_types(kind))
    if kind is TablesPanel and path.suffix.lower() in TEXT_TYPES:
        write_tables(cast(Sequence[ResultTable], content), path)
        return
    with laid_out(kind, content, _width_px(settings)) as canvas:
        suffix = path.suffix.lower()
        encoded = as_csv(canvas.panel.table()).encode() if suffix == ".csv" else _drawn(canvas, suffix, settings)
    with replacing(path) as temporary:
        temporary.write_bytes(encoded)
