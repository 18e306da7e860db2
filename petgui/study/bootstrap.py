"""Adds a run to a study, resumes it, or extends it: the three are one operation."""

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
from petgui.formats.writing import check_free_space
from petgui.model.counts import Counts
from petgui.model.errors import InputError
from petgui.model.randomness import generator
from petgui.model.scan import Scan
from petgui.model.volume import Grid
from petgui.recon.plan import Reconstructor
from petgui.resampling.methods import RESAMPLINGS
from petgui.study.bootstrap_settings import BootstrapSettings, block_size, disk_bytes, kept_planes
from petgui.study.folder import Study, check_free_for_study, checked_label, is_study
from petgui.study.inputs import record_inputs, reopen
from petgui.study.originals import Kept, checked_originals, cut_if_asked, simulated_twins
from petgui.study.reconstruction import Prepared, Terms, prepare
from petgui.study.resampling_settings import geometry_of, usual_label, with_method
from petgui.study.run import InputRecord, Role, Run, RunRecord

# These may change between one part of a run and the next. The grid is compared as a whole.
_FREE_SETTINGS = {"replicates", "keep_slices", "voxel_mm", "matrix"}


def bootstrap(
    scans: Sequence[Scan],
    study: Study | Path,
    label: str | None,
    settings: BootstrapSettings,
    workers: Workers,
    like: Grid | None = None,
    terms: Terms | None = None,
    overwrite: bool = False,
    role: Role = Role(),  # noqa: B008  (it is frozen)
    kept: Kept | None = None,
) -> Run:
    """The estimate is the reconstruction of the first scan. A new study is made only once the input proves good."""
    twins = range(*role.twins or (0, 0))
    settings = with_method(scans, settings, len(twins))
    label = checked_label(usual_label(settings, len(scans)) if label is None else label)
    progress, method = workers.progress, RESAMPLINGS[settings.resample or ""]
    earlier_notes = len(progress.notes)
    with ExitStack() as stack:
        if isinstance(study, Path):
            check_free_for_study(study)
            study = Study(study) if is_study(study) else study
        if isinstance(study, Study):
            stack.enter_context(study.writing())
        sources, frame = cut_if_asked(scans, settings, settings.frame, workers)
        prepared = prepare(
            sources[0], settings.model_copy(update={"frame": frame}), like, terms or Terms(), True, progress
        )
        planes = kept_planes(settings, prepared.plan, prepared.counts.slice_totals())
        used = prepared.settings.model_copy(update={"frame": settings.frame})
        record = _record(label, role, scans[0], record_inputs(scans, workers), used, prepared, len(twins or sources))
        _note_doubts(record, workers)
        existing = study.find_run(label) if isinstance(study, Study) else None
        if existing and not overwrite:
            _check_resumable(existing.record, record)
        done = existing.progress()[0] if existing and not overwrite else 0
        wanted = settings.replicates or 0
        if existing and done >= wanted:
            if not role.group:
                progress.note(f"The run '{label}' has {done} replicates already, so nothing was added.")
            return existing
        needed_bytes = disk_bytes(prepared.plan, wanted - done, planes)
        check_free_space(study if isinstance(study, Path) else study.folder, needed_bytes, "this run")

        if twins:
            originals = simulated_twins(prepared.counts, twins, settings.seed, prepared.corrections, workers)
        else:
            originals = checked_originals(
                sources, frame, prepared.counts, prepared.frame_s, prepared.corrections, workers, kept
            )
        progress.start("Reading the scans", 1)
        draw = method.prepare(originals)
        reconstructor = prepared.build(workers)
        if isinstance(study, Path):
            study = Study.create(study)
            stack.enter_context(study.writing())
            existing = study.find_run(label)
            if existing and not overwrite:
                raise InputError(f"The study {study.name} is in use: another program has just added '{label}' to it")
        if existing and not overwrite:
            run = existing
            run.update(settings=record.settings, inputs=record.inputs, scans=record.scans, role=role)
        else:
            progress.start("Reconstructing the estimate", 1)
            estimate = reconstructor.reconstruct(originals.load(0), workers)
            with study.adding_run(existing) as folder:
                colour = existing.record.colour if existing else study.unused_colour(role.group)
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
    return bootstrap(
        reopen(run.record.inputs), study, run.label, settings, workers, run.record.grid, role=run.record.role
    )


