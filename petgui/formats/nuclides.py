"""Half-lives by a nuclide's name, however it is spelt: F18, F-18, 18F, ^18^Fluorine."""

import re
import tomllib
from dataclasses import replace
from importlib import resources

from petgui.model.exam import Exam


def with_nuclide_data(exam: Exam) -> Exam:
    if exam.half_life_s or not exam.nuclide:
        return exam
    mass, element = re.sub(r"\D", "", exam.nuclide), re.sub(r"[^a-z]", "", exam.nuclide.lower())
    table = tomllib.loads((resources.files("petgui.resources") / "nuclides" / "nuclides.toml").read_text("utf-8"))
    for key, entry in table.items():
        if key.lower() == element + mass or (entry["element"], re.sub(r"\D", "", key)) == (element, mass):
            remark = f"The half-life is not stored, and is that of {key}."
            return replace(exam, half_life_s=entry["half_life_s"], remarks=(*exam.remarks, remark))
    return exam
