"""A file to read, on disk or inside a zip. Nothing is ever unpacked to disk."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.scan import Fingerprint

MAX_UNPACKED_BYTES = 200 * 10**9
MAX_FILES = 100_000

# zipfile raises RuntimeError for a password, and its subclass for an unknown compression.
_READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError)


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


@dataclass(frozen=True)
class Source:
    file: Path
    member: str = ""  # its name in the zip that `file` is

    @property
    def path(self) -> Path:
        return self.file / self.member

    @property
    def name(self) -> str:
        return self.path.name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with naming(self.name), ExitStack() as stack:
            if self.member:
                yield stack.enter_context(stack.enter_context(zipfile.ZipFile(self.file)).open(self.member))
            else:
                yield stack.enter_context(self.file.open("rb"))

    def start(self, size_bytes: int) -> bytes:
        with self.open() as stream:
            return stream.read(size_bytes)

    def size_bytes(self) -> int:
        with naming(self.name):
            if not self.member:
                return self.file.stat().st_size
            with zipfile.ZipFile(self.file) as archive:
                return archive.getinfo(self.member).file_size

    def neighbours(self) -> list["Source"]:
        """The files of its folder."""
        if not self.member:
            return [Source(path) for path in sorted(self.file.parent.iterdir()) if path.is_file()]
        return [other for other in files_in_zip(self.file) if other.path.parent == self.path.parent]

    def beside(self, name: str) -> "Source | None":
        """The file that a header names. Headers travel, so its folder and letter case may have changed."""
        if not self.member and (self.file.parent / name).is_file():
            return Source(self.file.parent / name)
        wanted = PureWindowsPath(name).name
        if self.member:
            relative = str(PurePosixPath(self.member).parent / name)
            if found := [other for other in files_in_zip(self.file) if other.member == relative]:
                return found[0]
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


def files_in_zip(file: Path) -> list[Source]:
    with naming(file.name), zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES or len(members) > MAX_FILES:
            raise InputError(f"it unpacks past the limit of {MAX_UNPACKED_BYTES / 1e9:.0f} GB and {MAX_FILES:,} files")
    names = sorted(member.filename for member in members)
    return [Source(file, name) for name in names if not any(map(_is_clutter, PurePosixPath(name).parts))]


def files_in_folder(folder: Path) -> list[Source]:
    found: list[Source] = []
    with naming(folder.name):
        for path in folder.rglob("*"):
            if path.is_file() and not any(map(_is_clutter, path.relative_to(folder).parts)):
                found.append(Source(path))
            if len(found) > MAX_FILES:
                raise InputError(f"it holds more than the limit of {MAX_FILES:,} files")
    return sorted(found, key=lambda source: source.file)
