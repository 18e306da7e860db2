"""What the user can ask for about corrections, besides applying them."""

from dataclasses import dataclass

from PySide6.QtWidgets import QWidget

from petgui import api
from petgui.formats.interfile.normalisation import ENDING
from petgui.gui import dialogs, file_dialogs
from petgui.gui.items import Found
from petgui.gui.session import Session
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.recon.corrections.settings import CorrectionSettings
from petgui.study.correction_inputs import record_corrections
from petgui.study.review import review


@dataclass(frozen=True)
class CorrectingActions:
    session: Session
    window: QWidget

    def calibrate(self, scan: Scan, recon: api.ReconSettings, given: api.CorrectionInputs) -> None:
        explanation = (
            f"{scan.name} must be a scan of a uniform cylinder that fills the scanner's length. The crystals' "
            "efficiencies are estimated from it, unless a normalisation is chosen. With its concentration, and its CT "
            "or mu-map open, you also get the factor for Bq/ml. The result becomes this study's normalisation."
        )
        asked = dialogs.ask_settings(
            self.window, "Calibrate from a cylinder", api.CalibrateSettings, ["activity_bq_ml"], None, explanation
        )
        output = asked and file_dialogs.ask_output(
            self.window, "Save the normalisation", "norm", {ENDING: "Normalisation"}
        )
        if not (asked and output):
            return
        settings = asked.model_copy(
            update=recon.model_dump(include=set(CorrectionSettings.model_fields) - {"calibration"})
        )

        def work(progress: Progress) -> Found:
            found = api.calibrate(scan, output[0], settings, inputs=given, overwrite=output[1], progress=progress)
            norm = api.load(output[0])
            assert isinstance(norm, api.Normalisation)
            notes = [f"The calibration factor is {found.factor:.5g} Bq s per count."] if found.factor else []
            record = record_corrections(api.CorrectionInputs(norm=norm), progress)["norm"]
            return Found(notes=notes + progress.notes, normalisation=(record, norm))

        self.session.computing.add("Calibrating", work, self.session.add)

    def save_sinograms(self, scan: Scan, settings: api.ReconSettings, given: api.CorrectionInputs) -> None:
        settings = settings.model_copy(update={"method": "lor-osem3d"})
        for folder in file_dialogs.ask_folder(self.window, "A folder for the sinograms"):
            self.session.compute(
                "Saving the corrections",
                lambda workers, folder=folder: review(scan, settings, given, workers, folder),  # type: ignore[misc]
            )
