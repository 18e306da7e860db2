"""A sinogram stored as plain values, one whole segment after another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.formats.interfile.header import check_length, read_values
from petgui.formats.source import Source, naming
from petgui.model.layout import SinogramLayout
from petgui.model.progress import Progress
from petgui.model.scan import Sinogram

_PIECE_BINS = 2**21


@dataclass(frozen=True)
class Storage:
    layout: SinogramLayout
    segment_order: Sequence[int]
    views_before_planes: bool = False


def stored_sinogram(data: Source, offset: int, dtype: np.dtype[Any], scale: float, storage: Storage) -> Sinogram:
    """An empty data file makes it a template."""
    layout, is_template = storage.layout, data.size_bytes() == 0
    end = offset + layout.size * layout.tof_bins * dtype.itemsize
    if not is_template:
        check_length(data, end)

    def read_pieces(progress: Progress) -> Iterator[tuple[int, NDArray[np.float32]]]:
        with naming("The sinogram"):
            check_length(data, end)
        with data.open() as stream:
            stream.seek(offset)
            for index in list(storage.segment_order) * layout.tof_bins:
                first, planes = int(layout.first_planes[index]), layout.segments[index].planes
                step = max(_PIECE_BINS // layout.chords, 1)
                if storage.views_before_planes:
                    segment = read_values(stream, dtype, (layout.views, planes, layout.bins), scale).transpose(1, 0, 2)
                for done in range(0, planes, step):
                    count = min(step, planes - done)
                    if storage.views_before_planes:
                        yield first + done, segment[done : done + count].copy()
                    else:
                        yield first + done, read_values(stream, dtype, (count, *layout.shape[1:]), scale).copy()
                    progress.advance(count / (layout.planes * layout.tof_bins))

    return Sinogram(layout, read_pieces, data.fingerprint, is_template=is_template)
