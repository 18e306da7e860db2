"""Tables as spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from petgui.formats.source import Source, header_text
from petgui.model.errors import InputError

Table = list[list[Any]]  # the first row holds the headings

MAX_TABLE_BYTES = 2**25
_YES, _NO = ("1", "yes", "y", "true", "present", "positive"), ("0", "no", "n", "false", "absent", "negative")


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


@dataclass(frozen=True)
class Row:
    line: int
    cells: Mapping[str, str]  # of the columns that the table has

    def text(self, name: str) -> str:
        return unicodedata.normalize("NFKC", self.cells.get(name, ""))

    def label(self, name: str) -> str:
        if not self.text(name):
            raise InputError(f"line {self.line}: the {name} is empty")
        return self.text(name)

    def number(self, name: str) -> float:
        try:
            number = float(self.text(name).replace(",", ".").replace("−", "-"))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"line {self.line}: {name} should be a number, but is '{self.text(name)}'")
        return number

    def is_yes(self, name: str) -> bool:
        word = re.sub(r"[.,]0+$", "", self.text(name).lower())
        if word not in _YES + _NO:
            raise InputError(f"line {self.line}: {name} should be 1 or 0 (or yes or no), but is '{self.text(name)}'")
        return word in _YES


def table_lines(source: Source) -> list[str]:
    if source.size_bytes() > MAX_TABLE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_TABLE_BYTES // 2**20} MB for a table")
    return header_text(source.start(MAX_TABLE_BYTES)).splitlines(keepends=True)


def split_lines(lines: Sequence[str], separator: str) -> list[tuple[int, list[str]]]:
    """Those that hold anything, with their numbers."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise InputError(f"it is not a CSV table: {error}") from None


def read_rows(
    lines: Sequence[str], needed: Sequence[str], optional: Sequence[str] = (), aliases: Mapping[str, str] | None = None
) -> list[Row]:
    """The header is the first row that has every needed name, with whichever separator."""
    names = {_key(other): name for other, name in (aliases or {}).items()} | {_key(n): n for n in (*needed, *optional)}
    for separator in ",;\t|":
        rows = iter(split_lines(lines, separator))
        headers = ([names.get(_key(cell)) for cell in row] for _, row in rows)
        if header := next((header for header in headers if set(needed) <= set(header)), None):
            if twice := [name for name in header if name and header.count(name) > 1]:
                raise InputError(f"two of its columns both stand for {twice[0]}. Remove or rename one")
            body = [
                (line, row)
                for line, row in rows
                if [names.get(_key(cell)) for cell in row[:2]] != header[:2] or not any(header[:2])
            ]
            if long := [line for line, row in body if "".join(row[len(header) :])]:
                raise InputError(f"line {long[0]} has more values than the header has names")
            blank = dict.fromkeys(filter(None, header), "")
            return [
                Row(line, blank | {name: cell for name, cell in zip(header, row, strict=False) if name})
                for line, row in body
            ]
    raise InputError(f"it needs a header row with the columns {', '.join(needed)}. Save it as CSV in UTF-8")


def read_columns(source: Source, needed: Sequence[str], optional: Sequence[str] = ()) -> dict[str, list[float]]:
    """Of numbers."""
    rows = read_rows(table_lines(source), needed, optional)
    return {name: [row.number(name) for row in rows] for name in (rows[0].cells if rows else needed)}


def _csv_value(value: Any) -> Any:
    if isinstance(value, str):  # a spreadsheet would run these as formulas
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return (f"{value:.8g}" if math.isfinite(value) else "") if isinstance(value, float) else value


def as_csv(table: Table, delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([_csv_value(value) for value in row] for row in table)
    return text.getvalue()
