import errno
import os
import resource
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from petgui import api
from petgui.study import bootstrap_settings
from petgui.study.bootstrap import extend
from tests.phantoms import noisy_scans, scan_of, toy_layout


@pytest.fixture(scope="module")
def scans():
    return noisy_scans(6)


def settings(**more):
    return api.BootstrapSettings(**{"replicates": 40, "iterations": 2, "subsets": 4} | more)


def stored(run):
    return np.concatenate([block.values() for block in run.blocks()], axis=3).astype(float)


def assert_identical(first, second):
    ours, theirs = first.read_summary(), second.read_summary()
    assert ours.moments.count == theirs.moments.count
    assert ours.moments.squares.any()
    assert np.array_equal(ours.moments.squares, theirs.moments.squares)
    assert np.array_equal(ours.moments.mean, theirs.moments.mean)
    assert np.array_equal(ours.estimate, theirs.estimate)


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_maps_and_voxel_noise_are_the_statistics_of_the_replicates(scans, tmp_path):
    run = api.bootstrap(scans, tmp_path / "s", None, settings(resample="snp"))
    values, maps = (
        stored(run),
        {name: api.export(tmp_path / "s", "SNP6", name).values for name in ("mean", "variance", "sd", "cv")},
    )
    assert np.allclose(maps["mean"], values.mean(axis=3), rtol=1e-6)
    assert np.allclose(maps["variance"], 6 / 5 * values.var(axis=3, ddof=1), rtol=1e-5, atol=1e-30)
    noise, (z, y, x) = api.voxel_noise(run, (12, -7, -20), 99), run.record.grid.nearest_index((12, -7, -20))
    assert maps["cv"][z, y, x] == pytest.approx(maps["sd"][z, y, x] / maps["mean"][z, y, x])
    assert np.array_equal(noise.values, values[z, y, x])
    # Head first, the index z runs toward the feet.
    for axis, line, centre in [("x", values[z, y], x), ("y", values[z, :, x], y), ("z", values[::-1, y, x], 16 - z)]:
        assert np.allclose(noise.profiles[axis].covariance, 6 / 5 * np.cov(line)[centre])
        assert noise.profiles[axis].distances_mm[centre] == 0
    assert np.array_equal(
        run.maps().estimate, api.recon(scans[0], settings=api.ReconSettings(iterations=2, subsets=4)).values
    )


def test_bootstraps_of_well_filled_bins_find_the_variance_of_repeated_scans(tmp_path):
    many = noisy_scans(300, total=2e6)
    gold = api.bootstrap(many, tmp_path / "s", None, settings(resample="repeats", replicates=300)).maps()
    hot = gold.mean > 0.2 * gold.mean.max()
    for resample, count in [("lmnp", 1), ("sp", 1), ("snp", 5)]:
        maps = api.bootstrap(many[:count], tmp_path / "s", None, settings(resample=resample, replicates=300)).maps()
        assert maps.variance[hot].sum() / gold.variance[hot].sum() == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("method", ["osem2d", "lor-osem3d"])
@pytest.mark.parametrize("resample", ["lmnp", "sp", "snp"])
def test_threads_and_extension_change_no_bit(scans, tmp_path, method, resample):
    chosen = settings(method=method, resample=resample, seed=5)
    whole = api.bootstrap(scans[:2], tmp_path / "s", "whole", chosen, threads=1)
    api.bootstrap(scans[:2], tmp_path / "s", "parts", chosen.model_copy(update={"replicates": 7}), threads=3)
    assert_identical(api.bootstrap(scans[:2], tmp_path / "s", "parts", chosen, threads=2), whole)
    other = api.bootstrap(scans[:2], tmp_path / "s", "other", chosen.model_copy(update={"seed": 6}))
    assert not np.array_equal(other.maps().variance, whole.maps().variance)


@pytest.mark.parametrize("method", ["osem2d", "lor-osem3d"])
def test_a_killed_run_resumes_to_the_same_maps_and_a_second_writer_is_refused(scans, tmp_path, method):
    path, study = api.save(scans[0], tmp_path / "scan.hs")[0], tmp_path / "s"
    chosen = settings(method=method, replicates=50_000)
    options = ["--method", method, "--iterations", "2", "--subsets", "4", "--replicates", "50000", "--name", "killed"]
    with subprocess.Popen([sys.executable, "-m", "petgui", "bootstrap", path, "-o", study, *options]) as child:
        try:
            while not list(study.glob("runs/[!.]*/block-0002.h5")):
                assert child.poll() is None
                time.sleep(0.005)
            with pytest.raises(api.InputError, match="another program is writing"):
                api.bootstrap(path, study, "second", chosen)
            assert api.export(study, "killed", "variance").values.any()
        finally:
            child.kill()
    chosen = chosen.model_copy(update={"replicates": api.open_study(study).run("killed").progress()[0] + 50})
    assert_identical(
        api.bootstrap(path, study, "killed", chosen, threads=1), api.bootstrap(path, study, "whole", chosen)
    )
    assert not list(study.rglob(".writing*"))


