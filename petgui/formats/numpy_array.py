"""NumPy's .npy. An .npz is a zip of these."""

import math

import numpy as np
from numpy.lib import format as npy

from petgui.formats.arrays import image_of
from petgui.formats.opening import OpenSettings
from petgui.formats.source import Source, decoding
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.volume import Series, Volume


def read(source: Source, settings: OpenSettings, progress: Progress) -> Volume | Series:
    with source.open() as stream, decoding("a NumPy array"):
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if stream.tell() + math.prod(shape) * dtype.itemsize > source.size_bytes():
            raise InputError(f"it is cut short: it is too small for its {' x '.join(map(str, shape))} values")

    def values() -> np.ndarray:
        with source.open() as stream, decoding("a NumPy array"):
            return npy.read_array(stream, allow_pickle=False)

    return image_of(shape, dtype, values, settings)
