"""Fourier rebinning, the unmatched pair and the PSF."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from petgui import api
from petgui.formats.scanners import find_scanner
from petgui.model.layout import SinogramLayout, segments_for_span
from petgui.model.scanner import Scanner
from petgui.recon import psf
from petgui.recon.corrections.terms import attenuation
from petgui.recon.field import Field
from petgui.recon.fore import FourierRebinning
from petgui.recon.methods import METHODS
from petgui.recon.placement import ScannerImage
from petgui.recon.precorrection import remove_negatives
from petgui.recon.projector import Projector
from petgui.simulation.acquisition import Simulator
from petgui.simulation.phantoms import image_phantom
from tests.phantoms import exact_sinogram, head_first_grid, noisy_scans, prepared_bed, scan_of, toy_layout, truth_on
from tests.quantities import point_figures, point_source, positions_mm

LONG = Scanner("long", 41, 256, inner_radius_mm=300, ring_pitch_mm=4)
EVEN = SinogramLayout(41, segments_for_span(41, 7, 31), 128, 129, LONG, True, 3.0)


def blob(rises):
    """By (view, plane, bin): a Gaussian 130 mm off the axis, along lines of these ring differences."""
    angles, (x, y, z) = EVEN.chord_angles()[:, None], (120, -50, 78)
    slopes = (rises * 2 / np.sqrt(300**2 - EVEN.bin_offsets_mm()[:, None] ** 2)).T
    aside = EVEN.bin_offsets_mm() - x * np.cos(angles) - y * np.sin(angles)
    above = 2.0 * EVEN.plane_slices[:, None] + slopes * (y * np.cos(angles) - x * np.sin(angles)) - z
    return np.exp(-(aside**2 + above**2 / (1 + slopes**2)) / (2 * 6**2)).astype(np.float32)


def test_fourier_rebinning_undoes_the_smear_of_oblique_planes(workers):
    rises, rebin = (
        np.array([each.ring_difference for each in EVEN.segments])[EVEN.plane_segments],
        FourierRebinning(EVEN, np.ones(EVEN.planes, np.float32), 190),
    )
    oblique, direct = blob(rises), blob(0 * rises)[:, rises == 0]
    averaged = np.stack([oblique[:, EVEN.plane_slices == number].mean(axis=1) for number in range(81)], axis=1)
    fourier, single_slice = (
        np.linalg.norm(each - direct) / np.linalg.norm(direct) for each in (rebin(oblique, workers), averaged)
    )
    assert fourier < 0.5 * single_slice


def test_data_that_are_the_same_in_every_plane_come_back(workers):
    rises = np.array([each.ring_difference for each in EVEN.segments])[EVEN.plane_segments]
    plane = blob(0 * rises)[:, rises == 0][:, 39:40]
    longer = np.hypot(1, rises[:, None] * 2 / np.sqrt(300**2 - EVEN.bin_offsets_mm() ** 2))
    found = FourierRebinning(EVEN, np.ones(EVEN.planes, np.float32), 190)((plane * longer).astype(np.float32), workers)
    assert np.allclose(found, plane, atol=2e-3)


@given(st.integers(0, 99), st.floats(0.2, 3))
def test_removing_negatives_keeps_each_sum(seed, mean):
    values = np.random.default_rng(seed).normal(mean, 2, (90, 3, 5)).astype(np.float32)
    sums = values.sum(axis=0)
    remove_negatives(values, 0, 3)
    assert values.min() >= 0
    assert values.sum(axis=0) == pytest.approx(sums.clip(0), abs=1e-3)


@pytest.mark.parametrize(
    ("offset_mm", "sharp_mm", "peak_mm", "blurred_mm"),
    [(0, 2.0, 0, 3.4), (100, 2.9, 0, 4.0), (200, 4.9, -0.5, 5.4), (300, 6.7, -1.7, 7.0)],
)
def test_the_crystals_response_has_the_known_widths(offset_mm, sharp_mm, peak_mm, blurred_mm, monkeypatch):
    monkeypatch.setattr(psf, "crystal_length_mm", lambda scanner: 20)
    for blur_mm, fwhm_mm in [(np.hypot(1.85, 2), blurred_mm), (0, sharp_mm)]:
        distances_mm, (response,) = psf.pair_response(find_scanner("truev"), np.array([float(offset_mm)]), blur_mm)
        assert np.count_nonzero(response > response.max() / 2) * np.diff(distances_mm)[0] == pytest.approx(
            fwhm_mm, abs=0.2
        )
    assert distances_mm[response.argmax()] == pytest.approx(peak_mm, abs=0.2)


@pytest.mark.parametrize("span", [1, 3])
def test_with_a_psf_each_step_conserves_the_counts(span, workers):
    """Only if the blur's transpose is used on the way back."""
    table = {
        "radius_mm": [0, 40],
        "inner_fwhm_mm": [3, 9],
        "outer_fwhm_mm": [3, 4],
        "shift_mm": [0, 2],
        "axial_fwhm_mm": [5, 5],
    }
    settings = api.ReconSettings(method="lor-osem3d", subsets=1, iterations=3)
    bed = prepared_bed(noisy_scans(1, toy_layout(span, 4))[0], settings, workers, api.CorrectionInputs(psf_file=table))
    osem = bed.build(workers)
    image, inverse = osem.columns(bed.terms.counts, workers), osem.inverse_sensitivity[0]
    assert (image[inverse > 0] / inverse[inverse > 0]).sum() == pytest.approx(bed.terms.counts.total(), rel=1e-4)


