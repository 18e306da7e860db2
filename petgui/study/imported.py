"""Makes a run of replicate images that were reconstructed elsewhere."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
from pydantic import Field

from petgui import __version__
from petgui.compute.workers import Workers
from petgui.formats.writing import check_free_space
from petgui.model.errors import InputError
from petgui.model.exam import Exam
from petgui.model.progress import Progress
from petgui.model.settings import Settings
from petgui.model.volume import Volume
from petgui.study.bootstrap_settings import MOST_BLOCK_BYTES, MOST_BLOCK_REPLICATES
from petgui.study.folder import Study, checked_label
from petgui.study.run import IMPORTED, Run, RunRecord


class ImportSettings(Settings):
    independent: bool = Field(
        default=False,
        title="They are separate scans",
        description="The images come from separate scans, so the run can serve as a gold standard.",
    )


def _checked(volumes: Iterable[Volume], first: Volume, progress: Progress) -> Iterator[Volume]:
    for number, volume in enumerate(volumes, 1):
        name = f"Image {number}" + "".join(f" ({source.name})" for source in volume.sources[:1])
        if not volume.grid.matches(first.grid):
            raise InputError(
                f"{name} lies on another grid than the first: {volume.grid.describe()}, against {first.grid.describe()}"
            )
        if volume.stated_units != first.stated_units:
            raise InputError(f"{name} is in {volume.stated_units} units, and the first in {first.stated_units}")
        if volume.duration_s and first.duration_s and abs(volume.duration_s / first.duration_s - 1) > 0.05:
            raise InputError(
                f"{name} lasts {volume.duration_s:g} s and the first {first.duration_s:g} s, so they are not replicates"
            )
        if not np.isfinite(volume.values).all():
            progress.note("Some voxels were not numbers (NaN or infinite), and were taken as zero.")
            volume = replace(volume, values=np.nan_to_num(volume.values, posinf=0, neginf=0))
        yield volume


def _exam(image: Volume) -> Exam:
    """A run's values hold at one time, which is kept as its scan time."""
    calibration = image.calibration
    times = set(
        calibration.references
        if calibration and calibration.factor == 1 and calibration.is_attenuation_corrected
        else ()
    )
    if calibration and calibration.decay == "ADMIN" and image.exam.injection_time:
        times = {image.exam.injection_time}
    return replace(image.exam, scan_time=times.pop() if len(times) == 1 else None).undated()


def import_run(
    volumes: Iterable[Volume],
    estimate: Volume | None,
    study: Study | Path,
    label: str,
    settings: ImportSettings,
    overwrite: bool,
    workers: Workers,
) -> Run:
    """Only one block of images is held at a time. Without an `estimate`, the first image stands for it."""
    remaining, progress, label = iter(volumes), workers.progress, checked_label(label)
    if len(start := list(islice(remaining, 2))) < 2:
        raise InputError("A run needs at least two images: several files, or the frames of one")
    first, earlier_notes = start[0], len(progress.notes)
    if estimate and not (estimate.grid.matches(first.grid) and estimate.units == first.units):
        raise InputError("The estimate has another grid or other units than the replicates")
    size = max(min(MOST_BLOCK_REPLICATES, MOST_BLOCK_BYTES // (4 * first.grid.size)), 1)
    record = RunRecord(
        kind=IMPORTED,
        label=label,
        settings={"resample": "repeats" if settings.independent else IMPORTED, "method": IMPORTED},
        scans=1,
        grid=first.grid,
        patient_position=first.exam.patient_position,
        units=first.units if first.stated_units == first.units else "arbitrary",
        exam=_exam(estimate or first),
        protocol=dict(first.protocol),
        duration_s=first.duration_s,
        block_size=size,
        versions={"petgui": __version__},
    )
    checked = _checked(chain(start, remaining), first, progress)
    start = list(islice(checked, max(size, 2)))  # most faults show before a study is made
    study = Study.create(study) if isinstance(study, Path) else study
    with study.writing():
        if (existing := study.find_run(label)) and not overwrite:
            raise InputError(
                f"The run '{label}' exists already. Choose another name, or ask to overwrite it (--overwrite)"
            )
        with study.adding("runs", existing.folder if existing else None) as folder:
            Run.create(folder, record, np.nan_to_num((estimate or first).values, posinf=0, neginf=0))
            run = Run(folder)
            summary = run.read_summary()
            while part := start or list(islice(checked, size)):
                block, start = np.stack([volume.values for volume in part], axis=-1, dtype=np.float32), []
                check_free_space(folder, block.nbytes, "this run")
                summary.moments.add(block, workers)
                run.write_block(summary.blocks, block, range(len(block)))
                summary.blocks += 1
            if not summary.moments.squares.any():
                progress.note("The images are all the same, so they show no noise.")
            run.write_summary(summary)
            run.update(
                colour=existing.record.colour if existing else study.unused_colour(None),
                settings=record.settings | {"replicates": summary.moments.count},
                scans=summary.moments.count if settings.independent else 1,
                notes=progress.notes[earlier_notes:],
            )
    return study.run(label)
