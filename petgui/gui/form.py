"""A form made from a settings model, which also parses and checks what is typed."""

import html
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QWidget

from petgui.gui.file_dialogs import ask_files
from petgui.gui.jobs import explain
from petgui.gui.theme import column, configured, label
from petgui.model.errors import InputError, SettingError
from petgui.model.settings import Settings, as_text, choices_of, options_of, words_of


def choice_box(titles: Mapping[str, str], tip: str) -> QComboBox:
    box = configured(QComboBox(), toolTip=tip)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(9)
    for key, title in titles.items():
        box.addItem(title, key)
    return box


def show_choices(box: QComboBox, titles: Mapping[str, str], chosen: str | None) -> None:
    """Leaves the list alone if it is the same, since it may be open."""
    if list(titles.items()) != [(box.itemData(index), box.itemText(index)) for index in range(box.count())]:
        box.clear()
        for key, title in titles.items():
            box.addItem(title, key)
    if box.currentData() != chosen:
        box.setCurrentIndex(max(box.findData(chosen), 0))


class SourceBox(QComboBox):
    """A few words, or a file of the user's choice."""

    def __init__(self, words: Mapping[str, str], tip: str) -> None:
        super().__init__(minimumContentsLength=9)
        self.setToolTip(tip)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        for key, title in {"": "Automatic", **words}.items():
            self.addItem(title, key)
        self.addItem("Choose a file…", "")
        self._first_file = self.count() - 1
        self.activated.connect(self._ask_for_file)

    def _ask_for_file(self, index: int) -> None:
        if index == self.count() - 1:
            self.choose(next(map(str, ask_files(self, self.accessibleName())), ""))

    def choose(self, word_or_path: str) -> None:
        if self.findData(word_or_path) < 0:
            self.insertItem(self._first_file, Path(word_or_path).name, word_or_path)
        self.setCurrentIndex(self.findData(word_or_path))


class TickList(QWidget):
    """Any of a few keys."""

    changed = Signal()

    def __init__(self, titles: Mapping[str, str], tip: str) -> None:
        super().__init__()
        self.setToolTip(tip)
        self._ticks = {key: QCheckBox(title) for key, title in titles.items()}
        self.setLayout(column(*self._ticks.values(), spacing=4))
        for tick in self._ticks.values():
            tick.toggled.connect(self.changed)

    def ticked(self) -> tuple[str, ...]:
        return tuple(key for key, tick in self._ticks.items() if tick.isChecked())

    def tick(self, keys: Collection[str]) -> None:
        for key, tick in self._ticks.items():
            tick.setChecked(key in keys)


Input = QLineEdit | QComboBox | QCheckBox | TickList


def add_field(layout: QFormLayout, title: str, field: QWidget) -> QWidget:
    """Returns its caption. Choices have long names, so they get a line of their own."""
    caption = label(title)
    caption.setToolTip(field.toolTip())
    field.setAccessibleName(title)
    if isinstance(field, QComboBox):
        layout.addRow(caption)
        layout.addRow(field)
    else:
        layout.addRow(caption, field)
    return caption


class Fields(QWidget):
    """Some of a model's fields. An empty one leaves the setting at its default."""

    changed = Signal()

    def __init__(self, model: type[Settings], names: Iterable[str]) -> None:
        super().__init__()
        self.rows = QFormLayout(self)
        self.rows.setContentsMargins(0, 0, 0, 0)
        self.rows.setVerticalSpacing(5)
        self.inputs: dict[str, Input] = {}
        self._captions: dict[str, QWidget] = {}
        for name in names:
            field = model.model_fields[name]
            tip = f"<p>{html.escape(field.description or '')}</p>"
            if field.annotation is bool:
                tick = self.inputs[name] = self._captions[name] = configured(
                    QCheckBox(field.title or name), toolTip=tip
                )
                tick.toggled.connect(self.changed)
                self.rows.addRow(tick)
                continue
            if (words := words_of(field)) is not None:
                source = self.inputs[name] = SourceBox(words, tip)
                source.currentIndexChanged.connect(self.changed)
            elif options := options_of(field):
                ticks = self.inputs[name] = TickList(options, tip)
                ticks.tick(field.default)
                ticks.changed.connect(self.changed)
            elif choices := choices_of(field):
                box = self.inputs[name] = choice_box(
                    {"": "Automatic"} | choices if field.default is None else choices, tip
                )
                box.setCurrentIndex(max(box.findData(field.default), 0))
                box.currentIndexChanged.connect(self.changed)
            else:
                edit = self.inputs[name] = configured(
                    QLineEdit(),
                    toolTip=tip,
                    placeholderText="auto" if field.default is None else as_text(field.default),
                )
                edit.textChanged.connect(self.changed)
            self._captions[name] = add_field(self.rows, field.title or name, self.inputs[name])

    def hide_only(self, names: Collection[str]) -> None:
        for name, widget in self.inputs.items():
            if widget.isEnabled() == (name in names):
                widget.setEnabled(name not in names)
                for part in (widget, self._captions[name]):
                    self.rows.setRowVisible(part, name not in names)


def _entered(widget: Input) -> Any:
    if isinstance(widget, TickList):
        return widget.ticked()
    if isinstance(widget, QLineEdit):
        return widget.text().strip()
    return widget.currentData() if isinstance(widget, QComboBox) else widget.isChecked()


class Form[AnySettings: Settings]:
    """One model, over one or more groups of fields."""

    def __init__(self, model: type[AnySettings], *groups: Iterable[str]) -> None:
        self._model = model
        self.groups = [Fields(model, names) for names in groups or [model.model_fields]]
        self.inputs = {name: widget for group in self.groups for name, widget in group.inputs.items()}

    def settings(self) -> AnySettings:
        texts = {name: _entered(widget) for name, widget in self.inputs.items() if widget.isEnabled()}
        return self._model(**{name: text for name, text in texts.items() if text or text == ()})

    def fill(self, **values: Any) -> None:
        for name, value in values.items():
            widget = self.inputs[name]
            if isinstance(widget, SourceBox):
                widget.choose(str(value or ""))
            elif isinstance(widget, QComboBox):
                widget.setCurrentIndex(max(widget.findData(value), 0))
            elif isinstance(widget, TickList):
                widget.tick(value)
            elif isinstance(widget, QCheckBox):
                widget.setChecked(value)
            else:
                widget.setText("" if value is None else as_text(value))

    def show_defaults(self, values: Mapping[str, Any], unknown: str = "auto") -> None:
        """What the settings that were left open have come to."""
        for name, widget in self.inputs.items():
            field, value = self._model.model_fields[name], values.get(name)
            if field.default is not None:
                continue
            if isinstance(widget, QLineEdit):
                widget.setPlaceholderText(unknown if value is None else as_text(value))
            elif isinstance(widget, QComboBox) and not widget.currentData():
                nothing = "Automatic" if unknown == "auto" else unknown.capitalize()
                widget.setItemText(
                    0, nothing if value is None else f"Auto: {(words_of(field) or choices_of(field)).get(value, value)}"
                )

    def mark(self, error: InputError | None) -> str:
        """Marks the field at fault, and returns what to tell the user."""
        at_fault = error.setting if isinstance(error, SettingError) else None
        for name, widget in self.inputs.items():
            if bool(widget.property("invalid")) != (name == at_fault):
                widget.setProperty("invalid", name == at_fault)
                widget.style().polish(widget)
        if isinstance(error, SettingError) and error.setting in self.inputs:
            return f"{self._model.model_fields[error.setting].title}: {error.cause}."
        return explain(error) if error else ""
