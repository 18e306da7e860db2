"""Command-line options made from a settings model, which also parses and checks their text."""

import argparse
import re
from collections.abc import Sequence
from typing import NoReturn

from petgui.model.errors import InputError, SettingError
from petgui.model.settings import Settings, as_text, choices_of, words_of


class Parser(argparse.ArgumentParser):
    def __init__(self, **arguments: object) -> None:
        super().__init__(allow_abbrev=False, **arguments)  # type: ignore[arg-type]
        self._negative_number_matcher = re.compile(r"^-\.?\d")  # so that --at -12,20,0 is a value

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See: {self.prog} --help")


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def add_settings(
    parser: argparse.ArgumentParser,
    model: type[Settings],
    title: str = "settings",
    leaving_out: Sequence[str] = (),
    prefix: str = "",
) -> None:
    group = parser.add_argument_group(title)
    for name, field in model.model_fields.items():
        if name in leaving_out:
            continue
        if field.annotation is bool:
            group.add_argument(flag(prefix + name), action="store_true", default=None, help=field.description)
            continue
        default = "" if field.default is None else f" Default: {as_text(field.default)}."
        group.add_argument(
            flag(prefix + name),
            metavar="|".join(choices_of(field) if (words := words_of(field)) is None else ["FILE", *words]) or "VALUE",
            help=f"{field.description}{default}".replace("%", "%%"),
        )


def settings_from[AnySettings: Settings](
    arguments: argparse.Namespace, model: type[AnySettings], prefix: str = ""
) -> AnySettings:
    try:
        return model(
            **{name: text for name in model.model_fields if (text := getattr(arguments, prefix + name)) is not None}
        )
    except SettingError as error:
        raise SettingError(prefix + error.setting, error.cause) from None
