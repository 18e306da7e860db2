"""One scan as it was measured: what it is, its sinograms and its count rate."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent, QWheelEvent
from PySide6.QtWidgets import QSlider, QWidget

from petgui.figures.panel import Canvas
from petgui.figures.raw import AxialCountsPanel, CountRatePanel, RawContent, SinogramPanel
from petgui.figures.style import number
from petgui.gui.card import Card
from petgui.gui.images_tab import split
from petgui.gui.session import Session
from petgui.gui.theme import Banner, column, configured, label
from petgui.model.scan import Scan
from petgui.study.overview import Overview


class _SinogramCanvas(Canvas[RawContent]):
    def __init__(self, slider: QSlider) -> None:
        super().__init__(SinogramPanel())
        self._slider = slider

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._slider.setValue(self._slider.value() + round(event.angleDelta().y() / 120))


def _facts(scan: Scan, overview: Overview | None) -> str:
    facts = [scan.layout.describe().replace(" x ", " × ")]
    facts += [f"Bed {(len(scan.beds) + 1) // 2} of {len(scan.beds)} is shown"] * (len(scan.beds) > 1)
    if overview:
        facts.append(f"{overview.plane_counts.sum():,.0f} {'in all' if overview.problem else 'prompts'}")
        facts += [f"{overview.rate.delayeds.sum():,.0f} delayeds"] if overview.rate else []
        facts += [f"{number(overview.frame_s[1] - overview.frame_s[0], 4)} s"] if overview.frame_s else []
    facts += [f"{scan.layout.tof_bins} time-of-flight bins summed"] * (scan.layout.tof_bins > 1)
    return "  ·  ".join([*facts, *filter(None, [scan.exam.nuclide, scan.exam.patient_position])])


class RawTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.name, self.facts, self.notes = label(role="heading"), label(role="muted", wraps=True), Banner("note")
        self.name.setMinimumWidth(1)
        self.slider = configured(
            QSlider(Qt.Orientation.Horizontal), toolTip="The slice to show; at the far left, all of them summed"
        )
        self.slider.setFixedWidth(220)
        self.sinogram = Card(
            session, "Sinogram", _SinogramCanvas(self.slider), label("     Slice", "muted"), self.slider
        )
        self.rate = Card(session, "Count rate", Canvas(CountRatePanel()))
        self.axial = Card(session, "Counts along the scanner", Canvas(AxialCountsPanel()))
        below = split(Qt.Orientation.Horizontal, {self.rate: 1, self.axial: 1})
        heading = column(self.name, self.facts, margin=4, spacing=2)
        layout = column(heading, self.notes, split(Qt.Orientation.Vertical, {self.sinogram: 3, below: 2}))
        layout.setStretch(2, 1)
        self.setLayout(layout)
        for signal in (session.overview_changed, session.study_changed, session.view_changed, self.slider.valueChanged):
            signal.connect(self.follow)

    def showEvent(self, event: QShowEvent) -> None:
        self.follow()

    def follow(self) -> None:
        if not self.isVisible():  # a scan is read only when someone looks
            return
        session = self._session
        item = session.scans.get(session.shown_scan or "") or next(iter(session.chosen_items()), None)
        overview, notes = session.overview_of(item) if item else (None, [])
        self.name.setText(item.label if item else "No scan")
        self.facts.setText(_facts(item.scan, overview) if item and item.scan else "")
        self.notes.say("\n".join(notes) if overview else "")
        self.slider.setRange(0, overview.layout.planes if overview else 0)
        self.rate.setVisible(not overview or bool(overview.rate))
        message = " ".join(notes) or (
            "Reading the scan…" if item else "Open list-mode data or a sinogram to see it here."
        )
        content = RawContent(
            overview, self.slider.value() - 1 if self.slider.value() else None, session.view.colour_map, message
        )
        for card in (self.sinogram, self.rate, self.axial):
            card.panel.show_content(content)
