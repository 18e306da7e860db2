"""How a study refers to its scans, and finds them again."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from petgui.compute.workers import Workers
from petgui.formats.loading import Data, load
from petgui.model.errors import InputError
from petgui.model.scan import Scan
from petgui.model.scanner import Scanner
from petgui.simulation.acquisition import scan_from_recipe
from petgui.study import local
from petgui.study.run import InputRecord

_SCANNER: TypeAdapter[Scanner | None] = TypeAdapter(Scanner | None)


def record_inputs(scans: Sequence[Scan], workers: Workers) -> list[InputRecord]:
    """Also remembers, on this computer only, where each file is."""
    workers.progress.start("Checking the scans", len(scans))
    prints = workers.map(lambda scan: scan.bed.prompts.fingerprint(workers.progress), scans)
    pairs = list(zip(scans, prints, strict=True))
    for_files = {found.sha256: scan for scan, found in pairs if scan.sources and not scan.recipe}
    remember_places(for_files)
    return [
        InputRecord(size_bytes=found.size_bytes, sha256=found.sha256, recipe=dict(scan.recipe or {}) or None)
        for scan, found in pairs
    ]


def remember_places(by_hash: Mapping[str, Data]) -> None:
    places = {
        sha256: {
            "path": str(data.sources[0].resolve()),
            "scanner": _SCANNER.dump_python(data.layout.scanner if isinstance(data, Scan) else None),
        }
        for sha256, data in by_hash.items()
    }
    if places:
        local.remember("sources", {}, lambda known: known | places)


def known_places() -> dict[str, Any]:
    places: dict[str, Any] = local.recall("sources", {})
    return places


def reopen_one(record: InputRecord, places: Mapping[str, Any]) -> Data:
    if record.recipe:
        return scan_from_recipe(record.recipe)
    advice = "Open its file, and it will be recognised"
    if record.sha256 not in places:
        raise InputError(f"This computer does not know where one of the study's files is. {advice}")
    try:
        return load(Path(places[record.sha256]["path"]), _SCANNER.validate_python(places[record.sha256]["scanner"]))
    except InputError as error:
        raise InputError(f"{error}. Has it moved? {advice}") from None


def reopen(records: Sequence[InputRecord]) -> list[Scan]:
    places = known_places()
    return [as_scan(reopen_one(record, places)) for record in records]


def as_scan(data: Data) -> Scan:
    if not isinstance(data, Scan):
        name = data.sources[0].name if data.sources else "This"
        raise InputError(f"{name} is an image. This needs raw data: list-mode or a sinogram")
    return data
