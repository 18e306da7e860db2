"""Each command: its arguments, and the one API call that they feed."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from petgui import api
from petgui.cli import detecting, measuring
from petgui.cli.command import ON_SCANS, TEXT, Command, Result, opening_from, options
from petgui.cli.options import add_settings, settings_from
from petgui.figures.table_text import as_plain_text
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.study.run import MAPS
from petgui.study.simulating import simulated_paths


def _convert(arguments: Namespace, progress: Progress) -> Result:
    settings = settings_from(arguments, api.ConvertSettings)
    given = options(arguments, *ON_SCANS)
    return {
        "files": list(map(str, api.convert(arguments.data, arguments.output, settings, progress=progress, **given)))
    }


def _add_simulate(parser: ArgumentParser) -> None:
    parser.add_argument("phantom", metavar="PHANTOM", help="rods, cylinder, whole-body, nema, or an activity image")
    parser.add_argument("--mu", metavar="IMAGE", help="attenuation in 1/cm; by default water where there is activity")


def _simulate(arguments: Namespace, progress: Progress) -> Result:
    settings = settings_from(arguments, api.SimulationSettings)
    given = options(arguments, "mu", "overwrite", "threads")
    scans = api.simulate(arguments.phantom, arguments.output, settings, progress=progress, **given)
    paths = simulated_paths(Path(arguments.output), len(scans), len(scans[0].beds) > 1)
    files, more = list(map(str, paths.scans)), {name: str(getattr(paths, name)) for name in ("mu", "norm", "activity")}
    return {"files": files, **more, TEXT: "\n".join(files)}


def _recon(arguments: Namespace, progress: Progress) -> Result:
    start_s, settings = time.perf_counter(), settings_from(arguments, api.ReconSettings)
    given = options(arguments, "like", "opening", "overwrite", "threads")
    image = api.recon(arguments.data, arguments.output, settings, progress=progress, **given)
    found = {"units": image.units, "corrections": list(image.corrections)}
    return {"file": arguments.output, **found, "seconds": time.perf_counter() - start_s}


def _corrections(arguments: Namespace, progress: Progress) -> Result:
    settings, given = settings_from(arguments, api.ReconSettings), options(arguments, *ON_SCANS)
    found = api.corrections(arguments.data, arguments.output, settings, progress=progress, **given)
    fractions = {key: [bed.fractions()[key] for bed in found.beds] for key in found.beds[0].fractions()}
    return {"files": list(map(str, found.files)), "units": found.units, "corrections": found.corrections, **fractions}


def _calibrate(arguments: Namespace, progress: Progress) -> Result:
    settings, given = settings_from(arguments, api.CalibrateSettings), options(arguments, *ON_SCANS)
    if not (arguments.output or settings.activity_bq_ml):
        raise InputError("give -o FILE for the normalisation, or --activity-bq-ml for a calibration factor")
    found = api.calibrate(arguments.data, arguments.output, settings, progress=progress, **given)
    return {"file": arguments.output, "calibration_factor": found.factor}


def _add_bootstrap(parser: ArgumentParser) -> None:
    parser.add_argument("--name", metavar="RUN", help="by default the method's, such as SNP10")


def _bootstrap(arguments: Namespace, progress: Progress) -> Result:
    start_s, settings = time.perf_counter(), settings_from(arguments, api.BootstrapSettings)
    given = options(arguments, "like", "opening", "overwrite", "threads", "cluster")
    run = api.bootstrap(arguments.data, arguments.output, arguments.name, settings, progress=progress, **given)
    used = {name: run.record.settings[name] for name in ("resample", "method", "iterations", "subsets")}
    used |= {"units": run.record.units, "corrections": run.record.corrections}
    return {"run": run.label, "replicates": run.progress()[0], "seconds": time.perf_counter() - start_s, **used}


def _add_import(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="IMAGES", nargs="+", help="many images, a folder or zip of them, or one of many frames"
    )
    parser.add_argument("--name", metavar="RUN", help="by default Imported")
    parser.add_argument("--estimate", metavar="IMAGE", help="the image of the original data; by default the first")


def _import(arguments: Namespace, progress: Progress) -> Result:
    settings, given = settings_from(arguments, api.ImportSettings), options(arguments, "estimate", *ON_SCANS)
    run = api.import_replicates(arguments.data, arguments.output, arguments.name, settings, progress=progress, **given)
    return {"run": run.label, "replicates": run.progress()[0]}


def _split(arguments: Namespace, progress: Progress) -> Result:
    settings, given = settings_from(arguments, api.SplitSettings), options(arguments, *ON_SCANS)
    pieces = api.split(arguments.data, arguments.output, settings, progress=progress, **given)
    return {"files": [str(piece.sources[0]) for piece in pieces]}


def _resample(arguments: Namespace, progress: Progress) -> Result:
    settings, given = settings_from(arguments, api.ResampleSettings), options(arguments, *ON_SCANS)
    return {
        "files": list(map(str, api.resample(arguments.data, arguments.output, settings, progress=progress, **given)))
    }


def _reported(comparison: api.Comparison, progress: Progress, short_labels: bool) -> Result:
    for note in comparison.notes:
        progress.note(note)
    return comparison.summary(short_labels) | {TEXT: as_plain_text(api.tables(comparison))}


def _add_compare(parser: ArgumentParser) -> None:
    parser.add_argument("--reference", metavar="RUN", required=True, help="usually repeated scans")
    parser.add_argument("-o", "--output", help="also write the tables, to a .csv, .tex or .html file")


def _compare(arguments: Namespace, progress: Progress) -> Result:
    comparison = api.compare(arguments.study, arguments.reference, settings_from(arguments, api.CompareSettings))
    api.tables(comparison, arguments.output, overwrite=arguments.overwrite)
    return _reported(comparison, progress, False)


def _check(arguments: Namespace, progress: Progress) -> Result:
    settings, region = settings_from(arguments, api.CheckSettings), settings_from(arguments, api.RegionSettings)
    given = options(arguments, *_COMPUTING, "cluster")
    comparison = api.check_methods(arguments.data, arguments.output, settings, region, progress=progress, **given)
    return _reported(comparison, progress, True)


def _reproduce(arguments: Namespace, progress: Progress) -> Result:
    start_s, settings = time.perf_counter(), settings_from(arguments, api.ReproduceSettings)
    given = options(arguments, "overwrite", "threads", "cluster")
    found = api.reproduce_bootstrap(arguments.output, settings, progress=progress, **given)
    folder = str(Path(arguments.output) / "figures")
    text = f"{as_plain_text(api.tables([found['fbp3d'], found['osem2d']]))}\nThe figures and tables are in {folder}"
    summaries: Result = {name: comparison.summary(short_labels=True) for name, comparison in found.items()}
    return summaries | {"figures": folder, "seconds": time.perf_counter() - start_s, TEXT: text}


def _add_export(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("map", metavar="MAP", choices=list(MAPS), help=", ".join(MAPS))


def _export(arguments: Namespace, progress: Progress) -> Result:
    study = api.open_study(arguments.study)
    image = api.export(study, arguments.run, arguments.map, arguments.output, overwrite=arguments.overwrite)
    for note in study.run(arguments.run).record.notes:
        progress.note(note)
    return {"file": arguments.output, "units": image.units}


def _add_figure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?")
    parser.add_argument("--list", action="store_true", help="print the names of this study's figures")
    parser.add_argument(
        "-o", "--output", help="a .png, .svg or .pdf file, or .csv for the numbers; tables also .tex or .html"
    )


def _figure(arguments: Namespace, progress: Progress) -> Result:
    if arguments.list:
        return {"names": api.figure_names(arguments.study)}
    if not (arguments.name and arguments.output):
        raise InputError("give a figure's NAME and -o FILE, or --list for the names")
    settings = settings_from(arguments, api.FigureSettings)
    return {
        "file": str(
            api.figure(arguments.study, arguments.name, arguments.output, settings, overwrite=arguments.overwrite)
        )
    }


def _self_test(arguments: Namespace, progress: Progress) -> Result:
    checks = api.self_test(arguments.threads, progress)
    return {"checks": checks, "passed": all(checks.values())}


_IMAGE = "a .nii, .nii.gz or .hv file, or a folder for DICOM"
_COMPUTING = ("like", *ON_SCANS)

COMMANDS = {
    "info": Command(
        "describe a scan, an image or a study",
        lambda arguments, progress: api.info(arguments.data, opening_from(arguments), progress),
        ("data", "opening images"),
    ),
    "convert": Command(
        "change a file's format; bin list-mode; filter an image, or make it SUV",
        _convert,
        ("data", "opening images", "threads", "overwrite"),
        f"{_IMAGE}; for a scan, .hs or .l.hdr",
        api.ConvertSettings,
    ),
    "simulate": Command(
        "make list-mode scans of a phantom",
        _simulate,
        ("threads", "overwrite"),
        "a folder",
        api.SimulationSettings,
        _add_simulate,
    ),
    "recon": Command("reconstruct a scan", _recon, ("beds", *_COMPUTING), _IMAGE, api.ReconSettings),
    "corrections": Command(
        "work out a scan's corrections; draw them beside its data",
        _corrections,
        ("beds", *ON_SCANS),
        "a folder",
        api.ReconSettings,
    ),
    "calibrate": Command(
        "get a normalisation and a calibration from a uniform cylinder",
        _calibrate,
        ("data", *ON_SCANS),
        None,
        api.CalibrateSettings,
        lambda parser: parser.add_argument("-o", "--output", help="a .n.hdr file, to be given as --norm"),
    ),
    "bootstrap": Command(
        "add a run to a study; repeat it to resume or extend the run",
        _bootstrap,
        ("scans", *_COMPUTING, "cluster"),
        "the study's folder",
        api.BootstrapSettings,
        _add_bootstrap,
    ),
    "import": Command(
        "make a run of replicate images that were reconstructed elsewhere",
        _import,
        ("opening images", "threads", "overwrite"),
        "the study's folder",
        api.ImportSettings,
        _add_import,
    ),
    "split": Command("cut a scan into equivalent ones", _split, ("data", *ON_SCANS), "a folder", api.SplitSettings),
    "resample": Command(
        "write replicates as list-mode or sinograms", _resample, ("scans", *ON_SCANS), "a folder", api.ResampleSettings
    ),
    "compare": Command(
        "set a study's runs beside a reference: bias, rms and tests",
        _compare,
        ("study", "overwrite"),
        None,
        api.CompareSettings,
        _add_compare,
    ),
    "check": Command(
        "find out which method can be trusted on this scan",
        _check,
        ("data", *_COMPUTING, "cluster"),
        "the study's folder",
        api.CheckSettings,
        lambda parser: add_settings(parser, api.RegionSettings, "region"),
    ),
    "reproduce bootstrap": Command(
        "repeat the bootstrap study of Lartizien et al. (2010)",
        _reproduce,
        ("threads", "cluster", "overwrite"),
        "the study's folder",
        api.ReproduceSettings,
    ),
    **measuring.COMMANDS,
    **detecting.COMMANDS,
    "export": Command(
        "write one of a run's maps as an image", _export, ("study", "overwrite"), _IMAGE, None, _add_export
    ),
    "figure": Command("draw a study's figure", _figure, ("study", "overwrite"), None, api.FigureSettings, _add_figure),
    "self-test": Command("check this installation", _self_test, ("threads",)),
}
