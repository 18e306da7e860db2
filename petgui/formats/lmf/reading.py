"""The scanner that a `.cch` describes, and the scan in its `.ccs`."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.formats.coincidences import Pairs, check_sortable, in_time_order, scan_of_pairs
from petgui.formats.crystals import Positions, aligned, fitted_scanner, places_of
from petgui.formats.lmf.records import KEV_PER_ENERGY_STEP, LEVELS, Encoding, read_encoding, read_records, split_ids
from petgui.formats.lmf.sorting import sort_singles
from petgui.formats.opening import OpenSettings
from petgui.formats.source import Source, header_text
from petgui.model.errors import InputError, SettingError
from petgui.model.progress import Progress
from petgui.model.scan import Scan

_MM = {"fm": 1e-12, "pm": 1e-9, "nm": 1e-6, "mum": 1e-3, "um": 1e-3, "µm": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}
_RADIANS = {"degree": math.pi / 180, "deg": math.pi / 180, "rad": 1.0, "mrad": 1e-3}
_PS = {"fs": 1e-3, "ps": 1.0, "ns": 1e3, "mus": 1e6, "us": 1e6, "ms": 1e9, "s": 1e12}


class _Header:
    """Lines of `name: value unit`."""

    def __init__(self, source: Source) -> None:
        lines = (line.partition(":") for line in header_text(source.start(2**20)).splitlines())
        self.values = {" ".join(name.lower().split()): value.strip() for name, _, value in lines}

    def measure(self, name: str, units: dict[str, float], default: float | None = None) -> float:
        text = self.values.get(name, "").lower()
        match = re.fullmatch(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?)\s*(\S*)", text)
        if match and (match[2] in units or float(match[1]) == 0):
            return float(match[1]) * units.get(match[2], 0)
        if text or default is None:
            raise InputError(f"its '{name}' should be a number and a unit, but is '{text}'")
        return default


def _centres_mm(header: _Header, encoding: Encoding) -> tuple[Positions, NDArray[np.bool_]]:
    """For every 16-bit id, and whether it names a crystal. Rsector 0 lies on +X, and the next toward +Y, as in GATE."""
    numbers, is_real = split_ids(np.arange(2**16), encoding.bits), np.ones(2**16, bool)
    across_mm, along_mm = np.zeros((2, 2**16))
    for level, number, across, along in zip(LEVELS[:-1], numbers, encoding.across, encoding.along, strict=False):
        is_real &= number < across * along
        if along > 1:
            along_mm += (number // across - (along - 1) / 2) * header.measure(f"{level} axial pitch", _MM)
        if across > 1 and level != "rsector":
            across_mm += (number % across - (across - 1) / 2) * header.measure(f"{level} tangential pitch", _MM)
    sector = numbers[0] % encoding.across[0]
    for name in header.values:
        if (shift := re.fullmatch(r"([xyz]) shift sector (\d{1,4}) mod ([1-9]\d{0,3})", name)) and header.measure(
            name, _MM
        ):
            if shift[1] != "z":
                raise InputError("its sectors are shifted off their cylinder")
            along_mm += header.measure(name, _MM) * (sector % int(shift[3]) == int(shift[2]))
    # Layers are merged, in the middle of the crystal.
    radius_mm = (header.measure("ring diameter", _MM) + header.measure("crystal radial size", _MM, 0)) / 2
    around = (radius_mm + 1j * across_mm) * np.exp(1j * sector * header.measure("rsector azimuthal pitch", _RADIANS))
    return np.column_stack([around.real, around.imag, along_mm]), is_real


def read(source: Source, settings: OpenSettings, progress: Progress) -> Scan:
    header = _Header(source)
    names = source.name.rpartition(".")[0], header.values.get("scan file name", "").removesuffix(".ccs")
    if (data := next(filter(None, (source.beside(f"{name}.ccs") for name in names)), None)) is None:
        raise InputError(f"its data file {names[0]}.ccs was not found. Keep the two files in one folder")
    encoding = read_encoding(data)
    check_sortable(data.size_bytes() // encoding.record.itemsize)
    if settings.energy_kev and not encoding.record["energy"].itemsize:
        raise SettingError("energy_kev", f"{data.name} holds no energies")
    centres_mm, is_real = _centres_mm(header, encoding)
    crystals_mm = centres_mm[is_real & (split_ids(np.arange(2**16), encoding.bits)[-1] == 0)]
    chosen = settings.chosen_scanner()
    scanner = aligned(chosen, crystals_mm) if chosen else fitted_scanner("LMF scanner", crystals_mm)
    places = places_of(scanner, centres_mm).astype(np.int32)
    moving = [
        part
        for part, step, units in [("gantry", "azimuthal", _RADIANS), ("bed", "axial", _MM)]
        if header.measure(f"{step} step", units, 0)
    ]
    step_ps = 1.0 if encoding.is_coincidences else header.measure("clock time step", _PS)
    if not 1e-3 <= step_ps <= 1e6:
        raise InputError(f"its clock time step, {step_ps:g} ps, is impossible")

    def kept(progress: Progress) -> Iterator[tuple[NDArray[Any], NDArray[np.int64]]]:
        low, high = settings.energy_kev or (0, math.inf)
        for records in read_records(data, encoding, progress):
            if not is_real[records["id"]].all():
                raise InputError("it holds an event in a detector that its scanner does not have. It is damaged")
            if part := next((part for part in moving if records[part].any()), None):
                raise InputError(f"its {part} moves, and only scans at one position can be reconstructed")
            kev = records["energy"][..., :1] * np.float32(KEV_PER_ENERGY_STEP)
            records = records[((kev >= low) & (kev <= high)).all(axis=(1, 2))]
            yield places[records["id"]], records["time"].astype(np.int64)

    def read_pairs(progress: Progress) -> Iterator[Pairs]:
        if encoding.is_coincidences:
            return in_time_order((where, np.ones(len(where), bool), times >> 8) for where, times in kept(progress))
        nothing = np.empty((0, 1), np.int32), np.empty(0, np.int64)
        where, times = map(np.concatenate, zip(nothing, *kept(progress), strict=True))
        found = sort_singles(times, max(round(1000 * settings.window_ns / step_ps), 1))
        progress.note(
            f"{len(times):,} singles were sorted into {len(found[0]):,} prompts, within {settings.window_ns:g} ns."
        )
        return in_time_order(
            (where[pairs, 0], np.full(len(pairs), is_prompt), (times[pairs[:, 0]] * (step_ps / 1e9)).astype(np.int64))
            for pairs, is_prompt in zip(found, (True, False), strict=True)
        )

    return scan_of_pairs(scanner, read_pairs, [data, source], (settings.window_ns, settings.energy_kev))
