"""Half-lives and branching fractions by a nuclide's name, however it is spelt: F18, F-18, 18F, ^18^Fluorine."""

import re
import tomllib
from dataclasses import replace
from functools import cache
from importlib import resources
from typing import Annotated, Any

from pydantic import AfterValidator

from petgui.model.exam import Exam


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads((resources.files("petgui.resources") / "nuclides" / "nuclides.toml").read_text("utf-8"))


def _key(name: str) -> str | None:
    mass, element = re.sub(r"\D", "", name), re.sub(r"[^a-z]", "", name.lower())
    for key, entry in _table().items():
        if key.lower() == element + mass or (entry["element"], re.sub(r"\D", "", key)) == (element, mass):
            return key
    return None


def _known(name: str) -> str:
    if key := _key(name):
        return key
    raise ValueError(f"give one of {', '.join(_table())}")


Nuclide = Annotated[str, AfterValidator(_known)]


def with_nuclide_data(exam: Exam) -> Exam:
    """What the exam has already stays."""
    if not (key := _key(exam.nuclide or "")):
        return exam
    remarks = [] if exam.half_life_s else [f"The half-life is not stored, and is that of {key}."]
    return replace(
        exam,
        half_life_s=exam.half_life_s or _table()[key]["half_life_s"],
        branching_fraction=exam.branching_fraction or _table()[key]["branching_fraction"],
        remarks=(*exam.remarks, *remarks),
    )
