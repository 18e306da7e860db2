"""Real files, against the values that STIR, SimpleITK and nibabel found in them."""

import numpy as np
import pytest

from petgui import api
from petgui.formats.interfile import sinogram
from petgui.formats.interfile.geometry import read_scanner
from petgui.formats.interfile.header import Header
from petgui.formats.source import Source
from petgui.model.progress import Progress

LIST_MODE = "petlink/PET_ACQ_small.l.hdr.STIR"
BINNED = "interfile_stir/mMR_prompts_span11_14views.zip"


def test_list_mode_events(samples, expected):
    wanted, scan = expected[LIST_MODE], api.load(samples / LIST_MODE)
    found = api.info(scan)
    assert (found["prompts"], found["delayeds"], found["duration_s"]) == (wanted["prompts"], wanted["delayeds"], 0.613)
    (events,), layout = scan.bed.prompts.read(Progress()), scan.layout
    view, radial = np.divmod(events.chord.astype(int), layout.bins)
    segment = layout.plane_segments[events.plane]
    difference, total = segment - 60, layout.plane_slices[events.plane]
    columns = {
        "crystal1": layout.crystal_pairs()[0][view, radial],
        "ring1": (total - difference) // 2,
        "crystal2": layout.crystal_pairs()[1][view, radial],
        "ring2": (total + difference) // 2,
        "segment": difference,
        "axial": events.plane - layout.first_planes[segment],
        "view": view,
        "tangential": radial - 172,
    }
    assert {name: column.sum() for name, column in columns.items()} == wanted["column_sums_over_all_events"]
    assert np.column_stack([events.is_prompt, *columns.values()])[:12].tolist() == [
        row[1:] for row in wanted["first_events"]
    ]
    assert layout.geometry.crystal_efficiency()[columns["crystal1"]].all()


def test_binning_equals_stirs_in_every_bin(samples, expected, tmp_path):
    api.convert(samples / LIST_MODE, tmp_path / "a.hs", api.ConvertSettings(span=11, views=14))
    ours, stirs = api.load(tmp_path / "a.hs"), api.load(samples / BINNED)
    assert ours.layout == stirs.layout
    assert np.array_equal(ours.bed.prompts.to_array(), stirs.bed.prompts.to_array())
    first = ours.layout.first_planes[:-1]
    for kind in ("prompts", "delayeds"):
        totals = np.add.reduceat(getattr(ours.bed, kind).to_array().sum(axis=(1, 2)), first)
        assert totals.tolist() == expected[LIST_MODE][f"span11_{kind}_per_segment_minus5_to_5"]
    direct = stirs.bed.prompts.to_array()[first[5] : first[6]]
    assert direct.sum(axis=(0, 2)).tolist() == expected[BINNED]["segment0_total_per_view"]
    assert direct.sum(axis=(1, 2)).tolist() == expected[BINNED]["segment0_total_per_axial_position"]


@pytest.mark.parametrize("name", ["a.hs", "a.l.hdr"])
def test_time_frames(samples, expected, tmp_path, name):
    before = expected[LIST_MODE]["prompts_before_tag_ms"]
    api.convert(samples / LIST_MODE, tmp_path / name, api.ConvertSettings(span=11, views=7, frame=(0.1, 0.3)))
    found = api.info(tmp_path / name)
    assert found.get("counts", found.get("prompts")) == before["300"] - before["100"]
    assert found["duration_s"] == pytest.approx(0.2)


def test_petlink_is_written_back_word_for_word(samples, tmp_path):
    api.convert(samples / LIST_MODE, tmp_path / "a.l.hdr")
    original, written = (
        np.fromfile(samples / "petlink/small_listmode_file.l", "<u4"),
        np.fromfile(tmp_path / "a.l", "<u4"),
    )
    assert np.array_equal(original[original >> 31 == 0], written[written >> 31 == 0])
    assert np.array_equal(original[original >> 29 == 4], written[written >> 29 == 4])
    assert api.load(tmp_path / "a.l.hdr").exam == api.load(samples / LIST_MODE).exam


@pytest.mark.parametrize(
    "name", ["scatter_cylinder.hs", "smalllong.hs", "mMR_template_span11.hs", "PET_TOF_Interfile_header_Signa_PETMR.hs"]
)
def test_sinograms(samples, expected, name):
    wanted, scan = expected[f"interfile_stir/{name}"], api.load(samples / "interfile_stir" / name)
    layout, found = scan.layout, api.info(scan)
    assert [segment.planes for segment in layout.segments] == wanted["axial_sizes_by_ascending_segment"]
    assert [[segment.low, segment.high] for segment in layout.segments] == wanted["ring_differences"]
    assert (layout.views, layout.bins, layout.tof_bins) == (wanted["views"], wanted["bins"], wanted["tof_bins"])
    for ours, theirs in [("counts", "sum"), ("min", "min"), ("max", "max")]:
        assert found[ours] == (pytest.approx(wanted[theirs], 1e-5) if theirs in wanted else None)


def test_siemens_sinogram_header(samples, expected):
    name = "interfile_siemens/mMR_sinogram.s.hdr"
    header = Header(Source(samples / name))
    layout = sinogram._siemens_storage(header, read_scanner(header, None), False).layout
    assert [segment.planes for segment in layout.segments] == expected[name]["axial_sizes_by_ascending_segment"]


@pytest.mark.parametrize(
    "name", ["interfile_stir/test_image_3.hv", "interfile_stir/test_image_PM_QP_6.hv", "nifti/sts002_pet_suv.nii.gz"]
)
def test_images(samples, expected, name):
    wanted, found = expected[name], api.info(samples / name)
    assert found["shape_zyx"] == wanted["shape_zyx"]
    assert found["spacing_mm_zyx"] == pytest.approx(wanted["spacing_xyz_mm"][::-1])
    assert found["max_position_lps_mm"] == pytest.approx(wanted["argmax_lps_mm"], abs=1e-3)
    assert [found[key] for key in ("sum", "min", "max")] == pytest.approx(
        [wanted[key] for key in ("sum", "min", "max")], 1e-5
    )


def test_dynamic_nifti(samples):
    found = api.info(samples / "nifti/sub-01_ses-01_trc-CIMBI36_pet.nii.gz")
    assert (found["frames"], found["shape_zyx"], found["units"], found["sum"]) == (21, [63, 128, 128], "Bq/ml", 0)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("interfile_stir/Utahscat600k_ca_seg4.hs", "Utahscat600k_ca_seg4.s was not found"),
        ("petlink/mMR_listmode.l.hdr", "mMR_listmode.l was not found"),
        ("interfile_siemens/mMR_sinogram.s.hdr", "compressed"),
    ],
)
def test_unusable_samples_say_why(samples, name, cause):
    with pytest.raises(api.InputError, match=cause):
        api.info(samples / name)
