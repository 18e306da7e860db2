"""Progress and notes on stderr; results on stdout."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from petgui.compute.jit import watch_compilation
from petgui.model.progress import Progress, Status
from petgui.model.settings import as_text

_LOG_INTERVAL_S = 2


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def reporting() -> Iterator[Progress]:
    """A bar on a terminal. Elsewhere a plain line every few seconds, so that logs stay readable."""
    last_s, is_compiling = time.monotonic(), False

    def log(status: Status) -> None:
        nonlocal last_s
        if time.monotonic() - last_s > _LOG_INTERVAL_S:
            last_s = time.monotonic()
            say(status.stage + (f": {status.done / status.total:.0%}" if status.total else ""))

    def announce_compilation() -> None:
        nonlocal is_compiling
        if not is_compiling:
            is_compiling = True
            say("Compiling kernels for this computer. This happens only once.")

    with ExitStack() as stack:
        stack.enter_context(watch_compilation(announce_compilation))
        on_status = log
        if sys.stderr.isatty():
            from rich import console, progress

            columns = (
                progress.TextColumn("{task.description}", markup=False),
                *progress.Progress.get_default_columns()[1:],
            )
            bar = progress.Progress(*columns, console=console.Console(stderr=True, markup=False), transient=True)
            task = stack.enter_context(bar).add_task("", total=None)

            def on_status(status: Status) -> None:
                bar.update(task, description=status.stage, completed=status.done, total=status.total or 1)

        yield Progress(on_status, lambda note: say(f"Note: {note}"))


def print_plainly(result: Mapping[str, Any], indent: str = "") -> None:
    width = max(map(len, result), default=0)
    for key, value in result.items():
        if isinstance(value, Mapping):
            print(f"{indent}{key}")
            print_plainly(value, indent + "  ")
        elif isinstance(value, list) and any(isinstance(each, str) and " " in each for each in value):
            print(f"{indent}{key}", *value, sep=f"\n{indent}  ")
        elif value is not None and value != []:
            text = f"{value:.0f}" if isinstance(value, float) and 1e5 <= abs(value) < 1e15 else as_text(value)
            print(f"{indent}{key:<{width}}  {text}")
