"""NIfTI-1 and NIfTI-2, plain or gzipped, as one file or as a pair. Their affines are RAS."""

import gzip
import logging
import math
import re
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from petgui.formats import bids
from petgui.formats.interfile.header import read_values
from petgui.formats.opening import OpenSettings
from petgui.formats.source import Source, decoding
from petgui.formats.writing import replacing
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.volume import UNORIENTED, Grid, Series, Volume, check_image_size, image_of_frames, units_and_factor

_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_GZIP = b"\x1f\x8b"
_BEST_GZIP_RATIO = 1032
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by the low bits of xyzt_units: metres, microns
_PIECE_VOXELS = 2**22


def _unzipped(stream: IO[bytes]) -> Any:
    is_gzipped = stream.read(2) == _GZIP
    stream.seek(0)
    return gzip.GzipFile(fileobj=stream) if is_gzipped else nullcontext(stream)


def version(source: Source, start: bytes) -> int | None:
    if start.startswith(_GZIP):
        with suppress(InputError), source.open() as stream, _unzipped(stream) as content:
            start = content.read(348)
    return 1 if start[344:348] in (b"n+1\0", b"ni1\0") else 2 if start[4:8] in (b"n+2\0", b"ni2\0") else None


def _data_file(source: Source, header: Any) -> Source:
    if b"+" in header["magic"].item():
        return source
    name = re.sub(r"(?i)(\.hdr)?(\.gz)?$", "", source.name, count=1) + ".img"
    if found := source.beside(name) or source.beside(f"{name}.gz"):
        return found
    raise InputError(f"its data file {name} was not found. Keep the two files in one folder")


def read(source: Source, settings: OpenSettings, progress: Progress) -> Volume | Series:
    import nibabel

    logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)
    kind: Any = nibabel.Nifti1Header if version(source, source.start(348)) == 1 else nibabel.Nifti2Header
    with source.open() as stream, _unzipped(stream) as content, decoding("NIfTI"), np.errstate(all="ignore"):
        header = kind(content.read(kind.sizeof_hdr))
        shape, dtype, offset = (*header.get_data_shape(), 1, 1, 1, 1), header.get_data_dtype(), header.get_data_offset()
        affine, (slope, intercept) = _RAS_TO_LPS @ header.get_best_affine(), header.get_slope_inter()
    check_image_size(shape[: max(header["dim"][0], 3)])
    if max(shape[4:]) > 1 or dtype.kind not in "iuf":
        raise InputError("it holds vectors, colours or complex numbers, and not one value in each voxel")
    data, needed_bytes = _data_file(source, header), offset + math.prod(shape) * dtype.itemsize
    if offset < 0 or needed_bytes > data.size_bytes() * (_BEST_GZIP_RATIO if data.start(2) == _GZIP else 1):
        raise InputError(f"it is cut short: the sizes in its header need {needed_bytes:,} bytes")
    description = header["descrip"].item().decode("ascii", "replace")
    affine[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    oriented = bool(header["sform_code"] or header["qform_code"]) and UNORIENTED not in description
    grid, sidecar = Grid.of(shape[2::-1], affine, oriented), bids.Sidecar(source)
    ours = re.search(r"petgui, units ([^,]+)", description)
    units, to_units = units_and_factor(ours[1] if ours else sidecar.text("Units"))

    values = np.empty(math.prod(shape), np.float32)
    progress.start("Reading the image", len(values))
    with data.open() as stream, _unzipped(stream) as content, np.errstate(all="ignore"):
        content.seek(offset)
        for piece in np.array_split(values, len(values) // _PIECE_VOXELS + 1):
            piece[:] = read_values(content, dtype, piece.shape, (slope or 1) * to_units)
            piece += np.float32((intercept or 0) * to_units)
            progress.advance(len(piece))
    exam, calibration = sidecar.exam_and_calibration(units)
    sources = source.path, data.path, *sidecar.sources
    frames, applied = values.reshape(-1, *grid.shape_zyx), sidecar.corrections
    volumes = [Volume(each, grid, units, exam, sources, calibration, corrections=applied) for each in frames]
    return image_of_frames(volumes, sidecar.frames_s(len(volumes), progress))


def write(series: Series, path: Path, progress: Progress) -> list[Path]:
    import nibabel

    first = series.volumes[0]
    values = first.values if len(series.volumes) == 1 else np.stack([volume.values for volume in series.volumes])
    affine = _RAS_TO_LPS @ first.grid.affine
    image = cast(Any, nibabel).Nifti1Image(np.asarray(values, np.float32).T, affine)
    image.set_sform(affine, "scanner")
    # A qform cannot hold the shear of a tilted gantry, and readers that prefer it would misplace the slices.
    directions = affine[:3, :3] / first.grid.spacing_mm_zyx[::-1]
    image.set_qform(affine, "scanner" if np.allclose(directions.T @ directions, np.eye(3), atol=1e-3) else "unknown")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = f"petgui, units {first.stated_units}" + ("" if first.grid.oriented else f", {UNORIENTED}")
    with replacing(path) as temporary:
        nibabel.save(image, temporary)
    bids.write_sidecar(series, path, progress)
    return [path]
