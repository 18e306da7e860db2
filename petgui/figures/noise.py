"""The noise of the voxel at the cursor: its distribution, and its covariance with its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter

from petgui.figures import panel
from petgui.figures.colours import RULE, themed
from petgui.figures.layers import Layer, units_text
from petgui.figures.panel import Panel
from petgui.figures.style import number, position_text
from petgui.formats.table import Table
from petgui.model.volume import Position
from petgui.study.voxel import REACH_VOXELS, VoxelNoise, voxel_noise


@dataclass(frozen=True, eq=False)
class NoiseContent:
    voxels: tuple[tuple[Layer, VoxelNoise], ...]  # of the runs that have replicates here
    empty_message: str


def noise_at(layers: Sequence[Layer], position_mm: Position | None) -> NoiseContent:
    """Reads the study."""
    found = [
        (layer, voxel_noise(layer.source.run, position_mm, blocks=layer.source.blocks))
        for layer in layers
        if layer.source and position_mm
    ]
    message = "This appears as soon as a run has replicates."
    if any(layer.replicates > 1 for layer, _ in found):
        message = "No replicates were kept for this slice. Move the cursor between the dashed lines."
    return NoiseContent(tuple(pair for pair in found if pair[1].profiles), message)


class _NoisePanel(Panel[NoiseContent]):
    plots: list[Any]

    def key(self, content: NoiseContent) -> list[tuple[str, str]]:
        return [(layer.label, layer.colour) for layer, _ in content.voxels]

    def remark(self, content: NoiseContent) -> str:
        return f"With the voxel at {position_text(content.voxels[0][1].position_mm)}."

    def plot(self, content: NoiseContent) -> None:
        raise NotImplementedError

    def _remark_px(self, content: NoiseContent) -> float:
        return panel.paragraph_height(self.remark(content), self.width() - 16) + 6 if content.voxels else 0

    def arrange(self) -> None:
        content = self.content
        assert content
        top = panel.key_height(self.key(content), self.width() - 16) + 8
        height = max(self.height() - top - self._remark_px(content), 60)
        share, left = (self.width() - 70) / len(self.plots), 2.0
        for plot in self.plots:
            width = share + (58 if plot is self.plots[0] else 0)
            plot.setVisible(bool(content.voxels))
            plot.setGeometry(QRectF(left, top, width - 6, height))
            left += width
        if content.voxels:
            self.plot(content)

    def paint(self, painter: QPainter, *_: Any) -> None:
        content = self.content
        if content and content.voxels:
            panel.draw_key(painter, self.rect().adjusted(8, 2, -8, 0), self.key(content))
            remark = self.rect().adjusted(8, self.height() - self._remark_px(content), -8, 0)
            panel.draw_paragraph(painter, remark, self.remark(content))
        elif content:
            panel.draw_paragraph(painter, self.rect().adjusted(20, 0, -20, 0), content.empty_message)


def densities(
    samples: Sequence[NDArray[np.float32]], tail: float = 0
) -> tuple[NDArray[np.float64], list[NDArray[np.float64]]]:
    """Common bin edges, and each sample's density. The bins leave out this share of each tail."""
    ends = [np.sort(values)[[cut := int(tail * len(values)), -1 - cut]].tolist() for values in samples]
    low, high = min(end[0] for end in ends), max(end[1] for end in ends)
    if high - low <= 1e-6 * abs(high) + 1e-30:  # all replicates agree
        low, high = low - 0.5 * (abs(low) or 1), high + 0.5 * (abs(high) or 1)
    edges = np.linspace(low, high, int(np.clip(1.5 * np.sqrt(min(map(len, samples))), 9, 45)) + 1)
    return edges, [np.histogram(values, edges)[0] / (len(values) * (edges[1] - edges[0])) for values in samples]


