"""Figures, and the self-test."""

from collections.abc import Sequence
from pathlib import Path

from petgui.api.files import (
    PathLike,
    open_study,
)
from petgui.compute.workers import Workers
from petgui.figures.settings import FigureSettings
from petgui.figures.table_text import TEXT_TYPES, write_tables
from petgui.figures.tables import ResultTable
from petgui.formats.writing import check_ending, check_outputs
from petgui.model.progress import Progress
from petgui.study.folder import Study


def figure_names(study: PathLike | Study) -> list[str]:
    from petgui.figures.catalogue import names_for

    return names_for(open_study(study))


def figure(
    study: PathLike | Study,
    name: str,
    output: PathLike,
    settings: FigureSettings | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Draws a figure to PNG, SVG or PDF, or writes its numbers as CSV. It needs no display."""
    from petgui.figures.catalogue import save_figure

    save_figure(open_study(study), name, Path(output), settings or FigureSettings(), overwrite)
    return Path(output)


def self_test(threads: int | None = None, progress: Progress | None = None) -> dict[str, bool]:
    """Simulates, writes, loads, bootstraps, reconstructs and draws. Says of each check whether it passed."""
    from petgui.figures.self_test import check_computing, check_drawing
    from petgui.study.warmup import ensure_compiled

    ensure_compiled(progress := progress or Progress())
    with Workers(progress, threads) as workers:
        return check_computing(workers) | check_drawing()


def save_tables(
    tables: Sequence[ResultTable], output: PathLike, *, sources: Sequence[PathLike] = (), overwrite: bool = False
) -> Path:
    """To .csv, .tex or .html, and never over one of `sources`."""
    check_ending(Path(output), TEXT_TYPES)
    check_outputs([Path(output)], map(Path, sources), overwrite)
    write_tables(tables, Path(output))
    return Path(output)
