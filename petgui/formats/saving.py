"""Writes scans and images in the format that the file's extension names."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from petgui.formats import nifti, petlink
from petgui.formats.interfile import image, sinogram
from petgui.formats.loading import Data
from petgui.formats.writing import check_outputs
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Series, Volume


@dataclass(frozen=True)
class Writer:
    title: str
    takes_scans: bool
    write: Callable[[Any, Path, Progress], list[Path]]
    output_files: Callable[[Path], list[Path]] = lambda path: [path]


WRITERS = {
    ".nii.gz": Writer("NIfTI, compressed", False, nifti.write),
    ".nii": Writer("NIfTI", False, nifti.write),
    ".hv": Writer("Interfile image", False, image.write, image.output_files),
    ".hs": Writer("Interfile sinogram", True, sinogram.write, sinogram.output_files),
    ".l.hdr": Writer("PETLINK list-mode", True, petlink.write, petlink.output_files),
}


def writer_for(path: Path, is_scan: bool, sources: Iterable[Path], overwrite: bool) -> Writer:
    """Refuses, before any work is done, a name that could not be written afterwards."""
    fitting = {ending: writer for ending, writer in WRITERS.items() if writer.takes_scans == is_scan}
    writer = next((writer for ending, writer in fitting.items() if path.name.lower().endswith(ending)), None)
    if writer is None:
        raise InputError(
            f"{path.name}: the name of {'a scan' if is_scan else 'an image'} must end in {' or '.join(fitting)}"
        )
    check_outputs(writer.output_files(path), sources, overwrite)
    return writer


def save(data: Data, path: Path, overwrite: bool, progress: Progress) -> list[Path]:
    """Returns the files that open it again."""
    writer = writer_for(path, isinstance(data, Scan), data.sources, overwrite)
    return writer.write(Series((data,)) if isinstance(data, Volume) else data, path, progress)
