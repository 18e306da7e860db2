"""Scanners store each bed position as a file of its own. Those that belong together become one scan."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from petgui.model.layout import SinogramLayout
from petgui.model.scan import Scan

_LEAST_STEP = 0.1  # of the axial field; scans closer than this are repeats that were placed a little differently


def _origin_mm(scan: Scan) -> float:
    return (scan.layout.scanner and scan.layout.scanner.axial_origin_mm) or 0


def _kind(scan: Scan) -> tuple[SinogramLayout, object]:
    layout, exam = scan.layout, scan.exam
    unplaced = replace(layout, scanner=layout.scanner and replace(layout.scanner, axial_origin_mm=None))
    return unplaced, (exam.patient_position, exam.nuclide, exam.injection_time, exam.dose_bq)


def joined(scans: Sequence[Scan]) -> list[Scan]:
    """If the scans are of one exam, with equally many at each of a row of positions, the nth of each are joined."""
    by_origin: dict[float, list[Scan]] = {}
    for scan in sorted(scans, key=lambda scan: -_origin_mm(scan)):
        by_origin.setdefault(_origin_mm(scan), []).append(scan)
    if len(by_origin) < 2 or any(len(scan.beds) > 1 or _kind(scan) != _kind(scans[0]) for scan in scans):
        return list(scans)
    length_mm = scans[0].layout.rings * scans[0].layout.geometry.ring_pitch_mm
    is_row = all(_LEAST_STEP <= (a - b) / length_mm <= 1 + _LEAST_STEP for a, b in pairwise(by_origin))
    if not is_row or len(set(map(len, by_origin.values()))) > 1:
        return list(scans)
    return list(map(_one_scan, zip(*by_origin.values(), strict=True)))


def _one_scan(parts: Sequence[Scan]) -> Scan:
    times = [part.exam.scan_time for part in parts]
    start = min(filter(None, times)) if all(times) else None
    beds = [
        replace(
            part.bed,
            delay_s=(time - start).total_seconds() if time and start else 0,
            opened_from=(part.sources[0], part.opened_with) if part.sources else None,
        )
        for part, time in zip(parts, times, strict=True)
    ]
    sources = tuple(dict.fromkeys(source for part in parts for source in part.sources))
    folder = Path(os.path.commonpath([source.absolute() for source in sources])).name if sources else ""
    name = f"{folder or parts[0].name} ({len(beds)} beds)"
    return replace(parts[0], beds=tuple(beds), exam=replace(parts[0].exam, scan_time=start), name=name, sources=sources)
