"""Which bootstrap can be trusted on the user's own scan.

A smooth fit of the scan is taken as the truth. Simulated twins of the scan then give a gold standard, and
the inputs of each method.
"""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from petgui.compute.workers import Workers
from petgui.model.errors import InputError
from petgui.model.region import Region
from petgui.model.scan import Scan
from petgui.model.settings import Seed
from petgui.model.volume import Grid
from petgui.recon.settings import ReconSettings
from petgui.study.bootstrap_settings import BootstrapSettings, kept_planes
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.folder import Study, checked_label
from petgui.study.reconstruction import Preparation
from petgui.study.run import Role, Run
from petgui.study.series_of_runs import Planned, run_all

METHODS = {
    "LMNP": ("lmnp", 1),
    "SP": ("sp", 1),
    "MODEL": ("model", 1),
    "SNP5": ("snp", 5),
    "SNP10": ("snp", 10),
    "SNP20": ("snp", 20),
    "LMNP10": ("lmnp", 10),
    "SP10": ("sp", 10),
}
RUNS = len(METHODS) + 1
_FIRST_GOLD_TWIN = 100


class CheckSettings(ReconSettings):
    replicates: Annotated[int, Field(ge=4, le=10_000)] = Field(
        default=128, title="Replicates", description="Of each method, and scans in the gold standard."
    )
    seed: Seed = 0
    name: str = Field(default="Check", title="Name", description="Of the group of runs.")


def check_methods(
    scan: Scan,
    study: Study | Path,
    settings: CheckSettings,
    region: Region,
    like: Grid | None,
    overwrite: bool,
    workers: Workers,
    given: CorrectionInputs | None = None,
) -> list[Run]:
    """The gold standard comes first. All runs together keep no more replicates than one usual run, near the region."""
    group, checking = checked_label(settings.name), workers.reporting_to(workers.progress.part("Checking the scan"))
    preparation = Preparation(scan, settings, like, given, checking)
    slice_counts = preparation.bed(0, checking, must_be_counts=True).slice_counts if len(scan.beds) == 1 else None
    together, grid = BootstrapSettings(replicates=RUNS * settings.replicates), preparation.plan.grid
    planes, shared = (
        kept_planes(together, preparation.plan, slice_counts),
        preparation.settings.model_dump(exclude={"name"}),
    )
    if region.centre_mm:
        if not grid.contains(region.centre_mm):
            raise InputError(f"The centre of the region '{region.name}' lies outside the image. Move it into the image")
        centre = grid.nearest_index(region.centre_mm)[0]
        first = min(max(centre - len(planes) // 2, 0), grid.shape_zyx[0] - len(planes))
        planes = range(first, first + len(planes))
    twins = {"GS": ("repeats", (_FIRST_GOLD_TWIN, _FIRST_GOLD_TWIN + settings.replicates))}
    twins |= {label: (resample, (0, scans)) for label, (resample, scans) in METHODS.items()}
    planned = [
        Planned(
            label,
            [scan],
            BootstrapSettings(resample=resample, keep_slices=(planes.start + 1, planes.stop), **shared),
            Role(group=group, twins=numbers),
            like,
            preparation.inputs,
        )
        for label, (resample, numbers) in twins.items()
    ]
    return run_all(study, planned, overwrite, workers)
