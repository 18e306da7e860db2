"""Adds a run to a study, resumes it, or extends it: the three are one operation."""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui import __version__
from petgui.compute.workers import Workers
from petgui.model.counts import Counts
from petgui.model.errors import InputError
from petgui.model.randomness import generator
from petgui.model.scan import Scan
from petgui.model.volume import Grid
from petgui.recon.plan import Reconstructor
from petgui.resampling.base import Originals
from petgui.resampling.methods import RESAMPLINGS
from petgui.study.bootstrap_settings import (
    BootstrapSettings,
    block_size,
    disk_bytes,
    geometry_of,
    kept_planes,
    usual_label,
    with_method,
)
from petgui.study.folder import Study, check_free_for_study, checked_label, is_study
from petgui.study.inputs import record_inputs, reopen
from petgui.study.reconstruction import Prepared, Terms, load_counts, prepare
from petgui.study.run import InputRecord, Run, RunRecord

# These may change between one part of a run and the next. The grid is compared as a whole.
_FREE_SETTINGS = {"replicates", "keep_slices", "voxel_mm", "matrix"}
_DURATION_TOLERANCE = 0.05


def bootstrap(
    scans: Sequence[Scan],
    study: Study | Path,
    label: str | None,
    settings: BootstrapSettings,
    workers: Workers,
    like: Grid | None = None,
    terms: Terms | None = None,
    overwrite: bool = False,
) -> Run:
    """The estimate is the reconstruction of the first scan. A new study is made only once the input proves good."""
    settings = with_method(scans, settings)
    label = checked_label(usual_label(settings, len(scans)) if label is None else label)
    progress, method = workers.progress, RESAMPLINGS[settings.resample or ""]
    earlier_notes = len(progress.notes)
    with ExitStack() as stack:
        if isinstance(study, Path):
            check_free_for_study(study)
            study = Study(study) if is_study(study) else study
        if isinstance(study, Study):
            stack.enter_context(study.writing())
        prepared = prepare(scans[0], settings, like, terms or Terms(), True, progress)
        planes = kept_planes(settings, prepared.plan, prepared.counts.slice_totals())
        record = _record(label, scans, record_inputs(scans, workers), prepared)
        _note_doubts(record, workers)
        existing = study.find_run(label) if isinstance(study, Study) else None
        if existing and not overwrite:
            _check_resumable(existing.record, record)
        done = existing.progress()[0] if existing and not overwrite else 0
        wanted = settings.replicates or 0
        if existing and done >= wanted:
            progress.note(f"The run '{label}' has {done} replicates already, so nothing was added.")
            return existing
        _check_disk(
            study if isinstance(study, Path) else study.folder, disk_bytes(prepared.plan, wanted - done, planes)
        )

        progress.start("Reading the scans", 1)
        draw = method.prepare(Originals(len(scans), _loader(scans, prepared, workers), workers))
        reconstructor = prepared.build(workers)
        if isinstance(study, Path):
            study = Study.create(study)
            stack.enter_context(study.writing())
            existing = study.find_run(label)
            if existing and not overwrite:
                raise InputError(f"The study {study.name} is in use: another program has just added '{label}' to it")
        if existing and not overwrite:
            run = existing
            run.update(settings=record.settings, inputs=record.inputs)
        else:
            progress.start("Reconstructing the estimate", 1)
            estimate = reconstructor.reconstruct(prepared.counts, workers)
            with study.adding_run(existing) as folder:
                colour = existing.record.colour if existing else study.unused_colour()
                found = {"colour": colour, "notes": progress.notes[earlier_notes:]}
                Run.create(folder, record.model_copy(update=found), estimate)
            run = study.run(label)

        progress.start(label, wanted, done)
        _add_replicates(
            run, lambda n: draw(n, generator(settings.seed, method.purpose, n)), reconstructor, planes, workers
        )
        if added := [note for note in progress.notes[earlier_notes:] if note not in run.record.notes]:
            run.update(notes=run.record.notes + added)
        return run


def extend(study: Study, run: Run, replicates: int, keep_slices: tuple[int, int] | None, workers: Workers) -> Run:
    """Brings a run up to `replicates`, from the scans where this computer last saw them."""
    changes: dict[str, Any] = {"replicates": replicates, "keep_slices": keep_slices, "voxel_mm": None, "matrix": None}
    settings = BootstrapSettings(**run.record.settings | changes)
    return bootstrap(reopen(run.record.inputs), study, run.label, settings, workers, run.record.grid)


