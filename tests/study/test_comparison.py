import csv
import json
import re

import numpy as np
import pytest
from scipy import stats

from petgui import api
from petgui.cli.main import main
from tests.phantoms import exact_sinogram, noisy_scans, scan_of, toy_layout

ODD_NAME = "=SP <b>&50%_"
SPHERE = (12, -7, -20, 14)
REPLICATES = 300


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, scans = tmp_path_factory.mktemp("compared") / "s.petgui", noisy_scans(10 + REPLICATES, toy_layout(3, 1))
    for name, resample, given in [
        ("GS", "repeats", scans[10:]),
        (ODD_NAME, "sp", scans[:1]),
        ("SNP10", "snp", scans[:10]),
    ]:
        api.bootstrap(
            given, folder, name, api.BootstrapSettings(method="fbp2d", resample=resample, replicates=REPLICATES)
        )
    return folder


def inside(volume):
    z, y, x = np.indices(volume.values.shape)
    return np.linalg.norm(np.stack([x, y, z, x * 0 + 1], -1) @ volume.grid.affine[:3].T - SPHERE[:3], axis=-1) <= 7


def test_the_command_gives_the_papers_measures_of_the_exported_maps(study, capsys):
    assert main(["compare", str(study), "--reference", "GS", f"--sphere={','.join(map(str, SPHERE))}", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    for name in ("mean", "variance"):
        maps = [api.export(study, run, name) for run in ("GS", ODD_NAME, "SNP10")]
        truth, _, mixed = values = [each.values[inside(each)].astype(float) for each in maps]
        assert found["runs"]["SNP10"][f"{name}_bias_percent"] == pytest.approx(100 * np.mean(mixed / truth - 1))
        assert found["runs"]["SNP10"][f"{name}_rms_percent"] == pytest.approx(
            100 * np.mean((mixed / truth - 1) ** 2) ** 0.5
        )
        assert found["tests"][name]["friedman"]["p"] == pytest.approx(stats.friedmanchisquare(*values).pvalue)
    assert found["reference"]["total_counts"] == pytest.approx({"mean": 2e5, "sd": 2e5**0.5}, rel=0.12)


def test_fbp_follows_the_theory(study):
    found = api.compare(study, "GS", api.CompareSettings(threshold_percent=10))
    mask = found.region.mask(found.runs[0].record.grid, found.runs[0].mean)
    cv_percent = 100 * np.sqrt(np.mean(found.runs[0].cv[mask] ** 2))
    for errors, scans in zip(found.errors, (1, 10), strict=True):
        assert errors["mean"].rms_percent == pytest.approx(cv_percent * np.sqrt(1 / scans + 2 / REPLICATES), rel=0.15)
        assert abs(errors["variance"].bias_percent) < 3
        assert not errors["mean"].is_only_noise
    assert found.errors[0]["variance"].is_only_noise
    assert found.floor["variance"].rms_percent == pytest.approx(100 * np.sqrt(4 / REPLICATES), rel=0.05)
    assert found.scans_needed()["mean"][5] == pytest.approx((cv_percent / 5) ** 2, rel=0.3, abs=1)


def test_pooling_takes_the_variance_within_each_plane(study):
    found = api.compare(study, "GS", api.CompareSettings(box=(12, -7, -20, 9, 9, 9), pool_planes=True))
    mask = found.region.mask(found.runs[0].record.grid, None)
    truth, ours = ((run.variance * mask).sum(axis=0)[mask.any(axis=0)] for run in found.runs[:2])
    assert found.errors[0]["variance"].bias_percent == pytest.approx(100 * np.mean(ours / truth - 1), abs=1e-3)
    assert found.errors[0]["variance"].rms_percent < found.errors_by_plane[0]["variance"].rms_percent


def test_names_stay_text_in_every_kind_of_table(study, tmp_path):
    found = api.compare(study, "GS")
    for ending in ("csv", "tex", "html"):
        api.tables(found, tmp_path / f"t.{ending}")
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert rows[1] == ["", f"'{ODD_NAME}", "SNP10"]
    assert float(rows[2][2]) == pytest.approx(found.errors[1]["mean"].bias_percent)
    assert r"& =SP $<$b$>$\&50\%\_ & SNP10 \\" in (tmp_path / "t.tex").read_text()
    assert "=SP &lt;b&gt;&amp;50%_" in (tmp_path / "t.html").read_text()


def test_every_figure_of_a_comparison_is_drawn(qapp, study, tmp_path):
    names = {"tables", "pdfs", "covariances", "mean-convergence", "variance-convergence"}
    assert names <= set(api.figure_names(study))
    for name in names:
        assert api.figure(study, name, tmp_path / f"{name}.png").stat().st_size > 20_000
        assert "SNP10" in api.figure(study, name, tmp_path / f"{name}.csv").read_text()


def test_one_voxel_has_errors_but_no_tests_and_no_nan(study):
    grid = api.open_study(study).run("GS").record.grid
    found = api.compare(
        study, "GS", api.CompareSettings(sphere=(*grid.position_mm(grid.nearest_index(SPHERE[:3])), 0.5))
    )
    assert json.loads(json.dumps(found.summary(), allow_nan=False))["tests"] == {"mean": None, "variance": None}
    assert not re.search(r"\b(nan|inf)\b", repr(api.tables(found)))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--reference GS --sphere=500,0,0,10", "is empty"),
        ("--reference GS --sphere=0,0,0,-1", "--sphere: its size"),
        ("--reference GS --sphere=0,0,0", "X,Y,Z,DIAMETER"),
        ("--reference GS --sphere=36,36,-16,3", "is zero throughout"),
        ("--reference GS --runs GS", "at least two runs"),
        ("--reference GS --region liver", "regions are: none"),
        ("--reference gold", "no run named 'gold'"),
    ],
)
def test_bad_comparisons_get_a_message(study, words, cause, capsys):
    assert main(["compare", str(study), *words.split()]) == 2
    assert cause in capsys.readouterr().err


