"""The scans that a resampling method starts from: the user's, pieces of one, or its simulated twins."""

from collections.abc import Sequence
from dataclasses import replace

from petgui.compute.workers import Workers
from petgui.model.counts import Counts
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout
from petgui.model.randomness import TWINS, generator
from petgui.model.scan import Frame, Scan
from petgui.recon.binning import bin_prompts
from petgui.recon.corrections.terms import Corrections
from petgui.resampling.base import Draw, Originals
from petgui.resampling.fitted import UPDATES, smooth_fit
from petgui.resampling.methods import RESAMPLINGS
from petgui.resampling.pieces import piece_of, plan_cut
from petgui.study.bed_data import own_delayeds, raw_counts
from petgui.study.resampling_settings import ResamplingSettings

Kept = dict[tuple[Scan, SinogramLayout, Frame | None], Counts]  # binned scans that several runs share

_DURATION_TOLERANCE = 0.05
# Sharper than MODEL's own fit, so that MODEL is not judged on an object that it fits by construction.
TRUTH_UPDATES = 3 * UPDATES


def cut_if_asked(
    scans: Sequence[Scan], settings: ResamplingSettings, frame: Frame | None, workers: Workers
) -> tuple[Sequence[Scan], Frame | None]:
    """The scans to resample, and the time frame that is still to be taken from them."""
    if not settings.pieces:
        return scans, frame
    cut = plan_cut(scans[0], settings.pieces, settings.split_by == "time", settings.seed, frame, workers.progress)
    return [piece_of(scans[0], cut, number) for number in range(cut.pieces)], None


def checked_originals(
    scans: Sequence[Scan],
    frame: Frame | None,
    first: Counts,
    first_frame_s: Frame | None,
    corrections: Corrections,
    workers: Workers,
    kept: Kept | None = None,
) -> Originals:
    """The first scan has been binned. Each other is compared with it as it is read."""
    first_total = first.total()

    def load(number: int) -> Counts:
        if number == 0:
            return first
        binned = bin_prompts(scans[number], first.layout, frame, workers.progress.quiet())
        if binned.frame_s and first_frame_s:
            ours, theirs = binned.frame_s[1] - binned.frame_s[0], first_frame_s[1] - first_frame_s[0]
            if abs(ours / theirs - 1) > _DURATION_TOLERANCE:
                raise InputError(
                    f"The scans are not equivalent: {scans[0].name} lasts {theirs:g} s and {scans[number].name} "
                    f"{ours:g} s. Choose a time frame that all of them cover"
                )
        counts = raw_counts(scans[number], binned)
        if abs(counts.total() - first_total) > 0.05 * first_total + 8 * first_total**0.5:
            workers.progress.note(
                "The scans differ in their total counts by more than chance allows, as decay or a change of "
                "activity would cause. That difference is counted as noise."
            )
        return counts

    def load_once(number: int) -> Counts:
        assert kept is not None
        if number == 0:  # it has this run's background
            return first
        key = scans[number], first.layout, frame
        if key not in kept:
            kept[key] = load(number)
        return kept[key]

    return Originals(len(scans), load if kept is None else load_once, corrections, workers)


def delayeds_draw(
    scans: Sequence[Scan], frame: Frame | None, first: Counts, method: str, corrections: Corrections, workers: Workers
) -> Draw:
    """They are redrawn as the prompts are. No image explains them, so MODEL redraws them bin by bin."""

    def load(number: int) -> Counts:
        return own_delayeds(scans[number], first.layout, frame, workers.progress.quiet()).counts() if number else first

    return RESAMPLINGS["sp" if method == "model" else method].prepare(Originals(len(scans), load, corrections, workers))


def simulated_twins(
    counts: Counts, numbers: range, seed: int, bed: int, corrections: Corrections, workers: Workers
) -> Originals:
    """Independent scans of a smooth fit to these counts, at their count level."""
    truth, background = smooth_fit(counts, 1, corrections, workers, TRUTH_UPDATES), counts.background

    def load(index: int) -> Counts:
        return replace(truth.draw(generator(seed, TWINS, numbers[index], bed)), background=background)

    return Originals(len(numbers), load, corrections, workers)
