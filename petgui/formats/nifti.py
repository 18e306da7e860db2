"""NIfTI-1 and NIfTI-2 in one file, plain or gzipped. Their affines are RAS."""

import gzip
import json
import re
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from petgui.formats.source import Source, naming
from petgui.formats.writing import replacing
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.volume import Grid, Series, Volume, check_image_size, known_units

_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_GZIP = b"\x1f\x8b"
_BEST_GZIP_RATIO = 1032
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by the low bits of xyzt_units: metres, microns
_UNORIENTED = "orientation unknown"


def _unzipped(stream: IO[bytes], is_gzipped: bool) -> Any:
    return gzip.GzipFile(fileobj=stream) if is_gzipped else nullcontext(stream)


def version(source: Source, start: bytes) -> int | None:
    if start.startswith(_GZIP):
        with source.open() as stream, _unzipped(stream, True) as content:
            start = content.read(348)
    return 1 if start[344:348] == b"n+1\0" else 2 if start[4:8] == b"n+2\0" else None


def read(source: Source) -> Volume | Series:
    import nibabel

    start = source.start(348)
    is_gzipped = start.startswith(_GZIP)
    kind: Any = nibabel.Nifti1Image if version(source, start) == 1 else nibabel.Nifti2Image
    with source.open() as stream, _unzipped(stream, is_gzipped) as content:
        try:
            image = kind.from_stream(content)
        except (nibabel.spatialimages.HeaderDataError, nibabel.wrapstruct.WrapStructError, ValueError) as error:
            raise InputError(f"its NIfTI header is damaged: {error}") from None
        shape = (*image.shape, 1, 1, 1)
        check_image_size(shape[: max(len(image.shape), 3)])
        if max(shape[4:], default=1) > 1 or image.get_data_dtype().kind not in "iuf":
            raise InputError("it holds vectors, colours or complex numbers, and not one value in each voxel")
        needed_bytes = image.dataobj.offset + int(np.prod(shape)) * image.get_data_dtype().itemsize
        if needed_bytes > source.size_bytes() * (_BEST_GZIP_RATIO if is_gzipped else 1):
            raise InputError(f"it is cut short: the sizes in its header need {needed_bytes:,} bytes")
        frames = np.array(np.asarray(image.dataobj, np.float32).reshape(shape[:4], order="F").T, order="C")

    header, description = image.header, image.header["descrip"].item().decode("ascii", "replace")
    affine = _RAS_TO_LPS @ image.affine
    affine[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    oriented = bool(header["sform_code"] or header["qform_code"]) and _UNORIENTED not in description
    grid, sidecar = Grid.of(frames.shape[1:], affine, oriented), _sidecar(source)
    ours = re.search(r"units ([^,]+)", description)
    units = known_units(ours[1] if ours else str(sidecar.get("Units", "")))
    volumes = tuple(Volume(values, grid, units, sources=(source.path,)) for values in frames)
    return volumes[0] if len(volumes) == 1 else Series(volumes)


def _sidecar(source: Source) -> dict[str, Any]:
    """The BIDS description of the same name."""
    found = source.beside(re.sub(r"(\.nii)?(\.gz)?$", "", source.name, count=1, flags=re.IGNORECASE) + ".json")
    if found is None:
        return {}
    with naming(found.name):
        try:
            content = json.loads(found.start(2**24))
        except ValueError as error:
            raise InputError(f"it is not valid JSON: {error}") from None
    return content if isinstance(content, dict) else {}


def write(series: Series, path: Path, progress: Progress) -> list[Path]:
    import nibabel

    first = series.volumes[0]
    values = first.values if len(series.volumes) == 1 else np.stack([volume.values for volume in series.volumes])
    affine = _RAS_TO_LPS @ first.grid.affine
    image = cast(Any, nibabel).Nifti1Image(np.asarray(values, np.float32).T, affine)
    image.set_sform(affine, "scanner")
    image.set_qform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = f"petgui, units {first.units}" + ("" if first.grid.oriented else f", {_UNORIENTED}")
    with replacing(path) as temporary:
        nibabel.save(image, temporary)
    return [path]
