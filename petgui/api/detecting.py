"""Lesion detectability: sweeps read by a model observer, and reader studies."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from petgui.api.files import PathLike, holds_scans, load_scans, one_image, one_scan, open_study
from petgui.compute.workers import Workers
from petgui.figures.observer_tables import PAPER_ITERATION, analysis_tables, model_table, sweep_tables, training_table
from petgui.figures.tables import ResultTable
from petgui.formats import ratings as ratings_files
from petgui.formats.opening import ScanOpening
from petgui.formats.source import naming
from petgui.formats.truth import Truth, read_truth
from petgui.formats.writing import check_ending, check_outputs, write_text
from petgui.model.errors import SettingError
from petgui.model.lesion import Lesion
from petgui.model.progress import Progress
from petgui.model.ratings import Ratings
from petgui.model.scan import Scan
from petgui.model.volume import Volume
from petgui.observers.analysis import Analysis, AnalysisSettings, analyse
from petgui.observers.masks import mask_on
from petgui.observers.protocol import DesignSettings
from petgui.observers.reading import ObserverSettings
from petgui.study import reader_study, sweeping
from petgui.study.booklet import Booklet
from petgui.study.correction_inputs import CorrectionInputs, opened
from petgui.study.detectability_paper import DetectabilityPaperSettings, start_paper
from petgui.study.detecting import finish
from petgui.study.folder import Study, is_study
from petgui.study.reader_study import ReaderStudy
from petgui.study.scoring import SweepResult, finished_result
from petgui.study.sweep import Sweep
from petgui.study.sweep_import import import_sweep
from petgui.study.sweep_settings import ScatterSettings, SweepSettings

USUAL_SWEEP, USUAL_READERS = "Sweep", "Reader study"


def _study(study: PathLike | Study) -> Study:
    return study if isinstance(study, Study) else Study.create(Path(study))


def detect(
    sources: PathLike | Scan | Sequence[PathLike | Scan] | None,
    study: PathLike | Study,
    name: str | None = None,
    settings: SweepSettings | None = None,
    observer: ObserverSettings | None = None,
    *,
    truth: PathLike | Sequence[Lesion] | None = None,
    scatter: ScatterSettings | None = None,
    mask: PathLike | Volume | None = None,
    opening: ScanOpening | None = None,
    inputs: CorrectionInputs | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> SweepResult:
    """Sweeps schemes, iterations and filters, and lets a model observer read every image.

    `sources` are lesion-free scans. They get the lesions of `truth`, or else scattered ones. A truth table that names
    files brings its own scans or images. With neither, the study's sweep is resumed, or read by another observer.
    """
    progress, settings, scatter = progress or Progress(), settings or SweepSettings(), scatter or ScatterSettings()
    table = read_truth(Path(truth)) if isinstance(truth, str | os.PathLike) else Truth(list(truth or ()), [])
    if sources and table.files:
        raise SettingError("truth", "it names the files itself, so give no others")
    if table.lesions and not (sources or table.files):
        raise SettingError("truth", "it names no files, so give the lesion-free scans into which they are inserted")
    region, scans = None if mask is None else one_image(mask), load_scans(sources or [], opening, progress)
    are_images = bool(table.files) and not holds_scans(table.files[0].path, opening, progress)
    if table.files and not are_images:
        scans = [one_scan(file.path, opening, progress) for file in table.files]
    lesions = [
        each.model_copy(update={"contrast": None if table.files else each.contrast or scatter.contrast})
        for each in table.lesions
    ]
    members = (
        sweeping.members_of([f.group for f in table.files], [f.level for f in table.files])
        if table.files and scans
        else None
    )
    place = _study(study) if scans or are_images else open_study(study)
    label = USUAL_SWEEP if name is None else name
    with Workers(progress, threads, cluster) as workers, place.writing():
        if are_images:
            sweep = import_sweep(
                place,
                label,
                table,
                settings.filters_sd_voxels,
                lambda path: one_image(path, opening),
                overwrite,
                progress,
            )
        elif not scans:
            sweep = Sweep.named(place, name)
        else:
            settings, inputs = opened(settings, inputs, scans[0], progress)
            asked = (
                settings.model_dump(mode="json")
                | scatter.model_dump(mode="json")
                | {"truth": [each.model_dump(mode="json") for each in lesions]}
            )
            if (old := Sweep.find(place, label)) and old.record.asked == asked and not overwrite:
                sweeping.check_same(sweep := old, scans, inputs, workers)
            else:
                sweep = sweeping.start_sweep(
                    place, label, scans, members, lesions, settings, inputs, overwrite, workers, asked
                )
        if region:
            if not (inside := mask_on(sweep.record.grid, region)).any():
                raise SettingError("mask", "none of it lies on the images")
            sweep.set_mask(inside)
        if sweep.record.origin == "inserted" and not sweep.record.lesions:
            sweeping.reconstruct_missing(place, sweep, workers, scans, inputs)
            sweep.update(lesions=sweeping.scattered_lesions(sweep, scatter, settings.seed))
        return finish(place, sweep, observer, workers, scans, inputs)


def design_readers(
    study: PathLike | Study,
    name: str | None = None,
    settings: DesignSettings | None = None,
    *,
    sweep: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> ReaderStudy:
    """Freezes a reader study of a sweep's cases; by default of the newest sweep."""
    place = open_study(study)
    result = finished_result(Sweep.named(place, sweep))
    label = USUAL_READERS if name is None else name
    return reader_study.design(place, label, result, settings or DesignSettings(), overwrite, progress or Progress())


