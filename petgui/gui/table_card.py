"""One table in the window, with its ways out: Word, Excel and files."""

from collections.abc import Sequence

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from petgui.figures.colours import themed
from petgui.figures.export import file_types, save_panel
from petgui.figures.table_text import as_html, as_rows, html_grid
from petgui.figures.tables import ResultTable
from petgui.figures.tables_panel import TablesPanel
from petgui.formats.table import as_csv
from petgui.formats.writing import check_outputs
from petgui.gui import file_dialogs
from petgui.gui.export_dialog import made_by, usual_export
from petgui.gui.session import Session
from petgui.gui.theme import Box, button, column, label, row


def copy_tables(tables: Sequence[ResultTable]) -> None:
    """Word and Excel paste the HTML as a table. Other programs get columns with tabs."""
    content = QMimeData()
    content.setHtml(as_html(tables))
    content.setText(as_csv(as_rows(tables), "\t"))
    QApplication.clipboard().setMimeData(content)


def ask_and_save_tables(session: Session, parent: QWidget, tables: Sequence[ResultTable]) -> None:
    stem = tables[0].key if len(tables) == 1 else "tables"
    if output := file_dialogs.ask_output(parent, "Save tables", stem, file_types(TablesPanel)):

        def save() -> None:
            check_outputs([output[0]], [], output[1])
            save_panel(TablesPanel, tables, output[0], usual_export(), made_by(parent))

        session.attempt(save)


class TableCard(Box):
    def __init__(self, session: Session, table: ResultTable) -> None:
        super().__init__("card")
        self.table = table
        self._title, self._meaning = label(role="heading"), label(wraps=True)
        self._grid, self._footnote = QLabel(textFormat=Qt.TextFormat.RichText), label(role="muted", wraps=True)
        self._grid.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        copy = button("Copy", lambda: copy_tables([self.table]), "link", "Copy for Word or Excel")
        save = button(
            "Save…", lambda: ask_and_save_tables(session, self, [self.table]), "link", "As CSV, LaTeX or a picture"
        )
        self.setLayout(
            column(row(self._title, None, copy, save), self._meaning, self._grid, self._footnote, margin=11, spacing=6)
        )
        self.show_table(table)

    def show_table(self, table: ResultTable) -> None:
        self.table = table
        self._title.setText(table.title)
        self._meaning.setText(table.meaning)
        self._grid.setText(html_grid(table, themed))
        self._footnote.setText(table.footnote)
        for text in (self._meaning, self._footnote):
            text.setVisible(bool(text.text()))
