"""Tables of numbers as spreadsheets save them."""

import csv
import math
import re
from collections.abc import Sequence

from petgui.formats.source import Source, header_text
from petgui.model.errors import InputError

MAX_TABLE_BYTES = 2**24


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _number(text: str, heading: str, line: int) -> float:
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"line {line}: {heading} should be a number, but is '{text}'")
    return number


def read_columns(source: Source, needed: Sequence[str], optional: Sequence[str] = ()) -> dict[str, list[float]]:
    """The header is the first row that has every needed name, with whichever separator."""
    if source.size_bytes() > MAX_TABLE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_TABLE_BYTES // 2**20} MB for a table")
    lines = header_text(source.start(MAX_TABLE_BYTES)).splitlines()
    for separator in ",;\t":
        try:
            rows = enumerate(list(csv.reader(lines, delimiter=separator, skipinitialspace=True)), 1)
        except csv.Error as error:
            raise InputError(f"it is not a CSV table: {error}") from None
        keys = next((keys for _, row in rows if set(map(_key, needed)) <= set(keys := list(map(_key, row)))), None)
        if keys:
            places = {name: keys.index(_key(name)) for name in (*needed, *optional) if _key(name) in keys}
            body = [(line, row + [""] * len(keys)) for line, row in rows if "".join(row).strip()]
            if long := [line for line, row in body if "".join(row[len(keys) :]).strip()]:
                raise InputError(f"line {long[0]} has more values than the header has names")
            return {name: [_number(row[at], name, line) for line, row in body] for name, at in places.items()}
    raise InputError(f"it needs a header row with the columns {', '.join(needed)}. Save it as CSV in UTF-8")
