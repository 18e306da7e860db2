"""Small plots of one voxel's noise, each with one run over the reference."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from petgui.figures import panel
from petgui.figures.colours import MUTED, run_colour, themed
from petgui.figures.layers import units_text
from petgui.figures.noise import densities
from petgui.figures.panel import Panel
from petgui.figures.style import position_text
from petgui.formats.table import Table
from petgui.model.volume import Position
from petgui.study.comparison import Comparison
from petgui.study.run import RunRecord
from petgui.study.voxel import VoxelNoise, pooled_noise

NOT_KEPT = "No replicates were kept here. Move the cursor or the region between the dashed lines."
Curve = tuple[NDArray[np.float64], NDArray[np.float64]]
_AXIS_PX, _TITLE_PX = 58, 20


@dataclass(frozen=True, eq=False)
class BesideContent:
    voxels: tuple[tuple[RunRecord, VoxelNoise], ...]  # the reference first; empty if it has no replicates here
    planes: int = 1


def noise_beside_reference(comparison: Comparison, position_mm: Position) -> BesideContent:
    """Reads the study. It takes the position's own plane, or all of the region's if they are pooled."""
    reference = comparison.runs[0]
    planes = comparison.planes if comparison.pools_planes else reference.record.grid.nearest_index(position_mm)[:1]
    found = [(run.record, pooled_noise(run, position_mm, planes)) for run in comparison.runs]
    kept = tuple(pair for pair in found if pair[1].profiles)
    is_usable = len(kept) > 1 and kept[0] is found[0]
    return BesideContent(kept if is_usable else (), len(found[0][1].values) // reference.replicates)


class _BesidePanel(Panel[BesideContent]):
    def __init__(self) -> None:
        super().__init__()
        self._plots: list[Any] = []
        self._columns = 0

    def curves(self, content: BesideContent) -> list[Curve]:
        raise NotImplementedError

    def titles(self, content: BesideContent) -> tuple[str, str, str]:
        """Of the x axis and the y axis, and what was done with the planes."""
        raise NotImplementedError

    def _remark(self, content: BesideContent) -> str:
        record, noise = content.voxels[0]
        where = position_text(noise.position_mm, 3 if content.planes == 1 else 2)
        group = f"{record.role.group}. " if record.role.group else ""
        pooling = f" {self.titles(content)[2]}" * (content.planes > 1)
        return f"{group}Grey: {record.short_label}, {len(noise.values):,} values of the voxel at {where}.{pooling}"

    def _shape(self, width_px: float) -> tuple[int, int]:
        return panel.even_grid(len(self.content.voxels) - 1 if self.content else 1, width_px / 175)

    def title_px(self) -> float:
        return _TITLE_PX - 2

    def height_for(self, width_px: float) -> float:
        return 190 * self._shape(width_px)[0] + 40

    def arrange(self) -> None:
        content, (rows, columns) = self.content, self._shape(self.width())
        assert content
        if (len(content.voxels[1:]), columns) != (len(self._plots), self._columns):
            for plot in self._plots:
                self.scene().removeItem(plot)
            self._plots = [
                panel.plain_plot(self, " ", None if n % columns else " ") for n in range(len(content.voxels[1:]))
            ]
            self._columns = columns
        if not content.voxels:
            return
        reference, *others = curves = self.curves(content)
        (x_title, y_title, _), width = self.titles(content), (self.width() - _AXIS_PX - 6) / columns
        height = (self.height() - panel.paragraph_height(self._remark(content), self.width() - 16) - 6) / rows
        low, high = min(0, *(y.min() for _, y in curves)), max(y.max() for _, y in curves) or 1
        for number, (plot, (record, _), curve) in enumerate(zip(self._plots, content.voxels[1:], others, strict=True)):
            row, column = divmod(number, columns)
            left, extra = (_AXIS_PX + column * width, 0) if column else (0, _AXIS_PX)
            plot.setGeometry(QRectF(left, row * height + _TITLE_PX, width + extra - 10, height - _TITLE_PX - 8))
            behind, line = panel.curves(plot, 2)
            behind.setData(*reference, pen=pg.mkPen("#9aa4b2"), fillLevel=0, brush=panel.tinted(MUTED, 50))
            line.setData(*curve, pen=pg.mkPen(themed(run_colour(record.colour)), width=1.6))
            plot.setXRange(reference[0][0], reference[0][-1], padding=0.02)
            plot.setYRange(1.06 * low, 1.06 * high, padding=0)
            panel.set_title(plot, "bottom", x_title)
            if not column:
                panel.set_title(plot, "left", y_title)

    def paint(self, painter: QPainter, *_: Any) -> None:
        content = self.content
        if not (content and content.voxels):
            panel.draw_paragraph(painter, self.rect().adjusted(20, 0, -20, 0), NOT_KEPT if content else "")
            return
        for plot, (record, _noise) in zip(self._plots, content.voxels[1:], strict=True):
            area = self.mapRectFromScene(plot.vb.sceneBoundingRect())
            title = QRectF(area.left(), area.top() - _TITLE_PX, area.width(), _TITLE_PX)
            panel.draw_name(painter, title, record.short_label, run_colour(record.colour))
        remark = self._remark(content)
        top = self.height() - panel.paragraph_height(remark, self.width() - 16) - 4
        panel.draw_paragraph(painter, self.rect().adjusted(8, top, -8, 0), remark)


class PdfsPanel(_BesidePanel):
    def titles(self, content: BesideContent) -> tuple[str, str, str]:
        return (
            f"Voxel value ({units_text(content.voxels[0][0].units)})",
            "Probability density",
            f"{content.planes} planes are pooled, which widens the one-scan methods.",
        )

    def curves(self, content: BesideContent) -> list[Curve]:
        edges, found = densities([noise.values for _, noise in content.voxels], 0.004)
        return [(edges.repeat(2), np.pad(density.repeat(2), 1)) for density in found]

    def table(self) -> Table:
        rows: Table = [["run", "bin_low", "bin_high", "density"]]
        if self.content and self.content.voxels:
            for (record, _), (x, y) in zip(self.content.voxels, self.curves(self.content), strict=True):
                rows += [[record.label, *each] for each in np.column_stack([x[1:-1:2], x[2::2], y[1:-1:2]]).tolist()]
        return rows


class CovariancesPanel(_BesidePanel):
    def titles(self, content: BesideContent) -> tuple[str, str, str]:
        return (
            f"Δ{next(iter(content.voxels[0][1].profiles))} (mm)",
            f"Covariance ({units_text(content.voxels[0][0].units, 2)})",
            f"The covariance is taken within each of {content.planes} planes, and averaged.",
        )

    def curves(self, content: BesideContent) -> list[Curve]:
        return [(each.distances_mm, each.covariance) for _, noise in content.voxels for each in noise.profiles.values()]

    def table(self) -> Table:
        rows: Table = [["run", "distance_mm", "covariance"]]
        if self.content:
            for (record, _), curve in zip(self.content.voxels, self.curves(self.content), strict=True):
                rows += [[record.label, *pair] for pair in np.column_stack(curve).tolist()]
        return rows
