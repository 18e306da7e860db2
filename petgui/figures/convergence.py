"""One slice of each run's mean or variance, from few samples, from all its replicates, and from pooled planes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from petgui.figures.colours import run_colour
from petgui.figures.layers import Layer, layer_of, units_text
from petgui.figures.maps_content import MapsContent
from petgui.figures.style import number
from petgui.model.volume import Grid, Position
from petgui.study.comparison import Comparison
from petgui.study.run import MAPS, Maps
from petgui.study.view import View

FEW_REPLICATES = 10


@dataclass(frozen=True, eq=False)
class ConvergenceContent(MapsContent):
    statistic: str = "mean"
    planes: int = 1  # in the last row

    @cached_property
    def rows(self) -> list[str]:
        return [name for name in ("few", "all", "pooled") if any(name in layer.maps for layer in self.layers)]

    def row_title(self, name: str) -> str:
        counts = {layer.replicates for layer in self.layers}
        if name != "few" and len(counts) > 1:
            return "All replicates" if name == "all" else f"{self.planes} planes pooled"
        return (
            f"{FEW_REPLICATES if name == 'few' else counts.pop() * (self.planes if name == 'pooled' else 1):,} samples"
        )

    def levels(self, name: str) -> tuple[float, float]:
        """All images share the reference's scale."""
        return 0.0, 1.15 * self.layers[0].tops[self.rows[-1]]

    def units(self, name: str) -> str:
        return units_text(self.layers[0].units, 1 + (self.statistic == "variance"))

    def footnote(self) -> str:
        group = f" by {self.layers[0].group}" * bool(self.layers[0].group)
        within = ", each taken within its plane" * (self.statistic == "variance")
        pooling = f" The last row averages the {self.statistic}s of {self.planes} planes{within}." * (self.planes > 1)
        return f"{MAPS[self.statistic]} images{group} at z {number(self.cursor_mm[2])} mm.{pooling}"


def _first_replicates(run: Maps, plane: int) -> NDArray[np.float32] | None:
    parts: list[NDArray[np.float32]] = []
    for block in run.run.blocks(run.blocks):
        if plane in block.planes and sum(part.shape[2] for part in parts) < FEW_REPLICATES:
            parts.append(block.values()[plane - block.planes.start, ..., :FEW_REPLICATES])
    found = np.concatenate(parts, axis=2)[..., :FEW_REPLICATES] if parts else None
    return found if found is not None and found.shape[2] == FEW_REPLICATES < run.replicates else None


def _layer(run: Maps, statistic: str, plane: int, pooled: tuple[int, ...]) -> Layer:
    record, image = run.record, getattr(run, statistic)
    maps = {"all": image[plane]}
    if (few := _first_replicates(run, plane)) is not None:
        maps["few"] = few.mean(axis=2) if statistic == "mean" else few.var(axis=2, ddof=1) * record.variance_scale
    if len(pooled) > 1:
        maps["pooled"] = image[list(pooled)].mean(axis=0)
    affine = record.grid.affine
    affine[:3, 3] = record.grid.position_mm((plane, 0, 0))
    grid = Grid.of((1, *image.shape[1:]), affine, record.grid.oriented)
    caption = f"{record.scans} scan" + "s" * (record.scans > 1)
    slices = {name: values[None] for name, values in maps.items()}
    return layer_of(
        record.label,
        record.short_label,
        run_colour(record.colour),
        grid,
        slices,
        record.units,
        caption=caption,
        source=run,
    )


def convergence(comparison: Comparison, statistic: str, position_mm: Position, view: View) -> ConvergenceContent:
    """Reads the study."""
    grid, pooled = comparison.runs[0].record.grid, comparison.planes if comparison.pools_planes else ()
    index = grid.nearest_index(position_mm)
    layers = tuple(_layer(run, statistic, index[0], pooled) for run in comparison.runs)
    view = View(cursor_mm=grid.position_mm(index), colour_map=view.colour_map)
    return ConvergenceContent(layers, view, shows_cursor=False, statistic=statistic, planes=max(len(pooled), 1))
