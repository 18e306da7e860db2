import subprocess
import sys

import pytest

from petgui.compute import jit

CHILD = """
import sys
from pathlib import Path
from petgui import api
from petgui.compute import jit
from petgui.study.warmup import ensure_compiled
from tests.phantoms import BODY_SCANNER, noisy_scans

steps = []
ensure_compiled(api.Progress(steps.append))
assert len({status.done for status in steps}) > 10
with jit.watch_compilation(lambda: print("compiled late")):
    scans = api.simulate("rods", Path(sys.argv[1]) / "scans", api.SimulationSettings(counts=50_000, scans=2))
    api.bootstrap(scans, Path(sys.argv[1]) / "s", "a", api.BootstrapSettings(replicates=3, iterations=1, filter_mm=2))
    api.bootstrap(noisy_scans(2), Path(sys.argv[1]) / "s", "b", api.BootstrapSettings(replicates=3, resample="snp"))
    api.recon(scans[0], settings=api.ReconSettings(method="lor-osem3d", iterations=1, frame=(1, 2)))
    (scanner := Path(sys.argv[1]) / "body.toml").write_text(BODY_SCANNER)
    sim = Path(sys.argv[1]) / "sim"
    api.simulate("cylinder", sim, api.SimulationSettings(scanner=str(scanner), counts=10**6, beds=2))
    for more in ({"method": "lor-osem3d", "psf": True}, {"method": "fore-osem2d"}):
        given = {"mu": sim / "mu.nii.gz", "norm": sim / "norm.n.hdr", "iterations": 1, "span": 9, "views": 30}
        api.bootstrap(sim, sim / "s", more["method"], api.BootstrapSettings(replicates=2, **given, **more))
"""


@pytest.mark.slow
def test_a_child_compiles_everything_with_progress(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    assert subprocess.run([sys.executable, "-c", CHILD, tmp_path], check=True, stdout=subprocess.PIPE).stdout == b""
    assert list((tmp_path / "cache" / jit.CACHE_FOLDER.name).glob("compiled-*"))
