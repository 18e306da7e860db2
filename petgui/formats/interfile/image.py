"""Images: STIR's `.hv` and Siemens' `.v.hdr`, both placed as STIR places them."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from petgui.formats.interfile.exam import frame_lines, read_exam, read_frame, stir_exam_lines
from petgui.formats.interfile.header import Header, Lines, braces, check_length, read_values, stir_opening, writing_pair
from petgui.model.errors import InputError
from petgui.model.exam import scanner_to_patient
from petgui.model.progress import Progress
from petgui.model.volume import (
    Calibration,
    Grid,
    Series,
    Volume,
    check_image_size,
    image_of_frames,
    units_and_factor,
    upright,
)


def _grid(header: Header, position: str | None) -> Grid:
    counts = [header.integer(f"matrix size [{axis}]") for axis in (1, 2, 3)]
    affine = np.eye(4)
    for axis, count in enumerate(counts):
        keys = [f"{word} factor (mm/pixel) [{axis + 1}]" for word in ("scaling", "scale")]
        step_mm, first_mm = header.number(*keys), header.number(f"first pixel offset (mm) [{axis + 1}]")
        if step_mm is None or step_mm <= 0:
            raise InputError(f"the header gives no voxel size above zero in '{keys[0]}'")
        affine[axis, axis] = step_mm
        affine[axis, 3] = -(count // 2) * step_mm * (axis < 2) if first_mm is None else first_mm
    # STIR projects an image only if it starts a whole number of slices from z = 0.
    slices_off = affine[2, 3] / affine[2, 2]
    centre_mm = (
        float(counts[2] - 1) / 2 * affine[2, 2] if math.isclose(slices_off, round(slices_off), abs_tol=1e-3) else None
    )
    return Grid.of(counts[::-1], scanner_to_patient(position) @ affine, bool(position), centre_mm)


def read(header: Header) -> Volume | Series:
    exam, dtype = read_exam(header), header.dtype()
    if header.is_siemens:  # no description of their axes is public, so the patient's sides stay unknown
        exam = replace(exam, patient_position=None)
    grid, frames = _grid(header, exam.patient_position), header.integer("number of time frames", default=1)
    check_image_size((frames, *grid.shape_zyx))
    data, frame_bytes = header.data_file(), grid.size * dtype.itemsize
    offsets = [header.data_offset(n + 1, default=header.data_offset() + n * frame_bytes) for n in range(frames)]
    check_length(data, max(offsets) + frame_bytes)
    units, to_units = units_and_factor(header.text("image units", "quantification units"))
    applied, volumes = tuple(header.items("applied corrections")), []
    calibration = Calibration.of(units, exam.scan_time) if units == "Bq/ml" and "decay" in applied else None
    with data.open() as stream:
        for number, offset in enumerate(offsets, 1):
            stream.seek(offset)
            values = read_values(stream, dtype, grid.shape_zyx, header.scale(number) * to_units).copy()
            volumes.append(
                Volume(values, grid, units, exam, (header.source.path, data.path), calibration, corrections=applied)
            )
    return image_of_frames(volumes, [read_frame(header, number) for number in range(1, frames + 1)])


def output_files(path: Path) -> list[Path]:
    return [path, path.with_suffix(".v")]


def write(series: Series, path: Path, progress: Progress) -> list[Path]:
    first = series.volumes[0]
    # Head first and supine is how STIR's coordinates are told apart from unknown ones.
    position = first.exam.patient_position or ("HFS" if first.grid.oriented else None)
    to_scanner = scanner_to_patient(position).T
    turn = upright(Grid.of(first.grid.shape_zyx, to_scanner @ first.grid.affine))
    affine = turn.grid.affine
    if not np.allclose(affine[:3, :3], np.diag(np.diag(affine)[:3]), atol=1e-4 * min(turn.grid.spacing_mm_zyx)):
        raise InputError(f"{path.name}: Interfile cannot hold a tilted image. Write it as NIfTI")
    data_path = output_files(path)[1]
    lines: Lines = [
        *stir_opening(data_path, None, stir_exam_lines(replace(first.exam, patient_position=position)), "Image"),
        ("process status", "Reconstructed"),
        ("image units", None if first.units == "arbitrary" else first.stated_units),
        ("applied corrections", braces(first.corrections) if first.corrections else None),
        ("number of dimensions", 3),
    ]
    for axis, label in enumerate("xyz"):
        lines.append((f"matrix axis label [{axis + 1}]", label))
        lines.append((f"!matrix size [{axis + 1}]", turn.grid.shape_zyx[2 - axis]))
        lines.append((f"scaling factor (mm/pixel) [{axis + 1}]", float(affine[axis, axis])))
    lines += [(f"first pixel offset (mm) [{axis + 1}]", float(affine[axis, 3])) for axis in range(3)]
    lines.append(("number of time frames", len(series.volumes)))
    for number in range(len(series.volumes)):
        lines += frame_lines(series.frames_s[number] if series.frames_s else None, number + 1)
        lines.append((f"data offset in bytes[{number + 1}]", 4 * first.grid.size * number or None))
    with writing_pair(path, data_path, [*lines, ("!END OF INTERFILE", "")]) as stream:
        for volume in series.volumes:
            progress.check()
            stream.write(np.ascontiguousarray(turn.apply(volume.values), "<f4").data)
    return [path]
