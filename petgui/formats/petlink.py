"""Siemens PETLINK list-mode in 32-bit words, under an Interfile header.

An event has its top bit clear, the next bit set for a prompt, and a sinogram address in the rest.
A time tag starts with the bits 100 and counts milliseconds. A singles tag starts with 101, and has a
bucket in the next ten bits and its rate in the rest. Other tags are skipped.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.formats.interfile.exam import read_exam, read_frame, siemens_exam_lines
from petgui.formats.interfile.geometry import read_scanner, scanner_lines, siemens_layout, siemens_segment_order
from petgui.formats.interfile.header import Header, Lines, braces, writing_pair
from petgui.formats.source import naming
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout, segments_for_span
from petgui.model.progress import Progress
from petgui.model.scan import MAX_DURATION_MS, Bed, Events, Frame, ListMode, Scan
from petgui.model.scanner import Scanner

_PROMPT, _TIME_TAG = 1 << 30, 0b100 << 29
_WORDS_PER_READ = 2**20


def _stored_planes(layout: SinogramLayout) -> NDArray[np.uint16]:
    """Our plane number for each plane of an address."""
    first = layout.first_planes
    return np.concatenate([np.arange(first[i], first[i + 1], dtype=np.uint16) for i in siemens_segment_order(layout)])


def read(header: Header, scanner: Scanner | None) -> Scan:
    if (bits := header.integer("LM event and tag words format (bits)", default=32)) != 32:
        raise InputError(f"it has words of {bits} bits. Export the list-mode data in 32-bit words")
    views, bins = header.integer("number of views"), header.integer("number of projections")
    layout = siemens_layout(header, read_scanner(header, scanner), views, bins)
    data, offset, announced = header.data_file(), header.data_offset(), read_frame(header)
    word_count, spare_bytes = divmod(data.size_bytes() - offset, 4)
    if word_count <= 0 or spare_bytes:
        raise InputError(
            f"its data file {data.name} is " + ("cut short inside a word" if data.size_bytes() else "empty")
        )
    # With time of flight, delayeds are addressed to one more bin after the last.
    planes = np.tile(_stored_planes(layout), layout.tof_bins + (layout.tof_bins > 1))

    def read_words(progress: Progress) -> Iterator[NDArray[np.uint32]]:
        with data.open() as stream:
            stream.seek(offset)
            while content := stream.read(4 * _WORDS_PER_READ):
                yield np.frombuffer(content, "<u4", len(content) // 4)
                progress.advance(len(content) / 4 / word_count)

    def read_events(progress: Progress) -> Iterator[Events]:
        start_ms = now_ms = -1
        for words in read_words(progress):
            if now_ms < 0:  # events before the first tag take its time
                start_ms = now_ms = int(next(iter(words[words >> 29 == 0b100]), _TIME_TAG)) - _TIME_TAG
            with naming(data.name):
                events = _events(words, now_ms, planes, layout.chords)
            now_ms = events.last_ms
            yield events
        found_s = (now_ms - start_ms + 1) / 1000
        if announced and found_s < 0.99 * (announced[1] - announced[0]) - 0.1:
            progress.note(
                f"The header announces {announced[1] - announced[0]:g} s, but the events cover {found_s:g} s. "
                "The file may have been cut short."
            )

    bed = Bed(ListMode(layout, read_events, data.fingerprint))
    buckets, scale = header.integer("total number of singles blocks", default=0), header.number("singles scale factor")
    if 0 < buckets <= 1024 and scale:
        bed = replace(bed, singles=lambda frame, progress: _singles(read_words(progress), frame, buckets, scale))
    return Scan((bed,), read_exam(header), header.source.name, (header.source.path, data.path))


def _singles(
    pieces: Iterable[NDArray[np.uint32]], frame: Frame | None, buckets: int, scale: float
) -> NDArray[np.float64] | None:
    """Each bucket's mean rate. Buckets are polled only every few seconds, so a short frame takes the nearest poll."""
    polls, now_ms = [], np.zeros(1, np.uint32)
    for words in pieces:
        tags = words[words >> 30 == 0b10]
        is_time = tags >> 29 == 0b100
        now_ms = np.concatenate([now_ms[-1:], tags[is_time] - np.uint32(_TIME_TAG)])
        polls.append(np.array([now_ms[is_time.cumsum()], tags >> 19 & 0x3FF, tags & 0x7FFFF])[:, ~is_time])
    times_ms, bucket, rate = np.concatenate(polls, axis=1)
    outside_ms = abs(times_ms - times_ms.clip(*np.multiply(frame or (0, 1e9), 1000.0)))
    nearest = [
        (bucket == each) & (outside_ms == outside_ms[bucket == each].min(initial=np.inf)) for each in range(buckets)
    ]
    return scale * np.array([rate[each].mean() for each in nearest]) if all(map(np.any, nearest)) else None


