"""Writes scans and images in the format that the file's extension names."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from petgui.formats import nifti, petlink
from petgui.formats.interfile import image, sinogram
from petgui.formats.signatures import OUR_SLICES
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


def _write_dicom(series: Series, folder: Path, progress: Progress) -> list[Path]:
    from petgui.formats.dicom.writer import write

    return write(series, folder, progress)


def _dicom_files(folder: Path) -> list[Path]:
    """Our own earlier slices can be replaced. Nothing is ever mixed in with other files."""
    held = list(folder.glob("[!.]*")) if folder.is_dir() else []
    if folder.is_file() or not all(re.fullmatch(OUR_SLICES, path.name) for path in held):
        raise InputError(f"{folder.resolve().name} exists already and holds other data. Name a new folder for DICOM")
    return held


DICOM = ""  # a folder, whose name has no ending
WRITERS = {
    ".nii.gz": Writer("NIfTI, compressed", False, nifti.write),
    ".nii": Writer("NIfTI", False, nifti.write),
    ".hv": Writer("Interfile image", False, image.write, image.output_files),
    DICOM: Writer("DICOM folder", False, _write_dicom, _dicom_files),
    ".hs": Writer("Interfile sinogram", True, sinogram.write, sinogram.output_files),
    ".l.hdr": Writer("PETLINK list-mode", True, petlink.write, petlink.output_files),
}


def writer_for(path: Path, is_scan: bool, sources: Iterable[Path], overwrite: bool) -> Writer:
    """Refuses, before any work is done, a name that could not be written afterwards."""
    fitting = {ending: writer for ending, writer in WRITERS.items() if ending and writer.takes_scans == is_scan}
    writer = next((writer for ending, writer in fitting.items() if path.name.lower().endswith(ending)), None)
    if not (writer or is_scan) and (path.is_dir() or not re.fullmatch(r"\.[a-zA-Z]\w{0,3}", path.suffix)):
        writer = WRITERS[DICOM]
    if writer is None:
        rest = "" if is_scan else ", or have no ending for a folder of DICOM files"
        raise InputError(
            f"{path.name}: the name of {'a scan' if is_scan else 'an image'} must end in {' or '.join(fitting)}{rest}"
        )
    check_outputs(writer.output_files(path), sources, overwrite)
    return writer


def save(
    data: Scan | Volume | Series, path: Path, overwrite: bool, progress: Progress, keep_identity: bool = False
) -> list[Path]:
    """Returns the files that open it again."""
    writer = writer_for(path, isinstance(data, Scan), data.sources, overwrite)
    if isinstance(data, Scan) and data.bed.delay_s and data.exam.scan_time:  # a file's clock starts at its scan time
        start = data.exam.scan_time + timedelta(seconds=round(data.bed.delay_s))
        data = replace(data, exam=replace(data.exam, scan_time=start))
    if not (isinstance(data, Scan) or keep_identity):
        data = data.changed(lambda volume: replace(volume, subject=None))
    return writer.write(Series((data,)) if isinstance(data, Volume) else data, path, progress)
