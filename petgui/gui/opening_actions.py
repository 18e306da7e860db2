"""Opening files, with the questions that some of them raise."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QLineEdit, QWidget

from petgui import api
from petgui.formats.entry import Entry
from petgui.formats.opening import ArraySettings, NeedsGeometry, OpenSettings, SuvSettings
from petgui.gui import dialogs, file_dialogs
from petgui.gui.items import Found, ImageItem, entry_of
from petgui.gui.scanner_dialog import ScannerDialog
from petgui.gui.series_dialog import SeriesDialog
from petgui.gui.session import Session
from petgui.gui.suv_dialog import SuvDialog
from petgui.gui.theme import Box, column, configured, label
from petgui.model.errors import SettingError
from petgui.model.scan import Scan
from petgui.model.volume import Series
from petgui.study.folder import unused_name


class OpeningActions:
    def __init__(self, session: Session, window: QWidget) -> None:
        self._session, self._window = session, window
        session.choice_needed.connect(self._ask_which)
        session.geometry_needed.connect(self._ask_geometry)

    def open_files(self) -> None:
        self._session.open_paths(file_dialogs.ask_files(self._window, "Open scans or images"))

    def open_folder(self) -> None:
        self._session.open_paths(file_dialogs.ask_folder(self._window, "Open a study, or a folder of scans or DICOM"))

    def _ask_which(self, entries: list[Entry]) -> None:
        SeriesDialog(self._window, entries, self._session.open_entries, self.import_replicates).open()

    def _ask_geometry(self, needs: list[tuple[Entry, NeedsGeometry | None]]) -> None:
        """One answer serves all files of a kind."""
        raw = [(entry, need) for entry, need in needs if need is None or need.is_raw]
        if raw:
            self._ask_scanner([entry for entry, _ in raw], OpenSettings(), raw[0][1])
        if arrays := [entry for entry, need in needs if need and not need.is_raw]:
            explanation = (
                f"{arrays[0].name} is a bare array. Say how large its voxels are, and how it lies if you know."
            )
            dialogs.show_settings(
                self._window,
                "Describe the array",
                ArraySettings,
                lambda settings: self._session.open_entries(arrays, OpenSettings(**settings.model_dump())),
                explanation=explanation,
                check=_needs_spacing,
            )

    def _ask_scanner(self, entries: Sequence[Entry], start: OpenSettings, need: NeedsGeometry | None) -> None:
        def reopen(settings: OpenSettings) -> None:
            self._session.open_entries(entries, settings)

        ScannerDialog(self._window, entries[0], start, need.measured if need else None, reopen).open()

    def choose_scanner(self, scans: Sequence[Scan]) -> None:
        if scans := [scan for scan in scans if scan.sources and not scan.recipe]:
            self._ask_scanner(list(map(entry_of, scans)), OpenSettings(**scans[0].opened_with), None)
        else:
            self._session.failed.emit("Tick a scan that was opened from a file, on the left.")

    def edit_suv(self, item: ImageItem) -> None:
        def apply(settings: SuvSettings, shows_suv: bool) -> None:
            changes = {"entered": settings.model_dump(exclude_none=True), "shows_suv": shows_suv}
            self.show_again(replace(item, record=item.record.model_copy(update=changes)), item.frame)

        if item.image:
            SuvDialog(self._window, item.image.volumes[item.frame], item.record, apply).open()

    def show_again(self, item: ImageItem, frame: int) -> None:
        image = item.image
        assert image
        self._session.change_view(levels={})
        self._session.reading.add(
            "Opening", lambda progress: Found(images=[ImageItem.of(item.record, image, frame)]), self._session.add
        )

    def ask_for_replicates(self) -> None:
        if paths := file_dialogs.ask_files(self._window, "Replicate images: one file of frames, or many files"):
            self.import_replicates(paths)

    def import_replicates(self, images: Sequence[Entry | Path | Series]) -> None:
        session = self._session
        taken = [layer.run.label for layer in session.runs if layer.run]
        name = configured(
            QLineEdit(unused_name("Imported", taken)), toolTip="The run's name in the study and in figures"
        )

        def start(settings: api.ImportSettings) -> None:
            study, text = session.ensure_study(), name.text()
            session.computing.add(
                "Importing", lambda progress: api.import_replicates(images, study, text, settings, progress=progress)
            )
            session.change_view(group=None)
            session.images_shown.emit()

        dialogs.show_settings(
            self._window,
            "Import replicates",
            api.ImportSettings,
            start,
            explanation="The images become a run, with maps, plots and tests like any other. They must share one grid.",
            extra=Box(layout=column(label("Name"), name, spacing=4)),
        )


def _needs_spacing(settings: ArraySettings) -> None:
    if settings.spacing_mm is None:
        raise SettingError("spacing_mm", "give three numbers, such as 2, 2, 3")
