"""The Inveon's list-mode: little-endian packets of 48 bits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from petgui.formats.coincidences import PIECE_EVENTS, Pairs, scan_of_pairs
from petgui.formats.micropet.header import Header
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.scanner import Scanner

_RINGS, _CRYSTALS_PER_RING = 80, 320
_PACKET_BYTES, _ID_MASK, _TICK_TAG, _TICKS_PER_MS = 6, 2**17 - 1, 0xA0, 5


def read(header: Header, scanner: Scanner | None) -> Scan:
    own, data = header.scanner(), header.data_file()
    if any(
        each is None or (each.rings, each.crystals_per_ring) != (_RINGS, _CRYSTALS_PER_RING)
        for each in (own or scanner, scanner or own)
    ):
        raise InputError(
            "only the Inveon's list-mode, of 80 rings of 320 crystals, has a known layout. For the R4, P4 and Focus, "
            "histogram the scan on the scanner and open the sinogram"
        )
    if data.size_bytes() % _PACKET_BYTES or not data.size_bytes():
        raise InputError(
            f"its data file {data.name} is " + ("cut short inside a packet" if data.size_bytes() else "empty")
        )

    def read_pairs(progress: Progress) -> Iterator[Pairs]:
        ticks = 0
        with data.open() as stream:
            while content := stream.read(_PACKET_BYTES * PIECE_EVENTS):
                packets = np.ndarray(
                    len(content) // _PACKET_BYTES, "<i8", content + bytes(2), strides=_PACKET_BYTES
                ).copy()
                clock, is_event = ticks + np.cumsum(packets >> 36 & 0xFF == _TICK_TAG), packets >> 43 & 1 == 0
                events = packets[is_event]
                places = np.column_stack([events & _ID_MASK, events >> 19 & _ID_MASK])
                places[places >= _RINGS * _CRYSTALS_PER_RING] = -1
                span_ms = ticks // _TICKS_PER_MS, int(clock[-1]) // _TICKS_PER_MS
                yield Pairs(places, events >> 42 & 1 == 1, clock[is_event] // _TICKS_PER_MS, span_ms)
                ticks = int(clock[-1])
                progress.advance(len(content) / data.size_bytes())

    chosen = scanner or own
    assert chosen
    return replace(scan_of_pairs(chosen, read_pairs, [data]), exam=header.exam())
