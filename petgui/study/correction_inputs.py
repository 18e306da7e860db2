"""The files that corrections come from: opening them, and finding them again for a run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from petgui.formats.entry import Data
from petgui.formats.loading import find_data, listed, load
from petgui.formats.opening import OpenSettings
from petgui.formats.source import Source
from petgui.formats.table import read_columns
from petgui.model.errors import InputError, SettingError
from petgui.model.normalisation import Normalisation
from petgui.model.progress import Progress
from petgui.model.scan import Fingerprint, Scan
from petgui.model.volume import Volume
from petgui.recon import psf
from petgui.recon.corrections.settings import FILE, NONE, SOURCES, CorrectionSettings
from petgui.study.images import image_hash
from petgui.study.inputs import Finder, remember_places
from petgui.study.run import InputRecord

_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "mu": ((Volume,), "one image: a CT or a mu-map"),
    "norm": ((Normalisation, Scan), "a normalisation, a sinogram or a scan of a cylinder"),
    "randoms": ((Scan,), "a sinogram"),
    "scatter": ((Scan,), "a sinogram"),
}


@dataclass(frozen=True, eq=False)
class CorrectionInputs:
    """Opened values, each in place of a file in the setting of its name."""

    mu: Volume | None = None
    norm: Normalisation | Scan | None = None
    randoms: Scan | None = None
    scatter: Scan | None = None
    psf_file: psf.PsfTable | None = None

    @property
    def sources(self) -> tuple[Path, ...]:
        return tuple(path for data in (self.mu, self.norm, self.randoms, self.scatter) if data for path in data.sources)


@contextmanager
def about(setting: str, data: Data | Path | None = None) -> Iterator[None]:
    """Puts the setting and its file in front of an error."""
    try:
        yield
    except InputError as error:
        path = data if isinstance(data, Path) else next(iter(data.sources), None) if data else None
        cause = error.cause if isinstance(error, SettingError) else str(error)
        raise SettingError(setting, f"{path.name}: {cause}" if path and path.name not in cause else cause) from None


def _open(name: str, path: Path, scan: Scan, progress: Progress) -> Any:
    if not (path.exists() or any(parent.is_file() for parent in path.parents)):
        words = f"neither a file nor one of {', '.join(SOURCES[name])}" if SOURCES[name] else "not found"
        raise SettingError(name, f"'{path}' is {words}")
    with about(name, path):
        if name == "psf_file":
            return read_columns(Source(path), psf.COLUMNS, psf.OPTIONAL_COLUMNS)
        if name == "mu" and len(found := find_data(path, progress)) > 1:
            raise InputError(f"it holds {len(found)} series or files. Name one file of the one to use:{listed(found)}")
        return load(path, OpenSettings(scanner=scan.opened_with.get("scanner")), progress)


def opened[AnySettings: CorrectionSettings](
    settings: AnySettings, given: CorrectionInputs | None, scan: Scan, progress: Progress
) -> tuple[AnySettings, CorrectionInputs]:
    """The settings come back with no path in them."""
    values, words = dict(vars(given or CorrectionInputs())), {}
    for name in SOURCES:
        text = getattr(settings, name)
        if text in SOURCES[name]:
            values[name] = None
        elif text is not None and not (text == FILE and values[name] is not None):
            values[name] = _open(name, Path(text), scan, progress)
        if values[name] is not None:
            words[name] = FILE
    for name, (kinds, wanted) in _KINDS.items():
        if values[name] is not None and not isinstance(values[name], kinds):
            with about(name, values[name]):
                raise InputError(f"it is not {wanted}")
    if values["psf_file"] is not None:
        with about("psf_file"):
            psf.checked_table(values["psf_file"])
    words |= {"psf": settings.psf or values["psf_file"] is not None, "mu": words.get("mu", NONE)}  # type: ignore[dict-item]
    return settings.model_copy(update=words), CorrectionInputs(**values)


def record_corrections(inputs: CorrectionInputs, progress: Progress) -> dict[str, InputRecord]:
    """Also remembers, on this computer only, where each file is. A PSF's table is small, and is kept whole."""
    records = {}
    for name, data in vars(inputs).items():
        if isinstance(data, Mapping):
            table = {column: list(numbers) for column, numbers in data.items()}
            records[name] = InputRecord(**vars(Fingerprint.of(repr(table).encode())), recipe=table)
        elif data is not None:
            if isinstance(data, Volume):
                found = Fingerprint(data.values.nbytes, image_hash(data))
            else:
                found = data.fingerprint(progress.quiet()) if isinstance(data, Scan) else data.fingerprint()
            records[name] = InputRecord(**vars(found))
            remember_places({found.sha256: data} if data.sources else {})
    return records


def reopen_corrections(records: Mapping[str, InputRecord]) -> CorrectionInputs:
    finder = Finder()
    values: dict[str, Any] = {name: record.recipe or finder.open(record) for name, record in records.items()}
    return replace(CorrectionInputs(), **values)
