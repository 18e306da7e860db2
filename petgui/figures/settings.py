"""How a figure is written. This module is free of Qt, so that commands can load it quickly."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from petgui.model.settings import Settings, ThreeNumbers


def _names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


class ExportSettings(Settings):
    width_mm: float = Field(default=170, ge=40, le=500, title="Width (mm)", description="Of the figure on paper.")
    dpi: int = Field(default=300, ge=50, le=1200, title="Resolution (dpi)", description="Of a PNG.")


class FigureSettings(ExportSettings):
    runs: Annotated[tuple[str, ...], BeforeValidator(_names)] | None = Field(
        default=None, title="Runs", description="NAME,NAME: the runs to draw. By default all."
    )
    at: Annotated[tuple[float, float, float], ThreeNumbers] | None = Field(
        default=None,
        title="Position (mm)",
        description="X,Y,Z in LPS mm. By default the window's cursor, or the hottest spot.",
    )
