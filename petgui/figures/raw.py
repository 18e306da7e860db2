"""Pictures of raw data: sinograms, and counts against time and along the scanner."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from petgui.figures import panel
from petgui.figures.colours import CURSOR, run_colour, themed
from petgui.figures.panel import Panel
from petgui.figures.style import colour_table
from petgui.formats.table import Table
from petgui.study.overview import Overview

_LEAST_SINOGRAM_PX = 260


@dataclass(frozen=True, eq=False)
class RawContent:
    overview: Overview | None
    plane: int | None = None  # None sums them all
    colour_map: str = "inverse-grey"
    empty_message: str = ""


class _RawPanel(Panel[RawContent]):
    def paint(self, painter: QPainter, *_: Any) -> None:
        if self.content and self.content.overview:
            self.decorate(painter, self.content, self.content.overview)
        elif self.content:
            panel.draw_paragraph(painter, self.rect().adjusted(20, 0, -20, 0), self.content.empty_message)

    def decorate(self, painter: QPainter, content: RawContent, overview: Overview) -> None:
        raise NotImplementedError


class SinogramPanel(_RawPanel):
    """One slice's sinogram, beside all slices seen from the side."""

    def __init__(self) -> None:
        super().__init__()
        self.plots = [panel.plain_plot(self, "Radial bin", title) for title in ("View angle (degrees)", "Slice")]
        self._images = [pg.ImageItem(), pg.ImageItem()]
        for plot, image in zip(self.plots, self._images, strict=True):
            plot.addItem(image)
            plot.invertY(True)
        (self._marker,) = panel.curves(self.plots[1], 1)
        self._shown: list[NDArray[np.float32]] = []

    def title_px(self) -> float:
        return 20

    def height_for(self, width_px: float) -> float:
        return super().height_for(width_px) * panel.even_grid(2, width_px / _LEAST_SINOGRAM_PX)[0]

    def arrange(self) -> None:
        content, (rows, columns) = self.content, panel.even_grid(2, self.width() / _LEAST_SINOGRAM_PX)
        assert content
        width, height = self.width() / columns, self.height() / rows
        for number, plot in enumerate(self.plots):
            plot.setVisible(bool(content.overview))
            plot.setGeometry(QRectF(number % columns * width, number // columns * height + 24, width - 78, height - 26))
        if not (overview := content.overview):
            return
        sinogram = overview.summed_over_planes if content.plane is None else overview.rebinned[content.plane]
        self._shown, layout = [sinogram, overview.summed_over_views], overview.layout
        table = np.array([QColor(rgb).getRgb() for rgb in colour_table(content.colour_map).tolist()], np.uint8)
        ranges = [(0, 180), (0.5, layout.planes + 0.5)]
        for plot, image, values, (top, bottom) in zip(self.plots, self._images, self._shown, ranges, strict=True):
            image.setImage(values, levels=_levels(values), lut=table)
            image.setRect(QRectF(-(layout.bins // 2) - 0.5, top, layout.bins, bottom - top))
            plot.setRange(image.mapRectToParent(image.boundingRect()), padding=0)
        self._marker.setVisible(content.plane is not None)
        self._marker.setData(
            [-layout.bins, layout.bins], [(content.plane or 0) + 1] * 2, pen=pg.mkPen(CURSOR, width=1.2)
        )

    def decorate(self, painter: QPainter, content: RawContent, overview: Overview) -> None:
        which = (
            "All slices summed" if content.plane is None else f"Slice {content.plane + 1} of {overview.layout.planes}"
        )
        titles = [which + ", oblique planes included" * (overview.layout.max_ring_difference > 0), "All views summed"]
        for plot, values, title in zip(self.plots, self._shown, titles, strict=True):
            area = self.mapRectFromScene(plot.vb.sceneBoundingRect())
            panel.draw_text(
                painter, QRectF(area.left() - 30, area.top() - 22, area.width() + 60, 18), title, is_bold=True
            )
            bar = QRectF(area.right() + 10, area.top(), 68, area.height())
            if not self.look.no_colour_bar:
                panel.draw_colour_bar(
                    painter, bar, _levels(values), content.colour_map, "Value" if overview.problem else "Prompts"
                )

    def table(self) -> Table:
        if not self._shown:
            return [["view"]]
        bins = np.arange(self._shown[0].shape[1]) - self._shown[0].shape[1] // 2
        return [
            ["view", *(f"bin {radial}" for radial in bins)],
            *([view, *row] for view, row in enumerate(self._shown[0].tolist())),
        ]


def _levels(values: NDArray[np.float32]) -> tuple[float, float]:
    return 0.0, float(values.max()) if values.max() > 0 else 1.0


Steps = tuple[str, NDArray[np.float64], NDArray[np.float64]]  # name, edges and values


class _StepsPanel(_RawPanel):
    titles: tuple[str, str]
    headings: tuple[str, str, str]
    missing = ""

    def __init__(self) -> None:
        super().__init__()
        self._plot = panel.plain_plot(self, *self.titles)
        self._steps: list[Steps] = []

    def steps(self, overview: Overview) -> list[Steps]:
        raise NotImplementedError

    def arrange(self) -> None:
        self._steps = self.steps(self.content.overview) if self.content and self.content.overview else []
        self._plot.setVisible(bool(self._steps))
        self._plot.setGeometry(QRectF(2, 24, self.width() - 22, self.height() - 26))
        self._plot.getAxis("left").setWidth(76)
        for number, ((_, edges, values), curve) in enumerate(
            zip(self._steps, panel.curves(self._plot, len(self._steps)), strict=True)
        ):
            pen, brush = pg.mkPen(themed(run_colour(number)), width=1.5), panel.tinted(run_colour(number), 30)
            curve.setData(edges.repeat(2)[1:-1], values.repeat(2), pen=pen, fillLevel=0, brush=brush)
            self._plot.setXRange(edges[0], edges[-1], padding=0)
        self._plot.setYRange(0, 1.08 * max((values.max() for *_, values in self._steps), default=0) or 1, padding=0)

    def decorate(self, painter: QPainter, content: RawContent, overview: Overview) -> None:
        key = [(name, run_colour(number)) for number, (name, *_) in enumerate(self._steps)]
        panel.draw_key(painter, self.rect().adjusted(8, 2, -8, 0), key)
        if not key:
            panel.draw_paragraph(painter, self.rect().adjusted(20, 0, -20, 0), self.missing)

    def table(self) -> Table:
        rows: Table = [["events", *self.headings]]
        for name, edges, values in self._steps:
            rows += [[name, *numbers] for numbers in np.column_stack([edges[:-1], edges[1:], values]).tolist()]
        return rows


class CountRatePanel(_StepsPanel):
    titles, headings = ("Time (s)", "Rate (kcps)"), ("start_s", "end_s", "rate_kcps")
    missing = "A sinogram has no times. The count rate needs list-mode data."

    def steps(self, overview: Overview) -> list[Steps]:
        if not (rate := overview.rate):
            return []
        kinds = {"Prompts": rate.prompts, "Delayeds": rate.delayeds}
        return [(name, rate.edges_s, counts / np.diff(rate.edges_s) / 1000) for name, counts in kinds.items()]


class AxialCountsPanel(_StepsPanel):
    titles, headings = ("Slice", "Counts"), ("from_slice", "to_slice", "counts")

    def steps(self, overview: Overview) -> list[Steps]:
        return [
            (
                "Prompts",
                np.arange(0.5, overview.layout.planes + 1),
                overview.summed_over_views.sum(axis=1, dtype=float),
            )
        ]
