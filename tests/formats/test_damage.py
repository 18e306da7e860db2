"""Every parser, on headers as other systems write them and on files that are damaged at random."""

import json
import os
import re
import shutil
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest

from petgui import api
from tests.formats import dicom_files, raw_files
from tests.phantoms import head_first_grid, noisy_scans, toy_layout

ROUNDS = int(os.environ.get("PETGUI_MUTATIONS", "40"))
MOST_BYTES = 400 * 10**6
LAYOUT = toy_layout(span=3, most=4, views=12, bins=9)
IMAGE = api.Volume(np.arange(60, dtype=np.float32).reshape(3, 4, 5), head_first_grid((3, 4, 5)), "Bq/ml")
FRAMES = api.Series((IMAGE, IMAGE), ((0, 5), (5, 9)))
PAIRS = raw_files.crystal_pairs(600)
NORM = b"""!INTERFILE:=\n%SMS-MI version number:=3.4\ndata format:=normalization\nnumber format:=float
number of bytes per pixel:=4\n%number of normalization components:=2\n%matrix size[1]:={3,2}\n%matrix size[2]:={3}
data offset in bytes[2]:=24\n%normalization component[1]:=crystal efficiencies\n%axial compression:=3
%maximum ring difference:=1\n%normalization component[2]:=axial effects\n"""
NUMBERS = [
    b"0",
    b"-1",
    b"1",
    b"3",
    b"1e30",
    b"nan",
    b"inf",
    b"99999999999",
    b"65536",
    b"0.5",
    b"",
    b"x",
    b"1e-30",
    b"1 2",
]


def _petlink(folder):
    (folder / "in").mkdir()
    raw_files.write_lmf(folder / "in" / "a.ccs", PAIRS, False)
    api.convert(folder / "in" / "a.ccs", folder / "a.l.hdr")
    shutil.rmtree(folder / "in")
    return folder / "a.l.hdr"


def _wrapped(folder, how):
    header, data = _petlink(folder), folder / "a.l"
    path = dicom_files.wrapped(folder / f"b.{how}", header.read_bytes(), data.read_bytes(), how)
    header.unlink()
    data.unlink()
    return path


def _zipped(folder):
    dicom_files.write(folder / "in", dicom_files.slices(shape=(2, 3, 4)))
    path = shutil.make_archive(folder / "a", "zip", folder / "in")
    shutil.rmtree(folder / "in")
    return Path(path)


def _array(path):
    np.save(path, IMAGE.values)
    return path


def _hdf5(path):
    with h5py.File(path, "w") as file:
        file["image"] = IMAGE.values
    return path


def _inveon(path):
    raw_files.write_inveon(path, 200)
    return path


def _micropet_sinogram(path):
    return raw_files.write_micropet_sinogram(path, LAYOUT, [(kind, 0, np.ones(LAYOUT.shape)) for kind in (2, 3)])


MAKERS = {
    "dicom": lambda folder: dicom_files.write(folder, dicom_files.slices(shape=(3, 3, 4)))[0].parent,
    "enhanced": lambda folder: dicom_files.write(folder, [dicom_files.enhanced()])[0],
    "zip": _zipped,
    "ima": lambda folder: _wrapped(folder, "ima"),
    "ptd": lambda folder: _wrapped(folder, "ptd"),
    "norm": lambda folder: dicom_files.wrapped(folder / "n.dcm", NORM, bytes(40), "bf"),
    "petlink": _petlink,
    "interfile sinogram": lambda folder: api.save(noisy_scans(1, LAYOUT)[0], folder / "a.hs")[0],
    "interfile image": lambda folder: api.save(FRAMES, folder / "a.hv")[0],
    "nifti": lambda folder: api.save(FRAMES, folder / "a.nii")[0],
    "gzipped nifti": lambda folder: api.save(IMAGE, folder / "a.nii.gz")[0],
    "ecat": lambda folder: raw_files.write_ecat(folder / "a.v", IMAGE.values, 0),
    "micropet image": lambda folder: raw_files.write_micropet_image(folder / "a.img", [IMAGE.values] * 2),
    "micropet sinogram": lambda folder: _micropet_sinogram(folder / "a.scn"),
    "inveon": lambda folder: _inveon(folder / "a.lst"),
    "lmf": lambda folder: raw_files.write_lmf(folder / "a.ccs", PAIRS, True),
    "gate": lambda folder: raw_files.write_gate(folder / "a.root", PAIRS),
    "petsird": lambda folder: raw_files.write_petsird(folder / "a.bin", PAIRS),
    "numpy": lambda folder: _array(folder / "a.npy"),
    "hdf5": lambda folder: _hdf5(folder / "a.h5"),
}


