"""What is kept on this computer and never in a study: paths, which often hold patients' names."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock
import platformdirs

from petgui.formats.writing import write_text
from petgui.model.errors import InputError

MOST_RECENT_STUDIES = 8


def home() -> Path:
    """Holds the local settings, the log, the examples and studies that have no place of their own yet."""
    return Path(os.environ.get("PETGUI_HOME") or platformdirs.user_data_path("petgui"))


def recall(key: str, default: Any) -> Any:
    try:
        return json.loads((home() / f"{key}.json").read_bytes())
    except OSError, ValueError:
        return default


def remember(key: str, default: Any, change: Callable[[Any], Any]) -> None:
    """These are conveniences, so a home that cannot be written stops no job."""
    with suppress(OSError, InputError), filelock.FileLock(home() / ".lock", timeout=2):
        write_text(home() / f"{key}.json", json.dumps(change(recall(key, default)), indent=1))


def recent_studies() -> list[Path]:
    return [Path(text) for text in recall("recent", []) if Path(text).is_dir()]


def remember_study(folder: Path) -> None:
    path = str(folder.resolve())
    remember("recent", [], lambda paths: [path, *(other for other in paths if other != path)][:MOST_RECENT_STUDIES])
