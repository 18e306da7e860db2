"""How a study refers to its scans, and finds them again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from petgui.compute.workers import Workers
from petgui.formats.beds import joined
from petgui.formats.entry import Data
from petgui.formats.loading import load
from petgui.formats.opening import OpenSettings
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.scan import Fingerprint, Scan
from petgui.model.volume import Series, Volume
from petgui.resampling.pieces import Cut, piece_of
from petgui.simulation.acquisition import scan_from_recipe
from petgui.study import local
from petgui.study.run import InputRecord


def record_inputs(scans: Sequence[Scan], workers: Workers) -> list[InputRecord]:
    """Also remembers, on this computer only, where each file is."""
    workers.progress.start("Checking the scans", len(scans))
    prints = workers.map(lambda scan: scan.fingerprint(workers.progress), scans)
    pairs = list(zip(scans, prints, strict=True))
    for_files = {found.sha256: scan for scan, found in pairs if scan.sources and not scan.recipe}
    remember_places(for_files)
    return [
        InputRecord(size_bytes=found.size_bytes, sha256=found.sha256, recipe=dict(scan.recipe or {}) or None)
        for scan, found in pairs
    ]


def _opened_from(data: Data) -> list[tuple[Path, Mapping[str, Any]]]:
    """One for each bed."""
    if isinstance(data, Scan) and len(data.beds) > 1:
        return [bed.opened_from for bed in data.beds if bed.opened_from]
    return [(data.sources[0], (data.volumes[0] if isinstance(data, Series) else data).opened_with)]


def remember_places(by_hash: Mapping[str, Data]) -> None:
    places = {
        sha256: [{"path": str(path.resolve()), "opened_with": dict(how)} for path, how in _opened_from(data)]
        for sha256, data in by_hash.items()
    }
    if places:
        local.remember("sources", {}, lambda known: known | places)


def hashed_once(scan: Scan) -> Scan:
    """Every piece of a scan asks for its fingerprint."""
    source, found = scan.bed.prompts, list[Fingerprint]()

    def fingerprint(progress: Progress) -> Fingerprint:
        if found:
            progress.advance()
        else:
            found.append(source.fingerprint(progress))
        return found[0]

    return replace(scan, beds=(replace(scan.bed, prompts=replace(source, fingerprint=fingerprint)),))


class Finder:
    """Opens a study's inputs where this computer last saw them, or makes them again."""

    def __init__(self, progress: Progress | None = None) -> None:
        self._progress = progress
        self._places: dict[str, Any] = local.recall("sources", {})
        self._wholes: dict[str, Scan] = {}

    def open(self, record: InputRecord) -> Data:
        if record.recipe:
            return self._piece(record.recipe) if "cut" in record.recipe else scan_from_recipe(record.recipe)
        advice, place = "Open its file, and it will be recognised", self._places.get(record.sha256)
        if place is None:
            raise InputError(f"This computer does not know where one of the study's files is. {advice}")
        try:
            parts = [load(Path(each["path"]), OpenSettings(**each["opened_with"]), self._progress) for each in place]
            return joined(list(map(as_scan, parts)))[0] if len(parts) > 1 else parts[0]
        except InputError as error:
            raise InputError(f"{error}. Has it moved? {advice}") from None

    def _piece(self, recipe: dict[str, Any]) -> Scan:
        whole = InputRecord(**recipe["whole"])
        if whole.sha256 not in self._wholes:
            self._wholes[whole.sha256] = hashed_once(as_scan(self.open(whole)))
        return replace(piece_of(self._wholes[whole.sha256], Cut(**recipe["cut"]), recipe["number"]), recipe=recipe)


def reopen(records: Sequence[InputRecord]) -> list[Scan]:
    finder = Finder()
    return [as_scan(finder.open(record)) for record in records]


def _name(data: Data) -> str:
    return data.sources[0].name if data.sources else "This"


def as_scan(data: Data) -> Scan:
    if isinstance(data, Volume | Series):
        raise InputError(f"{_name(data)} is an image. This needs raw data: list-mode or a sinogram")
    if not isinstance(data, Scan):
        raise InputError(f"{_name(data)} is a normalisation. This needs raw data: list-mode or a sinogram")
    return data


def as_images(data: Data) -> Volume | Series:
    if not isinstance(data, Volume | Series):
        kind = "raw data" if isinstance(data, Scan) else "a normalisation"
        raise InputError(f"{_name(data)} is {kind}, and an image is needed here")
    return data
