"""A study on disk: `study.json`, and one folder for each run, sweep, reader study or result."""

import json
import secrets
import shutil
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import filelock

from petgui.formats.source import naming
from petgui.formats.writing import TEMPORARY_PREFIX, explaining_write_errors, write_text
from petgui.model.errors import InputError
from petgui.study.run import Run

FORMAT_VERSION = 1

_INDEX = "study.json"
_DELETED_PREFIX = ".deleted-"
_TURN = threading.Lock()  # threads share a file lock, but must not take or release it at the same moment


class StudyInUse(InputError):
    pass


def is_study(path: Path) -> bool:
    return (path / _INDEX).is_file()


class Study:
    """Any number of programs may read a study. Whoever writes holds `writing()`."""

    def __init__(self, folder: Path) -> None:
        if not is_study(folder):
            raise InputError(
                f"{folder} " + (f"is not a study: it has no {_INDEX}" if folder.exists() else "was not found")
            )
        self.folder = folder
        self._lock = filelock.FileLock(folder / ".lock", timeout=0, thread_local=False)
        self._read_index()

    @classmethod
    def create(cls, folder: Path) -> Study:
        """Opens the study if it exists."""
        if not is_study(folder):
            check_free_for_study(folder)
            write_text(folder / _INDEX, json.dumps({"format": FORMAT_VERSION}))
        return cls(folder)

    @property
    def name(self) -> str:
        return self.folder.resolve().name.removesuffix(".petgui")

    def _read_index(self) -> dict[str, Any]:
        with naming(f"{self.name}: {_INDEX}"):
            try:
                index: dict[str, Any] = json.loads((self.folder / _INDEX).read_bytes())
                is_newer = index["format"] > FORMAT_VERSION
            except ValueError, KeyError, TypeError:
                raise InputError("it is damaged") from None
            if is_newer:
                raise InputError("it was made by a newer petgui. Update the program to open it")
            return index

    def get(self, key: str, default: Any) -> Any:
        return self._read_index().get(key, default)

    def put(self, **entries: Any) -> None:
        with self.writing():
            write_text(self.folder / _INDEX, json.dumps(self._read_index() | entries, indent=1))

    @contextmanager
    def writing(self) -> Iterator[None]:
        with ExitStack() as held:
            with _TURN, explaining_write_errors(self.folder):
                try:
                    self._lock.acquire()
                except filelock.Timeout:
                    raise StudyInUse(
                        f"The study {self.name} is in use: another program is writing to it. Wait for that to end, or "
                        "choose another study"
                    ) from None
                held.callback(self._release)
                if self._lock.lock_counter == 1:  # whatever is half written was left by a program that died
                    self._remove(TEMPORARY_PREFIX)
            yield

    def _release(self) -> None:
        with _TURN:
            self._lock.release()

    def _remove(self, prefix: str) -> None:
        for level in ("", "*/", "*/*/"):
            for path in list(self.folder.glob(f"{level}{prefix}*")):
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)

    def item_folders(self, section: str) -> list[Path]:
        """Oldest first."""
        return sorted(path.parent for path in self.folder.glob(f"{section}/[!.]*/item.json"))

    def run_folders(self) -> list[Path]:
        return self.item_folders("runs")

    def runs(self) -> list[Run]:
        return [Run(folder) for folder in self.run_folders()]

    def find_run(self, label: str) -> Run | None:
        return next((run for run in self.runs() if run.label == label), None)

    def run(self, label: str) -> Run:
        found = self.find_run(label)
        if found is None:
            others = ", ".join(run.label for run in self.runs()) or "none"
            raise InputError(f"The study {self.name} has no run named '{label}'. Its runs are: {others}")
        return found

    def unused_colour(self, group: str | None) -> int:
        """Groups are never drawn together, so a method has the same colour in each."""
        used = {run.record.colour for run in self.runs() if run.record.role.group == group}
        return min(set(range(len(used) + 1)) - used)

    @contextmanager
    def adding(self, section: str, replaced: Path | None) -> Iterator[Path]:
        """Yields a hidden folder to fill. It then becomes an item in one step."""
        name = f"{time.time_ns():016x}-{secrets.token_hex(2)}"
        hidden = self.folder / section / f"{TEMPORARY_PREFIX}{name}"
        with self.writing(), explaining_write_errors(self.folder):
            try:
                hidden.mkdir(parents=True)
                yield hidden
                if replaced:
                    replaced.rename(hidden.with_name(f"{hidden.name}-replaced"))
                hidden.rename(hidden.with_name(name))
            finally:
                self._remove(hidden.name)

    def rename_run(self, run: Run, label: str) -> None:
        with self.writing():
            self._check_unused(label, run)
            run.update(label=checked_label(label))

    def delete(self, item_folder: Path) -> None:
        """The item can be restored until `purge`."""
        with self.writing(), explaining_write_errors(self.folder):
            item_folder.rename(item_folder.with_name(_DELETED_PREFIX + item_folder.name))

    def restore(self, item_folder: Path) -> None:
        with self.writing(), explaining_write_errors(self.folder):
            item_folder.with_name(_DELETED_PREFIX + item_folder.name).rename(item_folder)

    def delete_run(self, run: Run) -> None:
        self.delete(run.folder)

    def restore_run(self, run: Run) -> None:
        with self.writing():
            self._check_unused(run.label, run)
            self.restore(run.folder)

    def purge(self) -> None:
        with self.writing():
            self._remove(_DELETED_PREFIX)

    def move_to(self, folder: Path) -> Study:
        """Across disks the original goes only once the copy is complete."""
        if folder.exists() or folder.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{folder} exists already, or lies inside the study. Choose another name")
        self.purge()  # also proves that nobody else is writing
        with explaining_write_errors(folder):
            shutil.move(self.folder, folder)
        return Study(folder)

    def _check_unused(self, label: str, by_all_but: Run) -> None:
        if (other := self.find_run(label.strip())) and other.folder != by_all_but.folder:
            raise InputError(f"The study has a run named '{label}' already")


def check_free_for_study(folder: Path) -> None:
    if folder.is_file() or (folder.is_dir() and not is_study(folder) and any(folder.glob("[!.]*"))):
        raise InputError(f"{folder} exists and is not a study. Choose another name")


def checked_label(label: str) -> str:
    if not label.strip() or len(label) > 200 or not label.isprintable():
        raise InputError("A name must be one line of 1 to 200 characters")
    return label.strip()


def unused_name(name: str, taken: Collection[str]) -> str:
    return next(each for n in range(1, len(taken) + 2) if (each := name + f" ({n})" * (n > 1)) not in taken)
