"""Where the program starts."""

import gc


def run() -> int:
    gc.disable()  # importing makes next to no garbage, and looking for it takes a fifth of the time
    from petgui.cli.main import main

    gc.freeze()
    gc.enable()
    return main()


if __name__ == "__main__":
    raise SystemExit(run())
