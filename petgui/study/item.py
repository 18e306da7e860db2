"""Something that a study keeps in a folder of its own, described by `item.json`."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ValidationError

from petgui import __version__
from petgui.formats.source import naming
from petgui.formats.writing import write_text
from petgui.model.errors import InputError
from petgui.study.folder import Study, checked_label


def versions() -> dict[str, str]:
    return {"petgui": __version__, "numpy": version("numpy"), "numba": version("numba")}


class Item[Record: BaseModel]:
    SECTION: ClassVar[str]  # the study's folder for this kind
    NOUN: ClassVar[str]
    RECORD: ClassVar[type[Any]]  # it has a `label`

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with naming(f"The study's file {self.SECTION}/{folder.name}/item.json"):
            try:
                self.record: Record = self.RECORD.model_validate_json((folder / "item.json").read_bytes())
            except ValidationError:
                raise InputError("it is damaged") from None

    @property
    def label(self) -> str:
        return str(getattr(self.record, "label"))  # noqa: B009

    def update(self, **changes: Any) -> None:
        self.record = type(self)(self.folder).record.model_copy(update=changes)
        write_text(self.folder / "item.json", self.record.model_dump_json(indent=1))

    @classmethod
    def all_in(cls, study: Study) -> list[Self]:
        return list(map(cls, study.item_folders(cls.SECTION)))

    @classmethod
    def find(cls, study: Study, label: str) -> Self | None:
        return next((item for item in cls.all_in(study) if item.label == label.strip()), None)

    @classmethod
    def named(cls, study: Study, label: str | None) -> Self:
        """Without a name, the newest."""
        items = cls.all_in(study)
        if found := (next(reversed(items), None) if label is None else cls.find(study, label)):
            return found
        others = f" named '{label}'. It has: {', '.join(item.label for item in items)}" if items else ""
        raise InputError(f"The study {study.name} has no {cls.NOUN}{others}")

    @classmethod
    def check_free(cls, study: Study, label: str, overwrite: bool) -> None:
        if cls.find(study, checked_label(label)) and not overwrite:
            raise InputError(
                f"The study has a {cls.NOUN} named '{label}' already. Choose another name, or replace it (--overwrite)"
            )

    @classmethod
    @contextmanager
    def adding(cls, study: Study, record: Record, overwrite: bool = False) -> Iterator[Self]:
        """It joins the study, whole, when the block ends."""
        label = getattr(record, "label")  # noqa: B009
        with study.writing():
            cls.check_free(study, label, overwrite)
            old = cls.find(study, label)
            with study.adding(cls.SECTION, old.folder if old else None) as folder:
                write_text(folder / "item.json", record.model_dump_json(indent=1))
                yield cls(folder)
