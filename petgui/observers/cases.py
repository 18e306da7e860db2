"""Cases as Kadrmas et al. (2009) build them: the slice through each lesion, and a matched slice with none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.model.errors import InputError
from petgui.model.lesion import Lesion, index_of
from petgui.model.volume import Grid

_FURTHEST_ABSENT_SLICE = 12
_RESOLUTION_PIXELS, _FILTER_SDS, _TAPER_PIXELS = 1.2, 2.5, 2.0  # how far a lesion's trace reaches beyond it


@dataclass(frozen=True)
class Member:
    """One scan of the ensemble."""

    group: str | None  # of its lesions; None if it has none
    level: int  # scans with and without lesions are matched by it


@dataclass(frozen=True, eq=False)
class Cases:
    """Present cases come first. Absent case n is matched with present case n."""

    member: NDArray[np.int64]
    site: NDArray[np.int64]  # the number of the lesion
    plane: NDArray[np.int64]
    centre_yx: NDArray[np.float64]  # of the lesion, also for its matched absent case

    def __len__(self) -> int:
        return len(self.site)

    @property
    def is_present(self) -> NDArray[np.bool_]:
        return np.arange(len(self)) < len(self) // 2


def check_inside(lesions: Sequence[Lesion], grid: Grid) -> None:
    if outside := [lesion for lesion in lesions if not grid.contains(lesion.centre_mm)]:
        raise InputError(
            f"Of the lesions, {outside[0].describe()} lies outside the image, which covers {grid.describe_extent()}"
        )


def _absent_plane(wanted: int, taken: set[int], is_searched: NDArray[np.bool_]) -> int | None:
    """The nearest that is neither taken nor beside one that is; failing that, the nearest that is not taken."""
    near = sorted(np.flatnonzero(is_searched).tolist(), key=lambda plane: abs(plane - wanted))
    near = [plane for plane in near if abs(plane - wanted) <= _FURTHEST_ABSENT_SLICE and plane not in taken]
    return next((plane for plane in near if not {plane - 1, plane + 1} & taken), near[0] if near else None)


def build_cases(
    lesions: Sequence[Lesion], members: Sequence[Member], grid: Grid, mask: NDArray[np.bool_]
) -> tuple[Cases, list[str]]:
    """With a note for each kind of lesion that had to be left out."""
    check_inside(lesions, grid)
    absent = {member.level: number for number, member in enumerate(members) if member.group is None}
    if len(absent) < 2:
        raise InputError("At least two lesion-free scans are needed, since each one's background comes from the others")
    rows: list[tuple[float, ...]] = []  # site, both members, both planes, y and x
    taken, is_searched, left_out = set[int](), np.asarray(mask.any(axis=(1, 2))), dict[str, list[Lesion]]()
    for site, lesion in enumerate(lesions):
        index = grid.nearest_index(lesion.centre_mm)
        if not mask[index]:
            left_out.setdefault("outside the search mask, where it cannot be found. Edit the mask", []).append(lesion)
        elif (plane := _absent_plane(index[0], taken, is_searched)) is None:
            left_out.setdefault("where every lesion-free slice is used already", []).append(lesion)
        else:
            taken.add(plane)
            rows += [
                (site, number, absent[member.level], index[0], plane, *index_of(grid, lesion.centre_mm)[1:].tolist())
                for number, member in enumerate(members)
                if member.group == lesion.group
            ]
    notes = [
        f"Left out: {', '.join(lesion.describe() for lesion in some[:3])}"
        + f" and {len(some) - 3} more" * (len(some) > 3)
        + f". {'Each' if len(some) > 1 else 'It'} lies {why}."
        for why, some in left_out.items()
    ]
    if len({row[0] for row in rows}) < 2:
        raise InputError(
            " ".join(["At least two lesions are needed, inside the search mask.", *notes]).removesuffix(".")
        )
    table = np.array(rows)
    site_, member_, plane_ = (table[:, columns].T.ravel().astype(np.int64) for columns in ([0, 0], [1, 2], [3, 4]))
    return Cases(member_, site_, plane_, np.tile(table[:, 5:], (2, 1))), notes


@dataclass(frozen=True, eq=False)
class Eraser:
    """Blends a neighbouring lesion out of a slice: f' = (1 - m) f + m c g, with g the lesion-free slice."""

    case: int
    blend: NDArray[np.float32]  # m
    ring: NDArray[np.bool_]  # around it, where c is the ratio of the means of f and g

    def erase(self, image: NDArray[np.float32], lesion_free: NDArray[np.float32]) -> None:
        ratio = image[self.ring].sum() / max(lesion_free[self.ring].sum(), np.float32(1e-30))
        image += self.blend * (ratio * lesion_free - image)


