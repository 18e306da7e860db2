from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from scipy import ndimage, stats
from scipy.spatial.transform import Rotation

from petgui import api
from petgui.analysis.alignment import rigid_alignment
from petgui.analysis.measuring import Value
from petgui.analysis.response import Change
from petgui.recon.finishing import smooth
from petgui.simulation.nema import nema_phantom
from tests.exams import EXAM, LESION_MM, LIVER_MM, activity, exam, frames, noisy
from tests.phantoms import BODY_SCANNER

TARGETS = [api.Target.sphere("Lesion 1", LESION_MM, 30, 50), api.Target.liver(LIVER_MM)]


def moved(image, matrix):
    return replace(image, grid=api.Grid.of(image.grid.shape_zyx, matrix @ image.grid.affine))


def test_a_real_scan_against_itself(samples):
    image, matrix = api.load(samples / "dicom/ge_discovery_st_wholebody.zip"), np.eye(4)
    matrix[2, 3] = 40
    later = moved(replace(image, values=image.values * np.float32(0.7)), matrix)
    found = api.follow_up(image, later, [api.Target.sphere("L", (7, 21, -691), 30, 41)])
    assert [found.pairs(name)[0][3].percent for name in ("peak", "max", "mean")] == pytest.approx([-30] * 3, abs=1e-3)
    assert found.sentences() == ["L: SULpeak fell 30%: beyond test-retest variation."]
    assert found.percist()[0] == "partial metabolic response"
    matrix[:3] = np.c_[Rotation.from_euler("xz", [3, -6], degrees=True).as_matrix(), [25, -60, 140]]
    cropped = replace(later, values=later.values[:180], grid=image.grid.cut(np.s_[0:180, 0:128, 0:128]))
    point = [7, 21, -691, 1]
    assert rigid_alignment(image, moved(cropped, matrix)) @ point == pytest.approx(matrix @ point, abs=1)


def test_an_impossible_time_is_unknown_and_can_be_entered(samples):
    path, target = samples / "dicom/sts002_pet_gml.zip", [api.Target.sphere("L", (79, 123, -567), 20)]
    assert "The uptake time of both exams is unknown." in api.follow_up(path, path, target).flags()
    mended = api.open_exam(path, opening=api.OpenSettings(injection_time="13:51"))
    assert 66 < api.measure(mended, target).uptake_min < 100


@pytest.mark.parametrize(
    ("lesion", "verdict", "category"),
    [(7, "within", "stable"), (4.5, "beyond", "partial"), (12, "beyond", "progressive"), (1.6, "beyond", "complete")],
)
def test_verdicts(lesion, verdict, category):
    later = api.open_exam(frames(seed=1, of=lambda n: activity(lesion, (8, -4, 6))), independent=True)
    found = api.follow_up(api.open_exam(frames(), independent=True), later, TARGETS)
    assert found.later.lesions[0].target.centre_mm == pytest.approx(np.add(LESION_MM, (8, -4, 6)), abs=4.1)
    assert f"{verdict} test-retest variation (counting noise ±" in found.sentences()[0]
    assert (found.percist()[0].split()[0], found.flags()) == (category, [])


def test_counting_noise_is_welchs():
    change = Change.between(Value(value=10, sd=0.1, df=4), Value(value=10, sd=0.3, df=9))
    test = stats.ttest_ind_from_stats(0, 0.1 * 5**0.5, 5, change.noise_percent / 10, 0.3 * 10**0.5, 10, equal_var=False)
    assert test.pvalue == pytest.approx(0.05)


def test_what_makes_exams_incomparable(petgui, refusal, tmp_path):
    other = replace(EXAM, dose_bq=280e6, injection_time=EXAM.injection_time - timedelta(minutes=30))
    for name, image in [("a", exam(activity())), ("b", exam(2 * activity(), length_s=120, patient="B-2", exam=other))]:
        api.convert(
            replace(image, duration_s=image.duration_s), tmp_path / name, api.ConvertSettings(keep_identity=True)
        )
    command = "follow-up a b --sphere=32,-8,-255,20 --liver=-24,12,-222 --landmark=0,0,0,0,0,0"
    assert "different patient IDs" in refusal(command)
    flags = " ".join(petgui(f"{command} --same-patient")["flags"])
    assert all(
        words in flags for words in ("60 and 90 min", "140 and 280 MBq", "60 and 120 s", "liver's level differs")
    )
    assert "uptake" not in " ".join(petgui(f"{command} --same-patient --later-injection-time 9:00")["flags"])
    with pytest.raises(api.InputError, match=r"later exam cannot be compared.*weight is missing"):
        api.follow_up(exam(activity()), exam(activity(), exam=replace(EXAM, weight_kg=None)), TARGETS)


def test_images_of_several_durations(qapp, tmp_path):
    images = [exam(noisy(activity(), s, 4 * (240 / s) ** 0.5), length_s=s) for s in (120, 30, 240, 60)]
    found = api.shorter_scan(images, TARGETS)
    wanted = [100 * 4 * (240 / s / 2000) ** 0.5 for s in (30, 60, 120, 240)]
    assert [each.noise_percent for each in found.durations] == pytest.approx(wanted, rel=0.15)
    assert found.shortest_s == 120
    assert api.report(api.save_answer(found, tmp_path / "s"), tmp_path / "a.pdf").stat().st_size > 10_000
    with pytest.raises(api.InputError, match="durations_s"):
        api.shorter_scan([replace(each, slice_times=(), duration_s=None) for each in images], TARGETS)


