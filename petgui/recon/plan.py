"""A reconstruction with nothing left open, and what every method offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Counts
from petgui.model.layout import SinogramLayout
from petgui.model.volume import Grid
from petgui.recon.corrections.terms import Corrections
from petgui.recon.field import Field

# One image is spread over this many sums of views, whatever the number of threads, so that it never changes.
VIEW_GROUPS = 4


@dataclass(frozen=True)
class Plan:
    layout: SinogramLayout  # of the counts that the method takes
    grid: Grid
    field: Field
    iterations: int
    subsets: int
    filter_mm: tuple[float, ...] = (0.0,)
    cutoff: float = 0.5  # of the ramp, in cycles per bin
    window: str = "ramp"
    has_psf: bool = False


@dataclass(frozen=True)
class Effort:
    """Rough needs on one core of a current workstation."""

    setup_s: float
    replicate_s: float
    shared_bytes: int
    bytes_per_thread: int
    replicates_at_once: int = 1  # whose counts are in memory together, at least


class Reconstructor(Protocol):
    """Holds whatever does not depend on the counts."""

    def reconstruct(self, counts: Counts, workers: Workers, earlier: Sequence[int] = ()) -> NDArray[np.float32]:
        """(z, y, x, n): the images after the `earlier` iterations, and the final one. Advances progress by 1."""

    def reconstruct_block(
        self, draw: Callable[[int], Counts], replicates: range, workers: Workers
    ) -> NDArray[np.float32]:
        """(z, y, x, replicate). Advances the workers' progress by 1 for each replicate.

        A replicate's image does not depend on which others are in its block.
        """


@dataclass(frozen=True)
class Method:
    title: str
    build: Callable[[Plan, Corrections, Workers], Reconstructor]
    effort: Callable[[Plan, float], Effort]  # given the share of bins that hold counts
    input_layout: Callable[[SinogramLayout], SinogramLayout] = lambda layout: layout
    is_iterative: bool = True  # otherwise it is linear, and takes negative values as they are
    takes_psf: bool = False


def one_to_a_thread(
    reconstruct: Callable[[int], NDArray[np.float32]], plan: Plan, replicates: range, workers: Workers
) -> NDArray[np.float32]:
    """A block, for methods that take replicates singly."""
    block = np.empty((*plan.grid.shape_zyx, len(replicates)), np.float32)

    def add(replicate: int) -> None:
        block[..., replicate - replicates.start] = reconstruct(replicate)
        workers.progress.advance()

    workers.map(add, replicates)
    return block
