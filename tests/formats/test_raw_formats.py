import re

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from petgui import api
from petgui.formats.lmf.records import read_encoding, read_records, split_ids
from petgui.formats.lmf.sorting import sort_singles
from petgui.formats.source import Source
from tests.formats import dicom_files, raw_files
from tests.formats.raw_files import POINT_MM, crystal_pairs
from tests.phantoms import BLOBS, exact_sinogram, peak_mm, toy_layout

QUICK = api.ReconSettings(method="lor-osem3d", iterations=2, subsets=2, filter_mm=4, max_ring_difference=10)
PAIRS = crystal_pairs()


def assert_point_in_place(source, opening=None, point_mm=POINT_MM):
    assert peak_mm(api.recon(source, settings=QUICK, opening=opening)) == pytest.approx(point_mm, abs=0.8)


def totals(source, opening=None):
    found = api.info(source, opening)
    return found["prompts"], found["delayeds"]


def test_gate_needs_a_scanner_and_proposes_one(tmp_path):
    path = raw_files.write_gate(tmp_path / "out.root", PAIRS, delayeds=300)
    assert totals(path) == (len(PAIRS), 300)
    assert (api.info(path)["duration_s"], api.info(path)["scanner"]) == (2, None)
    with pytest.raises(api.InputError, match="do not describe their scanner") as raised:
        api.recon(path)
    proposed = re.search("--scanner '(.*)'", str(raised.value))[1]
    for scanner in (proposed, raw_files.DESCRIPTION):
        assert_point_in_place(path, api.OpenSettings(scanner=scanner))
    assert totals(path, api.OpenSettings(energy_kev="400,650"))[0] == len(PAIRS) - len(PAIRS[::4])
    for scanner, cause in [
        ("mmr", "69 mm from the axis"),
        (raw_files.DESCRIPTION.replace("s=12", "s=6"), "reach from Z"),
    ]:
        with pytest.raises(api.InputError, match=cause):
            api.load(path, api.OpenSettings(scanner=scanner))


def test_gate_takes_its_scanner_from_stirs_header(tmp_path):
    raw_files.write_gate(tmp_path / "out.root", PAIRS)
    (tmp_path / "stir.hroot").write_text(
        "ROOT header :=\nNumber of rings := 12\nNumber of detectors per ring := 96\nInner ring diameter (cm) := 13.6\n"
        "Distance between rings (cm) := 0.37\nname of data file := out.root\n"
    )
    for source in (tmp_path, tmp_path / "stir.hroot"):
        assert_point_in_place(source)


def test_gates_newer_files_come_in_pairs(tmp_path):
    raw_files.write_gate(tmp_path / "a.Coincidences.root", PAIRS, tree="tree")
    raw_files.write_gate(tmp_path / "a.delay.root", PAIRS[:50], tree="tree")
    assert totals(tmp_path) == (len(PAIRS), 50)


@pytest.mark.parametrize("as_singles", [True, False])
def test_lmf(tmp_path, as_singles):
    path = raw_files.write_lmf(tmp_path / "scan.ccs", PAIRS, as_singles)
    assert totals(path) == totals(path.with_suffix(".cch")) == (len(PAIRS), 0)
    assert_point_in_place(path)


def test_the_lmf_sample(samples, expected):
    data, wanted = Source(samples / "lmf/test.ccs"), expected["lmf/test.ccs"]
    encoding = read_encoding(data)
    records = np.concatenate(list(read_records(data, encoding, api.Progress())))
    columns = [records["time"], *split_ids(records["id"][:, 0], encoding.bits), records["energy"][:, 0, 0]]
    assert np.array(columns, np.int64).T[:4].tolist() == wanted["first_records"]
    assert (len(records), records["energy"].sum()) == (wanted["singles"], wanted["energy_byte_sum"])
    assert totals(data.file)[0] == np.count_nonzero(abs(np.diff(records["time"].astype(np.int64))) < 10_000)


@given(st.lists(st.integers(0, 300), max_size=40))
def test_sorting_agrees_with_the_definition(times):
    times = np.array(times, np.int64)
    is_near = abs(times[:, None] - times) <= 5
    wanted = {(a, b) for a, b in np.argwhere(np.triu(is_near, 1)).tolist() if (is_near[a] | is_near[b]).sum() == 2}
    assert {tuple(sorted(pair)) for pair in sort_singles(times, 5)[0].tolist()} == wanted


def test_delayeds_estimate_the_randoms():
    times = np.random.default_rng(0).integers(0, 10**9, 10**6)
    prompts, delayeds = map(len, sort_singles(times, 10))
    assert delayeds == pytest.approx(prompts, rel=0.06)
    assert prompts == pytest.approx(10**6 * 1e-3 * 10.5, rel=0.06)


