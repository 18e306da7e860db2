"""What the user can ask for. Each action asks its questions, then hands one API call to a worker."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QInputDialog, QLineEdit, QMessageBox, QWidget

from petgui import NOT_A_DEVICE, __version__, api
from petgui.compute.workers import Workers
from petgui.figures.self_test import check_computing, check_drawing
from petgui.formats.loading import find_all
from petgui.formats.saving import WRITERS
from petgui.gui import dialogs, file_dialogs
from petgui.gui.comparing_actions import ComparingActions
from petgui.gui.correcting_actions import CorrectingActions
from petgui.gui.form import choice_box
from petgui.gui.items import Found, ImageItem, ScanItem, read_entries, scan_items
from petgui.gui.opening_actions import OpeningActions
from petgui.gui.session import Session
from petgui.gui.theme import Box, column, label
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Grid, Series, Volume
from petgui.recon.binning import BinningSettings
from petgui.simulation.phantoms import phantom_names
from petgui.study.bootstrap import bootstrap, extend
from petgui.study.example import example_study, run_example
from petgui.study.folder import Study
from petgui.study.images import image_hash, store_image
from petgui.study.reconstruction import Preparation, reconstruct_each
from petgui.study.run import MAPS, Run
from petgui.study.simulating import MU_NAME, NORM_NAME

REGION_KEY = "region:"  # and its name


def _file_types(for_scans: bool) -> dict[str, str]:
    return {ending: writer.title for ending, writer in WRITERS.items() if writer.takes_scans == for_scans}


class Actions:
    def __init__(self, session: Session, window: QWidget) -> None:
        self._session, self._window = session, window
        self.comparing = ComparingActions(session, window)
        self.correcting = CorrectingActions(session, window)
        self.opening = OpeningActions(session, window)

    def open_example(self) -> None:
        if self._session.attempt(lambda: self._session.open_study(example_study())):
            study = self._session.ensure_study()
            self._session.compute("The rods example", lambda workers: run_example(study, workers))
            self._session.images_shown.emit()

    def move_study(self) -> None:
        session, study = self._session, self._session.ensure_study()
        if session.computing.jobs:
            session.failed.emit("A study cannot be moved while it is computing. Wait for the run, or cancel it.")
        elif output := file_dialogs.ask_output(self._window, "Save the study as", study.name, {".petgui": "Study"}):
            session.close_study()

            def move(progress: Progress) -> tuple[Study, str]:
                try:
                    return study.move_to(output[0]), ""
                except InputError as error:
                    return study, f"{error}."

            def reopen(outcome: tuple[Study, str]) -> None:
                session.open_study(outcome[0])
                session.failed.emit(outcome[1])

            session.reading.add("Moving the study", move, reopen)

    def run(
        self,
        scans: Sequence[Scan],
        name: str,
        settings: api.BootstrapSettings,
        like: Grid | None,
        given: api.CorrectionInputs,
    ) -> None:
        study = self._session.ensure_study()
        self._session.compute(name, lambda workers: bootstrap(scans, study, name, settings, workers, like, given))
        self._session.change_view(group=None)
        self._session.images_shown.emit()

    def reconstruct(
        self, item: ScanItem, settings: api.ReconSettings, like: Grid | None, given: api.CorrectionInputs
    ) -> None:
        study, scan, name = (
            self._session.ensure_study(),
            item.scan,
            f"{settings.method} image {len(self._session.images) + 1}",
        )
        assert scan

        def work(workers: Workers) -> Found:
            preparation, found = Preparation(scan, settings, like, given, workers), Found()
            images, mu = reconstruct_each(preparation, workers), preparation.inputs.mu
            used = preparation.settings.model_dump(mode="json", include=set(api.ReconSettings.model_fields))
            shared = {"scan_sha256": item.record.sha256, "notes": workers.progress.notes}
            shared |= {"lies_on": image_hash(mu)} if mu and not settings.mu_shift_mm else {}
            for iteration, image in images.items():
                label = f"{name}, iteration {iteration}" if len(images) > 1 else name
                record = store_image(study, image, label=label, settings=used | {"iterations": iteration}, **shared)
                found.images.append(ImageItem.of(record, image))
            return found

        self._session.compute(name, work, self._session.add)

    def extend(self, run: Run, replicates: int, keep_slices: tuple[int, int] | None) -> None:
        study = self._session.ensure_study()
        self._session.compute(run.label, lambda workers: extend(study, run, replicates, keep_slices, workers))

    def resume(self, run: Run) -> None:
        self.extend(run, run.record.settings["replicates"], run.record.settings["keep_slices"])

    def ask_for_more(self, run: Run, done: int) -> None:
        values = {"replicates": 2 * done, "keep_slices": run.record.settings["keep_slices"]}
        explanation = f"{run.label} has {done} replicates. Give the number that it should have in all."
        if settings := dialogs.ask_settings(
            self._window, "More replicates", api.BootstrapSettings, values, values, explanation
        ):
            self.extend(run, settings.replicates or 2 * done, settings.keep_slices)

    def _is_free(self, run: Run) -> bool:
        if self._session.computing.jobs and (run.progress()[0] < run.record.settings["replicates"]):
            self._session.failed.emit(f"{run.label} may still be computing. Wait for it, or cancel it.")
            return False
        return True

    def rename(self, run: Run) -> None:
        name, is_confirmed = QInputDialog.getText(
            self._window, "Rename the run", "Name", QLineEdit.EchoMode.Normal, run.label
        )
        if is_confirmed and self._is_free(run):
            self._session.attempt(lambda: self._session.ensure_study().rename_run(run, name))

    def delete(self, key: str) -> None:
        """A run, a scan, an image or a region. It can be undone until the study is closed."""
        session, study = self._session, self._session.ensure_study()
        run = next((layer.run for layer in session.runs if layer.key == key), None)
        if key.startswith(REGION_KEY):
            session.remember_regions()
            session.set_regions(
                [each for each in session.regions if REGION_KEY + each.name != key], session.view.region
            )
        elif run is None:
            found = Found(
                [session.scans[key]] if key in session.scans else [],
                [session.images[key]] if key in session.images else [],
            )
            session.remove(key)
            self._session.undo_steps.append(lambda: session.add(found))
        elif self._is_free(run) and session.attempt(lambda: study.delete_run(run)):
            self._session.undo_steps.append(lambda: study.restore_run(run))

    def undo(self) -> None:
        if self._session.undo_steps and self._session.attempt(self._session.undo_steps[-1]):
            self._session.undo_steps.pop()

    def export_map(self, run: Run, name: str) -> None:
        study = self._session.ensure_study()
        if output := file_dialogs.ask_output(
            self._window, f"Export: {MAPS[name]}", f"{run.label} {name}", _file_types(False)
        ):
            self._session.reading.add(
                "Exporting", lambda progress: api.export(study, run.label, name, output[0], overwrite=output[1])
            )

    def convert(self, data: Scan | Volume | Series) -> None:
        is_scan = isinstance(data, Scan)
        names = BinningSettings.model_fields if is_scan else ["filter_mm", "suv", "keep_identity"]
        explanation = "Empty fields leave the data as they are."
        settings = dialogs.ask_settings(
            self._window, "Save in another format", api.ConvertSettings, names, explanation=explanation
        )
        if settings and (
            output := file_dialogs.ask_output(
                self._window, "Save as", "scan" if is_scan else "image", _file_types(is_scan)
            )
        ):
            self._session.computing.add(
                "Converting",
                lambda progress: api.convert(data, output[0], settings, overwrite=output[1], progress=progress),
            )

    def show_frame(self, item: ImageItem) -> None:
        assert isinstance(item.image, Series)
        count = len(item.image.volumes)
        frame, is_confirmed = QInputDialog.getInt(self._window, "Show a frame", "Frame", item.frame + 1, 1, count)
        if is_confirmed:
            self.opening.show_again(item, frame - 1)

    def simulate(self) -> None:
        images = {key: item for key, item in self._session.images.items() if isinstance(item.image, Volume)}
        titles = {key: item.label for key, item in images.items()}
        phantoms = choice_box(
            {name: f"The {name} phantom" for name in phantom_names()} | titles, "A built-in phantom, or an open image"
        )
        mu_maps = choice_box({"": "Water, wherever there is activity"} | titles, "For an image: an open mu-map in 1/cm")
        extra = Box(layout=column(label("Activity"), phantoms, label("Attenuation"), mu_maps, spacing=4))
        settings = dialogs.ask_settings(self._window, "Simulate scans", api.SimulationSettings, extra=extra)
        if settings is None:
            return
        phantom, mu = (
            images[key].image if key in images else key or None
            for key in (phantoms.currentData(), mu_maps.currentData())
        )
        # The rods need no corrections, and are made again from their seed. Other scans are kept as files.
        folders: Sequence[Path | None] = (
            [None] if phantom == "rods" else file_dialogs.ask_folder(self._window, "A folder for the scans")
        )
        for folder in folders:

            def work(progress: Progress, folder: Path | None = folder) -> Found:
                scans = api.simulate(phantom, folder, settings, mu=mu, progress=progress)  # type: ignore[arg-type]
                beside = find_all([folder / MU_NAME, folder / NORM_NAME], progress) if folder else []
                return replace(
                    read_entries(beside, api.OpenSettings(), {}, progress), scans=scan_items(scans, progress)
                )

            self._session.computing.add("Simulating", work, self._session.add)

    def self_test(self) -> None:
        def report(checks: dict[str, bool]) -> None:
            lines = [
                f"{name.capitalize()}: {'passed' if passed else 'FAILED'}"
                for name, passed in (checks | check_drawing()).items()
            ]
            QMessageBox.information(self._window, "Self-test", "\n".join(lines))

        self._session.compute("Self-test", check_computing, report)

    def about(self) -> None:
        QMessageBox.about(
            self._window,
            "About petgui",
            f"petgui {__version__}\n\nShows how far a PET image can be trusted.\n{NOT_A_DEVICE}\n\n"
            "It uses Qt and PySide6 under the LGPL v3, and the Inter typeface under the SIL Open Font License.",
        )
