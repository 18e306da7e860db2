"""PETSIRD in its binary form. Its makers' package reads all but the long lists, on which it is slow."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import petsird
from numpy.typing import NDArray
from petsird import _binary, binary

from petgui.formats.coincidences import PIECE_EVENTS, Pairs, scan_of_pairs
from petgui.formats.crystals import MAX_CRYSTALS, Positions, aligned, fitted_scanner, places_of, radii_mm
from petgui.formats.opening import OpenSettings
from petgui.formats.source import Source, decoding
from petgui.model.errors import InputError
from petgui.model.exam import Exam, known
from petgui.model.progress import Progress
from petgui.model.scan import ListMode, Scan

_BLOCK_KINDS = ("Event", "ExternalSignal", "BedMovement", "GantryMovement", "DeadTime", "SinglesHistogram")
_LAST_BYTES = bytes(range(128))  # of a variable-length integer

# A list of events, still encoded: is it prompts, its two types of module, its time in ms, and its length.
_Encoded = tuple[bytes, bool, int, int, int, int]


def _read_floats(stream: Any) -> NDArray[np.float32]:
    size_bytes = 4 * stream.read_unsigned_varint()
    pieces = [bytes(stream.read_view(min(size_bytes - done, 2**16))) for done in range(0, size_bytes, 2**16)]
    return np.frombuffer(b"".join(pieces), "<f4")


def _hastened(serializer: Any) -> Any:
    """The package reads a list of floats one by one, and the header's efficiencies are millions of them."""
    element = getattr(serializer, "_element_serializer", None)
    if isinstance(serializer, _binary.VectorSerializer) and element is _binary.float32_serializer:
        serializer.read = _read_floats
    for inner in filter(None, [element, *(each for _, each in getattr(serializer, "_field_serializers", ()))]):
        _hastened(inner)
    return serializer


def _header(source: Source) -> tuple[Any, int]:
    """And where the time blocks start."""
    with source.open() as stream, decoding("PETSIRD"):
        try:
            reader = petsird.BinaryPETSIRDReader(stream)
        except RuntimeError:
            raise InputError("it is not PETSIRD, or not of version 0.12, which is the one that petgui reads") from None
        header = _hastened(binary.HeaderSerializer()).read(reader._stream)
        return header, stream.tell() - reader._stream._last_read_count + reader._stream._offset


def _centres_mm(modules: Any) -> Positions:
    """In the order of the detection bins."""
    elements = modules.object.detecting_elements
    if len(modules.transforms) * len(elements.transforms) > MAX_CRYSTALS:
        raise InputError(f"its scanner has more than the limit of {MAX_CRYSTALS:,} crystals")
    centre = np.mean([corner.c for corner in elements.object.shape.corners], axis=0, dtype=np.float64)
    in_module = np.array([each.matrix for each in elements.transforms]) @ np.append(centre, 1)
    matrices = np.array([each.matrix for each in modules.transforms], np.float64)
    centres_mm: Positions = np.einsum("mij,ej->mei", matrices, np.c_[in_module, np.ones(len(in_module))])
    return centres_mm.reshape(-1, 3)


def _encoded_integers(stream: Any, count: int) -> bytes:
    """Each takes a byte at least, so asking for as many bytes as are still missing never reads too far."""
    parts = []
    while count:
        parts.append(bytes(stream.read_view(min(count, 2**16))))
        count -= len(parts[-1]) - len(parts[-1].translate(None, _LAST_BYTES))
    return b"".join(parts)


def _integers(content: bytes) -> NDArray[np.int64]:
    """Seven bits to a byte, the lowest first."""
    encoded = np.frombuffer(content, np.uint8)
    ends = np.flatnonzero(encoded < 128)
    lengths, values = np.diff(ends, prepend=-1), np.zeros(len(ends), np.int64)
    for back in range(min(lengths.max(initial=0), 5)):
        values = np.where(lengths > back, values << 7 | encoded[ends - back] & 127, values)
    return values


def _event_blocks(stream: Any) -> Iterator[tuple[int, int, list[_Encoded]]]:
    """The first and last millisecond of each, and its lists."""
    readers, bed = [getattr(binary, f"{kind}TimeBlockSerializer")() for kind in _BLOCK_KINDS], None
    while count := stream.read_unsigned_varint():
        for _ in range(count):
            kind = stream.read_byte()
            if _BLOCK_KINDS[kind] == "Event":
                yield _event_block(stream, readers[kind])
                continue
            block = readers[kind].read(stream)
            is_turned = any(not np.allclose(each.matrix, np.eye(3, 4)) for each in getattr(block, "transforms", ()))
            if is_turned or ((moved := getattr(block, "transform", None)) and moved != (bed := bed or moved)):
                raise InputError("its bed or gantry moves, and only scans at one position can be reconstructed")


