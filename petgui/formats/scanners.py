"""Scanners as TOML files: the built-in ones and the user's own."""

import tomllib
from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from importlib import resources
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from petgui.formats.source import Source, naming
from petgui.model.errors import InputError, SettingError
from petgui.model.scanner import Protocol, Scanner


def _parse(text: str) -> Scanner:
    try:
        table = tomllib.loads(text)
        scanner = TypeAdapter(Scanner).validate_python(table)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"it is not a scanner file in TOML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(": ".join([*map(str, first["loc"]), cause])) from None
    # A misspelt optional key would otherwise give a wrong geometry in silence.
    for keys, kind in [(table, Scanner), (table.get("usual", {}), Protocol)]:
        if unknown := keys.keys() - {field.name for field in fields(kind)}:
            raise InputError(f"'{min(unknown)}' is not a key of a scanner file")
    return scanner


@cache
def built_in_scanners() -> dict[str, Scanner]:
    files = sorted((resources.files("petgui.resources") / "scanners").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): _parse(file.read_text("utf-8")) for file in files}


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def known_scanner(names: Iterable[str]) -> Scanner | None:
    wanted = set(map(_letters, names))
    for key, scanner in built_in_scanners().items():
        if wanted & set(map(_letters, [key, scanner.name, *scanner.system_names])):
            return scanner
    return None


def find_scanner(name_or_file: str | Path) -> Scanner:
    if scanner := known_scanner([str(name_or_file)]):
        return scanner
    if not Path(name_or_file).is_file():
        raise SettingError("scanner", f"'{name_or_file}' is neither a file nor one of {', '.join(built_in_scanners())}")
    source = Source(Path(name_or_file))
    with naming(source.name):
        return _parse(source.start(2**20).decode("utf-8-sig", "replace"))
