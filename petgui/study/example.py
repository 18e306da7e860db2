"""The built-in examples. The first has the rods at the paper's counts, by three bootstraps and by repeated scans."""

from petgui.compute.workers import Workers
from petgui.simulation.acquisition import SimulationSettings, Simulator
from petgui.simulation.built_in import built_in_phantom
from petgui.study import local
from petgui.study.bootstrap import bootstrap
from petgui.study.bootstrap_settings import BootstrapSettings
from petgui.study.folder import Study
from petgui.study.reproduction import RECONSTRUCTIONS, set_up_study

REPLICATES = 160
SCANS_TO_MIX = 10
FILTER_MM = (2.5,)


def example_study() -> Study:
    return Study.create(local.home() / "examples" / "Rods example.petgui")


def paper_study() -> Study:
    return set_up_study(local.home() / "examples" / "Lartizien 2010.petgui")


def run_example(study: Study, workers: Workers, replicates: int = REPLICATES) -> None:
    """Runs that an earlier call left unfinished are resumed; the user's own changes stay."""
    simulator = Simulator(built_in_phantom("rods"), SimulationSettings())
    for label, resample, numbers in [
        ("LMNP", "lmnp", range(1)),
        ("MODEL", "model", range(1)),
        (f"SNP{SCANS_TO_MIX}", "snp", range(SCANS_TO_MIX)),
        ("Gold standard", "repeats", range(SCANS_TO_MIX, SCANS_TO_MIX + replicates)),
    ]:
        existing = study.find_run(label)
        if not existing or existing.progress()[0] < replicates:
            settings = BootstrapSettings(
                resample=resample, replicates=replicates, filter_mm=FILTER_MM, **RECONSTRUCTIONS["OSEM2D"]
            )
            bootstrap([simulator.scan(number) for number in numbers], study, label, settings, workers)