def _events(words: NDArray[np.uint32], first_ms: int, planes: NDArray[np.uint16], chords: int) -> Events:
    plane, chord = np.empty(len(words), np.uint16), np.empty(len(words), np.uint32)
    is_prompt, time_ms = np.empty(len(words), np.bool_), np.empty(len(words), np.uint32)
    used, count, last_ms = _decode(words, first_ms, planes, chords, plane, chord, is_prompt, time_ms)
    if used < len(words) and words[used] < _TIME_TAG:
        raise InputError("it holds an event outside the sinogram of its header. It is damaged, or has the wrong header")
    if used < len(words):
        raise InputError(f"its clock runs backward after {last_ms / 1000:g} s. It is damaged, or holds several scans")
    if last_ms > MAX_DURATION_MS:
        raise InputError(f"its clock passes the limit of {MAX_DURATION_MS / 3.6e6:g} hours. It may be damaged")
    return Events(plane[:count], chord[:count], is_prompt[:count], time_ms[:count], first_ms, last_ms)


@kernel
def _decode(
    words: NDArray[np.uint32],
    now_ms: int,
    planes: NDArray[np.uint16],
    chords: int,
    plane: NDArray[np.uint16],
    chord: NDArray[np.uint32],
    is_prompt: NDArray[np.bool_],
    time_ms: NDArray[np.uint32],
) -> tuple[int, int, int]:
    """Stops at an impossible word. Returns the words used, the events found and the last time."""
    count = 0
    for used in range(len(words)):
        word = words[used]
        if word < _TIME_TAG:
            address = np.uint32(word & (_PROMPT - 1))
            stored = address // np.uint32(chords)
            if stored >= len(planes):
                return used, count, now_ms
            plane[count], chord[count] = planes[stored], address - stored * np.uint32(chords)
            is_prompt[count], time_ms[count] = word >= _PROMPT, now_ms
            count += 1
        elif word >> 29 == 0b100:
            if word - _TIME_TAG < now_ms:
                return used, count, now_ms
            now_ms = word - _TIME_TAG
    return len(words), count, now_ms


def output_files(path: Path) -> list[Path]:
    return [path, path.with_suffix("")]


def write(scan: Scan, path: Path, progress: Progress) -> list[Path]:
    events = scan.bed.prompts
    if not isinstance(events, ListMode):
        raise InputError(f"{scan.name} is a sinogram. It has no events or times to write as list-mode")
    layout, data_path = replace(events.layout, tof_bins=1), output_files(path)[1]
    if layout.size > _PROMPT or layout.segments != segments_for_span(
        layout.rings, layout.span, layout.max_ring_difference
    ):
        raise InputError(f"PETLINK's 32-bit words cannot address this sinogram: {layout.describe()}")
    addresses = (np.argsort(_stored_planes(layout)) * layout.chords).astype(np.uint32)
    lines, start_ms, next_tag_ms, word_count = _header_lines(scan, data_path), None, 0, 0
    with writing_pair(path, data_path, lines) as stream:
        for piece in events.read(progress):
            if start_ms is None:
                start_ms = next_tag_ms = piece.first_ms
            tags_ms = np.arange(next_tag_ms, piece.last_ms + 1, dtype=np.uint32)
            words = addresses[piece.plane] + piece.chord + piece.is_prompt * np.uint32(_PROMPT)
            words = np.insert(words, np.searchsorted(piece.time_ms, tags_ms), tags_ms + np.uint32(_TIME_TAG))
            stream.write(words.astype("<u4").data)
            next_tag_ms, word_count = piece.last_ms + 1, word_count + len(words)
        lines.append(("image duration (sec)", (next_tag_ms - (start_ms or 0)) / 1000))
        lines.append(("%total listmode word counts", word_count))
    return [path]


def _header_lines(scan: Scan, data_path: Path) -> Lines:
    layout, scanner = scan.layout, scan.layout.geometry
    return [
        ("!INTERFILE", ""),
        # STIR looks for the word PETLINK near the start.
        ("%SMS-MI header name space", "PETLINK bin address"),
        ("!originating system", next(iter(scanner.system_names), scanner.name)),
        ("!GENERAL DATA", ""),
        ("!data offset in bytes", 0),
        ("name of data file", data_path.name),
        ("!GENERAL IMAGE DATA", ""),
        ("!type of data", "PET"),
        *siemens_exam_lines(scan.exam),
        ("PET data type", "Emission"),
        ("data format", "CoincidenceList"),
        ("!PET STUDY (Emission data)", ""),
        *scanner_lines(scanner),
        ("%number of TOF time bins", 1),
        ("%TOF mashing factor", 0),
        ("%LM event and tag words format (bits)", 32),
        ("%timing tagwords interval (msec)", 1),
        ("%axial compression", layout.span),
        ("%maximum ring difference", layout.max_ring_difference),
        ("%number of projections", layout.bins),
        ("%number of views", layout.views),
        ("%number of segments", len(layout.segments)),
        ("%segment table", braces(layout.segments[index].planes for index in siemens_segment_order(layout))),
    ]