def test_the_psf_narrows_a_point_far_off_the_axis_and_moves_it_home():
    scanner = replace(find_scanner("truev"), rings=9, ring_gap_period=0)
    scanner = replace(scanner, usual=replace(scanner.usual, max_ring_difference=4, span=3, bins=300))
    simulation = api.SimulationSettings(counts=10**6, scatter_fraction=0, randoms_fraction=0)
    scan = Simulator(image_phantom(point_source(250), None), simulation, scanner=scanner).scan(0)
    settings = api.ReconSettings(method="lor-osem3d", voxel_mm=2, iterations=4, subsets=7)
    plain, sharp = (
        point_figures(api.recon(scan, None, settings.model_copy(update={"psf": each})), 250) for each in (False, True)
    )
    assert sharp[0] < 0.7 * plain[0]
    assert sharp[3] < 0.5 * plain[3]


def test_a_psf_table_reads_the_same_however_it_was_saved(tmp_path):
    texts = [
        "radius_mm,inner_fwhm_mm,outer_fwhm_mm\n0,3,3\n40,8.5,4\n",
        "\ufeffPoint sources;;\r\n\r\nOuter FWHM (mm);Radius (mm);Inner FWHM (mm)\r\n4;40;8,5\r\n;;\r\n3;0;3\r\n",
    ]
    images, scan = [], noisy_scans(1)[0]
    for text in [*texts, "radius_mm,inner_fwhm_mm,outer_fwhm_mm\n0,3,3\n40,8,5,4\n"]:
        (tmp_path / "psf.csv").write_bytes(text.encode())
        try:
            images.append(api.recon(scan, None, api.ReconSettings(iterations=2, psf_file=tmp_path / "psf.csv")).values)
        except api.InputError as error:
            images.append(str(error))
    assert np.array_equal(images[0], images[1])
    assert "line 3 has more values" in images[2]


def test_any_iteration_can_be_kept(tmp_path):
    scan, settings = noisy_scans(1)[0], api.ReconSettings(method="aw-osem3d", iterations=3, keep_iterations="2,1")
    assert list(api.recon_iterations(scan, tmp_path / "a.nii.gz", settings)) == [1, 2, 3]
    second = api.recon(scan, None, api.ReconSettings(method="aw-osem3d", iterations=2))
    assert np.array_equal(api.load(tmp_path / "a-iteration-2.nii.gz").values, second.values)
    with pytest.raises(api.InputError, match="only 3 iterations"):
        api.recon(scan, None, settings.model_copy(update={"keep_iterations": (4,)}))


@pytest.mark.parametrize("method", METHODS)
def test_gaps_empty_planes_and_an_opaque_rod_give_nothing_hot(method, workers, monkeypatch):
    monkeypatch.setattr("petgui.recon.corrections.mu_map._check_values", lambda values: None)  # no matter is so dense
    truth, layout = truth_on(head_first_grid()), toy_layout(3, 7, crystal_gap_period=8, ring_gap_period=5)
    x, y, _ = positions_mm(truth.grid)
    mu = np.where(np.hypot(x + 20, y - 15) < 3.2, 40, 0.096 * (np.hypot(x, y) < 32)).astype(np.float32)
    projector = Projector(layout, Field.of(layout, truth.grid, "HFS"), workers)
    survival = attenuation(ScannerImage.of(replace(truth, values=mu / 10), layout.geometry, "HFS"), projector)(
        slice(None)
    )
    assert (survival == 0).mean() > 0.05
    scan = scan_of(layout, exact_sinogram(layout) * survival * (layout.plane_slices > 1)[:, None, None])
    given = api.CorrectionInputs(mu=replace(truth, values=mu, units="1/cm"))
    values = api.recon(scan, None, api.ReconSettings(method=method, scatter="none"), like=truth, inputs=given).values
    assert values.max() == pytest.approx(truth.values.max(), rel=0.3)
    assert values[np.hypot(x, y) > 33].max() < 0.1 * truth.values.max()
