import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom import uid
from pydicom.fileset import FileSet

from petgui import api
from tests.formats import dicom_files
from tests.formats.dicom_files import activity, enhanced, positions_of, slices, write

ORIENTATIONS = {
    "axial": (1, 0, 0, 0, 1, 0),
    "feet first": (-1, 0, 0, 0, 1, 0),
    "prone": (-1, 0, 0, 0, -1, 0),
    "on the side": (0, 1, 0, -1, 0, 0),
    "coronal": (1, 0, 0, 0, 0, -1),
    "oblique": (0.8, 0.6, 0, -0.48, 0.64, 0.6),
}


def assert_in_place(volume, gain=1):
    np.testing.assert_allclose(volume.values, gain * activity(positions_of(volume)), atol=0.5 * gain)


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_slices_in_any_order_and_direction_keep_their_values_and_places(tmp_path, orientation):
    write(tmp_path, slices(orientation=ORIENTATIONS[orientation]))
    volume = api.load(tmp_path)
    assert_in_place(volume)
    assert volume.units == "Bq/ml"
    assert volume.grid.spacing_mm_zyx == pytest.approx(dicom_files.SPACING_ZYX, abs=1e-4)


def test_a_tree_a_zip_a_dicomdir_and_one_file_give_the_same_series(tmp_path):
    paths, index = write(tmp_path / "tree" / "a" / "b", slices()), FileSet()
    (tmp_path / "tree" / "notes.txt").write_text("not DICOM")
    shutil.copy(paths[0], tmp_path / "tree" / "a copy")
    for path in paths:
        index.add(path)
    index.write(tmp_path / "disc")
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "tree")
    for source in (tmp_path / "tree", packed, tmp_path / "disc" / "DICOMDIR", paths[3]):
        assert api.load(source).grid.shape_zyx == dicom_files.SHAPE
        assert_in_place(api.load(source))


@pytest.mark.parametrize(
    "syntax", ["RLELossless", "JPEG2000Lossless", "ImplicitVRLittleEndian", "DeflatedExplicitVRLittleEndian"]
)
def test_transfer_syntaxes(tmp_path, syntax):
    made = slices(shape=(3, 33, 40))
    for each in made:
        if "Lossless" in syntax:
            each.compress(getattr(uid, syntax))
        else:
            each.file_meta.TransferSyntaxUID = getattr(uid, syntax)
    write(tmp_path, made)
    assert_in_place(api.load(tmp_path))


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless"])
def test_jpeg_as_gdcm_writes_it(tmp_path, syntax):
    import gdcm

    for path in write(tmp_path, slices()):
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        assert pydicom.dcmread(path).file_meta.TransferSyntaxUID.is_compressed
    assert_in_place(api.load(tmp_path))


@pytest.mark.parametrize("is_enhanced", [False, True])
def test_dynamic_frames(tmp_path, is_enhanced):
    classic = [
        each
        for n in (1, 0)
        for each in slices(gain=n + 1, AcquisitionTime=f"100{n}00", FrameReferenceTime=30000 + 60000 * n)
    ]
    write(tmp_path, [enhanced()] if is_enhanced else classic)
    series = api.load(tmp_path)
    assert series.frames_s == ((0, 60), (60, 120))
    for number, volume in enumerate(series.volumes):
        assert_in_place(volume, number + 1)
        assert api.suv_factor(volume).factors == pytest.approx([dicom_files.SUV_FACTOR])


def test_mixed_series_are_listed_and_chosen(tmp_path):
    ct = slices(2, gain=0.1, Modality="CT", SOPClassUID=uid.CTImageStorage, SeriesDescription="Low dose", Units=None)
    write(tmp_path, slices(SeriesDescription="Body AC") + ct)
    with pytest.raises(api.InputError, match=r"holds 2 series(?s:.*)1  PT Body AC(?s:.*)2  CT Low dose") as raised:
        api.load(tmp_path)
    assert "ller" not in str(raised.value)
    for choice, units in [("1", "Bq/ml"), ("ct", "HU"), ("body", "Bq/ml")]:
        assert api.load(tmp_path, api.OpenSettings(series=choice)).units == units


