"""A bed's corrections beside its data: the mu-map under the activity, and profiles."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from petgui.figures import panel
from petgui.figures.colours import INK, run_colour, themed
from petgui.figures.export import save_panel
from petgui.figures.layers import ATTENUATION, image_layer
from petgui.figures.maps import MapsPanel
from petgui.figures.maps_content import MapsContent
from petgui.figures.panel import Panel
from petgui.figures.settings import ExportSettings
from petgui.formats.table import Table
from petgui.model.region import Region
from petgui.model.volume import Grid, Volume
from petgui.recon.corrections.terms import quotient
from petgui.study.provenance import MadeBy
from petgui.study.review import BedReview
from petgui.study.view import View

FIGURE_FILES = "overlay.png", "profiles.png", "profiles.csv"
_BODY_MU_PER_CM = 0.05  # the outline
_HEIGHTS, _UNITS = ("Counts", "Relative", "Counts"), [(10**6, " (millions)"), (1000, " (thousands)")]
Curve = tuple[str, str, NDArray[np.float32]]  # name, colour and values
_LEAST_ABREAST_PX = 540


def _cropped(bed: BedReview) -> BedReview:
    """To the body and the activity, with a margin."""
    shadow = bed.emission.values.mean(axis=0)
    is_seen = (shadow > 0.2 * shadow.max()) | (bed.mu.values.max(axis=0) > _BODY_MU_PER_CM if bed.mu else False)
    inside = np.argwhere(is_seen) if is_seen.any() else np.argwhere(~is_seen)
    (top, left), (bottom, right) = (inside.min(axis=0) - 8).clip(0), inside.max(axis=0) + 9
    affine = bed.emission.grid.affine
    affine[:3, 3] = bed.emission.grid.position_mm((0, top, left))

    def crop(volume: Volume) -> Volume:
        values = volume.values[:, top:bottom, left:right]
        return replace(volume, values=values, grid=Grid.of(values.shape, affine, volume.grid.oriented))

    return replace(bed, emission=crop(bed.emission), mu=bed.mu and crop(bed.mu))


def overlay(bed: BedReview) -> MapsContent:
    bed = _cropped(bed)
    label = "Emission without attenuation correction" + ", on the attenuation map" * bool(bed.mu)
    layer = image_layer("emission", label, bed.emission)
    under = replace(image_layer("mu", "", bed.mu), units=ATTENUATION) if bed.mu else None
    values = bed.emission.values + 1e-30
    centre = [
        np.average(np.arange(count), weights=values.sum(axis=tuple({0, 1, 2} - {axis})))
        for axis, count in enumerate(values.shape)
    ]
    view = View(cursor_mm=bed.emission.grid.position_mm(np.rint(centre).tolist()))
    if not (bed.mu and bed.mu.values.max() > _BODY_MU_PER_CM):
        return MapsContent((layer,), view, underlay=under)
    body = Region.above(100 * _BODY_MU_PER_CM / float(bed.mu.values.max()))
    return MapsContent((layer,), view, region=body, reference=under, underlay=under)


@dataclass(frozen=True, eq=False)
class ProfilesContent:
    bed: BedReview | None
    plane: int | None = None  # None sums them all
    view: int | None = None
    empty_message: str = ""

    def _part(self, values: NDArray[np.float32], axis: int) -> NDArray[np.float32]:
        """Along the bins (axis 2) or the slices (axis 0)."""
        values = values if self.view is None else values[:, self.view : self.view + 1]
        values = values if self.plane is None or axis == 0 else values[self.plane : self.plane + 1]
        return np.asarray(values.sum(axis=(1, 2 - axis)))

    def counts(self, axis: int) -> list[Curve]:
        assert self.bed
        sums = {name: self._part(values, axis) for name, values in self.bed.sinograms.items()}
        curves = [("Prompts", INK, sums["prompts"])]
        if "delayeds" in sums:
            curves.append(("Delayeds", run_colour(5), sums["delayeds"]))
        if "randoms" in sums:
            curves.append(("Randoms", run_colour(0), sums["randoms"]))
        if "scatter" in sums:
            name = "Randoms + scatter" if "randoms" in sums else "Scatter"
            curves.append((name, run_colour(1), sums["scatter"] + sums.get("randoms", 0)))
        return curves

    def factors(self) -> list[Curve]:
        """Each over its highest, but for the share that survives."""
        assert self.bed
        sinograms = self.bed.sinograms
        efficiency = self._part(sinograms["efficiency"], 2)
        trues = self._part(sinograms["prompts"] - sinograms.get("randoms", 0) - sinograms.get("scatter", 0), 2)
        curves = [("Normalised trues", INK, quotient(trues, efficiency)), ("Efficiency", run_colour(2), efficiency)]
        curves = [(name, colour, values / max(values.max(), np.float32(1e-30))) for name, colour, values in curves]
        if "survival" in sinograms:
            survival = sinograms["survival"]
            curves.append(
                ("Transmission", run_colour(3), self._part(survival, 2) / self._part(np.ones_like(survival), 2))
            )
        return curves

    def plots(self) -> list[tuple[str, NDArray[np.float64], list[Curve]]]:
        """Each with its name and its positions."""
        if not self.bed:
            return []
        across_mm, slices = self.bed.layout.bin_offsets_mm(), np.arange(1.0, self.bed.layout.planes + 1)
        return [
            ("across_mm", across_mm, self.counts(2)),
            ("across_mm", across_mm, self.factors()),
            ("slice", slices, self.counts(0)),
        ]

    def caption(self) -> str:
        assert self.bed
        layout = self.bed.layout
        step = 180 / layout.views
        views = (
            "all views" if self.view is None else f"views from {self.view * step:.0f}° to {(self.view + 1) * step:.0f}°"
        )
        slices = "All slices" if self.plane is None else f"Slice {self.plane + 1} of {layout.planes}"
        found = self.bed.fractions()
        shares = [
            f" {name} {found[key]:.0%} of {whole}."
            for key, name, whole in [
                ("randoms_fraction", "Randoms are", "the prompts"),
                ("scatter_fraction", "Scatter is", "trues plus scatter"),
            ]
            if found[key] is not None
        ]
        return f"{slices} and {views}, summed.{''.join(shares)}"


class ProfilesPanel(Panel[ProfilesContent]):
    def __init__(self) -> None:
        super().__init__()
        across = "Radial position (mm)"
        self._plots = [panel.plain_plot(self, *pair) for pair in zip((across, across, "Slice"), _HEIGHTS, strict=True)]
        for plot in self._plots:
            plot.getAxis("left").setWidth(50)
        self._shown: list[tuple[str, NDArray[np.float64], list[Curve]]] = []

    def height_for(self, width_px: float) -> float:
        return super().height_for(width_px) * (3 if width_px < _LEAST_ABREAST_PX else 1)

    def _places(self) -> list[QRectF]:
        """Of each plot with its key."""
        is_stacked, width, height = self.width() < _LEAST_ABREAST_PX, self.width(), self.height() - self._caption_px()
        return [
            QRectF(0, n * height / 3, width, height / 3) if is_stacked else QRectF(n * width / 3, 0, width / 3, height)
            for n in range(3)
        ]

    def _keys(self) -> list[tuple[list[tuple[str, str]], QRectF]]:
        return [
            ([(name, colour) for name, colour, _ in curves], place.adjusted(12, 2, -8, 0))
            for place, (*_, curves) in zip(self._places(), self._shown, strict=False)
        ]

    def _caption_px(self) -> float:
        assert self.content
        return panel.paragraph_height(self.content.caption(), self.width() - 16) + 6 if self._shown else 0

    def arrange(self) -> None:
        assert self.content
        self._shown = self.content.plots()
        top = max((panel.key_height(key, place.width()) for key, place in self._keys()), default=0) + 8
        for plot, place in zip(self._plots, self._places(), strict=True):
            plot.setVisible(bool(self._shown))
            plot.setGeometry(place.adjusted(0, top, -14, 0))
        for plot, title, (_, positions, curves) in zip(self._plots, _HEIGHTS, self._shown, strict=False):
            highest = max(float(values.max()) for *_, values in curves)
            unit, words = next(((n, words) for n, words in _UNITS if highest >= 3 * n), (1, ""))
            panel.set_title(plot, "left", title + words)
            for line, (_, colour, values) in zip(panel.curves(plot, len(curves)), curves, strict=True):
                line.setData(positions, values / unit, pen=pg.mkPen(themed(colour), width=1.2))
            plot.setRange(xRange=(positions[0], positions[-1]), yRange=(0, 1.06 * highest / unit or 1), padding=0)

    def paint(self, painter: QPainter, *_: Any) -> None:
        if not (self.content and self._shown):
            panel.draw_paragraph(painter, self.rect(), self.content.empty_message if self.content else "")
            return
        for key, place in self._keys():
            panel.draw_key(painter, place, key)
        height = self._caption_px()
        panel.draw_paragraph(
            painter, QRectF(8, self.height() - height, self.width() - 16, height), self.content.caption()
        )

    def table(self) -> Table:
        rows: Table = [["curve", "axis", "position", "value"]]
        for axis, positions, curves in self._shown:
            for name, _, values in curves:
                rows += [[name, axis, *pair] for pair in zip(positions.tolist(), values.tolist(), strict=True)]
        return rows


def figure_paths(folder: Path, beds: int) -> list[list[Path]]:
    return [[folder / (f"bed-{n + 1:03d}-{name}" if beds > 1 else name) for name in FIGURE_FILES] for n in range(beds)]


def write_figures(bed: BedReview, paths: list[Path], made_by: MadeBy) -> None:
    save_panel(MapsPanel, replace(overlay(bed), shows_cursor=False), paths[0], ExportSettings(), made_by)
    for path in paths[1:]:
        save_panel(ProfilesPanel, ProfilesContent(bed), path, ExportSettings(), made_by)
