"""The built-in example: the rods at the paper's counts, by two bootstraps and by repeated scans."""

from typing import Any

from petgui.compute.workers import Workers
from petgui.simulation.acquisition import SimulationSettings, Simulator
from petgui.simulation.phantoms import built_in_phantom
from petgui.study import local
from petgui.study.bootstrap import bootstrap
from petgui.study.bootstrap_settings import BootstrapSettings
from petgui.study.folder import Study

REPLICATES = 192
SCANS_TO_MIX = 10
FILTER_MM = (2.5,)
PAPER_OSEM2D: dict[str, Any] = {"method": "osem2d", "span": 1, "max_ring_difference": 1, "iterations": 16, "subsets": 4}


def example_study() -> Study:
    return Study.create(local.home() / "examples" / "Rods example.petgui")


def run_example(study: Study, workers: Workers, replicates: int = REPLICATES) -> None:
    """Runs that an earlier call left unfinished are resumed; the user's own changes stay."""
    simulator = Simulator(built_in_phantom("rods"), SimulationSettings())
    for label, resample, numbers in [
        ("LMNP", "lmnp", range(1)),
        (f"SNP{SCANS_TO_MIX}", "snp", range(SCANS_TO_MIX)),
        ("Gold standard", "repeats", range(SCANS_TO_MIX, SCANS_TO_MIX + replicates)),
    ]:
        existing = study.find_run(label)
        if not existing or existing.progress()[0] < replicates:
            settings = BootstrapSettings(resample=resample, replicates=replicates, filter_mm=FILTER_MM, **PAPER_OSEM2D)
            bootstrap([simulator.scan(number) for number in numbers], study, label, settings, workers)
