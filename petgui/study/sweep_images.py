"""Reconstructs a sweep's scans by each scheme, and stores them. Each scan is a checkpoint."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Job, Workers
from petgui.model.counts import Counts
from petgui.model.scan import Scan
from petgui.observers.cases import Member
from petgui.recon.corrections.terms import Corrections, total_of
from petgui.recon.methods import METHODS
from petgui.recon.plan import Plan
from petgui.recon.settings import ReconSettings
from petgui.recon.stitching import Share, stitched
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.reconstruction import Preparation, PreparedBed
from petgui.study.sweep import Sweep
from petgui.study.sweep_settings import SCHEMES, SweepSettings

Change = Callable[[PreparedBed, int, Workers], Counts]  # of a bed's counts, given its number


class _CopySettings(ReconSettings):
    pieces: int | None = None  # given sinograms of randoms and scatter are those of the whole scan


def recon_settings(settings: SweepSettings) -> ReconSettings:
    """With which the counts and corrections that all schemes share are prepared."""
    shared = settings.model_dump(include=ReconSettings.model_fields.keys() - {"voxel_mm"})
    shared |= {"method": "lor-osem3d", "psf": any(SCHEMES[name][2] for name in settings.schemes)}
    if settings.ensemble == "splits":  # they have had the time frame cut from them
        shared |= {"frame": None, "pieces": settings.copies}
    return _CopySettings(**shared)


@dataclass(frozen=True, eq=False)
class MemberScan:
    member: Member
    scan: Scan
    workers: Workers  # whose progress names it
    change: Change | None = None


@dataclass(frozen=True, eq=False)
class _Bed:
    member: Member
    whole: Plan
    share: Share
    totals: list[float]  # prompts, randoms and scatter
    is_last: bool


def _by_each_scheme(
    data: tuple[Plan, Corrections, Counts], workers: Workers, schemes: Sequence[str], earlier: Sequence[int]
) -> list[NDArray[np.float32]]:
    (plan, corrections, counts), images = data, []
    for title, method, has_psf in map(SCHEMES.__getitem__, schemes):
        workers.progress.start(title, 1)
        own = corrections if has_psf else replace(corrections, psf=None)
        images.append(
            METHODS[method].build(replace(plan, has_psf=has_psf), own, workers).reconstruct(counts, workers, earlier)
        )
    return images


def _bed_jobs(sweep: Sweep, one: MemberScan, given: CorrectionInputs) -> Iterator[Job[_Bed, list[NDArray[np.float32]]]]:
    record = sweep.record
    preparation = Preparation(
        one.scan, recon_settings(SweepSettings(**record.settings)), record.grid, given, one.workers
    )
    task = partial(_by_each_scheme, schemes=list(record.schemes), earlier=record.iterations[:-1])
    for number, own in preparation.each_bed(one.workers):
        bed = preparation.bed(number, own, must_be_counts=bool(one.change))
        counts, background = one.change(bed, number, own) if one.change else bed.terms.counts, bed.terms.background
        totals = [
            counts.total(),
            *(total_of(term, counts.layout, own) for term in (background.randoms, background.scatter)),
        ]
        tag = _Bed(one.member, preparation.plan, bed.share, totals, number == preparation.numbers[-1])
        yield Job(tag, partial(tuple, (bed.plan, bed.terms.corrections, counts)), task, own)


def reconstruct_members(sweep: Sweep, scans: Iterable[MemberScan], given: CorrectionInputs, workers: Workers) -> None:
    """Counts and corrections are prepared here. Each bed is then one job."""
    beds: list[tuple[_Bed, list[NDArray[np.float32]]]] = []
    for bed, images in workers.in_order(job for one in scans for job in _bed_jobs(sweep, one, given)):
        beds.append((bed, images))
        if bed.is_last:
            totals = np.sum([each.totals for each, _ in beds], axis=0)
            sweep.update(counts=list((dict(sweep.record.counts) | {bed.member: tuple(totals.tolist())}).items()))
            for scheme in range(len(sweep.record.schemes)):
                parts = [(each.share, left.pop(0)) for each, left in beds]
                sweep.store(bed.member, scheme, np.moveaxis(stitched(parts, bed.whole, workers), 3, 0))
                parts.clear()
            beds.clear()
