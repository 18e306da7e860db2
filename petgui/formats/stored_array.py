"""A study's own arrays, in NumPy's format."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.formats.writing import replacing
from petgui.model.errors import InputError


def write_array(path: Path, values: NDArray[Any]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as stream:
        np.save(stream, np.ascontiguousarray(values), allow_pickle=False)


def map_array(path: Path) -> NDArray[Any]:
    """It is read from disk as it is used."""
    try:
        return np.asarray(np.load(path, "r"))
    except OSError, ValueError, EOFError:
        raise InputError(f"The file {path.parent.name}/{path.name} is missing or damaged") from None
