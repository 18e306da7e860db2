"""The `.ccs` file: a header of big-endian 16-bit words that says what each record holds, and then the records."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.formats.source import Source
from petgui.model.errors import InputError
from petgui.model.progress import Progress

LEVELS = ("rsector", "module", "submodule", "crystal", "layer")
KEV_PER_ENERGY_STEP = 3

_READ_BYTES, _LOOK_AHEAD = 2**23, 2**12


@dataclass(frozen=True)
class Encoding:
    """Lists are by level."""

    bits: list[int]
    across: list[int]
    along: list[int]
    record: np.dtype[Any]
    rate_bytes: int  # of a count-rate record; 0 if there are none
    header_bytes: int

    @property
    def is_coincidences(self) -> bool:
        return bool(self.record["id"].shape == (2,))


def split_ids(ids: Any, bits: list[int]) -> list[Any]:
    return [ids >> sum(bits[level + 1 :]) & (1 << width) - 1 for level, width in enumerate(bits)]


def _record(event: int, gate: int) -> np.dtype[Any]:
    has, in_gate = ([pattern >> bit & 1 for bit in range(12)] for pattern in (event, gate * (event >> 2 & 1)))
    photons, neighbours = 1 + has[11], has[8] * (0, 4, 8, 20)[event >> 6 & 3]
    if not has[10]:
        raise InputError("its events do not name their detectors")
    simulated_bytes = 4 * in_gate[7] + in_gate[11] + in_gate[4] + 4 * in_gate[5] * has[11]
    simulated_bytes += photons * (4 * in_gate[8] + 2 * in_gate[10] + 6 * in_gate[9] + 6 * (1 + neighbours) * in_gate[6])
    return np.dtype(
        [
            ("time", ">u4" if has[11] else ">u8"),  # a coincidence's last byte is its time of flight
            ("id", ">u2", (photons,)),
            ("gantry", ">u2", (has[5],)),
            ("bed", ">u2", (has[4],)),
            ("source", ">u2", (2 * has[3],)),
            ("energy", "u1", (photons, has[9] * (1 + neighbours))),
            ("rest", "u1", (photons * has[1] + simulated_bytes,)),
        ]
    )


def _rate_bytes(pattern: int, counts: list[int]) -> int:
    has = [pattern >> bit & 1 for bit in range(12)]
    units = int(np.prod(counts[: pattern >> 9 & 3])) if pattern >> 9 & 3 else 0
    return 4 + has[11] * (4 + 2 * units) + 2 * (has[8] + has[7]) + has[6] + has[5]


def read_encoding(data: Source) -> Encoding:
    start = data.start(16)
    words = np.frombuffer(start, ">u2", len(start) // 2).tolist()
    if words and not words[0] >> 15:
        raise InputError(
            "its detector numbers are wider than 16 bits. LMF's specification and library disagree on those"
        )
    if len(words) < 6 or not 1 <= words[4] <= len(words) - 5:
        raise InputError(f"its data file {data.name} is cut short or damaged in its header")
    bits = [len(list(run)) for _, run in groupby(f"{words[0]:016b}")]
    patterns = {word >> 12: word for word in words[5 : 5 + words[4]]}
    if len(bits) != len(LEVELS) or 0 not in patterns:
        raise InputError(f"its data file {data.name} is damaged in its header, or holds no events")
    counts, across, along = ([count + 1 for count in split_ids(word, bits)] for word in words[1:4])
    rate_bytes = _rate_bytes(patterns[8], counts) if 8 in patterns else 0
    return Encoding(bits, across, along, _record(patterns[0], patterns.get(12, 0)), rate_bytes, 10 + 2 * words[4])


def read_records(data: Source, encoding: Encoding, progress: Progress) -> Iterator[NDArray[Any]]:
    """The events. Count-rate records, whose first bit is set, lie between them. Advances `progress` by 1."""
    size, content = encoding.record.itemsize, b""
    with data.open() as stream:
        stream.seek(encoding.header_bytes)
        while more := stream.read(_READ_BYTES):
            content, at, runs = content + more, 0, []
            while len(heads := np.frombuffer(content, np.uint8)[at : at + size * _LOOK_AHEAD : size]):
                count = min(int(np.append(heads >= 128, True).argmax()), (len(content) - at) // size)
                if not count and heads[0] >= 128 and not (encoding.rate_bytes and heads[0] >> 4 == 8):
                    raise InputError("it is damaged: it holds a record of an unknown kind")
                if not count and (heads[0] < 128 or at + encoding.rate_bytes > len(content)):
                    break
                runs.append(content[at : at + count * size])
                at += count * size or encoding.rate_bytes
            content = content[at:]
            yield np.frombuffer(b"".join(runs), encoding.record)
            progress.advance(len(more) / data.size_bytes())
        if content:
            raise InputError("it is cut short inside a record")
