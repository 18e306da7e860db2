"""Scanners as TOML files: the built-in ones and the user's own."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from petgui.formats.source import Source, header_text, naming
from petgui.model.errors import InputError, SettingError
from petgui.model.scanner import Protocol, Scanner
from petgui.model.settings import as_text


def _parse(text: str) -> Scanner:
    try:
        return _checked(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"it is not a scanner file in TOML: {error}") from None


def _checked(table: dict[str, Any]) -> Scanner:
    try:
        scanner = TypeAdapter(Scanner).validate_python(table)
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


def description_of(scanner: Scanner) -> dict[str, str]:
    """The keys of its geometry that are not at their defaults, as a user would type them."""
    plain = {field.name: field.default for field in fields(Scanner)}
    return {
        key: as_text(value).replace(",", "")
        for key, value in asdict(scanner).items()
        if key not in ("name", "system_names", "usual") and value != plain[key]
    }


def inline(description: Mapping[str, str]) -> str:
    return ",".join(f"{key}={text}" for key, text in description.items())


def _parse_inline(text: str) -> Scanner:
    pairs = [
        (key.strip().lower(), value.strip()) for key, _, value in (part.partition("=") for part in text.split(","))
    ]
    table = {key: value.split() if key.endswith("_weights") else value for key, value in pairs}
    try:
        return _checked({"name": "described scanner"} | table)
    except InputError as error:
        raise SettingError("scanner", str(error)) from None


def find_scanner(name_or_file: str | Path) -> Scanner:
    """A built-in name, a scanner file, or the file's keys as KEY=VALUE,..."""
    if scanner := known_scanner([str(name_or_file)]):
        return scanner
    if not os.path.isfile(name_or_file):  # noqa: PTH113  (a description may be too long for a file's name)
        if "=" in str(name_or_file):
            return _parse_inline(str(name_or_file))
        raise SettingError("scanner", f"'{name_or_file}' is neither a file nor one of {', '.join(built_in_scanners())}")
    source = Source(Path(name_or_file))
    with naming(source.name):
        return _parse(header_text(source.start(2**20)))