def hand_out(study: PathLike | Study, reader: int, output: PathLike, name: str | None = None) -> Path:
    """Copies one reader's folder, for another computer. Readers count from 1."""
    return ReaderStudy.named(open_study(study), name).hand_out(reader, Path(output)).folder


def merge_answers(study: PathLike | Study, folder: PathLike) -> int:
    """Takes back the answers in a folder that was handed out. Returns how many were new."""
    return reader_study.merge(open_study(study), Booklet(Path(folder)))[1]


def read_ratings(source: PathLike | Study | Ratings, name: str | None = None) -> Ratings:
    """From a long CSV table, an iMRMC file, or the finished readers of a study."""
    if isinstance(source, Study) or (not isinstance(source, Ratings) and is_study(Path(source))):
        return ReaderStudy.named(open_study(source), name).collected().ratings
    return source if isinstance(source, Ratings) else ratings_files.read_ratings(Path(source))


@dataclass(frozen=True, eq=False)
class ReaderResults:
    analysis: Analysis
    tables: list[ResultTable]


def analyze_readers(
    source: PathLike | Study | Ratings, settings: AnalysisSettings | None = None, name: str | None = None
) -> ReaderResults:
    """With readers and cases random, and the ANOVA beside it. A study's own readers are also set beside the CNPW."""
    settings = settings or AnalysisSettings()
    if isinstance(source, Study) or (not isinstance(source, Ratings) and is_study(Path(source))):
        readers = ReaderStudy.named(open_study(source), name)
        collected = readers.collected()
        analysis = analyse(collected.ratings, settings)
        beside = [] if settings.ignore_location else [model_table(readers, analysis)]
        return ReaderResults(
            replace(analysis, notes=analysis.notes + collected.notes), analysis_tables(analysis) + beside
        )
    ratings = read_ratings(source)
    with naming("The ratings" if isinstance(source, Ratings) else Path(source).name):
        analysis = analyse(ratings, settings)
    return ReaderResults(analysis, analysis_tables(analysis))


def export_ratings(
    source: PathLike | Study | Ratings, output: PathLike, name: str | None = None, *, overwrite: bool = False
) -> Path:
    """To .csv, or to .imrmc for iMRMC and RJafroc."""
    path = Path(output)
    check_ending(path, ratings_files.RATINGS_TYPES)
    check_outputs([path], [] if isinstance(source, Study | Ratings) else [Path(source)], overwrite)
    write_text(path, ratings_files.RATINGS_TYPES[path.suffix.lower()][1](read_ratings(source, name)))
    return path


def paper_study(
    study: Study, settings: DetectabilityPaperSettings, overwrite: bool, workers: Workers
) -> tuple[SweepResult, ReaderStudy]:
    """The sweep, and a reader study that waits for its readers. One that has answers is left as it is."""
    with study.writing():
        sweep = start_paper(study, settings, overwrite, workers)
        result = finish(study, sweep, ObserverSettings(seed=settings.seed), workers)
        readers = ReaderStudy.find(study, sweep.label)
        if readers is None or (overwrite and not any(booklet.answers() for booklet in readers.booklets())):
            design = DesignSettings(iteration=PAPER_ITERATION, seed=settings.seed)
            readers = reader_study.design(study, sweep.label, result, design, True, workers.progress)
    return result, readers


def reproduce_detectability(
    study: PathLike | Study,
    settings: DetectabilityPaperSettings | None = None,
    *,
    overwrite: bool = False,
    threads: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> tuple[SweepResult, list[ResultTable]]:
    """The study of Kadrmas et al. Its figures and tables go to `figures/detectability` in the study."""
    from petgui.figures.observer_catalogue import write_paper

    place = _study(study)
    with Workers(progress or Progress(), threads, cluster) as workers:
        result, readers = paper_study(place, settings or DetectabilityPaperSettings(), overwrite, workers)
    tables = [*sweep_tables(result), training_table(readers)]
    write_paper(result, tables, place.folder / "figures" / "detectability", workers.progress)
    return result, tables
