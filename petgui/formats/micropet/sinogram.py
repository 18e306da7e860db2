"""Sinograms. Each frame is a scan, with its delayeds if they were stored apart."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from petgui.formats.interfile.geometry import siemens_segment_order
from petgui.formats.interfile.header import check_length
from petgui.formats.micropet.header import Block, Header
from petgui.formats.stored_sinogram import Storage, stored_sinogram
from petgui.model.errors import InputError
from petgui.model.layout import Segment, SinogramLayout, segments_for_span
from petgui.model.progress import Progress
from petgui.model.scan import Bed, Scan, Sinogram
from petgui.model.scanner import Scanner

_DELAYEDS, _TRUES = 3, 4  # event types
_CORRECTIONS = {
    "normalization_applied": "normalisation",
    "attenuation_applied": "attenuation",
    "scatter_correction": "scatter",
}
_LOWEST_FREQUENCIES = 16


def frames_of(header: Header) -> list[list[int]]:
    """The numbers of the blocks that make up each scan, delayeds last."""
    found: dict[object, list[int]] = {}
    for number, block in sorted(
        enumerate(header.frames), key=lambda pair: pair[1].integer("event_type", 0) == _DELAYEDS
    ):
        place = [block.text(key) for key in ("frame_start", "gate", "bed")]
        is_extra = block.integer("event_type", 0) == _DELAYEDS and tuple(place) in found
        found.setdefault(number if tuple(place) in found and not is_extra else tuple(place), []).append(number)
    return list(found.values())


def _layout(header: Header, scanner: Scanner | None) -> SinogramLayout:
    main = header.main
    planes = [int(count) for count in main.numbers("delta_elements")[1::2]] or [main.integer("z_dimension")]
    span, most = main.integer("span"), main.integer("ring_difference")
    rings = header.rings() or (planes[0] if span == 1 else (planes[0] + 1) // 2)
    segments = segments_for_span(rings, span, most)
    if len(planes) == 1 and len(segments) > 1 and planes[0] == 2 * rings - 1:  # rebinned to 2-D
        segments = (Segment.whole(-most, most, rings),)
    is_even = main.integer("arc_correction", 0) > 0
    bin_mm = 10 * main.number("transaxial_bin_size") if is_even else None
    layout = SinogramLayout(
        rings, segments, main.integer("y_dimension"), main.integer("x_dimension"), scanner, is_even, bin_mm
    )
    if sum(planes) != layout.planes:
        raise InputError(f"it has {sum(planes)} planes, but its rings, span and ring difference give {layout.planes}")
    return layout


def is_mirrored(plus: NDArray[np.float32], minus: NDArray[np.float32]) -> bool:
    """Whether two opposite segments have been taken for each other.

    By the frequency-distance relation, the part of a whole turn's sinogram at radial frequency w and
    angular harmonic k comes from a distance -k/w along the lines. A slope moves it along the axis in
    proportion, so the segments' difference follows k/w times the axial gradient of their sum.
    An object that gives no sign here is the same along the axis, and then the order does not matter.
    """
    even = 1 - plus.shape[2] % 2  # the first bin then has no mirror image
    turns = [
        np.concatenate([a[..., even:], b[..., even:][..., ::-1]], axis=1) for a, b in ((plus, minus), (minus, plus))
    ]
    first, second = (np.fft.fft(np.fft.rfft(each, axis=2)[..., 1:_LOWEST_FREQUENCIES], axis=1) for each in turns)
    ratio = np.fft.fftfreq(first.shape[1], 1 / first.shape[1])[:, None] / np.arange(1, first.shape[2] + 1)
    gradient = (first + second)[2:] - (first + second)[:-2]
    return bool((np.conj(first - second)[1:-1] * gradient * ratio * (abs(ratio) <= np.pi)).real.sum() > 0)


def _with_sides_from_data(stored: Sinogram, prompts: Sinogram) -> Sinogram:
    """Nothing says whether a file stores the negative or the positive segment of each pair first."""
    layout, middle = stored.layout, len(stored.layout.segments) // 2

    @cache
    def must_mirror() -> bool:
        away, starts = (middle + 1) // 2, layout.first_planes
        pair = {
            starts[middle + side * away]: np.zeros((layout.segments[middle + away].planes, *layout.shape[1:]), "f4")
            for side in (1, -1)
        }
        for first, piece in prompts.read(Progress()):
            if (start := starts[layout.plane_segments[first]]) in pair:
                pair[start][first - start : first - start + len(piece)] = np.nan_to_num(piece, posinf=0, neginf=0).clip(
                    -1e9, 1e9
                )
        return is_mirrored(*pair.values())

    def read(progress: Progress) -> Iterator[tuple[int, NDArray[np.float32]]]:
        for first, piece in stored.read(progress):
            segment = int(layout.plane_segments[first])
            other = 2 * middle - segment if must_mirror() else segment
            yield first + int(layout.first_planes[other] - layout.first_planes[segment]), piece

    return replace(stored, read=read) if middle else stored


def read(header: Header, numbers: list[int], scanner: Scanner | None) -> Scan:
    main, data, dtype = header.main, header.data_file(), header.dtype()
    layout = _layout(header, scanner or header.scanner())
    storage = Storage(layout, siemens_segment_order(layout), views_before_planes=main.integer("data_order", 1) == 0)

    def sinogram(number: int, block: Block) -> Sinogram:
        offset = block.offset(number * layout.size * dtype.itemsize)
        check_length(data, offset + layout.size * dtype.itemsize)
        part = replace(data, window=(offset, layout.size * dtype.itemsize))
        return stored_sinogram(part, 0, dtype, block.number("scale_factor", 1), storage)

    block, stored = header.frames[numbers[0]], [sinogram(number, header.frames[number]) for number in numbers[:2]]
    prompts, *delayeds = (_with_sides_from_data(each, stored[0]) for each in stored)
    corrections = [name for key, name in _CORRECTIONS.items() if main.integer(key, 0)]
    corrections += filter(
        None, [{_TRUES: "delayeds subtracted", _DELAYEDS: "delayeds only"}.get(block.integer("event_type", 0))]
    )
    bed = Bed(replace(prompts, corrections=tuple(corrections)), next(iter(delayeds), None), block.frame_s())
    if (dead_time_factor := block.number("deadtime_correction", 1)) > 1 and not corrections:
        bed = replace(bed, live_fraction=1 / dead_time_factor)
    return Scan((bed,), header.exam(), data.name, (data.path,))
