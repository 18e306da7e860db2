"""Text and tables as a picture."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtGui import QAbstractTextDocumentLayout, QColor, QPainter, QPalette, QTextDocument

from petgui.figures.colours import INK, themed
from petgui.figures.panel import Panel
from petgui.figures.style import font
from petgui.figures.table_text import as_html, as_rows
from petgui.figures.tables import ResultTable
from petgui.formats.table import Table


class HtmlPanel[Content](Panel[Content]):
    def html(self) -> str:
        return str(self.content)

    def _document(self, width_px: float) -> tuple[QTextDocument, float]:
        """And the scale at which its widest table fits."""
        document = QTextDocument()
        document.setDefaultFont(font(12))
        document.setDefaultStyleSheet("b { font-weight: 600; }")  # the boldest that the typeface has
        document.setHtml(self.html())
        document.setTextWidth(width_px)
        document.setTextWidth(max(document.size().width(), width_px))
        return document, width_px / document.textWidth()

    def height_for(self, width_px: float) -> float:
        document, scale = self._document(width_px)
        return document.size().height() * scale

    def paint(self, painter: QPainter, *_: Any) -> None:
        document, scale = self._document(self.width())
        painter.scale(scale, scale)
        context = QAbstractTextDocumentLayout.PaintContext()
        context.palette.setColor(QPalette.ColorRole.Text, QColor(themed(INK)))
        document.documentLayout().draw(painter, context)


class TablesPanel(HtmlPanel[Sequence[ResultTable]]):
    def html(self) -> str:
        return as_html(self.content or (), themed)

    def table(self) -> Table:
        return as_rows(self.content or ())
