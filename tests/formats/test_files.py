"""Files of our own making: round trips, other dialects, and damage."""

import re
import zipfile
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from petgui import api
from petgui.formats.scanners import find_scanner
from petgui.model.volume import Grid, Series
from tests.phantoms import head_first_grid, noisy_scans, peak_mm, scan_of, toy_layout, truth_on

SCANNER_FILE = "name = 'mine'\nrings = 9\ncrystals_per_ring = 96\ninner_radius_mm = 62\nring_pitch_mm = 4\n"


@pytest.fixture
def header(tmp_path):
    return api.save(
        noisy_scans(1, toy_layout(3, 4, ring_gap_period=5, view_offset_degrees=-4.5))[0], tmp_path / "scan.hs"
    )[0]


def edit(path, old, new):
    text, count = re.subn(old, new, path.read_text())
    assert count
    path.write_text(text)


def values_of(path):
    return api.load(path).bed.prompts.to_array()


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.hv"])
@pytest.mark.parametrize("position", ["HFS", "FFS", "HFP", "FFP"])
def test_images_keep_their_place_and_units(tmp_path, name, position):
    affine = head_first_grid().affine
    affine[2, 3] = 32 * position.startswith("FF")
    image = replace(truth_on(Grid.of((17, 33, 38), affine), position), units="Bq/ml")
    back = api.load(api.save(image, tmp_path / name)[0])
    assert peak_mm(back) == pytest.approx(peak_mm(image), abs=1e-3)
    assert (back.units, back.grid.oriented, back.values.sum()) == ("Bq/ml", True, pytest.approx(image.values.sum()))


def test_nifti_is_ras_for_other_programs(tmp_path):
    image = truth_on(head_first_grid())
    theirs = nibabel.load(api.save(image, tmp_path / "a.nii")[0])
    peak = np.unravel_index(theirs.get_fdata().argmax(), theirs.shape)
    assert nibabel.affines.apply_affine(theirs.affine, peak) == pytest.approx([-12, 7, -20], abs=1.2)


@pytest.mark.parametrize("name", ["a.nii", "a.hv"])
def test_frames_and_unknown_orientation_survive(tmp_path, name):
    image = api.recon(
        replace(noisy_scans(1)[0], exam=api.Volume(None, None).exam), settings=api.ReconSettings(iterations=1)
    )
    back = api.load(api.save(Series((image, replace(image, values=2 * image.values))), tmp_path / name)[0])
    assert np.array_equal(back.volumes[1].values, 2 * image.values)
    assert not back.volumes[0].grid.oriented


def test_sinogram_round_trip(header):
    scan = api.load(header)
    assert scan.layout == toy_layout(3, 4, ring_gap_period=5, view_offset_degrees=-4.5)
    assert (scan.exam.patient_position, scan.bed.frame_s) == ("HFS", (0, 1))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.upper().encode(),
        lambda text: text.replace(" := ", ":=").replace(" [", "[").replace("\n", "  ; a comment\n\n").encode(),
        lambda text: ("Exported by M\xfcller\n" + text).encode("latin-1"),
        lambda text: text.replace("scan.s", "C:\\Data\\PET\\Scan.S").encode(),
    ],
)
def test_headers_as_people_save_them(header, change):
    clean = values_of(header)
    header.write_bytes(change(header.read_text()))
    assert np.array_equal(values_of(header), clean)


def test_data_file_folder_and_zip_all_open(header, tmp_path_factory):
    archive = tmp_path_factory.mktemp("zip") / "any name"
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        for path in header.parent.iterdir():
            zipped.write(path, f"export/{path.name}")
            zipped.writestr(f"__MACOSX/export/._{path.name}", path.read_bytes())
    for path in (
        header.with_suffix(".s"),
        header.parent,
        archive,
        archive / "export/scan.hs",
        archive / "export/scan.s",
    ):
        assert np.array_equal(values_of(path), values_of(header))


def test_other_storage_orders_and_number_formats(header):
    clean, layout = values_of(header), api.load(header).layout
    segments = np.split(clean, layout.first_planes[1:-1])
    np.concatenate([segments[i].transpose(1, 0, 2).ravel() for i in (1, 2, 0)] * 2).astype(">i2").tofile(
        header.with_suffix(".s")
    )
    edit(header, r"\[3\] := axial coordinate\n.*", "[2] := axial coordinate\nmatrix size [2] := {17,13,13}")
    edit(
        header,
        r"\[2\] := view\n.*",
        "[3] := view\nmatrix size [3] := 48\nmatrix size [5] := 2\nimage scaling factor[1] := 3",
    )
    edit(
        header,
        "minimum ring.*\n.*",
        "minimum ring difference per segment := {-1,2,-4}\nmaximum ring difference per segment := {1,4,-2}",
    )
    edit(header, "LITTLEENDIAN", "BIGENDIAN")
    edit(header, "float\n.*", "signed integer\nnumber of bytes per pixel := 2")
    assert np.array_equal(values_of(header), 6 * clean)


