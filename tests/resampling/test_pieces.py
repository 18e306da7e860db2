from dataclasses import replace

import numpy as np
import pytest

from petgui import api
from petgui.compute.workers import Workers
from petgui.model.scan import Bed, Events, Fingerprint, ListMode
from petgui.recon.binning import BinningSettings, bin_scan
from petgui.study.inputs import record_inputs, reopen
from tests.phantoms import noisy_scans, scan_of, toy_layout

LAYOUT = toy_layout(1, 2)


def events_scan(decay=0.0, shift_bins=0, count=200_000, seed=0):
    """From 2 to 12 s, in two pieces that meet within a millisecond."""
    rng = np.random.default_rng(seed)
    shares = np.exp(-decay * np.linspace(0, 1, 10_000))
    time_ms = np.sort(rng.choice(np.arange(2000, 12_000, dtype=np.uint32), count, p=shares / shares.sum()))
    radial = rng.binomial(30, 0.6, count) + shift_bins * (time_ms > 7000)
    chord = (rng.integers(LAYOUT.views, size=count) * LAYOUT.bins + radial).astype(np.uint32)
    whole = Events(
        rng.integers(LAYOUT.planes, size=count, dtype=np.uint16), chord, rng.random(count) < 0.9, time_ms, 2000, 11_999
    )
    middle_ms = int(time_ms[count // 2])
    pieces = [
        replace(whole.taken(slice(count // 2)), last_ms=middle_ms),
        replace(whole.taken(slice(count // 2, None)), first_ms=middle_ms),
    ]
    source = ListMode(LAYOUT, lambda progress: iter(pieces), lambda progress: Fingerprint.of(chord.data))
    return replace(scan_of(LAYOUT, np.zeros(LAYOUT.shape)), beds=(Bed(source),))


def sinograms(scan):
    bed = bin_scan(scan, BinningSettings(), Workers(api.Progress())).bed
    return np.array([each.to_array() for each in (bed.prompts, bed.delayeds) if each])


@pytest.mark.parametrize(
    ("scan", "by"), [(events_scan(), "random"), (events_scan(), "time"), (noisy_scans(1)[0], "random")]
)
def test_pieces_share_out_every_count_evenly(scan, by):
    progress = api.Progress()
    pieces = api.split(scan, None, api.SplitSettings(pieces=8, split_by=by), progress=progress)
    parts, whole = np.array(list(map(sinograms, pieces))), sinograms(scan)
    assert np.array_equal(parts.sum(axis=0), whole)
    assert parts.var(axis=0, ddof=1).sum() == pytest.approx(whole.sum() / 8, rel=0.03)
    assert {api.info(piece)["duration_s"] for piece in pieces} == {api.info(scan)["duration_s"] / 8}
    assert not progress.notes


@pytest.mark.parametrize(("change", "cause"), [({"decay": 0.15}, "decay"), ({"shift_bins": 1}, "motion")])
def test_unequal_time_frames_get_a_warning_and_random_pieces_none(change, cause):
    for by, wanted in [("time", [True]), ("random", [])]:
        progress = api.Progress()
        api.split(events_scan(**change), None, api.SplitSettings(split_by=by), progress=progress)
        assert [cause in note for note in progress.notes] == wanted


def test_a_study_makes_the_pieces_of_a_file_again(tmp_path, workers):
    pieces = api.split(
        api.save(events_scan(), tmp_path / "scan.l.hdr")[0], None, api.SplitSettings(pieces=3, frame="4,10")
    )
    again = reopen(record_inputs(pieces, workers))
    assert np.array_equal(sinograms(again[2]), sinograms(pieces[2]))
    assert record_inputs(again, workers) == record_inputs(pieces, workers)
    assert api.info(again[0])["duration_s"] == 2


def test_a_split_run_is_the_run_of_its_pieces_and_describes_the_shorter_scan(tmp_path):
    scan, settings = events_scan(), api.BootstrapSettings(method="fbp2d", resample="split", replicates=20)
    cut = api.bootstrap(scan, tmp_path / "s", None, settings)
    files = api.split(scan, tmp_path / "pieces", api.SplitSettings(pieces=20))
    repeats = api.bootstrap(files, tmp_path / "s", None, api.BootstrapSettings(method="fbp2d", resample="repeats"))
    whole = api.bootstrap(
        scan, tmp_path / "s", None, api.BootstrapSettings(method="fbp2d", resample="sp", replicates=64)
    )
    assert np.array_equal(cut.maps().variance, repeats.maps().variance)
    assert cut.maps().variance.sum() == pytest.approx(whole.maps().variance.sum() * 20, rel=0.03)
    assert (cut.label, cut.record.duration_s, "1/20 as long" in cut.record.notes[-1]) == ("Split20", 0.5, True)
    mixed = api.bootstrap(scan, tmp_path / "s", None, api.BootstrapSettings(pieces=10, replicates=4, iterations=1))
    assert (mixed.label, mixed.record.variance_scale) == ("SNP10", 10 / 9)


@pytest.mark.parametrize(
    ("values", "settings", "cause"),
    [(2, {"split_by": "time"}, "only list-mode"), (0.5, {}, "Only raw counts"), (-1, {}, "Only raw counts")],
)
def test_what_cannot_be_split(values, settings, cause, tmp_path):
    with pytest.raises(api.InputError, match=cause):
        api.split(scan_of(LAYOUT, np.full(LAYOUT.shape, values)), tmp_path / "out", api.SplitSettings(**settings))
    assert not list(tmp_path.rglob("piece*"))
