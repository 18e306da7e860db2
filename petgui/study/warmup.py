"""Compiles the kernels in a process of their own.

Compiling is mostly Python, which would hold up the window even from a worker thread. The child runs
each workflow on a toy scanner and so fills the cache, from which the window then loads.
"""

import hashlib
import inspect
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numba

from petgui.analysis.measurable import of_image
from petgui.analysis.measuring import measure
from petgui.compute import jit
from petgui.compute.workers import Workers
from petgui.formats.loading import load
from petgui.model.errors import Cancelled
from petgui.model.progress import Progress
from petgui.model.scanner import Scanner
from petgui.model.target import Target
from petgui.recon.methods import METHODS
from petgui.resampling.methods import RESAMPLINGS
from petgui.simulation.acquisition import SimulationSettings, Simulator
from petgui.simulation.built_in import built_in_phantom
from petgui.study.bootstrap import bootstrap
from petgui.study.bootstrap_settings import BootstrapSettings
from petgui.study.conversion import ConvertSettings, convert
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.folder import Study
from petgui.study.inputs import as_scan
from petgui.study.overview import overview
from petgui.study.review import review

_TURN = threading.Lock()
_tried: set[Path] = set()


@cache
def _marker() -> Path:
    """It stands for this version of the kernels, on this Python."""
    files = sorted({Path(inspect.getfile(kernel)) for kernel in jit.KERNELS})
    state = [sys.version, numba.__version__, *((str(file), file.stat().st_mtime_ns) for file in files)]
    return jit.CACHE_FOLDER / f"compiled-{hashlib.sha256(repr(state).encode()).hexdigest()[:16]}"


def ensure_compiled(progress: Progress) -> None:
    """If the child fails, the kernels are compiled later, where they are needed."""
    if _marker().exists():
        return
    progress.start("Compiling for this computer, once only", len(jit.KERNELS) + 1)
    while not _TURN.acquire(timeout=0.1):
        progress.check()
    try:
        if _marker() not in _tried:
            _run_child(progress)
            _tried.add(_marker())
    finally:
        _TURN.release()


def _run_child(progress: Progress) -> None:
    command = [sys.executable, "-I" if sys.flags.isolated else "-P", "-m", __name__]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout
        counter = threading.Thread(target=_count_lines, args=(child.stdout, progress))
        counter.start()
        try:
            while counter.is_alive():
                counter.join(0.1)
                progress.check()
            child.wait()
        finally:
            child.kill()
            counter.join()
    if child.returncode == 0:
        with suppress(OSError):
            _marker().touch()
        jit.share_kernels()


def _count_lines(lines: Iterable[bytes], progress: Progress) -> None:
    with suppress(Cancelled):
        for _ in lines:
            progress.advance(progress.status.done < progress.status.total - 1)


def exercise_kernels(folder: Path) -> None:
    toy = Scanner("toy", rings=4, crystals_per_ring=48, inner_radius_mm=70, ring_pitch_mm=8)
    rods = built_in_phantom("rods")
    simulator = Simulator(rods, SimulationSettings(counts=5000, duration_s=1), scanner=toy)
    scans, study = [simulator.scan(number) for number in range(2)], Study.create(folder / "toy.petgui")
    with Workers(Progress()) as workers:
        for name in ("toy.l.hdr", "toy.hs"):
            stored = as_scan(load(convert(scans[0], folder / name, ConvertSettings(), False, workers.progress)[0]))
            overview(stored, workers.progress)
            convert(stored, folder / f"again-{name}", ConvertSettings(), False, workers.progress)
        for choice in [*({"method": name} for name in METHODS), *({"resample": name} for name in RESAMPLINGS)]:
            settings = BootstrapSettings(replicates=2, iterations=1, filter_mm=(8,)).model_copy(update=choice)
            bootstrap(
                scans[: 1 if choice.get("resample") == "split" else 2], study, "toy", settings, workers, overwrite=True
            )
        bootstrap([stored], study, "toy", BootstrapSettings(resample="split", replicates=2), workers, overwrite=True)
        full = Simulator(replace(rods, usual={}), SimulationSettings(counts=50_000, duration_s=1), scanner=toy)
        scan, given = full.scan(0), CorrectionInputs(full.mu, full.normalisation(workers.progress))
        for method in ("osem2d", "fore-osem2d"):
            settings = BootstrapSettings(replicates=2, iterations=1, method=method, psf=method == "osem2d")
            bootstrap([scan], study, "toy", settings, workers, None, given, overwrite=True)
        review(scan, settings, given, workers)
        measure(of_image(rods.activity), Target.sphere("", (0, 0, 0), 10))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, jit.watch_compilation(lambda: print(flush=True)):
        exercise_kernels(Path(name))
