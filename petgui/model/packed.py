"""Small arrays as fields of a stored record."""

import base64
import io
import zlib
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator


def _packed(values: NDArray[Any]) -> str:
    stream = io.BytesIO()
    np.save(stream, values, allow_pickle=False)
    return base64.b64encode(zlib.compress(stream.getvalue())).decode()


def _unpacked(value: Any) -> NDArray[Any]:
    try:
        return np.asarray(
            np.load(io.BytesIO(zlib.decompress(base64.b64decode(value)))) if isinstance(value, str) else value
        )
    except zlib.error, EOFError:
        raise ValueError("the array is damaged") from None


# In JSON it is a .npy file, deflated and in base 64.
Packed = Annotated[NDArray[Any], PlainValidator(_unpacked), PlainSerializer(_packed, when_used="json")]


class Record(BaseModel):
    """Frozen, and equal only to itself."""

    model_config = ConfigDict(frozen=True)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)
