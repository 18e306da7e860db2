"""The study of Kadrmas et al. (2009), on the simulated whole-body phantom."""

from dataclasses import dataclass

from pydantic import Field

from petgui.compute.workers import Workers
from petgui.model.errors import InputError
from petgui.model.settings import Seed, Settings
from petgui.model.volume import upright
from petgui.observers.cases import Member
from petgui.observers.masks import mask_on
from petgui.recon.binning import BinningSettings
from petgui.recon.field import default_grid
from petgui.simulation import whole_body
from petgui.simulation.whole_body_scans import WholeBodyScans
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.folder import Study
from petgui.study.item import versions
from petgui.study.sweep import Sweep, SweepRecord
from petgui.study.sweep_images import MemberScan, reconstruct_members
from petgui.study.sweep_settings import SCHEMES, SweepSettings
from petgui.study.sweeping import check_room, cut_to, each_missing

LABEL = "Kadrmas 2009"
_NOTE = "The phantom and its scans are simulated."
_END_SLICES = 15  # of a scan have too few counts for a lesion to be placed there


@dataclass(frozen=True)
class _Size:
    beds: tuple[int, ...]
    views: int
    max_ring_difference: int
    iterations: int


_FULL, _QUICK = _Size((0, 1, 2, 3, 4, 5), 168, 38, 10), _Size((3,), 84, 16, 6)


class DetectabilityPaperSettings(Settings):
    quick: bool = Field(default=False, title="Quick", description="One bed, coarser sinograms and six iterations.")
    seed: Seed = 0


def _scans(settings: SweepSettings, workers: Workers) -> WholeBodyScans:
    size = _FULL if settings.views == _FULL.views else _QUICK
    return WholeBodyScans(
        BinningSettings(**settings.model_dump(include=set(BinningSettings.model_fields))),
        size.beds,
        settings.seed,
        workers,
    )


def start_paper(study: Study, asked: DetectabilityPaperSettings, overwrite: bool, workers: Workers) -> Sweep:
    """One that was started with the same settings is taken up again."""
    size, label = _QUICK if asked.quick else _FULL, LABEL + ", quick" * asked.quick
    settings = SweepSettings(
        span=11,
        views=size.views,
        max_ring_difference=size.max_ring_difference,
        iterations=size.iterations,
        subsets=7,
        seed=asked.seed,
    )
    if (old := Sweep.find(study, label)) and not overwrite:
        if old.record.origin != "paper" or SweepSettings(**old.record.settings) != settings:
            raise InputError(
                f"The study has a sweep '{label}' with another seed. Replace it (--overwrite), or choose another study"
            )
        return old
    workers.progress.start("Building the phantom")
    scans = _scans(settings, workers)
    scan = scans.scan(whole_body.DAYS, 1)
    whole = upright(default_grid(scan.layout, "HFS", travel_mm=scan.travel_mm)).grid
    grid, days = cut_to(whole, mask_on(whole, scans.mu))[0], range(1, whole_body.DAYS + 1)
    lesions = [lesion for day in days for lesion in whole_body.lesions_of(day)]
    record = SweepRecord(
        label=label,
        origin="paper",
        settings=settings.model_dump(mode="json"),
        grid=grid,
        schemes={name: title for name, (title, *_) in SCHEMES.items()},
        iterations=list(range(1, size.iterations + 1)),
        filters_sd_voxels=list(settings.filters_sd_voxels),
        members=[
            Member(f"Day {day}" if day < whole_body.DAYS else None, level)
            for day in reversed(days)
            for level in range(1, whole_body.LEVELS + 1)
        ],
        lesions=[
            each
            for each in lesions
            if _END_SLICES <= whole.nearest_index(each.centre_mm)[0] < whole.shape_zyx[0] - _END_SLICES
        ],
        notes=[_NOTE],
        versions=versions(),
    )
    check_room(study.folder, record, len(record.members))
    with Sweep.adding(study, record, overwrite) as sweep:
        sweep.set_mask(mask_on(grid, whole_body.search_mask()))
    return Sweep.named(study, label)


def _day(member: Member) -> int:
    return int(member.group.removeprefix("Day ")) if member.group else whole_body.DAYS


def reconstruct_paper(study: Study, sweep: Sweep, workers: Workers) -> None:
    with study.writing():
        if missing := each_missing(sweep, workers):
            scans = _scans(SweepSettings(**sweep.record.settings), workers)
            each = (MemberScan(member, scans.scan(_day(member), member.level), own) for member, own in missing)
            reconstruct_members(sweep, each, CorrectionInputs(scans.mu, scans.norm), workers)
