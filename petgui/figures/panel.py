"""What every panel offers, and the pieces that panels are made of.

Users' text is only ever painted as plain text: pyqtgraph's own labels would read it as HTML.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPen

from petgui.figures.colours import INK, MUTED, PAPER, RULE, themed
from petgui.figures.settings import ExportSettings
from petgui.figures.style import colour_table, font, number
from petgui.formats.table import Table

Align = Qt.AlignmentFlag
COLOUR_BAR_WIDTH_PX = 12
LINE_PX, _LEAST_TEXT_PX = 17, 9
_ONE_LINE = Align.AlignVCenter.value | Qt.TextFlag.TextDontClip.value
_OPACITIES = np.minimum(4 * np.arange(256, dtype=np.uint32), 215) << 24 | 0xFFFFFF
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Panel[Content](pg.GraphicsWidget):  # type: ignore[misc]
    """Shows one immutable `Content`. A file is drawn by a fresh panel with the same content."""

    def __init__(self) -> None:
        super().__init__()
        self.content: Content | None = None
        self.look = ExportSettings()

    def show_content(self, content: Content) -> None:
        self.content = content
        self.arrange()
        if scene := self.scene():
            scene.prepareForPaint()  # or else plots rescale while they are painted, and are painted twice
        self.update()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        if self.content is not None:
            self.arrange()

    def arrange(self) -> None:
        """Called when the content or the size has changed."""

    def height_for(self, width_px: float) -> float:
        """In a file."""
        return max(0.42 * width_px, 230)

    def corners(self) -> list[QPointF]:
        """The top left of each part that takes a letter, in the order of reading."""
        plots = [each for each in self.childItems() if isinstance(each, pg.PlotItem) and each.isVisible()]
        return [plot.pos() - QPointF(0, self.title_px()) for plot in plots]

    def title_px(self) -> float:
        """The room above each plot that holds its title."""
        return 0

    def pick(self, point: QPointF) -> Any:
        """What a click here stands for, or None."""

    def table(self) -> Table:
        raise NotImplementedError


class Canvas[Content](pg.GraphicsView):  # type: ignore[misc]
    def __init__(self, panel: Panel[Content]) -> None:
        super().__init__(background=themed(PAPER))
        self.panel = panel
        self.setCentralItem(panel)


def draw_text(
    painter: QPainter,
    rect: QRectF,
    text: str,
    align: Qt.AlignmentFlag = Align.AlignCenter,
    colour: str = INK,
    size_px: int = 12,
    is_bold: bool = False,
) -> None:
    """One line. If it does not fit it is made smaller, and then shortened."""
    while size_px > _LEAST_TEXT_PX and text_width(text, size_px, is_bold) > rect.width() + 1:
        size_px -= 1
    painter.setFont(font(size_px, is_bold))
    painter.setPen(QColor(themed(colour)))
    if text_width(text, size_px, is_bold) > rect.width() + 1:
        text = QFontMetricsF(painter.font()).elidedText(text, Qt.TextElideMode.ElideRight, rect.width() + 1)
    painter.drawText(rect, align.value | _ONE_LINE, text)


@lru_cache(512)
def text_width(text: str, size_px: int = 12, is_bold: bool = False) -> float:
    return QFontMetricsF(font(size_px, is_bold)).horizontalAdvance(text)


@lru_cache(64)
def paragraph_height(text: str, width_px: float) -> float:
    return QFontMetricsF(font(11)).boundingRect(QRectF(0, 0, width_px, 0), Qt.TextFlag.TextWordWrap, text).height()


def draw_paragraph(painter: QPainter, rect: QRectF, text: str, align: Qt.AlignmentFlag = Align.AlignCenter) -> None:
    painter.setFont(font(11))
    painter.setPen(QColor(themed(MUTED)))
    painter.drawText(rect, align | Qt.TextFlag.TextWordWrap, text)


def draw_upright_text(
    painter: QPainter, rect: QRectF, text: str, colour: str = INK, size_px: int = 12, is_bold: bool = False
) -> None:
    painter.save()
    painter.translate(rect.center())
    painter.rotate(-90)
    turned = QRectF(-rect.height() / 2, -rect.width() / 2, rect.height(), rect.width())
    draw_text(painter, turned, text, Align.AlignCenter, colour, size_px, is_bold)
    painter.restore()


def draw_dot(painter: QPainter, centre: QPointF, colour: str, radius_px: float = 4) -> None:
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(themed(colour)))
    painter.drawEllipse(centre, radius_px, radius_px)
    painter.restore()


def draw_name(painter: QPainter, rect: QRectF, text: str, colour: str) -> None:
    """Centred, after a dot of its colour."""
    width = min(text_width(text, is_bold=True), rect.width() - 14)
    left = rect.center().x() - (width + 13) / 2
    draw_dot(painter, QPointF(left + 4, rect.center().y()), colour)
    draw_text(painter, QRectF(left + 13, rect.top(), width, rect.height()), text, Align.AlignLeft, is_bold=True)


def key_places(entries: Sequence[tuple[str, str]], width_px: float) -> list[QRectF]:
    """A legend of (text, colour) that flows over as many lines as it needs."""
    places, left, top = [], 0.0, 0.0
    for text, _ in entries:
        needed = min(text_width(text, 11) + 14, width_px)
        if left + needed > width_px:
            left, top = 0, top + LINE_PX
        places.append(QRectF(left, top, needed, LINE_PX))
        left += needed + 14
    return places


def key_height(entries: Sequence[tuple[str, str]], width_px: float) -> float:
    return key_places(entries, width_px)[-1].bottom() if entries else 0


def draw_key(painter: QPainter, rect: QRectF, entries: Sequence[tuple[str, str]]) -> None:
    for (text, colour), place in zip(entries, key_places(entries, rect.width()), strict=True):
        place.translate(rect.topLeft())
        draw_dot(painter, QPointF(place.left() + 4, place.center().y()), colour)
        draw_text(painter, place.adjusted(13, 0, 0, 0), text, Align.AlignLeft, size_px=11)


def coloured(values: NDArray[Any], levels: tuple[float, float], colour_map: str, is_overlay: bool = False) -> QImage:
    """NaN is drawn as the lowest level. An overlay is clear there, and more solid the higher it is."""
    steps = np.fmax((values - levels[0]) * (255 / (levels[1] - levels[0])) + 0.5, 0).clip(max=255).astype(np.uint8)
    table = colour_table(colour_map) & _OPACITIES if is_overlay else colour_table(colour_map)
    pixels, kind = (
        np.ascontiguousarray(table.take(steps)),
        QImage.Format.Format_ARGB32 if is_overlay else QImage.Format.Format_RGB32,
    )
    return QImage(pixels.data, pixels.shape[1], len(pixels), 4 * pixels.shape[1], kind).copy()


@cache
def _colour_strip(colour_map: str) -> QImage:
    return coloured(np.linspace(1, 0, 256)[:, None], (0, 1), colour_map)


def draw_frame(painter: QPainter, rect: QRectF) -> None:
    painter.setPen(QPen(QColor(themed(RULE)), 1))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRect(rect)


def even_grid(count: int, most_columns: float) -> tuple[int, int]:
    """The fewest rows that hold so many, and the fewest columns that they then need."""
    rows = math.ceil(max(count, 1) / max(int(most_columns), 1))
    return rows, math.ceil(max(count, 1) / rows)


def round_step(least: float) -> float:
    """The first of 1, 2 and 5 times a power of ten that is at least this."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def draw_scale_bar(painter: QPainter, rect: QRectF, width_mm: float, colour: str) -> None:
    length_mm, start = round_step(width_mm / 12), rect.bottomLeft() + QPointF(6, -6)
    painter.setPen(QPen(QColor(themed(colour)), 2, c=Qt.PenCapStyle.FlatCap))
    painter.drawLine(start, start + QPointF(length_mm / width_mm * rect.width(), 0))
    place = QRectF(start.x(), start.y() - 15, 60, 12)
    draw_text(painter, place, f"{number(length_mm)} mm", Align.AlignLeft, colour, 10)


