"""Starts a sweep, and gives it its scans: copies of the user's, with lesions inserted where it has them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.formats.writing import check_free_space
from petgui.model.counts import Counts
from petgui.model.errors import InputError, SettingError
from petgui.model.lesion import Lesion
from petgui.model.randomness import ENSEMBLE, LESION_COUNTS, LESIONS, generator
from petgui.model.scan import Scan
from petgui.model.volume import Grid, upright
from petgui.observers.cases import Member, check_inside
from petgui.observers.masks import automatic_mask, body_of, lesion_room
from petgui.resampling.pieces import piece_of, plan_cut
from petgui.resampling.poisson import PoissonSampler
from petgui.simulation.lesions import excess_image, lesion_counts, scattered, with_lesions
from petgui.study.correction_inputs import CorrectionInputs, record_corrections, reopen_corrections
from petgui.study.folder import Study
from petgui.study.inputs import record_inputs, reopen
from petgui.study.item import versions
from petgui.study.reconstruction import Preparation, PreparedBed, reconstruct_each
from petgui.study.sweep import Sweep, SweepRecord
from petgui.study.sweep_images import Change, MemberScan, recon_settings, reconstruct_members
from petgui.study.sweep_settings import SCHEMES, ScatterSettings, SweepSettings

MOST_SCAN_BYTES = 8 * 10**9  # of one scan's iterates by all schemes
_PAPER_SUBSETS, _MARGIN_VOXELS = 7, 4
_FLATTERY = {
    "scans": "",
    "splits": "The copies are splits of one scan, so the results describe a scan that is 1/{copies} as long. ",
    "replicates": "The copies are bootstrap replicates. They share the scan's own noise, which a model observer then "
    "subtracts as if it were anatomy, and which people see on top of each replicate's. ",
}
_INSERTED = (
    "Lesions are inserted as still spheres, without their own scatter or randoms, and the observer knows this very "
    "background from the other copies. That flatters detectability, but alike for every scheme."
)


def cut_to(grid: Grid, is_kept: NDArray[np.bool_], lesions: Sequence[Lesion] = ()) -> tuple[Grid, tuple[slice, ...]]:
    """The box about these voxels and lesions, with a margin."""
    check_inside(lesions, grid)
    if not is_kept.any():
        raise InputError("The lesion-free image shows no body")
    ends = [np.flatnonzero(is_kept.any(axis=others))[[0, -1]] for others in [(1, 2), (0, 2), (0, 1)]]
    indices = np.array([*np.transpose(ends), *(grid.nearest_index(lesion.centre_mm) for lesion in lesions)])
    low, high = (
        np.clip(end, 0, grid.shape_zyx)
        for end in (indices.min(axis=0) - _MARGIN_VOXELS, indices.max(axis=0) + _MARGIN_VOXELS + 1)
    )
    box = tuple(map(slice, low.tolist(), high.tolist(), strict=True))
    return grid.cut(box), box


def check_room(folder: Path, record: SweepRecord, scans: int) -> None:
    scan_bytes = 4 * record.grid.size * len(record.schemes) * len(record.iterations)
    if scan_bytes > MOST_SCAN_BYTES:
        raise InputError(
            f"Each scan's images would take {scan_bytes / 1e9:.0f} GB, and the limit is "
            f"{MOST_SCAN_BYTES / 1e9:.0f} GB. "
            "Choose larger voxels, or fewer schemes or iterations"
        )
    check_free_space(folder, scans * scan_bytes, "this sweep")


def _copy(scans: Sequence[Scan], number: int, settings: SweepSettings, workers: Workers) -> Scan:
    if settings.ensemble != "splits":
        return scans[number if settings.ensemble == "scans" else 0]
    cuts = [
        (bed, plan_cut(bed, settings.copies, False, settings.seed + n, settings.frame, workers.progress.quiet()))
        for n, bed in enumerate(scans[0].each_bed())
    ]
    return replace(scans[0], beds=tuple(piece_of(bed, cut, number).bed for bed, cut in cuts))


def members_of(groups: Sequence[str | None], levels: Sequence[int | None] = ()) -> list[Member]:
    """Without levels, the nth scan with each set of lesions is matched with the nth that has none."""
    members = [
        Member(
            group, level if (level := levels[n] if levels else None) is not None else list(groups[: n + 1]).count(group)
        )
        for n, group in enumerate(groups)
    ]
    free = {member.level for member in members if member.group is None}
    if len(free) < 2:
        raise InputError("At least two lesion-free scans are needed, since each one's background comes from the others")
    if twice := [member for member in members if members.count(member) > 1]:
        raise InputError(f"Two scans with the same lesions both have level {twice[0].level}")
    if lone := [member for member in members if member.level not in free]:
        raise InputError(
            f"Scan {lone[0].level} of the lesion set '{lone[0].group}' has no lesion-free scan of its level"
        )
    return members


def start_sweep(
    study: Study,
    label: str,
    scans: Sequence[Scan],
    members: Sequence[Member] | None,
    lesions: Sequence[Lesion],
    settings: SweepSettings,
    given: CorrectionInputs | None,
    overwrite: bool,
    workers: Workers,
    asked: dict[str, Any] | None = None,
) -> Sweep:
    """Without `members` the scans are free of lesions, which are to be inserted. A first image finds the body."""
    Sweep.check_free(study, label, overwrite)
    workers.cluster()  # a wrong address is refused before the long work
    ensemble = settings.ensemble or ("scans" if len(scans) > 1 else "splits")
    if (ensemble == "scans") != (len(scans) > 1):
        raise SettingError("ensemble", f"'{ensemble}' needs {'one scan' if len(scans) > 1 else 'two scans or more'}")
    settings = settings.model_copy(update={"ensemble": ensemble})
    listed = list(members or members_of([None] * (len(scans) if len(scans) > 1 else settings.copies)))
    first = _copy(scans, [member.group for member in listed].index(None), settings, workers)
    quick = recon_settings(settings).model_copy(update={"iterations": 2, "voxel_mm": settings.voxel_mm})
    preparation = Preparation(first, quick, None, given, workers)
    check_inside(lesions, preparation.plan.grid)
    image = reconstruct_each(preparation, workers).popitem()[1]
    turn, used = upright(image.grid), preparation.settings
    most = min(used.subsets or 1, _PAPER_SUBSETS)
    subsets = settings.subsets or next(n for n in range(most, 0, -1) if preparation.plan.layout.views % n == 0)
    settled = used.model_dump(include=SweepSettings.model_fields.keys() - {"iterations", "psf", "frame"})
    record = SweepRecord(
        label=label.strip(),
        origin="physical" if members else "inserted",
        settings=settings.model_copy(update=settled | {"subsets": subsets}).model_dump(mode="json"),
        asked=asked or {},
        inputs=record_inputs(scans, workers),
        correction_inputs=record_corrections(preparation.inputs, workers.progress),
        grid=cut_to(turn.grid, turn.apply(body_of(image)), lesions)[0],
        units=image.units,
        schemes={name: SCHEMES[name][0] for name in settings.schemes},
        iterations=list(range(1, settings.iterations + 1)),
        filters_sd_voxels=sorted(set(settings.filters_sd_voxels)),
        members=listed,
        lesions=list(lesions),
        notes=[] if members else [_FLATTERY[ensemble].format(copies=settings.copies) + _INSERTED],
        versions=versions(),
    )
    check_room(study.folder, record, len(listed))
    with Sweep.adding(study, record, overwrite):
        pass
    return Sweep.named(study, label)


def _change(sweep: Sweep, member: Member, scan: Scan, settings: SweepSettings) -> Change | None:
    lesions = sweep.lesions_in(member.group) if sweep.record.origin == "inserted" else []
    if not (lesions or settings.ensemble == "replicates"):
        return None
    excess = excess_image(lesions, mean) if lesions and (mean := sweep.mean_image(None)) else None

    def change(bed: PreparedBed, number: int, workers: Workers) -> Counts:
        counts = bed.terms.counts
        if settings.ensemble == "replicates":
            rng = generator(settings.seed, ENSEMBLE, member.level, number)
            counts = replace(counts, values=PoissonSampler(1).draw(counts.values, rng)[0])
        if excess is None:
            return counts
        workers.progress.start("Inserting the lesions")
        terms, position = bed.terms, scan.exam.patient_position
        means = lesion_counts(excess, terms.scale, counts.layout, terms.corrections, position, workers)
        return with_lesions(
            counts, means, generator(settings.seed, LESION_COUNTS, sweep.members.index(member), number), workers
        )

    return change


def each_missing(sweep: Sweep, workers: Workers) -> list[tuple[Member, Workers]]:
    """With workers whose progress names it."""
    members, missing = sweep.members, sweep.missing()
    sweep.remove_outdated()
    check_room(sweep.folder, sweep.record, len(missing))
    return [
        (member, workers.reporting_to(workers.progress.part(f"Scan {members.index(member) + 1} of {len(members)}")))
        for member in missing
    ]


def reconstruct_missing(
    study: Study, sweep: Sweep, workers: Workers, scans: Sequence[Scan] = (), given: CorrectionInputs | None = None
) -> None:
    """The scans are opened again, and checked, unless they are given. A sweep without a mask then gets one."""
    record = sweep.record
    check_inside(record.lesions, record.grid)
    with study.writing():
        if missing := each_missing(sweep, workers):
            if record.origin == "imported":
                raise InputError(
                    f"Some images of the sweep '{sweep.label}' are missing from the study. Import them again"
                )
            if not scans:
                scans, given = reopen(record.inputs), reopen_corrections(record.correction_inputs)
                check_same(sweep, scans, given, workers)
            settings = SweepSettings(**record.settings)

            def scan_of(member: Member, own: Workers) -> MemberScan:
                number = record.members.index(Member(None, member.level) if record.origin == "inserted" else member)
                scan = _copy(scans, number, settings, own)
                return MemberScan(member, scan, own, _change(sweep, member, scan, settings))

            # Inserted lesions take their contrast from the lesion-free images, so those are finished first.
            for is_free in (True, False):
                some = (scan_of(member, own) for member, own in missing if (member.group is None) == is_free)
                reconstruct_members(sweep, some, given or CorrectionInputs(), workers)
        if sweep.mask() is None and (mean := sweep.mean_image(None)):
            sweep.set_mask(automatic_mask(mean))


def check_same(sweep: Sweep, scans: Sequence[Scan], given: CorrectionInputs, workers: Workers) -> None:
    now = [record_inputs(scans, workers), list(record_corrections(given, workers.progress).values())]
    then = [sweep.record.inputs, list(sweep.record.correction_inputs.values())]
    for what, new, old in zip(("scans", "correction files"), now, then, strict=True):
        if [each.sha256 for each in new] != [each.sha256 for each in old]:
            raise InputError(f"The {what} are not those with which the sweep '{sweep.label}' was started")


def scattered_lesions(sweep: Sweep, settings: ScatterSettings, seed: int) -> list[Lesion]:
    """More of them, well inside the mask and away from the ends of the scan."""
    mask, placed, sizes_mm = sweep.mask(), sweep.record.lesions, settings.diameters_mm
    assert mask is not None
    wanted = [
        Lesion(
            centre_mm=(0, 0, 0),
            diameter_mm=sizes_mm[n % len(sizes_mm)],
            contrast=settings.contrast,
            group=str(n // settings.lesions + 1),
        )
        for n in range(settings.sets * settings.lesions)
    ]
    return scattered(lesion_room(mask), sweep.record.grid, wanted, generator(seed, LESIONS, len(placed)), placed)
