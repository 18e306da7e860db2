"""Asks for files and folders, starting where the user last was."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from petgui.study import local


def _last_folder() -> Path:
    return Path(local.recall("folder", str(Path.home())))


def _remembering(paths: list[Path]) -> list[Path]:
    if paths:
        local.remember("folder", "", lambda old: str(paths[0].parent))
    return paths


def ask_files(parent: QWidget, title: str) -> list[Path]:
    return _remembering(list(map(Path, QFileDialog.getOpenFileNames(parent, title, str(_last_folder()))[0])))


def ask_folder(parent: QWidget, title: str) -> list[Path]:
    name = QFileDialog.getExistingDirectory(parent, title, str(_last_folder()))
    return _remembering([Path(name)] if name else [])


def ask_output(parent: QWidget, title: str, stem: str, file_types: Mapping[str, str]) -> tuple[Path, bool] | None:
    """The file, and whether the user agreed to replace it. `file_types` goes from extension to title."""
    filters = {f"{title} (*{ending})": ending for ending, title in file_types.items()}
    safe_stem = "".join(letter if letter.isalnum() or letter in " -_" else "_" for letter in stem)
    name, chosen = QFileDialog.getSaveFileName(parent, title, str(_last_folder() / safe_stem), ";;".join(filters))
    if not name:
        return None
    # The dialog asked about replacing only the name as it was typed.
    has_ending = name.lower().endswith(tuple(filter(None, file_types)))
    return _remembering([Path(name if has_ending else name + filters.get(chosen, next(iter(file_types))))])[
        0
    ], has_ending
