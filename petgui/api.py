"""The Python interface. The command line and the window run the same functions.

Wherever data are taken, a path will do as well as an opened value. Bad input raises `InputError`.
`threads` defaults to every core, and a `Progress` reports on a job and can cancel it.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from petgui.analysis.suv import SuvFactor, as_suv, suv_factor
from petgui.compute.workers import Workers
from petgui.figures.settings import FigureSettings
from petgui.figures.table_text import TEXT_TYPES, write_tables
from petgui.figures.tables import ResultTable, tables_of
from petgui.formats import loading, saving
from petgui.formats.beds import joined
from petgui.formats.entry import Data, Entry
from petgui.formats.opening import NeedsGeometry, OpenSettings, ScanOpening
from petgui.formats.writing import check_ending, check_outputs
from petgui.model.errors import Cancelled, InputError, SettingError
from petgui.model.normalisation import Normalisation
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Grid, Series, Volume
from petgui.recon.settings import ReconSettings
from petgui.simulation.acquisition import SimulationSettings, Simulator
from petgui.simulation.built_in import built_in_phantom
from petgui.simulation.phantoms import image_phantom, phantom_names
from petgui.study import bootstrap as bootstrapping
from petgui.study import (
    calibration,
    conversion,
    description,
    imported,
    method_check,
    reconstruction,
    replicate_files,
    reproduction,
    simulating,
    splitting,
)
from petgui.study.bootstrap_settings import BootstrapSettings
from petgui.study.calibration import Calibrated, CalibrateSettings
from petgui.study.comparison import Comparison
from petgui.study.comparison import compare as compare_maps
from petgui.study.comparison_settings import CompareSettings, RegionSettings, compare_in_study
from petgui.study.conversion import ConvertSettings
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.folder import Study, is_study
from petgui.study.imported import ImportSettings
from petgui.study.inputs import as_images, as_scan
from petgui.study.method_check import CheckSettings
from petgui.study.replicate_files import ResampleSettings
from petgui.study.reproduction import ReproduceSettings
from petgui.study.review import Review, review
from petgui.study.run import Run
from petgui.study.splitting import SplitSettings
from petgui.study.voxel import VoxelNoise, voxel_noise

__all__ = [
    "BootstrapSettings",
    "CalibrateSettings",
    "Calibrated",
    "Cancelled",
    "CheckSettings",
    "CompareSettings",
    "Comparison",
    "ConvertSettings",
    "CorrectionInputs",
    "FigureSettings",
    "Grid",
    "ImportSettings",
    "InputError",
    "Normalisation",
    "OpenSettings",
    "Progress",
    "ReconSettings",
    "RegionSettings",
    "ReproduceSettings",
    "ResampleSettings",
    "ResultTable",
    "Review",
    "Run",
    "Scan",
    "Series",
    "SimulationSettings",
    "SplitSettings",
    "Study",
    "SuvFactor",
    "Volume",
    "VoxelNoise",
    "as_suv",
    "bootstrap",
    "calibrate",
    "check_methods",
    "compare",
    "contents",
    "convert",
    "corrections",
    "export",
    "figure",
    "figure_names",
    "import_replicates",
    "info",
    "load",
    "load_scans",
    "open_study",
    "recon",
    "recon_iterations",
    "reproduce_bootstrap",
    "resample",
    "save",
    "self_test",
    "simulate",
    "split",
    "suv_factor",
    "tables",
    "voxel_noise",
]

PathLike = str | os.PathLike[str]
OneScan = PathLike | Scan | Sequence[PathLike | Scan]  # or its bed positions


def _paths(sources: Any) -> list[Any]:
    return list(sources) if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]


def load(source: PathLike | Data, opening: ScanOpening | None = None, progress: Progress | None = None) -> Data:
    """One scan or image. `opening` says which of several, and what the file itself does not say."""
    return source if isinstance(source, Data) else loading.load(Path(source), opening, progress)


def contents(path: PathLike, progress: Progress | None = None) -> list[Entry]:
    """What a file, folder or zip holds. `series` chooses among these, by number from 1 or by name."""
    return loading.find_data(Path(path), progress or Progress())


def load_scans(
    sources: PathLike | Scan | Sequence[PathLike | Scan],
    opening: ScanOpening | None = None,
    progress: Progress | None = None,
) -> list[Scan]:
    """Every scan at these paths. A folder or zip may hold several, and images beside them are passed over.

    The bed positions of one exam become one scan.
    """
    scans, progress = [], progress or Progress()
    for source in _paths(sources):
        if isinstance(source, Scan):
            scans.append(source)
            continue
        entries = loading.chosen(contents(source, progress), opening.series if opening else None)
        scans += loading.scans_among(entries, opening, progress) or [
            as_scan(next(loading.read_each(entries, opening, progress)))
        ]
    return joined(scans)


def _scan(source: OneScan, opening: ScanOpening | None, progress: Progress | None) -> Scan:
    scans = load_scans(source, opening, progress)
    if len(scans) > 1 and len(_paths(source)) > 1:
        raise InputError(f"These are {len(scans)} scans, and not the bed positions of one. Give one scan")
    return scans[0] if len(scans) == 1 else as_scan(load(_paths(source)[0], opening, progress))  # which lists them


def open_study(study: PathLike | Study) -> Study:
    return study if isinstance(study, Study) else Study(Path(study))


def _image(source: PathLike | Volume) -> Volume:
    data = as_images(load(source))
    if isinstance(data, Series):
        raise InputError(f"{data.sources[0].name} holds {len(data.volumes)} frames, and one image is needed here")
    return data


def _grid_and_files(like: PathLike | Volume | None) -> tuple[Grid | None, tuple[Path, ...]]:
    image = None if like is None else _image(like)
    return (image.grid, image.sources) if image else (None, ())


def save(data: Scan | Volume | Series, path: PathLike, overwrite: bool = False) -> list[Path]:
    """Writes data as they are, in the format of the extension. Returns the files that open them again."""
    return saving.save(data, Path(path), overwrite, Progress())


def info(
    source: PathLike | Data | Study, opening: ScanOpening | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """What a scan, an image or a study holds."""
    if isinstance(source, str | os.PathLike) and is_study(Path(source)):
        source = open_study(source)
    progress = progress or Progress()
    try:
        return description.describe(source if isinstance(source, Study) else load(source, opening, progress), progress)
    except NeedsGeometry as need:
        return description.describe_unplaced(need, progress)


def convert(
    source: PathLike | Data,
    output: PathLike,
    settings: ConvertSettings | None = None,
    *,
    opening: ScanOpening | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Changes the format. Scans can be binned on the way, and images filtered or turned into SUV."""
    data = load(source, opening, progress)
    return conversion.convert(
        data, Path(output), settings or ConvertSettings(), overwrite, progress or Progress(), threads
    )