def draw_colour_bar(painter: QPainter, rect: QRectF, levels: tuple[float, float], colour_map: str, title: str) -> None:
    """The bar at the left of `rect`, then its ticks, then its title."""
    bar = QRectF(rect.left(), rect.top(), COLOUR_BAR_WIDTH_PX, rect.height())
    painter.drawImage(bar, _colour_strip(colour_map))
    draw_frame(painter, bar)
    exponent = math.floor(math.log10(max(map(abs, levels))))
    exponent *= not -2 <= exponent <= 3
    low, high = (level / 10.0**exponent for level in levels)
    title = f"10{str(exponent).translate(_SUPERSCRIPTS)} {title}" if exponent else title
    step, widest = round_step((high - low) / max(min(rect.height() / 28, 6), 2)), 0.0
    for count in range(math.ceil(low / step), math.floor(high / step) + 1):
        y, text = bar.bottom() - (count * step - low) / (high - low) * bar.height(), number(count * step, 4)
        painter.setPen(QColor(themed(MUTED)))
        painter.drawLine(QPointF(bar.right(), y), QPointF(bar.right() + 3, y))
        y = min(max(y, bar.top() + 5), bar.bottom() - 5)
        draw_text(painter, QRectF(bar.right() + 5, y - 7, 70, 14), text, Align.AlignLeft, size_px=11)
        widest = max(widest, text_width(text, 11))
    left = min(bar.right() + 9 + widest, rect.right() - 14)
    draw_upright_text(painter, QRectF(left, rect.top() - 4, 14, rect.height() + 8), title, MUTED, 11)


