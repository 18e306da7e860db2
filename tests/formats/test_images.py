"""Image formats other than DICOM."""

import json

import h5py
import nibabel
import numpy as np
import pytest

from petgui import api
from tests.formats import raw_files

VALUES = np.arange(2 * 3 * 4 * 5, dtype=np.float32).reshape(2, 3, 4, 5)


@pytest.mark.parametrize(("is_calibrated", "factor"), [(0, 5), (1, 0.5)])
def test_ecat_applies_the_calibration_only_to_uncalibrated_data(tmp_path, is_calibrated, factor):
    volume = api.load(raw_files.write_ecat(tmp_path / "a.v", VALUES[0], is_calibrated))
    np.testing.assert_array_equal(volume.values, factor * VALUES[0])
    assert (volume.units, volume.grid.spacing_mm_zyx) == ("Bq/ml", pytest.approx((4, 3, 2)))


def test_micropet_image(tmp_path):
    raw_files.write_micropet_image(tmp_path / "mouse.img", VALUES)
    series = api.load(tmp_path / "mouse.img")
    last = series.volumes[1]
    np.testing.assert_allclose(last.values, VALUES[1] * 2 * 2 / 0.5 * 37)
    assert (last.units, last.grid.oriented, series.frames_s) == ("Bq/ml", False, ((0, 60), (60, 120)))
    assert last.grid.spacing_mm_zyx == pytest.approx((1.2, 0.8, 0.8))
    assert api.suv_factor(last).factors == pytest.approx([25 / (0.2 * 37e6 / 2)])


def test_bids_gives_units_frames_and_suv(tmp_path):
    nibabel.save(nibabel.Nifti1Pair(VALUES.T, np.diag([2, 3, 4, 1])), tmp_path / "pet.img")
    sidecar = {"Units": "kBq/mL", "FrameTimesStart": [0, 30], "FrameDuration": [30, 60], "TracerRadionuclide": "F18"}
    sidecar |= {
        "InjectedRadioactivity": 5,
        "InjectedRadioactivityUnits": "mCi",
        "BodyWeight": 74,
        "TimeZero": "00:10:00",
    }
    sidecar |= {"InjectionStart": -6586.2, "ImageDecayCorrected": True, "ImageDecayCorrectionTime": 0}
    (tmp_path / "pet.json").write_text(json.dumps(sidecar))
    api.convert(tmp_path / "pet.img", tmp_path / "suv.nii.gz", api.ConvertSettings(suv=True))
    series = api.load(tmp_path / "suv.json")
    np.testing.assert_allclose(series.volumes[1].values, VALUES[1] * 1000 * 74000 / (185e6 / 2), rtol=1e-6)
    assert (series.volumes[1].units, series.frames_s) == ("SUV", ((0, 30), (30, 90)))
    api.convert(tmp_path / "pet.hdr", tmp_path / "pet.nii")
    assert json.loads((tmp_path / "pet.json").read_text()) == sidecar
    np.testing.assert_array_equal(api.load(tmp_path / "pet.nii").volumes[1].values, 1000 * VALUES[1])


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.h5"])
def test_an_array_takes_its_geometry_from_the_user(tmp_path, name):
    np.save(tmp_path / "a.npy", VALUES[0].T)
    np.savez_compressed(tmp_path / "a.npz", image=VALUES[0].T)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["group/image"], file["other"] = VALUES[0].T, [1, 2]
    assert (api.info(tmp_path / name)["sum"], api.info(tmp_path / name)["spacing_mm_zyx"]) == (VALUES[0].sum(), None)
    with pytest.raises(api.InputError, match="no voxel size"):
        api.load(tmp_path / name)
    opening = api.OpenSettings(spacing_mm="1,2,3", array_order="xyz", axes="ras", origin_mm="10,20,30", units="bq/ml")
    found = api.info(tmp_path / name, opening)
    assert (found["max_position_lps_mm"], found["shape_zyx"], found["units"]) == ([6, 14, 36], [3, 4, 5], "Bq/ml")


def test_a_pickled_array_is_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.empty((2, 2, 2), object))
    with pytest.raises(api.InputError, match="real numbers"):
        api.load(tmp_path / "a.npy", api.OpenSettings(spacing_mm="1,1,1"))


def _images(expected):
    return {
        name: each for name, each in expected.items() if name.startswith(("dicom", "nifti")) and "origin_lps_mm" in each
    }


def test_the_dicom_and_nifti_samples(samples, expected):
    assert len(_images(expected)) == 19
    for name, wanted in _images(expected).items():
        volume = api.load(samples / name)
        found, spacing = api.info(volume), volume.grid.spacing_mm_zyx[::-1]
        assert found["shape_zyx"] == wanted["shape_zyx"], name
        assert [found[key] for key in ("sum", "min", "max")] == pytest.approx(
            [wanted[key] for key in ("sum", "min", "max")], rel=1e-5
        )
        assert spacing == pytest.approx(
            [each or wanted["slice_thickness_mm"] for each in wanted["spacing_xyz_mm"]], abs=1e-4
        )
        assert volume.grid.affine[:3, 3] == pytest.approx(wanted["origin_lps_mm"], abs=1e-3)
        assert (volume.grid.affine[:3, :3] / spacing).ravel() == pytest.approx(wanted["direction_lps"], abs=1e-6)
        if "argmax_lps_mm" in wanted:
            assert found["max_position_lps_mm"] == pytest.approx(wanted["argmax_lps_mm"], abs=1e-3), name
        if suv := wanted.get("suv_bw"):
            factors = api.suv_factor(volume).factors
            assert [factors[0], factors[-1]] == pytest.approx(
                [suv["factor_first_slice"], suv["factor_last_slice"]], rel=1e-5
            )


def test_the_enhanced_sample(samples, expected):
    volume, wanted = api.load(samples / "dicom/enhanced_ct_2frames.dcm"), expected["dicom/enhanced_ct_2frames.dcm"]
    for position, total in zip(wanted["frame_positions_lps_mm"], wanted["sum_per_frame_in_file_order"], strict=True):
        index = volume.grid.nearest_index(position)
        assert (volume.grid.position_mm(index), index[1:]) == (pytest.approx(position), (0, 0))
        assert volume.values[index[0]].sum(dtype=float) == total


def test_the_ecat_and_bids_samples(samples, expected):
    for name in ("ecat7/tinypet.v", "ecat7/synthetic_ecat_integer_16x16x16x4.v"):
        volumes, wanted = api.load(samples / name).volumes, expected[name]
        assert [each.values.sum(dtype=float) for each in volumes] == wanted["stored_sum_per_frame"]
        assert volumes[0].values.ravel()[:4].tolist() == wanted["first_stored_values"]
        assert volumes[0].grid.spacing_mm_zyx[::-1] == pytest.approx(wanted["spacing_xyz_mm"], rel=1e-5)
        assert [1000 * each.duration_s for each in volumes] == pytest.approx(wanted["frame_duration_ms"])
    progress = api.Progress()
    found = api.info(samples / "nifti/sub-01_ses-01_trc-CIMBI36_pet.nii.gz", progress=progress)
    assert (found["frames"], found["frames_s"], found["units"], found["sum"]) == (21, None, "Bq/ml", 0)
    assert "45 frames" in progress.notes[0]