def test_petsird(tmp_path):
    path = raw_files.write_petsird(tmp_path / "scan.bin", PAIRS, delayeds=77)
    assert totals(path) == (len(PAIRS), 77)
    assert (api.info(path)["duration_s"], api.info(path)["tof_bins"]) == (2, 3)
    assert_point_in_place(path)
    # A fitted scanner, with its gaps and its origin, survives in our own headers.
    for name in ("again.hs", "again.l.hdr"):
        api.convert(path, tmp_path / name)
        assert api.load(tmp_path / name).layout.scanner == api.load(path).layout.scanner
    api.recon(path, tmp_path / "image.hv", QUICK)
    assert peak_mm(api.recon(path, settings=QUICK, like=tmp_path / "image.hv")) == pytest.approx(POINT_MM, abs=0.8)


def test_inveon_list_mode(tmp_path):
    count = raw_files.write_inveon(tmp_path / "mouse.lst", delayeds=40)
    assert totals(tmp_path / "mouse.lst") == (count - 40, 40)
    assert api.info(tmp_path / "mouse.lst")["duration_s"] == pytest.approx(count * 200e-6, abs=0.002)
    assert_point_in_place(tmp_path / "mouse.lst", point_mm=POINT_MM - [0, 0, 39.5 * 1.59])
    header = tmp_path / "mouse.lst.hdr"
    header.write_text(header.read_text().replace("5001", "2001"))
    with pytest.raises(api.InputError, match="histogram the scan"):
        api.load(header)


@pytest.mark.parametrize("by_view", [False, True])
@pytest.mark.parametrize("first_sign", [-1, 1])
@pytest.mark.parametrize("bins", [40, 41])
def test_micropet_sinograms_whichever_segment_comes_first(tmp_path, first_sign, by_view, bins):
    layout, rng = toy_layout(span=3, most=7, bins=bins), np.random.default_rng(0)
    frames = [(kind, start, rng.poisson(exact_sinogram(layout) / 20)) for kind, start in [(2, 0), (3, 0), (2, 60)]]
    raw_files.write_micropet_sinogram(tmp_path / "rat.scn", layout, frames, first_sign, by_view)
    first, second = api.load_scans(tmp_path / "rat.scn")
    for sinogram, (*_, values) in zip([first.bed.prompts, first.bed.delayeds, second.bed.prompts], frames, strict=True):
        np.testing.assert_array_equal(sinogram.to_array(), values)
    assert second.bed.frame_s == (60, 120)
    assert_point_in_place(first, point_mm=np.multiply(BLOBS[0][0], [1, 1, -1]))


@pytest.mark.parametrize(("how", "name"), [("bf", "LM.dcm"), ("bf", "LM.bf"), ("ima", "1.IMA"), ("ptd", "LM.ptd")])
def test_siemens_exports_of_span_11_list_mode_and_normalisation(tmp_path, samples, how, name):
    api.convert(samples / "petlink/PET_ACQ_small.l.hdr.STIR", tmp_path / "a.l.hdr", api.ConvertSettings(span=11))
    pairs = {
        "scan": (tmp_path / "a.l.hdr", tmp_path / "a.l"),
        "norm": (samples / "siemens_norm/norm.n.hdr", samples / "siemens_norm/norm.n"),
    }
    for kind, (header, data) in pairs.items():
        (tmp_path / kind).mkdir()
        dicom_files.wrapped(tmp_path / kind / name.replace(".bf", ".dcm"), header.read_bytes(), data.read_bytes(), how)
    api.convert(tmp_path / "scan" / name, tmp_path / "binned.hs", api.ConvertSettings(views=14))
    wanted = api.load(samples / "interfile_stir/mMR_prompts_span11_14views.zip").bed.prompts.to_array()
    np.testing.assert_array_equal(api.load(tmp_path / "binned.hs").bed.prompts.to_array(), wanted)
    norm, plain = api.load(tmp_path / "norm" / name), np.fromfile(pairs["norm"][1], "<f4")
    np.testing.assert_array_equal(norm.radial, plain[: 127 * 344].reshape(127, 344))
    assert norm.crystals.shape == (64, 504)


def test_what_cannot_be_read_is_recognised_with_advice(tmp_path):
    with h5py.File(tmp_path / "rdf9", "w") as file:
        file.create_group("HeaderData/RDFConfiguration")
    (tmp_path / "rdf8").write_bytes(b"\xff\xfe\0\0" + bytes(500))
    for name in ("rdf8", "rdf9"):
        with pytest.raises(api.InputError, match=r"GE's RDF.*Export"):
            api.load(tmp_path / name)
    header = (
        b"!INTERFILE:=\n%SMS-MI header name space:=sinogram subheader\n%compression:=on\nmatrix axis label[1]:=bin\n"
    )
    with pytest.raises(api.InputError, match=r"compressed.*Export it uncompressed"):
        api.load(dicom_files.wrapped(tmp_path / "sino.IMA", header, bytes(8), "ima"))
