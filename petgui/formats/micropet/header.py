"""A header: lines of `key value`, in one main block and one block for each frame."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from petgui.formats.scanners import built_in_scanners
from petgui.formats.source import Source, header_text
from petgui.model.errors import InputError
from petgui.model.exam import Exam, known
from petgui.model.scanner import Scanner

_VALUE_TYPES = {1: "i1", 2: "<i2", 3: "<i4", 4: "<f4", 5: ">f4", 6: ">i2", 7: ">i4"}
_MODELS = {2000: "p4", 2001: "r4", **dict.fromkeys((5000, 5001, 5500), "inveon")}
_BQ = {1: 37e6, 2: 1e6}
_KG = {1: 0.001, 2: 0.028349523, 3: 1.0, 4: 0.45359237}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


@dataclass(frozen=True)
class Block:
    lines: dict[str, list[str]]  # a key may come many times

    def text(self, key: str) -> str:
        return self.lines.get(key, [""])[0]

    def numbers(self, key: str) -> list[float]:
        """Of all its lines."""
        with suppress(ValueError):
            found = [float(word) for line in self.lines.get(key, []) for word in line.split()]
            if all(abs(each) < 1e30 for each in found):
                return found
        raise InputError(f"'{key}' should be a number, but is '{self.text(key)}'")

    def number(self, key: str, default: float | None = None) -> float:
        if not (found := self.numbers(key)) and default is None:
            raise InputError(f"the header gives no '{key}'")
        return found[0] if found else default or 0

    def integer(self, key: str, default: int | None = None) -> int:
        return int(self.number(key, default))

    def moment(self, key: str) -> datetime | None:
        """As in `Tue Mar 12 10:15:00 2013`, in English whatever the locale."""
        with suppress(ValueError):
            _, month, day, clock, year = self.text(key).lower().split()
            found = datetime.strptime(f"{year} {_MONTHS.index(month) + 1} {day} {clock}", "%Y %m %d %H:%M:%S")
            return found if 1970 < found.year < 9000 else None
        return None

    def frame_s(self) -> tuple[float, float] | None:
        start_s, length_s = self.number("frame_start", 0), self.number("frame_duration", 0)
        return (start_s, start_s + length_s) if 0 < length_s < 1e7 and abs(start_s) < 1e7 else None

    def offset(self, default: int) -> int:
        """A pointer is the high 32 bits, then the low ones, which may be written as signed."""
        words = [int(word) % 2**32 for word in self.numbers("data_file_pointer")[:2]]
        return sum(word << 32 * place for place, word in enumerate(words[::-1])) if words else default


@dataclass(frozen=True)
class Header:
    source: Source
    main: Block
    frames: list[Block]

    @classmethod
    def read(cls, source: Source) -> Header:
        blocks: list[dict[str, list[str]]] = [{}]
        for line in header_text(source.start(2**26)).splitlines():
            key, *value = line.split(None, 1) or ["#"]
            if key.lower() == "end_of_header":
                blocks.append({})
            elif not key.startswith("#"):
                blocks[-1].setdefault(key.lower(), []).append("".join(value).strip())
        main, *frames = map(Block, blocks[:-1] or blocks)
        if main.integer("file_type") != 1 and len(frames) < max(main.integer("total_frames", 1), 1):
            raise InputError(
                f"it is cut short: it describes {len(frames)} of its {main.integer('total_frames', 1)} frames"
            )
        return cls(source, main, frames)

    def data_file(self) -> Source:
        """The name in the header is often stale."""
        names = [self.source.name.rpartition(".")[0], self.main.text("file_name")]
        if found := next((each for name in names if name and (each := self.source.beside(name))), None):
            return found
        raise InputError(f"its data file {names[0]} was not found. Keep the two files in one folder")

    def dtype(self) -> np.dtype[Any]:
        if (code := self.main.integer("data_type")) not in _VALUE_TYPES:
            raise InputError(f"its data type, {code}, is not known")
        return np.dtype(_VALUE_TYPES[code])

    def exam(self) -> Exam:
        main = self.main
        return Exam(
            nuclide=main.text("isotope") or None,
            half_life_s=known(main.number("isotope_half_life", 0)),
            branching_fraction=known(main.number("isotope_branching_fraction", 0)),
            dose_bq=known(main.number("dose", 0) * _BQ.get(main.integer("dose_units", 0), 0)),
            injection_time=main.moment("injection_time"),
            scan_time=main.moment("scan_time"),
            weight_kg=known(main.number("subject_weight", 0) * _KG.get(main.integer("subject_weight_units", 0), 0)),
        )

    def rings(self) -> int:
        return self._crystals("axial")

    def _crystals(self, direction: str) -> int:
        return math.prod(self.main.integer(f"{direction}_{key}", 0) for key in ("blocks", "crystals_per_block"))

    def scanner(self) -> Scanner | None:
        """The header's own values, completed from the model that it names."""
        in_cm = {
            "inner_radius_mm": "radius",
            "ring_pitch_mm": "axial_crystal_pitch",
            "interaction_depth_mm": "depth_of_interaction",
        }
        stated: dict[str, Any] = {field: round(10 * self.main.number(key, 0), 6) for field, key in in_cm.items()}
        stated |= {"rings": self.rings(), "crystals_per_ring": self._crystals("transaxial")}
        stated = {field: value for field, value in stated.items() if value > 0}
        model = built_in_scanners().get(_MODELS.get(self.main.integer("model", 0), ""))
        if model and all(
            stated.get(key, getattr(model, key)) == getattr(model, key) for key in ("rings", "crystals_per_ring")
        ):
            return replace(model, **stated)
        return Scanner("microPET", **stated) if len(stated.keys() - {"interaction_depth_mm"}) == 4 else None
