"""Siemens' component normalisation."""

import math

from petgui.formats.interfile.header import Header, check_length, read_values
from petgui.model.counts import Normalisation
from petgui.model.errors import InputError

_MOST_COMPONENTS, _MOST_VALUES = 64, 2**26


def read(header: Header) -> Normalisation:
    count, data, dtype, components = (
        header.integer("number of normalization components"),
        header.data_file(),
        header.dtype(),
        {},
    )
    if not 1 <= count <= _MOST_COMPONENTS:
        raise InputError(f"it lists {count} components, which is impossible")
    with data.open() as stream:
        for number in range(1, count + 1):
            shape, offset = tuple(header.integers(f"matrix size [{number}]"))[::-1], header.data_offset(number)
            if min(shape) < 1 or len(shape) > 8 or math.prod(shape) > _MOST_VALUES:
                raise InputError(f"the size of its component {number} is impossible")
            check_length(data, offset + math.prod(shape) * dtype.itemsize)
            stream.seek(offset)
            components[header.text(f"normalization component [{number}]") or str(number)] = read_values(
                stream, dtype, shape, 1
            )
    factor = header.number("scanner quantification factor (Bq*s/ECAT counts)")
    return Normalisation(components, header.text("originating system") or None, factor, (header.source.path, data.path))
