import csv
import re
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from scipy import stats

from petgui import api
from tests import coverage
from tests.exams import EXAM, LESION_MM, LIVER_MM, START, activity, as_series, exam, frames, noisy
from tests.phantoms import noisy_scans

SPHERE, THRESHOLD = api.Target.sphere("L", LESION_MM, 20), api.Target.sphere("T", LESION_MM, 36, 50)


def measured(source, target=SPHERE, **settings):
    opened = api.open_exam(source, independent=isinstance(source, list))
    return api.measure(opened, [target], api.ExamSettings(**settings))


def test_values_of_a_gaussian():
    grid = api.Grid.of((41, 45, 49), np.diag([0.8, 0.9, 1, 1]))
    centre_mm = grid.position_mm((20, 22, 25))
    squares = sum(
        ((np.indices(grid.shape_zyx)[n] - at) * mm) ** 2 for n, (at, mm) in enumerate([(20, 1), (22, 0.9), (25, 0.8)])
    )
    image = api.Volume(np.exp(-squares / 72).astype(np.float32), grid)
    image.values[20, 22, 42] = 0.9  # above the threshold, and not joined to the maximum
    found = measured(image, api.Target.sphere("", centre_mm, 30, 50)).summary()

    def mean_within(radius_mm):
        return stats.chi2.cdf((radius_mm / 6) ** 2, 3) * (72 * np.pi) ** 1.5 / (4 / 3 * np.pi * radius_mm**3)

    half_mm = 6 * np.sqrt(2 * np.log(2))
    wanted = 1, mean_within(6.2035), mean_within(half_mm), 4 / 3 * np.pi * half_mm**3 / 1000
    assert [found[name]["value"] for name in ("max", "peak", "mean", "volume_ml")] == pytest.approx(wanted, rel=0.01)
    assert found["tlg"]["value"] == pytest.approx(found["mean"]["value"] * found["volume_ml"]["value"])
    assert found["mean"]["sd"] is None


@pytest.mark.parametrize(
    ("formula", "sex", "lean_kg"),
    [("james", "M", 62.716), ("james", "F", 56.365), ("janmahasatian", "M", 61.731), ("janmahasatian", "F", 50.092)],
)
def test_sul(formula, sex, lean_kg):
    found = measured(exam(activity(), exam=replace(EXAM, weight_kg=80, sex=sex)), lean_mass=formula).summary()
    assert found["sul_max"]["value"] == pytest.approx(8 * lean_kg / 70, rel=1e-4)


def test_the_reference_objects(petgui, samples):
    for path in sorted((samples / "dicom/suv_dro").glob("DRO_*.zip"))[::4]:
        found = petgui("measure " + " ".join(f"--sphere={x},512,40,20" for x in (392, 512, 632)), path)
        assert found["units"] == "SUV"
        for name in ("mean", "max", "peak"):
            assert [each[name]["value"] for each in found["lesions"]] == pytest.approx([0.2, 1, 4], rel=0.01)
        assert any("technologist" in note for note in found["notes"])


def test_the_jackknife_of_a_mean_is_its_standard_error(petgui, refusal, tmp_path):
    given = frames()
    means = [measured(each).summary()["mean"]["value"] for each in given]
    api.save(as_series(given), tmp_path / "dicom")
    found = petgui("measure --sphere=32,-8,-255,20 --independent -o all.csv -o all.nii", "dicom")
    interval = stats.t.interval(0.95, 4, np.mean(means), stats.sem(means))
    assert (found["mean"]["low"], found["mean"]["high"]) == pytest.approx(interval, rel=1e-3)
    assert found["max"]["value"] == pytest.approx(
        np.mean([each.values for each in given], axis=0).max() / 1000, rel=1e-3
    )
    (row,) = csv.DictReader((tmp_path / "all.csv").read_text().splitlines())
    assert float(row["peak_high"]) == pytest.approx(found["peak"]["high"])
    assert petgui("measure --mask all.nii --independent", "dicom")["mean"] == pytest.approx(found["mean"])
    assert "--independent" in refusal("measure --sphere=32,-8,-255,20", "dicom")
    assert "outside the image" in refusal("measure --sphere=32,-8,255,20 --frame 1", "dicom")
    assert "--sphere" in refusal("measure --sphere=32,-8,-255,0", "dicom")


