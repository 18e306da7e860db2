"""Opening, describing, converting and simulating data."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from petgui.compute.workers import Workers
from petgui.formats import loading, saving
from petgui.formats.beds import joined
from petgui.formats.entry import Data, Entry
from petgui.formats.opening import NeedsGeometry, ScanOpening
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Grid, Series, Volume
from petgui.simulation.acquisition import SimulationSettings, Simulator
from petgui.simulation.built_in import built_in_phantom
from petgui.simulation.phantoms import image_phantom, phantom_names
from petgui.study import (
    conversion,
    description,
    simulating,
)
from petgui.study.conversion import ConvertSettings
from petgui.study.folder import Study, is_study
from petgui.study.inputs import as_images, as_scan

PathLike = str | os.PathLike[str]
OneScan = PathLike | Scan | Sequence[PathLike | Scan]  # or its bed positions


def as_list(sources: Any) -> list[Any]:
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
    for source in as_list(sources):
        if isinstance(source, Scan):
            scans.append(source)
            continue
        entries = loading.chosen(contents(source, progress), opening.series if opening else None)
        scans += loading.scans_among(entries, opening, progress) or [
            as_scan(next(loading.read_each(entries, opening, progress)))
        ]
    return joined(scans)


def one_scan(source: OneScan, opening: ScanOpening | None, progress: Progress | None) -> Scan:
    scans = load_scans(source, opening, progress)
    if len(scans) > 1 and len(as_list(source)) > 1:
        raise InputError(f"These are {len(scans)} scans, and not the bed positions of one. Give one scan")
    return scans[0] if len(scans) == 1 else as_scan(load(as_list(source)[0], opening, progress))  # which lists them


def holds_scans(path: Path, opening: ScanOpening | None, progress: Progress) -> bool:
    entries = loading.chosen(contents(path, progress), opening.series if opening else None)
    return bool(loading.scans_among(entries, opening, progress))


def open_study(study: PathLike | Study) -> Study:
    return study if isinstance(study, Study) else Study(Path(study))


def one_image(source: PathLike | Volume, opening: ScanOpening | None = None) -> Volume:
    data = as_images(load(source, opening))
    if isinstance(data, Series):
        raise InputError(f"{data.sources[0].name} holds {len(data.volumes)} frames, and one image is needed here")
    return data


def grid_and_files(like: PathLike | Volume | None) -> tuple[Grid | None, tuple[Path, ...]]:
    image = None if like is None else one_image(like)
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
        subject = image_phantom(one_image(phantom), None if mu is None else one_image(mu))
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
