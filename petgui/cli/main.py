"""`petgui COMMAND ...` runs a command. `petgui [PATH...]` opens the window."""

import gc
import io
import json
import os
import sys
from argparse import RawDescriptionHelpFormatter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from petgui import __version__
from petgui.cli.command import TEXT
from petgui.cli.commands import COMMANDS
from petgui.cli.options import Parser, flag
from petgui.cli.reporting import print_plainly, reporting, say
from petgui.compute.jit import skip_extensions
from petgui.model.errors import Cancelled, InputError, SettingError

BAD_INPUT, INTERRUPTED = 2, 130
_FIRST_WORDS = dict.fromkeys(name.split()[0] for name in COMMANDS)


def main(words: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if words is None else words)
    skip_extensions()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # tables have signs that not every console has
    try:
        return _run_command(*_named(words)) if words and words[0] in _FIRST_WORDS else _open_window(words)
    except SettingError as error:
        say(f"petgui: {flag(error.setting)}: {error.cause}")
    except InputError as error:
        say(f"petgui: {error}")
    except MemoryError:
        say("petgui: there is not enough memory for this job. Choose larger voxels, a larger span or fewer threads")
    except KeyboardInterrupt, Cancelled:
        say("petgui: stopped. What was finished is kept: repeat the command to resume it")
        return INTERRUPTED
    return BAD_INPUT


def _named(words: list[str]) -> tuple[str, list[str]]:
    """The command, and its arguments. The second word of its name may follow options."""
    first, *rest = words
    seconds = {name.split()[-1]: name for name in COMMANDS if name.split()[0] == first}
    if first in COMMANDS:
        return first, rest
    if (at := next((n for n, word in enumerate(rest) if word in seconds), None)) is not None:
        return seconds[rest.pop(at)], rest
    parser = Parser(
        prog=f"petgui {first}", epilog=_listed(seconds.values()), formatter_class=RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=list(seconds))
    parser.parse_known_args(rest)
    raise AssertionError("argparse has printed the help, or refused the word")


def _listed(names: Iterable[str]) -> str:
    return "commands:\n" + "\n".join(f"  {name:<25}{COMMANDS[name].summary}" for name in names)


def _run_command(name: str, words: list[str]) -> int:
    command = COMMANDS[name]
    parser = Parser(prog=f"petgui {name}", description=command.summary)
    command.add_arguments(parser)
    arguments = parser.parse_intermixed_args(words)
    with reporting() as progress:
        result = command.run(arguments, progress)
    text = result.pop(TEXT, None)
    if arguments.json:
        print(json.dumps(result | {"notes": progress.notes}, allow_nan=False))
    elif text:
        print(text)
    elif len(result) == 1 and isinstance(only := next(iter(result.values())), list | str):
        print(only if isinstance(only, str) else "\n".join(only))
    else:
        print_plainly(result)
    return 0 if result.get("passed", True) else 1


def has_display() -> bool:
    asked = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform in ("win32", "darwin") or any(os.environ.get(name) for name in asked)


def _open_window(words: list[str]) -> int:
    parser = Parser(
        prog="petgui",
        usage="petgui [PATH ...] | petgui COMMAND ...",
        description="See how far a PET image can be trusted.",
        epilog=_listed(COMMANDS),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("paths", metavar="PATH", nargs="*", type=Path, help="scans, images or a study to open")
    parser.add_argument("--example", action="store_true", help="run the example; without a display, write its figures")
    parser.add_argument("--version", action="version", version=f"petgui {__version__}")
    first_words = takewhile(lambda word: not word.startswith("-"), words)
    if missing := next((word for word in first_words if not _may_exist(Path(word))), None):
        raise InputError(f"'{missing}' is neither a file nor a command. The commands are {', '.join(_FIRST_WORDS)}")
    arguments = parser.parse_args(words)
    if has_display() and not (arguments.example and os.environ.get("QT_QPA_PLATFORM") == "offscreen"):
        gc.disable()  # the window collects for itself
        from petgui.gui.app import run_window

        return run_window(arguments.paths, arguments.example)
    if not arguments.example:
        raise InputError("there is no display for the window. See petgui --help for the commands that need none")
    from petgui.figures.catalogue import draw_example

    with reporting() as progress:
        files = draw_example(progress)
    print("There is no display, so the example's figures were written to:", *files, sep="\n  ")
    return 0


def _may_exist(path: Path) -> bool:
    """It may lead into a zip."""
    return path.exists() or any(parent.is_file() for parent in path.parents)
