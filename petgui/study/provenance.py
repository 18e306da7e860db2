"""What a figure's file says of its making. It holds no path, and nothing of a patient."""

from collections.abc import Iterable
from typing import Any

from petgui.recon.settings import ReconSettings
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.reader_study import ReaderStudy
from petgui.study.run import Run
from petgui.study.sweep import Sweep

MadeBy = dict[str, Any]


def of_runs(runs: Iterable[Run]) -> MadeBy:
    shown = {"label", "settings", "scans", "versions"}
    return {"runs": [run.record.model_dump(mode="json", include=shown) for run in runs]}


def of_corrections(settings: ReconSettings) -> MadeBy:
    """Without the settings that may be paths."""
    return {"settings": settings.model_dump(mode="json", exclude=set(vars(CorrectionInputs())))}


def of_sweep(sweep: Sweep) -> MadeBy:
    return {"sweep": sweep.record.model_dump(mode="json", include={"label", "settings", "observer", "versions"})}


def of_readers(readers: ReaderStudy) -> MadeBy:
    return {"readers": readers.record.model_dump(mode="json", include={"label", "settings", "schemes", "versions"})}