class PdfPanel(_NoisePanel):
    def __init__(self) -> None:
        super().__init__()
        self.plots = [panel.plain_plot(self, "Voxel value", "Density")]

    def key(self, content: NoiseContent) -> list[tuple[str, str]]:
        entries = []
        for layer, noise in content.voxels:
            mean, sd = noise.values.mean(dtype=float), noise.values.std(ddof=1, dtype=float)
            text = f"{layer.label}  {number(mean)} ± {number(sd, 2)}"
            entries.append(
                (text + f" (n = {len(noise.values)})" * (len(noise.values) != layer.replicates), layer.colour)
            )
        return entries

    def remark(self, content: NoiseContent) -> str:
        where = position_text(content.voxels[0][1].position_mm)
        is_scaled = any(layer.run and layer.run.record.variance_scale != 1 for layer, _ in content.voxels)
        return f"Mean ± SD{' (SNP unscaled)' * is_scaled} and estimate (dashed) at {where}."

    def plot(self, content: NoiseContent) -> None:
        (plot,), (edges, heights) = self.plots, densities([noise.values for _, noise in content.voxels])
        top, lines, reach = (
            1.08 * max(map(np.max, heights)),
            panel.curves(plot, 2 * len(heights)),
            list(edges[[0, -1]]),
        )
        for (layer, noise), density, steps, mark in zip(content.voxels, heights, lines[::2], lines[1::2], strict=True):
            pen, brush = (
                pg.mkPen(themed(layer.colour), width=1.5),
                panel.tinted(layer.colour, 34) if len(heights) < 4 else None,
            )
            steps.setData(edges.repeat(2), np.pad(density.repeat(2), 1), pen=pen, fillLevel=0, brush=brush)
            reach.append(float(layer.maps["estimate"][layer.grid.nearest_index(noise.position_mm)]))
            mark.setData(
                np.array(reach[-1:] * 2),
                np.array([0, top]),
                pen=pg.mkPen(themed(layer.colour), style=Qt.PenStyle.DashLine),
            )
        plot.setXRange(min(reach), max(reach), padding=0.03)
        plot.setYRange(0, top, padding=0)
        panel.set_title(plot, "bottom", f"Voxel value ({units_text(content.voxels[0][0].units)})")

    def table(self) -> Table:
        rows: Table = [["run", "bin_low", "bin_high", "density"]]
        if self.content and self.content.voxels:
            edges, heights = densities([noise.values for _, noise in self.content.voxels])
            for (layer, _), density in zip(self.content.voxels, heights, strict=True):
                rows += [
                    [layer.label, *numbers] for numbers in np.column_stack([edges[:-1], edges[1:], density]).tolist()
                ]
        return rows


class CovariancePanel(_NoisePanel):
    def __init__(self) -> None:
        super().__init__()
        self.plots = [panel.plain_plot(self, f"Δ{axis} (mm)", "Covariance" if axis == "x" else None) for axis in "xyz"]
        for plot in self.plots:
            plot.addItem(pg.InfiniteLine(0, 0, pen=themed(RULE)), ignoreBounds=True)

    def plot(self, content: NoiseContent) -> None:
        reach_mm = REACH_VOXELS * max(layer.grid.spacing_mm_zyx[2] for layer, _ in content.voxels)
        low = high = 0.0
        for plot, axis in zip(self.plots, "xyz", strict=True):
            for (layer, noise), curve in zip(content.voxels, panel.curves(plot, len(content.voxels)), strict=True):
                profile = noise.profiles[axis]
                near = (abs(profile.distances_mm) <= 1.001 * reach_mm) & np.isfinite(profile.covariance)
                curve.setData(
                    profile.distances_mm[near], profile.covariance[near], pen=pg.mkPen(themed(layer.colour), width=1.5)
                )
                low, high = min(low, profile.covariance[near].min()), max(high, profile.covariance[near].max())
        for plot in self.plots:
            plot.setXRange(-reach_mm, reach_mm, padding=0.04)
            plot.setYRange(low, high or 1, padding=0.06)
        panel.set_title(self.plots[0], "left", f"Covariance ({units_text(content.voxels[0][0].units, 2)})")

    def table(self) -> Table:
        rows: Table = [["run", "axis", "distance_mm", "covariance"]]
        for layer, noise in self.content.voxels if self.content else ():
            for axis, profile in noise.profiles.items():
                rows += [
                    [layer.label, axis, *pair]
                    for pair in np.column_stack([profile.distances_mm, profile.covariance]).tolist()
                ]
        return rows
