"""Writes simulated scans, with what a reconstruction needs to correct them."""

from dataclasses import dataclass, replace
from pathlib import Path

from petgui.compute.workers import Workers
from petgui.formats.interfile import normalisation
from petgui.formats.saving import save, writer_for
from petgui.formats.table import as_csv
from petgui.formats.truth import truth_rows
from petgui.formats.writing import check_outputs, write_text
from petgui.model.errors import InputError
from petgui.simulation.acquisition import Simulator
from petgui.study.conversion import numbered_paths, write_each

MU_NAME, NORM_NAME, TRUTH_NAME = "mu.nii.gz", f"norm{normalisation.ENDING}", "activity.nii.gz"
LESIONS_NAME = "lesions.csv"


@dataclass(frozen=True)
class Simulated:
    scans: list[Path]  # a file each, or a folder of beds
    mu: Path
    norm: Path
    activity: Path


def simulated_paths(folder: Path, scans: int, has_beds: bool) -> Simulated:
    paths = numbered_paths(folder, "scan", scans, "" if has_beds else ".l.hdr")
    return Simulated(paths, folder / MU_NAME, folder / NORM_NAME, folder / TRUTH_NAME)


def write_simulated(simulator: Simulator, scans: int, folder: Path, overwrite: bool, workers: Workers) -> Simulated:
    beds = simulator.chosen["beds"]
    paths, sources = simulated_paths(folder, scans, beds > 1), simulator.activity.sources + simulator.mu.sources
    files = [numbered_paths(path, "bed", beds, ".l.hdr") if beds > 1 else [path] for path in paths.scans]
    for path in paths.scans:
        if stale := sorted(set(path.glob("bed-*.l.hdr")) - set(files[paths.scans.index(path)])):
            raise InputError(
                f"{path.name} holds {stale[0].name}, which would pass for a bed of the new scan. Remove it"
            )
    # An input that lies there under one of these names is that very image, and stays as it is.
    images = {
        path: image
        for path, image in [(paths.mu, simulator.mu), (paths.activity, simulator.activity)]
        if not (path.exists() and any(path.samefile(source) for source in image.sources if source.is_file()))
    }
    for path in images:
        writer_for(path, False, sources, overwrite)
    check_outputs(normalisation.output_files(paths.norm), sources, overwrite)
    check_outputs([folder / LESIONS_NAME] * bool(simulator.lesions), sources, overwrite)
    by_bed = zip(*(zip(simulator.beds_of(number), own, strict=True) for number, own in enumerate(files)), strict=True)
    write_each([list(pairs) for pairs in by_bed], overwrite, workers)
    normalisation.write(simulator.normalisation(workers.progress), paths.norm)
    for path, image in images.items():
        save(replace(image, subject=None), path, overwrite, workers.progress.quiet())
    if simulator.lesions:
        write_text(folder / LESIONS_NAME, as_csv(truth_rows(simulator.lesions)))
    return paths