def _event_block(stream: Any, serializer: Any) -> tuple[int, int, list[_Encoded]]:
    lists: list[_Encoded] = []
    for name, field in serializer._field_serializers:
        if name == "time_interval":
            interval = field.read(stream)
        elif name not in ("prompt_events", "delayed_events"):
            field.read(stream)
        else:
            for first in range(stream.read_unsigned_varint()):
                for second in range(stream.read_unsigned_varint()):
                    if count := stream.read_unsigned_varint():
                        encoded = _encoded_integers(stream, 3 * count)
                        lists.append((encoded, name == "prompt_events", first, second, interval.start, count))
    return interval.start, max(interval.stop - 1, interval.start), lists


def _pairs(lists: list[_Encoded], places: list[NDArray[np.int64]], span_ms: tuple[int, int]) -> Pairs:
    """`places` is by type of module and detection bin."""
    bins = _integers(b"".join(each[0] for each in lists)).reshape(-1, 3)[:, :2]
    facts = np.array([each[1:] for each in lists], np.int64).reshape(-1, 5)
    facts, sizes = facts.repeat(facts[:, 4], axis=0), np.array([len(each) for each in places])
    # The makers' own example writes rows beyond its types of module, and their reader passes over them.
    is_listed = facts[:, 1:3].max(axis=1, initial=0) < len(places)
    bins, facts = bins[is_listed], facts[is_listed]
    if (bins >= sizes[facts[:, 1:3]]).any():
        raise InputError("it holds an event in a detector that its scanner does not have. It is damaged")
    return Pairs(
        np.concatenate(places)[bins + (sizes.cumsum() - sizes)[facts[:, 1:3]]], facts[:, 0] > 0, facts[:, 3], span_ms
    )


def _exam(header: Any) -> Exam:
    """The schema does not tie the gantry's axes to the room, so the patient's sides stay unknown."""
    if not header.exam:
        return Exam()
    patient = header.exam.patient
    sex = patient.patients_sex if patient.patients_sex in ("F", "M", "O") else None
    return Exam(weight_kg=known(float(patient.patients_weight)), height_m=known(float(patient.patients_size)), sex=sex)


def read(source: Source, settings: OpenSettings, progress: Progress) -> Scan:
    progress.start("Reading the scanner")
    header, offset = _header(source)
    with decoding("PETSIRD"), np.errstate(all="ignore"):
        centres_mm = [_centres_mm(each) for each in header.scanner.scanner_geometry.replicated_modules]
        energy_bins = [max(len(each.edges) - 1, 1) for each in header.scanner.event_energy_bin_edges]
        # An insert, or any other detector off the main cylinder, has no place in its sinogram.
        radius_mm = radii_mm(max(centres_mm, key=len)).mean()
        is_used = [not abs(radii_mm(each).mean() / radius_mm - 1) > 0.1 for each in centres_mm]
        used_mm = np.concatenate([each for each, is_in in zip(centres_mm, is_used, strict=True) if is_in])
        chosen = settings.chosen_scanner()
        scanner = (
            aligned(chosen, used_mm) if chosen else fitted_scanner(header.scanner.model_name[:80] or "PETSIRD", used_mm)
        )
        places = [
            np.where(is_in, places_of(scanner, each), -1).repeat(min(bins, 256))
            for each, is_in, bins in zip(centres_mm, is_used, energy_bins, strict=True)
        ]
        tof_bins = max((len(each.edges) - 1 for row in header.scanner.tof_bin_edges for each in row), default=1)

    def read_pairs(progress: Progress) -> Iterator[Pairs]:
        with source.open() as stream, decoding("PETSIRD"):
            stream.seek(offset)
            held, count, first_ms, started_ms, last_ms, done = list[_Encoded](), 0, None, 0, 0, 0
            for start_ms, end_ms, lists in _event_blocks(_binary.CodedInputStream(stream)):
                if start_ms < started_ms:
                    raise InputError(f"its clock runs backward after {started_ms / 1000:g} s")
                first_ms, started_ms, last_ms = (
                    start_ms if first_ms is None else first_ms,
                    start_ms,
                    max(last_ms, end_ms),
                )
                held += lists
                if (count := count + 50 + sum(each[-1] for each in lists)) >= PIECE_EVENTS // 2:
                    yield _pairs(held, places, (first_ms, start_ms))
                    progress.advance((stream.tell() - done) / source.size_bytes())
                    held, count, first_ms, done = [], 0, start_ms, stream.tell()
            yield _pairs(held, places, (first_ms or 0, last_ms))
            progress.advance(1 - done / source.size_bytes())

    scan = scan_of_pairs(scanner, read_pairs, [source])
    events = scan.bed.prompts
    assert isinstance(events, ListMode)
    bed = replace(scan.bed, prompts=replace(events, layout=replace(events.layout, tof_bins=max(tof_bins, 1))))
    return replace(scan, beds=(bed,), exam=_exam(header))
