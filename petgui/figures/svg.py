"""A paint device that writes plain SVG, which word processors and drawing programs all show alike.

Qt's own generator leaves a plot's lines in the units of its data, with a pen that few programs scale
rightly, and keeps a clip after it has ended. Here everything is in the figure's own pixels.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from PySide6.QtCore import QBuffer, QLineF, QPointF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import (
    QColor,
    QImage,
    QPaintDevice,
    QPaintEngine,
    QPainter,
    QPainterPath,
    QPixmap,
    QPolygonF,
    QTextItem,
    QTransform,
)
from PySide6.QtWidgets import QWidget

_FONTS = "Inter, Helvetica, Arial, sans-serif"  # those that stand in are no wider
_IMAGE_SAMPLES_PER_PX = 4  # most programs smooth an image as they enlarge it, which would hide its voxels
_LONG_LINE_PX = 130
_COMMANDS = dict(zip(QPainterPath.ElementType, ("M", "L", "C", " "), strict=True))


def _outline(path: QPainterPath) -> str:
    parts: Any = map(path.elementAt, range(path.elementCount()))
    return "".join(f"{_COMMANDS[part.type]}{part.x:.2f} {part.y:.2f}" for part in parts)


def _colour(role: str, colour: QColor) -> dict[str, str]:
    return {role: colour.name()} | ({f"{role}-opacity": f"{colour.alphaF():.3f}"} if colour.alpha() < 255 else {})


class _Line(NamedTuple):
    look: dict[str, str]
    matrix: QTransform
    start: QPointF
    width_px: float
    text: str

    def leads_to(self, other: _Line) -> bool:
        gap = other.start - self.start - QPointF(self.width_px, 0)
        return (self.look, self.matrix) == (other.look, other.matrix) and gap.manhattanLength() < 0.5


class _Engine(QPaintEngine):
    def __init__(self, root: Element) -> None:
        super().__init__(QPaintEngine.PaintEngineFeature.AllFeatures)
        self._root, self._clips = root, dict[str, str]()
        self._line: _Line | None = None  # if that was the last thing drawn

    def begin(self, device: QPaintDevice) -> bool:
        return True

    def end(self) -> bool:
        return True

    def type(self) -> QPaintEngine.Type:
        return QPaintEngine.Type.User

    def updateState(self, state: Any) -> None:
        """The painter is asked as each thing is drawn."""

    def _add(self, tag: str, attributes: dict[str, str], bounds: QRectF) -> Element:
        """`bounds` is in the painter's coordinates. Only what crosses the clip is clipped."""
        painter, parent, self._line = self.painter(), self._root, None
        if painter.hasClipping() and not painter.clipBoundingRect().contains(bounds):
            if (outline := _outline(painter.transform().map(painter.clipPath()))) not in self._clips:
                self._clips[outline] = f"clip{len(self._clips)}"
                SubElement(SubElement(parent, "clipPath", id=self._clips[outline]), "path", d=outline)
            parent = SubElement(parent, "g", {"clip-path": f"url(#{self._clips[outline]})"})
        return SubElement(parent, tag, attributes)

    def _placed(self, corner: QPointF) -> dict[str, str]:
        matrix = self.painter().transform().translate(corner.x(), corner.y())
        numbers = matrix.m11(), matrix.m12(), matrix.m21(), matrix.m22(), matrix.dx(), matrix.dy()
        return {"transform": f"matrix({' '.join(f'{number:.5g}' for number in numbers)})"}

    def _add_path(self, path: QPainterPath, is_filled: bool) -> None:
        pen, brush, matrix = self.painter().pen(), self.painter().brush(), self.painter().transform()
        look = _colour("fill", brush.color()) if is_filled and brush.style() != Qt.BrushStyle.NoBrush else {}
        if pen.style() != Qt.PenStyle.NoPen:
            width = (pen.widthF() or 1) * (1 if pen.isCosmetic() else math.sqrt(abs(matrix.determinant())))
            look |= _colour("stroke", pen.color()) | {"stroke-width": f"{width:.3g}"}
            if dashes := pen.dashPattern():
                look["stroke-dasharray"] = " ".join(f"{length * width:.3g}" for length in dashes)
        self._add("path", look | {"d": _outline(matrix.map(path))}, path.boundingRect())

    def drawPath(self, path: QPainterPath) -> None:
        self._add_path(path, is_filled=True)

    def drawPolygon(self, points: Sequence[QPointF], mode: QPaintEngine.PolygonDrawMode) -> None:  # type: ignore[override]
        path, is_closed = QPainterPath(), mode != QPaintEngine.PolygonDrawMode.PolylineMode
        path.addPolygon(QPolygonF([*points, *points[:is_closed]]))
        self._add_path(path, is_closed)

    def drawLines(self, lines: Sequence[QLineF]) -> None:  # type: ignore[override]
        path = QPainterPath()
        for line in lines:
            path.moveTo(line.p1())
            path.lineTo(line.p2())
        self._add_path(path, is_filled=False)

    def drawTextItem(self, start: QPointF, item: QTextItem) -> None:  # type: ignore[override]
        """Qt hands a line over in pieces. They are joined, and a short one is anchored at its middle, so that it
        stays in place in another typeface."""
        look = {"font-size": str(item.font().pixelSize())} | ({"font-weight": "600"} if item.font().bold() else {})
        look |= _colour("fill", self.painter().pen().color())
        text = "".join(each for each in item.text().replace("\N{NO-BREAK SPACE}", " ") if each.isprintable())
        line, last = _Line(look, self.painter().transform(), start, item.width(), text), self._line
        if last and last.leads_to(line):
            line = last._replace(width_px=last.width_px + line.width_px, text=last.text + text)
            self._root.remove(self._root[-1])
        anchor = QPointF(line.width_px / 2 * (line.width_px < _LONG_LINE_PX), 0)
        look = look | self._placed(line.start + anchor) | ({"text-anchor": "middle"} if anchor.x() else {})
        bounds = QRectF(line.start - QPointF(0, item.ascent()), QSizeF(line.width_px, item.ascent()))
        self._add("text", look, bounds).text = line.text
        self._line = line

    def drawImage(self, rect: QRectF, image: QImage, source: QRectF, flags: Any = None) -> None:  # type: ignore[override]
        image, buffer = image.copy(source.toRect()), QBuffer()
        if not self.painter().testRenderHint(QPainter.RenderHint.SmoothPixmapTransform):
            shown = self.painter().transform().mapRect(rect).size().boundedTo(self.painter().viewport().size())
            sizes = zip(image.size().toTuple(), (shown * _IMAGE_SAMPLES_PER_PX).toTuple(), strict=True)
            image = image.scaled(QSize(*(own * math.ceil(wanted / own) for own, wanted in sizes)))
        image.save(buffer, "PNG")  # type: ignore[call-overload]
        look = {"width": f"{rect.width():.5g}", "height": f"{rect.height():.5g}", "preserveAspectRatio": "none"}
        look["xlink:href"] = "data:image/png;base64," + buffer.data().toBase64().toStdString()
        self._add("image", look | self._placed(rect.topLeft()), rect)

    def drawPixmap(self, rect: QRectF, pixmap: QPixmap, source: QRectF) -> None:  # type: ignore[override]
        self.drawImage(rect, pixmap.toImage(), source)


