"""The whole-body lesion phantom of Kadrmas et al. (2009), on each of its three days."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.formats.nuclides import with_nuclide_data
from petgui.model.exam import Exam
from petgui.model.lesion import Lesion
from petgui.model.randomness import PHANTOM, generator
from petgui.model.volume import Grid, Volume
from petgui.recon.corrections.mu_map import WATER_MU_PER_CM
from petgui.simulation.lesions import lesion_image, scattered
from petgui.simulation.phantoms import Phantom, phantom_description
from petgui.simulation.shapes import axes_mm, centred_grid, tissue_numbers

NAME, DAYS, LEVELS = "whole-body", 3, 4
EXAM = Exam(patient_position="HFS")

_REACH_MM, _COARSE_MM = (184, 126, 432), 4.0
_MASK_MARGIN_MM, _LESION_MARGIN_MM = 8, 14  # from a compartment's wall
_AIR_IN_FOAM, _BEADS_SPREAD = 0.025, 0.15


@cache
def description() -> dict[str, Any]:
    return phantom_description(NAME)


def _tissues(voxel_mm: float) -> tuple[Grid, NDArray[np.uint8]]:
    grid = centred_grid(_REACH_MM, voxel_mm)
    return grid, tissue_numbers(description()["shapes"]["parts"], list(description()["tissues"]), grid)


@cache
def _depths_mm() -> tuple[Grid, dict[str, NDArray[np.float32]]]:
    """How far inside each compartment that may hold lesions a voxel lies."""
    from scipy.ndimage import distance_transform_edt

    (grid, numbers), names = _tissues(_COARSE_MM), list(description()["tissues"])
    return grid, {
        name: (distance_transform_edt(numbers == 1 + names.index(name), _COARSE_MM) - _COARSE_MM / 2).astype("f4")
        for name in dict.fromkeys(place["tissue"] for place in description()["lesions"]["places"])
    }


def search_mask() -> Volume:
    grid, depths_mm = _depths_mm()
    return Volume((np.max(list(depths_mm.values()), axis=0) > _MASK_MARGIN_MM).astype(np.float32), grid, exam=EXAM)


@cache
def lesions_of(day: int) -> tuple[Lesion, ...]:
    """Days count from 1. The sizes take turns, and the last day has none."""
    (grid, depths_mm), rng, lesions = _depths_mm(), generator(0, PHANTOM, day), list[Lesion]()
    (x_mm, _, z_mm), sizes_mm = axes_mm(grid), description()["lesion_diameters_mm"]
    for place in description()["lesions"]["places"] * (day < DAYS):
        low_mm, high_mm = place.get("z_mm", (-math.inf, math.inf))
        is_there = ((low_mm < z_mm) & (z_mm < high_mm))[:, None, None] & (abs(x_mm) < place.get("widest_mm", math.inf))
        wanted = [
            Lesion(
                centre_mm=(0, 0, 0), diameter_mm=sizes_mm[(day + len(lesions) + n) % len(sizes_mm)], group=f"Day {day}"
            )
            for n in range(place["count"])
        ]
        lesions += scattered(is_there & (depths_mm[place["tissue"]] > _LESION_MARGIN_MM), grid, wanted, rng, lesions)
    return tuple(lesions)


def _lumps(grid: Grid, size_mm: float, rng: np.random.Generator) -> NDArray[np.float32]:
    """Smooth noise of unit SD."""
    from scipy.ndimage import gaussian_filter

    field = gaussian_filter(
        rng.standard_normal(grid.shape_zyx, np.float32), size_mm / grid.spacing_mm_zyx[0], truncate=3
    )
    return np.asarray(field / field.std())


@dataclass(frozen=True, eq=False)
class Day:
    """Concentrations are in Bq/ml at the start of the first scan."""

    number: int
    background: Volume  # F-18
    lesions: Volume  # Ge-68
    mu: Volume

    def lesion_gain(self, seconds: float) -> float:
        """By how much the lesions have gained on the background."""
        half_life_s = with_nuclide_data(Exam(nuclide="F18")).half_life_s
        assert half_life_s
        return float(2 ** (seconds / half_life_s - seconds / description()["lesion_half_life_s"]))

    def usual(self, level: int) -> dict[str, Any]:
        """Of scan 1 to 4. Table II gives the mean of the three days, so counts go with each day's activity."""
        table, mbq = (
            {key: values[level - 1] for key, values in description()["levels"].items()},
            description()["day_mbq"],
        )
        randoms = table["randoms_per_true"] * (1 - table["scatter_fraction"])  # over trues plus scatter
        return description()["usual"] | {  # type: ignore[no-any-return]
            "counts": round(table["counts"] * mbq[self.number - 1] / np.mean(mbq)),
            "scatter_fraction": table["scatter_fraction"],
            "randoms_fraction": round(randoms / (1 + randoms), 4),
        }

    def phantom(self, level: int) -> Phantom:
        """At the start of scan 1 to 4."""
        gain = np.float32(self.lesion_gain(start_s(level)))
        activity = Volume(self.background.values / gain + self.lesions.values, self.mu.grid, "Bq/ml", EXAM)
        return Phantom(activity, self.mu, NAME, self.usual(level), lesions=lesions_of(self.number))


def start_s(level: int) -> float:
    return float((level - 1) * description()["scan_interval_s"])


def filled(day: int) -> Day:
    """The lungs' beads stay as they are. The air in the foam lies anew each day."""
    grid, numbers = _tissues(description()["voxel_mm"])
    tissues: list[dict[str, Any]] = [{}, *description()["tissues"].values()]
    activity, density = (
        np.array([each.get(key, 0) for each in tissues], "f4")[numbers] for key in ("activity", "density")
    )
    is_foam, is_beads = (
        np.array([each.get("texture") == kind for each in tissues])[numbers] for kind in ("foam", "beads")
    )
    packing = 1 + _BEADS_SPREAD * _lumps(grid, 5, generator(0, PHANTOM, 0))[is_beads].clip(-3, 3)
    activity[is_beads] *= packing
    density[is_beads] *= packing
    rng = generator(0, PHANTOM, day, 1)
    chances = _AIR_IN_FOAM * np.exp(_lumps(grid, 5, rng)[is_foam] - 0.5)  # bubbles of one voxel, in clusters
    activity[is_foam] *= (rng.random(len(chances)) > chances) / np.float32(1 - _AIR_IN_FOAM)
    voxel_ml = math.prod(grid.spacing_mm_zyx) / 1000
    activity *= np.float32(1e6 * description()["day_mbq"][day - 1] / (activity.sum(dtype=np.float64) * voxel_ml))
    covered = lesion_image(lesions_of(day), [1] * len(lesions_of(day)), grid).clip(max=1)
    background, lesions = activity * (1 - covered), covered * np.float32(description()["lesion_bq_ml"])
    mu = Volume(density * np.float32(WATER_MU_PER_CM), grid, "1/cm", EXAM)
    return Day(day, Volume(background, grid, "Bq/ml", EXAM), Volume(lesions, grid, "Bq/ml", EXAM), mu)