def _record(
    label: str, scans: Sequence[Scan], inputs: list[InputRecord], prepared: Prepared[BootstrapSettings]
) -> RunRecord:
    settings, frame_s = prepared.settings, prepared.frame_s
    return RunRecord(
        label=label,
        settings=settings.model_dump(mode="json"),
        inputs=inputs,
        corrections=list(prepared.corrections.origins),
        layout=scans[0].layout,
        grid=prepared.plan.grid,
        patient_position=scans[0].exam.patient_position,
        duration_s=frame_s and round(frame_s[1] - frame_s[0], 6),
        counts=prepared.counts.total(),
        variance_scale=RESAMPLINGS[settings.resample or ""].variance_scale(len(scans)),
        block_size=block_size(settings, prepared.plan),
        notes=[],
        versions={"petgui": __version__, "numpy": np.__version__, "numba": version("numba")},
    )


def _note_doubts(record: RunRecord, workers: Workers) -> None:
    if len({source.sha256 for source in record.inputs}) < len(record.inputs):
        workers.progress.note("Some of the scans are the same data, so they do not count as independent scans.")
    if record.settings["resample"] == "snp" and len(record.inputs) < 5 and "osem" in record.settings["method"]:
        workers.progress.note("With fewer than five scans, SNP overstates the variance of OSEM in cold regions.")


def _check_resumable(old: RunRecord, new: RunRecord) -> None:
    differences = [
        f"{name.replace('_', ' ')} was {old.settings[name]} and is now {value}"
        for name, value in new.settings.items()
        if name not in _FREE_SETTINGS and old.settings.get(name, value) != value
    ]
    old_hashes, new_hashes = ([source.sha256 for source in record.inputs] for record in (old, new))
    if new.settings["resample"] == "repeats":  # more scans extend it
        new_hashes = new_hashes[: len(old_hashes)]
    if len(old_hashes) != len(new_hashes):
        differences.append(f"it was made from {len(old_hashes)} scans and there are now {len(new_hashes)}")
    elif old_hashes != new_hashes:
        number = next(n for n, pair in enumerate(zip(old_hashes, new_hashes, strict=True), 1) if pair[0] != pair[1])
        differences.append(f"the data of source scan {number} have changed")
    if geometry_of(old.layout) != geometry_of(new.layout):
        differences.append("the scanner's geometry has changed")
    if not old.grid.matches(new.grid):
        differences.append(f"the grid was {old.grid.describe()} and is now another, of {new.grid.describe()}")
    if old.corrections != new.corrections:
        differences.append("the corrections have changed")
    if differences:
        raise InputError(
            f"The run '{old.label}' cannot be resumed: {'; '.join(differences)}. "
            "Choose another name, or ask to overwrite it (--overwrite)"
        )


def _check_disk(folder: Path, needed_bytes: int) -> None:
    free_bytes = shutil.disk_usage(next(path for path in (folder, *folder.resolve().parents) if path.exists())).free
    if needed_bytes > free_bytes:
        raise InputError(
            f"The disk is too full for this run: it needs {needed_bytes / 1e6:,.0f} MB, and {free_bytes / 1e6:,.0f} MB "
            "are free. Free some space, or keep fewer slices or replicates"
        )


def _loader(scans: Sequence[Scan], first: Prepared[BootstrapSettings], workers: Workers) -> Callable[[int], Counts]:
    first_total = first.counts.total()

    def load(number: int) -> Counts:
        if number == 0:
            return first.counts
        counts, frame_s = load_counts(
            scans[number], first.plan.layout, first.settings.frame, True, workers.progress.quiet()
        )
        if frame_s and first.frame_s:
            ours, theirs = frame_s[1] - frame_s[0], first.frame_s[1] - first.frame_s[0]
            if abs(ours / theirs - 1) > _DURATION_TOLERANCE:
                raise InputError(
                    f"The scans are not equivalent: {scans[0].name} lasts {theirs:g} s and {scans[number].name} "
                    f"{ours:g} s. Choose a time frame that all of them cover"
                )
        if abs(counts.total() - first_total) > 0.05 * first_total + 8 * first_total**0.5:
            workers.progress.note(
                "The scans differ in their total counts by more than chance allows, as decay or a change of "
                "activity would cause. That difference is counted as noise."
            )
        return counts

    return load


def _add_replicates(
    run: Run, draw: Callable[[int], Counts], reconstructor: Reconstructor, planes: range, workers: Workers
) -> None:
    """Each block is written while the next is computed."""
    summary, wanted, size = run.read_summary(), run.record.settings["replicates"], run.record.block_size

    def commit(block: NDArray[np.float32]) -> None:
        run.write_block(summary.blocks - 1, block, planes)
        run.write_summary(summary)

    with ThreadPoolExecutor(1, "petgui-writer") as writer:
        writing: Future[None] | None = None
        for first in range(summary.moments.count, wanted, size):
            block = reconstructor.reconstruct_block(draw, range(first, min(first + size, wanted)), workers)
            if writing:
                writing.result()
            summary.moments.add(block, workers)
            summary.blocks += 1
            writing = writer.submit(commit, block)
            del block
        if writing:
            writing.result()
