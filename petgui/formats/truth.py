"""A truth table: where lesions lie and, if it names files, which scans or images hold them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from petgui.formats.source import Source, naming
from petgui.formats.table import Row, Table, read_rows, table_lines
from petgui.model.errors import InputError, SettingError
from petgui.model.lesion import Lesion

POSITION = ("x_mm", "y_mm", "z_mm")
_OPTIONAL = ("file", "set", "diameter_mm", "contrast", "level", "scheme", "iteration")
_ALIASES = {
    "x": "x_mm",
    "y": "y_mm",
    "z": "z_mm",
    "diameter": "diameter_mm",
    "image": "file",
    "scan": "file",
    "day": "set",
}


@dataclass(frozen=True)
class ListedFile:
    path: Path
    group: str | None  # None if it has no lesions
    level: int | None
    scheme: str
    iteration: int  # 0 if none is given


@dataclass(frozen=True)
class Truth:
    lesions: list[Lesion]
    files: list[ListedFile]


def _lesion(row: Row) -> Lesion | None:
    if not any(map(row.text, POSITION)):
        return None
    sizes: dict[str, Any] = {name: row.number(name) for name in ("diameter_mm", "contrast") if row.text(name)}
    try:
        return Lesion(centre_mm=tuple(map(row.number, POSITION)), **sizes)
    except SettingError as error:
        raise InputError(f"line {row.line}: {error}") from None


def _whole(row: Row, name: str) -> int | None:
    if row.text(name) and not (row.number(name).is_integer() and 0 <= row.number(name) < 10**6):
        raise InputError(f"line {row.line}: {name} should be a whole number, but is '{row.text(name)}'")
    return int(row.number(name)) if row.text(name) else None


def _truth(rows: list[Row], folder: Path) -> Truth:
    spellings: dict[str, str] = {}

    def name(row: Row, column: str) -> str:
        return spellings.setdefault(column + row.text(column).casefold(), row.text(column))

    by_file: dict[str, list[Row]] = {}
    for row in rows:
        by_file.setdefault(row.cells.get("file", ""), []).append(row)
    sets: dict[str, dict[Lesion, None]] = {}
    for row in by_file.pop("", []):
        if not (lesion := _lesion(row)) or (by_file and not row.text("set")):
            raise InputError(f"line {row.line} names no file, so it needs a position{' and a set' * bool(by_file)}")
        sets.setdefault(name(row, "set") or "1", {})[lesion] = None
    files, unnamed = [], dict[frozenset[Lesion], str]()
    for file, own in by_file.items():
        facts = {(name(row, "set"), _whole(row, "level"), name(row, "scheme"), _whole(row, "iteration")) for row in own}
        if len(facts) > 1:
            raise InputError(
                f"the rows of {file}, from line {own[0].line}, disagree on its set, level, scheme or iteration"
            )
        (group, level, scheme, iteration), lesions = facts.pop(), list(filter(None, map(_lesion, own)))
        if lesions:  # files with the same lesions are of one set
            group = group or unnamed.setdefault(frozenset(lesions), f"Set {len(unnamed) + 1}")
            sets.setdefault(group, {}).update(dict.fromkeys(lesions))
        files.append(
            ListedFile(folder / file.replace("\\", "/"), group or None, level, scheme or "Imported", iteration or 0)
        )
    if empty := [file for file in files if file.group and file.group not in sets]:
        raise InputError(
            f"no lesion is given for the set '{empty[0].group}'. Leave the set empty for a lesion-free scan"
        )
    if files and (unused := sets.keys() - {file.group for file in files}):
        raise InputError(f"no file is given for the set '{min(unused)}'")
    if not sets:
        raise InputError("it lists no lesion")
    return Truth([each.model_copy(update={"group": group}) for group, own in sets.items() for each in own], files)


def read_truth(path: Path) -> Truth:
    """Files are found beside the table."""
    with naming(path.name):
        return _truth(read_rows(table_lines(Source(path)), POSITION, _OPTIONAL, _ALIASES), path.parent)


def truth_rows(lesions: Sequence[Lesion]) -> Table:
    body = [[each.group, *each.centre_mm, each.diameter_mm, each.contrast] for each in lesions]
    return [["set", *POSITION, "diameter_mm", "contrast"], *body]
