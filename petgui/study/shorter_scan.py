"""Shorter scans, cut from raw data or opened as images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from petgui.analysis.measurable import Measurable, of_image
from petgui.analysis.measuring import placed
from petgui.analysis.shortening import MOST_DURATIONS, ShorterScan, ShorterSettings, compared, liver_of
from petgui.compute.workers import Workers
from petgui.model.counts import Counts
from petgui.model.errors import InputError, SettingError
from petgui.model.lesion import Lesion
from petgui.model.randomness import ENSEMBLE, LESIONS, THINNING, generator
from petgui.model.scan import Frame, Scan
from petgui.model.settings import Seed
from petgui.model.target import Target
from petgui.model.volume import Volume
from petgui.observers.cases import CaseMaker, Member, build_cases
from petgui.observers.masks import automatic_mask, lesion_room
from petgui.observers.reading import ObserverSettings, observe
from petgui.recon.corrections.terms import scaled
from petgui.recon.settings import ReconSettings
from petgui.recon.stitching import Share, stitched
from petgui.resampling.poisson import PoissonSampler
from petgui.simulation.lesions import excess_image, lesion_counts, scattered, with_lesions
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.reconstruction import Preparation, PreparedBed

OURS = "These images are petgui's reconstruction of the raw data, not the scanner's, whose noise and bias will differ."
_SHARES, _COPIES, _MOST_LESIONS, _MOST_STACK_BYTES = (1 / 8, 1 / 4, 1 / 2, 3 / 4), 3, 30, 4 * 10**9

Draw = Callable[[int], Counts]


class CutSettings(ShorterSettings):
    seed: Seed = 0


def of_images(images: Sequence[Volume], targets: Sequence[Target], settings: ShorterSettings) -> ShorterScan:
    """Each one's duration is that of the liver's bed."""
    if not 2 <= len(images) <= MOST_DURATIONS:
        raise InputError(f"This needs raw data, or 2 to {MOST_DURATIONS} images of one scan at different durations")
    if settings.least_area:
        raise SettingError("least_area", "lesions can be inserted only into raw data")
    exams = list(map(of_image, images))
    lengths_s = settings.durations_s or [exam.times_at(liver_of(targets).centre_mm.tolist())[1] or 0 for exam in exams]
    if len(lengths_s) != len(exams) or not all(lengths_s) or len(set(lengths_s)) < len(exams):
        raise SettingError(
            "durations_s", f"give {len(exams)} different ones, in the order of the images, which do not say"
        )
    if len({exam.image.stated_units for exam in exams}) > 1:
        raise InputError("The images are in different units, or only some have the data for SUV")
    if len({image.subject.identifier for image in images if image.subject}) > 1:
        raise InputError("The images have different patient IDs, so they are not of one scan")
    durations, top = compared({s: [exam] for s, exam in zip(lengths_s, exams, strict=True)}, targets)
    notes = [*exams[0].notes, "There is one image for each duration, so a bias includes that image's own noise."]
    protocols = {tuple(image.protocol.items()) for image in images}
    notes += ["The images differ in their reconstruction too, not only in duration."] * (len(protocols) > 1)
    facts = {"units": exams[0].image.stated_units, "protocol": dict(images[0].protocol), "notes": notes}
    return ShorterScan(settings=settings, durations=durations, top=top, is_from_raw=False, **facts)  # type: ignore[arg-type]


def _stack(
    preparation: Preparation[ReconSettings],
    title: str,
    draws: Callable[[PreparedBed, int, Workers], tuple[Draw, list[float]]],
    workers: Workers,
) -> NDArray[np.float32]:
    """(z, y, x, n). `draws` gives a bed's counts by number, and the share of the scan's time that each has."""

    def parts() -> Iterator[tuple[Share, NDArray[np.float32]]]:
        for number, own in preparation.each_bed(workers):
            bed = preparation.bed(number, own, must_be_counts=True)
            (draw, shares), reconstructor = draws(bed, number, own), bed.build(own)
            own.progress.start(title, len(shares))
            images = reconstructor.reconstruct_block(draw, range(len(shares)), own)
            images /= np.array(shares, np.float32)
            yield bed.share, images

    return stitched(parts(), preparation.plan, workers)


def _shortened(counts: Counts, values: NDArray[np.float32], share: float) -> Counts:
    return replace(counts, values=values, background=scaled(counts.background, share))


def _areas(
    preparation: Preparation[ReconSettings], whole: Volume, shares: list[float], settings: CutSettings, workers: Workers
) -> list[tuple[float, float]]:
    """Of inserted lesions at each share of the time, with their SDs.

    Copies that were thinned would share much of their noise, which the observer subtracts. So these are Poisson draws.
    """
    mask, grid, rng = automatic_mask(whole), whole.grid, generator(settings.seed, LESIONS, 0)
    room = lesion_room(mask)
    wanted = Lesion(centre_mm=(0, 0, 0), diameter_mm=settings.lesion_mm, contrast=settings.contrast)
    lesions = scattered(
        room, grid, [wanted] * int(np.clip(room.any(axis=(1, 2)).sum() // 4, 2, _MOST_LESIONS)), rng, []
    )
    members = [Member(group, level) for group in (None, wanted.group) for level in range(_COPIES)]
    maker, excess = (
        CaseMaker(build_cases(lesions, members, grid, mask)[0], members, lesions, grid, mask),
        excess_image(lesions, whole),
    )

    def draws(bed: PreparedBed, number: int, workers: Workers) -> tuple[Draw, list[float]]:
        counts, terms = bed.terms.counts, bed.terms
        means = lesion_counts(
            excess, terms.scale, counts.layout, terms.corrections, whole.exam.patient_position, workers
        )

        def draw(index: int) -> Counts:
            share, rng = shares[index // len(members)], generator(settings.seed, ENSEMBLE, index, number)
            free = _shortened(counts, PoissonSampler(share).draw(counts.values, rng)[0], share)
            is_free = members[index % len(members)].group is None
            return free if is_free else with_lesions(free, means * np.float32(share), rng, workers.serial())

        return draw, [share for share in shares for _ in members]

    stack, observer, found = (
        _stack(preparation, "Inserted lesions", draws, workers),
        ObserverSettings(seed=settings.seed),
        [],
    )
    everything = np.ones(len(maker.cases), bool)
    for first in range(0, stack.shape[3], len(members)):
        volumes = list(np.ascontiguousarray(np.moveaxis(stack[..., first : first + len(members)], 3, 0)))
        images, backgrounds = maker.images(volumes, maker.levels(volumes), 0)
        scores = observe(images - backgrounds, maker.masks, maker.cases, ~everything, observer, shares_noise=True)
        readings = scores.readings(maker.cases, everything, observer.radius_voxels)
        found.append((readings.a_lroc, float(observer.resampling(maker.cases, everything).a_lroc(readings).std())))
    return found


def of_scan(
    scan: Scan,
    targets: Sequence[Target],
    settings: CutSettings,
    recon: ReconSettings,
    given: CorrectionInputs | None,
    entered: Callable[[Volume], Volume],
    workers: Workers,
) -> ShorterScan:
    """Each event is kept by chance, so a shorter scan has the same tracer and position as the whole."""
    if settings.least_area and settings.no_lesions:
        raise SettingError("least_area", "it needs inserted lesions")
    preparation, frames_s = Preparation(scan, recon, None, given, workers), list[Frame]()
    grid, count = preparation.plan.grid, len(set(settings.durations_s or _SHARES)) + 1
    for target in [liver_of(targets), *targets]:
        placed(target, Volume(np.broadcast_to(np.float32(0), grid.shape_zyx), grid))
    if count > MOST_DURATIONS or 4 * grid.size * count * _COPIES * (2 - settings.no_lesions) > _MOST_STACK_BYTES:
        raise SettingError(
            "durations_s", f"{count} durations of {grid.describe()} are too many. Give fewer, or larger voxels"
        )
    lengths_s: list[float] = []

    def draws(bed: PreparedBed, number: int, workers: Workers) -> tuple[Draw, list[float]]:
        counts = bed.terms.counts
        if not bed.terms.frame_s:
            raise InputError(f"{scan.name} does not say how long it lasted, so it cannot be cut to a duration")
        frames_s.append(bed.terms.frame_s)
        whole_s = bed.terms.frame_s[1] - bed.terms.frame_s[0]
        if not lengths_s:
            lengths_s.extend(
                sorted(
                    {round(s, 3) for s in [*(settings.durations_s or np.multiply(_SHARES, whole_s).tolist()), whole_s]}
                )
            )
            if lengths_s[-1] > whole_s + 1e-3:
                raise SettingError("durations_s", f"{lengths_s[-1]:g} s is longer than the scan's {whole_s:g} s")
        shares = [*(min(s / whole_s, 1) for s in lengths_s[:-1] for _ in range(_COPIES)), 1.0]

        def draw(index: int) -> Counts:
            kept = generator(settings.seed, THINNING, index, number).binomial(
                counts.values.astype(np.int32), shares[index]
            )
            return _shortened(counts, kept.astype(np.float32), shares[index])

        return draw, shares

    stack = _stack(preparation, "Shorter scans", draws, workers)
    exams: list[Measurable] = [
        of_image(entered(preparation.volume(each, frames_s[0]))) for each in np.moveaxis(stack, 3, 0)
    ]
    whole = preparation.volume(stack[..., -1], frames_s[0])
    del stack
    durations, top = compared({s: exams[n * _COPIES :][:_COPIES] for n, s in enumerate(lengths_s)}, targets)
    units, notes = exams[0].image.stated_units, [OURS, *exams[0].notes]
    exams.clear()
    if np.ptp([end - start for start, end in frames_s]) > 0.02 * lengths_s[-1]:
        notes.append("The beds differ in length. The longest row has each whole, and is named by the first.")
    if not settings.no_lesions:
        areas = _areas(preparation, whole, [s / lengths_s[-1] for s in lengths_s], settings, workers)
        durations = [each.model_copy(update={"area": area}) for each, area in zip(durations, areas, strict=True)]
    return ShorterScan(
        settings=ShorterSettings(**settings.model_dump(exclude={"seed"})),
        units=units,
        durations=durations,
        top=top,
        is_from_raw=True,
        protocol=dict(whole.protocol) | {"Seed": str(settings.seed)},
        notes=notes,
    )
