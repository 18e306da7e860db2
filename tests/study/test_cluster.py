"""Jobs on a real scheduler give the bits that they give here."""

import socket

import numpy as np
import pytest

from petgui import api
from petgui.compute import cluster as sending
from petgui.compute.packing import packed
from tests.clusters import cluster_of
from tests.phantoms import BODY_SCANNER, noisy_scans


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with cluster_of(2, tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture(scope="module")
def beds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Hidden_Name")
    (folder / "scanner.toml").write_text(BODY_SCANNER)
    settings = api.SimulationSettings(scanner=str(folder / "scanner.toml"), counts=2 * 10**6, beds=2)
    scan = api.simulate("cylinder", folder / "scans", settings)[0]
    files = {"mu": folder / "scans" / "mu.nii.gz", "norm": folder / "scans" / "norm.n.hdr"}
    return scan, files | {"span": 9, "views": 30, "iterations": 1, "subsets": 5}


@pytest.fixture
def sent(monkeypatch):
    seen = []
    monkeypatch.setattr(sending, "packed", lambda value: seen.append(packed(value)) or seen[-1])
    yield seen
    assert seen
    assert not any(b"Hidden_Name" in each for each in seen)


def assert_same(here, there):
    ours, theirs = here.read_summary(), there.read_summary()
    assert np.array_equal(ours.bin_counts, theirs.bin_counts)
    for name in ("mean", "variance"):
        assert np.array_equal(*(run.maps().volume(name).values for run in (here, there)))


@pytest.mark.parametrize(
    ("resample", "method"),
    [("model", "osem2d"), ("lmnp", "fbp3d"), ("snp", "fore-osem2d"), ("repeats", "aw-osem3d"), ("sp", "fbp2d")],
)
def test_each_kind_of_run(cluster, sent, tmp_path, resample, method):
    scans, settings = (
        noisy_scans(3),
        api.BootstrapSettings(resample=resample, method=method, replicates=3, iterations=1),
    )
    assert_same(*(api.bootstrap(scans, tmp_path, str(at), settings, cluster=at) for at in (None, cluster.address)))


@pytest.mark.parametrize("scatter", ["none", pytest.param("estimate", marks=pytest.mark.slow)])
def test_beds_with_corrections(cluster, beds, sent, tmp_path, scatter):
    scan, given = beds
    settings = api.BootstrapSettings(
        method="lor-osem3d",
        resample="sp",
        replicates=2,
        psf=True,
        scatter=scatter,
        scatter_per_replicate=scatter != "none",
        **given,
    )
    assert_same(*(api.bootstrap(scan, tmp_path, str(at), settings, cluster=at) for at in (None, cluster.address)))


def test_a_sweep(cluster, beds, sent, tmp_path):
    scan, given = beds
    given = given | {"scatter": "none", "randoms": "none", "views": 15}
    settings = api.SweepSettings(schemes=("fore-osem2d", "lor-osem3d-psf"), copies=2, filters_sd_voxels=(1,), **given)
    lesions = [api.Lesion(centre_mm=at, diameter_mm=24, contrast=4) for at in [(-45, 30, -14), (20, 50, 16)]]
    here, there = (
        api.detect(scan, tmp_path, str(at), settings, truth=lesions, cluster=at).sweep for at in (None, cluster.address)
    )
    assert len(here.members) == 4
    assert all(
        np.array_equal(here.iterates(member, n), there.iterates(member, n)) for member in here.members for n in (0, 1)
    )


def test_the_window(cluster, sent, qtbot, tmp_path):
    from petgui.gui.app import destroy, start_window

    window = start_window(api.save(noisy_scans(1)[0], tmp_path / "scan.hs")[:1])
    qtbot.waitUntil(window.run_panel.run_button.isEnabled, timeout=60_000)
    window.run_panel.cluster.setText(cluster.address)
    window.run_panel.form.fill(replicates=4)
    window.run_panel.run()
    qtbot.waitUntil(lambda: [layer.replicates for layer in window.session.runs] == [4], timeout=60_000)
    destroy(window)


def test_a_killed_worker_costs_nothing_and_a_lost_scheduler_little(cluster, petgui, tmp_path):
    """The last to use the cluster."""
    scan = api.save(noisy_scans(1)[0], tmp_path / "scans" / "scan.hs")[0]
    settings = api.BootstrapSettings(replicates=640, iterations=2)

    def killing(process):
        return api.Progress(lambda status: status.total == 640 and status.done >= 64 and process.kill())

    here = api.bootstrap(scan, tmp_path / "s", "here", settings)
    assert_same(
        here,
        api.bootstrap(
            scan, tmp_path / "s", "there", settings, cluster=cluster.address, progress=killing(cluster.workers[0])
        ),
    )
    assert cluster.workers[0].wait() == -9
    with pytest.raises(api.InputError, match="connection to it was lost"):
        api.bootstrap(
            scan, tmp_path / "s", "lost", settings, cluster=cluster.address, progress=killing(cluster.scheduler)
        )
    assert 32 <= api.open_study(tmp_path / "s").run("lost").progress()[0] < 640
    assert_same(here, api.bootstrap(scan, tmp_path / "s", "lost", settings))


def test_a_wrong_address(refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(sending, "_CONNECT_S", 0.3)
    api.save(noisy_scans(1)[0], tmp_path / "scan.hs")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "--cluster: no Dask scheduler" in refusal(
            f"bootstrap scan.hs -o s --cluster 127.0.0.1:{unused.getsockname()[1]}"
        )
    assert not (tmp_path / "s").exists()


def test_a_scan_cannot_be_packed():
    scan = noisy_scans(1)[0]
    with pytest.raises(TypeError, match="holds a Scan"):
        packed(lambda: scan)