def _without(made, number):
    return made[:number] + made[number + 1 :]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: _without(slices(), 2), "1 slice is missing, as between -397.0 and -391.0 mm"),
        (lambda: slices() + _without(slices(AcquisitionTime="100100"), 0), "slices are missing"),
        (lambda: slices() + slices(gain=2), "series are mixed"),
        (lambda: slices()[:3] + slices(shape=(6, 9, 10))[3:], "series are mixed"),
        (lambda: slices(PixelSpacing=None), "lacks PixelSpacing"),
        (lambda: slices(Rows=60000, Columns=60000), "impossible"),
    ],
)
def test_a_faulty_series_is_refused(tmp_path, make, cause):
    write(tmp_path, make())
    with pytest.raises(api.InputError, match=cause):
        api.load(tmp_path)


@pytest.mark.parametrize("kept_bytes", [150, 500, -20])
def test_a_cut_end_slice_is_named(tmp_path, kept_bytes):
    path = write(tmp_path, slices())[0]
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(api.InputError, match=f"{path.name}.*cut short"):
        api.load(tmp_path)


def test_a_zip_that_claims_too_much_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.zip", "w") as archive:
        archive.writestr("scan.s", b"0")
        archive.getinfo("scan.s").file_size = 10**12
    with pytest.raises(api.InputError, match="unpacks past the limit"):
        api.load(tmp_path / "big.zip")


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_simpleitk_reads_our_series_alike(tmp_path, orientation):
    write(tmp_path / "in", slices(orientation=ORIENTATIONS[orientation]))
    api.convert(tmp_path / "in", tmp_path / "out")
    image = SimpleITK.ReadImage(
        SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "out")), SimpleITK.sitkFloat64
    )
    values = SimpleITK.GetArrayFromImage(image)
    positions = np.array([image.TransformIndexToPhysicalPoint(index[::-1]) for index in np.ndindex(values.shape)])
    np.testing.assert_allclose(values.ravel(), activity(positions), atol=0.6)


@pytest.mark.parametrize("name", ["out", "out.nii", "out.nii.gz", "out.hv"])
@pytest.mark.parametrize(("position", "orientation"), [("HFS", "axial"), ("FFS", "feet first"), ("HFP", "prone")])
def test_every_writer_keeps_patient_coordinates_and_drops_identity(tmp_path, name, position, orientation):
    write(tmp_path / "in", slices(orientation=ORIENTATIONS[orientation], PatientPosition=position))
    api.convert(tmp_path / "in", tmp_path / "written" / name)
    again = api.load(tmp_path / "written" / name)
    assert_in_place(again)
    assert (again.units, again.grid.oriented) == ("Bq/ml", True)
    content = b"".join(path.read_bytes() for path in (tmp_path / "written").rglob("*") if path.is_file())
    assert not any(text.encode() in content for text in ("ller^Test", dicom_files.PATIENT_ID, dicom_files.BIRTH_DATE))


def test_our_series_is_derived_and_keeps_its_frame_of_reference_and_suv(tmp_path):
    write(tmp_path / "in", [enhanced()])
    api.convert(tmp_path / "in", tmp_path / "out", api.ConvertSettings(keep_identity=True))
    first, again = pydicom.dcmread(min((tmp_path / "out").iterdir())), api.load(tmp_path / "out")
    assert (first.ImageType[0], first.FrameOfReferenceUID, first.PatientName) == ("DERIVED", "1.2.4", dicom_files.NAME)
    assert again.frames_s == ((0, 60), (60, 120))
    assert_in_place(again.volumes[1], 2)
    assert api.suv_factor(again.volumes[1]).factors == pytest.approx([dicom_files.SUV_FACTOR])


def test_a_dicom_folder_replaces_only_our_own_slices_and_only_when_asked(tmp_path):
    write(tmp_path / "in", slices())
    volume = api.load(tmp_path / "in")
    api.save(volume, tmp_path / "out")
    for target, overwrite, cause in [("out", False, "exists already"), ("in", True, "holds other data")]:
        with pytest.raises(api.InputError, match=cause):
            api.save(volume, tmp_path / target, overwrite)
    with pytest.raises(api.InputError, match="one of the inputs"):
        api.convert(tmp_path / "out", tmp_path / "out", overwrite=True)
    shorter = api.Grid.of((2, *volume.grid.shape_zyx[1:]), volume.grid.affine)
    api.save(replace(volume, values=volume.values[:2], grid=shorter), tmp_path / "out", overwrite=True)
    assert len(list((tmp_path / "out").iterdir())) == 2
