"""A part of the patient, in LPS mm. It holds the voxels whose centres lie inside it."""

from itertools import product
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from petgui.model.errors import SettingError
from petgui.model.settings import OneToThreeNumbers, Settings, ThreeNumbers, as_text, choices
from petgui.model.volume import Grid

SHAPES = {"box": "Box", "circle": "Circle", "sphere": "Sphere", "threshold": "Threshold"}
_SIZES = {"box": "its sides along x, y and z", "circle": "its diameter and its length"}
_ROUNDING_MM = 1e-6


class Region(Settings):
    name: str = Field(default="Region", min_length=1, max_length=200, title="Name", description="As tables call it.")
    shape: str = Field(
        default="sphere",
        title="Shape",
        description="A circle runs through one slice or several. A threshold looks within a sphere, or everywhere.",
        json_schema_extra=choices(SHAPES),
    )
    centre_mm: Annotated[tuple[Annotated[float, Field(ge=-1e6, le=1e6)], ...], ThreeNumbers] | None = Field(
        default=None, title="Centre (mm)", description="X,Y,Z: toward the patient's left, back and head."
    )
    size_mm: Annotated[tuple[Annotated[float, Field(gt=0, le=1e5)], ...], OneToThreeNumbers] | None = Field(
        default=None,
        title="Size (mm)",
        description="A box: X,Y,Z. A circle: DIAMETER,LENGTH. A sphere or a threshold: DIAMETER.",
    )
    axis: str = Field(
        default="z",
        title="A circle lies in",
        description="The plane of a circle.",
        json_schema_extra=choices({"z": "Transaxial slices", "y": "Coronal slices", "x": "Sagittal slices"}),
    )
    percent: float = Field(
        default=40,
        ge=0,
        lt=100,
        title="Threshold (%)",
        description="A threshold keeps the voxels above this share of their maximum.",
    )

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        if self.shape == "threshold" and not (self.centre_mm or self.size_mm):
            return
        if self.centre_mm is None:
            raise SettingError("centre_mm", "give X,Y,Z")
        if len(self.size_mm or ()) != {"box": 3, "circle": 2}.get(self.shape, 1):
            raise SettingError("size_mm", f"for a {self.shape}, give {_SIZES.get(self.shape, 'its diameter')}")

    @classmethod
    def above(cls, percent: float) -> Region:
        return cls(name=f"Above {as_text(percent)}% of the maximum", shape="threshold", percent=percent)

    @property
    def extents_mm(self) -> NDArray[np.float64]:
        """Along x, y and z."""
        sizes = self.size_mm or (np.inf,)
        if self.shape == "circle":
            return np.where(np.arange(3) == "xyz".index(self.axis), sizes[1], sizes[0])
        return np.full(3, sizes, float)

    def mask(self, grid: Grid, values: NDArray[np.float32]) -> NDArray[np.bool_]:
        """By (z, y, x). A threshold is taken on `values`."""
        inside = np.full(grid.shape_zyx, self.centre_mm is None)
        box: tuple[slice, ...] = (slice(None),) * 3
        if self.centre_mm:
            box = self._bounds(grid)
            z, y, x = (np.arange(part.start, part.stop) for part in box)
            reach_mm = self.extents_mm / 2 + _ROUNDING_MM
            squares = [
                ((row[0] * x + row[1] * y[:, None] + row[2] * z[:, None, None] + row[3] - centre) / reach) ** 2
                for row, centre, reach in zip(grid.affine[:3], self.centre_mm, reach_mm, strict=True)
            ]
            if self.shape == "box":
                inside[box] = np.max(squares, axis=0) <= 1
            elif self.shape == "circle":
                inside[box] = (squares.pop("xyz".index(self.axis)) <= 1) & (sum(squares) <= 1)
            else:
                inside[box] = sum(squares) <= 1
        if self.shape == "threshold":
            highest = np.fmax.reduce(values[box], axis=None, where=inside[box], initial=0)
            inside[box] &= values[box] > highest * self.percent / 100
        return inside

    def _bounds(self, grid: Grid) -> tuple[slice, ...]:
        corners_mm = np.array(list(product((-0.5, 0.5), repeat=3))) * self.extents_mm + self.centre_mm
        indices = np.linalg.solve(grid.affine, np.c_[corners_mm, np.ones(8)].T)[2::-1]
        low, high = (
            np.clip(ends, 0, grid.shape_zyx).astype(int).tolist()
            for ends in (np.floor(indices.min(axis=1)), np.ceil(indices.max(axis=1)) + 1)
        )
        return tuple(map(slice, low, high, strict=True))