class _Axis(pg.AxisItem):  # type: ignore[misc]
    def updateAutoSIPrefix(self) -> None:
        """We use none, and pyqtgraph would lay the title out again at each change of range."""

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        """All in one notation."""
        ticks, largest = [value * (abs(value) > 1e-6 * spacing) for value in values], max(map(abs, self.range))
        if 1e-3 <= largest < 1e6:
            return [number(tick, 4) for tick in ticks]
        exponent = math.floor(math.log10(largest or 1))
        return [f"{number(tick / 10.0**exponent)}e{number(exponent)}" if tick else "0" for tick in ticks]


def plain_plot(parent: Panel[Any], x_title: str, y_title: str | None) -> Any:
    """A plot without pyqtgraph's menus and buttons. Its titles are HTML, so they must be our own words."""
    pen = pg.mkPen(themed(MUTED), cosmetic=False)
    axes = {side: _Axis(side, pen=pen, textPen=themed(INK)) for side in ("left", "bottom")}
    plot = pg.PlotItem(axisItems=axes, enableMenu=False)
    plot.setParentItem(parent)  # only now, or it would not notice a scene that the parent is in already
    plot.hideButtons()
    plot.setMouseEnabled(False, False)
    plot.disableAutoRange()
    for axis, title in zip(axes.values(), (y_title, x_title), strict=True):
        axis.enableAutoSIPrefix(False)
        axis.setStyle(tickFont=font(11), tickLength=3, maxTickLevel=0, tickAlpha=255, hideOverlappingLabels=False)
        axis.setTickDensity(1.4)
        axis.label.setFont(font(11))
        axis.setLabel(title)
    axes["left"].setWidth(62 if y_title else 4)
    axes["left"].setStyle(showValues=bool(y_title))
    axes["bottom"].setHeight(33)
    return plot


def set_title(plot: Any, side: str, title: str) -> None:
    axis = plot.getAxis(side)
    if axis.labelText != title:
        axis.setLabel(title)
        axis.resizeEvent()  # centres it


class _Curve(pg.PlotCurveItem):  # type: ignore[misc]
    def paint(self, painter: QPainter, *others: Any) -> None:
        """Its pen is in the device's pixels, and would be a hair on a fine screen or in print."""
        pen = self.opts["pen"]
        self.opts["pen"] = wider = QPen(pen)
        wider.setWidthF(pen.widthF() * painter.device().devicePixelRatioF())
        super().paint(painter, *others)
        self.opts["pen"] = pen


def curves(plot: Any, count: int) -> list[Any]:
    """Exactly `count` curves, reused from one update to the next."""
    present = [item for item in plot.items if isinstance(item, pg.PlotCurveItem)]
    for extra in present[count:]:
        plot.removeItem(extra)
    while len(present) < count:
        present.append(_Curve(antialias=True))
        plot.addItem(present[-1])
    return present[:count]


def tinted(colour: str, alpha: int) -> QColor:
    tint = QColor(themed(colour))
    tint.setAlpha(alpha)
    return tint
