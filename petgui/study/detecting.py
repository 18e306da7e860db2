"""Takes a sweep from wherever it stands to its scores."""

from collections.abc import Sequence

from petgui.compute.workers import Workers
from petgui.model.scan import Scan
from petgui.observers.reading import ObserverSettings
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.detectability_paper import reconstruct_paper
from petgui.study.folder import Study
from petgui.study.scoring import SweepResult, read_sweep
from petgui.study.sweep import Sweep
from petgui.study.sweeping import reconstruct_missing


def finish(
    study: Study,
    sweep: Sweep,
    observer: ObserverSettings | None,
    workers: Workers,
    scans: Sequence[Scan] = (),
    given: CorrectionInputs | None = None,
) -> SweepResult:
    """Without an `observer`, the one that read it last."""
    with study.writing():
        if sweep.record.origin == "paper":
            reconstruct_paper(study, sweep, workers)
        else:
            reconstruct_missing(study, sweep, workers, scans, given)
        return read_sweep(study, sweep, observer or sweep.record.observer, workers)