def test_raw_data_cut_shorter(petgui, refusal, qapp, tmp_path):
    (tmp_path / "scanner.toml").write_text(BODY_SCANNER)
    petgui("simulate nema -o n --scanner scanner.toml --counts 6e6 --plain --scatter-fraction 0")
    command = (
        "shorter-scan n/scan-001.l.hdr --mu n/mu.nii.gz --norm n/norm.n.hdr --scatter none --filter-mm 6 --views 60"
    )
    command += " --iterations 2 --liver=-105,50,0,50 --sphere=28.6,-49.5,0,30"
    found = petgui(f"{command} --durations-s 37.5,150 --lesion-mm 16 --noise-percent 1000 --least-area 0.5 -o r.pdf")
    short, middle, whole = found["durations"]
    assert [each["seconds"] for each in found["durations"]] == [37.5, 150, 600]
    assert short["liver_noise_percent"] / middle["liver_noise_percent"] == pytest.approx(2, rel=0.2)
    assert abs(middle["bias_percent"]["Lesion 1"]["mean"]) < 6
    assert short["bias_percent"]["Lesion 1"]["max"] > 5
    assert short["a_lroc"] < whole["a_lroc"] > 0.7
    assert "not the scanner's" in found["notes"][0] + found["methods"]
    assert "longer than the scan's 600 s" in refusal(f"{command} --durations-s 700")


FILLS = {"sphere_bq_ml": 21200, "background_bq_ml": 5300}


@pytest.mark.parametrize(("turn", "is_mirrored"), [(0, False), (137, True), (251, False)])
def test_spheres_are_found_at_any_rotation(turn, is_mirrored):
    sharp = nema_phantom(turn).activity
    values = np.pad(sharp.values, [(0, 0), (30, 30), (0, 0)]) if turn else sharp.values
    values = ndimage.rotate(values, 90, (1, 2), order=0) if turn > 200 else values[:, :, :: -1 if is_mirrored else 1]
    affine = np.diag([2.0, 2, 2, 1])
    affine[:3, 3] = 1.0 - np.array(values.shape[::-1])
    image = smooth(replace(sharp, values=values.copy(), grid=api.Grid.of(values.shape, affine)), (6,))
    found = api.phantom_check(
        replace(image, values=noisy(image.values, 0).astype(np.float32)), api.PhantomSettings(**FILLS)
    )
    angles = np.radians(turn + 60 * np.arange(6) - 90 * (turn > 200))
    wanted = np.c_[57.2 * np.cos(angles) * (-1 if is_mirrored else 1), 57.2 * np.sin(angles), np.zeros(6)]
    np.testing.assert_allclose([each.centre_mm for each in found.spheres], wanted, atol=1.2)
    assert found.calibration == pytest.approx(1, abs=0.01)


def test_phantom_figures_have_their_closed_forms():
    sharp = nema_phantom().activity
    bare = api.phantom_check(sharp)
    assert [(each.contrast_percent, each.recovery["max"]) for each in bare.spheres] == [(None, None)] * 6
    assert max(bare.lung_percent, *(each.variability_percent for each in bare.spheres)) < 0.01
    found = api.phantom_check(replace(sharp, values=sharp.values + np.float32(530)), api.PhantomSettings(ratio=4))
    assert found.lung_percent == pytest.approx(100 / 11)
    assert found.spheres[-1].contrast_percent == pytest.approx(100 * (found.spheres[-1].over_background - 1) / 3)
    blurred = api.phantom_check(sharp, api.PhantomSettings(filter_mm=9, **FILLS))

    def centre(diameter_mm, sd_mm=(81 / 5.545 + 4 / 3) ** 0.5):  # of a blurred sphere in a wall of 1 mm
        inner, outer = (stats.chi2.cdf((mm / 2 / sd_mm) ** 2, 3) for mm in (diameter_mm, diameter_mm + 2))
        return inner + (1 - outer) / 4

    assert [each.recovery["max"] for each in blurred.spheres] == pytest.approx(
        [centre(mm) for mm in (10, 13, 17, 22, 28, 37)], abs=0.03
    )
    assert blurred.passes == (9 in blurred.passing_filters_mm)
    wide = api.PhantomSettings(mean_low=[0] * 6, mean_high=[2] * 6, max_low=[0] * 6, max_high=[0.6, *[2] * 5], **FILLS)
    assert min(api.phantom_check(sharp, wide).passing_filters_mm) == pytest.approx(7, abs=0.5)
    with pytest.raises(api.InputError, match="No NEMA"):
        api.phantom_check(exam(activity()))


def test_cold_spheres():
    sharp = nema_phantom().activity
    values = sharp.values.copy()
    values[:, :55][values[:, :55] > 5400] = 0  # the half with the two largest
    found = api.phantom_check(smooth(replace(sharp, values=values), (5,)), api.PhantomSettings(**FILLS))
    assert [each.is_cold for each in found.spheres] == [False] * 4 + [True] * 2
    assert (found.passes, 80 < found.spheres[-1].contrast_percent < 100) == (None, True)


def test_the_real_phantom_needs_no_manual_step(petgui, samples):
    found = petgui("phantom-check", samples / "dicom/nema_iq_phantom.zip")
    centres_mm = np.array([each["centre_mm"] for each in found["spheres"]])
    assert np.linalg.norm(centres_mm - np.roll(centres_mm, 1, axis=0), axis=1) == pytest.approx([57.2] * 6, abs=4)
    heights, spreads = ([each[key] for each in found["spheres"]] for key in ("over_background", "variability_percent"))
    assert (heights, spreads) == (sorted(heights), sorted(spreads, reverse=True))
    assert (found["lung_percent"] < 10, found["spheres"][0]["contrast_percent"]) == (True, None)
