import csv

import numpy as np
import pytest

from petgui import api
from petgui.formats.truth import read_truth
from petgui.model.lesion import sphere_on
from petgui.observers.cases import Member
from petgui.observers.masks import mask_on
from petgui.simulation import whole_body
from tests.lesions import write_lesion_images
from tests.phantoms import BODY_SCANNER


def test_the_whole_body_phantom_is_the_papers():
    day = whole_body.filled(1)
    activity, mu, grid = day.background.values, day.mu.values / 0.096, day.mu.grid

    def mean(values, *centre_mm, diameter_mm=70):
        box, fractions = sphere_on(grid, centre_mm, diameter_mm)
        return np.average(values[box], weights=fractions)

    soft, brain = mean(activity, 90, 0, -130), activity[350:]
    ratios = [mean(activity, *at) / soft for at in [(-55, -10, -45), (-88, 0, 105), (0, -40, -355)]]
    assert [*ratios, brain[brain > 0].mean() / soft] == pytest.approx([1.8, 0.37, 15, 6], rel=0.04)
    assert mean(mu, -88, 0, 105) == pytest.approx(0.40, abs=0.015)
    assert activity.sum(dtype=float) * 0.008 / 37e6 == pytest.approx(4.88, rel=0.002)
    assert [len(whole_body.lesions_of(number)) for number in (1, 2, 3)] == [26, 26, 0]
    lesions, mask = whole_body.lesions_of(1), mask_on(grid, whole_body.search_mask())
    assert {each.diameter_mm for each in lesions} == {6, 8, 10, 12, 16}
    assert all(mask[grid.nearest_index(each.centre_mm)] for each in lesions + whole_body.lesions_of(2))
    volume_ml = sum(np.pi / 6 * each.diameter_mm**3 for each in lesions) / 1000
    assert day.lesions.values.sum() * 0.008 / volume_ml == pytest.approx(0.345 * 37e3, rel=0.005)
    assert day.lesion_gain(109.77 * 60) == pytest.approx(2, rel=0.001)
    usual = whole_body.filled(3).usual(1)
    trues = (1 - usual["randoms_fraction"]) * (1 - usual["scatter_fraction"])
    assert (usual["counts"], usual["randoms_fraction"] / trues) == pytest.approx((389e6, 1.0), rel=0.005)


def test_images_from_elsewhere(petgui, refusal, qapp, tmp_path):
    truth = write_lesion_images(tmp_path)
    found = petgui("detect --truth truth.csv -o s --filters-sd-voxels 0,1")
    assert found["images_read"] == 2 * 2 * 72
    assert found["schemes"]["clean"]["a_lroc"] > 0.9
    assert found["differences"][0]["low"] > 0
    assert petgui("detect -o s --errors-by image")["schemes"]["clean"]["a_lroc"] == found["schemes"]["clean"]["a_lroc"]
    known = petgui("detect -o s --observer cho --channels laguerre-gauss")["schemes"]
    assert known["clean"]["d_prime"] > known["noisy"]["d_prime"] > 1
    petgui("detect -o s --observer cnpw")
    for name in petgui("figure s --list")["names"]:
        assert api.figure("s", name, f"{name}.svg").stat().st_size > 500
    rows = list(csv.DictReader(api.figure("s", "heat-map", "heat.csv").read_text().splitlines()))
    assert max(float(row["value"]) for row in rows) == pytest.approx(found["schemes"]["clean"]["a_lroc"])
    assert str(tmp_path) not in "".join(path.read_text() for path in (tmp_path / "s").rglob("*.json"))

    text = truth.read_text()
    (tmp_path / "saved.csv").write_text("Lesions;;\n\n" + text.replace(",", ";").replace("file;set", "File;SET"))
    assert read_truth(tmp_path / "saved.csv") == read_truth(truth)
    truth.write_text(text + "\n,A,,0,0,900")
    assert "z 900 mm lies outside the image" in refusal("detect --truth truth.csv -o s --name b")
    truth.write_text(text + "\n,A,,-90,-70,150")
    assert (
        "outside the search mask" in petgui("detect --truth truth.csv -o s --name b --filters-sd-voxels 0")["notes"][0]
    )
    truth.write_text(text.rpartition("\n")[0])
    assert "all need the same" in refusal("detect --truth truth.csv -o s --name c")


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanned")
    (folder / "scanner.toml").write_text(BODY_SCANNER)
    api.simulate("cylinder", folder, api.SimulationSettings(scanner=str(folder / "scanner.toml"), counts=6 * 10**6))
    return folder


