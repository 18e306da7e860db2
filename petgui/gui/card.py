"""A panel in the window, with its title and its ways out: the clipboard and files."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QMimeData
from PySide6.QtWidgets import QApplication, QMenu, QPushButton, QSizePolicy, QWidget

from petgui.figures.export import panel_image
from petgui.figures.maps_content import MapsContent
from petgui.figures.panel import Canvas
from petgui.formats.table import as_csv
from petgui.gui.export_dialog import ExportDialog, usual_export
from petgui.gui.session import Session
from petgui.gui.theme import Box, button, column, configured, label, row


class Card[Content](Box):
    def __init__(
        self, session: Session, title: str, canvas: Canvas[Content], *tools: QWidget, shows_title: bool = True
    ) -> None:
        super().__init__("card")
        self._session, self._title, self.canvas, self.panel = session, title, canvas, canvas.panel
        canvas.setMinimumSize(240, 150)
        canvas.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        canvas.setAccessibleName(title)
        copy, menu = configured(QPushButton("Copy"), objectName="link", toolTip="Copy to the clipboard"), QMenu(self)
        menu.addAction("Copy picture", self.copy_picture)
        menu.addAction("Copy numbers", self.copy_numbers)
        copy.clicked.connect(lambda: menu.popup(copy.mapToGlobal(copy.rect().bottomLeft())))
        save = button("Save…", self.ask_and_save, "link", "Save as PNG, SVG or PDF, or the numbers as CSV")
        header = row(*[label(title, "heading")] * shows_title, *tools, None, copy, save, spacing=8)
        header.setContentsMargins(4, 0, 0, 0)
        layout = column(header, canvas, margin=7, spacing=3)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def _for_paper(self) -> Any:
        content = self.panel.content
        return replace(content, shows_cursor=False) if isinstance(content, MapsContent) else content

    def copy_picture(self) -> None:
        settings = usual_export()
        self._session.attempt(
            lambda: QApplication.clipboard().setImage(panel_image(type(self.panel), self._for_paper(), settings))
        )

    def copy_numbers(self) -> None:
        """With tabs, which spreadsheets paste into columns."""
        numbers = QMimeData()
        numbers.setText(as_csv(self.panel.table(), "\t"))
        QApplication.clipboard().setMimeData(numbers)

    def ask_and_save(self) -> None:
        ExportDialog(self, self._session, self._title, type(self.panel), self._for_paper()).open()
