"""What Siemens' files say about bed positions and count rates."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from petgui import api
from petgui.model.exam import Exam
from petgui.model.normalisation import Normalisation
from tests.phantoms import exact_sinogram, peak_mm, scan_of, toy_layout

LAYOUT = toy_layout(3, 4, crystal_gap_period=4)  # three rings of blocks


def at_bed(folder, name, position_mm, **exam):
    scan = replace(scan_of(LAYOUT, exact_sinogram(LAYOUT)), exam=Exam("HFS", **exam))
    (path,) = api.save(scan, folder / f"{name}.hs")
    path.write_text(
        path.read_text().replace("!END OF", f"start horizontal bed position (mm) := {position_mm}\n!END OF")
    )
    return path


def test_a_bed_position_moves_the_image_even_with_another_scanner(tmp_path):
    path = at_bed(tmp_path, "a", -300)
    scanner = "rings=9,crystals_per_ring=96,inner_radius_mm=62,ring_pitch_mm=4,crystal_gap_period=4"
    for opening in (None, api.OpenSettings(scanner=scanner)):
        assert peak_mm(api.recon(path, opening=opening)) == pytest.approx([12, -7, -320], abs=0.6)


def test_only_a_row_of_positions_from_one_exam_is_joined(tmp_path):
    first = at_bed(tmp_path, "first", -24, scan_time=datetime(2020, 1, 1, 23, 59))
    second = at_bed(tmp_path, "second", -48, scan_time=datetime(2020, 1, 2, 0, 2))
    (scan,) = api.load_scans([second, first])
    assert ([bed.delay_s for bed in scan.beds], scan.travel_mm) == ([0, 180], 24)
    for other in (
        at_bed(tmp_path, "near", -25),
        at_bed(tmp_path, "far", -99),
        at_bed(tmp_path, "n", -48, nuclide="C11"),
    ):
        assert len(api.load_scans([first, other])) == 2
    with pytest.raises(api.InputError, match="not the bed positions of one"):
        api.recon([first, tmp_path / "far.hs"])


def test_singles_tags_give_the_dead_time_of_a_frame(tmp_path):
    (scan,) = api.simulate(
        "rods",
        settings=api.SimulationSettings(
            counts=20_000,
            duration_s=2,
            scanner="rings=9,crystals_per_ring=96,inner_radius_mm=62,ring_pitch_mm=4,crystal_gap_period=4",
        ),
    )
    (path,) = api.save(scan, tmp_path / "a.l.hdr")
    words = np.fromfile(tmp_path / "a.l", "<u4")
    for time_ms, rate in [(1500, 5000), (500, 10_000)]:
        tags = (0b101 << 29) + (np.arange(6, dtype=np.uint32) << 19) + rate
        words = np.insert(words, np.flatnonzero(words == (0b100 << 29) + time_ms)[0] + 1, tags)
    words.tofile(tmp_path / "a.l")
    path.write_text(path.read_text() + "%singles scale factor:=8\n%total number of singles blocks:=6\n")
    ideal = Normalisation(np.ones((9, 96), np.float32))
    real = replace(ideal, dead_time_s=np.array([[-1e-6] * 9, [0] * 9], np.float32))
    binned = api.convert(path, tmp_path / "a.hs", api.ConvertSettings(frame=(1, 2)))[0]
    for source, frame, rate in [
        (path, (0, 1), 80_000),
        (path, None, 60_000),
        (path, (1.8, 2), 40_000),
        (binned, None, 40_000),
    ]:
        settings = api.ReconSettings(method="fbp2d", frame=frame)
        plain, corrected = (
            api.recon(source, None, settings, inputs=api.CorrectionInputs(norm=norm)) for norm in (ideal, real)
        )
        assert corrected.values.sum() / plain.values.sum() == pytest.approx(np.exp(1e-6 * rate), rel=1e-3)
        assert "dead time" in corrected.corrections
