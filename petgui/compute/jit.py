"""How kernels are compiled and cached.

Kernels are serial and release the GIL; `Workers` spreads them over threads. Kernels that call each
other stay in one file, because numba notices changes only in a kernel's own file.
"""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from numba.core import entrypoints, event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

# The vector operations are inlined into kernels of other files, so each version gets its own folder.
CACHE_FOLDER = (
    Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("petgui") / "kernels")
    / (hashlib.sha256(Path(__file__).with_name("simd.py").read_bytes()).hexdigest()[:12])
)
# An installer's own folder has a copy for all users, since numba reads only a cache that it can write to.
_INSTALLED = Path(sys.prefix) / "kernels" / CACHE_FOLDER.name
KERNELS: list[Callable[..., Any]] = []


def _copy_if_newer(source: Path, target: Path) -> None:
    """A marker says that a version of the kernels is complete, so it is copied last."""
    if markers := [marker for marker in source.glob("compiled-*") if not (target / marker.name).exists()]:
        with suppress(OSError):
            shutil.copytree(
                source,
                target,
                ignore=shutil.ignore_patterns("compiled-*"),
                dirs_exist_ok=True,
                copy_function=shutil.copyfile,
            )
            for marker in markers:
                shutil.copyfile(marker, target / marker.name)


def share_kernels() -> None:
    """With the other users of this installation, if this user may write there."""
    if _INSTALLED.parent.is_dir():
        _copy_if_newer(CACHE_FOLDER, _INSTALLED)


_copy_if_newer(_INSTALLED, CACHE_FOLDER)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    # Sums keep their written order and NaN keeps its meaning; only a*b+c may become one instruction.
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    others_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE_FOLDER)
    try:
        compiled.enable_caching()
    except RuntimeError:
        pass  # No folder is writable: the kernel is then compiled at each start.
    finally:
        numba.config.CACHE_DIR = others_folder
    KERNELS.append(function)
    return cast(Function, compiled)


def skip_extensions() -> None:
    """numba would import every installed package that extends it, which takes a third of a second. Our kernels need
    none, but a user's script might, so this is for our own process only."""
    entrypoints._already_initialized = True


@cache
def load_compiler() -> None:
    """numba imports most of itself at a kernel's first call, and can fail if two threads make theirs at once."""
    with global_compiler_lock:
        entrypoints.init_all()
        cpu_target.typing_context.refresh()
        cpu_target.target_context.refresh()


@contextmanager
def watch_compilation(on_kernel: Callable[[], None]) -> Iterator[None]:
    """Calls `on_kernel` each time one of our kernels is not in the cache and starts to compile."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"].py_func in KERNELS:
                on_kernel()

        def on_end(self, ended: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
