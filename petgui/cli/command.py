"""What a command is, and the arguments that several share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from petgui import api
from petgui.cli.options import add_settings, settings_from
from petgui.figures.table_text import as_plain_text
from petgui.formats.opening import ScanOpening
from petgui.model.progress import Progress
from petgui.model.settings import Settings

Result = dict[str, Any]
TEXT = "text"  # if a result has this key, it is printed in place of the rest, and left out of JSON

_SHARED: dict[str, tuple[list[str], dict[str, Any]]] = {
    "data": (["data"], {"metavar": "DATA", "help": "a file, a folder or a zip"}),
    "beds": (["data"], {"metavar": "DATA", "nargs": "+", "help": "a file, a folder or a zip; or a file for each bed"}),
    "scans": (["data"], {"metavar": "DATA", "nargs": "+", "help": "equivalent scans, or folders or zips of them"}),
    "study": (["study"], {"metavar": "STUDY", "help": "a study's folder"}),
    "like": (["--like"], {"metavar": "IMAGE", "help": "reconstruct on this image's grid"}),
    "threads": (["--threads"], {"type": int, "metavar": "N", "help": "by default one for each core"}),
    "cluster": (["--cluster"], {"metavar": "ADDRESS", "help": "of a Dask scheduler, whose workers then reconstruct"}),
    "overwrite": (["--overwrite"], {"action": "store_true", "help": "replace an output that exists"}),
}

ON_SCANS = ("opening", "threads", "overwrite")
_OPENINGS = {"opening": ScanOpening, "opening images": api.OpenSettings}


@dataclass(frozen=True)
class Command:
    summary: str
    run: Callable[[Namespace, Progress], Result]
    shared: tuple[str, ...] = ()
    output: str | None = None  # what -o names
    settings: type[Settings] | None = None
    add_more: Callable[[ArgumentParser], object] = lambda parser: None

    def add_arguments(self, parser: ArgumentParser) -> None:
        for name in filter(_SHARED.__contains__, self.shared):
            parser.add_argument(*_SHARED[name][0], **_SHARED[name][1])
        self.add_more(parser)
        if self.output:
            parser.add_argument("-o", "--output", required=True, help=self.output)
        parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
        if self.settings:
            add_settings(parser, self.settings)
        for name in filter(_OPENINGS.__contains__, self.shared):
            add_settings(parser, _OPENINGS[name], "what the file does not say")


def options(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: opening_from(arguments) if name == "opening" else getattr(arguments, name) for name in names}


def opening_from(arguments: Namespace) -> ScanOpening:
    return settings_from(arguments, api.OpenSettings if hasattr(arguments, "weight_kg") else ScanOpening)


def with_tables(result: Result, tables: Sequence[api.ResultTable]) -> Result:
    return result | {TEXT: as_plain_text(tables)}
