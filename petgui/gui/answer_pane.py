"""A clinical answer under its images: the verdict, the numbers, the charts, and its ways out."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QWidget

from petgui import api
from petgui.figures.clinical_text import Said, said
from petgui.figures.table_text import TEXT_TYPES
from petgui.gui import file_dialogs
from petgui.gui.card import Card
from petgui.gui.pages import TableList, menu_button, scrolling
from petgui.gui.session import Session
from petgui.gui.theme import Box, button, column, label, row
from petgui.study.results import TITLES, Answer, store_result


class AnswerPane(QWidget):
    """`complete` may be replaced by what gives the answer with its pictures. It runs off the GUI thread."""

    def __init__(
        self, session: Session, *cards: Card[object] | QWidget, more: Mapping[str, Callable[[], object]] | None = None
    ) -> None:
        super().__init__()
        self._session = session
        self.answer: Answer | None = None
        self.complete: Callable[[], Answer] | None = None
        self._words: Said | None = None
        self._is_stored = False
        self.headline, self.notes = label(role="heading", wraps=True), label(role="caution", wraps=True)
        self.headline.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.tables = TableList(session)
        self.report_button = button(
            "Save report…", partial(self.save, {".pdf": "One page of PDF"}), "primary", "One page of PDF"
        )
        tables = {ending: title for ending, (title, _) in TEXT_TYPES.items()}
        entries: dict[str, Callable[[], object]] = {
            "Save the numbers…": partial(self.save, tables),
            "Copy the methods paragraph": self._copy_methods,
        }
        self.buttons = row(menu_button("More…", entries | dict(more or {})), self.report_button)
        self.words = column(self.headline, self.notes, margin=11, spacing=5)
        self.setLayout(column(scrolling(Box("card", self.words), self.tables, *cards, None)))

    def show_answer(self, answer: Answer | None, waiting: str = "", is_stored: bool = False) -> None:
        """Or what it is waiting for."""
        self.answer, self._words, self._is_stored = answer, said(answer) if answer else None, is_stored
        words = self._words
        self.headline.setText("\n".join(words.headlines) if words else waiting)
        self.notes.setText("\n".join(words.notes) if words else "")
        self.notes.setVisible(bool(self.notes.text()))
        self.tables.show_tables(words.tables if words else [])
        self.report_button.setEnabled(bool(answer))

    def _copy_methods(self) -> None:
        if self._words:
            QApplication.clipboard().setText(self._words.methods)

    def save(self, file_types: Mapping[str, str]) -> None:
        """What is reported is kept in the study too."""
        session, answer, complete, is_stored = self._session, self.answer, self.complete, self._is_stored
        if not (answer and (output := file_dialogs.ask_output(self, "Save", TITLES[answer.kind], file_types))):
            return

        def write(whole: Answer) -> None:
            if (
                session.attempt(lambda: api.save_answer(whole, output[0], overwrite=output[1]))
                and ".pdf" in file_types
                and not is_stored
            ):
                session.attempt(lambda: store_result(session.ensure_study(), whole))

        session.reading.add("Saving", lambda progress: complete() if complete else answer, write)
