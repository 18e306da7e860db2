"""The figures of a study by name, for commands and scripts."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from petgui.compute.workers import Workers
from petgui.figures.export import check_file_type, save_panel
from petgui.figures.layers import Layer, View, cursor_for, run_layer
from petgui.figures.maps import MapsContent, MapsPanel
from petgui.figures.noise import CovariancePanel, NoiseContent, PdfPanel, noise_at
from petgui.figures.panel import Panel
from petgui.figures.raw import AxialCountsPanel, CountRatePanel, RawContent, SinogramPanel
from petgui.figures.settings import FigureSettings
from petgui.formats.writing import check_outputs
from petgui.model.errors import InputError, SettingError
from petgui.model.progress import Progress
from petgui.study.example import example_study, run_example
from petgui.study.folder import Study
from petgui.study.inputs import reopen
from petgui.study.overview import overview
from petgui.study.run import MAPS, Run


@dataclass(frozen=True)
class Request:
    study: Study
    runs: list[Run]
    view: View

    def layers(self) -> tuple[Layer, ...]:
        return tuple(map(run_layer, self.runs))


@dataclass(frozen=True)
class Figure:
    panel: type[Panel[Any]]
    content: Callable[[Request], Any]
    is_offered: Callable[[Study], bool] = lambda study: bool(study.runs())


def _maps(*names: str) -> Callable[[Request], MapsContent]:
    def content(request: Request) -> MapsContent:
        view = request.view.model_copy(update={"maps": names or request.view.maps})
        return MapsContent(request.layers(), view, "This study has no runs yet.", shows_cursor=False)

    return content


def _noise(request: Request) -> NoiseContent:
    layers = request.layers()
    content = noise_at(layers, cursor_for(layers, request.view))
    if not content.voxels:
        raise InputError("No replicates were kept at this position. Choose another (--at), within the kept slices")
    return content


def _raw(request: Request) -> RawContent:
    (scan,) = reopen(request.runs[0].record.inputs[:1])
    return RawContent(overview(scan, Progress()), colour_map=request.view.colour_map)


FIGURES = {
    "maps": Figure(MapsPanel, _maps(), lambda study: True),
    **{name: Figure(MapsPanel, _maps(name)) for name in MAPS},
    "pdf": Figure(PdfPanel, _noise),
    "covariance": Figure(CovariancePanel, _noise),
    "sinogram": Figure(SinogramPanel, _raw),
    "count-rate": Figure(CountRatePanel, _raw),
    "axial-counts": Figure(AxialCountsPanel, _raw),
}


def names_for(study: Study) -> list[str]:
    return [name for name, figure in FIGURES.items() if figure.is_offered(study)]


def save_figure(study: Study, name: str, path: Path, settings: FigureSettings, overwrite: bool) -> None:
    """What the settings leave open is as the window last showed it."""
    if name not in (names := names_for(study)):
        raise InputError(f"The study {study.name} has no figure named '{name}'. Its figures are: {', '.join(names)}")
    check_file_type(path)
    check_outputs([path], [], overwrite)
    runs, view = study.runs() if settings.runs is None else list(map(study.run, settings.runs)), View.saved_in(study)
    if settings.at:
        if not any(run.record.grid.contains(settings.at) for run in runs):
            raise SettingError("at", "this position lies outside the images")
        view = view.model_copy(update={"cursor_mm": settings.at, "centre_mm": None})
    figure = FIGURES[name]
    save_panel(figure.panel, figure.content(Request(study, runs, view)), path, settings)


def draw_example(progress: Progress) -> list[Path]:
    study = example_study()
    with Workers(progress) as workers:
        run_example(study, workers)
    paths = [
        study.folder.with_name("figures") / f"{name}.png"
        for name in ("maps", "pdf", "covariance", "sinogram", "count-rate")
    ]
    for path in paths:
        save_figure(study, path.stem, path, FigureSettings(), overwrite=True)
    return paths
