"""One reader's folder: the images in the order of reading, and the answers so far.

It can be taken to another computer. It holds no scheme, no case number, and no truth but that of the training.
"""

from pathlib import Path

import filelock
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from petgui.formats.source import naming
from petgui.formats.stored_array import map_array, write_array
from petgui.formats.writing import explaining_write_errors, write_text
from petgui.model.errors import InputError

FORMAT_VERSION, ENDING, INDEX = 1, ".reading", "reading.json"
RATINGS = ("Surely none", "Probably none", "Possibly none", "Possibly a lesion", "Probably a lesion", "Surely a lesion")


class Page(BaseModel):
    model_config = ConfigDict(frozen=True)

    part: int  # from 1
    is_training: bool
    lesion_yx: tuple[float, float] | None = None  # in training only


class Contents(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT_VERSION
    token: str  # tells this reader's folder from every other
    reader: str
    is_simulated: bool
    top: float  # of the grey scale at the start; it is the same for every image
    radius_voxels: float
    pages: list[Page]


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    rating: int = Field(ge=1, le=len(RATINGS))
    mark_yx: tuple[float, float]
    seconds: float = 0.0


_ANSWERS = TypeAdapter(list[Answer])


def is_booklet(path: Path) -> bool:
    return (path / INDEX).is_file()


class Booklet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not is_booklet(folder):
            raise InputError(f"{folder.name} is not a reader's folder: it has no {INDEX}")
        with naming(f"{folder.name}: {INDEX}"):
            try:
                self.contents = Contents.model_validate_json((folder / INDEX).read_bytes())
            except ValidationError:
                raise InputError("it is damaged") from None
            if self.contents.format > FORMAT_VERSION:
                raise InputError("it was made by a newer petgui. Update the program to open it")

    @classmethod
    def create(cls, folder: Path, contents: Contents, images: NDArray[np.float32]) -> None:
        write_array(folder / "images.npy", images.clip(-6e4, 6e4).astype(np.float16))
        write_text(folder / INDEX, contents.model_dump_json())

    def image(self, page: int) -> NDArray[np.float32]:
        return np.array(map_array(self.folder / "images.npy")[page], np.float32)

    def answers(self) -> list[Answer]:
        path = self.folder / "answers.json"
        with naming(f"{self.folder.name}: {path.name}"):
            try:
                found = _ANSWERS.validate_json(path.read_bytes()) if path.exists() else []
            except ValidationError:
                raise InputError("it is damaged") from None
            if len(found) > len(self.contents.pages):
                raise InputError("it has more answers than there are images")
            return found

    def record(self, first_page: int, answers: list[Answer]) -> int:
        """They are on disk when this returns, and no earlier answer is ever changed. Returns how many were new."""
        with explaining_write_errors(self.folder), filelock.FileLock(self.folder / ".lock", timeout=10):
            known = self.answers()
            if first_page > len(known) or first_page + len(answers) > len(self.contents.pages):
                raise InputError("Images are answered in their order, each once")
            for page, (old, new) in enumerate(zip(known[first_page:], answers, strict=False), first_page + 1):
                if old != new:
                    raise InputError(
                        f"{self.contents.reader} has given another answer to image {page} already, in another window "
                        "or copy. The earlier answers are kept"
                    )
            added = answers[len(known) - first_page :]
            write_text(self.folder / "answers.json", _ANSWERS.dump_json(known + added).decode())
            return len(added)
