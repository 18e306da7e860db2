"""The text of an Interfile header, and the binary data that it points to."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from petgui.formats.source import Source, header_text
from petgui.formats.writing import replacing
from petgui.model.errors import InputError

MAX_HEADER_BYTES = 2**20

Lines = list[tuple[str, object]]

_SIGNATURE = re.compile(rb"!\s*interfile\s*:=|^\s*interfile\s*:=", re.IGNORECASE | re.MULTILINE)
_NUMBER_KINDS = {"float": "f", "shortfloat": "f", "longfloat": "f", "signedinteger": "i", "unsignedinteger": "u"}


def is_header(start: bytes) -> bool:
    return bool(_SIGNATURE.search(start))


def plain(text: str) -> str:
    """Interfile ignores case, spaces, underscores and the marks ! and %."""
    return re.sub(r"[\s_!%]", "", text).lower()


class Header:
    """Each getter takes several spellings of a key. A key with an empty value counts as absent."""

    def __init__(self, source: Source, content: bytes | None = None, data: Source | None = None) -> None:
        """`content` and `data` are for a header that is wrapped in another file."""
        self.source, self._data = source, data
        text = header_text(source.start(MAX_HEADER_BYTES) if content is None else content).replace("\0", "")
        pairs = (line.partition(";")[0].partition(":=") for line in re.sub(r"\\\r?\n", "", text).splitlines())
        self._values = {plain(key): value.strip() for key, _, value in pairs if value.strip()}

    def text(self, *keys: str) -> str:
        return next((self._values[plain(key)] for key in keys if plain(key) in self._values), "")

    def word(self, *keys: str) -> str:
        return plain(self.text(*keys))

    def text_by_prefix(self, prefix: str) -> str:
        return next((value for key, value in self._values.items() if key.startswith(plain(prefix))), "")

    def items(self, *keys: str) -> list[str]:
        return [item.strip() for item in self.text(*keys).strip("{}").split(",") if item.strip()]

    def number(self, *keys: str) -> float | None:
        return _number(keys[0], text) if (text := self.text(*keys)) else None

    def numbers(self, *keys: str) -> list[float]:
        return [_number(keys[0], item) for item in self.items(*keys)]

    def integers(self, *keys: str) -> list[int]:
        numbers = self.numbers(*keys)
        if not numbers:
            raise InputError(f"the header gives no '{keys[0]}'")
        if not all(number.is_integer() for number in numbers):
            raise InputError(f"'{keys[0]}' should be whole, but is '{self.text(*keys)}'")
        return [int(number) for number in numbers]

    def integer(self, *keys: str, default: int | None = None) -> int:
        if default is not None and not self.text(*keys):
            return default
        first, *more = self.integers(*keys)
        if more:
            raise InputError(f"'{keys[0]}' should be one number, but is '{self.text(*keys)}'")
        return first

    @property
    def is_siemens(self) -> bool:
        return bool(self.text("SMS-MI header name space", "axial compression", "SMS-MI version number"))

    def data_file(self) -> Source:
        if self._data:
            return self._data
        name = self.text("name of data file")
        if not name:
            raise InputError("the header gives no 'name of data file'")
        # A pair is often renamed without its header being edited.
        own_name = self.source.name.removesuffix(".hdr")
        found = self.source.beside(name) or (self.source.beside(own_name) if own_name != self.source.name else None)
        if found is None:
            raise InputError(f"its data file {name} was not found. Keep the two files in one folder")
        return found

    def data_offset(self, number: int = 1, default: int = 0) -> int:
        keys = [f"data offset in bytes [{number}]", *["data offset in bytes"] * (number == 1)]
        offset = self.integer(*keys, default=default)
        if offset < 0:
            raise InputError(f"its data offset is {offset}, which is impossible")
        return offset

    def scale(self, number: int = 1) -> float:
        factor = self.number(f"image scaling factor [{number}]", "image scaling factor")
        # STIR's older files keep the factor here, where others name a unit.
        if factor in (None, 1) and re.fullmatch(r"[\d.]+(e[-+]?\d+)?", self.word("quantification units")):
            factor = self.number("quantification units")
        return 1.0 if factor is None else factor

    def dtype(self) -> np.dtype[Any]:
        kind, size = _NUMBER_KINDS.get(self.word("number format")), self.integer("number of bytes per pixel")
        order = self.word("imagedata byte order") or "bigendian"  # the standard's default
        if kind is None or size not in ((4, 8) if kind == "f" else (1, 2, 4, 8)):
            raise InputError(f"its number format, '{self.text('number format')}' of {size} bytes, is not supported")
        if order not in ("littleendian", "bigendian"):
            raise InputError(f"its byte order, '{self.text('imagedata byte order')}', is not known")
        return np.dtype(f"{'<' if order == 'littleendian' else '>'}{kind}{size}")


def _number(key: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"'{key}' should be a number, but is '{text}'")
    return number


def check_length(data: Source, needed_bytes: int) -> None:
    if (found_bytes := data.size_bytes()) < needed_bytes:
        raise InputError(
            f"its data file {data.name} is {'cut short' if found_bytes else 'empty'}: it has {found_bytes:,} bytes, "
            f"and the sizes in the header need {needed_bytes:,}"
        )


def read_values(stream: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...], scale: float) -> NDArray[np.float32]:
    content = stream.read(math.prod(shape) * dtype.itemsize)
    if len(content) < math.prod(shape) * dtype.itemsize:
        raise InputError("it is cut short")
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.frombuffer(content, dtype).reshape(shape).astype(np.float32, copy=False)
        return values if scale == 1 else values * np.float32(scale)


def braces(values: Iterable[object]) -> str:
    return "{" + ",".join(map(str, values)) + "}"


@contextmanager
def writing_pair(header_path: Path, data_path: Path, lines: Lines) -> Iterator[IO[bytes]]:
    """Yields the data file. `lines` is read afterwards, so it can take in what the data turn out to be.

    Both files are complete before either takes its place. Lines without a value are left out.
    """
    if ";" in data_path.name:
        raise InputError(f"{header_path.name}: an Interfile name cannot hold a semicolon")
    with replacing(header_path) as header, replacing(data_path) as data, data.open("wb") as stream:
        yield stream
        text = "".join(f"{key} := {_one_line(value)}".rstrip() + "\n" for key, value in lines if value is not None)
        header.write_text(text, encoding="utf-8", newline="")


def _one_line(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else " ".join(str(value).splitlines())


def stir_opening(data_path: Path, system: str | None, exam: Lines, data_type: str) -> Lines:
    return [
        ("!INTERFILE", ""),
        ("!imaging modality", "PT"),
        ("name of data file", data_path.name),
        ("originating system", system),
        ("!version of keys", "STIR6.0"),
        ("!GENERAL DATA", ""),
        ("!GENERAL IMAGE DATA", ""),
        ("!type of data", "PET"),
        *exam,
        ("imagedata byte order", "LITTLEENDIAN"),
        ("!PET STUDY (General)", ""),
        ("!PET data type", data_type),
        ("!number format", "float"),
        ("!number of bytes per pixel", 4),
    ]