def lesion_traces(
    cases: Cases, lesions: Sequence[Lesion], grid: Grid, filter_sd_voxels: float
) -> tuple[NDArray[np.bool_], list[Eraser]]:
    """For each case the pixels that its own lesion touches, and an eraser for each other lesion in its slice."""
    spacing_mm, (_, rows, columns) = np.array(grid.spacing_mm_zyx), grid.shape_zyx
    centres = np.array([index_of(grid, lesion.centre_mm) for lesion in lesions])
    radii_mm = np.array([lesion.diameter_mm / 2 + _RESOLUTION_PIXELS * spacing_mm[2] for lesion in lesions])
    reach = radii_mm[:, None] / spacing_mm + _FILTER_SDS * filter_sd_voxels  # in voxels, by (lesion, axis)

    def beyond(site: int) -> NDArray[np.float64]:
        """In pixels from the edge of its trace."""
        _, y, x = centres[site]
        return np.asarray(np.hypot(np.arange(columns) - x, np.arange(rows)[:, None] - y) - reach[site, 2])

    own, erasers = np.zeros((len(cases), rows, columns), bool), []
    for site in np.unique(cases.site).tolist():
        which = np.flatnonzero(cases.is_present & (cases.site == site))
        own[which], spared = beyond(site) < 0, ((beyond(site) + _TAPER_PIXELS) / _TAPER_PIXELS).clip(0, 1)
        for other in np.flatnonzero(abs(centres[:, 0] - cases.plane[which[0]]) < reach[:, 0]).tolist():
            if other != site and lesions[other].group == lesions[site].group:
                tapers = beyond(other) / _TAPER_PIXELS
                blend = ((1 + np.cos(np.pi * tapers.clip(0, 1))) / 2 * spared).astype(np.float32)
                erasers += [Eraser(case, blend, (abs(tapers - 1.75) < 0.75) & ~own[case]) for case in which.tolist()]
    return own, erasers


def filtered_slices(volume: NDArray[np.float32], planes: NDArray[np.int64], sd_voxels: float) -> NDArray[np.float32]:
    """Those of the volume after a 3-D Gaussian of this SD in voxels. Only they are worked out."""
    if not sd_voxels:
        return np.asarray(volume[planes])

    def gaussian(centres: NDArray[np.int64], count: int) -> NDArray[np.float32]:
        offsets = np.arange(count) - centres[:, None]
        weights = np.exp(-((offsets / sd_voxels) ** 2) / 2) * (abs(offsets) <= 4 * sd_voxels + 0.5)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)

    slices, (count, rows, columns) = np.empty((len(planes), *volume.shape[1:]), np.float32), volume.shape
    for target, weights in zip(slices, gaussian(planes, count), strict=True):
        near = slice(*(np.flatnonzero(weights)[[0, -1]] + (0, 1)))
        np.matmul(weights[near], volume[near].reshape(-1, rows * columns), out=target.reshape(-1))
    return np.asarray(gaussian(np.arange(rows), rows) @ slices @ gaussian(np.arange(columns), columns).T)


class CaseMaker:
    """Cuts the cases from one volume for each member."""

    def __init__(
        self, cases: Cases, members: Sequence[Member], lesions: Sequence[Lesion], grid: Grid, mask: NDArray[np.bool_]
    ) -> None:
        self.cases, self.masks, self._lesions, self._grid = cases, mask[cases.plane], lesions, grid
        self._planes, self._places = np.unique(cases.plane, return_inverse=True)
        self._searched = mask[self._planes]
        self._absent = [number for number, member in enumerate(members) if member.group is None]
        self._matched = np.array([self._absent.index(n) for n in np.tile(cases.member[~cases.is_present], 2)])
        self._traces: dict[float, tuple[NDArray[np.bool_], list[Eraser]]] = {}

    def levels(self, volumes: Sequence[NDArray[np.float32]]) -> list[np.float32]:
        """Each volume's mean in the search region. Images are divided by it, so that all count levels compare."""
        return [max(volume[self._planes][self._searched].mean(), np.float32(1e-30)) for volume in volumes]

    def images(
        self, volumes: Sequence[NDArray[np.float32]], levels: Sequence[np.float32], sd_voxels: float
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each case's image f, and its background b: the other lesion-free scans' mean, scaled to the sum of f."""
        cases = self.cases
        free = np.array([filtered_slices(volumes[n], self._planes, sd_voxels) / levels[n] for n in self._absent])
        images = free[self._matched, self._places]
        backgrounds = free.sum(axis=0)[self._places] - images
        for member in np.unique(cases.member[cases.is_present]).tolist():
            which = cases.member == member
            images[which] = filtered_slices(volumes[member], cases.plane[which], sd_voxels) / levels[member]
        if sd_voxels not in self._traces:
            self._traces[sd_voxels] = lesion_traces(cases, self._lesions, self._grid, sd_voxels)
        own, erasers = self._traces[sd_voxels]
        for eraser in erasers:
            eraser.erase(images[eraser.case], free[self._matched[eraser.case], self._places[eraser.case]])
        sums, wanted = (each.sum(axis=(1, 2), where=~own) for each in (backgrounds, images))
        backgrounds *= (wanted / np.maximum(sums, np.float32(1e-30)))[:, None, None]
        return images, backgrounds
