"""Asks for settings."""

from collections.abc import Callable, Iterable, Mapping
from itertools import batched
from typing import Any

from PySide6.QtWidgets import QDialog, QWidget

from petgui.figures.panel import even_grid
from petgui.gui.form import Form
from petgui.gui.theme import button, column, configured, label, row
from petgui.model.errors import InputError
from petgui.model.settings import Settings

_MOST_ROWS = 10  # more go into a second column, so that the dialog fits a small screen


def _settings_dialog[AnySettings: Settings](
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
    dialog, shown = configured(QDialog(parent), windowTitle=title, minimumWidth=400), list(names or model.model_fields)
    form = Form(model, *batched(shown, even_grid(len(shown), _MOST_ROWS)[1], strict=False))
    groups = row(*(column(group, None) for group in form.groups), spacing=20)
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
        column(*parts, groups, problem, row(None, button("Cancel", dialog.reject), confirm), margin=16, spacing=10)
    )
    return dialog, form


def ask_settings[AnySettings: Settings](
    parent: QWidget, title: str, model: type[AnySettings], *more: Any, **options: Any
) -> AnySettings | None:
    dialog, form = _settings_dialog(parent, title, model, *more, **options)
    try:
        return form.settings() if dialog.exec() else None
    finally:
        dialog.deleteLater()


def show_settings[AnySettings: Settings](
    parent: QWidget, title: str, model: type[AnySettings], on_done: Callable[[AnySettings], object], **options: Any
) -> None:
    """Returns at once, for a question that a finished job raises."""
    dialog, form = _settings_dialog(parent, title, model, **options)
    form.show_defaults({}, "not stated")
    dialog.accepted.connect(lambda: on_done(form.settings()))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
