"""The ticked runs beside a reference: tables and figures that follow the region and the cursor."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QScrollArea, QStackedWidget, QWidget

from petgui.figures.beside_reference import CovariancesPanel, PdfsPanel, noise_beside_reference
from petgui.figures.convergence import convergence
from petgui.figures.layers import Layer
from petgui.figures.maps import MapsPanel
from petgui.figures.maps_content import MapsContent
from petgui.figures.panel import Canvas, Panel
from petgui.figures.tables import ResultTable, tables_of
from petgui.gui.card import Card
from petgui.gui.form import choice_box, show_choices
from petgui.gui.images_tab import GroupBox, split
from petgui.gui.map_canvas import MapCanvas, RegionTools
from petgui.gui.session import Session
from petgui.gui.table_card import TableCard, ask_and_save_tables, copy_tables
from petgui.gui.theme import Banner, Box, Chips, button, column, configured, label, row
from petgui.model.region import Region
from petgui.model.volume import Position
from petgui.study.comparison import Comparison
from petgui.study.comparison_settings import RegionSettings, compare_as_viewed
from petgui.study.view import USUAL_THRESHOLD_PERCENT, View

PAGES = {
    "tables": "Tables",
    "pdfs": "Distributions",
    "mean": "Mean images",
    "variance": "Variance images",
    "covariances": "Covariance",
}
_REST_PER_WORK = 8
_CARDS_AT_ONCE = 2  # laying out a table takes a while, and the window must not stall


@dataclass(frozen=True, eq=False)
class _Results:
    inputs: tuple[object, ...]  # from which the comparisons were made
    comparisons: list[Comparison]
    problems: list[str]
    page: str = "tables"
    content: Any = None
    took_s: float = 0


def _content(page: str, comparisons: Sequence[Comparison], view: View, cursor_mm: Position | None) -> Any:
    if page == "tables":
        return tables_of(comparisons)
    group = view.group_among([each.runs[0].record for each in comparisons])
    shown = next((each for each in comparisons if each.runs[0].record.role.group == group), None)
    if shown is None or cursor_mm is None:
        return None
    is_plot = page in ("pdfs", "covariances")
    return noise_beside_reference(shown, cursor_mm) if is_plot else convergence(shown, page, cursor_mm, view)


class TestsTab(QWidget):
    def __init__(self, session: Session, check_methods: Callable[[], None], edit_region: Callable[[], None]) -> None:
        super().__init__()
        self._session, self.page = session, "tables"
        self._results, self._asked = _Results((), [], []), tuple[object, ...]()
        self.tables: list[ResultTable] = []
        self.canvas, self.notes = MapCanvas(session), Banner("note")
        self.regions = choice_box({}, "Where the runs are compared")
        self.references = choice_box({}, "The run that the others are measured against")
        self.regions.setMinimumContentsLength(15)
        self._edit = button("Edit…", edit_region, "link", "Type the region's centre and size")
        self.pools, self.whole = (
            configured(QCheckBox(field.title or ""), toolTip=f"<p>{field.description}</p>")
            for field in map(RegionSettings.model_fields.__getitem__, ("pool_planes", "whole_planes"))
        )
        self.tools = RegionTools(self.canvas)
        strip = Card(session, "Region", self.canvas, self.tools, self.regions, self._edit)
        self.page_chips = Chips(PAGES, "Show this")
        self.cards: list[TableCard] = []
        self._card_list = column(spacing=8)
        scroll = configured(QScrollArea(), widgetResizable=True)
        scroll.setWidget(Box("backdrop", column(self._card_list, None)))
        panels: dict[str, Panel[Any]] = {
            "pdfs": PdfsPanel(),
            "mean": MapsPanel(),
            "variance": MapsPanel(),
            "covariances": CovariancesPanel(),
        }
        self.figures: dict[str, Card[Any]] = {
            key: Card(session, PAGES[key], Canvas(panel)) for key, panel in panels.items()
        }
        self._pages = QStackedWidget()
        for page in (scroll, *self.figures.values()):
            self._pages.addWidget(page)
        self._for_tables = [
            button("Copy all", lambda: copy_tables(self.tables), "link", "Copy every table for Word or Excel"),
            button("Save all…", lambda: ask_and_save_tables(session, self, self.tables), "link", "As CSV or LaTeX"),
        ]
        choices = row(label("Reference"), self.references, GroupBox(session), self.pools, self.whole, None, spacing=12)
        self.problem = label(role="problem", wraps=True)
        below = Box(layout=column(choices, row(self.page_chips, None, *self._for_tables), self.problem, self._pages))
        self._full = split(Qt.Orientation.Vertical, {strip: 3, below: 7})
        hint = label(
            "Tick two or more runs on the left, and they are compared here. Or let petgui simulate a gold standard "
            "from your scan, and try each method against it.",
            "muted",
            wraps=True,
        )
        hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        offer = row(None, button("Check the methods on my data…", check_methods, "primary"), None)
        self._empty = Box("card", column(None, hint, offer, None, margin=80, spacing=14))
        self._full.hide()
        layout = column(self.notes, self._full, self._empty)
        layout.setStretch(1, 1)
        self.setLayout(layout)

        self._fill_timer = QTimer(self, interval=0, singleShot=True)
        self._fill_timer.timeout.connect(self._fill_cards)
        self.page_chips.clicked.connect(self.show_page)
        self.regions.activated.connect(lambda: session.change_view(region=self.regions.currentData() or None))
        self.references.activated.connect(self._choose_reference)
        self.pools.clicked.connect(lambda is_on: session.change_view(pools_planes=is_on))
        self.whole.clicked.connect(lambda is_on: session.change_view(tests_whole_planes=is_on))
        session.comparing.done.connect(self._show)
        self._rest = QTimer(self, singleShot=True)
        self._rest.timeout.connect(self.follow)
        session.items_changed.connect(self._follow_runs)
        for signal in (session.computing.changed, session.view_changed):
            signal.connect(self.follow)

    def _follow_runs(self) -> None:
        """Runs that grow are compared only now and then, or the comparing would take a core from them."""
        is_resting = self._rest.isActive() or self._session.comparing.is_busy
        if not (self._session.computing.jobs and is_resting):
            self.follow()

    def showEvent(self, event: QShowEvent) -> None:
        self._asked = ()
        self.follow()

    def show_page(self, page: str) -> None:
        self.page = page
        self.follow()

    def _choose_reference(self) -> None:
        key, earlier = self.references.currentData(), self._session.view.references
        self._session.change_view(references=(key, *(other for other in earlier if other != key)))

    def follow(self) -> None:
        session, view = self._session, self._session.view
        if not self.isVisible():
            return
        runs, reference = [layer for layer in session.ticked_runs() if layer.replicates > 1], session.reference()
        is_possible = len({layer.group for layer in runs}) < len(runs)
        (self._empty if is_possible else self._full).hide()
        (self._full if is_possible else self._empty).show()
        if not (is_possible and reference):
            self.notes.say("")
            return
        region = view.region_among(session.regions)
        self._follow_controls(reference, region)
        inputs = (*runs, region, view.references, view.pools_planes, view.tests_whole_planes)
        page, cursor_mm, known = self.page, session.cursor_mm(), self._results
        asked = (*inputs, page, *(() if page == "tables" else (cursor_mm, view.group, view.colour_map)))

        def work() -> _Results:
            found, start_s = known, time.perf_counter()
            if inputs != known.inputs:
                found = _Results(inputs, *compare_as_viewed([run.source for run in runs if run.source], view, region))
            return replace(
                found,
                page=page,
                content=_content(page, found.comparisons, view, cursor_mm),
                took_s=time.perf_counter() - start_s,
            )

        if asked != self._asked:
            self._asked = asked
            session.comparing.request(work)

    def _follow_controls(self, reference: Layer, region: Region) -> None:
        session, view = self._session, self._session.view
        only_mean = view.model_copy(update={"maps": ("mean",), "cursor_mm": session.cursor_mm()})
        self.canvas.panel.show_content(
            MapsContent((reference,), only_mean, region=region, reference=reference, is_bare=True)
        )
        names = {"": Region.above(USUAL_THRESHOLD_PERCENT).name} | {each.name: each.name for each in session.regions}
        show_choices(self.regions, names, view.region or "")
        show_choices(
            self.references, {each.key: each.label for each in session.visible_layers() if each.run}, reference.key
        )
        self._edit.setEnabled(view.region in names)
        self.pools.setChecked(view.pools_planes)
        self.whole.setChecked(view.tests_whole_planes)
        self.page_chips.show_checked([self.page])

    def _show(self, results: _Results) -> None:
        self._results = results
        self._rest.start(round(1000 * _REST_PER_WORK * results.took_s))
        self.notes.say("\n".join(dict.fromkeys(note for each in results.comparisons for note in each.notes)))
        self.problem.setText("\n".join(f"{problem}." for problem in results.problems))
        self.problem.setVisible(bool(results.problems))
        is_tables = results.page == "tables" or results.content is None
        self._pages.setCurrentIndex(0 if is_tables else list(PAGES).index(results.page))
        if is_tables:
            self.tables = results.content or []
            self._fill_cards()
        else:
            self.figures[results.page].panel.show_content(results.content)
        for each in self._for_tables:
            each.setVisible(is_tables and bool(self.tables))

    def _fill_cards(self) -> None:
        while len(self.cards) > len(self.tables):
            self.cards.pop().deleteLater()
        stale = [n for n, table in enumerate(self.tables) if n >= len(self.cards) or self.cards[n].table != table]
        for number in stale[:_CARDS_AT_ONCE]:
            if number < len(self.cards):
                self.cards[number].show_table(self.tables[number])
            else:
                self.cards.append(TableCard(self._session, self.tables[number]))
                self._card_list.addWidget(self.cards[-1])
        if stale[_CARDS_AT_ONCE:]:
            self._fill_timer.start()
