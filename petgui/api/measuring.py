"""The clinical answers: lesion values, follow-up, a shorter scan, the phantom check, and their reports."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from petgui.analysis import measurable, measuring, response
from petgui.analysis.alignment import rigid_alignment
from petgui.analysis.findings import ExamSettings, Findings, findings
from petgui.analysis.measurable import Measurable
from petgui.analysis.nema import PhantomCheck, PhantomSettings, check_phantom
from petgui.analysis.response import FollowUp, FollowUpSettings
from petgui.analysis.shortening import ShorterScan
from petgui.api.files import PathLike, as_list, holds_scans, one_image, one_scan, open_study
from petgui.compute.workers import Workers
from petgui.figures.clinical_text import lesion_rows, said
from petgui.figures.table_text import TEXT_TYPES, write_tables
from petgui.formats import loading, saving
from petgui.formats.opening import OpenSettings, SuvSettings
from petgui.formats.source import naming
from petgui.formats.table import as_csv
from petgui.formats.writing import check_ending, check_outputs, write_text
from petgui.model.errors import InputError, SettingError
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.target import Target, targets_in
from petgui.model.volume import Position, Series, Volume
from petgui.recon.finishing import smooth
from petgui.recon.settings import ReconSettings
from petgui.study import shorter_scan as shortening
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.exams import of_run
from petgui.study.folder import Study, check_free_for_study, is_study
from petgui.study.inputs import as_images
from petgui.study.item import versions
from petgui.study.results import Answer, store_result
from petgui.study.shorter_scan import CutSettings

Images = PathLike | Volume | Series | Sequence[PathLike | Volume | Series]
_ANATOMY = ("HU", "1/cm")


def _typed(opening: OpenSettings | None) -> SuvSettings:
    return SuvSettings(**opening.model_dump(include=set(SuvSettings.model_fields))) if opening else SuvSettings()


def _pet_images(sources: Images, opening: OpenSettings | None, progress: Progress) -> list[Volume | Series]:
    """A CT beside them is passed over."""
    paths = [Path(each) for each in as_list(sources) if isinstance(each, str | os.PathLike)]
    entries = loading.chosen(loading.find_all(paths, progress), opening.series if opening else None) if paths else []
    entries = [each for each in entries if not each.name.startswith("CT")] or entries
    given = [each.changed(_typed(opening).applied_to) for each in as_list(sources) if isinstance(each, Volume | Series)]
    found = list(loading.read_each(entries, opening, progress))
    if any(isinstance(each, Scan) for each in found):
        raise InputError("This is raw data. Reconstruct it first or, for intervals, bootstrap it and measure that run")
    images = given + list(map(as_images, found))
    return [each for each in images if each.volumes[0].units not in _ANATOMY] or images


def open_exam(
    sources: Images | Study | Measurable,
    *,
    run: str | None = None,
    independent: bool = False,
    frame: int | None = None,
    opening: OpenSettings | None = None,
    progress: Progress | None = None,
) -> Measurable:
    """An image; one `frame` of several, from 1; `independent` frames of one scan; or a study's `run`."""
    if isinstance(sources, Measurable):
        return sources
    first, *others = as_list(sources)
    if not others and (isinstance(first, Study) or (isinstance(first, str | os.PathLike) and is_study(Path(first)))):
        runs = open_study(first).runs()
        if run is None and len(runs) != 1:
            raise SettingError(
                "run", f"say which of the study's runs: {', '.join(each.label for each in runs) or 'it has none'}"
            )
        return of_run((runs[0] if run is None else open_study(first).run(run)).maps(), _typed(opening))
    if run is not None:
        raise SettingError("run", "it needs a study, and this is not one")
    assert not isinstance(sources, Study)
    volumes = [volume for each in _pet_images(sources, opening, progress or Progress()) for volume in each.volumes]
    if independent:
        return measurable.of_frames(volumes)
    if not 1 <= (frame or 1) <= len(volumes) or (frame is None and len(volumes) > 1):
        raise InputError(
            f"There are {len(volumes)} images or frames here. Choose one (--frame or --series), or say that they are "
            "independent frames of one scan (--independent)"
        )
    return measurable.of_image(volumes[(frame or 1) - 1])


def read_targets(mask: PathLike | Volume) -> list[Target]:
    """One for each whole number above zero in an image."""
    image = one_image(mask)
    with naming(image.name or "The mask"):
        return targets_in(image)


def _checked(targets: Sequence[Target]) -> Sequence[Target]:
    if not targets:
        raise InputError("Give at least one region, such as --sphere=X,Y,Z,DIAMETER")
    return targets


def measure(
    exam: Images | Study | Measurable, targets: Sequence[Target], settings: ExamSettings | None = None
) -> Findings:
    """In SUV wherever the data allow, with 95% intervals if `open_exam` found replicates or frames."""
    settings = settings or ExamSettings()
    own = replace(open_exam(exam), filter_mm=settings.filter_mm)
    return findings(own, [measuring.measure(own, target) for target in _checked(targets)], settings)


