"""Reads and checks one bed's prompts and delayeds, and the sinograms that are given for its corrections."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from petgui.model.counts import Counts
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout
from petgui.model.progress import Progress
from petgui.model.scan import Frame, ListMode, Scan, Sinogram
from petgui.recon.binning import Binned, bin_delayeds, bin_sinogram
from petgui.recon.corrections.normalisation import inverted
from petgui.recon.corrections.pairs import plane_of_rings

# How headers name the corrections that were applied to their data.
_WORDS = {
    "norm": ("normali",),
    "mu": ("atten",),
    "randoms": ("random", "delayed", "true"),
    "scatter": ("scatter",),
    "duration": ("frame", "duration"),
    "decay": ("decay",),
    "dead time": ("dead",),
}


def _applied_corrections(scan: Scan) -> tuple[str, ...]:
    source = scan.beds[0].prompts
    return source.corrections if isinstance(source, Sinogram) else ()


def is_precorrected(scan: Scan, correction: str) -> bool:
    return any(word in name.lower() for name in _applied_corrections(scan) for word in _WORDS[correction])


def has_delayeds(scan: Scan) -> bool:
    return all(bed.delayeds or isinstance(bed.prompts, ListMode) for bed in scan.beds)


def raw_counts(scan: Scan, binned: Binned) -> Counts:
    """Refuses what cannot be resampled."""
    _refuse_negatives(scan, binned)
    if applied := _applied_corrections(scan):
        raise InputError(f"{scan.name} is precorrected ({', '.join(applied)}). Only raw counts can be resampled")
    if not binned.is_whole:
        raise InputError(
            f"{scan.name} holds values that are not whole numbers, so it was scaled or corrected. "
            "Only raw counts can be resampled"
        )
    return _occupied(scan, binned)


def any_values(scan: Scan, binned: Binned, takes_negatives: bool, progress: Progress) -> Counts:
    if not (_applied_corrections(scan) or scan.layout.arc_corrected):
        _refuse_negatives(scan, binned)
    if binned.lowest < 0 and not takes_negatives:
        progress.note("The data are precorrected. OSEM cannot use their negative values, and takes them as zero.")
        np.maximum(binned.values, 0, out=binned.values)
    return _occupied(scan, binned)


def _refuse_negatives(scan: Scan, binned: Binned) -> None:
    if binned.lowest < 0:
        raise InputError(f"{scan.name} holds negative values (down to {binned.lowest:g}), so it is not raw counts")


def _occupied(scan: Scan, binned: Binned) -> Counts:
    counts = binned.counts()
    if not len(counts.values):
        raise InputError(f"{scan.name} is empty: it has no counts in the chosen time and ring differences")
    return counts


def own_delayeds(scan: Scan, layout: SinogramLayout, frame: Frame | None, progress: Progress) -> Binned:
    binned = bin_delayeds(scan, layout, frame, progress)
    assert binned
    if binned.lowest < 0:
        raise InputError(f"The delayeds of {scan.name} hold negative values")
    return binned


def is_counted(scan: Scan) -> bool:
    """Whether these are events or noisy whole numbers, by their start."""
    source = scan.beds[0].prompts
    if isinstance(source, ListMode):
        return True
    _, piece = next(source.read(Progress()))
    return bool(np.array_equal(piece, np.rint(piece)) and len(np.unique(piece[:4])) > 2)


def given_sinogram(
    given: Scan, source: SinogramLayout, layout: SinogramLayout, progress: Progress, inverts: bool = False
) -> Binned:
    """Summed as the scan is, from `source` to `layout`."""
    own, sinogram = given.layout, given.bed.prompts
    if not isinstance(sinogram, Sinogram):
        raise InputError("it is list-mode data, and a sinogram is needed here")
    crystals = {each.scanner.crystals_per_ring for each in (own, source) if each.scanner}
    if (own.rings, own.bins, own.arc_corrected) != (source.rings, source.bins, source.arc_corrected) or len(
        crystals
    ) > 1:
        raise InputError(
            f"it is for another scanner or sinogram. It has: {own.describe()}. The scan: {source.describe()}"
        )
    if own.views % layout.views or not np.array_equal(plane_of_rings(own, layout), plane_of_rings(source, layout)):
        raise InputError(
            f"it has {own.views} views, span {own.span} and ring differences to {own.max_ring_difference}, which do "
            "not sum to the bins that are reconstructed. Choose views, a span and a ring difference that it shares"
        )

    def read_inverted(progress: Progress) -> Iterator[tuple[int, NDArray[np.float32]]]:
        return ((first, inverted(piece)) for first, piece in sinogram.read(progress))

    binned = bin_sinogram("it", replace(sinogram, read=read_inverted) if inverts else sinogram, layout, None, progress)
    if binned.lowest < 0:
        raise InputError("it holds negative values")
    return binned
