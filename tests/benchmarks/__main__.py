"""`make bench` prints the manual's tables, and fails on a missed target. ARGS="stir window" chooses parts."""

import os
import sys
import tempfile
from pathlib import Path

from petgui.model.progress import Progress
from petgui.study.warmup import ensure_compiled
from tests.benchmarks import (
    accuracy,
    beside_stir,
    clinical,
    cluster,
    corrections,
    interfaces,
    intervals,
    large_scans,
    observers,
    opening,
    window,
)
from tests.benchmarks.measuring import Report

PARTS = {
    "stir": beside_stir,
    "corrections": corrections,
    "accuracy": accuracy,
    "large": large_scans,
    "opening": opening,
    "window": window,
    "observers": observers,
    "clinical": clinical,
    "intervals": intervals,
    "cluster": cluster,
    "interfaces": interfaces,
}

report = Report()
with tempfile.TemporaryDirectory() as name:
    os.environ["PETGUI_HOME"] = str(Path(name) / "home")
    ensure_compiled(Progress())
    for part in sys.argv[1:] or PARTS:
        (Path(name) / part).mkdir()
        PARTS[part].run(Path(name) / part, report)
sys.exit(f"Missed: {', '.join(dict.fromkeys(report.missed))}" if report.missed else 0)
