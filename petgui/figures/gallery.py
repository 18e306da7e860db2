"""Rows of small images under one colour bar, with marks on them. A heat map is one too."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from petgui.figures import panel
from petgui.figures.colours import REGION, on_image
from petgui.figures.panel import Align, Panel
from petgui.formats.table import Table

_GAP_PX, _ROW_TITLE_PX, _BAR_PX, _CAPTION_PX, _TICKS_PX = 5, 20, 66, 16, 34
_LEAST_HEAT_MAP_PX = 95


@dataclass(frozen=True)
class Mark:
    yx: tuple[float, float]  # in pixels of the image
    colour: str
    radius: float | None = None  # a circle of so many pixels across the image; None for a cross


@dataclass(frozen=True, eq=False)
class Tile:
    values: NDArray[Any]  # the first row is at the top
    caption: str = ""
    marks: Sequence[Mark] = ()
    pick: Any = None
    outline: NDArray[np.float64] | None = None  # ends of lines, as `outline.edges` gives them


@dataclass(frozen=True, eq=False)
class Gallery:
    """All tiles have one shape."""

    rows: Sequence[Sequence[Tile]] = ()
    levels: tuple[float, float] = (0, 1)
    units: str = ""
    caption: str = ""  # or why there are no rows
    row_titles: Sequence[str] = ()
    colour_map: str = "inverse-grey"
    pixel_mm: tuple[float, float] | None = None  # (down, across). None for a heat map, whose cells fill the room
    axes: tuple[tuple[str, Sequence[str]], tuple[str, Sequence[str]]] | None = (
        None  # a heat map's titles and ticks, y first
    )
    sides: str = ""  # the letters to the left and right of each image


def tile_point(rect: QRectF, shape: tuple[int, ...], yx: Sequence[float]) -> QPointF:
    return rect.topLeft() + QPointF((yx[1] + 0.5) * rect.width() / shape[1], (yx[0] + 0.5) * rect.height() / shape[0])


def tile_position(rect: QRectF, shape: tuple[int, ...], point: QPointF) -> tuple[float, float]:
    offset = point - rect.topLeft()
    return offset.y() / rect.height() * shape[0] - 0.5, offset.x() / rect.width() * shape[1] - 0.5


def draw_marks(
    painter: QPainter, rect: QRectF, shape: tuple[int, ...], marks: Sequence[Mark], size_px: float = 9
) -> None:
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for mark in marks:
        centre = tile_point(rect, shape, mark.yx)
        painter.setPen(QPen(QColor(mark.colour), size_px / 7))
        if mark.radius:
            painter.drawEllipse(centre, *[mark.radius * rect.width() / shape[1]] * 2)
        for direction in () if mark.radius else (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
            painter.drawLine(centre + direction * (size_px / 2.5), centre + direction * size_px)
    painter.restore()


class _Room(NamedTuple):
    rows: Sequence[Sequence[Tile]]
    columns: int
    across_px: float  # that is not for tiles
    down_px: float
    above_px: float  # each row
    aspect: float  # of a tile
    has_titles_above: bool


class GalleryPanel(Panel[Gallery]):
    def __init__(self) -> None:
        super().__init__()
        self.tiles: list[tuple[QRectF, Tile]] = []

    def corners(self) -> list[QPointF]:
        """A row with a title is one part."""
        is_by_row = self.content and self.content.row_titles
        return [rect.topLeft() for rect, _ in self.tiles if not is_by_row or rect.left() == self.tiles[0][0].left()]

    def _bar_px(self) -> int:
        return _BAR_PX * (not self.look.no_colour_bar)

    def _room(self, content: Gallery, width_px: float) -> _Room:
        """Heat maps that would be too narrow go on in another row. Titles too long for their rows stand above them."""
        rows, (down, across) = content.rows, content.rows[0][0].values.shape
        if content.axes:
            most = (width_px - _TICKS_PX - self._bar_px()) / _LEAST_HEAT_MAP_PX
            rows = list(batched(rows[0], panel.even_grid(len(rows[0]), most)[1], strict=False))
        aspect = down * content.pixel_mm[0] / (across * content.pixel_mm[1]) if content.pixel_mm else 0.9
        columns, longest = (
            max(map(len, rows)),
            max((panel.text_width(each, 9) for each in content.row_titles), default=0),
        )
        has_titles_above = longest > aspect * (width_px - _ROW_TITLE_PX - self._bar_px()) / columns
        captions = any(tile.caption for row in rows for tile in row) + has_titles_above
        above = _GAP_PX + _CAPTION_PX * (captions + bool(content.axes and len(rows) > 1))
        left = (
            _GAP_PX if has_titles_above else _ROW_TITLE_PX * bool(content.row_titles) + _TICKS_PX * bool(content.axes)
        )
        below = panel.paragraph_height(content.caption, width_px - 16) + 8 + _TICKS_PX * bool(content.axes)
        margins = left + self._bar_px() + _GAP_PX * columns, below + above * len(rows)
        return _Room(rows, columns, *margins, above, aspect, has_titles_above)

    def height_for(self, width_px: float) -> float:
        if not (self.content and self.content.rows):
            return 120
        room = self._room(self.content, width_px)
        return room.down_px + len(room.rows) * min(room.aspect * (width_px - room.across_px) / room.columns, 520)

    def arrange(self) -> None:
        content, self.tiles = self.content, []
        if not (content and content.rows):
            return
        rows, columns, across_px, down_px, above, aspect, _ = self._room(content, self.width())
        width, height = max((self.width() - across_px) / columns, 1), max((self.height() - down_px) / len(rows), 1)
        if content.pixel_mm:
            width, height = min(width, height / aspect), min(height, width * aspect)
        left = across_px - self._bar_px() - _GAP_PX * columns + (self.width() - across_px - columns * width) / 2
        top = above + (self.height() - down_px - len(rows) * height) / 2
        self.tiles = [
            (QRectF(left + column * (width + _GAP_PX), top + row * (height + above), width, height), tile)
            for row, tiles in enumerate(rows)
            for column, tile in enumerate(tiles)
        ]

    def pick(self, point: QPointF) -> Any:
        """A tile's own, and the row and column within it."""
        for rect, tile in self.tiles:
            if rect.contains(point) and tile.pick is not None:
                place = np.rint(tile_position(rect, tile.values.shape, point)).clip(
                    0, np.subtract(tile.values.shape, 1)
                )
                return tile.pick, *place.astype(int).tolist()
        return None

    def _draw_axes(self, painter: QPainter, content: Gallery, whole: QRectF) -> None:
        assert content.axes
        (y_title, y_ticks), (x_title, x_ticks) = content.axes
        for rect, tile in self.tiles:
            is_first, every = rect.left() == whole.left(), int(24 * len(x_ticks) // rect.width()) + 1
            for column, text in list(enumerate(x_ticks))[::every]:
                x = tile_point(rect, tile.values.shape, (0, column)).x()
                panel.draw_text(painter, QRectF(x - 20, rect.bottom() + 2, 40, 13), text, size_px=10)
            for row, text in list(enumerate(y_ticks if is_first else ()))[
                :: int(12 * len(y_ticks) // rect.height()) + 1
            ]:
                y = tile_point(rect, tile.values.shape, (row, 0)).y()
                panel.draw_text(painter, QRectF(rect.left() - 24, y - 6, 20, 12), text, Align.AlignRight, size_px=10)
        panel.draw_text(painter, QRectF(whole.left(), whole.bottom() + 17, whole.width(), 14), x_title, size_px=11)
        panel.draw_upright_text(
            painter, QRectF(whole.left() - _TICKS_PX, whole.top(), 13, whole.height()), y_title, size_px=11
        )

    def paint(self, painter: QPainter, *_: Any) -> None:
        content = self.content
        if not (content and self.tiles):
            panel.draw_paragraph(painter, self.rect(), content.caption if content else "")
            return
        whole, first, room = QRectF(), self.tiles[0][0], self._room(content, self.width())
        for rect, tile in self.tiles:
            painter.drawImage(rect, panel.coloured(tile.values, content.levels, content.colour_map))
            panel.draw_frame(painter, rect)
            draw_marks(painter, rect, tile.values.shape, tile.marks)
            painter.setPen(QPen(QColor(REGION), 1.2))
            for start, end in () if tile.outline is None else tile.outline.reshape(-1, 2, 2).tolist():
                painter.drawLine(*(tile_point(rect, tile.values.shape, each) for each in (start, end)))
            panel.draw_text(
                painter, QRectF(rect.left(), rect.top() - _CAPTION_PX, rect.width(), 14), tile.caption, size_px=11
            )
            whole |= rect
        for title, top in zip(content.row_titles, dict.fromkeys(rect.top() for rect, _ in self.tiles), strict=False):
            if room.has_titles_above:
                place = QRectF(whole.left(), top - room.above_px + _GAP_PX, whole.width(), 14)
                panel.draw_text(painter, place, title, Align.AlignLeft, size_px=11)
            else:
                place = QRectF(whole.left() - _ROW_TITLE_PX, top - 2, 16, first.height() + 4)
                panel.draw_upright_text(painter, place, title, size_px=11)
        if content.axes:
            self._draw_axes(painter, content, whole)
        ink = on_image(content.colour_map)
        for letter, side in zip(content.sides, (Align.AlignLeft, Align.AlignRight), strict=False):
            panel.draw_text(painter, first.adjusted(3, 0, -3, 0), letter, side, ink, 10, True)
        if content.pixel_mm and not self.look.no_scale_bar:
            rect, tile = self.tiles[-1]
            panel.draw_scale_bar(painter, rect, tile.values.shape[1] * content.pixel_mm[1], ink)
        bar = QRectF(whole.right() + _GAP_PX + 2, whole.top(), _BAR_PX - 2, min(whole.height(), 260))
        if self._bar_px():
            panel.draw_colour_bar(painter, bar, content.levels, content.colour_map, content.units)
        below = QRectF(8, whole.bottom() + 6 + _TICKS_PX * bool(content.axes), self.width() - 16, 200)
        panel.draw_paragraph(painter, below, content.caption, Align.AlignHCenter)

    def table(self) -> Table:
        content = self.content
        rows: Table = [["group", "image", "row", "column", "value"]]
        if not content:
            return rows
        for count, tiles in enumerate(content.rows):
            for tile in tiles:
                ticks = [ticks for _, ticks in content.axes] if content.axes else list(map(range, tile.values.shape))
                title = content.row_titles[count] if content.row_titles else ""
                rows += [
                    [title, tile.caption, ticks[0][y], ticks[1][x], float(v)]
                    for (y, x), v in np.ndenumerate(tile.values)
                ]
        return rows
