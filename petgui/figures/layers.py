"""Runs and images made ready to draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.analysis.moments import relative_error_of_sd
from petgui.figures.colours import MUTED, run_colour
from petgui.figures.style import number
from petgui.model.region import Region
from petgui.model.volume import Grid, Position, Turn, Volume, upright
from petgui.study.run import MAPS, Maps, Run
from petgui.study.view import View

HOUNSFIELD = "HU"
ATTENUATION = "mu"  # the units of a mu-map that lies under an image, as a CT would
CV_LEAST_MEAN = 0.02  # of the top of the mean's scale; below it the CV is noise over nothing


@dataclass(frozen=True, eq=False)
class Layer:
    """Arrays are upright: their indices (z, y, x) rise toward the head, the back and the left."""

    key: str
    label: str
    colour: str
    turn: Turn
    maps: Mapping[str, NDArray[np.float32]]
    tops: Mapping[str, float]  # of each map's automatic scale
    hottest_mm: Position
    units: str
    caption: str = ""
    notes: Sequence[str] = ()
    source: Maps | None = None  # if it is a run
    kept_z_mm: tuple[float, float] | None = None  # if replicates were kept for only a slab
    space: str | None = None  # images that share it share their coordinates
    lies_on: str | None = None  # the key of the CT with which it was corrected
    _projections: dict[str, NDArray[np.float32]] = field(default_factory=dict)
    _mask: list[Any] = field(default_factory=list)  # the last region, and its mask

    @property
    def run(self) -> Run | None:
        return self.source.run if self.source else None

    @property
    def replicates(self) -> int:
        return self.source.replicates if self.source else 0

    @property
    def group(self) -> str | None:
        return self.source.record.role.group if self.source else None

    def mask(self, region: Region) -> NDArray[np.bool_]:
        if self._mask[:1] != [region]:
            self._mask[:] = region, region.mask(self.grid, self.maps.get("mean", self.maps["estimate"]))
        mask: NDArray[np.bool_] = self._mask[1]
        return mask

    @property
    def grid(self) -> Grid:
        return self.turn.grid

    def projection(self, name: str) -> NDArray[np.float32]:
        """The maximum from front to back, by (z, x)."""
        if name not in self._projections:
            self._projections[name] = np.fmax.reduce(self.maps[name], axis=1)
        return self._projections[name]

    def slice_number(self, index_z: int) -> int:
        """From 1, in the order of the file or the run."""
        return self.grid.shape_zyx[0] - index_z if self.turn.is_flipped[0] else index_z + 1


def _top(values: NDArray[np.float32], quantile: float = 0.9999) -> float:
    """A scanner's end slices have few counts, and their noise would set the scale."""
    values = values[len(values) // 20 : len(values) - len(values) // 20]
    sample = values.ravel()[:: values.size // 200_000 * 2 + 1]
    sample = sample[np.isfinite(sample) & (sample > 0)]
    return float(np.quantile(sample, quantile)) if len(sample) else 1.0


def _hottest_mm(values: NDArray[np.float32], grid: Grid) -> Position:
    """The middle of the hottest patch, since the hottest voxel is mostly noise."""
    side = [max(count // 12, 1) for count in values.shape]
    whole = np.nan_to_num(values[tuple(slice(count // s * s) for count, s in zip(values.shape, side, strict=True))])
    patches = whole.reshape(-1, side[0], whole.shape[1] // side[1], side[1], whole.shape[2] // side[2], side[2])
    sums = patches.sum(axis=5).sum(axis=3).sum(axis=1)
    peak = np.array(np.unravel_index(sums.argmax(), sums.shape))
    near = np.argwhere(sums >= 0.8 * sums.max() if sums.max() > 0 else sums == sums.max())
    centre = near[(abs(near - peak) <= 2).all(axis=1)].mean(axis=0) if sums.any() else (np.array(sums.shape) - 1) / 2
    return grid.position_mm(np.rint((centre + 0.5) * side - 0.5).tolist())


def layer_of(
    key: str, label: str, colour: str, grid: Grid, maps: dict[str, NDArray[np.float32]], units: str, **more: Any
) -> Layer:
    turn, first = upright(grid), next(iter(maps.values()))
    hottest_mm = _hottest_mm(first, grid)
    if kept := more.get("kept_z_mm"):  # the cursor starts where there are replicates to plot
        index = np.array(grid.nearest_index(hottest_mm))
        planes = [z for z in range(len(first)) if kept[0] < grid.position_mm((z, 0, 0))[2] < kept[1]]
        hottest_mm = grid.position_mm((min(planes, key=lambda z: abs(z - index[0])), *index[1:]))
    tops = {name: _top(values, 0.98 if name == "cv" else 0.9999) for name, values in maps.items()}
    turned = {name: turn.apply(values) for name, values in maps.items()}
    return Layer(key, label, colour, turn, turned, tops, hottest_mm, units, **more)


def image_layer(key: str, label: str, volume: Volume, notes: Sequence[str] = ()) -> Layer:
    is_placed = volume.grid.oriented and volume.grid.scanner_centre_z_mm is None
    space = volume.frame_of_reference or ("patient" if is_placed and volume.calibration else None)
    return layer_of(
        key, label, MUTED, volume.grid, {"estimate": volume.values}, volume.stated_units, notes=notes, space=space
    )


def run_layer(run: Run) -> Layer:
    found, record, mu = run.maps(), run.record, run.record.correction_inputs.get("mu")
    maps = {name: found.volume(name).values for name in MAPS if name == "estimate" or found.replicates > 1}
    if "cv" in maps:
        maps["cv"] = np.where(found.mean > CV_LEAST_MEAN * _top(found.mean), 100 * maps["cv"], np.float32("nan"))
    scan = f"{number(record.duration_s, 4)} s scan" if record.duration_s else "scan of unrecorded length"
    caption = f"{scan}, {found.replicates} replicates"
    if found.replicates > 1:
        caption += f", SD ±{100 * relative_error_of_sd(found.replicates):.1f}%"
    planes = sorted({plane for block in run.blocks(found.blocks) for plane in block.planes})
    kept_z_mm = None
    if 0 < len(planes) < record.grid.shape_zyx[0]:
        low, high = sorted(record.grid.position_mm((z, 0, 0))[2] for z in (planes[0] - 0.5, planes[-1] + 0.5))
        kept_z_mm = low, high
    return layer_of(
        run.folder.name,
        record.short_label,
        run_colour(record.colour),
        record.grid,
        maps,
        record.units,
        caption=caption,
        notes=record.notes,
        source=found,
        kept_z_mm=kept_z_mm,
        lies_on=mu.sha256 if mu and not record.settings["mu_shift_mm"] else None,
    )


def of_one_group(layers: Sequence[Layer], view: View) -> tuple[Layer, ...]:
    """Groups are drawn one at a time. Single images stand beside any."""
    group = view.group_among([layer.source.record for layer in layers if layer.source])
    return tuple(layer for layer in layers if not layer.source or layer.group == group)


def _lies_on(layer: Layer, anatomy: Layer) -> bool:
    is_placed = anatomy.grid.scanner_centre_z_mm is None  # STIR's images lie wherever the scanner's middle is
    return (layer.lies_on == anatomy.key and is_placed) or bool(layer.space and layer.space == anatomy.space)


def fused(layers: Sequence[Layer]) -> tuple[tuple[Layer, ...], Layer | None]:
    """The layers to draw, and the CT that is drawn under them in place of beside them, if they all lie on one."""
    others = tuple(layer for layer in layers if layer.units != HOUNSFIELD)
    anatomy = [layer for layer in layers if layer.units == HOUNSFIELD]
    if len(anatomy) == 1 and others and all(_lies_on(layer, anatomy[0]) for layer in others):
        return others, anatomy[0]
    return (*others, *anatomy), None


def cursor_for(layers: Sequence[Layer], view: View) -> Position:
    """The user's cursor, unless it lies in none of the layers."""
    if view.cursor_mm and any(layer.grid.contains(view.cursor_mm) for layer in layers):
        return view.cursor_mm
    return layers[0].hottest_mm


def units_text(units: str, power: int = 1) -> str:
    short = "a.u." if units == "arbitrary" else units
    return short if power == 1 else f"({short})²" if "/" in short else f"{short}²"
