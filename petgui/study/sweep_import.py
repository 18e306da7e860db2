"""Makes a sweep of images that were reconstructed elsewhere."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from petgui.formats.source import naming
from petgui.formats.truth import ListedFile, Truth
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.volume import Volume, upright
from petgui.observers.cases import Member
from petgui.observers.masks import body_of
from petgui.study.folder import Study
from petgui.study.item import versions
from petgui.study.sweep import Sweep, SweepRecord
from petgui.study.sweeping import check_room, cut_to, members_of


def _by_setting(files: Sequence[ListedFile]) -> dict[tuple[str, int], dict[Member, Path]]:
    """By (scheme, iteration). Each must have the same scans."""
    schemes, iterations = dict.fromkeys(file.scheme for file in files), sorted({file.iteration for file in files})
    found = {}
    for scheme in schemes:
        for iteration in iterations:
            own = [file for file in files if (file.scheme, file.iteration) == (scheme, iteration)]
            with naming(f"The truth table, for {scheme}" + f" at iteration {iteration}" * bool(iteration)):
                members = members_of([file.group for file in own], [file.level for file in own])
                found[scheme, iteration] = dict(zip(members, (file.path for file in own), strict=True))
                if set(members) != set(next(iter(found.values()))):
                    raise InputError("its scans are not those of the first scheme and iteration, and all need the same")
    return found


def import_sweep(
    study: Study,
    label: str,
    truth: Truth,
    filters_sd_voxels: Sequence[float],
    load: Callable[[Path], Volume],
    overwrite: bool,
    progress: Progress,
) -> Sweep:
    Sweep.check_free(study, label, overwrite)
    paths = _by_setting(truth.files)
    schemes, iterations = (list(dict.fromkeys(each)) for each in zip(*paths, strict=True))
    members = list(paths[schemes[0], iterations[0]])
    first = load(paths[schemes[0], iterations[0]][next(member for member in members if member.group is None)])
    turn = upright(first.grid)
    grid, box = cut_to(turn.grid, turn.apply(body_of(first)), truth.lesions)
    if not np.isclose(*grid.spacing_mm_zyx[1:], rtol=0.01):
        raise InputError(f"The images have {grid.describe()}. The observers need square pixels in transaxial slices")
    record = SweepRecord(
        label=label.strip(),
        origin="imported",
        grid=grid,
        units=first.units,
        schemes={scheme: scheme for scheme in schemes},
        iterations=iterations,
        filters_sd_voxels=sorted(set(filters_sd_voxels)),
        members=members,
        lesions=truth.lesions,
        versions=versions(),
    )
    check_room(study.folder, record, len(members))

    def values(path: Path) -> np.ndarray:
        image = load(path)
        own = upright(image.grid)
        if not own.grid.matches(turn.grid):
            raise InputError(f"{path.name} has {image.grid.describe()}, or lies elsewhere. All images need one grid")
        if not (np.isfinite(kept := own.apply(image.values)[box]).all() and kept.any()):
            raise InputError(f"{path.name} is empty, or holds values that are not numbers")
        progress.advance()
        return np.array(kept)

    progress.start("Importing the images", len(truth.files))
    with Sweep.adding(study, record, overwrite) as sweep:
        for number, scheme in enumerate(schemes):
            for member in members:
                sweep.store(member, number, np.array([values(paths[scheme, n][member]) for n in iterations]))
    return Sweep.named(study, label)
