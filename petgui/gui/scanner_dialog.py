"""Asks for a scan's scanner, and shows the scan as each choice would have it."""

from collections.abc import Callable

from pydantic import Field
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QScrollArea, QWidget

from petgui.compute.workers import Workers
from petgui.figures.layers import Layer, image_layer
from petgui.figures.maps import MapsPanel
from petgui.figures.maps_content import MapsContent
from petgui.figures.panel import Canvas
from petgui.figures.raw import RawContent, SinogramPanel
from petgui.formats.entry import Entry
from petgui.formats.loading import read_data
from petgui.formats.opening import OpenSettings, ScanOpening
from petgui.formats.scanners import built_in_scanners, description_of, find_scanner, inline
from petgui.gui import file_dialogs
from petgui.gui.form import Form, choice_box
from petgui.gui.jobs import JobQueue, explain
from petgui.gui.theme import Box, button, column, configured, label, row
from petgui.model.errors import InputError, SettingError
from petgui.model.progress import Progress
from petgui.model.scanner import Scanner
from petgui.model.settings import Settings
from petgui.study.inputs import as_scan
from petgui.study.overview import Overview
from petgui.study.preview import preview
from petgui.study.view import View

_TYPING_PAUSE_MS = 350
_ADVICE = (
    "With the right scanner the sinogram is smooth but for the detector's own gaps, and the object has its true size "
    "and shape. Stripes, or an object of another size, mean a wrong one."
)


def _key(title: str, description: str) -> str | None:
    return Field(default=None, title=title, description=description)


class _Description(Settings):
    """The keys of a scanner file, as text. The scanner itself checks them."""

    rings: str | None = _key("Rings", "With the virtual ones that stand for gaps.")
    crystals_per_ring: str | None = _key("Crystals per ring", "With the virtual ones that stand for gaps.")
    inner_radius_mm: str | None = _key("Inner radius (mm)", "From the axis to the crystals' faces.")
    ring_pitch_mm: str | None = _key("Ring pitch (mm)", "From one ring's centre to the next.")
    interaction_depth_mm: str | None = _key("Mean depth (mm)", "Of an interaction in the crystal.")
    view_offset_degrees: str | None = _key("Rotation (degrees)", "Of crystal 0, clockwise from the top.")
    crystal_gap_period: str | None = _key("Crystal gap period", "With 9, crystals 0, 9, 18 and so on are gaps.")
    ring_gap_period: str | None = _key("Ring gap period", "With 14, rings 13, 27 and so on are gaps.")
    crystal_weights: str | None = _key("Crystal pattern", "Repeated around the ring, such as 1 1 1 0 0. A gap is 0.")
    ring_weights: str | None = _key("Ring pattern", "Repeated along the axis. A gap is 0.")
    axial_origin_mm: str | None = _key(
        "Axial origin (mm)", "From the first ring to z = 0. For GATE, the highest ring's Z."
    )


class ScannerDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        entry: Entry,
        start: OpenSettings,
        measured: Scanner | None,
        on_done: Callable[[OpenSettings], object],
    ) -> None:
        super().__init__(parent)
        configured(self, windowTitle="Choose the scanner").setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._entry, self._on_done, self._named = entry, on_done, start.scanner
        self._offered = ({"measured": measured} if measured else {}) | built_in_scanners()
        titles = {key: each.name[0].upper() + each.name[1:] for key, each in self._offered.items()}
        self.choice = choice_box(
            {"": "As the file says, or as typed", **titles, "file": "From a scanner file…"}, "Fills in the fields below"
        )
        self.description, self.options = (
            Form(_Description),
            Form(ScanOpening, ["patient_position", "window_ns", "energy_kev"]),
        )
        self.description.show_defaults({}, "")
        self.options.show_defaults({"energy_kev": "all"}, "as stored")
        self.options.fill(**start.model_dump(include=set(self.options.inputs), exclude_defaults=True))
        self.sinogram, self.image = Canvas(SinogramPanel()), Canvas(MapsPanel())
        self.facts, self.problem = label(role="muted", wraps=True), label(role="problem", wraps=True)
        self.confirm = button("Use this scanner", self._finish, "primary")
        self.confirm.setDefault(True)

        fields = configured(
            QScrollArea(), widgetResizable=True, horizontalScrollBarPolicy=Qt.ScrollBarPolicy.ScrollBarAlwaysOff
        )
        fields.setWidget(
            Box(
                "side",
                column(
                    label("Scanner", "heading"),
                    self.choice,
                    *self.description.groups,
                    *self.options.groups,
                    None,
                    margin=10,
                ),
            )
        )
        fields.setFixedWidth(290)
        name = label(entry.name, "heading")
        name.setMinimumWidth(1)
        pictures = column(name, self.facts, self.sinogram, self.image, label(_ADVICE, "muted", wraps=True))
        for place in (2, 3):
            pictures.setStretch(place, 1)
        buttons = row(self.problem, button("Cancel", self.reject), self.confirm)
        buttons.setStretch(0, 1)
        self.setLayout(column(row(fields, pictures, spacing=14), buttons, margin=14, spacing=10))
        self.resize(1060, 680)

        self.jobs, self._soon = JobQueue(self), QTimer(self, interval=_TYPING_PAUSE_MS, singleShot=True)
        self.jobs.failed.connect(self._refuse)
        self._soon.timeout.connect(self._start_preview)
        self.choice.activated.connect(self._choose)
        self.finished.connect(self.jobs.abandon)
        self.choice.setCurrentIndex(1 if measured else 0)
        if measured or start.scanner:
            self._fill(measured or find_scanner(start.scanner or ""), start.scanner)
        self.description.groups[0].changed.connect(self._edited)
        self.options.groups[0].changed.connect(self._follow)
        self._follow()

    def _fill(self, scanner: Scanner | None, name: str | None) -> None:
        self.description.groups[0].blockSignals(True)
        self.description.fill(**dict.fromkeys(_Description.model_fields) | (description_of(scanner) if scanner else {}))
        self.description.groups[0].blockSignals(False)
        self._named = name

    def _choose(self) -> None:
        key = self.choice.currentData()
        try:
            if key != "file":
                self._fill(self._offered.get(key), key if key in built_in_scanners() else None)
            for path in file_dialogs.ask_files(self, "Open a scanner file")[:1] if key == "file" else ():
                self._fill(find_scanner(path), str(path))
        except InputError as error:
            self._refuse(explain(error))
        else:
            self._follow()

    def _edited(self) -> None:
        self._named = None
        self.choice.setCurrentIndex(0)
        self._follow()

    def _settings(self) -> OpenSettings:
        typed = inline(self.description.settings().model_dump(exclude_none=True))
        return OpenSettings(
            scanner=self._named or typed or None, **self.options.settings().model_dump(exclude={"scanner"})
        )

    def _follow(self) -> None:
        self.jobs.forget()
        self._show(None, None, "Reading the scan…")
        self._soon.start()

    def _start_preview(self) -> None:
        entry = self._entry
        try:
            settings = self._settings()
            self.options.mark(None)
        except SettingError as error:
            self._refuse(self.options.mark(error))
            return

        def work(progress: Progress) -> tuple[Overview, Layer, str]:
            scan = as_scan(read_data(entry, settings, progress))
            with Workers(progress) as workers:
                found, image = preview(scan, workers)
            notes = [note for note in progress.notes if "too few" not in note]
            return (
                found,
                image_layer("preview", "A quick image", image),
                " ".join([f"{scan.layout.describe().partition(', ')[2]}.", *notes]),
            )

        self.jobs.add("Preview", work, lambda result: self._show(*result))

    def _show(self, found: Overview | None, layer: Layer | None, text: str) -> None:
        self.problem.clear()
        self.facts.setText(text if found else "")
        self.sinogram.panel.show_content(RawContent(found, empty_message=text))
        self.image.panel.show_content(MapsContent((layer,) if layer else (), View(), shows_cursor=False, is_bare=True))
        self.confirm.setEnabled(bool(found))

    def _refuse(self, text: str) -> None:
        self._show(None, None, "Choose a scanner on the left, or describe one.")
        self.problem.setText(text)

    def _finish(self) -> None:
        self._on_done(self._settings())
        self.accept()
