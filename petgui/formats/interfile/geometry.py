"""The keys that describe the scanner, and Siemens' short way of giving a sinogram's layout."""

from dataclasses import asdict, replace
from typing import Any

from petgui.formats.interfile.header import Header, Lines, braces
from petgui.formats.scanners import known_scanner
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout, segments_for_span
from petgui.model.scanner import Scanner

_REQUIRED = ("rings", "crystals_per_ring", "inner_radius_mm", "ring_pitch_mm")
_COUNT_KEYS = {
    "rings": "Number of rings",
    "crystals_per_ring": "Number of detectors per ring",
    "crystal_gap_period": "Crystal gap period",  # STIR has no keys for gaps, weights and origin
    "ring_gap_period": "Ring gap period",
}
# Each with the factor from the header's unit to ours.
_MEASURE_KEYS = [
    ("inner_radius_mm", "Inner ring diameter (cm)", 5),
    ("interaction_depth_mm", "Average depth of interaction (cm)", 10),
    ("ring_pitch_mm", "Distance between rings (cm)", 10),
    ("view_offset_degrees", "View offset (degrees)", 1),
    ("axial_origin_mm", "Axial origin (mm)", 1),
]
_LIST_KEYS = {"crystal_weights": "Crystal weights", "ring_weights": "Ring weights"}


def read_scanner(header: Header, chosen: Scanner | None) -> Scanner | None:
    """The user's choice, or else the header's, at the header's bed position."""
    scanner = chosen or _described(header)
    if scanner and scanner.axial_origin_mm is None:
        origin_mm = header.number("Axial origin (mm)")
        if origin_mm is None:
            origin_mm = header.number("start horizontal bed position (mm)") or None
        return replace(scanner, axial_origin_mm=origin_mm)
    return scanner


def _described(header: Header) -> Scanner | None:
    """The header's own values, completed from the built-in scanner that it names. None if too few."""
    stated: dict[str, Any] = {field: header.integer(key) for field, key in _COUNT_KEYS.items() if header.text(key)}
    for field, key, factor in [("inner_radius_mm", "gantry crystal radius (cm)", 10), *_MEASURE_KEYS]:
        if (number := header.number(key)) is not None:
            stated[field] = round(number * factor, 6)
    stated |= {field: tuple(header.numbers(key)) for field, key in _LIST_KEYS.items() if header.text(key)}
    if stated.get("interaction_depth_mm", 0) < 0:  # STIR's mark for unknown
        del stated["interaction_depth_mm"]
    names = [name for name in (header.text("Scanner type"), header.text("originating system")) if name]
    known = known_scanner(names)
    if known and all(stated.get(field, getattr(known, field)) == getattr(known, field) for field in _REQUIRED[:2]):
        return replace(known, **stated)
    if not all(field in stated for field in _REQUIRED):
        return None
    name = next((name for name in names if name.lower() not in ("unknown", "userdefined")), "unnamed scanner")
    return Scanner(name, **stated)


def scanner_lines(scanner: Scanner) -> Lines:
    values = asdict(scanner)
    return [
        ("Scanner type", scanner.name),
        *((key, values[field] or None) for field, key in _COUNT_KEYS.items()),
        *((key, values[field] / factor) for field, key, factor in _MEASURE_KEYS if values[field] is not None),
        *((key, braces(values[field])) for field, key in _LIST_KEYS.items() if values[field]),
    ]


def siemens_layout(header: Header, scanner: Scanner | None, views: int, bins: int, **more: Any) -> SinogramLayout:
    """The segment table is worked out, since real headers are known to list the wrong one."""
    rings = header.integer("number of rings", default=scanner.rings if scanner else None)
    span = header.integer("axial compression")
    segments = segments_for_span(rings, span, header.integer("maximum ring difference"))
    if span > 1 and any(segment.low == segment.high for segment in segments):
        raise InputError(f"with span {span}, its maximum ring difference leaves the number of planes in doubt")
    tof_bins = max(header.integer("number of TOF time bins", default=1), 1)
    return SinogramLayout(rings, segments, views, bins, scanner, tof_bins=tof_bins, **more)


def siemens_segment_order(layout: SinogramLayout) -> list[int]:
    """Siemens stores segments as 0, -1, +1, -2, +2 and so on."""
    differences = [segment.ring_difference for segment in layout.segments]
    return sorted(range(len(differences)), key=lambda index: (abs(differences[index]), differences[index]))
