"""The study of Lartizien et al. (2010), with SP50 and MODEL added."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from petgui.compute.workers import Workers
from petgui.formats.scanners import find_scanner
from petgui.formats.writing import check_free_space
from petgui.model.layout import event_layout
from petgui.model.region import Region
from petgui.model.settings import Seed, Settings
from petgui.model.volume import Grid, Position
from petgui.recon.field import default_grid
from petgui.simulation.acquisition import SimulationSettings, Simulator
from petgui.simulation.built_in import built_in_phantom
from petgui.simulation.phantoms import phantom_description
from petgui.study.bootstrap_settings import BootstrapSettings
from petgui.study.comparison import Comparison, compare
from petgui.study.folder import Study
from petgui.study.run import Role
from petgui.study.series_of_runs import Planned, run_all
from petgui.study.view import View, saved_regions

REPLICATES = 500
# OSEM's voxels have long tails, so its variances need more replicates. They are cheaper too.
QUICK_REPLICATES = {"OSEM2D": 160, "FBP3D": 64}
RECONSTRUCTIONS: dict[str, dict[str, Any]] = {
    "OSEM2D": {
        "method": "osem2d",
        "span": 1,
        "max_ring_difference": 1,
        "iterations": 16,
        "subsets": 4,
        "randoms": "none",
    },
    "FBP3D": {"method": "fbp3d", "span": 1, "max_ring_difference": 10, "randoms": "none"},
}
# By the numbers of their scans. The gold standard's follow these 51.
METHODS = {
    "LMNP": ("lmnp", range(1)),
    "SP": ("sp", range(1)),
    "SNP10": ("snp", range(1, 11)),
    "SNP50": ("snp", range(1, 51)),
    "LMNP50": ("lmnp", range(1, 51)),
    "SP50": ("sp", range(1, 51)),
    "MODEL": ("model", range(1)),
}
GOLD_STANDARD, FIRST_GOLD_SCAN = "GS", 51
CENTRAL_PLANES, REGION_VOXELS = range(25, 37), 9
HOTTEST_ROD, ROD_EDGE = "Hottest rod", "Edge of the rod"


class ReproduceSettings(Settings):
    quick: bool = Field(
        default=False, title="Quick", description="Fewer replicates, for a first look in about a minute."
    )
    replicates: int | None = Field(
        default=None,
        ge=4,
        le=10_000,
        title="Replicates",
        description=f"Of each run, and scans in the gold standard. By default {REPLICATES}.",
    )
    seed: Seed = 0


def _grid() -> Grid:
    return default_grid(event_layout(find_scanner("r4")), "HFS")


def landmarks_mm() -> dict[str, Position]:
    """Voxels of the middle plane: in the hottest rod, on its inner edge, and in the background between the rods."""
    grid, rod = _grid(), max(phantom_description("rods")["cylinders"], key=lambda cylinder: cylinder["activity"])
    middle_mm, offset_mm = grid.position_mm(np.array(grid.shape_zyx) // 2), np.array(rod["centre_mm"])
    shares = {HOTTEST_ROD: 1, ROD_EDGE: 1 - rod["diameter_mm"] / 2 / np.linalg.norm(offset_mm), "Background": -1}
    return {name: grid.position_mm(grid.nearest_index(middle_mm + share * offset_mm)) for name, share in shares.items()}


def paper_region(name: str) -> Region:
    """9 x 9 voxels about a landmark, through the 12 central planes."""
    grid, (x_mm, y_mm, _) = _grid(), landmarks_mm()[name]
    z_mm = grid.position_mm((float(np.mean(CENTRAL_PLANES)), 0, 0))[2]
    size_mm = np.multiply(grid.spacing_mm_zyx[::-1], [REGION_VOXELS, REGION_VOXELS, len(CENTRAL_PLANES)])
    return Region(
        name=name, shape="box", centre_mm=np.round([x_mm, y_mm, z_mm], 4).tolist(), size_mm=size_mm.round(4).tolist()
    )


def paper_view() -> View:
    return View(cursor_mm=landmarks_mm()[HOTTEST_ROD], region=HOTTEST_ROD, pools_planes=True, tests_whole_planes=True)


def is_reproduction(study: Study) -> bool:
    return {f"{GOLD_STANDARD} {group}" for group in RECONSTRUCTIONS} <= {run.label for run in study.runs()}


def set_up_study(folder: Path) -> Study:
    """With the paper's regions and way of counting. What the user has changed in an earlier one stays."""
    study = Study.create(folder)
    regions = saved_regions(study)
    names = {region.name for region in regions}
    regions += [paper_region(name) for name in (HOTTEST_ROD, ROD_EDGE) if name not in names]
    study.put(regions=[region.model_dump(mode="json") for region in regions])
    if not study.run_folders():
        study.put(view=paper_view().model_dump(mode="json"))
    return study


def _planned(settings: ReproduceSettings, threads: int) -> Iterator[Planned]:
    simulator = Simulator(built_in_phantom("rods"), SimulationSettings(seed=settings.seed), threads)
    scan, slices = cache(simulator.scan), (CENTRAL_PLANES.start + 1, CENTRAL_PLANES.stop)
    for group, reconstruction in RECONSTRUCTIONS.items():
        replicates = settings.replicates or (QUICK_REPLICATES[group] if settings.quick else REPLICATES)
        shared: dict[str, Any] = {
            "replicates": replicates,
            "seed": settings.seed,
            "keep_slices": slices,
            **reconstruction,
        }
        gold = {GOLD_STANDARD: ("repeats", range(FIRST_GOLD_SCAN, FIRST_GOLD_SCAN + replicates))}
        for label, (resample, numbers) in (gold | METHODS).items():
            yield Planned(
                label, list(map(scan, numbers)), BootstrapSettings(resample=resample, **shared), Role(group=group)
            )


def reproduce(study: Study, settings: ReproduceSettings, overwrite: bool, workers: Workers) -> None:
    done = {} if overwrite else {run.label: run.progress()[0] for run in study.runs()}
    missing = {
        each: (each.settings.replicates or 0) - done.get(each.label, 0) for each in _planned(settings, workers.threads)
    }
    wanted, (_, rows, columns) = [each for each in missing if missing[each] >= 0], _grid().shape_zyx
    needed_bytes = 4 * rows * columns * len(CENTRAL_PLANES) * sum(missing[each] for each in wanted)
    check_free_space(study.folder, needed_bytes, "the paper's study")
    with study.writing():
        run_all(study, wanted, overwrite, workers)


def paper_comparisons(study: Study, region: str = HOTTEST_ROD) -> list[Comparison]:
    """FBP3D, then OSEM2D, whatever the window shows."""
    labels = (GOLD_STANDARD, *METHODS)
    present = {run.label: run for run in study.runs()}
    return [
        compare(
            [present[name].maps() for label in labels if (name := f"{label} {group}") in present],
            paper_region(region),
            True,
            True,
        )
        for group in sorted(RECONSTRUCTIONS)
    ]
