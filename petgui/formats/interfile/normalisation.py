"""Siemens' component normalisation. Ours are written in the same form."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from petgui.formats.interfile.geometry import siemens_segment_order
from petgui.formats.interfile.header import Header, Lines, braces, check_length, plain, read_values, writing_pair
from petgui.model.errors import InputError
from petgui.model.exam import known
from petgui.model.layout import SinogramLayout, segments_for_span
from petgui.model.normalisation import Normalisation

ENDING = ".n.hdr"

_MOST_COMPONENTS, _MOST_VALUES = 64, 2**26
_CRYSTALS, _AXIAL, _RADIAL, _INTERFERENCE = (
    "crystal efficiencies",
    "axial effects",
    "geometric effects",
    "crystal interference",
)
_DEAD_TIMES = "paralyzing ring DT parameters", "non-paralyzing ring DT parameters"
_FACTOR_KEY = "%scanner quantification factor (Bq*s/ECAT counts)"


def _stored_components(header: Header) -> dict[str, NDArray[np.float32]]:
    count, data, dtype = header.integer("number of normalization components"), header.data_file(), header.dtype()
    if not 1 <= count <= _MOST_COMPONENTS:
        raise InputError(f"it lists {count} components, which is impossible")
    components = {}
    with data.open() as stream:
        for number in range(1, count + 1):
            shape, offset = tuple(header.integers(f"matrix size [{number}]"))[::-1], header.data_offset(number)
            if min(shape) < 1 or len(shape) > 8 or math.prod(shape) > _MOST_VALUES:
                raise InputError(f"the size of its component {number} is impossible")
            check_length(data, offset + math.prod(shape) * dtype.itemsize)
            stream.seek(offset)
            name = header.text(f"normalization component [{number}]") or str(number)
            components[name] = read_values(stream, dtype, shape, 1)
    return components


def _stored_plane_of_rings(rings: int, span: int, max_ring_difference: int) -> NDArray[np.int64]:
    """In Siemens' order of segments, or -1."""
    layout = SinogramLayout(rings, segments_for_span(rings, span, max_ring_difference), 1, 1, None)
    first = layout.first_planes
    ours = np.concatenate([np.arange(first[i], first[i + 1]) for i in siemens_segment_order(layout)])
    return np.asarray(np.append(np.argsort(ours), -1)[layout.plane_of_rings()])


def _inverse(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-20)


def read(header: Header) -> Normalisation:
    stored = _stored_components(header)
    by_name = {plain(name): values for name, values in stored.items()}

    def component(name: str, *shape: int | None, least: float = 0) -> NDArray[np.float32] | None:
        values = by_name.get(plain(name))
        if values is None:
            return None
        if values.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, values.shape, strict=True)):
            raise InputError(f"the size of its {name} does not fit its other components")
        if not least <= values.min() <= values.max() < 1e10:
            raise InputError(f"its {name} hold negative values, or values that are not numbers")
        return values

    if (crystals := component(_CRYSTALS, None, None)) is None:
        raise InputError(f"it has no {_CRYSTALS}")
    rings, ring_pairs = len(crystals), None
    if plain(_AXIAL) in by_name:
        planes = _stored_plane_of_rings(rings, *map(header.integer, ["axial compression", "maximum ring difference"]))
        axial = component(_AXIAL, int(planes.max()) + 1)
        assert axial is not None
        ring_pairs = np.append(_inverse(axial), np.float32(0))[planes]
    radial = component(_RADIAL, 2 * rings - 1, None)
    interference = component(_INTERFERENCE, None if radial is None else radial.shape[1], None)
    dead_times = [values for name in _DEAD_TIMES if (values := component(name, rings, least=-1)) is not None]
    factor = known(header.number(_FACTOR_KEY))
    return Normalisation(
        np.roll(crystals, 1, axis=1),  # Siemens' blocks end with their gap, and our crystal 0 is one
        ring_pairs,
        radial,
        None if interference is None else interference.T,
        np.array(dead_times) if len(dead_times) == 2 else None,
        factor and factor * (known(header.number("cross calibration factor")) or 1),
        header.text("originating system") or None,
        {name: values.shape for name, values in stored.items()},
        (header.source.path, header.data_file().path),
    )


def output_files(path: Path) -> list[Path]:
    return [path, path.with_suffix("")]


def write(norm: Normalisation, path: Path) -> None:
    rings, data_path = len(norm.crystals), output_files(path)[1]
    components = {_CRYSTALS: np.roll(norm.crystals, -1, axis=1)}
    if norm.radial is not None:
        components[_RADIAL] = norm.radial
    if norm.interference is not None:
        components[_INTERFERENCE] = norm.interference.T
    if norm.ring_pairs is not None:
        components[_AXIAL] = _inverse(
            norm.ring_pairs.ravel()[_stored_plane_of_rings(rings, 1, rings - 1).argsort(None)]
        )
    if norm.dead_time_s is not None:
        components |= dict(zip(_DEAD_TIMES, norm.dead_time_s, strict=True))
    lines: Lines = [
        ("!INTERFILE", ""),
        ("!originating system", norm.system),
        ("%SMS-MI header name space", "normalization header"),
        ("!name of data file", data_path.name),
        ("image data byte order", "LITTLEENDIAN"),
        ("!PET data type", "normalization"),
        ("number format", "float"),
        ("number of bytes per pixel", 4),
        ("%axial compression", 1),
        ("%maximum ring difference", rings - 1),
        ("number of rings", rings),
        (_FACTOR_KEY, norm.calibration_factor),
        ("%number of normalization components", len(components)),
    ]
    with writing_pair(path, data_path, lines) as stream:
        for number, (name, values) in enumerate(components.items(), 1):
            lines.append((f"%normalization component [{number}]", name))
            lines.append((f"data offset in bytes [{number}]", stream.tell()))
            lines.append((f"%matrix size [{number}]", braces(values.shape[::-1])))
            stream.write(np.ascontiguousarray(values, "<f4").data)
