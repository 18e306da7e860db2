"""The paper's findings. Those on variances need the whole quick reproduction, which only `make test-all` runs."""

import contextlib
import io
import json

import numpy as np
import pytest

from petgui import api
from petgui.cli.main import main
from petgui.study.reproduction import HOTTEST_ROD, paper_region

METHODS = ["LMNP", "SP", "SNP10", "SNP50", "LMNP50", "SP50", "MODEL"]


FEW, QUICK = "--replicates=16", "--quick"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=[FEW, QUICK])
def size(request):
    return request.param


@pytest.fixture(scope="module")
def folder(tmp_path_factory, size):
    return tmp_path_factory.mktemp("paper") / "paper.petgui"


@pytest.fixture(scope="module")
def found(qapp, folder, size):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(["reproduce", "bootstrap", "-o", str(folder), size, "--json"]) == 0
    return json.loads(output.getvalue())


def test_it_makes_the_papers_runs_figures_and_tables(found, folder):
    assert list(found["fbp3d"]["runs"]) == list(found["osem2d"]["runs"]) == METHODS
    assert found["fbp3d"]["region"] == {"name": HOTTEST_ROD, "voxels": 9 * 9 * 12, "planes": 12}
    assert api.open_study(folder).run("SP FBP3D").maps().kept_planes() == list(range(25, 37))
    wanted = {f"fig-{n}.pdf" for n in range(2, 10)} | {f"table-{n}.tex" for n in range(1, 8)}
    assert wanted <= {path.name for path in (folder / "figures").iterdir()}
    again = api.compare(
        folder, "GS OSEM2D", api.CompareSettings(region=HOTTEST_ROD, pool_planes=True, whole_planes=True)
    )
    assert again.summary(short_labels=True) == found["osem2d"]


@pytest.mark.parametrize("reconstruction", ["fbp3d", "osem2d"])
def test_sp_and_lmnp_agree_and_overfill_their_bins(found, reconstruction):
    sp, lmnp = (found[reconstruction]["runs"][name] for name in ("SP", "LMNP"))
    for key in ("mean_rms_percent", "variance_rms_percent"):
        assert sp[key] == pytest.approx(lmnp[key], rel=0.25)
    gold = found[reconstruction]["reference"]["max_bin"]["mean"]
    assert min(sp["max_bin"]["mean"], lmnp["max_bin"]["mean"]) > 1.4 * gold
    assert found[reconstruction]["runs"]["SNP50"]["max_bin"]["mean"] == pytest.approx(gold, rel=0.06)


def test_the_mean_of_fbp_errs_as_one_over_the_root_of_the_scans(found, folder):
    gold = api.open_study(folder).run("GS FBP3D").maps()
    cv_percent = 100 * np.sqrt(np.mean(gold.cv[paper_region(HOTTEST_ROD).mask(gold.record.grid, None)] ** 2))
    for name in METHODS[:-1]:
        run = found["fbp3d"]["runs"][name]
        theory = cv_percent * np.sqrt(1 / run["scans"] + 2 / run["replicates"])
        assert run["mean_rms_per_plane_percent"] == pytest.approx(theory, rel=0.15), name


@pytest.mark.parametrize("size", [QUICK], indirect=True)
def test_one_scan_gives_the_variance_of_fbp_but_only_the_model_gives_that_of_osem(found):
    fbp, osem = (
        found["fbp3d"]["runs"],
        {name: run["variance_rms_percent"] for name, run in found["osem2d"]["runs"].items()},
    )
    assert max(abs(fbp[name]["variance_bias_percent"]) for name in ("SP", "LMNP", "SNP10")) < 3
    assert min(osem["SP"], osem["LMNP"]) >= 2 * osem["SNP50"]
    assert osem["MODEL"] <= osem["SP"] / 2
