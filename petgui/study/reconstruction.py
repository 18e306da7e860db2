"""From one scan to one image. A bootstrap starts the same way."""

from dataclasses import dataclass, replace
from typing import Generic

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.formats.source import naming
from petgui.model.counts import Corrections, Counts
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout
from petgui.model.progress import Progress
from petgui.model.scan import Fingerprint, Scan, Sinogram
from petgui.model.volume import Grid, Volume
from petgui.recon.binning import Binned, Frame, bin_prompts
from petgui.recon.corrections import geometric_efficiency, rebin_corrections, uniform_efficiency
from petgui.recon.methods import METHODS
from petgui.recon.plan import Plan, Reconstructor
from petgui.recon.settings import AnyReconSettings, ReconSettings, idle_settings, input_layout, resolve

# Per line of response of the slice in which a typical count lies. The R4 rods have about 0.7.
LEAST_USEFUL_COUNTS_PER_LINE = 0.1


@dataclass(frozen=True, eq=False)
class Terms:
    """Expected counts = detector model x `multiplicative` x projection + `additive`, in the scan's own layout."""

    multiplicative: NDArray[np.float32] | None = None
    additive: NDArray[np.float32] | None = None


def _applied_corrections(scan: Scan) -> tuple[str, ...]:
    return scan.bed.prompts.corrections if isinstance(scan.bed.prompts, Sinogram) else ()


def raw_counts(scan: Scan, binned: Binned) -> Counts:
    """Refuses what cannot be resampled."""
    _refuse_negatives(scan, binned)
    if applied := _applied_corrections(scan):
        raise InputError(f"{scan.name} is precorrected ({', '.join(applied)}). Only raw counts can be resampled")
    if not binned.is_whole:
        raise InputError(
            f"{scan.name} holds values that are not whole numbers, so it was scaled or corrected. "
            "Only raw counts can be resampled"
        )
    return _occupied(scan, binned)


def _any_values(scan: Scan, binned: Binned, method: str, progress: Progress) -> Counts:
    if not (_applied_corrections(scan) or scan.layout.arc_corrected):
        _refuse_negatives(scan, binned)
    if binned.lowest < 0 and METHODS[method].is_iterative:
        progress.note("The data are precorrected. OSEM cannot use their negative values, and takes them as zero.")
        np.maximum(binned.values, 0, out=binned.values)
    return _occupied(scan, binned)


def _refuse_negatives(scan: Scan, binned: Binned) -> None:
    if binned.lowest < 0:
        raise InputError(f"{scan.name} holds negative values (down to {binned.lowest:g}), so it is not raw counts")


def _occupied(scan: Scan, binned: Binned) -> Counts:
    counts = binned.counts()
    if not len(counts.values):
        raise InputError(f"{scan.name} is empty: it has no counts in the chosen time and ring differences")
    return counts


def detector_model(scan: Scan, norm: str) -> Corrections:
    """Normalised data have been divided by it already."""
    is_normalised = any("normali" in correction.lower() for correction in _applied_corrections(scan))
    return (geometric_efficiency if norm == "geometry" and not is_normalised else uniform_efficiency)(scan.layout)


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
class Prepared(Generic[AnyReconSettings]):
    """A scan that is binned and checked, with nothing about its reconstruction left open."""

    settings: AnyReconSettings
    plan: Plan
    corrections: Corrections
    counts: Counts
    frame_s: Frame | None

    def build(self, workers: Workers) -> Reconstructor:
        workers.progress.start("Preparing the projector")
        return METHODS[self.settings.method].build(self.plan, self.corrections, workers)


def prepare(
    scan: Scan, settings: AnyReconSettings, like: Grid | None, terms: Terms, must_be_counts: bool, progress: Progress
) -> Prepared[AnyReconSettings]:
    with naming(scan.name):
        scan.layout.bin_offsets_mm()
    layout = input_layout(scan, settings)
    resolve(scan, settings, like, np.zeros(1))  # bad settings are refused before the data are read
    progress.start("Reading the scan", 1)
    for name in idle_settings(settings.method):
        if getattr(settings, name) != ReconSettings.model_fields[name].default:
            progress.note(f"{settings.method} has no use for the setting '{name}', and ignores it.")
    binned = bin_prompts(scan, layout, settings.frame, progress)
    counts = raw_counts(scan, binned) if must_be_counts else _any_values(scan, binned, settings.method, progress)
    frame_s = binned.frame_s
    del binned
    slice_counts = counts.slice_totals()
    settings, plan = resolve(scan, settings, like, slice_counts)
    # Scaled values say nothing about the number of counts.
    if (note := sparseness_note(layout, slice_counts)) and np.array_equal(counts.values, np.rint(counts.values)):
        progress.note(note)

    model = detector_model(scan, settings.norm)
    given = {name: np.ascontiguousarray(term, np.float32) for name, term in vars(terms).items() if term is not None}
    origins = (*model.origins, *(f"{name} term {_short_hash(term)}" for name, term in given.items()))
    model = replace(model, multiplicative=given.get("multiplicative"), additive=given.get("additive"), origins=origins)
    return Prepared(settings, plan, rebin_corrections(model, scan.layout, layout), counts, frame_s)


def _short_hash(term: NDArray[np.float32]) -> str:
    return Fingerprint.of(term.data).sha256[:16]


def reconstruct(scan: Scan, settings: ReconSettings, like: Grid | None, terms: Terms, workers: Workers) -> Volume:
    prepared = prepare(scan, settings, like, terms, False, workers.progress)
    reconstructor = prepared.build(workers)
    workers.progress.start("Reconstructing", 1)
    values = reconstructor.reconstruct(prepared.counts, workers)
    return Volume(values, prepared.plan.grid, "arbitrary", scan.exam, scan.sources)