def link_exams(
    baseline: Measurable, later: Measurable, landmark_mm: tuple[Position, Position] | None
) -> tuple[np.ndarray, str]:
    """The matrix from the baseline's positions to the later exam's, and how it was found."""
    if landmark_mm is None:
        return rigid_alignment(baseline.stored, later.stored), "rigid alignment"
    matrix = np.eye(4)
    matrix[:3, 3] = np.subtract(landmark_mm[1], landmark_mm[0])
    return matrix, "one landmark"


def follow_up(
    baseline: Images | Study | Measurable,
    later: Images | Study | Measurable,
    targets: Sequence[Target],
    settings: FollowUpSettings | None = None,
    *,
    landmark_mm: tuple[Position, Position] | None = None,
) -> FollowUp:
    """`targets` lie in the baseline. The exams are aligned rigidly, unless a landmark is given in each."""
    settings = settings or FollowUpSettings()
    first, second = (replace(open_exam(each), filter_mm=settings.filter_mm) for each in (baseline, later))
    response.check_comparable(first, second, settings)
    before = findings(first, [measuring.measure(first, target) for target in _checked(targets)], settings)
    matrix, link = link_exams(first, second, landmark_mm)
    copies = [response.copied(target, first, second, matrix, settings.search_mm) for target in targets]
    after = findings(second, [measuring.measure(second, target) for target in copies], settings)
    return FollowUp(
        settings=settings, baseline=before, later=after, link=link, days=response.days_between(first, second)
    )


def shorter_scan(
    sources: Images | Scan | Sequence[Scan],
    targets: Sequence[Target],
    settings: CutSettings | None = None,
    recon: ReconSettings | None = None,
    *,
    opening: OpenSettings | None = None,
    inputs: CorrectionInputs | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> ShorterScan:
    """Of one scan's raw data, or of its images at several durations. One of the `targets` must be the liver."""
    settings, recon, progress, first = (
        settings or CutSettings(),
        recon or ReconSettings(),
        progress or Progress(),
        as_list(sources)[0],
    )
    if isinstance(first, Scan) or (
        isinstance(first, str | os.PathLike) and holds_scans(Path(first), opening, progress)
    ):
        scan = one_scan(as_list(sources), opening, progress)
        with Workers(progress, threads) as workers:
            return shortening.of_scan(scan, targets, settings, recon, inputs, _typed(opening).applied_to, workers)
    images = [volume for each in _pet_images(as_list(sources), opening, progress) for volume in each.volumes]
    return shortening.of_images([smooth(each, recon.filter_mm) for each in images], targets, settings)


def phantom_check(
    image: Images, settings: PhantomSettings | None = None, opening: OpenSettings | None = None
) -> PhantomCheck:
    """Of the NEMA NU 2 image-quality phantom."""
    found = [volume for each in _pet_images(image, opening, Progress()) for volume in each.volumes]
    if len(found) > 1:
        raise InputError(f"There are {len(found)} images or frames here. Choose one (--series)")
    return check_phantom(found[0], settings or PhantomSettings())


def check_answer_output(output: PathLike, sources: Sequence[Path], overwrite: bool) -> None:
    """Call before the work is done."""
    path = Path(output)
    if is_study(path) or path.suffix.lower() in ("", ".petgui"):
        check_free_for_study(path)
    else:
        check_ending(path, [".pdf", *TEXT_TYPES, ".nii", ".nii.gz"])
        check_outputs([path], sources, overwrite)


def save_answer(answer: Answer, output: PathLike | Study, *, overwrite: bool = False) -> Path:
    """As a .pdf report, as .csv, .tex or .html tables, as a .nii mask of the regions, or into a study."""
    path = output.folder if isinstance(output, Study) else Path(output)
    check_answer_output(path, (), overwrite)
    ending = "" if is_study(path) else path.suffix.lower()
    if ending in ("", ".petgui"):
        store_result(output if isinstance(output, Study) else Study.create(path), answer)
    elif ending == ".pdf":
        from petgui.figures.report import of_answer, write_report

        write_report(of_answer(answer, versions()), path)
    elif ending == ".csv" and isinstance(answer, Findings):
        write_text(path, as_csv(lesion_rows(answer)))
    elif ending in TEXT_TYPES:
        write_tables(said(answer).tables, path)
    elif isinstance(answer, Findings):
        saving.save(measuring.label_image(answer.grid, answer.measurements), path, overwrite, Progress())
    else:
        raise InputError(f"{path.name}: only the regions of one exam can be saved as a mask")
    return path


def report_names(study: PathLike | Study) -> list[str]:
    from petgui.figures import report as reports

    return reports.report_names(open_study(study))


def report(study: PathLike | Study, output: PathLike, name: str | None = None, *, overwrite: bool = False) -> Path:
    """One page of PDF: by default of the study's newest answer, or else of its sweep or its runs."""
    from petgui.figures.report import report_of, write_report

    check_ending(Path(output), [".pdf"])
    check_outputs([Path(output)], [], overwrite)
    write_report(report_of(open_study(study), name), Path(output))
    return Path(output)
