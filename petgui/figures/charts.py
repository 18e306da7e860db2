"""Line, point and bar charts, several to a panel, under one key."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from petgui.figures import panel
from petgui.figures.colours import CURSOR, MUTED, themed
from petgui.figures.panel import Panel
from petgui.formats.table import Table

_TITLE_PX, _PICK_PX, _LEAST_CHART_PX = 20, 14, 250


@dataclass(frozen=True, eq=False)
class Line:
    name: str  # it is in the key unless it is empty
    colour: str
    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "dashed", "points", "joined", "bars", "band"] = "line"
    errors: ArrayLike | None = None  # to each side; a band's half height
    picks: Sequence[Any] = ()  # what a click on each point stands for
    bar_width: float = 0.36


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x_title: str  # the axes' titles must be our own words
    y_title: str
    lines: Sequence[Line]
    y_range: tuple[float, float] | None = None
    x_range: tuple[float, float] | None = None
    x_names: Mapping[float, str] = field(default_factory=dict)  # in place of numbers

    def ranges(self) -> list[tuple[float, float]]:
        found = []
        for given, parts in [
            (self.x_range, [np.ravel(line.x) for line in self.lines]),
            (
                self.y_range,
                [
                    np.add(line.y, side * np.asarray(0 if line.errors is None else line.errors))
                    for line in self.lines
                    for side in (-1, 1)
                ],
            ),
        ]:
            values = np.concatenate([[], *parts])
            low, high = (
                (float(end(values[np.isfinite(values)])) for end in (np.min, np.max))
                if np.isfinite(values).any()
                else (0, 1)
            )
            margin = 0.06 * (high - low) or 0.1 * abs(high) or 1
            found.append(given or (low - margin, high + margin))
        return found


@dataclass(frozen=True, eq=False)
class Charts:
    charts: Sequence[Chart] = ()
    caption: str = ""  # or why there are none
    chosen: Any = None  # the pick that is ringed

    def key(self) -> list[tuple[str, str]]:
        return list({line.name: line.colour for chart in self.charts for line in chart.lines if line.name}.items())


class ChartsPanel(Panel[Charts]):
    def __init__(self) -> None:
        super().__init__()
        self._plots: list[Any] = []

    def _grid(self, width_px: float) -> tuple[int, int]:
        return panel.even_grid(len(self.content.charts) if self.content else 1, width_px / _LEAST_CHART_PX)

    def title_px(self) -> float:
        return _TITLE_PX if self.content and any(chart.title for chart in self.content.charts) else 6

    def _margins_px(self, width_px: float) -> tuple[float, float]:
        assert self.content
        caption_px = panel.paragraph_height(self.content.caption, width_px - 16) + 6 if self.content.caption else 0
        return panel.key_height(self.content.key(), width_px - 24) + 4, caption_px

    def height_for(self, width_px: float) -> float:
        rows, columns = self._grid(width_px)
        return sum(self._margins_px(width_px)) + rows * min(
            max(0.62 * width_px / columns, 200), 330, max(850 / rows, 150)
        )

    def arrange(self) -> None:
        assert self.content
        charts, (rows, columns), (top, bottom) = (
            self.content.charts,
            self._grid(self.width()),
            self._margins_px(self.width()),
        )
        width, height = self.width() / columns, (self.height() - top - bottom) / rows
        self._plots += [panel.plain_plot(self, " ", " ") for _ in charts[len(self._plots) :]]
        for number, plot in enumerate(self._plots):
            plot.setVisible(number < len(charts))
        for number, (plot, chart) in enumerate(zip(self._plots, charts, strict=False)):
            (row, column), title_px = divmod(number, columns), self.title_px()
            plot.getAxis("left").setWidth(52)
            plot.setGeometry(
                QRectF(
                    column * width, top + row * height + title_px, width - 14, height - title_px - 2 - 6 * (rows > 1)
                )
            )
            panel.set_title(plot, "left", chart.y_title)
            panel.set_title(plot, "bottom", chart.x_title)
            plot.getAxis("bottom").setTicks([[(x, "") for x in chart.x_names]] if chart.x_names else None)
            x_range, y_range = chart.ranges()
            plot.setRange(xRange=x_range, yRange=y_range, padding=0)

    def _area(self, number: int) -> QRectF:
        area: QRectF = self.mapRectFromScene(self._plots[number].vb.sceneBoundingRect())
        return area

    def _pixels(self, number: int, x: ArrayLike, y: ArrayLike) -> tuple[Any, Any]:
        assert self.content
        area, ((left, right), (low, high)) = self._area(number), self.content.charts[number].ranges()
        return (
            area.left() + np.subtract(x, left) / (right - left) * area.width(),
            area.bottom() - np.subtract(y, low) / (high - low) * area.height(),
        )

    def places(self) -> list[tuple[QPointF, Any]]:
        """Of all that can be picked."""
        return [
            (QPointF(x, y), pick)
            for number, chart in enumerate(self.content.charts if self.content else ())
            for line in chart.lines
            for x, y, pick in zip(*self._pixels(number, line.x, line.y), line.picks, strict=False)
        ]

    def pick(self, point: QPointF) -> Any:
        near = [(math.dist(place.toTuple(), point.toTuple()), pick) for place, pick in self.places()]
        distance, pick = min(near, key=lambda pair: pair[0], default=(math.inf, None))
        return pick if distance < _PICK_PX else None

    def _draw_line(self, painter: QPainter, number: int, line: Line) -> None:
        (x, y), colour = self._pixels(number, line.x, line.y), QColor(themed(line.colour))
        errors = np.asarray(np.nan if line.errors is None else line.errors)
        lows, highs = (self._pixels(number, line.x, np.add(line.y, side * errors))[1] for side in (-1, 1))
        if line.style == "band":
            painter.fillPath(
                pg.arrayToQPath(np.r_[x, x[::-1]], np.r_[lows, highs[::-1]]), panel.tinted(line.colour, 55)
            )
            return
        if line.style == "bars":
            half = abs(float(np.diff(self._pixels(number, [0, line.bar_width], 0)[0])[0])) / 2
            for at, top in zip(x, y, strict=True):
                painter.fillRect(QRectF(at - half, top, 2 * half, self._area(number).bottom() - top), colour)
        elif line.style != "points":
            pen = QPen(colour, 1.5, Qt.PenStyle.DashLine if line.style == "dashed" else Qt.PenStyle.SolidLine)
            painter.strokePath(pg.arrayToQPath(np.asarray(x, float), np.asarray(y, float), connect="finite"), pen)
        for at, middle, low, high in zip(x, y, lows, highs, strict=True):
            if math.isfinite(low):
                painter.setPen(QPen(QColor(themed(MUTED)) if line.style == "bars" else colour, 1))
                for start, end in [((at, low), (at, high)), *(((at - 3, end), (at + 3, end)) for end in (low, high))]:
                    painter.drawLine(QPointF(*start), QPointF(*end))
            if line.style in ("points", "joined") and math.isfinite(middle):
                panel.draw_dot(painter, QPointF(at, middle), line.colour, 2.4 if len(x) > 8 else 3.2)

    def paint(self, painter: QPainter, *_: Any) -> None:
        content = self.content
        if not (content and content.charts):
            panel.draw_paragraph(painter, self.rect(), content.caption if content else "")
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        panel.draw_key(painter, QRectF(12, 2, self.width() - 24, 0), content.key())
        for number, chart in enumerate(content.charts):
            area = self._area(number)
            panel.draw_text(
                painter, QRectF(area.left(), area.top() - _TITLE_PX, area.width(), 16), chart.title, is_bold=True
            )
            room = area.width() / max(len(chart.x_names), 1) - 10
            for x, name in chart.x_names.items():
                place = QRectF(self._pixels(number, x, 0)[0] - room / 2, area.bottom() + 4, room, 14)
                for row, part in enumerate(name.split(maxsplit=int(panel.text_width(name, 11) > room))):
                    panel.draw_text(painter, place.translated(0, 13 * row), part, size_px=11)
            painter.save()
            painter.setClipRect(area.adjusted(-4, -4, 4, 0))
            for line in chart.lines:
                self._draw_line(painter, number, line)
            painter.restore()
        painter.setPen(QPen(QColor(CURSOR), 2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for point, pick in self.places() if content.chosen is not None else ():
            if pick == content.chosen:
                painter.drawEllipse(point, 6, 6)
        height = self._margins_px(self.width())[1]
        panel.draw_paragraph(painter, QRectF(8, self.height() - height, self.width() - 16, height), content.caption)

    def table(self) -> Table:
        rows: Table = [["chart", "line", "x_title", "x", "y_title", "y", "error"]]
        for chart in self.content.charts if self.content else ():
            for line in chart.lines:
                columns = np.broadcast_arrays(line.x, line.y, np.nan if line.errors is None else line.errors)
                rows += [
                    [chart.title, line.name, chart.x_title, chart.x_names.get(round(x), x), chart.y_title, y, error]
                    for x, y, error in np.array(columns, float).T.tolist()
                ]
        return rows
