"""Which scheme, iteration and filter shows lesions best, as a model observer sees it."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QStackedWidget, QWidget

from petgui.figures import detectability as drawn
from petgui.figures.charts import Charts, ChartsPanel
from petgui.figures.gallery import Gallery, GalleryPanel, Tile
from petgui.figures.panel import Canvas
from petgui.gui.card import Card
from petgui.gui.form import choice_box, show_choices
from petgui.gui.lesion_editor import LesionEditor
from petgui.gui.pages import Choice, Pages, TableList, card_of, menu_button, scrolling, welcome
from petgui.gui.session import Session
from petgui.gui.sweeps import Sweeps
from petgui.gui.theme import Banner, Box, Chips, button, column, label, row
from petgui.study.scoring import Point, SweepResult

_KINDS = {"missed": "Missed", "found": "Found", "absent": "No lesion"}
_ROWS, _COLUMNS = 3, 4
_NOT_READ = "There are no results yet. Place the lesions, then press Run."


class CasesPage(QWidget):
    """The cases of one point of the sweep."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.point: Point | None = None
        self._result: SweepResult | None = None
        self._tiles: dict[str, list[Tile]] = {}
        self._kind, self._page = "missed", 0
        self._loading = session.new_lane(self._take)
        self.kinds, self.place = Chips(_KINDS, "The most suspicious come first"), label(role="muted")
        self.kinds.clicked.connect(partial(self._turn_to, 0))
        self.boxes = [choice_box({}, tip) for tip in ("Scheme", "Iteration", "Filter SD, in voxels")]
        for box in self.boxes:
            box.activated.connect(self._take_boxes)
        self.boxes[0].setMinimumContentsLength(16)
        steps = (
            button("Previous", lambda: self._turn_to(self._page - 1), "link"),
            button("Next", lambda: self._turn_to(self._page + 1), "link"),
        )
        self.card = Card(
            session, "Cases", Canvas(GalleryPanel()), *self.boxes, self.kinds, *steps, self.place, shows_title=False
        )
        self.setLayout(column(self.card))

    def _take_boxes(self) -> None:
        scheme, iteration, sd = (box.currentIndex() for box in self.boxes)
        self.show_point(self._result, (scheme, iteration, sd))

    def show_point(self, result: SweepResult | None, point: Point | None) -> None:
        self._result, self.point, self._tiles = result, point, {}
        if not (result and point):
            self.card.panel.show_content(Gallery(caption=_NOT_READ))
            return
        record = result.sweep.record
        names = (
            result.titles,
            [f"{n} it." if n else "As given" for n in record.iterations],
            [f"SD {sd:g}" for sd in record.filters_sd_voxels],
        )
        for box, titles, at in zip(self.boxes, names, point, strict=True):
            show_choices(box, {str(n): title for n, title in enumerate(titles)}, str(at))
        self._loading.request(lambda: (result, point, drawn.case_tiles(result, point)))

    def _take(self, found: tuple[SweepResult, Point, dict[str, list[Tile]]]) -> None:
        if found[:2] == (self._result, self.point):
            self._tiles = found[2]
            self._turn_to(0, self._kind if self._tiles[self._kind] else "found")

    def _turn_to(self, page: int, kind: str | None = None) -> None:
        if not (self._result and self.point and self._tiles):
            return
        self._kind, each = kind or self._kind, _ROWS * _COLUMNS
        tiles = self._tiles[self._kind]
        self._page = min(max(page, 0), max(len(tiles) - 1, 0) // each)
        shown = tiles[self._page * each :][:each]
        self.kinds.show_checked([self._kind])
        self.place.setText(f"{self._page * each + bool(shown)} to {self._page * each + len(shown)} of {len(tiles)}")
        self.card.panel.show_content(drawn.case_page(self._result, self.point, shown, _COLUMNS))


class DetectabilityTab(QWidget):
    def __init__(self, session: Session, sweeps: Sweeps) -> None:
        super().__init__()
        self._session, self._sweeps = session, sweeps
        self._result: SweepResult | None = None
        self._drawing = session.new_lane(self._take_pictures)
        self.editor, self.cases, self.tables = LesionEditor(session, sweeps), CasesPage(session), TableList(session)
        self.cards = {
            "heat": card_of(session, "Every setting (click one for its cases)", GalleryPanel(), 270),
            "filters": card_of(session, "By filter and iteration", ChartsPanel(), 330),
            "iterations": card_of(session, "By iteration", ChartsPanel(), 330),
            "radius": card_of(session, "By radius", ChartsPanel(), 330),
            "curves": card_of(session, "Curves", ChartsPanel(), 330),
            "examples": card_of(session, "The same lesions by each scheme", GalleryPanel(), 600),
            "projections": card_of(session, "Where the lesions lie", GalleryPanel(), 600),
        }
        for card in self.cards.values():
            card.canvas.picked.connect(self.show_cases)
        heat, filters, iterations, radius, curves, *pictures = self.cards.values()
        pages = {
            "Lesions": self.editor,
            "Results": scrolling(heat, filters, row(iterations, radius, curves, spacing=8)),
            "Cases": self.cases,
            "Pictures": scrolling(*pictures),
            "Tables": scrolling(self.tables, None),
        }
        self.pages, self.notes = Pages(pages, "What is shown of the sweep"), Banner("note")
        self.names = choice_box({}, "The sweep that is shown")
        self.names.setMinimumContentsLength(16)
        self.names.activated.connect(lambda: sweeps.choose(self.names.currentData()))
        starts: list[Choice] = [
            (
                "Insert lesions into my scans…",
                "Click or scatter lesions into the ticked, lesion-free raw data.",
                sweeps.start_inserted,
            ),
            (
                "My scans hold real lesions…",
                "Tick raw scans with and without lesions, then mark the centres.",
                sweeps.start_physical,
            ),
            (
                "Import with a truth table…",
                "Images reconstructed elsewhere, or raw scans, listed in a CSV file.",
                sweeps.import_table,
            ),
            (
                "Example, quick (3 min)",
                "The whole-body phantom of Kadrmas et al. (2009), in one bed.",
                partial(sweeps.open_paper, True),
            ),
            (
                "Example, full (45 min, 5 GB)",
                "That paper's whole study: 12 scans and 183,040 images.",
                partial(sweeps.open_paper, False),
            ),
        ]
        self.run_button = button("Run", sweeps.run, "primary", "Reconstruct what is missing, and read every image")
        self._observer = button("Observer…", sweeps.ask_for_observer, tip="Read the images with another model observer")
        self._delete = button("Delete", sweeps.delete, tip="Delete this sweep; Edit, Undo brings it back")
        new = menu_button("New…", {name: act for name, _, act in starts})
        bar = row(self.names, self.pages.chips, None, new, self._delete, self._observer, self.run_button, spacing=8)
        working = column(bar, self.notes, self.pages)
        working.setStretch(2, 1)
        text = (
            "A model observer reads thousands of slices with and without a lesion, by every scheme, "
            "iteration and filter."
        )
        self._stack = QStackedWidget()
        self._stack.addWidget(welcome("Which reconstruction finds lesions best?", text, starts))
        self._stack.addWidget(Box("", working))
        self.setLayout(column(self._stack))
        sweeps.changed.connect(self.follow)

    def follow(self) -> None:
        shown, is_busy = self._sweeps.shown, bool(self._session.computing.jobs)
        self._stack.setCurrentIndex(bool(shown))
        if not shown:
            return
        result, was_read = shown.result, self._result is not None
        show_choices(self.names, {name: name for name in self._sweeps.labels}, shown.sweep.label)
        self.run_button.setEnabled(not (result or is_busy))
        for each in (self._observer, self._delete):
            each.setEnabled(not is_busy)
        self.notes.say(shown.problem or "\n".join(result.notes if result else shown.sweep.record.notes))
        self.editor.follow()
        self.tables.show_tables(shown.tables)
        if bool(result) != was_read:
            self.pages.show_page("Results" if result else "Lesions")
        self._result = result
        self.cases.show_point(result, max(result.best_points(), key=result.area) if result else None)
        self._draw()
        if result:
            self._drawing.request(lambda: (result, drawn.examples(result), drawn.projections(result.sweep)))

    def _take_pictures(self, found: tuple[SweepResult, Gallery, Gallery]) -> None:
        if found[0] is self._result:
            self.cards["examples"].panel.show_content(found[1])
            self.cards["projections"].panel.show_content(found[2])

    def _draw(self) -> None:
        result, point = self._result, self.cases.point
        contents: dict[str, Any] = {
            key: (Gallery if isinstance(card.panel, GalleryPanel) else Charts)(caption=_NOT_READ)
            for key, card in self.cards.items()
        }
        if result:
            contents = {"heat": drawn.heat_map(result, point), "filters": drawn.by_filter(result, point)}
            contents |= {
                "iterations": drawn.by_iteration(result, point),
                "radius": drawn.by_radius(result),
                "curves": drawn.curves(result),
            }
        for key, content in contents.items():
            self.cards[key].panel.show_content(content)

    def show_cases(self, point: Point) -> None:
        self.cases.show_point(self._result, point)
        self._draw()
        self.pages.show_page("Cases")