def test_cancel_keeps_finished_blocks_and_the_run_finds_its_scan_again(scans, tmp_path, workers):
    path = api.save(scans[0], tmp_path / "Doe^Jane.hs")[0]
    progress = api.Progress(lambda status: status.stage == "MODEL" and status.done > 70 and progress.cancel())
    with pytest.raises(api.Cancelled):
        api.bootstrap(path, tmp_path / "s", None, settings(replicates=100), progress=progress)
    study = api.open_study(tmp_path / "s")
    assert study.run("MODEL").progress() == (64, 2)
    assert_identical(
        extend(study, study.run("MODEL"), 100, None, workers),
        api.bootstrap(path, study, "whole", settings(replicates=100)),
    )
    assert not any(
        word in content for content in files_of(study.folder).values() for word in (b"Doe", tmp_path.name.encode())
    )


def test_resuming_names_what_changed_and_overwrite_replaces_only_that_run(scans, tmp_path):
    for name in ("a", "b"):
        api.bootstrap(scans[0], tmp_path / "s", name, settings())
    before = files_of(tmp_path / "s")
    for scan, change, cause in [
        (scans[0], {"iterations": 3}, "iterations was 2 and is now 3"),
        (scans[0], {"voxel_mm": 3}, "grid"),
        (scans[1], {}, "data of source scan 1"),
    ]:
        with pytest.raises(api.InputError, match=cause):
            api.bootstrap(scan, tmp_path / "s", "a", settings(**change))
    assert files_of(tmp_path / "s") == before
    api.bootstrap(scans[1], tmp_path / "s", "a", settings(replicates=5), overwrite=True)
    assert {run.label: run.progress()[0] for run in api.open_study(tmp_path / "s").runs()} == {"a": 5, "b": 40}


def test_more_scans_extend_repeats(scans, tmp_path):
    chosen = settings(resample="repeats", replicates=None)
    api.bootstrap(scans[:3], tmp_path / "s", "parts", chosen)
    assert_identical(
        api.bootstrap(scans, tmp_path / "s", "parts", chosen), api.bootstrap(scans, tmp_path / "s", "whole", chosen)
    )


def test_a_large_run_keeps_a_slab_around_the_counts_and_maps_of_everything(scans, tmp_path, monkeypatch):
    whole = api.bootstrap(scans[0], tmp_path / "s", "whole", settings())
    monkeypatch.setattr(bootstrap_settings, "MOST_KEPT_BYTES", stored(whole)[:5].size * 4)
    slab = api.bootstrap(scans[0], tmp_path / "s", "slab", settings())
    assert_identical(slab, whole)
    assert np.array_equal(stored(slab), stored(whole)[6:11])
    assert np.isfinite(api.voxel_noise(slab, (12, -7, -20)).profiles["z"].covariance).sum() == 5
    assert not api.voxel_noise(slab, (12, -7, 0)).profiles


def spoiled(scan, value):
    values = scan.bed.prompts.to_array()
    values[20, 5, 20] = value
    return scan_of(scan.layout, values)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda scans: [spoiled(scans[0], np.nan)], "NaN"),
        (lambda scans: [spoiled(scans[0], -1)], "negative"),
        (lambda scans: [scans[0], spoiled(scans[0], 0.5)], "not whole numbers"),
        (lambda scans: [scan_of(scans[0].layout, np.zeros(scans[0].layout.shape))], "empty"),
        (lambda scans: [scans[0], *noisy_scans(1, toy_layout(1, 4))], "differ in geometry"),
        (lambda scans: [scans[0], *noisy_scans(1, toy_layout(3, 4, ring_pitch_mm=4.1))], "differ in geometry"),
        (lambda scans: [scans[0], replace(scans[1], beds=(replace(scans[1].bed, frame_s=(0, 20)),))], "lasts 1 s"),
    ],
)
def test_bad_scans_are_refused_before_a_study_is_made(scans, tmp_path, make, cause):
    with pytest.raises(api.InputError, match=cause):
        api.bootstrap(make(scans), tmp_path / "s", None, settings())
    assert not (tmp_path / "s").exists()


def test_a_folder_of_other_things_is_not_made_a_study(scans, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(api.InputError, match="not a study"):
        api.bootstrap(scans[0], tmp_path, None, settings())


def test_a_disk_that_fills_up_leaves_the_study_whole(scans, tmp_path, monkeypatch):
    run = api.bootstrap(scans[0], tmp_path / "s", "a", settings())

    def full(descriptor):
        if os.fstat(descriptor).st_size > 100_000:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        for name, overwrite in [("a", False), ("a", True), ("b", False)]:
            with pytest.raises(api.InputError, match="disk is full"):
                api.bootstrap(scans[0], tmp_path / "s", name, settings(replicates=80), overwrite=overwrite)
    assert [(each.label, each.progress()) for each in api.open_study(tmp_path / "s").runs()] == [("a", (40, 2))]
    assert stored(run).shape[3] == 40
    assert not list(tmp_path.rglob(".writing*"))


def test_a_write_that_the_system_cuts_off_gets_a_message(scans, tmp_path):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))

    path = api.save(scans[0], tmp_path / "scan.hs")[0]
    command = [sys.executable, "-m", "petgui", "bootstrap", path, "-o", tmp_path / "s", "--replicates", "32"]
    ended = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert (ended.returncode, "cannot be written" in ended.stderr, "Traceback" in ended.stderr) == (2, True, False)
    assert api.export(tmp_path / "s", "MODEL", "estimate").values.any()
