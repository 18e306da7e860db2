import numpy as np
import pytest

from petgui import api
from tests.phantoms import noisy_scans
from tests.resampling.test_pieces import events_scan, sinograms


def written(scans, folder, **settings):
    return api.load_scans(api.resample(scans, folder, api.ResampleSettings(**{"replicates": 6} | settings)))


@pytest.mark.parametrize("kind", ["list-mode", "sinogram"])
@pytest.mark.parametrize(
    ("method", "count"), [("lmnp", 1), ("lmnp", 3), ("sp", 1), ("sp", 3), ("snp", 3), ("model", 1)]
)
def test_prompts_and_delayeds_are_both_redrawn(method, count, kind, tmp_path):
    scans = [events_scan(seed=seed) for seed in range(count)]
    replicates = written(scans, tmp_path, resample=method, format=kind)
    drawn, totals = np.array(list(map(sinograms, replicates))), sinograms(scans[0]).sum(axis=(1, 2, 3))
    share = (count - 1) / count if method == "snp" else 1
    assert drawn.mean(axis=0).sum(axis=(1, 2, 3)) == pytest.approx(totals, rel=0.02)
    assert drawn.var(axis=0, ddof=1).sum(axis=(1, 2, 3)) == pytest.approx(share * totals, rel=0.04)
    assert (api.info(replicates[0])["kind"], api.info(replicates[0])["duration_s"]) == (kind, 10)


def test_lmnp_keeps_the_times_of_events_and_the_total_of_a_file(tmp_path):
    scans = [events_scan(decay=1, count=count) for count in (100_000, 101_000)]
    for given, start_ms in [(scans[:1], 2000), (scans, 0)]:
        pieces = [
            list(each.bed.prompts.read(api.Progress()))
            for each in written(given, tmp_path / str(start_ms), resample="lmnp", replicates=16)
        ]
        times_ms = [np.concatenate([piece.time_ms for piece in each]) - start_ms for each in pieces]
        assert set(map(len, times_ms)) == {100_000, 101_000} - {101_000 * (len(given) == 1)}
        assert np.mean(times_ms[0] < 5000) == pytest.approx((1 - np.exp(-0.5)) / (1 - np.exp(-1)), abs=0.01)


def test_a_seed_gives_the_same_files_and_none_is_replaced_unasked(tmp_path):
    first, second = (written(noisy_scans(1), tmp_path / name, resample="sp") for name in "ab")
    assert np.array_equal(sinograms(first[3]), sinograms(second[3]))
    with pytest.raises(api.InputError, match="exists already"):
        written(noisy_scans(1), tmp_path / "a")