def simulate(
    phantom: PathLike | Volume,
    output: PathLike | None = None,
    settings: SimulationSettings | None = None,
    *,
    mu: PathLike | Volume | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Scan]:
    """Scans of a built-in phantom or an activity image. Without an `output` folder they need no disk.

    The folder also gets `mu.nii.gz`, `norm.n.hdr` and `activity.nii.gz`.
    """
    settings = settings or SimulationSettings()
    if isinstance(phantom, str) and phantom in phantom_names():
        if mu is not None:
            raise InputError(f"The phantom '{phantom}' has its own attenuation, and takes no mu-map")
        subject = built_in_phantom(phantom, settings.day, settings.level)
    elif isinstance(phantom, Volume) or Path(phantom).exists() or Path(phantom).suffix:
        subject = image_phantom(_image(phantom), None if mu is None else _image(mu))
    else:
        raise InputError(f"'{phantom}' is neither an image nor a built-in phantom ({', '.join(phantom_names())})")
    simulator = Simulator(subject, settings, threads)
    if output is None:
        return [simulator.scan(number) for number in range(settings.scans)]
    with Workers(progress or Progress(), threads) as workers:
        paths = simulating.write_simulated(simulator, settings.scans, Path(output), overwrite, workers).scans
    return [
        replace(scan, sources=tuple(dict.fromkeys([path, *scan.sources])))
        for path, scan in zip(paths, load_scans(paths), strict=True)
    ]


def _iteration_path(path: Path, iteration: int) -> Path:
    ending = next((ending for ending in saving.WRITERS if ending and path.name.lower().endswith(ending)), "")
    stem = path.name[: len(path.name) - len(ending)]
    return path.with_name(f"{stem}-iteration-{iteration}{path.name[len(stem) :]}")


