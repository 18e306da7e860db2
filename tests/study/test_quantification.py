"""From simulated prompts and delayeds to Bq/ml, on a scanner of a patient's size with few crystals."""

import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from petgui import api
from petgui.cli.main import main
from petgui.compute.workers import Workers
from petgui.model.exam import Exam
from petgui.simulation.detectors import crystal_efficiencies
from petgui.study.bootstrap import extend
from tests.phantoms import BODY_SCANNER, exact_sinogram, noisy_scans, scan_of, toy_layout
from tests.quantities import CYLINDER_BQ_ML, cylinder_figures, positions_mm


def simulated(folder, phantom="cylinder", **settings):
    (folder / "scanner.toml").write_text(BODY_SCANNER)
    chosen = api.SimulationSettings(**{"scanner": str(folder / "scanner.toml"), "counts": 2 * 10**7} | settings)
    api.simulate(phantom, folder / "sim", chosen)
    return folder / "sim"


@pytest.fixture(scope="module")
def one_bed(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("one"))


@pytest.fixture(scope="module")
def three_beds(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("three"), beds=3, counts=3 * 10**7, nuclide="N13")


def settings(folder, kind=api.ReconSettings, **more):
    given = {
        "mu": folder / "mu.nii.gz",
        "norm": folder / "norm.n.hdr",
        "method": "lor-osem3d",
        "iterations": 14,
        "subsets": 12,
    }
    return kind(**given | more)


@pytest.mark.parametrize(
    ("scheme", "most_error"),
    [
        ({}, 0.03),
        ({"psf": True}, 0.03),
        *(({"method": name}, 0.05) for name in ("aw-osem3d", "fore-osem2d", "osem2d", "fbp2d", "fbp3d")),
    ],
    ids=str,
)
def test_the_cylinder_comes_back_at_its_concentration(one_bed, scheme, most_error):
    image = api.recon(one_bed, None, settings(one_bed, **scheme))
    found = cylinder_figures(image)
    assert abs(found.error) < most_error
    assert found.across < 0.05
    assert found.along < 0.05
    assert abs(found.cold) < 0.1
    x, y, _ = positions_mm(image.grid)
    assert abs(image.values[:, np.hypot(x, y)[0] > 130].mean(axis=1)).max() < 0.03 * CYLINDER_BQ_ML


def test_each_correction_matters(one_bed):
    for name, least_error in [("scatter", 0.3), ("randoms", 0.2)]:
        image = api.recon(one_bed, None, settings(one_bed, method="osem2d", **{"scatter": "none", name: "none"}))
        assert cylinder_figures(image).error > least_error


@pytest.mark.slow
def test_beds_of_a_short_lived_nuclide_leave_no_seam(three_beds):
    progress = api.Progress()
    image = api.recon(three_beds / "scan-001", None, settings(three_beds), progress=progress)
    found, (x, y, z) = cylinder_figures(image), positions_mm(image.grid)
    assert np.ptp(z) > 2.2 * 136
    assert abs(found.error) < 0.03
    assert not progress.notes
    by_slice = image.values[:, ((np.hypot(x, y) < 88) & (np.hypot(x - 40, y + 30) > 37))[0]].mean(axis=1)
    for first in (24, 48):  # each overlap has 11 slices
        before, overlap, after = (
            by_slice[first - 8 : first],
            by_slice[first : first + 11],
            by_slice[first + 11 : first + 19],
        )
        assert overlap.mean() == pytest.approx((before.mean() + after.mean()) / 2, rel=0.025)
        assert overlap == pytest.approx(CYLINDER_BQ_ML, rel=0.06)
    assert api.info(three_beds / "scan-001")["beds"] == 3
    beds = sorted((three_beds / "scan-001").glob("*.hdr"), reverse=True)
    api.recon(
        beds, None, settings(three_beds, method="osem2d"), opening=api.OpenSettings(nuclide="O15"), progress=progress
    )
    assert "Neighbouring beds differ" in progress.notes[0]


@pytest.mark.slow
def test_a_bootstrap_of_several_beds_is_in_bq_per_ml_and_can_be_extended(three_beds, tmp_path):

    quick = {"iterations": 2, "resample": "lmnp", "voxel_mm": 12, "span": 9, "views": 60}
    whole = api.bootstrap(
        three_beds / "scan-001",
        tmp_path / "s",
        "whole",
        settings(three_beds, api.BootstrapSettings, replicates=4, **quick),
    )
    part = api.bootstrap(
        three_beds / "scan-001",
        tmp_path / "s",
        "part",
        settings(three_beds, api.BootstrapSettings, replicates=2, **quick),
        threads=1,
    )
    with Workers(api.Progress()) as workers:
        extend(api.open_study(tmp_path / "s"), part, 4, None, workers)
    assert np.allclose(whole.maps().variance, part.maps().variance, rtol=1e-4)
    assert abs(cylinder_figures(api.export(tmp_path / "s", "whole", "mean")).error) < 0.05
    assert whole.maps().bin_counts[:, 0] == pytest.approx(3e7, rel=0.01)
    assert "randoms from delayeds" in whole.record.corrections
    assert not any(str(three_beds).encode() in path.read_bytes() for path in (tmp_path / "s").rglob("*.json"))
    other = replace(api.load(three_beds / "norm.n.hdr"), calibration_factor=1.0)
    changed = settings(three_beds, api.BootstrapSettings, replicates=6, norm=None, **quick)
    with pytest.raises(api.InputError, match="data of its norm file have changed"):
        api.bootstrap(three_beds / "scan-001", tmp_path / "s", "part", changed, inputs=api.CorrectionInputs(norm=other))


