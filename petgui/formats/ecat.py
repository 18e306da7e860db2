"""ECAT 7 image volumes: big-endian, in blocks of 512 bytes that are numbered from 1."""

import struct
from datetime import datetime, timedelta
from typing import IO

import numpy as np

from petgui.formats.interfile.header import check_length, read_values
from petgui.formats.opening import OpenSettings
from petgui.formats.source import Source
from petgui.model.errors import InputError
from petgui.model.exam import NUMBERED_POSITIONS, Exam, known
from petgui.model.progress import Progress
from petgui.model.volume import (
    Calibration,
    Series,
    Volume,
    check_image_size,
    grid_in_scanner,
    image_of_frames,
    units_and_factor,
)

_BLOCK_BYTES = 512
_IMAGE_TYPES = (2, 6, 7, 9, 10)
_VALUE_TYPES = {1: "u1", 2: "<i2", 3: "<i4", 5: ">f4", 6: ">i2", 7: ">i4"}
_DECAY_CORRECTED = 512  # a bit of the processing code


def _block(stream: IO[bytes], number: int) -> bytes:
    stream.seek(max(number - 1, 0) * _BLOCK_BYTES)
    if number < 1 or len(content := stream.read(_BLOCK_BYTES)) < _BLOCK_BYTES:
        raise InputError(f"it is cut short or damaged: it has no block {number}")
    return content


def _at(block: bytes, offset: int, kind: str) -> float:
    value: float = struct.unpack_from(f">{kind}", block, offset)[0]
    return value


def _subheader_blocks(stream: IO[bytes]) -> list[int]:
    """In the order of their frames. The directory's own end blocks are not trusted."""
    rows, seen, number = list[tuple[int, int]](), set[int](), 2
    while number not in seen:
        seen.add(number)
        (_, number, _, used), *listed = np.frombuffer(_block(stream, number), ">i4").reshape(32, 4).tolist()
        rows += [(matrix, first) for matrix, first, _, status in listed[:used] if status == 1]
        number = number or 2
    if not rows or len({matrix >> 12 & 0xF for matrix, _ in rows}) > 1:
        raise InputError(
            "it holds several bed positions. Assemble them on the scanner first" if rows else "its directory is empty"
        )
    return [first for _, first in sorted(rows, key=lambda row: (row[0] & 0x1FF, row[0]))]


def _exam(main: bytes) -> Exam:
    start, injection = (_at(main, offset, "I") for offset in (62, 454))
    return Exam(
        patient_position=NUMBERED_POSITIONS.get(int(_at(main, 330, "h"))),
        nuclide=main[66:74].partition(b"\0")[0].decode("latin-1").strip() or None,
        half_life_s=known(_at(main, 74, "f")),
        dose_bq=known(_at(main, 458, "f")),
        injection_time=datetime(1970, 1, 1) + timedelta(seconds=injection) if injection else None,
        scan_time=datetime(1970, 1, 1) + timedelta(seconds=start) if start else None,
        weight_kg=known(_at(main, 224, "f")),
    )


def read(source: Source, settings: OpenSettings, progress: Progress) -> Volume | Series:
    with source.open() as stream:
        main = _block(stream, 1)
        if not main.startswith(b"MATRIX7") or _at(main, 50, "h") not in _IMAGE_TYPES:
            raise InputError("it is ECAT, but not an ECAT 7 image. STIR converts ECAT's sinograms to Interfile")
        exam, blocks, volumes, frames_s = _exam(main), _subheader_blocks(stream), list[Volume](), []
        # The calibration factor is still to be applied only where the header calls the data uncalibrated.
        calibration_factor = known(_at(main, 144, "f")) if _at(main, 148, "h") == 0 else 1.0
        units, to_units = units_and_factor(
            main[466:498].partition(b"\0")[0].decode("latin-1") * bool(calibration_factor)
        )
        for block in blocks:
            progress.check()
            head = _block(stream, block)
            shape = tuple(int(_at(head, offset, "h")) for offset in (8, 6, 4))
            check_image_size((len(blocks), *shape))
            if (kind := _VALUE_TYPES.get(int(_at(head, 0, "h")))) is None or not known(scale := _at(head, 26, "f")):
                raise InputError("the data type or the scale factor of one of its frames is impossible")
            # Only for head first and supine do ECAT's readers agree on the sides.
            spacing_mm = [10 * _at(head, offset, "f") for offset in (34, 38, 42)]
            grid = grid_in_scanner(shape, spacing_mm, exam.patient_position, exam.patient_position == "HFS")
            if volumes and not grid.matches(volumes[0].grid):
                raise InputError("its frames differ in size")
            check_length(source, block * _BLOCK_BYTES + grid.size * np.dtype(kind).itemsize)
            values = read_values(stream, np.dtype(kind), shape, scale * (calibration_factor or 1) * to_units).copy()
            start_s, duration_s = _at(head, 50, "I") / 1000, _at(head, 46, "I") / 1000
            is_corrected = int(_at(head, 84, "I")) & _DECAY_CORRECTED
            calibration = Calibration.of(units, exam.scan_time if is_corrected else None)
            volumes.append(Volume(values, grid, units, exam, (source.path,), calibration))
            frames_s.append((start_s, start_s + duration_s))
    return image_of_frames(volumes, frames_s)
