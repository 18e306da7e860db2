"""Each dataset of three or four dimensions in an HDF5 file."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import h5py

from petgui.formats.arrays import image_of
from petgui.formats.entry import Entry
from petgui.formats.opening import OpenSettings
from petgui.formats.signatures import GE_ADVICE
from petgui.formats.source import Source, decoding
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.volume import Series, Volume


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    with source.open() as stream, decoding("HDF5"), h5py.File(stream, "r") as file:
        yield file


def entries(source: Source) -> list[Entry]:
    found: list[Entry] = []

    def visit(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.ndim in (3, 4) and not (node.external or node.is_virtual):
            read = partial(_read, source, name, node.shape, node.dtype)
            found.append(Entry(source.path, name, read, name, " x ".join(map(str, node.shape)), is_image=True))

    with _opened(source) as file:
        if "HeaderData" in file:
            raise InputError(GE_ADVICE)
        file.visititems(visit)
    if not found:
        raise InputError("it holds no dataset of three or four dimensions")
    return found


def _read(
    source: Source, name: str, shape: tuple[int, ...], dtype: Any, settings: OpenSettings, progress: Progress
) -> Volume | Series:
    def values() -> Any:
        with _opened(source) as file:
            return file[name][...]

    return image_of(shape, dtype, values, settings)
