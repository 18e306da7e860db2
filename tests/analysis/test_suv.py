import json

import numpy as np
import pytest

from petgui import api
from petgui.analysis.suv import body_size
from tests.formats.dicom_files import SUV_FACTOR, slices, tracer, write


def opened(folder, settings=None, **changes):
    write(folder, slices(**changes))
    return api.load(folder, settings and api.OpenSettings(**settings))


def test_every_reference_object_gives_its_published_values(samples):
    mask = api.load(samples / "dicom/suv_dro/DRO_mask.nii.gz").values > 0
    objects = sorted(samples.glob("dicom/suv_dro/*.zip"))
    assert len(objects) == 12
    for path in objects:
        inside = api.as_suv(api.load(path)).values[mask]
        assert [inside.min(), np.median(inside), inside.max()] == pytest.approx([0.2, 1, 4], abs=0.005), path.name


def test_vendors_headers_give_their_published_factors(samples, expected, tmp_path):
    for path in samples.glob("dicom/suv_headers/*.json"):
        instances = json.loads(path.read_text())
        made = slices(shape=(len(instances), 4, 4))
        for each, values in zip(made, instances, strict=True):
            own = {key: values.pop(key) for key in list(values) if key.startswith("Radio")}
            each.RadiopharmaceuticalInformationSequence = tracer(**{"RadiopharmaceuticalStartTime": None} | own)
            if factor := values.pop("PhilipsPETPrivateGroup", {}).get("SUVScaleFactor"):
                each.add_new(0x70531000, "DS", factor)
            if moment := values.pop("GEPrivatePostInjectionDateTime", None):
                each.add_new(0x0009100D, "DT", moment)
            each.update(values)
        write(tmp_path / path.stem, made)
        wanted = expected[f"dicom/suv_headers/{path.name}"]["suv_bw_factor"]
        assert api.suv_factor(api.load(tmp_path / path.stem)).factors == pytest.approx([wanted], rel=1e-5), path.name
    assert len(list(tmp_path.iterdir())) == 6


@pytest.mark.parametrize(
    ("changes", "ratio"),
    [
        ({}, 1),
        ({"DecayCorrection": "ADMIN"}, 0.5),
        ({"SeriesTime": "130000"}, 1),
        # A sub-frame that starts ten minutes into a scan, and was reconstructed hours later.
        ({"SeriesTime": "130000", "AcquisitionTime": "101000", "FrameReferenceTime": 629_971}, 1),
        ({"AcquisitionTime": "101000"}, 1),
        (
            {
                "SeriesTime": "003000",
                "AcquisitionTime": "003000",
                "RadiopharmaceuticalInformationSequence": tracer(RadiopharmaceuticalStartTime="233000"),
            },
            1,
        ),
        ({"DecayCorrection": "NONE", "ActualFrameDuration": 3_600_000}, 2 * np.log(2)),
        ({"PatientWeight": 70000}, 1),
    ],
)
def test_closed_forms(tmp_path, changes, ratio):
    assert api.suv_factor(opened(tmp_path, **changes)).factors[0] == pytest.approx(ratio * SUV_FACTOR, rel=1e-5)


def test_body_sizes_by_hand():
    assert body_size("LBMJAMES128", 80, 2, "M") == pytest.approx(88 - 20.48)
    assert body_size("LBM", 80, 2, "F") == pytest.approx(85.6 - 23.68)
    assert body_size("LBMJANMA", 80, 2, "M") == pytest.approx(9270 * 80 / 11000)
    assert body_size("IBW", 80, 1.62, "O") == pytest.approx((58.6 + 54.6) / 2)
    assert body_size("BSA", 70, 1.7, "") == pytest.approx(18.1, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "cause", "entered"),
    [
        ({"PatientWeight": None}, "weight is missing", {"weight_kg": 70}),
        ({"PatientWeight": 1}, "weight, 1 kg, is implausible", {"weight_kg": 70}),
        (
            {"RadiopharmaceuticalInformationSequence": tracer(RadionuclideTotalDose=0)},
            "dose is missing",
            {"dose_mbq": 200},
        ),
        (
            {"RadiopharmaceuticalInformationSequence": tracer(RadionuclideTotalDose=5.4)},
            "dose, 5.4 MBq, is implausible",
            {"dose_mbq": 200},
        ),
        (
            {"RadiopharmaceuticalInformationSequence": tracer(RadiopharmaceuticalStartTime="000000")},
            "half-lives before",
            {"injection_time": "9:00"},
        ),
        (
            {"RadiopharmaceuticalInformationSequence": tracer(RadiopharmaceuticalStartTime="104000")},
            "after the scan",
            {"injection_time": "2020-03-04 09:00"},
        ),
        ({"DecayCorrection": None}, "decay-corrected is missing", {"reference_time": "10:00"}),
    ],
)
def test_what_is_missing_or_implausible_is_named_and_can_be_entered(tmp_path, changes, cause, entered):
    with pytest.raises(api.InputError, match=f"{cause}.*--{next(iter(entered)).replace('_', '-')}"):
        api.as_suv(opened(tmp_path, **changes))
    found = api.suv_factor(api.load(tmp_path, api.OpenSettings(**entered)))
    assert found.factors == pytest.approx([SUV_FACTOR])
    assert "entered" in " ".join(found.steps)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"Units": "PROPCNTS"}, "PROPCNTS"), ({"Units": "CNTS"}, "CNTS"), ({"CorrectedImage": "DECY"}, "attenuation")],
)
def test_some_images_have_no_suv(tmp_path, changes, cause):
    with pytest.raises(api.InputError, match=cause):
        api.as_suv(opened(tmp_path, **changes))


@pytest.mark.parametrize("name", ["out.nii", "out.hv"])
def test_suv_by_lean_mass_never_passes_for_suv_by_weight(tmp_path, name):
    api.save(opened(tmp_path / "in", Units="GML", SUVType="LBM"), tmp_path / name)
    assert api.load(tmp_path / name).units == "arbitrary"