def test_other_grids_a_reference_without_noise_and_snp_of_one_scan_are_refused(tmp_path):
    (scan,), quick = noisy_scans(1), {"method": "fbp2d", "replicates": 2}
    api.bootstrap([scan, scan], tmp_path, "same", api.BootstrapSettings(resample="repeats", **quick))
    api.bootstrap(scan, tmp_path, "fine", api.BootstrapSettings(**quick))
    with pytest.raises(api.InputError, match="'same' is zero everywhere"):
        api.compare(tmp_path, "same")
    api.bootstrap(scan, tmp_path, "coarse", api.BootstrapSettings(voxel_mm=5, **quick))
    with pytest.raises(api.InputError, match=r"different grids.*'coarse'"):
        api.compare(tmp_path, "fine")
    with pytest.raises(api.InputError, match="at least two equivalent scans"):
        api.bootstrap(scan, tmp_path, None, api.BootstrapSettings(resample="snp"))


def test_a_check_on_one_scan_foretells_the_errors_that_real_repeats_show(tmp_path):
    layout, recon = toy_layout(3, 1), {"iterations": 8, "subsets": 4, "replicates": 128}
    means, rng = exact_sinogram(layout).astype(float), np.random.default_rng(0)
    scans = [scan_of(layout, rng.poisson(means * 2e4 / means.sum())) for _ in range(129)]
    api.bootstrap(scans[1:], tmp_path, "GS", api.BootstrapSettings(resample="repeats", **recon))
    api.bootstrap(scans[0], tmp_path, "SP", api.BootstrapSettings(resample="sp", **recon))
    foretold = api.check_methods(scans[0], tmp_path, api.CheckSettings(**recon), api.RegionSettings(sphere=SPHERE))
    real = api.compare(tmp_path, "GS", api.CompareSettings(sphere=SPHERE)).summary()["runs"]
    runs = foretold.summary(short_labels=True)["runs"]
    assert list(real) == ["SP"]
    for key in ("mean_rms_percent", "variance_rms_percent"):
        assert runs["SP"][key] == pytest.approx(real["SP"][key], rel=0.35)
        assert runs["SP"][key] > runs["SNP5"][key] > runs["SNP20"][key]
    needed = foretold.scans_needed()["variance"]
    assert 2 <= needed[20] < needed[10] < needed[5]
