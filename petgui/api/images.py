"""Reconstruction and its corrections."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from petgui.api.files import (
    OneScan,
    PathLike,
    grid_and_files,
    one_scan,
    save,
)
from petgui.compute.workers import Workers
from petgui.formats import saving
from petgui.formats.opening import ScanOpening
from petgui.formats.writing import check_outputs
from petgui.model.errors import SettingError
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Volume
from petgui.recon.settings import ReconSettings
from petgui.study import (
    calibration,
    reconstruction,
)
from petgui.study.calibration import Calibrated, CalibrateSettings
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.provenance import of_corrections
from petgui.study.review import Review, review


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
    scan, (grid, grid_files) = one_scan(source, opening, progress), grid_and_files(like)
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

    scan, settings = one_scan(source, opening, progress), settings or ReconSettings()
    if "method" not in settings.model_fields_set:
        settings = settings.model_copy(update={"method": "lor-osem3d"})
    folder = None if output is None else Path(output)
    paths = figure_paths(folder, len(scan.beds)) if folder else []
    check_outputs(list(chain(*paths)), scan.sources, overwrite)
    with Workers(progress or Progress(), threads) as workers:
        found = review(scan, settings, inputs, workers, folder, overwrite)
    for bed, own in zip(found.beds, paths, strict=False):
        write_figures(bed, own, of_corrections(settings))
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
    scan, path = one_scan(cylinder, opening, progress), None if output is None else Path(output)
    with Workers(progress or Progress(), threads) as workers:
        return calibration.calibrate(scan, path, settings or CalibrateSettings(), inputs, overwrite, workers)
