"""Several runs that are made one after another, to be compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from petgui.compute.workers import Workers
from petgui.model.scan import Scan
from petgui.model.volume import Grid
from petgui.study.bootstrap import bootstrap
from petgui.study.bootstrap_settings import BootstrapSettings
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.folder import Study
from petgui.study.originals import Kept
from petgui.study.run import Role, Run


@dataclass(frozen=True, eq=False)
class Planned:
    short_label: str
    scans: Sequence[Scan]
    settings: BootstrapSettings
    role: Role
    like: Grid | None = None
    given: CorrectionInputs | None = None

    @property
    def label(self) -> str:
        return f"{self.short_label} {self.role.group}" if self.role.group else self.short_label


def run_all(study: Study | Path, planned: Sequence[Planned], overwrite: bool, workers: Workers) -> list[Run]:
    """Runs that are there already are resumed or left as they are."""
    runs, kept = [], Kept()
    for number, each in enumerate(planned, 1):
        shared = None if each.settings.resample == "repeats" else kept  # a gold standard's scans are too many
        own = workers.reporting_to(workers.progress.part(f"Run {number} of {len(planned)}"))
        runs.append(
            bootstrap(
                each.scans, study, each.label, each.settings, own, each.like, each.given, overwrite, each.role, shared
            )
        )
    return runs
