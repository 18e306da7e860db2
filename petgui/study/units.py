"""What an image's values mean: Bq/ml if all that this takes is known, and arbitrary units otherwise."""

from petgui.model.errors import SettingError
from petgui.model.progress import Progress
from petgui.model.scan import Bed, Frame, Scan, Sinogram
from petgui.model.volume import Units
from petgui.recon.corrections.activity import calibration_bin_mm, effective_duration_s
from petgui.recon.corrections.settings import NONE, CorrectionSettings
from petgui.study.bed_data import is_precorrected


def _lacking(scan: Scan, settings: CorrectionSettings) -> list[str]:
    has_duration = all(bed.frame_s or not isinstance(bed.prompts, Sinogram) for bed in scan.beds)
    needs = {
        "a CT or mu-map": settings.mu != NONE or is_precorrected(scan, "mu"),
        "the scan's duration": has_duration or is_precorrected(scan, "duration"),
        "the nuclide": scan.exam.half_life_s and scan.exam.branching_fraction,
    }
    return [name for name, is_met in needs.items() if not is_met]


class Scaling:
    def __init__(
        self, scan: Scan, settings: CorrectionSettings, stored_factor: float | None, progress: Progress
    ) -> None:
        """`stored_factor` is the normalisation's calibration."""
        self._scan, self._factor, lacking = scan, settings.calibration or stored_factor, _lacking(scan, settings)
        self._words = "calibration " + ("as entered" if settings.calibration else "from the normalisation")
        if lacking and settings.calibration:
            raise SettingError("calibration", f"Bq/ml also needs {' and '.join(lacking)}")
        if lacking and stored_factor:
            progress.note(f"The image is in arbitrary units, since Bq/ml also needs {' and '.join(lacking)}.")
            self._factor = None
        if len(scan.beds) > 1 and not scan.exam.half_life_s:
            progress.note("The nuclide is not recorded, so decay from one bed to the next is not corrected.")
        elif len(scan.beds) > 1 and len({bed.delay_s + (bed.frame_s or [0])[0] for bed in scan.beds}) == 1:
            progress.note("The beds' headers have no start times that differ. Only their own clocks correct for decay.")
        self.units: Units = "Bq/ml" if self._factor else "arbitrary"

    def of_bed(self, bed: Bed, frame_s: Frame | None) -> tuple[float, list[str]]:
        """From counts per crystal pair and mm, and what that corrects for."""
        scan, scale, words = self._scan, 1.0, []
        if frame_s:
            half_life_s = None if is_precorrected(scan, "decay") else scan.exam.half_life_s
            scale /= effective_duration_s(frame_s, bed.delay_s, half_life_s)
            if is_precorrected(scan, "duration"):
                scale *= frame_s[1] - frame_s[0]
            words += ["frame length", *["decay"] * bool(half_life_s)]
        if bed.live_fraction:
            scale /= bed.live_fraction
            words.append("dead time")
        if self._factor:
            scale *= self._factor * calibration_bin_mm(scan.layout.geometry) / (scan.exam.branching_fraction or 1)
            words += ["branching fraction", self._words]
        return scale, words
