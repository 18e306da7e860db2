"""`petgui COMMAND ...` runs a command. `petgui [PATH...]` opens the window."""

import json
import os
import sys
from argparse import RawDescriptionHelpFormatter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from petgui import __version__
from petgui.cli.commands import COMMANDS, TEXT
from petgui.cli.options import Parser, flag
from petgui.cli.reporting import print_plainly, reporting, say
from petgui.compute.jit import skip_extensions
from petgui.model.errors import Cancelled, InputError, SettingError

BAD_INPUT, INTERRUPTED = 2, 130


def main(words: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if words is None else words)
    skip_extensions()
    try:
        return _run_command(words[0], words[1:]) if words and words[0] in COMMANDS else _open_window(words)
    except SettingError as error:
        say(f"petgui: {flag(error.setting)}: {error.cause}")
    except InputError as error:
        say(f"petgui: {error}")
    except MemoryError:
        say("petgui: there is not enough memory for this job. Choose larger voxels, a larger span or fewer threads")
    except KeyboardInterrupt, Cancelled:
        say("petgui: stopped. Finished replicates are kept: repeat a bootstrap command to resume it")
        return INTERRUPTED
    return BAD_INPUT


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
        epilog="commands:\n" + "\n".join(f"  {name:<13}{command.summary}" for name, command in COMMANDS.items()),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("paths", metavar="PATH", nargs="*", type=Path, help="scans, images or a study to open")
    parser.add_argument("--example", action="store_true", help="run the example; without a display, write its figures")
    parser.add_argument("--version", action="version", version=f"petgui {__version__}")
    first_words = takewhile(lambda word: not word.startswith("-"), words)
    if missing := next((word for word in first_words if not _may_exist(Path(word))), None):
        raise InputError(f"'{missing}' is neither a file nor a command. The commands are {', '.join(COMMANDS)}")
    arguments = parser.parse_args(words)
    if has_display() and not (arguments.example and os.environ.get("QT_QPA_PLATFORM") == "offscreen"):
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
