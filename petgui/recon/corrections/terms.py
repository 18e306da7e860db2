"""Expected counts = efficiency x attenuation x projection + background. Each is a `Term`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.compute.workers import Workers
from petgui.model.counts import Term
from petgui.model.layout import SinogramLayout
from petgui.recon.binning import plane_map, view_blocks
from petgui.recon.placement import ScannerImage
from petgui.recon.projector import Projector
from petgui.recon.psf import Psf

_OPAQUE = 14  # line integral of mu; beyond it under one pair in a million survives, and the line is left out


@dataclass(frozen=True, eq=False)
class Corrections:
    """What multiplies a projection. The background goes with the counts, since each replicate has its own."""

    efficiency: Term
    mu_per_mm: ScannerImage | None = None  # each method projects it along its own lines
    psf: Psf | None = None


@dataclass(frozen=True, eq=False)
class Separable:
    """A term that takes no memory to speak of."""

    by_plane: NDArray[np.float32]
    by_chord: NDArray[np.float32]  # (view, bin)

    def __call__(self, views: slice) -> NDArray[np.float32]:
        return np.asarray(self.by_plane[:, None, None] * self.by_chord[views])

    @classmethod
    def ones(cls, layout: SinogramLayout) -> Separable:
        return cls(np.ones(layout.planes, np.float32), np.ones((layout.views, layout.bins), np.float32))

    def rebinned(self, source: SinogramLayout, target: SinogramLayout) -> Separable:
        """Summed bins have the sum of their values."""
        planes = plane_map(source, target)
        by_plane = np.bincount(planes[planes >= 0], self.by_plane[planes >= 0], target.planes)
        return Separable(by_plane.astype(np.float32), self.by_chord.reshape(target.views, -1, target.bins).sum(axis=1))


def one_view(view: int) -> slice:
    return slice(view, view + 1)


def stored(values: NDArray[np.float32]) -> Term:
    return lambda views: values[:, views]


def evaluated(term: Term, layout: SinogramLayout, workers: Workers) -> NDArray[np.float32]:
    values = np.empty(layout.shape, np.float32)

    def fill(views: slice) -> None:
        values[:, views] = term(views)

    workers.map(fill, view_blocks(layout))
    return values


def total_of(term: Term | None, layout: SinogramLayout, workers: Workers) -> float:
    return sum(workers.map(lambda views: float(term(views).sum(dtype=np.float64)), view_blocks(layout))) if term else 0


def _combined(operation: Callable[..., NDArray[np.float32]], first: Term | None, second: Term | None) -> Term | None:
    return (lambda views: operation(first(views), second(views))) if first and second else first or second


def added(first: Term | None, second: Term | None) -> Term | None:
    return _combined(np.add, first, second)


def multiplied(first: Term, second: Term | None) -> Term:
    return _combined(np.multiply, first, second) or first


def scaled(term: Term | None, factor: float) -> Term | None:
    return (lambda views: term(views) * np.float32(factor)) if term and factor != 1 else term


def quotient(dividend: NDArray[np.float32], divisor: NDArray[np.float32]) -> NDArray[np.float32]:
    """Zero where the divisor is."""
    return np.asarray(dividend * (divisor > 1e-30) / np.maximum(divisor, np.float32(1e-30)), np.float32)


def plane_means(term: Term, layout: SinogramLayout) -> NDArray[np.float32]:
    """From a few of the views."""
    views = np.unique(np.linspace(0, layout.views - 1, 5).astype(int)).tolist()
    return np.asarray(np.mean([term(one_view(view)).mean(axis=(1, 2)) for view in views], axis=0))


def attenuation(mu_per_mm: ScannerImage | None, projector: Projector) -> Term | None:
    """The share of pairs that leave the body unscattered."""
    if mu_per_mm is None:
        return None
    image = mu_per_mm.columns(projector)

    def survival(views: slice) -> NDArray[np.float32]:
        paths = projector.forward_views(image, views)
        paths[paths > _OPAQUE] = np.inf
        return np.exp(np.negative(paths, out=paths), out=paths)

    return survival


def with_attenuation(corrections: Corrections, projector: Projector, workers: Workers) -> Term:
    """Efficiency x attenuation. It is worked out once, unless that would save no time."""
    term = multiplied(corrections.efficiency, attenuation(corrections.mu_per_mm, projector))
    return term if isinstance(term, Separable) else stored(evaluated(term, projector.layout, workers))