@pytest.mark.parametrize("method", ["model", "lmnp", "sp"])
def test_redrawn_delayeds_give_a_bootstrap_the_variance_of_repeated_scans(method, tmp_path):
    """With few views and bins each crystal has few delayeds, so that their noise shows in the image's sum."""
    layout, rng = toy_layout(3, 4), np.random.default_rng(0)
    trues = exact_sinogram(layout) * (2e4 / exact_sinogram(layout).sum())

    def scan():
        prompts, delayeds = (scan_of(layout, rng.poisson(means, layout.shape)) for means in (trues + 3, 3))
        return replace(prompts, beds=(replace(prompts.bed, delayeds=delayeds.bed.prompts),))

    variances = []
    for name, scans in [("repeats", [scan() for _ in range(200)]), (method, [scan()])]:
        chosen = api.BootstrapSettings(resample=name, replicates=200, method="fbp2d", norm="none", voxel_mm=8)
        run = api.bootstrap(scans, tmp_path / "s", name, chosen)
        variances.append(
            np.concatenate([block.values().sum(axis=(1, 2)) for block in run.blocks()], axis=1).var(axis=1).mean()
        )
    assert variances[1] == pytest.approx(variances[0], rel=0.15)


def test_scatter_can_follow_each_replicate(one_bed, tmp_path):
    quick = {"replicates": 2, "resample": "sp", "method": "fbp2d", "iterations": None, "subsets": None}
    once, each = (
        api.bootstrap(
            one_bed,
            tmp_path / "s",
            str(flag),
            settings(one_bed, api.BootstrapSettings, scatter_per_replicate=flag, **quick),
        ).maps()
        for flag in (False, True)
    )
    assert np.array_equal(once.estimate, each.estimate)
    assert 1e-5 < np.linalg.norm(each.mean - once.mean) / np.linalg.norm(once.mean) < 0.03


@pytest.mark.slow
def test_a_cylinder_gives_the_efficiencies_and_the_calibration(one_bed, tmp_path):
    activity = api.load(one_bed / "activity.nii.gz")
    x, y, _ = positions_mm(activity.grid)
    uniform = replace(activity, values=np.float32(2000) * (np.hypot(x - 8, y + 5) < 90), sources=())
    folder = simulated(tmp_path, uniform, randoms_fraction=0.2)
    chosen = api.CalibrateSettings(activity_bq_ml=2000, mu=folder / "mu.nii.gz")
    found, true = api.calibrate(folder, tmp_path / "own.n.hdr", chosen), api.load(folder / "norm.n.hdr")
    assert found.factor == pytest.approx(true.calibration_factor, rel=0.03)
    stored = api.load(tmp_path / "own.n.hdr")
    assert np.array_equal(stored.crystals, found.normalisation.crystals)
    assert np.allclose(stored.ring_pairs, found.normalisation.ring_pairs)
    is_live, true_crystals = stored.crystals > 0, crystal_efficiencies(api.load(folder).layout.geometry, 0.08)
    assert np.std(stored.crystals[is_live] / true_crystals[is_live]) < 0.04
    image = api.recon(
        one_bed,
        None,
        settings(one_bed, norm=tmp_path / "own.n.hdr", calibration=api.load(one_bed / "norm.n.hdr").calibration_factor),
    )
    assert cylinder_figures(image).along < 0.05
    assert (
        "normalisation from a cylinder"
        in api.recon(folder, None, api.ReconSettings(norm="estimate", iterations=1)).corrections
    )


def test_a_ct_in_dicom_gives_the_same_image_and_an_suv(one_bed, tmp_path, capsys):
    mu, scan = api.load(one_bed / "mu.nii.gz"), api.load(one_bed)
    api.save(
        replace(mu, values=mu.values / 0.096 * 1000 - 1000, units="HU", kvp=120, exam=Exam("HFS")), tmp_path / "ct"
    )
    dosed = replace(scan.exam, dose_bq=7e8, injection_time=scan.exam.scan_time - timedelta(seconds=6586.2))
    api.convert(replace(scan, exam=dosed), tmp_path / "scan.hs", api.ConvertSettings(span=3))
    for name in ("image.nii", "image.hv", "image"):
        words = f"recon {tmp_path}/scan.hs -o {tmp_path}/{name} --mu {tmp_path}/ct --norm {one_bed}/norm.n.hdr --json"
        assert main(words.split()) == 0
        assert "attenuation from a CT at 120 kVp" in json.loads(capsys.readouterr().out)["corrections"]
        image = api.load(tmp_path / name, api.OpenSettings(weight_kg=70))
        assert abs(cylinder_figures(image).error) < 0.04
        assert api.suv_factor(image).factors[0] == pytest.approx(1 / CYLINDER_BQ_ML, rel=1e-3)
    assert "decay" in api.info(tmp_path / "image.nii")["corrections"]


