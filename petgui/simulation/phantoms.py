"""What is scanned: a built-in phantom, or the user's activity image."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import resources
from typing import Any

import numpy as np

from petgui.model.errors import InputError, SettingError
from petgui.model.exam import Exam
from petgui.model.lesion import Lesion
from petgui.model.volume import Volume
from petgui.recon.corrections.mu_map import WATER_MU_PER_CM
from petgui.simulation.shapes import axes_mm, centred_grid


@dataclass(frozen=True, eq=False)
class Phantom:
    """The middle of the activity image is put in the middle of the scan."""

    activity: Volume
    mu: Volume  # 1/cm
    name: str | None = None  # if it is built in
    usual: Mapping[str, Any] = field(default_factory=dict)  # defaults of the simulation's settings
    starts_at_first_ring: bool = False  # its scans have z = 0 there, as STIR's do, and not its own coordinates
    lesions: tuple[Lesion, ...] = ()


def phantom_names() -> list[str]:
    """The rods come first, as the simplest."""
    files = (resources.files("petgui.resources") / "phantoms").iterdir()
    return sorted((file.name.removesuffix(".toml") for file in files), key=lambda name: (name != "rods", name))


def phantom_description(name: str) -> dict[str, Any]:
    return tomllib.loads((resources.files("petgui.resources") / "phantoms" / f"{name}.toml").read_text("utf-8"))


def cylinders_phantom(name: str) -> Phantom:
    description = phantom_description(name)
    voxel_mm, cylinders = description["voxel_mm"], description["cylinders"]
    halves = [np.array([each["diameter_mm"], each["diameter_mm"], each["length_mm"]]) / 2 for each in cylinders]
    reach_mm = np.max([np.abs(each["centre_mm"]) + half for each, half in zip(cylinders, halves, strict=True)], axis=0)
    grid, exam = centred_grid(reach_mm.tolist(), voxel_mm), Exam(patient_position="HFS")
    (x, y, z), (activity, mu) = axes_mm(grid), np.zeros((2, *grid.shape_zyx), np.float32)
    for cylinder, (radius_mm, _, half_length_mm) in zip(cylinders, halves, strict=True):
        centre_x, centre_y, centre_z = cylinder["centre_mm"]
        inside = (abs(z - centre_z) < half_length_mm)[:, None, None] & (
            np.hypot(x - centre_x, y[:, None] - centre_y) < radius_mm
        )
        activity[inside], mu[inside] = cylinder["activity"], WATER_MU_PER_CM
    images = Volume(activity, grid, description.get("units", "arbitrary"), exam), Volume(mu, grid, "1/cm", exam)
    return Phantom(*images, name, description["usual"], description.get("starts_at_first_ring", False))


def image_phantom(activity: Volume, mu: Volume | None) -> Phantom:
    """Without a mu-map, the object is water wherever it has 2% of its usual activity."""
    values = activity.values
    if not np.isfinite(values).all() or values.min() < 0 or values.max() == 0:
        raise InputError("an activity image must hold some activity, and no negative or NaN values")
    if mu is None:
        is_body = values > 0.02 * np.average(values, weights=values.astype(np.float64))
        mu = Volume(is_body * np.float32(WATER_MU_PER_CM), activity.grid, "1/cm")
    elif mu.units not in ("1/cm", "arbitrary") or not -1e-3 <= mu.values.min() <= mu.values.max() <= 2:
        raise SettingError("mu", f"its values run from {mu.values.min():g} to {mu.values.max():g}, which is not 1/cm")
    return Phantom(activity, replace(mu, units="1/cm"))
