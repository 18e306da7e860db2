import zipfile
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from petgui import api
from petgui.model.scan import Bed, Sinogram
from petgui.recon.binning import compress
from petgui.recon.fbp.filters import colsher_response
from tests.phantoms import (
    exact_sinogram,
    given_terms,
    head_first_grid,
    noisy_scans,
    peak_mm,
    prepared_bed,
    scan_of,
    toy_layout,
    truth_on,
)

TRUTH = truth_on(head_first_grid())
GAPS = {"crystal_gap_period": 8, "ring_gap_period": 5, "view_offset_degrees": -7}


def fbp(layout, values, method="fbp3d", terms=None, **more):
    return api.recon(
        scan_of(layout, values), settings=api.ReconSettings(method=method, **more), like=TRUTH, inputs=terms
    )


def test_colshers_filter_at_ten_degrees():
    psi = np.radians([5, 30, 90])
    whole_turn = colsher_response(np.sin(psi), np.cos(psi), 0, np.radians(10)) / 2
    assert whole_turn == pytest.approx([0.159155, 0.704848, 1.432394], rel=1e-5)


@pytest.mark.parametrize(
    ("method", "layout"),
    [
        ("fbp2d", toy_layout(1, 1)),
        ("fbp2d", toy_layout(1, 0)),
        ("fbp2d", toy_layout(3, 1, views=24, crystal_gap_period=8, view_offset_degrees=9)),
        ("fbp3d", toy_layout(1, 0)),
        ("fbp3d", toy_layout(1, 8)),
        ("fbp3d", toy_layout(2, 7)),
        ("fbp3d", toy_layout(3, 5)),
        ("fbp3d", toy_layout(5, 7, views=24)),
        ("fbp3d", toy_layout(1, 6, **GAPS)),
        ("fbp3d", toy_layout(3, 7, **GAPS)),
        ("fbp3d", replace(toy_layout(1, 5), arc_corrected=True, arc_bin_mm=1.7)),
    ],
)
def test_exact_data_give_the_object_back(method, layout):
    image = fbp(layout, exact_sinogram(layout), method)
    # A gap is bridged by interpolation, over up to 10 mm here, and the smaller blob has an s.d. of 4 mm.
    most_error = 0.2 if layout.scanner.crystal_gap_period else 0.09
    resolved = gaussian_filter(TRUTH.values, 0.5, mode="nearest")  # each linear interpolation blurs by 0.4 of its step
    assert np.linalg.norm(image.values - resolved) < most_error * np.linalg.norm(TRUTH.values)
    assert image.values.sum() == pytest.approx(TRUTH.values.sum(), rel=0.03)
    assert peak_mm(image) == pytest.approx([12, -7, -20], abs=0.3)


@pytest.mark.parametrize(("span", "most"), [(1, 6), (3, 7)])
def test_a_long_cylinder_is_flat_although_most_oblique_lines_are_missing(span, most):
    layout, radius_mm = toy_layout(span, most), 25
    offsets_mm = 62 * np.sin(np.pi * (np.arange(41) - 20) / 96)
    values = np.zeros(layout.shape)
    for rings, plane in np.ndenumerate(layout.plane_of_rings()):
        stretch = np.hypot(1, 4 * (rings[1] - rings[0]) / (2 * np.sqrt(62**2 - offsets_mm**2)))
        values[plane] += (plane >= 0) * 2 * np.sqrt(np.maximum(radius_mm**2 - offsets_mm**2, 0)) * stretch
    by_slice = fbp(layout, values).values[2:-2, 11:23, 12:25].mean(axis=(1, 2))
    assert by_slice == pytest.approx(1, abs=0.04)


def test_terms_are_taken_out_and_negative_values_stay():
    layout, rng = toy_layout(3, 7), np.random.default_rng(0)
    exact, factors, additive = (
        exact_sinogram(layout),
        rng.uniform(0.3, 1, layout.shape),
        rng.uniform(0, 9, layout.shape),
    )
    plain = fbp(layout, exact).values
    assert fbp(
        layout, exact * factors + additive, terms=given_terms(layout, factors, additive)
    ).values == pytest.approx(plain, abs=1e-3)
    negative = replace(scan_of(layout, exact), beds=(Bed(Sinogram.from_array(layout, -exact, ("randoms",))),))
    assert api.recon(negative, settings=api.ReconSettings(method="fbp3d"), like=TRUTH).values == pytest.approx(
        -plain, abs=1e-5
    )


def test_noise_follows_the_filter():
    """At the centre a ramp's variance is the integral of (f x window)^2, and nothing is interpolated."""
    layout = replace(toy_layout(1, 0, bins=47), arc_corrected=True, arc_bin_mm=2.0)
    impulse = np.zeros(layout.shape)
    impulse[0, 0, 23] = 1
    for more, integral in [
        ({}, 1 / 12),
        ({"cutoff": 0.25}, 1 / 96),
        ({"window": "hann"}, (3 / 2 - 45 / 4 / np.pi**2) / 48),
    ]:
        settings = api.ReconSettings(method="fbp2d", voxel_mm=(2, 4), **more)
        row = api.recon(scan_of(layout, impulse), settings=settings).values[0]
        assert (row[len(row) // 2] ** 2).sum() == pytest.approx(integral * (np.pi / 48 / 2) ** 2, rel=0.02)


@pytest.mark.parametrize("method", ["fbp2d", "fbp3d"])
def test_bootstrap_variance_is_the_sum_of_squared_weights_times_counts(method, tmp_path, workers):
    layout = toy_layout(1, 2, views=8, bins=9, rings=4, crystals_per_ring=16)
    counts = np.random.default_rng(0).poisson(3, layout.shape).astype(np.float32)
    settings = api.BootstrapSettings(method=method, resample="sp", replicates=3000)
    prepared = prepared_bed(scan_of(layout, counts), settings, workers)
    reconstructor, binned, variance = prepared.build(workers), prepared.terms.counts.to_array(), 0
    for index in np.flatnonzero(binned):
        impulse = compress(prepared.plan.layout, (np.arange(binned.size) == index).astype(np.float32))
        variance += reconstructor.reconstruct(impulse, workers.serial())[..., 0].astype(float) ** 2 * binned.flat[index]
    found = api.bootstrap(scan_of(layout, counts), tmp_path / "s", None, settings).maps().variance
    ratios = found[variance > 0] / variance[variance > 0]
    assert abs(ratios - 1).max() < 4.5 * np.sqrt(2 / 3000)
    assert ratios.mean() == pytest.approx(1, abs=0.01)


def test_threads_change_no_bit(tmp_path):
    settings = api.BootstrapSettings(method="fbp3d", replicates=5)
    one, two = (api.bootstrap(noisy_scans(1), tmp_path / "s", str(n), settings, threads=n).maps() for n in (1, 2))
    assert one.variance.any()
    assert np.array_equal(one.variance, two.variance)
    assert np.array_equal(one.estimate, two.estimate)


def test_agrees_with_stirs_3drp(samples, tmp_path):
    with zipfile.ZipFile(samples.parent / "stir" / "r4_reference.zip") as archive:
        archive.extractall(tmp_path)
    theirs = api.load(next(tmp_path.rglob("r4_3d_stir.hv")))
    settings = api.ReconSettings(method="fbp3d", norm="none")
    ours = api.recon(next(tmp_path.rglob("r4_3d.hs")), settings=settings, like=theirs)
    assert np.corrcoef(*(gaussian_filter(image.values, 1.5).ravel() for image in (ours, theirs)))[0, 1] > 0.995
