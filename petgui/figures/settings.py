"""How a figure is written. This module is free of Qt, so that commands can load it quickly."""

from typing import Annotated

from pydantic import Field

from petgui.model.settings import Names, Settings, ThreeNumbers


class ExportSettings(Settings):
    width_mm: float = Field(
        default=170,
        ge=40,
        le=500,
        title="Width (mm)",
        description="On paper: 85 for a single column, 170 for a double one.",
    )
    dpi: int = Field(default=300, ge=50, le=1200, title="Resolution (dpi)", description="Of a PNG.")
    font_pt: float = Field(
        default=7, ge=4, le=16, title="Text (pt)", description="The size of labels and ticks on paper."
    )
    letters: bool = Field(
        default=False, title="Panel letters", description="Marks the parts a, b, c, in the order of reading."
    )
    no_scale_bar: bool = Field(default=False, title="No scale bar", description="Leaves it out of images.")
    no_colour_bar: bool = Field(
        default=False, title="No colour bar", description="Leaves it out, and with it the units."
    )
    dark: bool = Field(default=False, title="Dark background", description="For slides.")


class FigureSettings(ExportSettings):
    runs: Names | None = Field(
        default=None,
        title="Runs",
        description="NAME,NAME: the runs to draw. By default all of one group.",
    )
    item: str | None = Field(
        default=None, title="Of", description="The name of the sweep, reader study or result. By default the newest."
    )
    group: str | None = Field(default=None, title="Group", description="Of runs, such as FBP3D in a reproduction.")
    at: Annotated[tuple[float, float, float], ThreeNumbers] | None = Field(
        default=None,
        title="Position (mm)",
        description="X,Y,Z in LPS mm. By default the window's cursor, or the hottest spot.",
    )