def test_siemens_sinogram(tmp_path):
    rng = np.random.default_rng(0)
    stored = rng.integers(0, 9, (2, 127 + 2 * 115, 2, 6)).astype("<i2")
    stored.tofile(tmp_path / "a.s")
    (tmp_path / "a.s.hdr").write_text(
        f"""
        !INTERFILE:=
        !originating system:=2008
        %SMS-MI header name space:=sinogram subheader
        !name of data file:=a.s
        %compression:=off
        image data byte order:=LITTLEENDIAN
        %patient orientation:=FFS
        number format:=signed integer
        !number of bytes per pixel:=2
        matrix axis label [1]:=bin
        matrix axis label [2]:=projection
        matrix size [1]:=6
        matrix size [2]:=2
        matrix size [3]:=357
        %axial compression:=11
        %maximum ring difference:=16
        number of rings:=64
        scan data type description [1]:=prompts
        scan data type description [2]:=randoms
        data offset in bytes [1]:=0
        data offset in bytes [2]:={stored[0].nbytes}
        """
    )
    scan = api.load(tmp_path / "a.s.hdr")
    for found, kept in zip((scan.bed.prompts, scan.bed.delayeds), stored, strict=True):
        assert np.array_equal(found.to_array(), np.concatenate([kept[127:242], kept[:127], kept[242:]]))
    assert (scan.layout.scanner.crystal_gap_period, scan.exam.patient_position) == (9, "FFS")


def test_a_header_without_geometry_is_described_and_takes_a_scanner_file(header, tmp_path):
    edit(header, r"(?s)Scanner parameters.*End scanner parameters :=", "")
    assert api.info(header)["planes"] == 43
    with pytest.raises(api.InputError, match=r"scan\.hs.*scanner"):
        api.recon(header)
    (tmp_path / "mine.toml").write_text(SCANNER_FILE)
    assert api.recon(header, opening=api.OpenSettings(scanner=str(tmp_path / "mine.toml"))).values.any()
    with pytest.raises(api.InputError, match="rings"):
        api.recon(header, opening=api.OpenSettings(scanner="mmr"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SCANNER_FILE + "view_offset = 3", "view_offset"),
        ("name = 'x'", "rings"),
        (SCANNER_FILE.replace("62", "-1"), "radius"),
        ("{", "TOML"),
    ],
)
def test_bad_scanner_files(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(api.InputError, match=f"mine.toml.*{cause}"):
        find_scanner(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (r"size \[1\] := 41", "size [1] := 2000000000", "bins is 2,000,000,000"),
        (r"size \[1\] := 41", "size [1] := -41", "bins is -41"),
        (r"size \[1\] := 41", "size [1] := 40", "explain only"),
        (r"size \[1\] := 41", "size [1] := 42", "cut short"),
        (r"size \[4\] := 3", "size [4] := 4", "one entry per segment"),
        (r"rings \(cm\) := 0.4", "rings (cm) := 0,4", "should be a number"),
        ("scan.s\n", "other.s\n", "other.s was not found"),
        (":= float", ":= ascii", "number format"),
    ],
)
def test_bad_headers_name_file_and_cause(header, old, new, cause):
    edit(header, old, new)
    with pytest.raises(api.InputError, match=rf"scan\.hs.*{cause}"):
        api.info(header)


@pytest.fixture
def events(tmp_path):
    (tmp_path / "mine.toml").write_text(SCANNER_FILE)
    settings = api.SimulationSettings(scanner=str(tmp_path / "mine.toml"), counts=3000, duration_s=1)
    return api.simulate("rods", tmp_path / "sim", settings)[0].sources


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: b"", "empty"),
        (lambda data: data + b"\xff\xff\xff\x7f", "outside the sinogram"),
        (lambda data: data + data, "backward"),
    ],
)
def test_bad_list_mode(events, damage, cause):
    events[1].write_bytes(damage(events[1].read_bytes()))
    with pytest.raises(api.InputError, match=f"scan-001.*{cause}"):
        api.info(events[0])


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.hv"])
def test_truncated_images(tmp_path, name):
    path = api.save(truth_on(head_first_grid()), tmp_path / name)[0]
    data = api.load(path).sources[-1]
    data.write_bytes(data.read_bytes()[:3000])
    with pytest.raises(api.InputError, match=name):
        api.load(path)


def test_damage_anywhere_gives_a_result_or_a_message(header, events, tmp_path):
    image, rng, refused = truth_on(head_first_grid((3, 4, 5))), np.random.default_rng(0), 0
    for path in [header, events[0], *(api.save(image, tmp_path / name)[0] for name in ("a.hv", "a.nii"))]:
        clean = np.frombuffer(path.read_bytes(), np.uint8)
        digits = np.flatnonzero((clean >= ord("0")) & (clean <= ord("9"))) if path.suffix != ".nii" else np.arange(352)
        for _ in range(150):
            damaged = clean.copy()
            damaged[rng.choice(digits, 2)] = rng.choice(list(b"0199-e.\xff\x7f\0"), 2)
            path.write_bytes(damaged.tobytes())
            try:
                api.info(path)
            except api.InputError:
                refused += 1
    assert 100 < refused < 600


def test_inputs_are_never_written_to(header):
    before = header.with_suffix(".s").read_bytes()
    with pytest.raises(api.InputError, match="one of the inputs"):
        api.convert(header, header, overwrite=True)
    api.save(scan_of(toy_layout(), np.zeros(toy_layout().shape)), header.with_name("other.hs"))
    with pytest.raises(api.InputError, match="exists already"):
        api.convert(header, header.with_name("other.hs"))
    assert header.with_suffix(".s").read_bytes() == before