def mutated(content, rng):
    numbers, kind = list(re.finditer(rb"-?\d+(\.\d+)?", content)), rng.integers(5)
    if kind == 0:
        return content[: rng.integers(len(content))]
    if kind < 3 and numbers:  # in a binary file the text keeps its length
        match, text = numbers[rng.integers(len(numbers))], NUMBERS[rng.integers(len(NUMBERS))]
        text = text.ljust(len(match[0]))[: len(match[0])] if b"\0" in content else text
        return content[: match.start()] + text + content[match.end() :]
    changed = bytearray(content)
    for _ in range(rng.integers(1, 6)):
        reach = len(content) if rng.integers(2) else min(len(content), 2 ** rng.integers(4, 11))
        changed[rng.integers(reach)] = rng.choice([0, 255, 127, 128, rng.integers(256)])
    return bytes(changed)


@pytest.mark.parametrize("kind", MAKERS)
def test_damage_gives_a_result_or_a_message(tmp_path, kind):
    path, rng = MAKERS[kind](tmp_path), np.random.default_rng(0)
    files = {file: file.read_bytes() for file in sorted(tmp_path.iterdir())}
    assert api.info(path)["kind"]
    refused = 0
    tracemalloc.start()
    try:
        for number in range(ROUNDS):
            file, content = list(files.items())[number % len(files)]
            file.write_bytes(mutated(content, rng))
            try:
                json.dumps(api.info(path), allow_nan=False)
            except api.InputError:
                refused += 1
            assert tracemalloc.get_traced_memory()[1] < MOST_BYTES, number
            file.write_bytes(content)
    finally:
        tracemalloc.stop()
    assert refused


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.upper(),
        lambda text: b"\n".join(b" \t" + line.replace(b" ", b"  ") + b"  " for line in text.split(b"\n")),
        lambda text: b"\xef\xbb\xbf" + text + "# ; étude: 5 µl\n".encode("latin-1"),
        lambda text: re.sub(rb"(name of data file := )", rb"\1C:\\Data\\PET scans\\", text),
    ],
    ids=["crlf", "case", "spacing", "encodings", "windows path"],
)
@pytest.mark.parametrize(
    "kind", ["petlink", "interfile sinogram", "interfile image", "micropet image", "micropet sinogram", "inveon", "lmf"]
)
def test_headers_from_other_systems_read_as_clean_ones(tmp_path, kind, change):
    path = MAKERS[kind](tmp_path)
    clean = api.info(path) | {"scanner": ""}
    (header,) = (file for file in tmp_path.iterdir() if file.suffix in (".hdr", ".hs", ".hv", ".cch"))
    header.write_bytes(change(header.read_bytes()))
    assert api.info(path) | {"scanner": ""} == clean


def test_a_latin_1_header_finds_its_data(tmp_path):
    header = api.save(IMAGE, tmp_path / "étude.hv")[0]
    header.write_bytes(header.read_text("utf-8").encode("latin-1"))
    np.testing.assert_array_equal(api.load(header).values.sum(), IMAGE.values.sum())


@pytest.mark.parametrize("kind", ["dicom", "nifti", "petlink", "lmf", "gate", "petsird", "inveon"])
def test_reading_shows_progress_and_can_be_cancelled(tmp_path, kind):
    seen = []

    def cancel_midway(status):
        seen.append(status)
        if status.stage.startswith(("Reading the image", "Reading the scan")) and status.total:
            progress.cancel()

    progress = api.Progress(cancel_midway)
    with pytest.raises(api.Cancelled):
        api.info(MAKERS[kind](tmp_path), progress=progress)
    assert seen[-1].total
