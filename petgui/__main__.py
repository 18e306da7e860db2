"""Where the program starts."""

import ctypes
import gc
import sys

_GLIBC_BYTES = {-1: 2**27, -2: 2**26, -3: 2**25}  # M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD


def _keep_freed_memory() -> None:
    """glibc would hand each replicate's arrays back to the system, and fetching them anew takes a tenth of the time."""
    if sys.platform == "linux":
        for option in _GLIBC_BYTES.items():
            ctypes.CDLL(None).mallopt(*option)


def run() -> int:
    _keep_freed_memory()
    gc.disable()  # importing makes next to no garbage, and looking for it takes a fifth of the time
    from petgui.cli.main import main

    gc.freeze()
    gc.enable()
    return main()


if __name__ == "__main__":
    raise SystemExit(run())
