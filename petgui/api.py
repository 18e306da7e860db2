"""The Python interface. The command line and the window run the same functions.

Wherever data are taken, a path will do as well as an opened value. Bad input raises `InputError`.
`threads` defaults to every core, and a `Progress` reports on a job and can cancel it.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from petgui.compute.workers import Workers
from petgui.figures.settings import FigureSettings
from petgui.formats import loading, saving
from petgui.formats.loading import Data
from petgui.formats.scanners import find_scanner
from petgui.model.errors import Cancelled, InputError
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Grid, Series, Volume
from petgui.recon.settings import ReconSettings
from petgui.simulation.acquisition import SimulationSettings, Simulator
from petgui.simulation.phantoms import built_in_phantom, image_phantom, phantom_names
from petgui.study import bootstrap as bootstrapping
from petgui.study import conversion, description, reconstruction
from petgui.study.bootstrap_settings import BootstrapSettings
from petgui.study.conversion import ConvertSettings
from petgui.study.folder import Study, is_study
from petgui.study.inputs import as_scan
from petgui.study.reconstruction import Terms
from petgui.study.run import Run
from petgui.study.voxel import VoxelNoise, voxel_noise

__all__ = [
    "BootstrapSettings",
    "Cancelled",
    "ConvertSettings",
    "FigureSettings",
    "InputError",
    "Progress",
    "ReconSettings",
    "Run",
    "Scan",
    "Series",
    "SimulationSettings",
    "Study",
    "Terms",
    "Volume",
    "VoxelNoise",
    "bootstrap",
    "convert",
    "export",
    "figure",
    "figure_names",
    "info",
    "load",
    "load_scans",
    "open_study",
    "recon",
    "save",
    "self_test",
    "simulate",
    "voxel_noise",
]

PathLike = str | os.PathLike[str]


def load(source: PathLike | Data, scanner: PathLike | None = None) -> Data:
    """One scan or image. `scanner`, a built-in name or a file, takes the place of the header's."""
    if isinstance(source, Scan | Volume | Series):
        return source
    return loading.load(Path(source), find_scanner(os.fspath(scanner)) if scanner else None)


def load_scans(sources: PathLike | Scan | Sequence[PathLike | Scan], scanner: PathLike | None = None) -> list[Scan]:
    """Every scan at these paths. A folder or zip may hold several, and images beside them are passed over."""
    chosen, scans = find_scanner(os.fspath(scanner)) if scanner else None, []
    for source in [sources] if isinstance(sources, str | os.PathLike | Scan) else sources:
        found = (
            [source]
            if isinstance(source, Scan)
            else [loading.read_data(s, chosen) for s in loading.find_data(Path(source))]
        )
        scans += [data for data in found if isinstance(data, Scan)] or [as_scan(found[0])]
    return scans


def open_study(study: PathLike | Study) -> Study:
    return study if isinstance(study, Study) else Study(Path(study))


def _image(source: PathLike | Volume) -> Volume:
    data = load(source)
    if isinstance(data, Scan):
        raise InputError(f"{data.name} is raw data, and an image is needed here")
    if isinstance(data, Series):
        raise InputError(f"{data.sources[0].name} holds {len(data.volumes)} frames, and one image is needed here")
    return data


def _grid_and_files(like: PathLike | Volume | None) -> tuple[Grid | None, tuple[Path, ...]]:
    image = None if like is None else _image(like)
    return (image.grid, image.sources) if image else (None, ())


def save(data: Data, path: PathLike, overwrite: bool = False) -> list[Path]:
    """Writes data as they are, in the format of the extension. Returns the files that open them again."""
    return saving.save(data, Path(path), overwrite, Progress())


def info(
    source: PathLike | Data | Study, scanner: PathLike | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """What a scan, an image or a study holds."""
    if isinstance(source, str | os.PathLike) and is_study(Path(source)):
        source = open_study(source)
    return description.describe(source if isinstance(source, Study) else load(source, scanner), progress or Progress())


def convert(
    source: PathLike | Data,
    output: PathLike,
    settings: ConvertSettings | None = None,
    *,
    scanner: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> list[Path]:
    """Changes the format. Scans can be binned on the way, and images filtered."""
    data = load(source, scanner)
    return conversion.convert(data, Path(output), settings or ConvertSettings(), overwrite, progress or Progress())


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
    """Scans of a built-in phantom or an activity image. Without an `output` folder they need no disk."""
    settings = settings or SimulationSettings()
    if isinstance(phantom, str) and phantom in phantom_names():
        if mu is not None:
            raise InputError(f"The phantom '{phantom}' has its own attenuation, and takes no mu-map")
        subject = built_in_phantom(phantom)
    elif isinstance(phantom, Volume) or Path(phantom).exists() or Path(phantom).suffix:
        subject = image_phantom(_image(phantom), None if mu is None else _image(mu))
    else:
        raise InputError(f"'{phantom}' is neither an image nor a built-in phantom ({', '.join(phantom_names())})")
    simulator = Simulator(subject, settings, threads)
    scans = [simulator.scan(number) for number in range(settings.scans)]
    if output is None:
        return scans
    with Workers(progress or Progress(), threads) as workers:
        return load_scans(conversion.write_scans(scans, Path(output), overwrite, workers))


def recon(
    source: PathLike | Scan,
    output: PathLike | None = None,
    settings: ReconSettings | None = None,
    *,
    like: PathLike | Volume | None = None,
    scanner: PathLike | None = None,
    terms: Terms | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Volume:
    """Reconstructs one scan, on the grid of the image `like` if that is given."""
    scan, (grid, grid_files) = as_scan(load(source, scanner)), _grid_and_files(like)
    if output is not None:
        saving.writer_for(Path(output), False, scan.sources + grid_files, overwrite)
    with Workers(progress or Progress(), threads) as workers:
        image = reconstruction.reconstruct(scan, settings or ReconSettings(), grid, terms or Terms(), workers)
    image = replace(image, sources=scan.sources + grid_files)
    if output is not None:
        save(image, output, overwrite)
    return image


def bootstrap(
    sources: PathLike | Scan | Sequence[PathLike | Scan],
    study: PathLike | Study,
    name: str | None = None,
    settings: BootstrapSettings | None = None,
    *,
    like: PathLike | Volume | None = None,
    scanner: PathLike | None = None,
    terms: Terms | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Run:
    """Adds a run to a study, which is made if need be. Repeating the call resumes or extends the run."""
    scans, grid = load_scans(sources, scanner), _grid_and_files(like)[0]
    place = study if isinstance(study, Study) else Path(study)
    with Workers(progress or Progress(), threads) as workers:
        return bootstrapping.bootstrap(
            scans, place, name, settings or BootstrapSettings(), workers, grid, terms, overwrite
        )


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
