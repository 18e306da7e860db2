"""The few questions that the window asks."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QDialog, QFileDialog, QWidget

from petgui.gui.form import AnySettings, Form
from petgui.gui.theme import button, column, configured, label, row
from petgui.model.errors import InputError
from petgui.study import local


def _settings_dialog(
    parent: QWidget,
    title: str,
    model: type[AnySettings],
    names: Iterable[str] | None = None,
    values: Mapping[str, Any] | None = None,
    explanation: str = "",
    extra: QWidget | None = None,
    check: Callable[[AnySettings], object] = lambda settings: None,
) -> tuple[QDialog, Form[AnySettings]]:
    """It stays open until the settings pass the model and `check`, or the user gives up."""
    dialog, form = (
        configured(QDialog(parent), windowTitle=title, minimumWidth=400),
        Form(model, names or model.model_fields),
    )
    form.fill(**(values or {}))
    problem = label(role="problem", wraps=True)

    def accept() -> None:
        try:
            check(form.settings())
        except InputError as error:
            problem.setText(form.mark(error))
        else:
            dialog.accept()

    confirm = button("Continue", accept, "primary")
    confirm.setDefault(True)
    parts = [label(explanation, "muted", wraps=True)] * bool(explanation) + ([extra] if extra else [])
    dialog.setLayout(
        column(
            *parts, *form.groups, problem, row(None, button("Cancel", dialog.reject), confirm), margin=16, spacing=10
        )
    )
    return dialog, form


def ask_settings(
    parent: QWidget, title: str, model: type[AnySettings], *more: Any, **options: Any
) -> AnySettings | None:
    dialog, form = _settings_dialog(parent, title, model, *more, **options)
    try:
        return form.settings() if dialog.exec() else None
    finally:
        dialog.deleteLater()


def show_settings(
    parent: QWidget, title: str, model: type[AnySettings], on_done: Callable[[AnySettings], object], **options: Any
) -> None:
    """Returns at once, for a question that a finished job raises."""
    dialog, form = _settings_dialog(parent, title, model, **options)
    form.show_defaults({}, "not stated")
    dialog.accepted.connect(lambda: on_done(form.settings()))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()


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
