"""Needs STIR's programs on PATH, as `make bench` does."""

import shutil
import subprocess

import numpy as np
import pytest

from petgui import api
from tests.benchmarks.stir import configure
from tests.phantoms import head_first_grid, noisy_scans, peak_mm, truth_on

pytestmark = pytest.mark.skipif(not shutil.which("lm_to_projdata"), reason="STIR is not on PATH")


def stir(folder, *command):
    configure()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def test_sinograms(tmp_path):
    (scan,) = noisy_scans(1)
    api.save(scan, tmp_path / "ours.hs")
    stir(tmp_path, "stir_math", "-s", "--including-first", "--times-scalar", "2", "theirs.hs", "ours.hs")
    theirs = api.load(tmp_path / "theirs.hs")
    assert np.array_equal(theirs.bed.prompts.to_array(), 2 * scan.bed.prompts.to_array())
    assert np.array_equal(theirs.layout.bin_offsets_mm(), scan.layout.bin_offsets_mm())


def test_images(tmp_path):
    image = truth_on(head_first_grid())
    api.save(image, tmp_path / "ours.hv")
    stir(tmp_path, "stir_math", "theirs.hv", "ours.hv")
    assert peak_mm(api.load(tmp_path / "theirs.hv")) == pytest.approx(peak_mm(image), abs=1e-3)


def test_list_mode(tmp_path):
    (scan,) = api.simulate("rods", tmp_path, api.SimulationSettings(scanner="mmr", counts=100_000))
    api.convert(scan, tmp_path / "ours.hs", api.ConvertSettings(span=11, views=14))
    (tmp_path / "bin.par").write_text(
        "lm_to_projdata Parameters :=\ninput file := scan-001.l.hdr\noutput filename prefix := theirs\n"
        "template_projdata := ours.hs\nstore prompts := 1\nstore delayeds := 0\nEnd :=\n"
    )
    stir(tmp_path, "lm_to_projdata", "bin.par")
    ours, theirs = (api.load(tmp_path / name).bed.prompts.to_array() for name in ("ours.hs", "theirs_f1g1d0b0.hs"))
    assert np.array_equal(ours, theirs)