def test_frames_are_judged_bed_by_bed():
    def two_beds(starts_s, lengths_s):
        times = [(START + timedelta(seconds=start), length) for start, length in zip(starts_s, lengths_s, strict=True)]
        return (times[0],) * 20 + (times[1],) * 20

    good = [replace(each, slice_times=two_beds((60 * n, 300 + 30 * n), (60, 30))) for n, each in enumerate(frames(4))]
    found = measured(good, api.Target.liver(LIVER_MM))
    assert (found.uptake_min, found.frame_s, found.summary()["mean"]["sd"] > 0) == (65, 120, True)
    for times, words in [
        (((180, 380), (60, 30)), "3 and 4 overlap in time at z -240"),
        (((180, 390), (60, 45)), "unequal length"),
    ]:
        with pytest.raises(api.InputError, match=words):
            measured([*good[:3], replace(good[3], slice_times=two_beds(*times))])


def untimed(values):
    return [exam(each, slice_times=()) for each in values]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (lambda: frames(of=lambda n: activity(8 * (1 + 0.06 * n))), "kinetics"),
        (lambda: frames(of=lambda n: activity(shift_mm=(0, 0, 4 * (n == 3)))), "motion"),
        (
            lambda: untimed(np.cumsum([each.values for each in frames()], 0) / np.arange(1, 6)[:, None, None, None]),
            "overlap",
        ),
        (lambda: untimed([each.values for each in frames(3)] * 2), "the same image"),
    ],
)
def test_frames_that_differ_by_more_than_noise_give_no_interval(given, words):
    found = measured(given(), THRESHOLD)
    assert (found.summary()["peak"]["sd"], found.summary()["peak"]["value"] > 4) == (None, True)
    assert re.search(f"T has no interval: .*{words}", " ".join(found.notes))


def test_frames_with_their_own_decay_times_and_no_dose():
    plain, bare = frames(), replace(EXAM, dose_bq=None)
    own = [
        replace(
            each,
            exam=bare,
            values=each.values * 0.5 ** (n / 6),
            calibration=replace(each.calibration, references=(START + timedelta(minutes=10 * n),)),
        )
        for n, each in enumerate(plain)
    ]
    found = measured(own)
    assert (found.units, "dose is missing" in found.notes[0]) == ("Bq/ml", True)
    assert found.summary()["mean"]["sd"] == pytest.approx(1000 * measured(plain).summary()["mean"]["sd"], rel=1e-3)


def test_a_run_measures_each_replicate_anew(petgui, qapp, tmp_path):
    replicates = [exam(noisy(activity(), n)) for n in range(12)]
    api.import_replicates(replicates, tmp_path / "s", estimate=exam(activity()))
    found = measured(tmp_path / "s", THRESHOLD, filter_mm=5).summary()
    each = [measured(one, THRESHOLD, filter_mm=5).summary() for one in replicates]
    for name in ("peak", "max", "mean", "volume_ml", "tlg"):
        assert found[name]["sd"] == pytest.approx(np.std([one[name]["value"] for one in each], ddof=1), rel=1e-3)
    assert (found["units"], found["max"]["value"] < 8) == ("SUV", True)
    petgui("measure --sphere=32,-8,-255,20 --liver=-24,12,-222 -o s", "s")
    assert petgui("report --list", "s")["names"] == ["maps", "SUV"]
    for name in ("maps", "SUV"):
        content = api.report("s", f"{name}.pdf", name).read_bytes()
        assert len(re.findall(rb"/Type /Page\b", content)) == 1
    stored = "".join(path.read_text() for path in (tmp_path / "s").rglob("*.json"))
    assert not any(secret in stored for secret in ("Hidden", "A-1", "2020-"))


def test_replicates_that_were_not_kept_give_no_interval(tmp_path):
    settings = api.BootstrapSettings(resample="sp", replicates=8, iterations=1, keep_slices=(1, 3))
    run = api.bootstrap(noisy_scans(1), tmp_path / "s", None, settings)
    found = measured(
        tmp_path / "s", api.Target.sphere("L", run.record.grid.position_mm(np.array(run.record.grid.shape_zyx) // 2), 8)
    )
    assert found.summary()["mean"]["sd"] is None
    assert "kept no replicates" in " ".join(found.notes)


def test_coverage(workers):
    """A small version of the benchmark's. Sizes are pooled, and the limits are 3 SDs of 180 trials."""
    for found in coverage.trials(coverage.COUNTS[0], 60, workers, sizes=(0, 2, 4)).values():
        for quantity in coverage.QUANTITIES:
            covered, fired, refused = np.mean([coverage.figures(found, size, quantity) for size in range(3)], axis=0)
            assert (covered > 0.9, fired < 0.12, refused < 0.02) == (True,) * 3
            assert covered < 1 or quantity == "max"
