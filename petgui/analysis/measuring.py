"""A target's values in an exam, each with its 95% interval where the exam shows its noise."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.analysis.frames import SURROUNDINGS_VOXELS, unsteadiness
from petgui.analysis.lesion_values import PEAK_MM, lesion_values
from petgui.analysis.measurable import ONE_IMAGE, Measurable, Noise
from petgui.model.errors import InputError
from petgui.model.packed import Packed, Record
from petgui.model.target import Mask, Target
from petgui.model.volume import Box, Grid, Position, Volume
from petgui.recon.finishing import smooth_stack

MOST_SAMPLED_VALUES = 3 * 10**8  # voxels about a region, times replicates
QUANTITIES = {"peak": "peak", "max": "max", "mean": "mean", "volume_ml": "Volume (ml)", "tlg": "TLG"}


def t_quantile(df: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(df, 0.975))


class Value(Record):
    value: float | None
    sd: float | None = None  # from counting noise
    df: float | None = None
    replicates: Packed | None = None

    @property
    def half_width(self) -> float | None:
        return None if self.sd is None or self.df is None else t_quantile(self.df) * self.sd

    def scaled(self, factor: float | None) -> Value:
        if factor is None or self.value is None:
            return Value(value=None)
        return Value(value=self.value * factor, sd=self.sd and self.sd * factor, df=self.df)

    def summary(self) -> dict[str, float | None]:
        value, half = self.value, self.half_width
        low, high = (None, None) if value is None or half is None else (value - half, value + half)
        return {"value": value, "sd": self.sd, "low": low, "high": high}


class Measurement(Record):
    target: Target
    values: dict[str, Value]  # by the keys of QUANTITIES
    spread: float  # the SD between its voxels: the look of the noise, and no uncertainty of any value
    mask: Mask
    peak_mm: Position
    no_interval: str = ""  # the reason
    notes: list[str] = []

    def summary(self, lean_share: float | None) -> dict[str, Any]:
        lean = {f"sul_{name}": self.values[name].scaled(lean_share) for name in ("peak", "max", "mean")}
        return {
            "name": self.target.name,
            "centre_lps_mm": self.target.centre_mm.tolist(),
            "peak_lps_mm": list(self.peak_mm),
            **{name: value.summary() for name, value in (self.values | lean).items()},
        }


def _grown(box: Box, voxels: Sequence[int], grid: Grid) -> tuple[Box, Box]:
    """The larger box, and where the first lies in it."""
    outer = tuple(
        slice(max(part.start - more, 0), min(part.stop + more, count))
        for part, more, count in zip(box, voxels, grid.shape_zyx, strict=True)
    )
    return outer, tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))


def _samples(exam: Measurable, noise: Noise, box: Box) -> NDArray[np.float32] | str:
    grid = exam.stored.grid
    outer, inner = _grown(box, [math.ceil(2 * max(exam.filter_mm) / mm) for mm in grid.spacing_mm_zyx], grid)
    if grid.cut(outer).size * noise.count > MOST_SAMPLED_VALUES:
        return "it is too large to be measured in every replicate"
    found = noise.read(outer)
    if isinstance(found, str) or not np.isfinite(found).all():
        return found if isinstance(found, str) else "some voxels near it are not numbers"
    return smooth_stack(found, grid, exam.filter_mm)[inner]


def _with_noise(
    exam: Measurable, noise: Noise, box: Box, within: NDArray[np.bool_], mask: NDArray[np.bool_], percent: float | None
) -> dict[str, tuple[float, NDArray[np.float32] | None]] | str:
    """Each quantity's SD and replicates. Peak, maximum and threshold are found anew in each."""
    grid, count = exam.stored.grid, noise.count
    if isinstance(stack := _samples(exam, noise, box), str):
        return stack
    if noise.kind == "replicates":
        found = lesion_values(stack, grid.cut(box), within, percent).by_name
        return {
            name: (float(each.std(ddof=1)) * noise.variance_scale**0.5, each.astype("f4"))
            for name, each in found.items()
        }
    outer, inner = _grown(box, [SURROUNDINGS_VOXELS // 2] * 3, grid)
    if isinstance(around := noise.read(outer), str):
        return around
    region = np.zeros(around.shape[:3], bool)
    region[inner] = mask
    if cause := unsteadiness(np.nan_to_num(around), region, grid.spacing_mm_zyx):
        return cause
    without_each = (stack.sum(axis=3, keepdims=True) - stack) / np.float32(count - 1)
    found = lesion_values(without_each, grid.cut(box), within, percent).by_name
    return {name: (math.sqrt((count - 1) * float(each.var())), None) for name, each in found.items()}


def placed(target: Target, image: Volume) -> tuple[Box, NDArray[np.bool_], bool]:
    """The box about it, its voxels there, and whether it reaches beyond the image."""
    grid = image.grid
    box, is_cut = target.box_in(grid, PEAK_MM / 2)
    within = target.within(grid.cut(box)) if all(part.stop > part.start for part in box) else np.zeros(0, bool)
    where = "{}, at x {:.0f}, y {:.0f}, z {:.0f} mm,".format(target.name, *target.centre_mm)
    if not grid.contains(target.centre_mm.tolist()):
        raise InputError(f"The region {where} lies outside the image, which covers {grid.describe_extent()}")
    if not within.any():
        raise InputError(f"The region {where} is too small to hold the centre of any voxel")
    if not np.isfinite(image.values[box][within]).all():
        raise InputError(f"The region {where} holds voxels that are not numbers")
    return box, within, is_cut


def measure(exam: Measurable, target: Target, wants_intervals: bool = True) -> Measurement:
    from scipy.ndimage import binary_erosion

    image, noise = exam.image, exam.noise
    (box, within, is_cut), values = placed(target, image), image.values
    found = lesion_values(values[box][..., None], image.grid.cut(box), within, target.percent)
    notes = [f"{target.name} reaches beyond the image. Only the part inside is measured."] * is_cut
    spreads = _with_noise(exam, noise, box, within, found.mask, target.percent) if noise and wants_intervals else ""
    no_interval = f"{target.name} has no interval: {spreads}." if isinstance(spreads, str) and spreads else ""
    if target.percent and (found.mask & ~binary_erosion(within, border_value=1)).any():
        notes.append(f"The threshold of {target.name} reaches the edge of its sphere, which limits the volume and TLG.")

    def value(name: str) -> Value:
        estimate = float(found.by_name[name][0])
        if not math.isfinite(estimate):
            return Value(value=None)
        if (
            isinstance(spreads, str)
            or not noise
            or not math.isfinite(spreads[name][0])
            or (name == "volume_ml" and not target.percent)
        ):
            return Value(value=estimate)
        return Value(value=estimate, sd=spreads[name][0], df=noise.count - 1, replicates=spreads[name][1])

    return Measurement(
        target=target,
        values={name: value(name) for name in QUANTITIES},
        spread=float(values[box][found.mask].std(ddof=int(found.mask.sum() > 1), dtype=np.float64)),
        mask=Mask.of(image.grid.cut(box), found.mask),
        peak_mm=found.peak_mm,
        no_interval=no_interval if noise else ONE_IMAGE,
        notes=notes,
    )


def label_image(grid: Grid, measurements: Sequence[Measurement]) -> Volume:
    """Each is numbered from 1. Where they overlap, the later one counts."""
    labels = np.zeros(grid.shape_zyx, np.float32)
    for number, each in enumerate(measurements, 1):
        box, _ = each.target.box_in(grid, 0)
        labels[box][each.mask.on(grid.cut(box))] = number
    return Volume(labels, grid)
