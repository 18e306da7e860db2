"""One thing that can be opened. A file, folder or zip may hold several."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from petgui.formats.opening import OpenSettings
from petgui.model.errors import InputError
from petgui.model.normalisation import Normalisation
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Series, Volume

Data = Scan | Volume | Series | Normalisation


@dataclass(frozen=True, eq=False)
class Entry:
    """Its text may identify the patient, and is for the screen only."""

    path: Path  # with `part`, opens it again
    name: str
    read: Callable[[OpenSettings, Progress], Data]
    part: str | None = None  # a series, a dataset or a frame
    summary: str = ""
    subject: str = ""
    is_image: bool = False  # known to be, before it is read
    files: frozenset[Path] = frozenset()  # if it has many, any of which opens it

    @classmethod
    def refused(cls, path: Path, error: InputError) -> Entry:
        """It fails only when it is read, so that it keeps nothing else in a folder from opening."""

        def read(settings: OpenSettings, progress: Progress) -> Data:
            raise error

        return cls(path, path.name, read, summary="cannot be opened")
