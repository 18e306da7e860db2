"""Each correction beside the data, to be judged before anything is reconstructed with it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.formats.saving import save, writer_for
from petgui.model.counts import Term
from petgui.model.errors import SettingError
from petgui.model.layout import SinogramLayout
from petgui.model.scan import Bed, Scan, Sinogram
from petgui.model.volume import Volume
from petgui.recon.binning import as_term
from petgui.recon.corrections.coarse import Coarse
from petgui.recon.corrections.normalisation import inverted
from petgui.recon.corrections.terms import attenuation, evaluated
from petgui.recon.field import Field, default_grid
from petgui.recon.finishing import smooth
from petgui.recon.projector import Projector
from petgui.recon.settings import ReconSettings
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.reconstruction import Preparation, PreparedBed

SINOGRAMS = "norm", "attenuation", "randoms", "scatter"
_OVERLAY_PIXELS = 192


@dataclass(frozen=True, eq=False)
class BedReview:
    """Sinograms are by (slice, view, bin), with oblique planes rebinned and views merged."""

    layout: SinogramLayout
    sinograms: dict[str, NDArray[np.float32]]  # prompts, efficiency, and any of delayeds, randoms, scatter and survival
    emission: Volume  # not corrected for attenuation, so that it owes nothing to the mu-map
    mu: Volume | None

    def fractions(self) -> dict[str, float | None]:
        prompts, randoms, scatter = (
            float(self.sinograms[name].sum(dtype=np.float64)) if name in self.sinograms else None
            for name in ("prompts", "randoms", "scatter")
        )
        net = (prompts or 0) - (randoms or 0)
        return {
            "randoms_fraction": randoms / prompts if randoms is not None and prompts else None,
            "scatter_fraction": scatter / net if scatter is not None and net > 0 else None,
        }


@dataclass(frozen=True, eq=False)
class Review:
    beds: list[BedReview]
    corrections: list[str]  # in words
    units: str
    problem: str = ""  # why the mu-map would be refused
    files: tuple[Path, ...] = ()


def _reviewed(bed: PreparedBed, position: str | None, workers: Workers) -> BedReview:
    terms, layout, mu = bed.terms, bed.plan.layout, bed.terms.corrections.mu_per_mm
    workers.progress.start("Drawing up the profiles")
    workers = workers.reporting_to(workers.progress.quiet())
    coarse = Coarse(layout, terms.corrections.efficiency, None, workers)
    parts = {"prompts": as_term(terms.counts), "delayeds": as_term(terms.delayeds) if terms.delayeds else None}
    parts |= {"randoms": terms.background.randoms, "scatter": terms.background.scatter}
    sinograms = {name: coarse.rebinned(term, workers) for name, term in parts.items() if term}
    sinograms["efficiency"] = coarse.efficiency
    image = coarse.image(sinograms["prompts"], coarse.rebinned(terms.background.randoms, workers), workers)
    grid = default_grid(layout, position, (2 * coarse.field.radius_mm / _OVERLAY_PIXELS,), _OVERLAY_PIXELS)
    axes = Field.of(layout, grid, position).output[::-1]
    emission = smooth(Volume(image.onto(axes).values, grid), (1.5 * coarse.field.x.step_mm,))
    if mu is None:
        return BedReview(coarse.layout, sinograms, emission, None)
    sinograms["survival"] = np.exp(-coarse.projection(mu))
    return BedReview(coarse.layout, sinograms, emission, Volume(10 * mu.onto(axes).values, grid, "1/cm"))


def sinogram_paths(folder: Path, scan: Scan, number: int) -> dict[str, Path]:
    """Those of several beds go in a folder each, which can be given as a whole."""
    return {
        name: folder / (f"{name}/bed-{number + 1:03d}.hs" if len(scan.beds) > 1 else f"{name}.hs") for name in SINOGRAMS
    }


def _write(bed: PreparedBed, scan: Scan, paths: dict[str, Path], overwrite: bool, workers: Workers) -> list[Path]:
    """Normalisation and attenuation are the factors that correct the counts; randoms and scatter are counts."""
    terms, layout, mu = bed.terms, bed.plan.layout, bed.terms.corrections.mu_per_mm
    survival = attenuation(mu, Projector(layout, bed.plan.field, workers)) if mu else None
    parts: dict[str, Term | None] = {
        "norm": lambda views: inverted(terms.corrections.efficiency(views)),
        "attenuation": survival and (lambda views: inverted(survival(views))),
        "randoms": terms.background.randoms,
        "scatter": terms.background.scatter,
    }
    for name, term in parts.items():
        if term:
            one = Bed(Sinogram.from_array(layout, evaluated(term, layout, workers)), frame_s=terms.frame_s)
            save(replace(scan, beds=(one,)), paths[name], overwrite, workers.progress)
    return [paths[name] for name, term in parts.items() if term]


def review(
    scan: Scan,
    settings: ReconSettings,
    given: CorrectionInputs | None,
    workers: Workers,
    folder: Path | None = None,
    overwrite: bool = False,
) -> Review:
    """A mu-map that lies wrongly is drawn all the same, since that is how to see what is wrong."""
    preparation, beds, files, problems = Preparation(scan, settings, None, given, workers), [], [], list[SettingError]()
    preparation.corrector.on_misplaced = problems.append
    for path in (
        (path for n in preparation.numbers for path in sinogram_paths(folder, scan, n).values()) if folder else ()
    ):
        writer_for(path, True, scan.sources + preparation.inputs.sources, overwrite)

    def add(number: int, workers: Workers) -> None:
        bed = preparation.bed(number, workers)
        beds.append(_reviewed(bed, scan.exam.patient_position, workers))
        if folder and not problems:
            files.extend(_write(bed, scan, sinogram_paths(folder, scan, number), overwrite, workers))

    for turn in preparation.each_bed(workers):
        add(*turn)
    problem = problems[0].cause if problems else ""
    return Review(beds, list(preparation.applied), preparation.corrector.scaling.units, problem, tuple(files))
