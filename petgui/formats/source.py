"""A file to read, on disk or inside a zip. Nothing is ever unpacked to disk."""

import codecs
import hashlib
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any

from petgui.model.errors import Cancelled, InputError
from petgui.model.progress import Progress
from petgui.model.scan import Fingerprint

MAX_UNPACKED_BYTES = 200 * 10**9
MAX_FILES = 100_000

# zipfile raises RuntimeError for a password, and its subclass for an unknown compression.
_READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError)


class FileError(InputError):
    """An `InputError` that names its file already."""


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Puts a file's name before whatever goes wrong with it."""
    try:
        yield
    except FileError:
        raise
    except InputError as error:
        raise FileError(f"{name}: {error}") from None
    except _READ_ERRORS as error:
        raise FileError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Around a library's parser, which may raise anything for a damaged file."""
    try:
        yield
    except InputError, Cancelled:
        raise
    except Exception as error:
        # The library's own words may quote a patient's name.
        raise InputError(f"it is damaged or cut short, and cannot be read as {what} ({type(error).__name__})") from None


codecs.register_error("latin-1", lambda error: (error.object[error.start : error.end].decode("latin-1"), error.end))  # type: ignore[union-attr]


def header_text(content: bytes) -> str:
    """Bytes that are not UTF-8 are Latin-1, which older consoles write."""
    return content.decode("utf-8-sig", "latin-1")


class _Reader(io.BufferedReader):
    """A plain one allocates all that it is asked for, and a damaged header may ask for gigabytes."""

    def __init__(self, raw: Any, size_bytes: int) -> None:
        super().__init__(raw)
        self._size_bytes = size_bytes

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size and min(size, self._size_bytes))


class _Window(io.RawIOBase):
    """Part of a stream, as if it were a file."""

    name = ""  # pydicom asks for it

    def __init__(self, stream: IO[bytes], offset: int, length: int) -> None:
        self._stream, self._offset, self._length, self._at = stream, offset, length, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(position + (0, self._at, self._length)[whence], 0)
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._stream.seek(self._offset + self._at)
        content = self._stream.read(max(min(len(buffer), self._length - self._at), 0))
        buffer[: len(content)] = content
        self._at += len(content)
        return len(content)


@dataclass(frozen=True)
class Source:
    file: Path
    member: str = ""  # its name in the zip that `file` is
    archive: zipfile.ZipFile | None = field(default=None, compare=False)  # shared: opening one reads its whole index
    window: tuple[int, int] | None = None  # offset and length, if only that part is meant

    @property
    def path(self) -> Path:
        return self.file / self.member

    @property
    def name(self) -> str:
        return self.path.name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with naming(self.name), ExitStack() as stack:
            raw = stack.enter_context(self.archive.open(self.member) if self.archive else self.file.open("rb", 0))
            if self.window:
                yield _Reader(_Window(raw, *self.window), self.window[1])
            else:
                yield raw if self.archive else _Reader(raw, os.fstat(raw.fileno()).st_size)

    def start(self, size_bytes: int) -> bytes:
        with self.open() as stream:
            return stream.read(size_bytes)

    def size_bytes(self) -> int:
        if self.window:
            return self.window[1]
        with naming(self.name):
            return self.archive.getinfo(self.member).file_size if self.archive else self.file.stat().st_size

    def neighbours(self) -> list[Source]:
        """The files of its folder."""
        if self.archive:
            return [other for other in _members(self.file, self.archive) if other.path.parent == self.path.parent]
        with naming(self.name):
            return [Source(path) for path in sorted(self.file.parent.iterdir()) if path.is_file()]

    def beside(self, name: str) -> Source | None:
        """The file that a header names. Headers travel, so its folder and letter case may have changed."""
        for spelling in (name, name.replace("\\", "/")):
            if (
                self.archive
                and (relative := str(PurePosixPath(self.member).parent / spelling)) in self.archive.NameToInfo
            ):
                return Source(self.file, relative, self.archive)
            if not self.archive and os.path.isfile(self.file.parent / spelling):  # noqa: PTH113  (it never raises)
                return Source(self.file.parent / spelling)
        wanted = PureWindowsPath(name).name
        found = [other for other in self.neighbours() if other.name.lower() == wanted.lower()]
        return min(found, key=lambda other: other.name != wanted, default=None)

    def fingerprint(self, progress: Progress) -> Fingerprint:
        """Advances `progress` by 1."""
        digest, size_bytes = hashlib.sha256(), self.size_bytes()
        with self.open() as stream:
            while piece := stream.read(2**22):
                digest.update(piece)
                progress.advance(len(piece) / size_bytes)
        return Fingerprint(size_bytes, digest.hexdigest())


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _members(file: Path, archive: zipfile.ZipFile) -> list[Source]:
    names = sorted(name for name in archive.NameToInfo if name and not name.endswith("/"))
    return [Source(file, name, archive) for name in names if not any(map(_is_clutter, PurePosixPath(name).parts))]


def files_in_zip(file: Path) -> list[Source]:
    with naming(file.name):
        with decoding("a zip"):
            archive = zipfile.ZipFile(file)
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES or len(members) > MAX_FILES:
            raise InputError(f"it unpacks past the limit of {MAX_UNPACKED_BYTES / 1e9:.0f} GB and {MAX_FILES:,} files")
    return _members(file, archive)


def files_in_folder(folder: Path) -> list[Source]:
    found: list[Source] = []
    with naming(folder.name):
        for path in folder.rglob("*"):
            if path.is_file() and not any(map(_is_clutter, path.relative_to(folder).parts)):
                found.append(Source(path))
            if len(found) > MAX_FILES:
                raise InputError(f"it holds more than the limit of {MAX_FILES:,} files")
    return sorted(found, key=lambda source: source.file)
