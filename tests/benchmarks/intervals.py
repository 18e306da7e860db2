"""Coverage of the 95% intervals, in 2,000 trials a cell."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from petgui.compute.workers import Workers
from petgui.model.progress import Progress
from tests import coverage

TRIALS = 2000


def _cells(counts):
    with Workers(Progress(), 1) as workers:
        return {
            (route, mm): [coverage.figures(found, size, quantity) for quantity in coverage.QUANTITIES]
            for route, found in coverage.trials(counts, TRIALS, workers).items()
            for size, mm in enumerate(coverage.DIAMETERS_MM)
        }


def run(_folder, report):
    report.table("Coverage", "Counts", "Route", "Sphere", "Mean", "Peak", "Maximum", "Test fires", "No interval")
    with ProcessPoolExecutor(2, get_context("fork")) as pool:  # much of a trial this small is Python
        for counts, cells in zip(coverage.COUNTS, pool.map(_cells, coverage.COUNTS), strict=True):
            for (route, mm), cell in cells.items():
                covered, fired, refused = zip(*cell, strict=True)
                is_met = 0.91 <= covered[0] <= 0.99, 0.91 <= covered[1] <= 0.99, covered[2] >= 0.9
                report.row(
                    f"{counts:,}",
                    route,
                    f"{mm} mm",
                    *(report.check("coverage", met, f"{each:.1%}") for met, each in zip(is_met, covered, strict=True)),
                    report.check("the test of no change", max(fired) < 0.07, " / ".join(f"{x:.1%}" for x in fired)),
                    f"{max(refused):.1%}",
                )
