"""The figures of a study by name, for commands and scripts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from petgui.compute.workers import Workers
from petgui.figures import paper
from petgui.figures.beside_reference import NOT_KEPT, BesideContent, CovariancesPanel, PdfsPanel, noise_beside_reference
from petgui.figures.convergence import ConvergenceContent, convergence
from petgui.figures.export import file_types, save_panel
from petgui.figures.layers import Layer, cursor_for, of_one_group, run_layer
from petgui.figures.maps import MapsPanel
from petgui.figures.maps_content import MapsContent
from petgui.figures.noise import CovariancePanel, NoiseContent, PdfPanel, noise_at
from petgui.figures.observer_catalogue import READER_FIGURES, SWEEP_FIGURES
from petgui.figures.panel import Panel
from petgui.figures.raw import AxialCountsPanel, CountRatePanel, RawContent, SinogramPanel
from petgui.figures.settings import FigureSettings
from petgui.figures.tables import tables_of
from petgui.figures.tables_panel import TablesPanel
from petgui.formats.writing import check_ending, check_outputs
from petgui.model.errors import InputError, SettingError
from petgui.model.progress import Progress
from petgui.model.volume import Position
from petgui.study import provenance
from petgui.study.comparison import Comparison
from petgui.study.comparison_settings import compare_as_viewed
from petgui.study.example import example_study, run_example
from petgui.study.folder import Study
from petgui.study.inputs import reopen
from petgui.study.overview import overview
from petgui.study.provenance import MadeBy
from petgui.study.reader_study import ReaderStudy
from petgui.study.reproduction import is_reproduction, paper_comparisons
from petgui.study.run import MAPS, Run
from petgui.study.scoring import SweepResult, finished_result
from petgui.study.sweep import Sweep
from petgui.study.view import View, saved_regions


@dataclass(frozen=True)
class Request:
    study: Study
    runs: list[Run]
    view: View
    are_named: bool  # runs that the user names are drawn together, whatever their groups
    item: str | None = None

    def layers(self) -> tuple[Layer, ...]:
        layers = tuple(map(run_layer, self.runs))
        if self.are_named:
            return tuple(replace(layer, label=run.label) for layer, run in zip(layers, self.runs, strict=True))
        return of_one_group(layers, self.view)

    def comparisons(self) -> list[Comparison]:
        region = self.view.region_among(saved_regions(self.study))
        found, problems = compare_as_viewed([run.maps() for run in self.runs], self.view, region)
        if problems or not found:
            raise InputError([*problems, "This needs at least two runs with replicates, of one group"][0])
        return found

    def shown_comparison(self) -> tuple[Comparison, Position]:
        found = self.comparisons()
        group = self.view.group_among([each.runs[0].record for each in found])
        shown = next(each for each in found if each.runs[0].record.role.group == group)
        return shown, cursor_for([run_layer(shown.runs[0].run)], self.view)


@dataclass(frozen=True)
class Figure:
    panel: type[Panel[Any]]
    content: Callable[[Request], Any]
    is_offered: Callable[[Study], bool] = lambda study: bool(study.runs())
    made_by: Callable[[Request], MadeBy] = lambda request: provenance.of_runs(request.runs)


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
    if not (inputs := [each for run in request.runs for each in run.record.inputs]):
        raise InputError("These runs were imported, and have no raw data to draw")
    (scan,) = reopen(inputs[:1])
    return RawContent(overview(scan, Progress()), colour_map=request.view.colour_map)


def _beside(request: Request) -> BesideContent:
    content = noise_beside_reference(*request.shown_comparison())
    if not content.voxels:
        raise InputError(f"{NOT_KEPT.partition('.')[0]}. Choose another position (--at), within the kept slices")
    return content


def _convergence(statistic: str, request: Request) -> ConvergenceContent:
    comparison, position_mm = request.shown_comparison()
    return convergence(comparison, statistic, position_mm, request.view)


def _of_the_paper(number: int, request: Request) -> Any:
    return paper.content_of(number, paper_comparisons(request.study))


def _has_raw_data(study: Study) -> bool:
    return any(run.record.inputs for run in study.runs())


def _is_comparable(study: Study) -> bool:
    """Some group has several runs, and no group has two grids."""
    records = [run.record for run in study.runs()]
    grids = {record.role.group: record.grid for record in records}
    return len(grids) < len(records) and all(record.grid.matches(grids[record.role.group]) for record in records)


def _of_sweep(content: Callable[[SweepResult], Any], request: Request) -> Any:
    return content(finished_result(Sweep.named(request.study, request.item)))


def _of_readers(content: Callable[[ReaderStudy], Any], request: Request) -> Any:
    return content(ReaderStudy.named(request.study, request.item))


def _has_finished_reader(study: Study) -> bool:
    booklets = [booklet for readers in ReaderStudy.all_in(study)[-1:] for booklet in readers.booklets()]
    return any(len(booklet.answers()) == len(booklet.contents.pages) for booklet in booklets)


FIGURES = {
    "maps": Figure(MapsPanel, _maps(), lambda study: True),
    **{name: Figure(MapsPanel, _maps(name)) for name in MAPS},
    "pdf": Figure(PdfPanel, _noise),
    "covariance": Figure(CovariancePanel, _noise),
    "sinogram": Figure(SinogramPanel, _raw, _has_raw_data),
    "count-rate": Figure(CountRatePanel, _raw, _has_raw_data),
    "axial-counts": Figure(AxialCountsPanel, _raw, _has_raw_data),
    "tables": Figure(TablesPanel, lambda request: tables_of(request.comparisons()), _is_comparable),
    "pdfs": Figure(PdfsPanel, _beside, _is_comparable),
    "covariances": Figure(CovariancesPanel, _beside, _is_comparable),
    **{
        f"{name}-convergence": Figure(MapsPanel, partial(_convergence, name), _is_comparable)
        for name in ("mean", "variance")
    },
    **{f"fig-{n}": Figure(paper.panel_of(n), partial(_of_the_paper, n), is_reproduction) for n in paper.FIGURE_NUMBERS},
    **{
        name: Figure(
            kind,
            partial(_of_sweep, content),
            lambda study: bool(Sweep.all_in(study)),
            lambda request: provenance.of_sweep(Sweep.named(request.study, request.item)),
        )
        for name, (kind, content) in SWEEP_FIGURES.items()
    },
    **{
        name: Figure(
            kind,
            partial(_of_readers, content),
            _has_finished_reader,
            lambda request: provenance.of_readers(ReaderStudy.named(request.study, request.item)),
        )
        for name, (kind, content) in READER_FIGURES.items()
    },
}


def names_for(study: Study) -> list[str]:
    return [name for name, figure in FIGURES.items() if figure.is_offered(study)]


def save_figure(study: Study, name: str, path: Path, settings: FigureSettings, overwrite: bool) -> None:
    """What the settings leave open is as the window last showed it."""
    if name not in FIGURES or not (FIGURES[name].is_offered(study) or settings.runs or settings.item):
        names = ", ".join(names_for(study))
        raise InputError(f"The study {study.name} has no figure named '{name}'. Its figures are: {names}")
    check_ending(path, file_types(FIGURES[name].panel))
    check_outputs([path], [], overwrite)
    runs, view = study.runs() if settings.runs is None else list(map(study.run, settings.runs)), View.saved_in(study)
    if settings.at:
        if not any(run.record.grid.contains(settings.at) for run in runs):
            raise SettingError("at", "this position lies outside the images")
        view = view.model_copy(update={"cursor_mm": settings.at, "centre_mm": None})
    if settings.group:
        if settings.group not in (groups := dict.fromkeys(filter(None, (run.record.role.group for run in runs)))):
            raise SettingError("group", f"the study's groups are: {', '.join(groups) or 'none'}")
        view = view.model_copy(update={"group": settings.group})
    figure, request = FIGURES[name], Request(study, runs, view, settings.runs is not None, settings.item)
    save_panel(figure.panel, figure.content(request), path, settings, {"name": name} | figure.made_by(request))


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
