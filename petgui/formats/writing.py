"""The one way in which files are written: whole, or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from petgui.model.errors import InputError

TEMPORARY_PREFIX = ".writing-"


@contextmanager
def explaining_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(
                f"{path.name} cannot be written: the disk is full. Free some space and try again"
            ) from None
        raise InputError(
            f"{path.name} cannot be written: {os.strerror(error.errno) if error.errno else error}"
        ) from None


@contextmanager
def replacing(path: Path, turn: AbstractContextManager[object] | None = None) -> Iterator[Path]:
    """Yields a temporary path. It takes the place of `path`, holding `turn`, once it is safely on disk."""
    temporary = path.with_name(f"{TEMPORARY_PREFIX}{secrets.token_hex(4)}{''.join(path.suffixes[-2:])}")
    try:
        with explaining_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            with temporary.open("r+b") as written:
                os.fsync(written.fileno())
            with turn or nullcontext():
                temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def check_outputs(paths: Iterable[Path], sources: Iterable[Path], overwrite: bool) -> None:
    """Call before any work is done, with every file that will be written."""
    inputs = {_identity(source) for source in sources if source.is_file()}
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path.name} is a folder. Choose another name")
        if path.exists() and _identity(path) in inputs:
            raise InputError(f"{path.name} is one of the inputs, and inputs are never written to. Choose another name")
        if path.exists() and not overwrite:
            raise InputError(f"{path.name} exists already. Choose another name, or ask to overwrite it (--overwrite)")


def check_free_space(folder: Path, needed_bytes: int, what: str) -> None:
    free_bytes = shutil.disk_usage(next(path for path in (folder, *folder.resolve().parents) if path.exists())).free
    if needed_bytes > free_bytes:
        raise InputError(
            f"The disk is too full for {what}: {needed_bytes / 1e6:,.0f} MB are needed, and {free_bytes / 1e6:,.0f} MB "
            "are free. Free some space, or keep less"
        )


def check_ending(path: Path, endings: Collection[str]) -> None:
    if not path.name.lower().endswith(tuple(endings)):
        raise InputError(f"{path.name}: the name must end in {' or '.join(endings)}")
