"""Parts that the tabs of results share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QBoxLayout, QMenu, QPushButton, QScrollArea, QStackedWidget, QWidget

from petgui.figures.charts import ChartsPanel
from petgui.figures.panel import Canvas, Panel
from petgui.figures.tables import ResultTable
from petgui.gui.card import Card
from petgui.gui.session import Session
from petgui.gui.table_card import TableCard
from petgui.gui.theme import Box, Chips, button, column, configured, label, row

Choice = tuple[str, str, Callable[[], object]]  # a button, what it is for, and what it does


class PickingCanvas[Content](Canvas[Content]):
    picked = Signal(object)

    def __init__(self, panel: Panel[Content]) -> None:
        super().__init__(panel)
        self.setMouseTracking(True)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        is_on = self.panel.pick(event.position()) is not None
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if is_on else Qt.CursorShape.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (pick := self.panel.pick(event.position())) is not None:
            self.picked.emit(pick)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """In a chart, the left and right arrows ring a point, and Enter picks it."""
        if not (isinstance(panel := self.panel, ChartsPanel) and panel.content and (places := panel.places())):
            event.ignore()
            return
        picks, chosen = [pick for _, pick in places], panel.content.chosen
        if step := {Qt.Key.Key_Left.value: -1, Qt.Key.Key_Right.value: 1}.get(event.key()):
            number = picks.index(chosen) + step if chosen in picks else 0
            panel.show_content(replace(panel.content, chosen=picks[number % len(picks)]))
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and chosen in picks:
            self.picked.emit(chosen)
        else:
            event.ignore()


def card_of(session: Session, title: str, panel: Panel[Any], height_px: int = 0) -> Card[Any]:
    return configured(Card(session, title, PickingCanvas(panel)), minimumHeight=height_px)


def scrolling(*parts: QWidget | QBoxLayout | None) -> QScrollArea:
    area = configured(
        QScrollArea(), widgetResizable=True, horizontalScrollBarPolicy=Qt.ScrollBarPolicy.ScrollBarAsNeeded
    )
    area.setWidget(Box("backdrop", column(*parts, spacing=8)))
    return area


class TableList(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._layout = session, column(spacing=8)
        self.cards: list[TableCard] = []
        self.setLayout(self._layout)

    def show_tables(self, tables: Sequence[ResultTable]) -> None:
        for table in tables[len(self.cards) :]:
            self.cards.append(TableCard(self._session, table))
            self._layout.addWidget(self.cards[-1])
        for card, table in zip(self.cards, tables, strict=False):
            card.show_table(table)
        for number, card in enumerate(self.cards):
            card.setVisible(number < len(tables))


class Pages(QStackedWidget):
    """With chips that choose among them."""

    def __init__(self, pages: Mapping[str, QWidget], tip: str) -> None:
        super().__init__()
        self._pages, self.chips = pages, Chips({title: title for title in pages}, tip)
        for page in pages.values():
            self.addWidget(page)
        self.chips.clicked.connect(self.show_page)
        self.show_page(next(iter(pages)))

    def show_page(self, title: str) -> None:
        self.chips.show_checked([title])
        self.setCurrentWidget(self._pages[title])


def menu_button(text: str, entries: Mapping[str, Callable[[], object]], role: str = "") -> QPushButton:
    made = button(text, lambda: menu.popup(made.mapToGlobal(made.rect().bottomLeft())), role)
    menu = QMenu(made)
    for title, act in entries.items():
        menu.addAction(title, act)
    return made


def welcome(title: str, text: str, choices: Sequence[Choice]) -> Box:
    """What an empty tab offers: each choice is a button, and what it is for."""
    rows = [
        row(
            configured(button(name, act, "" if number else "primary"), minimumWidth=230, maximumWidth=230),
            label(words, "muted", wraps=True),
            spacing=14,
        )
        for number, (name, words, act) in enumerate(choices)
    ]
    card = Box("card", column(label(title, "heading"), label(text, wraps=True), *rows, margin=24, spacing=14))
    card.setFixedWidth(720)
    return Box("backdrop", column(None, row(None, card, None), None, None))
