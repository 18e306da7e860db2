"""What the user can ask for in order to compare methods: the paper's study, a check on a scan, and regions."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtWidgets import QWidget

from petgui import api
from petgui.gui import dialogs, file_dialogs
from petgui.gui.items import Found, scan_items
from petgui.gui.session import Session
from petgui.model.errors import SettingError
from petgui.model.progress import Progress
from petgui.model.region import Region
from petgui.model.scan import Scan
from petgui.model.volume import Grid
from petgui.study import method_check
from petgui.study.example import paper_study
from petgui.study.folder import unused_name
from petgui.study.reproduction import reproduce


@dataclass(frozen=True)
class ComparingActions:
    session: Session
    window: QWidget

    def open_paper(self, quick: bool) -> None:
        session = self.session
        if session.attempt(lambda: session.open_study(paper_study())):
            study, settings = session.ensure_study(), api.ReproduceSettings(quick=quick)
            session.compute("The paper's study", lambda workers: reproduce(study, settings, False, workers))
            session.images_shown.emit()

    def check_methods(
        self, scan: Scan, recon: api.ReconSettings, like: Grid | None, given: api.CorrectionInputs, time_text: str
    ) -> None:
        session = self.session
        explanation = (
            "A smooth fit of this scan is taken as the truth. petgui simulates a gold standard and each method at "
            "your count level, with the reconstruction in the form. The Tests tab then gives each method's error in "
            f"your region, and how many scans SNP would need. It takes about {time_text}. "
            "The name of an unfinished check resumes it."
        )
        values = {"name": unused_name("Check", [layer.group or "" for layer in session.runs])}
        asked = dialogs.ask_settings(
            self.window,
            "Check the methods on my data",
            api.CheckSettings,
            ["name", "replicates", "seed"],
            values,
            explanation,
        )
        if asked is None:
            return
        shared = recon.model_dump(include=set(api.ReconSettings.model_fields))
        settings, study = asked.model_copy(update=shared), session.ensure_study()
        region = session.view.region_among(session.regions)
        session.compute(
            settings.name,
            lambda workers: method_check.check_methods(scan, study, settings, region, like, False, workers, given),
        )
        session.change_view(group=settings.name.strip())
        session.tests_shown.emit()

    def split(self, scan: Scan) -> None:
        explanation = "The pieces join the study's scans, and need no files. Each is a scan that is that much shorter."
        if settings := dialogs.ask_settings(self.window, "Split the scan", api.SplitSettings, explanation=explanation):

            def work(progress: Progress) -> Found:
                pieces = api.split(scan, None, settings, progress=progress)
                return Found(scan_items(pieces, progress), problems=progress.notes)

            self.session.computing.add("Splitting", work, self.session.add)

    def export_replicates(self, scans: Sequence[Scan]) -> None:
        names = ["resample", "replicates", "format", "seed", "span", "max_ring_difference", "frame"]
        explanation = "Writes replicates of the ticked scans, with their delayeds, for another program to reconstruct."
        settings = dialogs.ask_settings(
            self.window, "Export replicates", api.ResampleSettings, names, None, explanation
        )
        if settings and (folders := file_dialogs.ask_folder(self.window, "A folder for the replicates")):
            self.session.computing.add(
                "Exporting replicates", lambda progress: api.resample(scans, folders[0], settings, progress=progress)
            )

    def edit_region(self, name: str | None = None) -> None:
        session = self.session
        old = next((region for region in session.regions if region.name == (name or session.view.region)), None)
        if old is None:
            return

        def check(region: Region) -> None:
            if region.name != old.name and any(other.name == region.name for other in session.regions):
                raise SettingError("name", "the study has a region of that name already")

        if new := dialogs.ask_settings(self.window, "Edit the region", Region, None, old.model_dump(), check=check):
            session.remember_regions()
            session.put_region(new, old.name)
