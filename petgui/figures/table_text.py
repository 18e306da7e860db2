"""Tables as CSV, HTML, LaTeX and plain text. In each, users' text stays text. This module is free of Qt."""

import html
from collections.abc import Callable, Sequence
from pathlib import Path

from petgui.figures.colours import INK, MARKED, MUTED
from petgui.figures.tables import Cell, ResultTable
from petgui.formats.table import Table, as_csv
from petgui.formats.writing import write_text

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", "−": "$-$", "∞": r"$\infty$", "′": "$'$", "×": r"$\times$"}
)


def as_rows(tables: Sequence[ResultTable]) -> Table:
    """Unrounded. Several tables each get their title above them, and an empty row below."""
    rows: Table = []
    for table in tables:
        has_sd = [any(row[n].sd is not None for row in table.rows) for n in range(len(table.headings))]
        headings = [
            each for name, more in zip(table.headings, has_sd, strict=True) for each in [name, f"{name} SD"][: 1 + more]
        ]
        body = [
            [
                each
                for cell, more in zip(row, has_sd, strict=True)
                for each in [cell.text if cell.value is None else cell.value, cell.sd][: 1 + more]
            ]
            for row in table.rows
        ]
        rows += [[table.title], headings, *body, []] if len(tables) > 1 else [headings, *body]
    return rows


Tone = Callable[[str], str]  # `themed` for what is drawn. Files and the clipboard are for white paper


def _html_cell(cell: Cell, tag: str, is_first: bool, rule: str, tone: Tone) -> str:
    # Excel reads this format as "text", and so runs no label as a formula.
    style = rule + ("mso-number-format:'\\@';" if cell.value is None else "")
    style += f"font-weight:bold;background-color:{tone(MARKED)};" if cell.is_marked else "font-weight:normal;"
    align = "left" if is_first else "right"
    return f'<{tag} align="{align}" style="white-space:nowrap;padding:3px 9px;{style}">{html.escape(cell.text)}</{tag}>'


def html_grid(table: ResultTable, tone: Tone = str) -> str:
    top, bottom = (f"border-{side}:1px solid {tone(INK)};" for side in ("top", "bottom"))
    rows = [("th", list(map(Cell, table.headings)), top + bottom)]
    rows += [("td", list(row), bottom * (row is table.rows[-1])) for row in table.rows]
    lines = [
        f"<tr>{''.join(_html_cell(cell, tag, not column, rule, tone) for column, cell in enumerate(cells))}</tr>"
        for tag, cells, rule in rows
    ]
    return '<table cellspacing="0" style="border-collapse:collapse">\n' + "\n".join(lines) + "\n</table>"


def as_html(tables: Sequence[ResultTable], tone: Tone = str) -> str:
    parts = [
        f'<p style="margin-bottom:4px"><b>{html.escape(table.title)}</b>'
        f"{'<br>' * bool(table.meaning)}{html.escape(table.meaning)}</p>\n"
        f'{html_grid(table, tone)}\n<p style="margin-top:4px;margin-bottom:16px;color:{tone(MUTED)}">'
        f"<small>{html.escape(table.footnote)}</small></p>"
        for table in tables
    ]
    return '<html><head><meta charset="utf-8"></head><body>\n' + "\n".join(parts) + "\n</body></html>\n"


def _latex_cell(cell: Cell) -> str:
    text = cell.text.translate(_LATEX)
    text = text if cell.value is None else text.replace("-", "$-$")
    return f"\\textbf{{{text}}}" if cell.is_marked else text


def as_latex(tables: Sequence[ResultTable]) -> str:
    """It needs no package. LaTeX numbers the tables itself."""
    lines = []
    for table in tables:
        title = table.title.split(". ", 1)[1] if table.key.startswith("table") else table.title
        heading, *body = (
            " & ".join(map(_latex_cell, row)) + r" \\" for row in [map(Cell, table.headings), *table.rows]
        )
        lines += [
            r"\begin{table}",
            r"\centering",
            f"\\caption{{{f'{title}. {table.footnote}'.translate(_LATEX)}}}",
            f"\\begin{{tabular}}{{l{'r' * (len(table.headings) - 1)}}}",
            *(r"\hline", heading, r"\hline", *body, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    return "\n".join(lines)


def as_plain_text(tables: Sequence[ResultTable]) -> str:
    lines = []
    for table in tables:
        rows = [
            [f"{cell.text}{'*' if cell.is_marked else ' '}" for cell in row]
            for row in [map(Cell, table.headings), *table.rows]
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        grid = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]).rstrip()
            for row in rows
        ]
        lines += [table.title, table.meaning, *(f"  {line}" for line in grid), table.footnote.replace("Bold:", "*"), ""]
    return "\n".join(lines)


TEXT_TYPES: dict[str, tuple[str, Callable[[Sequence[ResultTable]], str]]] = {
    ".csv": ("CSV numbers", lambda tables: as_csv(as_rows(tables))),
    ".tex": ("LaTeX", as_latex),
    ".html": ("HTML, which Word opens", as_html),
}


def write_tables(tables: Sequence[ResultTable], path: Path) -> None:
    write_text(path, TEXT_TYPES[path.suffix.lower()][1](tables))
