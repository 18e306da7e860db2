"""The figures of sweeps and reader studies by name, and the folder of the paper's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from petgui.figures import detectability as drawn
from petgui.figures.charts import ChartsPanel
from petgui.figures.export import save_panel
from petgui.figures.gallery import GalleryPanel
from petgui.figures.observer_tables import (
    PAPER_ITERATION,
    analysis_tables,
    model_table,
    sweep_tables,
    training_table,
)
from petgui.figures.panel import Panel
from petgui.figures.settings import ExportSettings
from petgui.figures.table_text import TEXT_TYPES, write_tables
from petgui.figures.tables import ResultTable
from petgui.figures.tables_panel import TablesPanel
from petgui.model.progress import Progress
from petgui.observers.analysis import Analysis, AnalysisSettings, analyse
from petgui.study.provenance import of_sweep
from petgui.study.reader_study import ReaderStudy
from petgui.study.scoring import SweepResult

type Drawing[Source] = tuple[type[Panel[Any]], Callable[[Source], Any]]


def _analysed(readers: ReaderStudy) -> Analysis:
    return analyse(readers.collected().ratings, AnalysisSettings())


def _reader_tables(readers: ReaderStudy) -> list[ResultTable]:
    return [*analysis_tables(analysis := _analysed(readers)), model_table(readers, analysis), training_table(readers)]


SWEEP_FIGURES: dict[str, Drawing[SweepResult]] = {
    "lesions": (GalleryPanel, lambda result: drawn.projections(result.sweep)),
    "cases": (GalleryPanel, drawn.examples),
    "radius": (ChartsPanel, drawn.by_radius),
    "filters": (ChartsPanel, drawn.by_filter),
    "iterations": (ChartsPanel, drawn.by_iteration),
    "heat-map": (GalleryPanel, drawn.heat_map),
    "lroc": (ChartsPanel, drawn.curves),
    "sweep-tables": (TablesPanel, sweep_tables),
}
READER_FIGURES: dict[str, Drawing[ReaderStudy]] = {
    "readers-radius": (ChartsPanel, lambda readers: drawn.readers_by_radius(readers, readers.collected())),
    "readers-and-model": (ChartsPanel, lambda readers: drawn.readers_and_model(readers, _analysed(readers))),
    "readers-lroc": (ChartsPanel, lambda readers: drawn.readers_curves(_analysed(readers))),
    "readers-tables": (TablesPanel, _reader_tables),
}
_NUMBERS = {"lesions": 3, "cases": 5, "radius": 6, "filters": 7, "iterations": 8}


def write_paper(result: SweepResult, tables: list[ResultTable], folder: Path, progress: Progress) -> None:
    """Its Figs. 5 and 6 are at six iterations."""
    at = result.sweep.record.iterations.index(PAPER_ITERATION)
    points = [result.best(scheme, at) for scheme in range(len(result.titles))]
    progress.start("Drawing the figures", len(SWEEP_FIGURES) - 1)
    for name, (kind, content_of) in SWEEP_FIGURES.items():
        if kind is not TablesPanel:
            content = content_of(result, points) if name in ("cases", "radius") else content_of(result)  # type: ignore[call-arg]
            for ending in (".png", ".pdf"):
                stem = f"fig-{_NUMBERS[name]}" if name in _NUMBERS else name
                save_panel(
                    kind, content, folder / f"{stem}{ending}", ExportSettings(width_mm=180), of_sweep(result.sweep)
                )
            progress.advance()
    for table in tables:
        for ending in (".csv", ".tex"):
            write_tables([table], folder / f"{table.key}{ending}")
    for ending in TEXT_TYPES:
        write_tables(tables, folder / f"tables{ending}")
