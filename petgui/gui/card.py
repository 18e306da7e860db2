"""A panel in the window, with its title and its ways out: the clipboard and files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QMimeData
from PySide6.QtWidgets import QApplication, QMenu, QPushButton, QSizePolicy, QWidget

from petgui.figures.export import file_types, panel_image, save_panel
from petgui.figures.maps import MapsContent
from petgui.figures.panel import Canvas
from petgui.figures.settings import ExportSettings
from petgui.formats.table import as_csv
from petgui.formats.writing import check_outputs
from petgui.gui import dialogs, file_dialogs
from petgui.gui.session import Session
from petgui.gui.theme import Box, button, column, configured, label, row
from petgui.study import local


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
        settings = ExportSettings(**local.recall("export", {}))
        self._session.attempt(
            lambda: QApplication.clipboard().setImage(panel_image(type(self.panel), self._for_paper(), settings))
        )

    def copy_numbers(self) -> None:
        """With tabs, which spreadsheets paste into columns."""
        numbers = QMimeData()
        numbers.setText(as_csv(self.panel.table(), "\t"))
        QApplication.clipboard().setMimeData(numbers)

    def ask_and_save(self) -> None:
        explanation = (
            "A journal's column is about 85 mm wide, and its page 170 mm. Copied pictures use these values too."
        )
        settings = dialogs.ask_settings(
            self, "Save figure", ExportSettings, values=local.recall("export", {}), explanation=explanation
        )
        if settings and (
            output := file_dialogs.ask_output(self, "Save figure", self._title, file_types(type(self.panel)))
        ):
            local.remember("export", {}, lambda old: settings.model_dump())
            self._session.attempt(lambda: self.save(*output, settings))

    def save(self, path: Path, overwrite: bool, settings: ExportSettings) -> None:
        check_outputs([path], [], overwrite)
        save_panel(type(self.panel), self._for_paper(), path, settings)
