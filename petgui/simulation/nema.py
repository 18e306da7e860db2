"""The image-quality phantom of NEMA NU 2."""

import numpy as np

from petgui.analysis.nema_layout import DIAMETERS_MM, LUNG_MM, RING_MM
from petgui.model.exam import Exam
from petgui.model.lesion import Lesion
from petgui.model.volume import Volume
from petgui.recon.corrections.mu_map import WATER_MU_PER_CM
from petgui.simulation.lesions import lesion_image
from petgui.simulation.phantoms import Phantom, phantom_description
from petgui.simulation.shapes import axes_mm, centred_grid

NAME = "nema"
_ARCH_MM, _CORNER_MM, _LUNG_ABOVE_MM, _WALL_MM, _SPHERE_WALL_MM, _PLASTIC_DENSITY = 147, 77, 35, 3, 1, 1.15


def nema_phantom(turn_degrees: float = 0) -> Phantom:
    """The lung insert lies on the axis, and the arch is up. The spheres can be turned about it."""
    given = phantom_description(NAME)
    grid = centred_grid((_ARCH_MM + 5, _ARCH_MM - _LUNG_ABOVE_MM + 5, given["length_mm"] / 2 + 4), given["voxel_mm"])
    x, y, z = axes_mm(grid)
    up = _LUNG_ABOVE_MM - y[:, None]
    corners = np.hypot((abs(x) - (_ARCH_MM - _CORNER_MM)).clip(0), up) - _CORNER_MM
    outside_mm = np.maximum(
        np.where(up > 0, np.hypot(x, up) - _ARCH_MM, corners), abs(z)[:, None, None] - given["length_mm"] / 2
    )
    water, shell, lung = (
        (0.5 - mm / given["voxel_mm"]).clip(0, 1).astype(np.float32)
        for mm in (outside_mm, outside_mm - _WALL_MM, np.hypot(x, y[:, None]) - LUNG_MM / 2)
    )
    angles = np.radians(turn_degrees + 60 * np.arange(6))
    spheres, walled = (
        [
            Lesion(
                centre_mm=(RING_MM / 2 * np.cos(at), RING_MM / 2 * np.sin(at), given["spheres_z_mm"]),
                diameter_mm=mm + more,
            )
            for at, mm in zip(angles, DIAMETERS_MM, strict=True)
        ]
        for more in (0, 2 * _SPHERE_WALL_MM)
    )
    activity = given["background_bq_ml"] * (water * (1 - lung) - lesion_image(walled, [1] * 6, grid))
    activity += lesion_image(spheres, [given["sphere_bq_ml"]] * 6, grid)
    density = water * (1 - lung * (1 - given["lung_density"])) + (shell - water) * _PLASTIC_DENSITY
    exam = Exam(patient_position="HFS")
    mu = Volume(density * np.float32(WATER_MU_PER_CM), grid, "1/cm", exam)
    return Phantom(Volume(activity, grid, "Bq/ml", exam), mu, NAME, given["usual"])