class SvgDevice(QPaintDevice):
    """It has the size and resolution of `canvas`."""

    def __init__(self, canvas: QWidget, size_mm: QSizeF, description: str) -> None:
        super().__init__()
        self._canvas = canvas
        self._root = Element(
            "svg",
            {
                "xmlns": "http://www.w3.org/2000/svg",
                "xmlns:xlink": "http://www.w3.org/1999/xlink",
                "xml:space": "preserve",
                "width": f"{size_mm.width():.5g}mm",
                "height": f"{size_mm.height():.5g}mm",
                "viewBox": f"0 0 {canvas.width()} {canvas.height()}",
                "font-family": _FONTS,
                "fill": "none",
                "stroke-linejoin": "round",
            },
        )
        SubElement(self._root, "desc").text = description
        self._engine = _Engine(self._root)

    def paintEngine(self) -> QPaintEngine:
        return self._engine

    def metric(self, metric: QPaintDevice.PaintDeviceMetric) -> int:
        kinds, canvas = QPaintDevice.PaintDeviceMetric, self._canvas
        sizes = {kinds.PdmWidth: canvas.width(), kinds.PdmHeight: canvas.height(), kinds.PdmDevicePixelRatio: 1}
        sizes[kinds.PdmDevicePixelRatioScaled] = round(self.devicePixelRatioFScale())
        return sizes.get(metric, canvas.logicalDpiX())

    def encoded(self) -> bytes:
        return tostring(self._root, encoding="unicode").encode()
