"""What the window shows while no study is open."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QWidget

from petgui import NOT_A_DEVICE
from petgui.gui.actions import Actions
from petgui.gui.session import Session
from petgui.gui.theme import Box, button, column, icon_path, label, row
from petgui.study import local

_JOBS = {
    "SUV": ("How sure is this SUV?", "Open an exam's folder…"),
    "Follow-up": ("Is the change real?", "Open two exams' folder…"),
    "Shorter scan": ("Can we scan shorter?", "Open a scan's folder…"),
    "Phantom": ("Does the scanner pass?", "Open a phantom's folder…"),
    "Detectability": ("What finds lesions best?", "Start an observer study"),
}


def _card(title: str, text: str, *parts: QWidget | QBoxLayout | None) -> Box:
    card = Box("card", column(label(title, "heading"), label(text, "muted", wraps=True), *parts, margin=20, spacing=10))
    card.setFixedWidth(272)
    card.setMinimumHeight(250)
    return card


class StartPage(Box):
    def __init__(self, session: Session, actions: Actions, start_job: Callable[[str], object]) -> None:
        super().__init__("backdrop")
        self._session, self._recent = session, column(spacing=0)
        logo = label()
        logo.setPixmap(QIcon(icon_path("petgui")).pixmap(60, 60))
        heading = column(label("petgui", "title"), label("See how far a PET image can be trusted."), spacing=0)
        self.example_button = button("Run the example", actions.open_example, "primary")
        cards = row(
            None,
            _card(
                "How noisy is my image?",
                "Open raw data for noise maps, or drop any files on this window.\n\n"
                "Images: DICOM, NIfTI, Interfile, ECAT, microPET, NumPy, HDF5\n"
                "Raw data: Siemens, STIR, GATE, LMF, PETSIRD, microPET, Inveon",
                None,
                button("Open files…", actions.opening.open_files, "primary"),
                button("Open a folder or study…", actions.opening.open_folder),
            ),
            _card(
                "Example: three rods",
                "Simulated microPET scans of the phantom of Lartizien et al. (2010). Three bootstraps stand beside the "
                "truth from repeated scans, and sharpen as you watch.",
                None,
                self.example_button,
                button("Simulate scans…", actions.simulate),
            ),
            _card(
                "Example: the whole paper",
                "Which bootstrap can be trusted? Seven methods against repeated scans, by FBP and by OSEM, with that "
                "paper's figures and tables in the Tests tab.",
                None,
                button("Quick run (3 min)", partial(actions.comparing.open_paper, True), "primary"),
                button("Full run (11 min, 3 GB)", partial(actions.comparing.open_paper, False)),
            ),
            _card("Recent studies", "Studies save themselves, and open as you left them.", self._recent, None),
            None,
            spacing=16,
        )
        self.job_buttons = {tab: button(text, partial(start_job, tab)) for tab, (_, text) in _JOBS.items()}
        questions = [column(label(_JOBS[tab][0], "heading"), each, spacing=8) for tab, each in self.job_buttons.items()]
        jobs = Box("card", row(*questions, margin=20, spacing=20))
        jobs.setFixedWidth(4 * 272 + 3 * 16)
        footer = label(NOT_A_DEVICE, "muted")
        footer.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(
            column(
                None,
                row(None, logo, heading, None, spacing=16),
                row(None, jobs, None),
                cards,
                footer,
                None,
                margin=24,
                spacing=18,
            )
        )

    def showEvent(self, event: QShowEvent) -> None:
        while item := self._recent.takeAt(0):
            if widget := item.widget():
                widget.deleteLater()
        for folder in local.recent_studies()[:6]:
            name = self.fontMetrics().elidedText(folder.name.removesuffix(".petgui"), Qt.TextElideMode.ElideMiddle, 220)
            self._recent.addWidget(button(name, partial(self._session.open_paths, [folder]), "link"))
