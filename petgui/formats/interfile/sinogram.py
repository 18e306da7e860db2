"""Sinograms: STIR's `.hs` and Siemens' `.s.hdr`."""

from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from petgui.formats.interfile.exam import frame_lines, read_exam, read_frame, stir_exam_lines
from petgui.formats.interfile.geometry import read_scanner, scanner_lines, siemens_layout, siemens_segment_order
from petgui.formats.interfile.header import (
    Header,
    Lines,
    braces,
    plain,
    stir_opening,
    writing_pair,
)
from petgui.formats.source import naming
from petgui.formats.stored_sinogram import Storage, stored_sinogram
from petgui.model.errors import InputError
from petgui.model.layout import Segment, SinogramLayout
from petgui.model.progress import Progress
from petgui.model.scan import Bed, ListMode, Scan, Sinogram
from petgui.model.scanner import Scanner

DELAYEDS_ENDING = "_delayeds.hs"

_SINGLES_KEY = "%bucket singles rate [{}]"
_ARC_CORRECTIONS = ("arccorrection", "arccorrected", "radialarc-correction")


def is_sinogram(header: Header) -> bool:
    labels = [header.word(f"matrix axis label [{axis}]") for axis in (1, 2)]
    return labels[0] in ("tangentialcoordinate", "bin", "sinogramprojections") or labels[1] in (
        "projection",
        "sinogramviews",
    )


def read(header: Header, scanner: Scanner | None) -> Scan:
    scan = _read_alone(header, scanner)
    other = header.source.beside(Path(header.source.name).stem + DELAYEDS_ENDING)
    if other is None or scan.bed.delayeds:
        return scan
    with naming(other.name):
        delayeds = _read_alone(Header(other), scanner)
        if delayeds.layout != scan.layout or isinstance(delayeds.bed.prompts, ListMode):
            raise InputError(f"its geometry differs from that of {scan.name}, whose delayeds it is named as")
    bed = replace(scan.bed, delayeds=delayeds.bed.prompts)
    return replace(scan, beds=(bed,), sources=scan.sources + delayeds.sources)


def _read_alone(header: Header, scanner: Scanner | None) -> Scan:
    if header.word("compression") == "on":
        raise InputError(
            "it is compressed by Siemens' own scheme. Export it uncompressed, or export the list-mode data"
        )
    if max(header.integer(key, default=1) for key in ("number of time frames", "total number of data sets")) > 1:
        raise InputError("it holds several time frames. Give each frame as a file of its own")
    applied = [item for item in header.items("applied corrections") if plain(item) != "none"]
    corrections = tuple(item for item in applied if plain(item) not in _ARC_CORRECTIONS)
    read_storage = _siemens_storage if header.is_siemens else _stir_storage
    storage = read_storage(header, read_scanner(header, scanner), len(corrections) < len(applied))

    kinds = [header.word(f"scan data type description [{number}]") for number in (1, 2)]
    if kinds[0] not in ("", "prompts"):
        corrections += (header.text("scan data type description [1]"),)
    prompts, end = _sinogram(header, storage, header.data_offset(), corrections)
    delayeds = None
    if kinds[1] in ("randoms", "delayeds"):
        without_tof = replace(storage, layout=replace(storage.layout, tof_bins=1))
        delayeds, _ = _sinogram(header, without_tof, header.data_offset(2, default=end), ())
    bed = Bed(prompts, delayeds, read_frame(header))
    texts = takewhile(bool, (header.text(_SINGLES_KEY.format(bucket)) for bucket in count(1)))
    if rates := [header.number(_SINGLES_KEY.format(bucket)) for bucket, _ in enumerate(texts, 1)]:
        bed = replace(bed, singles=lambda frame, progress: np.array(rates))
    return Scan((bed,), read_exam(header), header.source.name, (header.source.path, header.data_file().path))


def _stir_storage(header: Header, scanner: Scanner | None, arc_corrected: bool) -> Storage:
    labels = [header.word(f"matrix axis label [{axis}]") for axis in (2, 3, 4)]
    if sorted(labels[:2]) != ["axialcoordinate", "view"] or labels[2] != "segment":
        raise InputError("its axes are not tangential coordinate, then view and axial coordinate, then segment")
    view_axis = 2 + labels.index("view")
    planes = header.integers(f"matrix size [{5 - view_axis}]")
    lows, highs = (header.integers(f"{end} ring difference per segment") for end in ("minimum", "maximum"))
    if not len(planes) == len(lows) == len(highs) == header.integer("matrix size [4]"):
        raise InputError("its lists of axial sizes and ring differences do not each have one entry per segment")
    stored = list(map(Segment, lows, highs, planes, strict=True))
    segments = tuple(sorted(stored, key=lambda segment: segment.low))
    widest = max(stored, key=lambda segment: segment.planes)
    implied_rings = (widest.planes * widest.slice_step + 1) // 2
    sizes_cm = [header.number(f"{which} bin size (cm)") for which in ("effective central", "default")]
    layout = SinogramLayout(
        header.integer("number of rings", default=implied_rings),
        segments,
        header.integer(f"matrix size [{view_axis}]"),
        header.integer("matrix size [1]"),
        scanner,
        arc_corrected,
        next((round(10 * size, 6) for size in sizes_cm if arc_corrected and size and size > 0), None),
        header.integer("matrix size [5]", default=1),
    )
    return Storage(layout, [segments.index(segment) for segment in stored], views_before_planes=view_axis == 3)


