"""Any panel at a chosen width: as PNG, SVG or PDF, or its numbers as CSV."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import Any, cast

from PySide6.QtCore import QBuffer, QCoreApplication, QEvent, QIODevice, QMarginsF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QImage, QPageSize, QPaintDevice, QPainter, QPdfWriter

from petgui import __version__
from petgui.figures.colours import IS_DARK, PAPER, themed
from petgui.figures.panel import Canvas, Panel, draw_text
from petgui.figures.settings import ExportSettings
from petgui.figures.style import application
from petgui.figures.svg import SvgDevice
from petgui.figures.table_text import TEXT_TYPES, write_tables
from petgui.figures.tables import ResultTable
from petgui.figures.tables_panel import TablesPanel
from petgui.formats.table import as_csv
from petgui.formats.writing import check_ending, replacing
from petgui.model.errors import InputError
from petgui.study.provenance import MadeBy

_FILE_TYPES = {".png": "PNG image", ".svg": "SVG drawing", ".pdf": "PDF drawing", ".csv": "CSV numbers"}

_MM_PER_INCH, _POINTS_PER_INCH = 25.4, 72
_TEXT_PX, _NARROWEST_PX = 11, 280  # a panel cannot be laid out narrower, so its text then shrinks
_LETTERS = ["".join(each) for count in (1, 2) for each in product(ascii_lowercase, repeat=count)]
_XMP = (
    '<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:description><rdf:Alt>'
    '<rdf:li xml:lang="x-default">{}</rdf:li>'
    '</rdf:Alt></dc:description></rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
)


@contextmanager
def laid_out[Content](
    kind: type[Panel[Content]],
    content: Content,
    width_px: int,
    most_height_px: int | None = None,
    look: ExportSettings | None = None,
) -> Iterator[Canvas[Content]]:
    application()
    look = look or ExportSettings()
    windows_theme = IS_DARK.set(look.dark)
    canvas = Canvas(kind())
    try:
        canvas.panel.look = look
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
        IS_DARK.reset(windows_theme)
        canvas.hide()
        canvas.deleteLater()
        QCoreApplication.sendPostedEvents(canvas, QEvent.Type.DeferredDelete)


def _width_px(settings: ExportSettings) -> int:
    return round(max(settings.width_mm / _MM_PER_INCH * _POINTS_PER_INCH / settings.font_pt * _TEXT_PX, _NARROWEST_PX))


def paint_into(canvas: Canvas[Any], painter: QPainter, target: QRectF) -> None:
    hints = QPainter.RenderHint
    painter.setRenderHints(hints.Antialiasing | hints.TextAntialiasing | hints.LosslessImageRendering)
    painter.fillRect(target, QColor(themed(PAPER)))
    canvas.scene().render(painter, target, QRectF(0, 0, canvas.width(), canvas.height()))


def _draw_letters(canvas: Canvas[Any], painter: QPainter) -> None:
    corners = canvas.panel.corners()
    for letter, corner in zip(_LETTERS, corners if len(corners) > 1 else (), strict=False):
        place = QRectF(corner, QSizeF(5 + 8 * len(letter), 15))
        painter.fillRect(place, QColor(themed(PAPER)))
        draw_text(painter, place, letter, size_px=13, is_bold=True)


def _paint(canvas: Canvas[Any], device: QPaintDevice, width: float) -> None:
    with QPainter(device) as painter:
        paint_into(canvas, painter, QRectF(0, 0, width, width * canvas.height() / canvas.width()))
        if canvas.panel.look.letters:
            painter.scale(*[width / canvas.width()] * 2)
            _draw_letters(canvas, painter)


def _image(canvas: Canvas[Any], settings: ExportSettings) -> QImage:
    scale = settings.width_mm / _MM_PER_INCH * settings.dpi / canvas.width()
    image = QImage(round(canvas.width() * scale), round(canvas.height() * scale), QImage.Format.Format_RGB32)
    if image.isNull():
        raise InputError("The figure is too large. Choose a smaller width or resolution")
    image.fill(QColor(themed(PAPER)))
    image.setDevicePixelRatio(scale)  # pens then grow with the picture
    _paint(canvas, image, canvas.width())
    image.setDevicePixelRatio(1)
    image.setDotsPerMeterX(round(settings.dpi * 1000 / _MM_PER_INCH))
    image.setDotsPerMeterY(image.dotsPerMeterX())
    return image


def _drawn(canvas: Canvas[Any], suffix: str, settings: ExportSettings, description: str) -> bytes:
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    # At any resolution but the screen's, pyqtgraph's axes no longer match the data.
    dpi, size_mm = canvas.logicalDpiX(), QSizeF(1, canvas.height() / canvas.width()) * settings.width_mm
    if suffix == ".png":
        image = _image(canvas, settings)
        image.setText("Description", description)
        image.save(buffer, "PNG")  # type: ignore[call-overload]
    elif suffix == ".svg":
        svg = SvgDevice(canvas, size_mm, description)
        _paint(canvas, svg, canvas.width())
        buffer.write(svg.encoded())
    else:
        pdf = QPdfWriter(buffer)
        pdf.setResolution(dpi)
        pdf.setDocumentXmpMetadata(_XMP.format(escape(description)).encode())
        pdf.setPageSize(QPageSize(size_mm, QPageSize.Unit.Millimeter, matchPolicy=QPageSize.SizeMatchPolicy.ExactMatch))
        pdf.setPageMargins(QMarginsF())
        _paint(canvas, pdf, size_mm.width() * dpi / _MM_PER_INCH)
    return bytes(buffer.data().data())


def panel_image[Content](kind: type[Panel[Content]], content: Content, settings: ExportSettings) -> QImage:
    with laid_out(kind, content, _width_px(settings), look=settings) as canvas:
        return _image(canvas, settings)


def file_types(kind: type[Panel[Any]]) -> dict[str, str]:
    """Titles, by extension."""
    return {ending: title for ending, (title, _) in TEXT_TYPES.items() if kind is TablesPanel} | _FILE_TYPES


def save_panel[Content](
    kind: type[Panel[Content]], content: Content, path: Path, settings: ExportSettings, made_by: MadeBy | None = None
) -> None:
    """A picture's description holds `settings` and `made_by`, as JSON."""
    check_ending(path, file_types(kind))
    if kind is TablesPanel and path.suffix.lower() in TEXT_TYPES:
        write_tables(cast(Sequence[ResultTable], content), path)
        return
    with laid_out(kind, content, _width_px(settings), look=settings) as canvas:
        suffix, record = path.suffix.lower(), {"petgui": __version__, "figure": settings.model_dump(mode="json")}
        description = json.dumps(record | (made_by or {}))
        encoded = (
            as_csv(canvas.panel.table()).encode() if suffix == ".csv" else _drawn(canvas, suffix, settings, description)
        )
    with replacing(path) as temporary:
        temporary.write_bytes(encoded)
