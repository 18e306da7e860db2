"""What is read from images of the built-in cylinder and of a point source."""

from dataclasses import dataclass

import numpy as np

from petgui import api
from petgui.model.exam import Exam

CYLINDER_BQ_ML = 5000


def positions_mm(grid):
    z, y, x = np.indices(grid.shape_zyx)
    return np.tensordot(grid.affine[:3], [x, y, z, np.ones_like(x)], 1)


@dataclass(frozen=True)
class CylinderFigures:
    """Each is a share of the true concentration."""

    error: float
    across: float  # from the lowest to the highest of four rings
    along: float  # the same of slabs about 18 mm thick, from end to end
    cold: float


def cylinder_figures(image):
    assert image.units == "Bq/ml"
    (x, y, z), values = positions_mm(image.grid), image.values / CYLINDER_BQ_ML
    radii, from_insert = np.hypot(x, y), np.hypot(x - 40, y + 30)
    is_warm = (radii < 88) & (from_insert > 37)
    rings = [values[is_warm & (radii // 22 == ring)].mean() for ring in range(4)]
    slabs = [part.mean() for part in np.array_split(values[:, is_warm[0]], round(np.ptp(z) / 18))]
    return CylinderFigures(values[is_warm].mean() - 1, np.ptp(rings), np.ptp(slabs), values[from_insert < 15].mean())


def point_source(x_mm):
    """A cube of 0.6 mm at (x, 0, 0)."""
    affine = np.diag([0.6, 0.6, 0.6, 1])
    affine[:3, 3] = x_mm - 0.6, -0.6, -0.6
    return api.Volume(np.pad(np.ones((1, 1, 1), np.float32), 1), api.Grid.of((3, 3, 3), affine), exam=Exam("HFS"))


def point_figures(image, x_mm):
    """The FWHM along x, y and z from the second moments, and how far the centre of mass is from the source."""
    places = positions_mm(image.grid)
    is_near = np.linalg.norm(places - np.reshape([x_mm, 0, 0], (3, 1, 1, 1)), axis=0) < 15
    centre = np.average(places[:, is_near], 1, image.values[is_near])
    spreads = np.sqrt(np.average((places[:, is_near].T - centre) ** 2, 0, image.values[is_near]))
    return (*(2.3548 * spreads), np.linalg.norm(centre - [x_mm, 0, 0]))
