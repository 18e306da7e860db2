"""One A4 page: the answer, its pictures and numbers, a methods paragraph, and the settings and versions."""

import html
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QBuffer, QIODevice, QMarginsF, QRectF
from PySide6.QtGui import QPageSize, QPainter, QPdfWriter

from petgui import NOT_A_DEVICE, __version__
from petgui.figures import detectability
from petgui.figures.charts import Charts, ChartsPanel
from petgui.figures.clinical import pictured
from petgui.figures.clinical_text import Said, said
from petgui.figures.colours import MUTED
from petgui.figures.export import laid_out, paint_into
from petgui.figures.gallery import Gallery, GalleryPanel
from petgui.figures.layers import of_one_group, run_layer
from petgui.figures.maps import MapsPanel
from petgui.figures.maps_content import MapsContent
from petgui.figures.observer_tables import observer_words, sweep_tables
from petgui.figures.panel import Panel
from petgui.figures.table_text import as_html
from petgui.figures.tables import Cell, ResultTable, number_cell
from petgui.figures.tables_panel import HtmlPanel
from petgui.formats.writing import replacing
from petgui.model.errors import InputError
from petgui.study.folder import Study
from petgui.study.results import Answer, Result
from petgui.study.scoring import SweepResult, finished_result
from petgui.study.sweep import Sweep
from petgui.study.view import View

RUNS = "maps"
_MARGIN_MM, _WIDTH_PX, _GAP_PX, _TALLEST_PX, _MOST_ROWS = 15, 760, 8, 360, 25
_PANELS: dict[type, type[Panel[Any]]] = {
    str: HtmlPanel,
    Gallery: GalleryPanel,
    Charts: ChartsPanel,
    MapsContent: MapsPanel,
}


@dataclass(frozen=True, eq=False)
class Report:
    words: Said
    rows: Sequence[Sequence[tuple[Any, float]]]  # contents side by side, with their shares of the width
    versions: Mapping[str, str]


def _shortened(table: ResultTable) -> ResultTable:
    more = f"{len(table.rows) - _MOST_ROWS} more rows are in the CSV. " * (len(table.rows) > _MOST_ROWS)
    return replace(table, rows=table.rows[:_MOST_ROWS], footnote=more + table.footnote)


def _texts(report: Report) -> tuple[str, str]:
    """Above and below the pictures."""
    words, escape = report.words, html.escape
    above = f'<p style="font-size:22px;font-weight:600;margin-bottom:6px">{escape(words.title)}</p>'
    above += "".join(
        f'<p style="font-size:14px;margin:2px 0">{escape(line)}</p>' for line in words.headlines[:_MOST_ROWS]
    )
    sections = {
        "Notes": " ".join(words.notes[:_MOST_ROWS]),
        "Methods": words.methods,
        "Settings": "; ".join(f"{name}: {value}" for name, value in words.facts.items()),
    }
    below = as_html(list(map(_shortened, words.tables))).removesuffix("</body></html>\n")
    below += "".join(
        f'<p style="margin:5px 0"><b>{name}.</b> {escape(text)}</p>' for name, text in sections.items() if text
    )
    made_by = ", ".join(f"{name} {number}" for name, number in report.versions.items())
    return above, below + f'<p style="color:{MUTED}"><small>{NOT_A_DEVICE} Made with {escape(made_by)}.</small></p>'


def as_pdf(report: Report) -> bytes:
    """What is too long for the page is drawn smaller."""
    above, below = _texts(report)
    buffer, top, placed = QBuffer(), 0.0, []
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    with ExitStack() as stack:
        for row in [[(above, 1.0)], *report.rows, [(below, 1.0)]]:
            left, bottom = _WIDTH_PX * max(1 - sum(share for _, share in row), 0) / 2, top
            for content, share in row:
                kind, width_px = (
                    next(_PANELS[each] for each in type(content).mro() if each in _PANELS),
                    round(share * _WIDTH_PX),
                )
                canvas = stack.enter_context(
                    laid_out(kind, content, width_px, None if kind is HtmlPanel else _TALLEST_PX)
                )
                placed.append((canvas, QRectF(left, top, width_px, canvas.height())))
                left, bottom = left + width_px, max(bottom, top + canvas.height())
            top = bottom + _GAP_PX
        pdf = QPdfWriter(buffer)
        pdf.setResolution(placed[0][0].logicalDpiX())
        pdf.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
        pdf.setPageMargins(QMarginsF(*[_MARGIN_MM] * 4), pdf.pageLayout().Unit.Millimeter)
        pdf.setTitle(report.words.title)
        pdf.setCreator(f"petgui {__version__}")
        scale = min(pdf.width() / _WIDTH_PX, pdf.height() / top)
        with QPainter(pdf) as painter:
            for canvas, place in placed:
                paint_into(canvas, painter, QRectF(place.topLeft() * scale, place.size() * scale))
    return bytes(buffer.data().data())


def write_report(report: Report, path: Path) -> None:
    content = as_pdf(report)
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def of_answer(answer: Answer, versions: Mapping[str, str]) -> Report:
    return Report(said(answer), pictured(answer), versions)


def _of_sweep(result: SweepResult) -> Report:
    record, (best, *tables) = result.sweep.record, sweep_tables(result)
    methods = (
        f"Lesion detectability was measured with petgui {__version__} by a model observer: {observer_words(result)}"
    )
    facts = {name.capitalize(): str(record.settings[name]) for name in ("subsets", "seed") if name in record.settings}
    words = Said(
        f"Lesion detectability: {record.label}", [best.meaning], [best, *tables[:1]], methods, facts, result.notes
    )
    return Report(words, [[(detectability.heat_map(result), 1.0)]], record.versions)


def _of_runs(study: Study) -> Report:
    view = View.saved_in(study)
    layers = of_one_group(list(map(run_layer, study.runs())), view)
    records = [layer.source.record for layer in layers if layer.source]
    rows = [
        [
            Cell(layer.label),
            Cell(str(record.settings["resample"]).upper()),
            number_cell(record.scans, 0),
            number_cell(layer.replicates, 0),
            Cell(record.protocol.get("Reconstruction", str(record.settings["method"]))),
            Cell(str(record.settings.get("seed", ""))),
        ]
        for layer, record in zip(layers, records, strict=True)
    ]
    table = ResultTable("runs", "Runs", "", ["", "Resampling", "Scans", "Replicates", "Reconstruction", "Seed"], rows)
    methods = f"Mean and variance maps were taken voxel by voxel over each run's replicates, with petgui {__version__}."
    notes = list(dict.fromkeys(note for record in records for note in record.notes))
    words = Said("Noise maps", [], [table], methods, {**records[0].protocol, "Grid": records[0].grid.describe()}, notes)
    return Report(words, [[(MapsContent(layers, view, shows_cursor=False), 1.0)]], records[0].versions)


def report_names(study: Study) -> list[str]:
    """The last is the one that is made by default."""
    return [RUNS] * bool(study.run_folders()) + [each.label for kind in (Sweep, Result) for each in kind.all_in(study)]


def report_of(study: Study, name: str | None) -> Report:
    names = report_names(study)
    name = "".join(names[-1:]) if name is None else name
    if name not in names:
        raise InputError(
            f"The study {study.name} has no report" + f" named '{name}'. It has: {', '.join(names)}" * bool(names)
        )
    if result := Result.find(study, name):
        return of_answer(result.record.answer, result.record.versions)
    if not (sweep := Sweep.find(study, name)):
        return _of_runs(study)
    return _of_sweep(finished_result(sweep))