@pytest.mark.parametrize("ensemble", ["splits", "replicates"])
def test_inserted_lesions_have_their_place_and_contrast(scanned, tmp_path, ensemble):
    files = {"mu": scanned / "mu.nii.gz", "norm": scanned / "norm.n.hdr"}
    shared = {"span": 9, "views": 60, "iterations": 4, "subsets": 10, "copies": 2, "filters_sd_voxels": (0,)}
    settings = api.SweepSettings(schemes=("lor-osem3d",), ensemble=ensemble, **files, **shared)
    lesions = [api.Lesion(centre_mm=at, diameter_mm=24, contrast=4) for at in [(-45, 30, -14), (20, 50, 16)]]
    scan, study, progress = next(scanned.glob("*.l.hdr")), tmp_path / "s", api.Progress()
    progress._on_status = lambda status: status.stage.startswith("Scan 4") and progress.cancel()
    with pytest.raises(api.Cancelled):
        api.detect(scan, study, None, settings, truth=lesions, progress=progress)
    kept = {path: path.stat().st_mtime_ns for path in study.rglob("images-*.npy")}
    result = api.detect(scan, study, None, settings, truth=lesions)
    assert len(kept) == 3
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    sweep, grid = result.sweep, result.sweep.record.grid
    added = sweep.mean_image("1").values - sweep.mean_image(None).values
    for lesion in lesions:
        box, fractions = sphere_on(grid, lesion.centre_mm, 50)
        excess_bq = (added[box] * fractions).sum() * np.prod(grid.spacing_mm_zyx) / 1000
        assert excess_bq == pytest.approx(3 * 5000 * np.pi / 6 * 2.4**3, rel=0.15)
    assert result.areas[0, -1, 0] == 1
    assert not np.array_equal(*(sweep.iterates(Member(None, level), 0) for level in (1, 2)))
    assert ensemble in result.notes[0]


def test_scans_with_real_lesions(petgui, scanned, tmp_path):
    free, mu = (api.load(scanned / name) for name in ("activity.nii.gz", "mu.nii.gz"))
    places, hot = [(-45, 30, -14), (20, 50, 16)], free.values.copy()
    for at in places:
        box, fractions = sphere_on(free.grid, at, 20)
        hot[box] *= 1 + 5 * fractions
    settings = api.SimulationSettings(scanner=str(scanned / "scanner.toml"), counts=10**6, scans=2, plain=True)
    rows = ["file,x,y,z"]
    for name, values in [("free", free.values), ("hot", hot)]:
        for scan in api.simulate(api.Volume(values, free.grid, exam=free.exam), tmp_path / name, settings, mu=mu):
            rows += [
                f"{name}/{scan.sources[0].name},{x},{y},{z}" for x, y, z in (places if name == "hot" else [("",) * 3])
            ]
    (tmp_path / "truth.csv").write_text("\n".join(rows))
    options = "--mu free/mu.nii.gz --scatter none --span 9 --views 60 --iterations 2 --filters-sd-voxels 1"
    found = petgui(f"detect --truth truth.csv -o s {options}")
    assert {name: each["p_loc"] for name, each in found["schemes"].items()} == dict.fromkeys(
        api.SweepSettings().schemes, 1
    )


@pytest.mark.slow
def test_quick_reproduction(petgui, qapp, tmp_path):
    found = petgui("reproduce detectability -o s --quick")
    assert all(0.5 < each["a_lroc"] <= each["p_loc"] for each in found["schemes"].values())
    names = {path.name for path in (tmp_path / "s/figures/detectability").iterdir()}
    assert {*(f"fig-{n}.png" for n in (3, 5, 6, 7, 8)), "table-2.csv", "table-3.csv", "training-methods.csv"} <= names
