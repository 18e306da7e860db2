"""Decides which corrections a scan gets, and works them out for one bed at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Counts, Term
from petgui.model.errors import InputError, SettingError
from petgui.model.layout import SinogramLayout
from petgui.model.normalisation import Normalisation
from petgui.model.progress import Progress
from petgui.model.scan import Frame, Scan
from petgui.model.volume import Volume
from petgui.recon import psf
from petgui.recon.binning import Binned, BinningSettings, as_term, bin_prompts, binned_layout
from petgui.recon.corrections import mu_map, scatter
from petgui.recon.corrections.alignment import check_alignment
from petgui.recon.corrections.coarse import Coarse
from petgui.recon.corrections.cylinder import normalisation_from
from petgui.recon.corrections.normalisation import (
    check_components,
    component_efficiency,
    geometric_efficiency,
    live_fractions,
)
from petgui.recon.corrections.randoms import RandomsModel
from petgui.recon.corrections.settings import ESTIMATE, FILE, GEOMETRY, NONE
from petgui.recon.corrections.terms import Corrections, Separable, added, multiplied, scaled, stored
from petgui.recon.methods import METHODS
from petgui.recon.settings import ReconSettings, with_usual_span
from petgui.study import bed_data
from petgui.study.bed_data import has_delayeds, is_precorrected
from petgui.study.correction_inputs import CorrectionInputs, about
from petgui.study.units import Scaling

_TITLES = {"norm": "normalisation", "mu": "attenuation", "randoms": "randoms", "scatter": "scatter"}


def chosen_corrections[AnyReconSettings: ReconSettings](scan: Scan, settings: AnyReconSettings) -> AnyReconSettings:
    """Every correction that the inputs allow, unless the settings or the scan's header say otherwise."""
    has_mu = settings.mu not in (None, NONE)
    usual = {
        "mu": NONE,
        "norm": GEOMETRY,
        "randoms": ESTIMATE if has_delayeds(scan) else NONE,
        "scatter": ESTIMATE if has_mu else NONE,
    }
    for name, title in _TITLES.items():
        if is_precorrected(scan, name):
            if getattr(settings, name) not in (None, NONE, GEOMETRY):
                raise SettingError(name, f"{scan.name} is corrected for {title} already")
            usual[name] = NONE
        else:
            usual[name] = getattr(settings, name) or usual[name]
    if usual["randoms"] == ESTIMATE and not has_delayeds(scan):
        raise SettingError("randoms", f"{scan.name} has no delayeds to estimate them from")
    if usual["scatter"] == ESTIMATE and not has_mu:
        raise SettingError("scatter", "it is simulated in the attenuation map, so give a CT or a mu-map")
    if (settings.psf or settings.psf_file) and not METHODS[settings.method].takes_psf:
        able = " and ".join(name for name, method in METHODS.items() if method.takes_psf)
        raise SettingError("psf", f"only {able} can model it, since {settings.method} does not work on the raw lines")
    return settings.model_copy(update=usual)


def corrected_for(settings: ReconSettings) -> list[str]:
    """In a word each. The settings are those of `chosen_corrections`."""
    return [title for name, title in _TITLES.items() if getattr(settings, name) not in (NONE, GEOMETRY)]


@dataclass(eq=False)
class Background:
    """A scan's own, and the means to estimate a replicate's."""

    randoms: Term | None = None
    scatter: Term | None = None
    randoms_model: RandomsModel | None = None
    estimate_scatter: Callable[[Counts, Term | None, Workers], Term | None] | None = None  # from prompts and randoms


@dataclass(eq=False)
class BedTerms:
    """One bed's counts, and all that explains them besides the image."""

    counts: Counts  # with their background
    frame_s: Frame | None
    corrections: Corrections
    background: Background
    delayeds: Counts | None
    applied: list[str]  # in words
    scale: float = 1.0  # from the reconstruction to the image's units


def _randoms(
    source: SinogramLayout, binned: Binned, has_gaps: bool, workers: Workers
) -> tuple[Background, Counts | None]:
    """Whole numbers are delayeds, and are smoothed. Anything else is taken as it is."""
    if not binned.is_whole or binned.values.min() == binned.values.max() > 0:
        return Background(stored(binned.values)), None
    delayeds = binned.counts()
    if not len(delayeds.values):
        return Background(), None
    model = RandomsModel(source, delayeds, has_gaps, workers)
    return Background(model.term, randoms_model=model), delayeds


