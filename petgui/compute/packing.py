"""Turns a task into bytes for another computer. What could say whose data they are cannot be packed."""

import importlib
import io
import pickle
from pathlib import PurePath
from typing import Any

import cloudpickle
from numba.core.dispatcher import Dispatcher

from petgui.compute.workers import Workers
from petgui.model.exam import Exam
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Subject, Volume

_PRIVATE = (PurePath, Exam, Scan, Subject, Volume)


def _kernel(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _serial() -> Workers:
    return Workers(Progress(), 1)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, _PRIVATE):
            raise TypeError(f"a task for a cluster holds a {type(part).__name__}")
        if isinstance(part, Dispatcher):  # by name, or else it would be compiled anew for each task
            return _kernel, (part.py_func.__module__, part.py_func.__name__)
        if isinstance(part, Workers | Progress):
            return (_serial if isinstance(part, Workers) else Progress), ()
        return super().reducer_override(part)


def packed(value: Any) -> bytes:
    """`pickle.loads` unpacks it."""
    buffer = io.BytesIO()
    _Packer(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()
