"""The commands for model observers and reader studies."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from petgui import api
from petgui.cli.command import ON_SCANS, TEXT, Command, Result, options, with_tables
from petgui.cli.options import add_settings, settings_from
from petgui.figures.observer_tables import sweep_tables
from petgui.model.progress import Progress


def _add_detect(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", nargs="*", help="lesion-free scans, into which lesions are inserted")
    parser.add_argument("--name", metavar="SWEEP", help="by default Sweep")
    parser.add_argument(
        "--truth", metavar="TABLE", help="lesions to insert; or scans or images, and the lesions in them"
    )
    parser.add_argument("--mask", metavar="IMAGE", help="where to search; by default the body, away from edges")
    add_settings(parser, api.ScatterSettings, "scattered lesions")
    add_settings(parser, api.ObserverSettings, "observer", leaving_out=["seed"])


def _detect(arguments: Namespace, progress: Progress) -> Result:
    observer = settings_from(arguments, api.ObserverSettings)
    result = api.detect(
        arguments.data,
        arguments.output,
        arguments.name,
        settings_from(arguments, api.SweepSettings),
        observer if observer.model_fields_set else None,
        scatter=settings_from(arguments, api.ScatterSettings),
        progress=progress,
        **options(arguments, "truth", "mask", "cluster", *ON_SCANS),
    )
    return with_tables(result.summary(), sweep_tables(result))


def _reproduce(arguments: Namespace, progress: Progress) -> Result:
    start_s, settings = time.perf_counter(), settings_from(arguments, api.DetectabilityPaperSettings)
    result, tables = api.reproduce_detectability(
        arguments.output, settings, progress=progress, **options(arguments, "overwrite", "threads", "cluster")
    )
    folder = str(Path(arguments.output) / "figures" / "detectability")
    found = with_tables(result.summary() | {"figures": folder, "seconds": time.perf_counter() - start_s}, tables)
    return found | {TEXT: f"{found[TEXT]}\nThe figures and tables are in {folder}"}


def _add_name(parser: ArgumentParser) -> None:
    parser.add_argument("--name", help="of the reader study; by default the newest")


def _add_design(parser: ArgumentParser) -> None:
    parser.add_argument("--name", help="by default Reader study")
    parser.add_argument("--sweep", help="whose cases are read; by default the newest")


def _design(arguments: Namespace, progress: Progress) -> Result:
    settings, given = settings_from(arguments, api.DesignSettings), options(arguments, "sweep", "overwrite")
    record = api.design_readers(arguments.study, arguments.name, settings, progress=progress, **given).record
    counts = {"readers": len(record.orders), "training_images": len(record.training), "test_images": len(record.test)}
    return {
        "name": record.label,
        "settings": record.schemes,
        **counts,
        "obvious": record.dropped[0],
        "invisible": record.dropped[1],
    }


def _add_hand_out(parser: ArgumentParser) -> None:
    parser.add_argument("--reader", type=int, required=True, metavar="N", help="from 1")
    _add_name(parser)


def _add_ratings(parser: ArgumentParser) -> None:
    parser.add_argument("ratings", metavar="RATINGS", help="a CSV table, an iMRMC file, or a study")
    _add_name(parser)


def _add_analyze(parser: ArgumentParser) -> None:
    _add_ratings(parser)
    parser.add_argument("-o", "--output", help="also write the tables, to a .csv, .tex or .html file")


def _analyze(arguments: Namespace, progress: Progress) -> Result:
    found = api.analyze_readers(arguments.ratings, settings_from(arguments, api.AnalysisSettings), arguments.name)
    if arguments.output:
        api.save_tables(found.tables, arguments.output, sources=[arguments.ratings], overwrite=arguments.overwrite)
    for note in found.analysis.notes:
        progress.note(note)
    return with_tables(found.analysis.summary(), found.tables)


COMMANDS = {
    "detect": Command(
        "find the scheme, iteration and filter that show lesions best",
        _detect,
        (*ON_SCANS, "cluster"),
        "the study's folder",
        api.SweepSettings,
        _add_detect,
    ),
    "readers design": Command(
        "freeze a reader study of a sweep's cases",
        _design,
        ("study", "overwrite"),
        None,
        api.DesignSettings,
        _add_design,
    ),
    "readers hand-out": Command(
        "copy a reader's folder; `petgui FOLDER` reads it",
        lambda given, progress: {"folder": str(api.hand_out(given.study, given.reader, given.output, given.name))},
        ("study",),
        "a new folder",
        None,
        _add_hand_out,
    ),
    "readers merge": Command(
        "take back the answers in readers' folders",
        lambda given, progress: {"new_answers": sum(api.merge_answers(given.study, each) for each in given.folders)},
        ("study",),
        add_more=lambda parser: parser.add_argument("folders", metavar="FOLDER", nargs="+"),
    ),
    "readers analyze": Command(
        "analyse ROC or LROC ratings; size a planned study",
        _analyze,
        ("overwrite",),
        None,
        api.AnalysisSettings,
        _add_analyze,
    ),
    "readers export": Command(
        "write ratings for iMRMC, RJafroc or a spreadsheet",
        lambda given, progress: {
            "file": str(api.export_ratings(given.ratings, given.output, given.name, overwrite=given.overwrite))
        },
        ("overwrite",),
        "a .csv or .imrmc file",
        None,
        _add_ratings,
    ),
    "reproduce detectability": Command(
        "repeat the study of Kadrmas et al. (2009)",
        _reproduce,
        ("threads", "cluster", "overwrite"),
        "the study's folder",
        api.DetectabilityPaperSettings,
    ),
}
