"""The main window: its parts, and what happens when it opens and closes."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QPoint, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QApplication,
    QGraphicsView,
    QMainWindow,
    QMessageBox,
    QStackedWidget,
    QTabWidget,
    QWidget,
)

from petgui.gui.actions import Actions
from petgui.gui.corrections_tab import CorrectionsTab
from petgui.gui.detectability_tab import DetectabilityTab
from petgui.gui.exam_view import ExamView
from petgui.gui.follow_up_tab import FollowUpTab
from petgui.gui.images_tab import ImagesTab
from petgui.gui.job_bar import JobBar
from petgui.gui.jobs import LOG_NAME
from petgui.gui.manual import Manual
from petgui.gui.menus import add_menus
from petgui.gui.phantom_tab import PhantomTab
from petgui.gui.raw_tab import RawTab
from petgui.gui.readers_tab import ReadersTab
from petgui.gui.run_panel import RunPanel
from petgui.gui.session import Session
from petgui.gui.shorter_tab import ShorterTab
from petgui.gui.slice_canvas import SliceCanvas
from petgui.gui.start_page import StartPage
from petgui.gui.suv_tab import SuvTab
from petgui.gui.sweeps import Sweeps
from petgui.gui.tests_tab import TestsTab
from petgui.gui.theme import Banner, Box, button, column, label, row
from petgui.gui.tree import StudyTree
from petgui.study import local, provenance
from petgui.study.provenance import MadeBy
from petgui.study.sweep import Sweep

NEW_THEME = 100  # the event loop ends with this to have the window made anew
_LEAST_TABS_PX = 780
_PAGES = {  # of the manual, by tab
    "Tests": "methods-compared.md",
    "Corrections": "window.md#corrections",
    "SUV": "suv.md",
    "Follow-up": "suv.md#follow-up",
    "Shorter scan": "scanner.md",
    "Phantom": "scanner.md#the-nema-phantom",
    "Detectability": "detectability.md",
    "Readers": "detectability.md#reader-studies",
}


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.session = session = Session(self)
        self.do = Actions(session, self)
        self.error, self.job_bar, self.start_page = (
            Banner("error", "Show the log", self.show_log),
            JobBar(session),
            StartPage(session, self.do, self.start_job),
        )
        self.note, self.missing = Banner("note"), Banner("note", "Find the files…", self.do.opening.open_files)
        self.tree, self.run_panel = StudyTree(session, self.do), RunPanel(session, self.do)
        self.images, self.raw, self.tabs = ImagesTab(session, self.do.opening.edit_suv), RawTab(session), QTabWidget()
        self.tabs.addTab(self.images, "Images")
        self.tests = TestsTab(session, self.run_panel.check_methods, self.do.comparing.edit_region)
        self.tabs.addTab(self.tests, "Tests")
        self.tabs.addTab(self.raw, "Raw data")
        self.corrections = CorrectionsTab(session, self.run_panel, self.do)
        self.tabs.addTab(self.corrections, "Corrections")
        self.suv, self.follow_up = SuvTab(session, self.run_panel, self.do), FollowUpTab(session, self.do)
        self.shorter, self.phantom = ShorterTab(session, self.run_panel, self.do), PhantomTab(session)
        self._clinical = {
            "SUV": self.suv,
            "Follow-up": self.follow_up,
            "Shorter scan": self.shorter,
            "Phantom": self.phantom,
        }
        for title, page in self._clinical.items():
            self.tabs.addTab(page, title)
        self.sweeps = Sweeps(session, self.run_panel, self)
        self.detectability, self.readers = DetectabilityTab(session, self.sweeps), ReadersTab(session, self.sweeps)
        self.tabs.addTab(self.detectability, "Detectability")
        self.tabs.addTab(self.readers, "Readers")
        for index in range(self.tabs.count()):
            if (tab := self.tabs.widget(index)) and (layout := tab.layout()):
                layout.setContentsMargins(0, 6, 0, 0)
        self.tabs.setMinimumWidth(_LEAST_TABS_PX)  # or else the widest tab would count beside the run's form

        self._study_name = label(role="heading")
        self._more_button = button(
            "Actions", self._show_actions, tip="Resume, extend, export, rename or delete the selected item"
        )
        heading = column(label("Study", "muted"), self._study_name, margin=5, spacing=0)
        side = Box(
            "side",
            column(heading, self.tree, row(button("Open…", self.do.opening.open_files), self._more_button), margin=7),
        )
        side.setFixedWidth(224)
        centre = column(self.tabs)
        centre.setContentsMargins(8, 2, 8, 8)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.start_page)
        self._pages.addWidget(Box("backdrop", row(side, centre, self.run_panel, spacing=0)))
        whole = column(self.error, self.note, self.missing, self._pages, self.job_bar, spacing=0)
        whole.setStretch(3, 1)
        self.setCentralWidget(Box("backdrop", whole))
        self._study_actions = add_menus(self)
        for canvas in self.findChildren(QGraphicsView):
            canvas.setAcceptDrops(False)  # so that drops reach the window

        session.failed.connect(self._show_error)
        session.begun.connect(self.error.hide)
        session.items_changed.connect(self._offer_relinking)
        session.noted.connect(self.note.say)
        session.study_changed.connect(self._follow_study)
        session.scan_shown.connect(lambda: self._suggest(self.raw))
        session.images_shown.connect(lambda: self._suggest(self.images))
        session.tests_shown.connect(lambda: self._suggest(self.tests))
        session.corrections_shown.connect(lambda: self._suggest(self.corrections))
        self.sweeps.wanted.connect(lambda: self.tabs.setCurrentWidget(self.detectability))
        self.readers.wanted.connect(lambda: self.tabs.setCurrentWidget(self.readers))
        self.sweeps.changed.connect(lambda: self.tree.list_of_tab("Sweeps", self.sweeps.labels, self.sweeps.show))
        self.readers.changed.connect(
            lambda: self.tree.list_of_tab("Reader studies", self.readers.shown.labels, self.readers.show_study)
        )
        self.tabs.currentChanged.connect(self._follow_tab)
        session.run_shown.connect(self._leave_raw_data)
        for slices in self.findChildren(SliceCanvas):
            slices.pointed.connect(self.job_bar.reading.setText)
        self._follow_study()
        if not self.restoreGeometry(QByteArray.fromHex(local.recall("window", "").encode())):
            self.resize(self.screen().availableSize().boundedTo(QSize(1440, 900)))

    def show_manual(self) -> Manual:
        return Manual(self, _PAGES.get(self.tabs.tabText(self.tabs.currentIndex()), "window.md"))

    def show_log(self) -> None:
        log = local.home() / LOG_NAME
        box = QMessageBox(
            QMessageBox.Icon.NoIcon,
            "The log",
            "It holds the kind of each fault and its place in petgui, and nothing of your data.",
            parent=self,
        )
        box.setDetailedText((log.exists() and log.read_text("utf-8")) or "It is empty.")
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()

    def choose_theme(self, name: str) -> None:
        local.remember("theme", "", lambda old: name)
        if self.session.computing.jobs or self.session.reading.jobs:
            self.note.say("A job is running, so the colours will change at the next start.", again=True)
        else:
            QApplication.exit(NEW_THEME)

    def made_by(self) -> MadeBy:
        """For the figures of the tab that is shown."""
        session, tab = self.session, self.tabs.currentWidget()
        if tab is self.detectability and self.sweeps.shown:
            return provenance.of_sweep(self.sweeps.shown.sweep)
        if tab is self.readers:
            return provenance.of_readers(readers) if (readers := self.readers.shown.readers) else {}
        if tab is self.corrections:
            return provenance.of_corrections(self.run_panel.settings())
        if isinstance(tab, SuvTab | FollowUpTab | ShorterTab | PhantomTab):
            keys, answer = [view.key for view in tab.findChildren(ExamView)], tab.pane.answer
            runs = provenance.of_runs(layer.run for layer in session.runs if layer.run and layer.key in keys)
            return runs | {"settings": answer and answer.settings.model_dump(mode="json")}
        images = [item.record.settings for item in session.ticked_images() if item.record.settings]
        return provenance.of_runs(layer.run for layer in session.ticked_runs() if layer.run) | {"images": images}

    def _offer_relinking(self) -> None:
        session = self.session
        lost = sum(not each.scan for each in session.scans.values()) + sum(
            not each.image for each in session.images.values()
        )
        text = (
            f"{lost} of the study's source files cannot be found. Its results are all here. Once opened, "
            "the files are recognised."
        )
        self.missing.say(text if lost else "", offers=True)

    def _show_actions(self) -> None:
        if key := self.tree.current_key():
            menu = self.tree.menu_for(key)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.popup(
                self._more_button.mapToGlobal(self._more_button.rect().topLeft()) - QPoint(0, menu.sizeHint().height())
            )

    def start_job(self, title: str) -> None:
        """Asks for its data, and shows its tab."""
        self.tabs.setCurrentWidget(self._clinical.get(title, self.detectability))
        if title in self._clinical:
            self.do.opening.open_folder()
        else:
            self.session.attempt(self.session.ensure_study)

    def _suggest(self, tab: QWidget) -> None:
        """Whoever is at a clinical job stays there when data open."""
        if self.tabs.currentWidget() not in self._clinical.values():
            self.tabs.setCurrentWidget(tab)

    def _follow_tab(self) -> None:
        self.run_panel.setVisible(self.tabs.currentWidget() in (self.images, self.tests, self.raw, self.corrections))

    def _leave_raw_data(self) -> None:
        if self.tabs.currentWidget() in (self.raw, self.corrections):
            self.tabs.setCurrentWidget(self.images)

    def _show_error(self, text: str) -> None:
        self.error.say(text, again=True, offers=LOG_NAME in text)

    def _follow_study(self) -> None:
        study = self.session.study
        self._pages.setCurrentIndex(1 if study else 0)
        self.setWindowTitle(f"{study.name} – petgui" if study else "petgui")
        self._study_name.setText(
            self._study_name.fontMetrics().elidedText(study.name if study else "", Qt.TextElideMode.ElideMiddle, 180)
        )
        for action in self._study_actions:
            action.setEnabled(bool(study))
        has_only_sweeps = study and study.item_folders(Sweep.SECTION) and not study.run_folders()
        if not study:
            self.tabs.setCurrentWidget(self.images)
        elif has_only_sweeps:
            self.tabs.setCurrentWidget(self.detectability)

    def reopen_last_study(self) -> None:
        if (folder := local.recall("open", None)) and Path(folder).is_dir():
            self.session.open_paths([Path(folder)])

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.session.open_paths([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def closeEvent(self, event: QCloseEvent) -> None:
        study = self.session.study
        local.remember("open", None, lambda old: study and str(study.folder.resolve()))
        local.remember("window", "", lambda old: bytes(self.saveGeometry().toHex().data()).decode())
        self.session.close_study()
        self.session.abandon_work()  # views answer the closing with tasks of their own