def recon_iterations(
    source: OneScan,
    output: PathLike | None = None,
    settings: ReconSettings | None = None,
    *,
    like: PathLike | Volume | None = None,
    opening: ScanOpening | None = None,
    inputs: CorrectionInputs | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[int, Volume]:
    """As `recon`, with the images of `keep_iterations` before the final one. They go to NAME-iteration-N."""
    scan, (grid, grid_files) = _scan(source, opening, progress), _grid_and_files(like)
    settings, path = settings or ReconSettings(), None if output is None else Path(output)
    with Workers(progress or Progress(), threads) as workers:
        preparation = reconstruction.Preparation(scan, settings, grid, inputs, workers)
        sources = scan.sources + preparation.inputs.sources + grid_files
        for each in [path, *(_iteration_path(path, n) for n in settings.keep_iterations or ())] if path else []:
            saving.writer_for(each, False, sources, overwrite)
        images = {
            n: replace(image, sources=sources)
            for n, image in reconstruction.reconstruct_each(preparation, workers).items()
        }
    for number, image in images.items() if path else ():
        assert path
        save(image, path if number == max(images) else _iteration_path(path, number), overwrite)
    return images


def recon(
    source: OneScan, output: PathLike | None = None, settings: ReconSettings | None = None, **options: Any
) -> Volume:
    """Reconstructs one scan, on the grid of the image `like` if that is given. It takes `recon_iterations`' options."""
    return recon_iterations(source, output, settings, **options).popitem()[1]


def corrections(
    source: OneScan,
    output: PathLike | None = None,
    settings: ReconSettings | None = None,
    *,
    opening: ScanOpening | None = None,
    inputs: CorrectionInputs | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Review:
    """Works out the corrections alone. The `output` folder gets their sinograms, an overlay and profiles.

    By default the sinograms are 3-D, so that any method can be given them.
    """
    from petgui.figures.corrections import figure_paths, write_figures

    scan, settings = _scan(source, opening, progress), settings or ReconSettings()
    if "method" not in settings.model_fields_set:
        settings = settings.model_copy(update={"method": "lor-osem3d"})
    folder = None if output is None else Path(output)
    paths = figure_paths(folder, len(scan.beds)) if folder else []
    check_outputs(list(chain(*paths)), scan.sources, overwrite)
    with Workers(progress or Progress(), threads) as workers:
        found = review(scan, settings, inputs, workers, folder, overwrite)
    for bed, own in zip(found.beds, paths, strict=False):
        write_figures(bed, own)
    if found.problem:
        raise SettingError("mu", found.problem + ". The overlay has been written" * bool(folder))
    return replace(found, files=(*found.files, *chain(*paths)))


def calibrate(
    cylinder: PathLike | Scan,
    output: PathLike | None = None,
    settings: CalibrateSettings | None = None,
    *,
    opening: ScanOpening | None = None,
    inputs: CorrectionInputs | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Calibrated:
    """From a scan of a uniform cylinder: a normalisation and, if its concentration is given, a calibration factor."""
    scan, path = _scan(cylinder, opening, progress), None if output is None else Path(output)
    with Workers(progress or Progress(), threads) as workers:
        return calibration.calibrate(scan, path, settings or CalibrateSettings(), inputs, overwrite, workers)


def bootstrap(
    sources: PathLike | Scan | Sequence[PathLike | Scan],
    study: PathLike | Study,
    name: str | None = None,
    settings: BootstrapSettings | None = None,
    *,
    like: PathLike | Volume | None = None,
    opening: ScanOpening | None = None,
    inputs: CorrectionInputs | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Run:
    """Adds a run to a study, which is made if need be. Repeating the call resumes or extends the run."""
    scans, grid = load_scans(sources, opening, progress), _grid_and_files(like)[0]
    place = study if isinstance(study, Study) else Path(study)
    with Workers(progress or Progress(), threads) as workers:
        return bootstrapping.bootstrap(
            scans, place, name, settings or BootstrapSettings(), workers, grid, inputs, overwrite
        )


def import_replicates(
    images: PathLike | Series | Sequence[PathLike | Entry | Volume | Series],
    study: PathLike | Study,
    name: str | None = None,
    settings: ImportSettings | None = None,
    *,
    estimate: PathLike | Volume | None = None,
    opening: ScanOpening | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Run:
    """Makes a run of images that were reconstructed elsewhere: many files, or the frames of one."""
    progress, sources = progress or Progress(), _paths(images)
    entries = [each for each in sources if isinstance(each, Entry)]
    found = loading.find_all([Path(each) for each in sources if isinstance(each, str | os.PathLike)], progress)
    entries += loading.chosen(found, opening.series if opening else None) if found else []
    opened = chain((each for each in sources if isinstance(each, Data)), loading.read_each(entries, opening, progress))
    volumes = (volume for data in opened for volume in as_images(data).volumes)
    place, original = study if isinstance(study, Study) else Path(study), None if estimate is None else _image(estimate)
    with Workers(progress, threads) as workers:
        label, settings = "Imported" if name is None else name, settings or ImportSettings()
        return imported.import_run(volumes, original, place, label, settings, overwrite, workers)


def split(
    source: PathLike | Scan,
    output: PathLike | None = None,
    settings: SplitSettings | None = None,
    *,
    opening: ScanOpening | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Scan]:
    """Cuts a scan into shorter, equivalent ones. Without an `output` folder they need no disk."""
    with Workers(progress or Progress(), threads) as workers:
        pieces = splitting.split(_scan(source, opening, progress), settings or SplitSettings(), workers)
        if output is None:
            return pieces
        return load_scans(conversion.write_scans(pieces, Path(output), overwrite, workers, "piece"))


def resample(
    sources: PathLike | Scan | Sequence[PathLike | Scan],
    output: PathLike,
    settings: ResampleSettings | None = None,
    *,
    opening: ScanOpening | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Writes replicates to a folder, as list-mode or sinograms."""
    scans = load_scans(sources, opening, progress)
    with Workers(progress or Progress(), threads) as workers:
        return replicate_files.write_replicates(scans, Path(output), settings or ResampleSettings(), overwrite, workers)


def compare(study: PathLike | Study, reference: str, settings: CompareSettings | None = None) -> Comparison:
    """Each run's errors against the reference, and the tests."""
    return compare_in_study(open_study(study), reference, settings or CompareSettings())


def tables(
    comparisons: Comparison | Sequence[Comparison], output: PathLike | None = None, *, overwrite: bool = False
) -> list[ResultTable]:
    """The tables of the Tests tab. `output` is a .csv, .tex or .html file."""
    found = tables_of([comparisons] if isinstance(comparisons, Comparison) else comparisons)
    if output is not None:
        check_ending(Path(output), TEXT_TYPES)
        check_outputs([Path(output)], [], overwrite)
        write_tables(found, Path(output))
    return found


def check_methods(
    source: PathLike | Scan,
    study: PathLike | Study,
    settings: CheckSettings | None = None,
    region: RegionSettings | None = None,
    *,
    inputs: CorrectionInputs | None = None,
    like: PathLike | Volume | None = None,
    opening: ScanOpening | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Tries each method on simulated twins of this scan, against a gold standard of them."""
    scan, grid, where = _scan(source, opening, progress), _grid_and_files(like)[0], region or RegionSettings()
    place = study if isinstance(study, Study) else Path(study)
    chosen = where.region_in(open_study(place) if isinstance(place, Study) or is_study(place) else None)
    with Workers(progress or Progress(), threads) as workers:
        runs = method_check.check_methods(
            scan, place, settings or CheckSettings(), chosen, grid, overwrite, workers, inputs
        )
    return compare_maps([run.maps() for run in runs], chosen, where.pool_planes, where.whole_planes)


def reproduce_bootstrap(
    study: PathLike,
    settings: ReproduceSettings | None = None,
    *,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Comparison]:
    """The study of Lartizien et al. Its figures and tables go to the study's folder `figures`.

    The keys are `fbp3d` and `osem2d` for the paper's region, and the same with `_rod_edge`.
    """
    from petgui.figures.paper import write_paper

    with Workers(progress or Progress(), threads) as workers:
        made = reproduction.set_up_study(Path(study))
        reproduction.reproduce(made, settings or ReproduceSettings(), overwrite, workers)
    inside, edge = reproduction.paper_comparisons(made), reproduction.paper_comparisons(made, reproduction.ROD_EDGE)
    write_paper(inside, edge, made.folder / "figures", workers.progress)
    return dict(zip(("fbp3d", "osem2d", "fbp3d_rod_edge", "osem2d_rod_edge"), inside + edge, strict=True))


def export(
    study: PathLike | Study, run: str, map_name: str, output: PathLike | None = None, *, overwrite: bool = False
) -> Volume:
    """A run's `estimate`, `mean`, `variance`, `sd` or `cv`."""
    volume = open_study(study).run(run).maps().volume(map_name)
    if output is not None:
        save(volume, output, overwrite)
    return volume


def figure_names(study: PathLike | Study) -> list[str]:
    from petgui.figures.catalogue import names_for

    return names_for(open_study(study))


def figure(
    study: PathLike | Study,
    name: str,
    output: PathLike,
    settings: FigureSettings | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Draws a figure to PNG, SVG or PDF, or writes its numbers as CSV. It needs no display."""
    from petgui.figures.catalogue import save_figure

    save_figure(open_study(study), name, Path(output), settings or FigureSettings(), overwrite)
    return Path(output)


def self_test(threads: int | None = None, progress: Progress | None = None) -> dict[str, bool]:
    """Simulates, writes, loads, bootstraps, reconstructs and draws. Says of each check whether it passed."""
    from petgui.figures.self_test import check_computing, check_drawing

    with Workers(progress or Progress(), threads) as workers:
        return check_computing(workers) | check_drawing()