def _siemens_storage(header: Header, scanner: Scanner | None, arc_corrected: bool) -> Storage:
    bins, views, planes = (header.integer(f"matrix size [{axis}]") for axis in (1, 2, 3))
    bin_mm = header.number("scale factor (mm/pixel) [1]") if arc_corrected else None
    layout = siemens_layout(header, scanner, views, bins, arc_corrected=arc_corrected, arc_bin_mm=bin_mm)
    layout = replace(layout, tof_bins=header.integer("matrix size [4]", default=layout.tof_bins))
    if planes not in (layout.planes, layout.planes * layout.tof_bins):
        raise InputError(f"it has {planes} planes, but its rings, span and ring difference give {layout.planes}")
    return Storage(layout, siemens_segment_order(layout))


def _sinogram(header: Header, storage: Storage, offset: int, corrections: tuple[str, ...]) -> tuple[Sinogram, int]:
    """The sinogram that starts at `offset`, and where it ends."""
    data = header.data_file()
    end = offset + storage.layout.size * storage.layout.tof_bins * header.dtype().itemsize
    if data.size_bytes() > end and not header.is_siemens:
        raise InputError(
            f"its data file {data.name} has {data.size_bytes():,} bytes, "
            f"but the sizes in the header explain only {end:,}"
        )
    sinogram = stored_sinogram(data, offset, header.dtype(), header.scale(), storage)
    return replace(sinogram, corrections=corrections), end


def output_files(path: Path) -> list[Path]:
    """Header and data of the prompts, then of the delayeds."""
    delayeds = path.with_name(path.stem + DELAYEDS_ENDING)
    return [path, path.with_suffix(".s"), delayeds, delayeds.with_suffix(".s")]


def write(scan: Scan, path: Path, progress: Progress) -> list[Path]:
    bed, files = scan.bed, output_files(path)
    if isinstance(bed.prompts, ListMode):
        raise InputError(f"{scan.name} is list-mode data, and must be binned before it is written as a sinogram")
    _write_one(scan, bed.prompts, files[0], files[1], progress)
    if bed.delayeds:
        _write_one(scan, bed.delayeds, files[2], files[3], progress)
        return [files[0], files[2]]
    # Delayeds left from the file that was overwritten would be taken for this scan's.
    for stale in files[2:]:
        stale.unlink(missing_ok=True)
    return [path]


def _write_one(scan: Scan, sinogram: Sinogram, path: Path, data_path: Path, progress: Progress) -> None:
    layout, scanner = sinogram.layout, sinogram.layout.geometry
    applied = [*["arc correction"] * layout.arc_corrected, *sinogram.corrections]
    bin_cm = (layout.arc_bin_mm or scanner.central_bin_mm) / 10
    singles = scan.bed.singles(None, progress.quiet()) if scan.bed.singles else None
    lines: Lines = [
        *stir_opening(data_path, scanner.name, stir_exam_lines(scan.exam), "Emission"),
        ("applied corrections", braces(applied or ["None"])),
        ("number of dimensions", 4),
        ("matrix axis label [4]", "segment"),
        ("!matrix size [4]", len(layout.segments)),
        ("matrix axis label [3]", "axial coordinate"),
        ("!matrix size [3]", braces(segment.planes for segment in layout.segments)),
        ("matrix axis label [2]", "view"),
        ("!matrix size [2]", layout.views),
        ("matrix axis label [1]", "tangential coordinate"),
        ("!matrix size [1]", layout.bins),
        ("minimum ring difference per segment", braces(segment.low for segment in layout.segments)),
        ("maximum ring difference per segment", braces(segment.high for segment in layout.segments)),
        ("Scanner parameters", ""),
        *scanner_lines(scanner),
        ("Default bin size (cm)", bin_cm),
        ("Maximum number of non-arc-corrected bins", layout.bins),
        ("Default number of arc-corrected bins", layout.bins),
        ("Energy resolution", scan.exam.energy_resolution),
        ("Reference energy (in keV)", scan.exam.energy_resolution and 511),
        ("End scanner parameters", ""),
        ("effective central bin size (cm)", bin_cm if layout.arc_corrected else None),
        ("number of time frames", 1),
        *frame_lines(scan.bed.frame_s),
        *((_SINGLES_KEY.format(n), float(rate)) for n, rate in enumerate([] if singles is None else singles, 1)),
        ("!END OF INTERFILE", ""),
    ]
    progress.start(f"Writing {path.name}", 1)
    with writing_pair(path, data_path, lines) as stream:
        if layout.tof_bins > 1:
            sinogram = Sinogram.from_array(layout, sinogram.to_array())
        for first, piece in sinogram.read(progress):
            stream.seek(4 * first * layout.chords)
            stream.write(np.ascontiguousarray(piece, "<f4").data)
