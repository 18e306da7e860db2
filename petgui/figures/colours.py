"""Colours are named as they are on white. `themed` gives the one to draw with."""

from contextvars import ContextVar

PAPER, INK, MUTED, RULE, ACCENT = "#ffffff", "#1c2430", "#5f6b7c", "#d5dae2", "#0b6bcb"
CURSOR, REGION, MARKED = "#e8850c", "#00b8a9", "#e3f3e8"
# Okabe and Ito's palette, then Tol's: all stay distinct for colour-blind readers.
_RUN_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999933"]
_IN_THE_DARK = {
    PAPER: "#1d222a",
    INK: "#e4e8ee",
    MUTED: "#9ba7b7",
    RULE: "#3a424e",
    ACCENT: "#4da0f5",
    MARKED: "#20402e",
    "#0072b2": "#2b8fd6",
    "#332288": "#9a8cf0",
    "#882255": "#d6608f",
}

IS_DARK = ContextVar("is_dark", default=False)  # the window sets it for its own thread


def run_colour(number: int) -> str:
    return _RUN_COLOURS[number % len(_RUN_COLOURS)]


def themed(colour: str) -> str:
    return _IN_THE_DARK.get(colour, colour) if IS_DARK.get() else colour


def on_image(colour_map: str) -> str:
    """Images keep their colours in either theme, and so does what is written on them."""
    return "#5a6678" if colour_map == "inverse-grey" else "#e8ebf0"
