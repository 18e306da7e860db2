"""SNP: each row of the sinogram, one view of one plane, is taken from a scan chosen at random.

From k scans this gives (k - 1) / k of the true variance.
"""

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.model.counts import Counts
from petgui.resampling.base import Draw, Originals


def variance_scale(scans: int) -> float:
    return scans / (scans - 1)


def prepare(originals: Originals) -> Draw:
    scans = list(originals.each())
    layout, rows = scans[0].layout, np.arange(len(scans[0].row_start) - 1)
    lengths = np.array([np.diff(counts.row_start).astype(np.uint16) for counts in scans])

    def draw(replicate: int, rng: np.random.Generator) -> Counts:
        chosen = rng.integers(len(scans), size=len(rows), dtype=np.uint16)
        row_start = np.concatenate([[0], np.cumsum(lengths[chosen, rows], dtype=np.int64)])
        drawn = Counts(layout, row_start, np.empty(row_start[-1], np.uint16), np.empty(row_start[-1], np.float32))
        groups = np.split(chosen.argsort(kind="stable"), np.bincount(chosen, minlength=len(scans)).cumsum()[:-1])
        for counts, its_rows in zip(scans, groups, strict=True):
            _copy_rows(its_rows, counts.row_start, counts.bin, counts.values, row_start, drawn.bin, drawn.values)
        return drawn

    return draw


@kernel
def _copy_rows(
    rows: NDArray[np.int64],
    first: NDArray[np.int64],
    bins: NDArray[np.uint16],
    values: NDArray[np.float32],
    row_start: NDArray[np.int64],
    drawn_bins: NDArray[np.uint16],
    drawn_values: NDArray[np.float32],
) -> None:
    for row in rows:
        for step in range(row_start[row + 1] - row_start[row]):
            source, target = np.uint64(first[row] + step), np.uint64(row_start[row] + step)
            drawn_bins[target], drawn_values[target] = bins[source], values[source]
