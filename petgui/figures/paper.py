"""Figs. 2 to 9 and Tables I to VII of Lartizien et al. (2010), from a reproduction of its study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from petgui.figures.beside_reference import CovariancesPanel, PdfsPanel, noise_beside_reference
from petgui.figures.convergence import convergence
from petgui.figures.export import save_panel
from petgui.figures.maps import MapsPanel
from petgui.figures.panel import Panel
from petgui.figures.settings import ExportSettings
from petgui.figures.table_text import TEXT_TYPES, write_tables
from petgui.figures.tables import tables_of
from petgui.model.progress import Progress
from petgui.study.comparison import Comparison
from petgui.study.provenance import of_runs
from petgui.study.reproduction import HOTTEST_ROD, landmarks_mm
from petgui.study.view import View

FIGURE_NUMBERS = range(2, 10)
PANELS: Sequence[type[Panel[Any]]] = (PdfsPanel, MapsPanel, MapsPanel, CovariancesPanel)


def panel_of(figure_number: int) -> type[Panel[Any]]:
    return PANELS[figure_number // 2 - 1]


def content_of(figure_number: int, comparisons: Sequence[Comparison]) -> Any:
    """Even figures are of FBP3D, and odd ones of OSEM2D."""
    comparison, places = comparisons[figure_number % 2], landmarks_mm()
    if panel_of(figure_number) is MapsPanel:
        return convergence(comparison, "mean" if figure_number < 6 else "variance", places[HOTTEST_ROD], View())
    return noise_beside_reference(comparison, places[HOTTEST_ROD if figure_number < 4 else "Background"])


def write_paper(
    comparisons: Sequence[Comparison], edge: Sequence[Comparison], folder: Path, progress: Progress
) -> None:
    """`edge` has the same runs at the rod's edge."""
    progress.start("Drawing the figures", len(FIGURE_NUMBERS))
    for number in FIGURE_NUMBERS:
        content, made_by = content_of(number, comparisons), of_runs(each.run for each in comparisons[number % 2].runs)
        for ending in (".png", ".pdf"):
            save_panel(
                panel_of(number), content, folder / f"fig-{number}{ending}", ExportSettings(width_mm=180), made_by
            )
        progress.advance()
    for table in tables_of(comparisons):
        for ending in (".csv", ".tex"):
            write_tables([table], folder / f"{table.key}{ending}")
    for ending in TEXT_TYPES:
        write_tables(tables_of(comparisons), folder / f"tables{ending}")
        write_tables(tables_of(edge), folder / f"tables-rod-edge{ending}")
