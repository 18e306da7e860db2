"""Keeps a value on disk between its uses, so that memory holds one bed of a scan at a time."""

import io
import pickle
import tempfile
from typing import Any

import cloudpickle
import numpy as np

from petgui.compute.workers import Workers
from petgui.formats.source import naming
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.study import local


class Shelved[Value]:
    """Its file has no name, and is gone when it is closed or the program ends."""

    def __init__(self, value: Value) -> None:
        live: list[Any] = []
        buffers: list[pickle.PickleBuffer] = []

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, part: Any) -> int | None:
                if not isinstance(part, Workers | Progress | Scan):  # these stay as they are
                    return None
                live.append(part)
                return len(live) - 1

        outline = io.BytesIO()
        Pickler(outline, protocol=5, buffer_callback=buffers.append).dump(value)
        self._outline, self._live, self._sizes = outline.getvalue(), live, [each.raw().nbytes for each in buffers]
        with naming("The working file of a bed position"):
            local.home().mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=local.home())  # noqa: SIM115  (/tmp may itself be memory)
            self._file.writelines(each.raw() for each in buffers)
            self._file.flush()

    def take(self) -> Value:
        self._file.seek(0)
        buffers = [np.empty(size, np.uint8) for size in self._sizes]
        for buffer in buffers:
            self._file.readinto(buffer.data)
        unpickler = pickle.Unpickler(io.BytesIO(self._outline), buffers=buffers)
        unpickler.persistent_load = self._live.__getitem__  # type: ignore[method-assign]
        value: Value = unpickler.load()
        return value

    def close(self) -> None:
        self._file.close()
