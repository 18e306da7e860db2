"""Changes the format of an image or a scan, and writes simulated scans."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from pydantic import Field

from petgui.analysis.suv import as_suv
from petgui.compute.workers import Workers
from petgui.formats.entry import Data
from petgui.formats.saving import save, writer_for
from petgui.formats.source import naming
from petgui.model.errors import InputError, SettingError
from petgui.model.normalisation import Normalisation
from petgui.model.progress import Progress
from petgui.model.scan import Events, ListMode, Scan
from petgui.recon.binning import BinningSettings, bin_scan, binned_layout, chord_map, plane_map
from petgui.recon.finishing import smooth
from petgui.recon.settings import FilterMm


class ConvertSettings(BinningSettings):
    """Binning applies to scans, and the rest to images."""

    filter_mm: FilterMm = (0.0,)
    suv: bool = Field(default=False, title="Convert to SUV", description="Write an image as SUV by body weight.")
    keep_identity: bool = Field(
        default=False,
        title="Keep the patient's identity in DICOM",
        description="In DICOM, keep the patient's name, ID and birth date, and the study's number.",
    )


def convert(
    data: Data, path: Path, settings: ConvertSettings, overwrite: bool, progress: Progress, threads: int | None = None
) -> list[Path]:
    if isinstance(data, Normalisation):
        raise InputError(f"{data.sources[0].name} is a normalisation, and only scans and images can be converted")
    writer_for(path, isinstance(data, Scan), data.sources, overwrite)
    if isinstance(data, Scan):
        if settings.suv or any(settings.filter_mm):
            raise SettingError(
                "suv" if settings.suv else "filter_mm", f"this applies to images, and {data.name} is raw data"
            )
        with naming(data.name):
            data.layout.geometry  # noqa: B018  (a header cannot be written without one)
        if path.name.lower().endswith(".hs"):
            with Workers(progress, threads) as workers:
                return save(bin_scan(data, settings, workers), path, overwrite, progress)
        progress.start(f"Writing {path.name}", 1)
        return save(regrouped_events(data, settings), path, overwrite, progress)
    if name := next((name for name in BinningSettings.model_fields if getattr(settings, name) is not None), None):
        raise SettingError(name, "this applies to raw data, and the input is an image")
    if settings.suv:
        with naming(data.sources[0].name if data.sources else "The image"):
            data = data.changed(as_suv)
    if any(settings.filter_mm):
        data = data.changed(lambda volume: smooth(volume, settings.filter_mm))
    return save(data, path, overwrite, progress, settings.keep_identity)


def regrouped_events(scan: Scan, settings: BinningSettings) -> Scan:
    source = scan.bed.prompts
    if not isinstance(source, ListMode):
        return scan
    layout = binned_layout(scan.layout, settings)
    planes, chords = plane_map(scan.layout, layout), chord_map(scan.layout, layout)
    start_ms, end_ms = (round(1000 * time_s) for time_s in settings.frame or (0, 1e6))

    def read(progress: Progress) -> Iterator[Events]:
        is_empty = True
        for events in source.read_between(start_ms, end_ms, progress):
            is_empty, kept = False, events.taken(np.flatnonzero(planes[events.plane] >= 0))
            yield replace(kept, plane=planes[kept.plane].astype(np.uint16), chord=chords[kept.chord])
        if is_empty:
            raise SettingError("frame", f"it lies outside the times that {scan.name} covers")

    return replace(scan, beds=(replace(scan.bed, prompts=replace(source, layout=layout, read=read)),))


def numbered_paths(folder: Path, stem: str, count: int, ending: str) -> list[Path]:
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the scans")
    return [folder / f"{stem}-{number:0{max(len(str(count)), 3)}d}{ending}" for number in range(1, count + 1)]


def write_scans(scans: list[Scan], folder: Path, overwrite: bool, workers: Workers, stem: str = "scan") -> list[Path]:
    """As PETLINK or Interfile, numbered from 1."""
    paths = numbered_paths(folder, stem, len(scans), ".l.hdr" if isinstance(scans[0].bed.prompts, ListMode) else ".hs")
    write_each([list(zip(scans, paths, strict=True))], overwrite, workers)
    return paths


def write_each(groups: list[list[tuple[Scan, Path]]], overwrite: bool, workers: Workers) -> None:
    """One group after another."""
    for scan, path in chain(*groups):
        writer_for(path, True, scan.sources, overwrite)
    workers.progress.start("Writing scans", sum(map(len, groups)))

    def write(pair: tuple[Scan, Path]) -> None:
        save(*pair, overwrite, workers.progress.quiet())
        workers.progress.advance()

    for group in groups:
        workers.map(write, group)
