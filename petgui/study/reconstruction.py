"""From one scan to one image. A bootstrap starts the same way."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.formats.source import naming
from petgui.model.errors import SettingError
from petgui.model.layout import SinogramLayout
from petgui.model.scan import Frame, Scan
from petgui.model.settings import as_text
from petgui.model.volume import Calibration, Grid, Volume
from petgui.recon.corrections.terms import plane_means
from petgui.recon.methods import METHODS
from petgui.recon.plan import Plan, Reconstructor
from petgui.recon.settings import ReconSettings, idle_settings, input_layout, output_grid, resolve
from petgui.recon.stitching import Share, bed_plan, slice_weights, slices_in_reach, stitched
from petgui.study.correcting import BedTerms, Corrector, chosen_corrections, corrected_for
from petgui.study.correction_inputs import CorrectionInputs, opened

# Per line of response of the slice in which a typical count lies. The R4 rods have about 0.7.
LEAST_USEFUL_COUNTS_PER_LINE = 0.1


def sparseness_note(layout: SinogramLayout, slice_counts: NDArray[np.float64]) -> str | None:
    ordered = np.sort(slice_counts.clip(0))
    typical = ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]
    if typical >= LEAST_USEFUL_COUNTS_PER_LINE * layout.bins * layout.geometry.crystals_per_ring / 2:
        return None
    return (
        f"The counts are too few for a useful map: {ordered.sum():,.0f} in all, and about {typical:,.0f} in a "
        "typical plane. The images show mostly noise."
    )


@dataclass(frozen=True, eq=False)
class PreparedBed:
    """It is binned and checked, and its corrections are worked out."""

    plan: Plan
    method: str
    terms: BedTerms
    share: Share
    slice_counts: NDArray[np.float64]

    def build(self, workers: Workers) -> Reconstructor:
        workers.progress.start("Preparing the projector")
        return METHODS[self.method].build(self.plan, self.terms.corrections, workers)


class Preparation[AnyReconSettings: ReconSettings]:
    """Hands out a scan's beds one at a time, so that memory does not grow with their number.

    The first bed's counts settle what is still open in `settings` and `plan`.
    """

    def __init__(
        self,
        scan: Scan,
        settings: AnyReconSettings,
        like: Grid | None,
        given: CorrectionInputs | None,
        workers: Workers,
    ) -> None:
        with naming(scan.name):
            scan.layout.bin_offsets_mm()
        grid, position = output_grid(scan, settings, like), scan.exam.patient_position
        self._slices: dict[int, slice | None] = {0: None}
        if len(scan.beds) > 1:
            grid = replace(grid, scanner_centre_z_mm=None)
            reach = {n: slices_in_reach(grid, bed.prompts.layout, position) for n, bed in enumerate(scan.beds)}
            self._slices = {number: slices for number, slices in reach.items() if slices}
            if not self._slices:
                raise SettingError("like", "the image lies outside the scanner's field of view")
        self.scan, self.numbers, self._grid = scan, list(self._slices), grid
        self._is_settled = False
        self._resolve(settings, np.zeros(1))  # bad settings are refused before any data are read
        for name in idle_settings(settings.method):
            if getattr(settings, name) != ReconSettings.model_fields[name].default:
                workers.progress.note(f"{settings.method} has no use for the setting '{name}', and ignores it.")
        settings, self.inputs = opened(settings, given, scan, workers.progress)
        self.settings = chosen_corrections(scan, settings)
        self.plan = self._resolve(self.settings, np.zeros(1))[1]
        self.corrector = Corrector(scan, self.settings, self.inputs, workers)
        self.applied: dict[str, None] = {}  # in words, to any bed so far

    def _resolve(self, settings: AnyReconSettings, slice_counts: NDArray[np.float64]) -> tuple[AnyReconSettings, Plan]:
        return resolve(self.scan.each_bed()[self.numbers[0]], settings, self._grid, slice_counts)

    def each_bed(self, workers: Workers) -> Iterator[tuple[int, Workers]]:
        """With workers whose progress names it."""
        for count, number in enumerate(self.numbers, 1):
            title = f"Bed {count} of {len(self.numbers)}"
            yield number, workers.reporting_to(workers.progress.part(title)) if len(self.scan.beds) > 1 else workers

    def bed(
        self, number: int, workers: Workers, must_be_counts: bool = False, piece: Scan | None = None
    ) -> PreparedBed:
        """`piece` stands in for the bed, and has had the time frame cut from it."""
        scan, frame = (piece, None) if piece else (self.scan.each_bed()[number], self.settings.frame)
        layout, slices = input_layout(scan, self.settings), self._slices[number]
        terms = self.corrector.bed(scan, number, layout, frame, must_be_counts, workers)
        counts, slice_counts = terms.counts, terms.counts.slice_totals()
        if not self._is_settled:
            (self.settings, self.plan), self._is_settled = self._resolve(self.settings, slice_counts), True
            # Scaled values say nothing about the number of counts.
            note = sparseness_note(layout, slice_counts)
            if note and np.array_equal(counts.values, np.rint(counts.values)):
                workers.progress.note(note)
        self.applied |= dict.fromkeys(terms.applied)
        plan, share = self.plan, Share(terms.scale)
        if slices:
            plan = bed_plan(self.plan, layout, slices, scan.exam.patient_position)
            efficiency = plane_means(terms.corrections.efficiency, layout)
            share = Share(terms.scale, slices, slice_weights(plan, efficiency, terms.scale))
        return PreparedBed(plan, self.settings.method, terms, share, slice_counts)

    def protocol(self) -> dict[str, str]:
        plan, method = self.plan, METHODS[self.settings.method]
        updates = (
            f", {plan.iterations} iterations of {plan.subsets} subsets" * method.is_iterative + ", PSF" * plan.has_psf
        )
        return {
            "Scanner": self.scan.layout.geometry.name,
            "Reconstruction": f"petgui {self.settings.method}{updates}",
            "Filter": f"{as_text(self.settings.filter_mm)} mm",
            "Corrections": ", ".join(corrected_for(self.settings)) or "none",
        }

    def volume(self, values: NDArray[np.float32], frame_s: Frame | None) -> Volume:
        units, exam = self.corrector.scaling.units, self.scan.exam
        return Volume(
            np.ascontiguousarray(values),
            self.plan.grid,
            units,
            exam,
            self.scan.sources + self.inputs.sources,
            Calibration.of(units, exam.scan_time) if units == "Bq/ml" else None,
            frame_s and frame_s[1] - frame_s[0],
            protocol=self.protocol(),
            corrections=tuple(self.applied),
            frame_of_reference=self.inputs.mu.frame_of_reference
            if self.inputs.mu and not self.settings.mu_shift_mm
            else None,
        )


def earlier_iterations(settings: ReconSettings, plan: Plan) -> list[int]:
    if settings.keep_iterations and max(settings.keep_iterations) > plan.iterations:
        raise SettingError("keep_iterations", f"there are only {plan.iterations} iterations")
    return sorted(set(settings.keep_iterations or ()) - {plan.iterations})


def reconstruct_each[AnyReconSettings: ReconSettings](
    preparation: Preparation[AnyReconSettings], workers: Workers
) -> dict[int, Volume]:
    """By iteration: those that are to be kept, and the final one."""
    frames_s = []

    def images(number: int, workers: Workers) -> tuple[Share, NDArray[np.float32]]:
        bed = preparation.bed(number, workers)
        earlier, reconstructor = earlier_iterations(preparation.settings, bed.plan), bed.build(workers)
        frames_s.append(bed.terms.frame_s)
        workers.progress.start("Reconstructing", 1)
        return bed.share, reconstructor.reconstruct(bed.terms.counts, workers, earlier)

    stack = stitched((images(*each) for each in preparation.each_bed(workers)), preparation.plan, workers)
    numbers = [*earlier_iterations(preparation.settings, preparation.plan), preparation.plan.iterations]
    return {number: preparation.volume(stack[..., index], frames_s[0]) for index, number in enumerate(numbers)}


def reconstruct(
    scan: Scan,
    settings: ReconSettings,
    workers: Workers,
    like: Grid | None = None,
    given: CorrectionInputs | None = None,
) -> Volume:
    return reconstruct_each(Preparation(scan, settings, like, given, workers), workers).popitem()[1]
