"""Reader studies: designing one, reading it, and the statistics of its ratings or of imported ones."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QProgressBar, QStackedWidget, QWidget

from petgui import api
from petgui.figures import detectability as drawn
from petgui.figures.charts import Charts, ChartsPanel
from petgui.figures.observer_tables import training_table
from petgui.figures.tables import ResultTable
from petgui.formats.ratings import RATINGS_TYPES
from petgui.gui import dialogs, file_dialogs
from petgui.gui.form import choice_box, show_choices
from petgui.gui.jobs import explain
from petgui.gui.pages import TableList, card_of, menu_button, scrolling, welcome
from petgui.gui.reading_window import ReadingWindow
from petgui.gui.session import Session
from petgui.gui.sweeps import Sweeps
from petgui.gui.theme import Banner, Box, button, column, configured, label, row
from petgui.model.errors import InputError
from petgui.study.booklet import ENDING, Booklet
from petgui.study.folder import Study, unused_name
from petgui.study.reader_study import ReaderStudy, point_text

_IMPORTED = "\n"  # the key of imported ratings; no label can be this


@dataclass(eq=False)
class _Shown:
    labels: list[str]
    readers: ReaderStudy | None = None
    done: list[tuple[str, int, int]] = field(default_factory=list)  # each reader's name, answers and images
    charts: dict[str, Charts] = field(default_factory=dict)
    tables: list[ResultTable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _load(study: Study, chosen: str | None, imported: Path | None, settings: api.AnalysisSettings) -> _Shown:
    studies = {each.label: each for each in ReaderStudy.all_in(study)}
    shown = _Shown(list(studies))
    if studies and not (imported and chosen == _IMPORTED):
        shown.readers = studies.get(chosen or "", next(reversed(studies.values())))
        shown.done = [
            (each.contents.reader, len(each.answers()), len(each.contents.pages)) for each in shown.readers.booklets()
        ]
    readers = shown.readers
    try:
        if (
            source := (study if any(given == wanted for _, given, wanted in shown.done) else None)
            if readers
            else imported
        ):
            found = api.analyze_readers(source, settings, readers.label if readers else None)
            shown.tables, shown.notes = found.tables, found.analysis.notes
            shown.charts = {"curves": drawn.readers_curves(found.analysis)}
            if readers and not settings.ignore_location:
                shown.charts["radius"] = drawn.readers_by_radius(readers, readers.collected())
                shown.charts["model"] = drawn.readers_and_model(readers, found.analysis)
    except InputError as error:
        shown.notes = [explain(error) + " Analysis… has the method." * ("U-statistics" in str(error))]
    shown.tables += [training_table(readers)] if readers else []
    return shown


class ReadersTab(QWidget):
    changed = Signal()
    wanted = Signal()

    def __init__(self, session: Session, sweeps: Sweeps) -> None:
        super().__init__()
        self._session, self._sweeps, self.shown = session, sweeps, _Shown([])
        self._chosen: str | None = None
        self._imported: Path | None = None
        self._settings, self._loading = api.AnalysisSettings(), session.new_lane(self._take)
        self.reading: ReadingWindow | None = None
        self.names = choice_box({}, "The reader study that is shown")
        self.names.setMinimumContentsLength(18)
        self.names.activated.connect(lambda: self._choose(self.names.currentData()))
        self.design_words, self._people, self.notes = label(role="muted", wraps=True), QWidget(), Banner("note")
        self._people_layout = column(label("Readers", "heading"), self.design_words, self._people, margin=11)
        self._people_card, self.tables = Box("card", self._people_layout), TableList(session)
        self.cards = {
            "curves": card_of(session, "Curves", ChartsPanel(), 320),
            "radius": card_of(session, "By radius", ChartsPanel(), 320),
            "model": card_of(session, "Beside the model observer", ChartsPanel(), 320),
        }
        starts = [
            ("Design a reader study…", "From the sweep in the Detectability tab: blinded, with training.", self.design),
            ("Analyse my ratings…", "ROC or LROC ratings, in a CSV table or an iMRMC file.", self.ask_for_ratings),
            ("Read a handed-out study…", "Open the folder that you were given.", self.ask_for_booklet),
        ]
        self._own = [
            button("Merge answers…", self.merge, tip="Take back a folder that was handed out"),
            button("Delete", self.delete, tip="Delete this reader study, unless it has answers"),
        ]
        bar = row(
            self.names,
            None,
            menu_button("New…", {name: act for name, _, act in starts}),
            *self._own,
            button("Export ratings…", self.export, tip="For iMRMC, RJafroc or a spreadsheet"),
            button("Analysis…", self.ask_for_analysis, tip="The method, and the size of a planned study"),
        )
        curves, radius, model = self.cards.values()
        working = column(
            bar, self.notes, scrolling(self._people_card, row(curves, radius, spacing=8), model, self.tables, None)
        )
        working.setStretch(2, 1)
        text = (
            "People rate single slices and mark the likeliest lesion. The statistics take readers and cases as random."
        )
        self._stack = QStackedWidget()
        self._stack.addWidget(welcome("Do people agree with the model?", text, starts))
        self._stack.addWidget(Box("", working))
        self.setLayout(column(self._stack))
        session.study_changed.connect(self._start_anew)
        session.computing.changed.connect(self.reload)
        session.booklet_opened.connect(self.read)
        session.ratings_opened.connect(self.show_ratings)

    def _start_anew(self) -> None:
        self._imported = None
        self._take(_Shown([]))
        self._choose(None)

    def _choose(self, key: str | None) -> None:
        self._chosen = key
        self.reload()

    def show_study(self, key: str) -> None:
        self._choose(key)
        self.wanted.emit()

    def reload(self) -> None:
        if study := self._session.study:
            self._loading.request(partial(_load, study, self._chosen, self._imported, self._settings))

    def _take(self, shown: _Shown) -> None:
        self.shown, readers = shown, shown.readers
        self._stack.setCurrentIndex(bool(readers or self._imported))
        titles = {name: name for name in shown.labels} | ({_IMPORTED: self._imported.name} if self._imported else {})
        show_choices(self.names, titles, readers.label if readers else _IMPORTED)
        for each in (*self._own, self._people_card):
            each.setVisible(bool(readers))
        for key, card in self.cards.items():
            card.setVisible(key in shown.charts)
            card.panel.show_content(shown.charts.get(key, Charts()))
        self.tables.show_tables(shown.tables)
        self.notes.say("\n".join(shown.notes))
        if readers:
            self._show_readers(readers)
        self.changed.emit()

    def _show_readers(self, readers: ReaderStudy) -> None:
        record, grid = readers.record, QGridLayout()
        self.design_words.setText(
            f"{'; '.join(record.schemes)}. Each has {len(record.training)} images for training and {len(record.test)} "
            f"for the test. {record.dropped[0]} obvious and {record.dropped[1]} invisible lesion images were dropped."
        )
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setColumnStretch(1, 1)
        grid.setVerticalSpacing(2)
        self.read_buttons = []
        for line, (name, given, wanted) in enumerate(self.shown.done):
            read = button(
                "Read" if not given else "Resume" if given < wanted else "Finished",
                partial(self.read, readers.booklet(line + 1).folder),
                "link",
                "On this screen",
            )
            read.setEnabled(given < wanted)
            self.read_buttons.append(read)
            hand_out = button(
                "Hand out…",
                partial(self.hand_out, line + 1),
                "link",
                "A folder for another computer, without the truth",
            )
            bar = configured(QProgressBar(), maximum=wanted, value=given, textVisible=False)
            for place, part in enumerate((label(name), bar, label(f"{given} of {wanted}", "muted"), read, hand_out)):
                grid.addWidget(part, line, place)
        old, self._people = self._people, Box("", grid)
        self._people_layout.replaceWidget(old, self._people)
        old.hide()
        old.deleteLater()

    def design(self) -> None:
        if not (self._sweeps.shown and (result := self._sweeps.shown.result)):
            self._session.failed.emit(
                "A reader study takes its cases from a sweep. Run one in the Detectability tab first."
            )
            return
        best = ", ".join(point_text(result, point) for point in result.best_points())
        explanation = f"The design is frozen once it is made. The best settings of {result.sweep.label} are {best}."
        if settings := dialogs.ask_settings(self, "Design a reader study", api.DesignSettings, explanation=explanation):
            study, self._chosen = self._session.ensure_study(), unused_name("Reader study", self.shown.labels)
            design = partial(api.design_readers, study, self._chosen, settings, sweep=result.sweep.label)
            self._session.computing.add("Designing the reader study", lambda progress: design(progress=progress))

    def ask_for_booklet(self) -> None:
        for folder in file_dialogs.ask_folder(self, "A reader's folder"):
            self.read(folder)

    def read(self, folder: Path) -> None:
        def start() -> None:
            self.reading = ReadingWindow(Booklet(folder), self.window())
            self.reading.closed.connect(self.reload)
            self.reading.showFullScreen()
            self.reading.activateWindow()

        self._session.attempt(start)

    def hand_out(self, reader: int) -> None:
        readers = self.shown.readers
        if readers and (
            output := file_dialogs.ask_output(self, "Hand out", f"Reader {reader}", {ENDING: "A reader's folder"})
        ):
            self._session.reading.add("Handing out", lambda progress: readers.hand_out(reader, output[0]))

    def merge(self) -> None:
        session = self._session
        if folders := file_dialogs.ask_folder(self, "A reader's folder with answers"):
            merge = partial(api.merge_answers, session.ensure_study(), folders[0])
            session.attempt(lambda: session.noted.emit(f"{merge()} new answers were merged."))
            self.reload()

    def delete(self) -> None:
        if any(given for _, given, _ in self.shown.done):
            self._session.failed.emit(
                "This reader study has answers, which cannot be made again, so it is not deleted."
            )
        elif self.shown.readers:
            self._session.delete_item(self.shown.readers.folder, self.reload)

    def ask_for_ratings(self) -> None:
        for path in file_dialogs.ask_files(self, "Ratings")[:1]:
            self.show_ratings(path)

    def show_ratings(self, path: Path) -> None:
        if self._session.attempt(self._session.ensure_study):
            self._imported = path
            self.show_study(_IMPORTED)

    def ask_for_analysis(self) -> None:
        if settings := dialogs.ask_settings(self, "Analysis", api.AnalysisSettings, values=self._settings.model_dump()):
            self._settings = settings
            self.reload()

    def export(self) -> None:
        readers, types = self.shown.readers, {ending: title for ending, (title, _) in RATINGS_TYPES.items()}
        source = self._session.study if readers else self._imported
        if source and (output := file_dialogs.ask_output(self, "Export the ratings", "ratings", types)):
            self._session.attempt(
                lambda: api.export_ratings(source, output[0], readers.label if readers else None, overwrite=output[1])
            )
