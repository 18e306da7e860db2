"""The base of every job's settings, and the field types that they share.

A field's title is its label in the window, and its description is both tooltip and `--help`.
Every field accepts the text that a user would type.
"""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from petgui.model.errors import SettingError


def numbers(lengths: tuple[int, ...], wanted: str) -> BeforeValidator:
    def split(value: Any) -> Any:
        parts = value.replace(",", " ").split() if isinstance(value, str) else value
        parts = [parts] if isinstance(parts, int | float) else parts
        if isinstance(parts, list | tuple) and len(parts) not in lengths:
            raise ValueError(f"give {wanted}")
        return parts

    return BeforeValidator(split)


def _split_names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _allow_exponent(value: Any) -> Any:
    return float(value) if isinstance(value, str) and "e" in value.lower() else value


OneOrTwoNumbers = numbers((1, 2), "one number, or two with a comma between them")
TwoNumbers = numbers((2,), "two numbers with a comma between them")
ThreeNumbers = numbers((3,), "three numbers with commas between them")
OneToThreeNumbers = numbers((1, 2, 3), "up to three numbers with commas between them")
AnyNumbers = numbers(tuple(range(1, 101)), "up to 100 numbers with commas between them")
Names = Annotated[tuple[str, ...], BeforeValidator(_split_names)]
AllowExponent = BeforeValidator(_allow_exponent)
Seed = Annotated[int, Field(ge=0, lt=2**63, title="Seed", description="The same seed gives the same result.")]


def choices(titles: Mapping[str, str]) -> dict[str, Any]:
    """The `json_schema_extra` of a field that takes one of these keys."""
    return {"choices": dict(titles)}


def choices_of(field: Any) -> dict[str, str]:
    return dict((field.json_schema_extra or {}).get("choices", {}))


def options_of(field: Any) -> dict[str, str]:
    """Those of a field that takes several keys."""
    return dict((field.json_schema_extra or {}).get("options", {}))


def words_of(field: Any) -> dict[str, str] | None:
    """Those that a field takes in place of a file. None if it takes no file."""
    return (field.json_schema_extra or {}).get("words")


class Settings(BaseModel):
    """Frozen and checked on creation. A bad value raises `SettingError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        for name, field in type(self).model_fields.items():
            allowed = choices_of(field)
            if allowed and values.get(name) is not None:
                values[name] = str(values[name]).lower()
                if values[name] not in allowed:
                    raise SettingError(name, f"'{values[name]}' is not one of {', '.join(allowed)}")
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
            raise SettingError(str(first["loc"][0]), f"{cause} (got {first['input']})") from None


def as_text(value: Any) -> str:
    """A setting's value as a user would type it."""
    if isinstance(value, list | tuple):
        return ", ".join(map(as_text, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)
