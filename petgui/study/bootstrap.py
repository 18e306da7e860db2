"""Adds a run to a study, resumes it, or extends it: the three are one operation."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Job, Workers
from petgui.formats.writing import check_free_space
from petgui.model.errors import InputError, SettingError
from petgui.model.scan import Frame, Scan
from petgui.model.volume import Grid
from petgui.recon.corrections.settings import ESTIMATE
from petgui.recon.plan import Plan
from petgui.recon.stitching import Share, stitched
from petgui.resampling.methods import RESAMPLINGS
from petgui.study.bed_replicates import BedReplicates, BinCounts
from petgui.study.bootstrap_settings import BootstrapSettings, block_size, disk_bytes, kept_planes
from petgui.study.correction_inputs import CorrectionInputs, record_corrections, reopen_corrections
from petgui.study.folder import Study, check_free_for_study, checked_label, is_study
from petgui.study.inputs import record_inputs, reopen
from petgui.study.item import versions
from petgui.study.originals import Kept, cut_if_asked
from petgui.study.reconstruction import Preparation, PreparedBed
from petgui.study.resampling_settings import geometry_of, usual_label, with_method
from petgui.study.run import Role, Run, RunRecord
from petgui.study.shelf import Shelved

# These may change between one part of a run and the next. The grid is compared as a whole.
_FREE_SETTINGS = {"replicates", "keep_slices", "voxel_mm", "matrix", "keep_iterations"}

_ReadBed = tuple[PreparedBed, Sequence[Scan], Frame | None]  # with that bed of each scan, and the frame to take of it


def bootstrap(
    scans: Sequence[Scan],
    study: Study | Path,
    label: str | None,
    settings: BootstrapSettings,
    workers: Workers,
    like: Grid | None = None,
    given: CorrectionInputs | None = None,
    overwrite: bool = False,
    role: Role = Role(),  # noqa: B008  (it is frozen)
    kept: Kept | None = None,
) -> Run:
    """The estimate is the reconstruction of the first scan. A new study is made only once the input proves good."""
    twins = range(*role.twins or (0, 0))
    settings = with_method(scans, settings, len(twins))
    label = checked_label(usual_label(settings, len(scans)) if label is None else label)
    progress, earlier_notes = workers.progress, len(workers.progress.notes)
    with ExitStack() as stack:
        if isinstance(study, Path):
            check_free_for_study(study)
            study = Study(study) if is_study(study) else study
        if isinstance(study, Study):
            stack.enter_context(study.writing())
        preparation = Preparation(scans[0], settings, like, given, workers)
        _check_settings(preparation.settings, workers)
        workers.cluster()  # a wrong address is refused before the long work

        def read_bed(number: int, workers: Workers) -> _ReadBed:
            sources, frame = cut_if_asked(
                [scan.each_bed()[number] for scan in scans], settings, settings.frame, workers
            )
            return preparation.bed(number, workers, True, sources[0] if settings.pieces else None), sources, frame

        turns = list(preparation.each_bed(workers))
        first = [read_bed(*turns[0])]  # a list, so that it can be let go of
        planes = kept_planes(settings, preparation.plan, first[0][0].slice_counts if len(turns) == 1 else None)
        record = _record(label, role, scans, preparation, first[0], len(twins), workers)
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
        needed_bytes = disk_bytes(preparation.plan, wanted - done, planes)
        check_free_space(study if isinstance(study, Path) else study.folder, needed_bytes, "this run")

        beds: list[Callable[[], BedReplicates]] = []
        estimates, totals = list[tuple[Share, NDArray[np.float32]]](), list[float]()

        def add_bed(number: int, workers: Workers) -> None:
            bed, sources, frame = first.pop() if first else read_bed(number, workers)
            ready, counts = BedReplicates.of(bed, number, sources, frame, preparation.settings, twins, kept, workers)
            totals.append(bed.terms.counts.total())
            if overwrite or not existing:
                workers.progress.start("Reconstructing the estimate", 1)
                estimates.append((bed.share, ready.reconstructor.reconstruct(counts, workers)))
            beds.append(stack.enter_context(closing(Shelved(ready))).take if len(turns) > 1 else lambda: ready)

        for turn in turns:
            add_bed(*turn)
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
            estimate = stitched(estimates, preparation.plan, workers)[..., 0]
            estimates.clear()
            with study.adding("runs", existing.folder if existing else None) as folder:
                colour = existing.record.colour if existing else study.unused_colour(role.group)
                found = {"colour": colour, "notes": progress.notes[earlier_notes:], "counts": sum(totals)}
                found |= {"corrections": list(preparation.applied)}
                Run.create(folder, record.model_copy(update=found), estimate)
            run = study.run(label)

        progress.start(label, wanted * len(beds), done * len(beds))
        _add_replicates(run, beds, preparation.plan, planes, workers)
        if added := [note for note in progress.notes[earlier_notes:] if note not in run.record.notes]:
            run.update(notes=run.record.notes + added)
        return run


def extend(study: Study, run: Run, replicates: int, keep_slices: tuple[int, int] | None, workers: Workers) -> Run:
    """Brings a run up to `replicates`, from the scans where this computer last saw them."""
    changes: dict[str, Any] = {"replicates": replicates, "keep_slices": keep_slices, "voxel_mm": None, "matrix": None}
    settings = BootstrapSettings(**run.record.settings | changes)
    scans, given = reopen(run.record.inputs), reopen_corrections(run.record.correction_inputs)
    return bootstrap(scans, study, run.label, settings, workers, run.record.grid, given, role=run.record.role)


def _check_settings(settings: BootstrapSettings, workers: Workers) -> None:
    if settings.scatter_per_replicate and settings.scatter != ESTIMATE:
        raise SettingError("scatter_per_replicate", "scatter is not being estimated. That needs a CT or a mu-map")
    if settings.keep_iterations:
        workers.progress.note("A run keeps only the last iteration. Make another run for an earlier one.")


def _record(
    label: str,
    role: Role,
    inputs: Sequence[Scan],
    preparation: Preparation[BootstrapSettings],
    bed: _ReadBed,
    twins: int,
    workers: Workers,
) -> RunRecord:
    """What depends on every bed is added later."""
    first, settings, frame_s, scans = inputs[0], preparation.settings, bed[0].terms.frame_s, twins or len(bed[1])
    return RunRecord(
        label=label,
        settings=settings.model_dump(mode="json"),
        role=role,
        inputs=record_inputs(inputs, workers),
        scans=scans,
        correction_inputs=record_corrections(preparation.inputs, workers.progress),
        beds=len(first.beds),
        tracer=(first.exam.half_life_s, first.exam.branching_fraction, first.exam.energy_window_kev),
        units=preparation.corrector.scaling.units,
        layout=first.layout,
        grid=preparation.plan.grid,
        patient_position=first.exam.patient_position,
        exam=first.exam.undated(),
        protocol=preparation.protocol(),
        duration_s=frame_s and round(frame_s[1] - frame_s[0], 6),
        variance_scale=RESAMPLINGS[settings.resample or ""].variance_scale(scans),
        block_size=block_size(settings, preparation.plan),
        notes=[],
        versions=versions(),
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
    for name in old.correction_inputs.keys() & new.correction_inputs.keys():
        if old.correction_inputs[name].sha256 != new.correction_inputs[name].sha256:
            differences.append(f"the data of its {name.removesuffix('_file')} file have changed")
    if old.tracer != new.tracer:
        differences.append("the nuclide or the energy window has changed")
    if differences:
        raise InputError(
            f"The run '{old.label}' cannot be resumed: {'; '.join(differences)}. "
            "Choose another name, or ask to overwrite it (--overwrite)"
        )


def _add_replicates(
    run: Run, beds: Sequence[Callable[[], BedReplicates]], plan: Plan, planes: range, workers: Workers
) -> None:
    """Each block is written while the next is computed."""
    summary, wanted, size = run.read_summary(), run.record.settings["replicates"], run.record.block_size

    def commit(block: NDArray[np.float32]) -> None:
        run.write_block(summary.blocks - 1, block, planes)
        run.write_summary(summary)

    blocks = [range(first, min(first + size, wanted)) for first in range(summary.moments.count, wanted, size)]
    reads_ahead = workers.cluster() and RESAMPLINGS[run.record.settings["resample"]].reads_scans

    def job(
        bed: Callable[[], BedReplicates], replicates: range
    ) -> Job[None, tuple[Share, NDArray[np.float32], BinCounts]]:
        data = (lambda: bed().read_ahead(replicates, workers)) if reads_ahead else bed
        return Job(None, data, partial(BedReplicates.block, replicates=replicates), workers, len(replicates))

    results = workers.in_order(job(bed, replicates) for replicates in blocks for bed in beds)

    def parts(bin_counts: BinCounts) -> Iterator[tuple[Share, NDArray[np.float32]]]:
        for _, (share, images, own) in islice(results, len(beds)):
            bin_counts[:, 0] += own[:, 0]
            bin_counts[:, 1] = np.maximum(bin_counts[:, 1], own[:, 1])
            yield share, images

    with ThreadPoolExecutor(1, "petgui-writer") as writer:
        writing: Future[None] | None = None
        for replicates in blocks:
            bin_counts = np.zeros((len(replicates), 2))
            block = stitched(parts(bin_counts), plan, workers)
            if writing:
                writing.result()
            summary.moments.add(block, workers)
            summary.blocks += 1
            summary.bin_counts = np.vstack([summary.bin_counts, bin_counts])
            writing = writer.submit(commit, block)
            del block
        if writing:
            writing.result()