def test_written_corrections_give_the_same_image(one_bed, tmp_path, qapp):
    found = api.corrections(one_bed, tmp_path, settings(one_bed))
    assert found.beds[0].fractions() == pytest.approx({"randoms_fraction": 0.394, "scatter_fraction": 0.35}, abs=0.015)
    assert {"overlay.png", "profiles.csv", "attenuation.hs"} <= {path.name for path in found.files}
    files = {name: tmp_path / f"{name}.hs" for name in ("norm", "randoms", "scatter")}
    factor = api.load(one_bed / "norm.n.hdr").calibration_factor
    given, estimated = (
        api.recon(one_bed, None, settings(one_bed, iterations=1, **more))
        for more in (files | {"calibration": factor}, {})
    )
    assert np.allclose(given.values, estimated.values, rtol=1e-3, atol=1)


def test_without_a_calibration_or_a_mu_map_there_is_no_suv(one_bed):
    for more in ({"norm": None}, {"mu": None}):
        image = api.recon(one_bed, None, settings(one_bed, method="fbp2d", **more))
        assert image.units == "arbitrary"
        with pytest.raises(api.InputError, match="no SUV"):
            api.as_suv(image)


def shifted(image, shift_mm):
    affine = image.grid.affine
    affine[:3, 3] += shift_mm
    return replace(image, grid=api.Grid.of(image.values.shape, affine))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda mu: replace(mu, values=mu.values / 10), "1/mm"),
        (lambda mu: replace(mu, values=mu.values * 10000, units="arbitrary"), "not 1/cm"),
        (lambda mu: replace(mu, values=mu.values * 10417 - 1000, units="arbitrary"), "give its kVp"),
        (lambda mu: replace(mu, values=mu.values * 10417 - 1000, units="HU"), "tube voltage"),
        (lambda mu: replace(mu, units="Bq/ml"), "its units are Bq/ml"),
        (lambda mu: replace(mu, values=mu.values * np.nan), "not numbers"),
        (lambda mu: shifted(mu, [0, 0, 500]), "misses the PET field of view.*0,0,-500 mm"),
        (lambda mu: shifted(mu, [0, 0, 200]), "misses 49% of the length"),
        (lambda mu: shifted(mu, [190, 0, 0]), "misses the activity"),
    ],
)
def test_a_wrong_attenuation_map_is_refused_by_name(one_bed, change, cause):
    with pytest.raises(api.InputError, match=f"mu: mu.nii.gz: .*{cause}"):
        api.recon(one_bed, inputs=api.CorrectionInputs(mu=change(api.load(one_bed / "mu.nii.gz"))))


def test_a_shift_puts_a_map_back(one_bed):
    away = api.CorrectionInputs(mu=shifted(api.load(one_bed / "mu.nii.gz"), [20, -30, 500]))
    moved = api.recon(one_bed, None, settings(one_bed, method="fbp2d", mu=None, mu_shift_mm="-20,30,-500"), inputs=away)
    assert np.allclose(moved.values, api.recon(one_bed, None, settings(one_bed, method="fbp2d")).values, atol=1)


def test_other_wrong_inputs_are_refused_by_name(one_bed):
    toy, other = noisy_scans(1)[0], api.load(one_bed / "norm.n.hdr")
    coarser = scan_of(toy_layout(3, 4, views=24), np.full(toy_layout(3, 4, views=24).shape, 0.5))
    for more, inputs, cause in [
        ({}, {"norm": other}, "norm.n.hdr: it is for another scanner"),
        ({}, {"norm": scan_of(toy_layout(bins=31), np.ones(toy_layout(bins=31).shape))}, "another scanner or sinogram"),
        ({}, {"scatter": coarser}, "scatter: it has 24 views"),
        ({}, {"randoms": scan_of(toy.layout, -np.ones(toy.layout.shape))}, "randoms: it holds negative"),
        ({"mu": one_bed / "norm.n.hdr"}, {}, "not one image"),
        ({"norm": "estimate"}, {}, "not a scan of a uniform cylinder"),
        ({"norm": "estimat"}, {}, "neither a file nor one of"),
        ({"randoms": "estimate"}, {}, "no delayeds"),
        ({"scatter": "estimate"}, {}, "give a CT or a mu-map"),
        ({"calibration": 1e7}, {}, "also needs a CT or mu-map and the nuclide"),
        ({"method": "aw-osem3d", "psf": True}, {}, "only osem2d and lor-osem3d"),
    ]:
        with pytest.raises(api.InputError, match=cause):
            api.recon(toy, None, api.ReconSettings(**more), inputs=api.CorrectionInputs(**inputs))