def cylinder_normalisation(scan: Scan, workers: Workers) -> Normalisation:
    layout = binned_layout(scan.layout, with_usual_span(scan, BinningSettings()))
    workers.progress.start("Reading the cylinder's scan", 1 + has_delayeds(scan))
    prompts = bed_data.raw_counts(scan, bin_prompts(scan, layout, None, workers.progress))
    randoms = None
    if has_delayeds(scan):
        delayeds = bed_data.own_delayeds(scan, layout, None, workers.progress)
        randoms = _randoms(scan.layout, delayeds, True, workers)[0].randoms
    workers.progress.start("Estimating the efficiencies")
    return normalisation_from(scan.layout, layout, as_term(prompts), randoms, scan.exam, workers)


class Corrector:
    """Holds what all beds share. The settings are those of `chosen_corrections`, with their files opened."""

    def __init__(self, scan: Scan, settings: ReconSettings, inputs: CorrectionInputs, workers: Workers) -> None:
        self._settings, self._inputs, self._norm = settings, inputs, inputs.norm
        for name, given in [("randoms", inputs.randoms), ("scatter", inputs.scatter)]:
            if given and len(given.beds) != len(scan.beds):
                with about(name, given):
                    raise InputError(f"the scan has {len(scan.beds)} beds, and it has {len(given.beds)}")
        self.mu: Volume | None = None
        self.on_misplaced: Callable[[SettingError], object] | None = None  # in place of refusing the mu-map
        if inputs.mu:
            workers.progress.start("Preparing the attenuation map")
            with about("mu", inputs.mu):
                mu, self._mu_words = mu_map.mu_map(inputs.mu, settings.kvp, scan.layout.geometry, workers.progress)
                self.mu = mu_map.moved(mu, settings.mu_shift_mm, scan)
                for bed in scan.beds:
                    mu_map.check_reach(self.mu, bed.prompts.layout.geometry, scan.exam.patient_position)
        self._norm_words = "normalisation from " + ("a sinogram" if isinstance(self._norm, Scan) else "components")
        cylinder = scan if settings.norm == ESTIMATE else self._norm
        if isinstance(cylinder, Scan) and (cylinder is scan or bed_data.is_counted(cylinder)):
            with about("norm", cylinder):
                self._norm, self._norm_words = (
                    cylinder_normalisation(cylinder, workers),
                    "normalisation from a cylinder",
                )
        factor = self._norm.calibration_factor if isinstance(self._norm, Normalisation) else None
        self.scaling = Scaling(scan, settings, factor, workers.progress)

    def _efficiency(
        self, scan: Scan, layout: SinogramLayout, frame: Frame | None, progress: Progress
    ) -> tuple[Term, list[str]]:
        norm, settings, source = self._norm, self._settings, scan.layout
        if norm is None:
            if settings.norm == NONE:
                return Separable.ones(source).rebinned(source, layout), []
            return geometric_efficiency(source).rebinned(source, layout), ["detector gaps and ring pairs per plane"]
        with about("norm", self._inputs.norm):
            if isinstance(norm, Scan):
                binned = bed_data.given_sinogram(norm, source, layout, progress, not settings.norm_is_efficiency)
                if not binned.values.any():
                    raise InputError("it is empty")
                return stored(binned.values), [self._norm_words]
            check_components(norm, source, layout)
        fractions = None
        if norm.dead_time_s is not None and not is_precorrected(scan, "dead time"):
            singles = scan.bed.singles(frame, progress) if scan.bed.singles else None
            fractions = None if singles is None else live_fractions(norm, singles, layout.geometry)
            if fractions is None:
                progress.note("Dead time is not corrected, since the scan has no usable singles rates.")
        words = [self._norm_words, *["dead time"] * (fractions is not None)]
        return component_efficiency(norm, source, layout, fractions), words

    def _given(
        self, name: str, number: int, source: SinogramLayout, layout: SinogramLayout, progress: Progress
    ) -> Binned:
        given: Scan = getattr(self._inputs, name).each_bed()[number]
        with about(name, given):
            return bed_data.given_sinogram(given, source, layout, progress)

    def bed(
        self,
        scan: Scan,
        number: int,
        layout: SinogramLayout,
        frame: Frame | None,
        must_be_counts: bool,
        workers: Workers,
    ) -> BedTerms:
        """`scan` is that bed alone, or a piece of it."""
        settings, source, progress, quiet = self._settings, scan.layout, workers.progress, workers.progress.quiet()

        def prompts() -> tuple[Counts, Frame | None]:
            binned = bin_prompts(scan, layout, frame, progress)
            if must_be_counts:
                return bed_data.raw_counts(scan, binned), binned.frame_s
            return bed_data.any_values(scan, binned, not METHODS[settings.method].takes_psf, progress), binned.frame_s

        reads: dict[str, Callable[[], Any]] = {"prompts": prompts}
        if settings.randoms == ESTIMATE:
            reads["randoms"] = lambda: bed_data.own_delayeds(scan, layout, frame, quiet)
        reads["norm"] = lambda: self._efficiency(scan, layout, frame, quiet)
        for name in ("randoms", "scatter"):
            if getattr(settings, name) == FILE:
                reads[name] = lambda name=name: self._given(name, number, source, layout, quiet)  # type: ignore[misc]
        progress.start("Reading the scan", 1)
        read = dict(zip(reads, workers.map(lambda task: task(), reads.values()), strict=True))

        (counts, frame_s), (efficiency, words) = read["prompts"], read["norm"]
        scanner, position = layout.geometry, scan.exam.patient_position
        mu = mu_map.placed(self.mu, scanner, position, scatter.reach_mm(scanner)) if self.mu else None
        table, blur = self._inputs.psf_file, None
        if settings.psf:
            blur = psf.from_table(layout, table) if table else psf.from_crystals(layout)
        background, delayeds = Background(), None
        if "randoms" in read:
            progress.start("Estimating the randoms")
            background, delayeds = _randoms(source, read.pop("randoms"), settings.norm != NONE, workers)
            words += [f"randoms from {'delayeds' if delayeds else 'a sinogram'}"] * bool(background.randoms)
        if "scatter" in read:
            background.scatter = stored(read["scatter"].values)
            words.append("scatter from a sinogram")
        if pieces := getattr(settings, "pieces", None):  # the given sinograms are those of the whole
            background.scatter = scaled(background.scatter, 1 / pieces)
            if settings.randoms == FILE:
                background.randoms, background.randoms_model = scaled(background.randoms, 1 / pieces), None
        terms = BedTerms(counts, frame_s, Corrections(efficiency, mu, blur), background, delayeds, words)
        if mu:
            terms.applied.append(self._mu_words)
            self._with_mu(scan, terms, workers)
        terms.scale, words = self.scaling.of_bed(scan.bed, frame_s)
        terms.applied += words + [f"PSF from {'a table' if table else 'the crystals'}"] * settings.psf
        terms.counts = replace(counts, background=added(terms.background.randoms, terms.background.scatter))
        return terms

    def _with_mu(self, scan: Scan, terms: BedTerms, workers: Workers) -> None:
        """Checks that it lies on the activity, and simulates the scatter in it."""
        layout, efficiency, quiet = (
            terms.counts.layout,
            terms.corrections.efficiency,
            workers.reporting_to(workers.progress.quiet()),
        )
        workers.progress.start(
            "Estimating the scatter" if self._settings.scatter == ESTIMATE else "Checking the mu-map"
        )
        coarse = Coarse(layout, efficiency, terms.corrections.mu_per_mm, quiet)
        prompts, randoms = (
            coarse.rebinned(as_term(terms.counts), quiet),
            coarse.rebinned(terms.background.randoms, quiet),
        )
        assert self.mu
        advice = mu_map.shift_advice(self.mu, layout.geometry, scan.exam.patient_position)
        has_randoms = bool(terms.background.randoms) or is_precorrected(scan, "randoms")
        try:
            with about("mu", self._inputs.mu):
                check_alignment(coarse, prompts - randoms, has_randoms, advice, workers.progress)
        except SettingError as error:
            if self.on_misplaced is None:
                raise
            self.on_misplaced(error)
            return
        if self._settings.scatter != ESTIMATE:
            return
        model = scatter.ScatterModel(coarse, scan.exam, quiet)

        def estimate(prompts: NDArray[np.float32], randoms: NDArray[np.float32], workers: Workers) -> Term | None:
            with about("scatter"):
                found = model.estimate(prompts, randoms, workers)
            return multiplied(found.term(layout), efficiency) if found else None

        terms.background.scatter = estimate(prompts, randoms, quiet)
        terms.background.estimate_scatter = lambda counts, randoms, workers: estimate(
            coarse.rebinned(as_term(counts), workers), coarse.rebinned(randoms, workers), workers
        )
        terms.applied.append("scatter from a single-scatter simulation")
        if not has_randoms:
            workers.progress.note("Randoms are not corrected, so any that the scan has are counted as scatter.")