def _record(
    label: str,
    role: Role,
    first: Scan,
    inputs: list[InputRecord],
    settings: BootstrapSettings,
    prepared: Prepared[BootstrapSettings],
    scans: int,
) -> RunRecord:
    frame_s = prepared.frame_s
    return RunRecord(
        label=label,
        settings=settings.model_dump(mode="json"),
        role=role,
        inputs=inputs,
        scans=scans,
        corrections=list(prepared.corrections.origins),
        layout=first.layout,
        grid=prepared.plan.grid,
        patient_position=first.exam.patient_position,
        duration_s=frame_s and round(frame_s[1] - frame_s[0], 6),
        counts=prepared.counts.total(),
        variance_scale=RESAMPLINGS[settings.resample or ""].variance_scale(scans),
        block_size=block_size(settings, prepared.plan),
        notes=[],
        versions={"petgui": __version__, "numpy": np.__version__, "numba": version("numba")},
    )


def _note_doubts(record: RunRecord, workers: Workers) -> None:
    if len({source.sha256 for source in record.inputs}) < len(record.inputs):
        workers.progress.note("Some of the scans are the same data, so they do not count as independent scans.")
    if record.settings["resample"] == "snp" and record.scans < 5 and "osem" in record.settings["method"]:
        workers.progress.note("With fewer than five scans, SNP overstates the variance of OSEM in cold regions.")
    if record.role.twins:
        workers.progress.note(
            "These are simulated scans of a smooth fit to yours. The fit lacks the finest detail, so MODEL, which "
            "smooths too, will do worse on small lesions than it does here."
        )
    if pieces := record.settings["pieces"]:
        workers.progress.note(
            f"This shows the noise of a scan 1/{pieces} as long, and cannot be rescaled to the whole scan. "
            "For that, resample the scan uncut."
        )


def _check_resumable(old: RunRecord, new: RunRecord) -> None:
    if old.layout is None or new.layout is None:
        raise InputError(
            f"The run '{old.label}' was imported. Choose another name, or ask to overwrite it (--overwrite)"
        )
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
    if bool(old.role.twins) != bool(new.role.twins):
        differences.append("only one of the two is made from simulated twins of the scan")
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


def _add_replicates(
    run: Run, draw: Callable[[int], Counts], reconstructor: Reconstructor, planes: range, workers: Workers
) -> None:
    """Each block is written while the next is computed."""
    summary, wanted, size = run.read_summary(), run.record.settings["replicates"], run.record.block_size

    bin_counts: dict[int, tuple[float, float]] = {}

    def counted_draw(replicate: int) -> Counts:
        counts = draw(replicate)
        bin_counts[replicate] = counts.total(), float(counts.values.max(initial=0))
        return counts

    def commit(block: NDArray[np.float32]) -> None:
        run.write_block(summary.blocks - 1, block, planes)
        run.write_summary(summary)

    with ThreadPoolExecutor(1, "petgui-writer") as writer:
        writing: Future[None] | None = None
        for first in range(summary.moments.count, wanted, size):
            replicates = range(first, min(first + size, wanted))
            block = reconstructor.reconstruct_block(counted_draw, replicates, workers)
            if writing:
                writing.result()
            summary.moments.add(block, workers)
            summary.blocks += 1
            summary.bin_counts = np.vstack([summary.bin_counts, [bin_counts.pop(each) for each in replicates]])
            writing = writer.submit(commit, block)
            del block
        if writing:
            writing.result()
