"""Hands a header to the reader of what it describes."""

from dataclasses import replace
from functools import partial

from petgui.formats.entry import Data, Entry
from petgui.formats.micropet import image, list_mode, sinogram
from petgui.formats.micropet.header import Header
from petgui.formats.opening import OpenSettings
from petgui.formats.source import Source
from petgui.model.errors import InputError
from petgui.model.progress import Progress

_LIST_MODE, _SINOGRAM, _IMAGE = 1, 2, 5
_OTHERS = {3: "a normalisation", 4: "attenuation factors", 6: "a blank scan", 9: "a scatter estimate"}


def entries(source: Source) -> list[Entry]:
    header = Header.read(source)
    kind = header.main.integer("file_type")
    if kind == _LIST_MODE:
        return [
            Entry(
                source.path, source.name, lambda settings, progress: list_mode.read(header, settings.chosen_scanner())
            )
        ]
    if kind in (_IMAGE, image.MU_MAP):
        return [Entry(source.path, source.name, lambda settings, progress: image.read(header, progress), is_image=True)]
    if kind != _SINOGRAM:
        raise InputError(
            f"it holds {_OTHERS.get(kind, f'data of file type {kind}')}, and not an emission scan or an image"
        )
    frames = sinogram.frames_of(header)

    def read(name: str, numbers: list[int], settings: OpenSettings, progress: Progress) -> Data:
        return replace(sinogram.read(header, numbers, settings.chosen_scanner()), name=name)

    names = [source.name + f", frame {number + 1}" * (len(frames) > 1) for number in range(len(frames))]
    return [
        Entry(source.path, name, partial(read, name, numbers), f"block {numbers[0]}")
        for name, numbers in zip(names, frames, strict=True)
    ]
