"""The linked views: maps above, and the noise at their cursor below."""

from collections.abc import Callable
from functools import partial
from typing import cast

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QComboBox, QMenu, QPushButton, QSplitter, QWidget

from petgui.figures.maps_content import PLANES, MapsContent
from petgui.figures.noise import CovariancePanel, NoiseContent, PdfPanel, noise_at
from petgui.figures.panel import Canvas
from petgui.figures.style import COLOUR_MAPS
from petgui.gui.card import Card
from petgui.gui.form import choice_box, show_choices
from petgui.gui.items import ImageItem
from petgui.gui.map_canvas import MapCanvas
from petgui.gui.session import Session
from petgui.gui.theme import Banner, Chips, button, column, configured, label, row
from petgui.model.region import SHAPES
from petgui.study.run import MAPS

_MAPS_WAIT_MS = 14


def split(orientation: Qt.Orientation, parts: dict[QWidget, int]) -> QSplitter:
    """`parts` gives each widget's share."""
    splitter = QSplitter(orientation, childrenCollapsible=False, handleWidth=8)
    for index, (part, share) in enumerate(parts.items()):
        splitter.addWidget(part)
        splitter.setStretchFactor(index, share)
    splitter.setSizes([100 * share for share in parts.values()])
    return splitter


class GroupBox(QComboBox):
    """Chooses whose runs are drawn. It is hidden while the ticked runs are of one group."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setToolTip("The group of runs that is drawn")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setMaximumWidth(130)
        self.activated.connect(lambda: session.change_view(group=self.currentData() or None))
        for signal in (session.items_changed, session.view_changed):
            signal.connect(self._follow)

    def _follow(self) -> None:
        titles = {layer.group or "": layer.group or "Other runs" for layer in self._session.ticked_runs()}
        show_choices(self, titles, next((layer.group for layer in self._session.visible_layers()), None) or "")
        self.setVisible(len(titles) > 1)


class ImageFacts(QWidget):
    """Whose images are shown, and whether they have an SUV. None of it goes into a figure."""

    def __init__(self, session: Session, edit_suv: Callable[[ImageItem], object]) -> None:
        super().__init__()
        self._session, self._item = session, cast(ImageItem | None, None)
        self.who, self.facts, self.problem = label(role="heading"), label(role="muted"), label(role="caution")
        for text in (self.who, self.facts, self.problem):
            text.setMinimumWidth(1)
        self.suv_button = button(
            "SUV…", lambda: self._item and edit_suv(self._item), "link", "See how SUV is derived, or enter values"
        )
        self.setLayout(row(self.who, self.facts, None, self.problem, self.suv_button, margin=3, spacing=12))

    def follow(self) -> None:
        items = [
            (item, item.image.volumes[0])
            for item in self._session.ticked_images()
            if item.image and (not item.record.label or item.image.volumes[0].units == "Bq/ml")
        ]
        people = dict.fromkeys(filter(None, (volume.subject.describe() for _, volume in items if volume.subject)))
        self._item = item = next((item for item, volume in reversed(items) if volume.units not in ("HU", "1/cm")), None)
        self.who.setText(("Different patients: " if len(people) > 1 else "") + "; ".join(people))
        self.who.setVisible(bool(people))
        problem = f"No SUV: {item.problem}" if item and item.problem else ""
        grid = (item or items[0][0]).grid if items else None
        self.facts.setText(grid.describe().replace(" x ", " × ") if grid and not problem else "")
        self.problem.setText(problem)
        self.suv_button.setVisible(bool(item))
        self.setVisible(bool(items))


class ImagesTab(QWidget):
    def __init__(self, session: Session, edit_suv: Callable[[ImageItem], object]) -> None:
        super().__init__()
        self._session = session
        self._probed: object = None
        self.canvas, self.notes = MapCanvas(session), Banner("note")
        self._maps_due = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._maps_due.timeout.connect(lambda: self.canvas.viewport().setUpdatesEnabled(True))
        self.facts = ImageFacts(session, edit_suv)
        self.map_chips = Chips(MAPS, "Show or hide this map")
        self.planes = choice_box(PLANES, "The plane in which runs are compared")
        self.colour_maps = choice_box(COLOUR_MAPS, "The colours of the maps")
        self._draw, shapes = (
            configured(QPushButton(), objectName="link", toolTip="Choose a shape, then drag"),
            QMenu(self),
        )
        for shape, title in SHAPES.items():
            shapes.addAction(title, partial(self.canvas.choose_tool, shape))
        self._draw.clicked.connect(lambda: shapes.popup(self._draw.mapToGlobal(self._draw.rect().bottomLeft())))
        self.canvas.tool_changed.connect(self.follow)
        tools = self.map_chips, GroupBox(session), self.planes, self.colour_maps, self._draw
        self.maps = Card(session, "Maps", self.canvas, *tools, shows_title=False)
        self.pdf = Card(session, "Distribution at the cursor", Canvas(PdfPanel()))
        self.covariance = Card(session, "Covariance with neighbours", Canvas(CovariancePanel()))
        self._noise_cards = split(Qt.Orientation.Horizontal, {self.pdf: 9, self.covariance: 11})
        layout = column(self.facts, self.notes, split(Qt.Orientation.Vertical, {self.maps: 13, self._noise_cards: 7}))
        layout.setStretch(2, 1)
        self.setLayout(layout)

        self.map_chips.clicked.connect(self._toggle_map)
        self.planes.activated.connect(lambda: session.change_view(plane=self.planes.currentData()))
        self.colour_maps.activated.connect(lambda: session.change_view(colour_map=self.colour_maps.currentData()))
        session.probing.done.connect(self._show_noise)
        for signal in (session.items_changed, session.view_changed, session.computing.changed):
            signal.connect(self.follow)
        self.follow()

    def _toggle_map(self, name: str) -> None:
        self._session.change_view(maps=tuple({name} ^ set(self._session.view.maps)) or (name,))

    def _empty_message(self) -> str:
        session = self._session
        if session.runs or session.images:
            return "Tick a run or an image on the left to show it."
        if session.computing.jobs:
            return "The first image is on its way."
        return "Press Run, and the maps appear here." if session.scans else "Open a scan or an image to begin."

    def follow(self) -> None:
        view, layers, cursor_mm = self._session.view, self._session.visible_layers(), self._session.cursor_mm()
        # The plots take a moment to read, and would otherwise wait behind the painting of the maps.
        if (layers, cursor_mm) != self._probed:
            self._probed = layers, cursor_mm
            if self._noise_cards.isVisible() and self.canvas.viewport().updatesEnabled():
                self.canvas.viewport().setUpdatesEnabled(False)
                self._maps_due.start(_MAPS_WAIT_MS)
            self._session.probing.request(lambda: noise_at(layers, cursor_mm))
        content = MapsContent(
            layers,
            view,
            self._empty_message(),
            True,
            self._session.region(),
            self._session.reference(),
            underlay=self._session.fused_layers()[1],
        )
        self.maps.panel.show_content(content)
        self.facts.follow()
        self._draw.setText("Now drag" if self.canvas.tool else "Region")
        self.map_chips.show_checked(view.maps)
        only_images = bool(layers) and not any(layer.run for layer in layers)
        for widget in (self.map_chips, self._noise_cards):
            widget.setVisible(not only_images)
        self.planes.setVisible(len(layers) > 1)
        for box, key in [(self.planes, view.plane), (self.colour_maps, content.colour_map("mean"))]:
            box.setCurrentIndex(box.findData(key))
        labels_by_note: dict[str, list[str]] = {}
        for layer in layers:
            for note in layer.notes:
                labels_by_note.setdefault(note, []).append(layer.label)
        self.notes.say(
            "\n".join(
                f"{', '.join(labels)}: " * (len(labels) < len(layers)) + note for note, labels in labels_by_note.items()
            )
        )

    def _show_noise(self, content: NoiseContent) -> None:
        self.pdf.panel.show_content(content)
        self.covariance.panel.show_content(content)
