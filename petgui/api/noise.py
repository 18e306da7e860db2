"""Bootstrap runs, and comparing them."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from petgui.api.drawing import save_tables
from petgui.api.files import (
    PathLike,
    as_list,
    grid_and_files,
    load_scans,
    one_image,
    one_scan,
    open_study,
    save,
)
from petgui.compute.workers import Workers
from petgui.figures.tables import ResultTable, tables_of
from petgui.formats import loading
from petgui.formats.entry import Data, Entry
from petgui.formats.opening import ScanOpening
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Series, Volume
from petgui.study import bootstrap as bootstrapping
from petgui.study import (
    conversion,
    imported,
    method_check,
    replicate_files,
    reproduction,
    splitting,
)
from petgui.study.bootstrap_settings import BootstrapSettings
from petgui.study.comparison import Comparison
from petgui.study.comparison import compare as compare_maps
from petgui.study.comparison_settings import CompareSettings, RegionSettings, compare_in_study
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.folder import Study, is_study
from petgui.study.imported import ImportSettings
from petgui.study.inputs import as_images
from petgui.study.method_check import CheckSettings
from petgui.study.replicate_files import ResampleSettings
from petgui.study.reproduction import ReproduceSettings
from petgui.study.run import Run
from petgui.study.splitting import SplitSettings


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
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Run:
    """Adds a run to a study, which is made if need be. Repeating the call resumes or extends the run."""
    scans, grid = load_scans(sources, opening, progress), grid_and_files(like)[0]
    place = study if isinstance(study, Study) else Path(study)
    with Workers(progress or Progress(), threads, cluster) as workers:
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
    progress, sources = progress or Progress(), as_list(images)
    entries = [each for each in sources if isinstance(each, Entry)]
    found = loading.find_all([Path(each) for each in sources if isinstance(each, str | os.PathLike)], progress)
    entries += loading.chosen(found, opening.series if opening else None) if found else []
    opened = chain((each for each in sources if isinstance(each, Data)), loading.read_each(entries, opening, progress))
    volumes = (volume for data in opened for volume in as_images(data).volumes)
    place, original = (
        study if isinstance(study, Study) else Path(study),
        None if estimate is None else one_image(estimate),
    )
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
        pieces = splitting.split(one_scan(source, opening, progress), settings or SplitSettings(), workers)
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
        save_tables(found, output, overwrite=overwrite)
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
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Tries each method on simulated twins of this scan, against a gold standard of them."""
    scan, grid, where = one_scan(source, opening, progress), grid_and_files(like)[0], region or RegionSettings()
    place = study if isinstance(study, Study) else Path(study)
    chosen = where.region_in(open_study(place) if isinstance(place, Study) or is_study(place) else None)
    with Workers(progress or Progress(), threads, cluster) as workers:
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
    cluster: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Comparison]:
    """The study of Lartizien et al. Its figures and tables go to the study's folder `figures`.

    The keys are `fbp3d` and `osem2d` for the paper's region, and the same with `_rod_edge`.
    """
    from petgui.figures.paper import write_paper

    with Workers(progress or Progress(), threads, cluster) as workers:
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
