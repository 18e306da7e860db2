"""The commands for the clinical answers."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import Field

from petgui import api
from petgui.api.measuring import check_answer_output
from petgui.cli.command import TEXT, Command, Result
from petgui.cli.options import add_settings, settings_from
from petgui.figures.clinical_text import said
from petgui.figures.table_text import as_plain_text
from petgui.formats.opening import SuvSettings
from petgui.model.errors import InputError, SettingError
from petgui.model.progress import Progress
from petgui.model.settings import Settings
from petgui.study.results import Answer


class _Threshold(Settings):
    threshold_percent: float | None = Field(
        default=None, gt=0, lt=100, description="In each sphere, only what is above this share of its maximum."
    )


def _numbers(name: str, text: str, *lengths: int) -> list[float]:
    try:
        found = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        found = []
    if len(found) not in lengths:
        raise SettingError(name, f"give {' or '.join(map(str, lengths))} numbers with commas between them (got {text})")
    return found


def _targets(arguments: Namespace) -> list[api.Target]:
    percent, found = settings_from(arguments, _Threshold).threshold_percent, []
    try:
        for number, text in enumerate(arguments.sphere, 1):
            *centre_mm, diameter_mm = _numbers("sphere", text, 4)
            found.append(api.Target.sphere(f"Lesion {number}", centre_mm, diameter_mm, percent))
    except SettingError as error:
        raise SettingError("sphere", error.cause) from None
    found += api.read_targets(arguments.mask) if arguments.mask else []
    if arguments.liver:
        numbers = _numbers("liver", arguments.liver, 3, 4)
        found.append(api.Target.liver(numbers[:3], *numbers[3:]))
    return found


def _add_output(parser: ArgumentParser) -> None:
    what = "a .pdf report, a .csv, .tex or .html table, a .nii mask or a study; may be repeated"
    parser.add_argument("-o", "--output", action="append", default=[], help=what)


def _add_regions(parser: ArgumentParser) -> None:
    _add_output(parser)
    parser.add_argument(
        "--sphere", action="append", default=[], metavar="X,Y,Z,DIAMETER", help="a lesion, in LPS mm; may be repeated"
    )
    parser.add_argument("--mask", metavar="IMAGE", help="lesions, each with its own whole number")
    parser.add_argument("--liver", metavar="X,Y,Z[,DIAMETER]", help="the reference region; by default of 30 mm")
    add_settings(parser, _Threshold, "threshold")


def _add_exam(parser: ArgumentParser) -> None:
    _add_regions(parser)
    parser.add_argument("--run", help="of a study")
    parser.add_argument(
        "--independent", action="store_true", help="the images are frames of one scan that share no counts"
    )
    parser.add_argument("--frame", type=int, metavar="N", help="measure only this one of several, from 1")


def _add_measure(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="PATH", nargs="+", help="an image, frames of one scan, or a study")
    _add_exam(parser)


def _answering(work: Callable[[Namespace, Progress], Answer]) -> Callable[[Namespace, Progress], Result]:
    def run(arguments: Namespace, progress: Progress) -> Result:
        sources = [
            Path(each)
            for each in [*arguments.data, getattr(arguments, "mask", None), getattr(arguments, "mu", None)]
            if each
        ]
        for output in arguments.output:
            check_answer_output(output, sources, arguments.overwrite)
        answer = work(arguments, progress)
        files, words = (
            [str(api.save_answer(answer, each, overwrite=arguments.overwrite)) for each in arguments.output],
            said(answer),
        )
        for note in words.notes:
            progress.note(note)
        text = "\n".join([*words.headlines, "", as_plain_text(words.tables)])
        return answer.summary() | {"answer": words.headlines, "methods": words.methods, "files": files, TEXT: text}

    return run


def _exam(arguments: Namespace, progress: Progress, paths: Any, **changes: Any) -> api.Measurable:
    given = {"run": arguments.run, "frame": arguments.frame, "opening": settings_from(arguments, api.OpenSettings)}
    return api.open_exam(paths, independent=arguments.independent, progress=progress, **given | changes)


def _measure(arguments: Namespace, progress: Progress) -> Answer:
    targets, settings = _targets(arguments), settings_from(arguments, api.ExamSettings)
    return api.measure(_exam(arguments, progress, arguments.data), targets, settings)


def _add_follow_up(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="EXAM", nargs=2, help="the baseline, in which the regions lie; then the later exam"
    )
    _add_exam(parser)
    parser.add_argument("--landmark", metavar="X,Y,Z,X,Y,Z", help="one place in each exam, in place of rigid alignment")
    parser.add_argument("--later-run", metavar="RUN", help="by default as --run")
    parser.add_argument("--later-series", metavar="VALUE", help="by default as --series")
    add_settings(parser, SuvSettings, "what the later exam's file does not say", prefix="later_")


def _follow_up(arguments: Namespace, progress: Progress) -> Answer:
    targets, settings = _targets(arguments), settings_from(arguments, api.FollowUpSettings)
    typed = settings_from(arguments, SuvSettings, "later_").model_dump() | {
        "series": arguments.later_series or arguments.series
    }
    opening = settings_from(arguments, api.OpenSettings).model_copy(update=typed)
    later = _exam(arguments, progress, arguments.data[1], opening=opening, run=arguments.later_run or arguments.run)
    landmark_mm: Any = arguments.landmark and _numbers("landmark", arguments.landmark, 6)
    found = api.follow_up(
        _exam(arguments, progress, arguments.data[0]),
        later,
        targets,
        settings,
        landmark_mm=landmark_mm and (landmark_mm[:3], landmark_mm[3:]),
    )
    for each in found.later.lesions:
        progress.note(
            "Check that {} lies at x {:.0f}, y {:.0f}, z {:.0f} mm in the later exam.".format(
                each.target.name, *each.peak_mm
            )
        )
    return found


def _add_shorter_scan(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", nargs="+", help="one scan's raw data, or its images at several durations"
    )
    _add_regions(parser)
    add_settings(parser, api.ReconSettings, "reconstruction of raw data")


def _shorter_scan(arguments: Namespace, progress: Progress) -> Answer:
    settings, recon, opening = (
        settings_from(arguments, each) for each in (api.CutSettings, api.ReconSettings, api.OpenSettings)
    )
    options: dict[str, Any] = {"settings": settings, "recon": recon, "opening": opening, "threads": arguments.threads}
    return api.shorter_scan(arguments.data, _targets(arguments), progress=progress, **options)


def _add_phantom(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="IMAGE", nargs=1)
    _add_output(parser)


def _phantom(arguments: Namespace, progress: Progress) -> Answer:
    return api.phantom_check(
        arguments.data, settings_from(arguments, api.PhantomSettings), settings_from(arguments, api.OpenSettings)
    )


def _add_report(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="by default the newest answer")
    parser.add_argument("--list", action="store_true", help="print the names of this study's reports")
    parser.add_argument("-o", "--output", help="a .pdf file")


def _report(arguments: Namespace, progress: Progress) -> Result:
    if arguments.list:
        return {"names": api.report_names(arguments.study)}
    if not arguments.output:
        raise InputError("give -o FILE.pdf, or --list for the names")
    return {"file": str(api.report(arguments.study, arguments.output, arguments.name, overwrite=arguments.overwrite))}


_SHARED = ("opening images", "threads", "overwrite")

COMMANDS = {
    "measure": Command(
        "SUVs of lesions, with intervals", _answering(_measure), _SHARED, None, api.ExamSettings, _add_measure
    ),
    "follow-up": Command(
        "is the change between two exams real?",
        _answering(_follow_up),
        _SHARED,
        None,
        api.FollowUpSettings,
        _add_follow_up,
    ),
    "shorter-scan": Command(
        "noise, bias and detectability against scan time",
        _answering(_shorter_scan),
        _SHARED,
        None,
        api.CutSettings,
        _add_shorter_scan,
    ),
    "phantom-check": Command(
        "analyse the NEMA NU 2 image-quality phantom",
        _answering(_phantom),
        _SHARED,
        None,
        api.PhantomSettings,
        _add_phantom,
    ),
    "report": Command(
        "write a study's answer as one page of PDF", _report, ("study", "overwrite"), None, None, _add_report
    ),
}
