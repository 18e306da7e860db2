"""Each correction against a closed form or a published value."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from petgui import api
from petgui.compute.workers import Workers
from petgui.formats.scanners import find_scanner
from petgui.model.exam import Exam
from petgui.model.layout import SinogramLayout, segments_for_span
from petgui.model.normalisation import Normalisation
from petgui.model.scanner import Scanner
from petgui.recon.binning import binned_layout, compress, single_slice_layout
from petgui.recon.corrections import compton, sparse_ring
from petgui.recon.corrections.activity import effective_duration_s
from petgui.recon.corrections.mu_map import mu_of_hounsfield
from petgui.recon.corrections.normalisation import component_efficiency, live_fractions
from petgui.recon.corrections.pairs import CrystalPairs
from petgui.recon.corrections.randoms import RandomsModel
from petgui.recon.corrections.single_scatter import SingleScatter
from petgui.recon.corrections.terms import attenuation, stored
from petgui.recon.field import Axis, Field, default_grid
from petgui.recon.placement import ScannerImage
from petgui.recon.projector import Projector
from petgui.simulation.photons import scatter_table
from tests.phantoms import pair_sums, toy_layout

ALL = slice(0, 48)


@pytest.mark.parametrize(
    ("kvp", "bone"), [(80, 0.1354), (100, 0.1430), (110, 0.1472), (120, 0.1491), (130, 0.1526), (140, 0.1536)]
)
def test_hounsfield_units_follow_carneys_table(kvp, bone):
    found = mu_of_hounsfield(np.array([-3024, -1000, -700, 0, 1000], np.float32), kvp)
    assert found == pytest.approx([0, 0, 0.0288, 0.096, bone], abs=1e-4)


def test_klein_and_nishina():
    assert compton.cross_section(np.array(511.0)) == pytest.approx(3.60846, rel=1e-5)
    assert compton.differential_cross_section(np.cos(np.radians(30))) == pytest.approx(0.686613, rel=1e-5)
    assert compton.acceptance(np.array([425.0]), Exam(), find_scanner("truev")) == pytest.approx(0.5, abs=0.002)


@pytest.mark.parametrize("tilt_degrees", [0, 25])
def test_attenuation_follows_beers_law_in_an_off_centre_sphere(tilt_degrees, workers):
    layout, (cos, sin) = toy_layout(1, 4), (f(np.radians(tilt_degrees)) for f in (np.cos, np.sin))
    affine = np.array([[cos, 0, sin, 0], [0, 1, 0, 0], [-sin, 0, cos, 0], [0, 0, 0, 1]])
    affine[:3, 3] = [8, -5, -16] - affine[:3, :3] @ [20, 20, 20]
    inside = (15.5 - np.linalg.norm(np.indices((41, 41, 41)) - 20, axis=0)).clip(0, 1).astype(np.float32)
    mu = api.Volume(inside * np.float32(0.0096), api.Grid.of(inside.shape, affine))
    projector = Projector(layout, Field.of(layout, default_grid(layout, "HFS", (1,)), "HFS"), workers)
    found = attenuation(ScannerImage.of(mu, layout.geometry, "HFS"), projector)(ALL)[layout.plane_of_rings()[4, 4]]
    angles = layout.chord_angles()
    misses_mm = abs(layout.bin_offsets_mm() - 8 * np.cos(angles) + 5 * np.sin(angles))
    assert found[misses_mm < 11] == pytest.approx(
        np.exp(-0.0192 * np.sqrt(225 - misses_mm[misses_mm < 11] ** 2)), rel=0.01
    )
    assert found[misses_mm > 18].min() > 0.9999


@given(st.sampled_from([1, 3, 5]), st.sampled_from([12, 48]), st.booleans(), st.integers(0, 9))
def test_pair_products_equal_a_plain_sum_and_fans_are_their_transpose(span, views, is_rebinned, seed):
    source, rng = toy_layout(1, 7), np.random.default_rng(seed)
    layout = binned_layout(source, api.ConvertSettings(span=span, views=views))
    layout = single_slice_layout(layout) if is_rebinned else layout
    crystals, values = rng.random((9, 96), np.float32), rng.random(layout.shape, np.float32)
    pairs = CrystalPairs(source, layout)
    products = pairs.products(crystals)(slice(0, views))
    assert products == pytest.approx(pair_sums(layout, crystals), rel=1e-4)
    serial = Workers(api.Progress(), 1)
    assert (crystals * pairs.fans(crystals, stored(values), serial)).sum() == pytest.approx(
        2 * (products * values).sum(), rel=1e-4
    )
    assert pairs.partners(crystals) == pytest.approx(pairs.fans(crystals, stored(1 + 0 * values), serial), rel=1e-4)


@pytest.mark.parametrize(("span", "views", "most_error"), [(1, 48, 0.002), (3, 24, 0.02), (17, 48, 0.01)])
def test_randoms_come_back_from_their_own_fans(span, views, most_error, workers):
    layout, crystal = toy_layout(span, 8, views, crystal_gap_period=8), np.arange(96)
    around = (1 + 0.3 * np.cos(2 * np.pi * crystal / 96) + 0.1 * (-1) ** crystal) * (crystal % 8 > 0)
    means = 50 * pair_sums(layout, np.outer(np.linspace(0.8, 1.2, 9), around)).astype(np.float32)
    found = RandomsModel(layout, compress(layout, means), True, workers).term(slice(0, views))
    assert np.linalg.norm(found - means) / np.linalg.norm(means) < most_error
    assert not found[means == 0].any()


def test_smoothing_removes_most_of_the_noise_and_a_replicate_keeps_the_rest(workers):
    layout, rng = toy_layout(3, 7), np.random.default_rng(0)
    means = 0.5 * pair_sums(layout, rng.normal(1, 0.08, (9, 96)))
    scans = [compress(layout, rng.poisson(means).astype(np.float32)) for _ in range(9)]
    models = [RandomsModel(layout, scan, True, workers) for scan in scans]
    anew, continued = (
        np.array([model.term(ALL) for model in models[1:]]),
        np.array([models[0].of_replicate(scan, workers)(ALL) for scan in scans[1:]]),
    )
    assert np.mean((anew - means) ** 2) < 0.02 * means.mean()
    assert continued.var(axis=0).mean() == pytest.approx(anew.var(axis=0).mean(), rel=0.2)


@pytest.mark.parametrize("changes", [{}, {"arc_corrected": True, "arc_bin_mm": 2.0}])
def test_delayeds_that_are_the_same_in_every_bin_stay_so(changes, workers):
    layout = replace(toy_layout(5, 7), **changes)
    delayeds = compress(layout, np.random.default_rng(0).poisson(20, layout.shape).astype(np.float32))
    assert RandomsModel(layout, delayeds, False, workers).term(ALL) == pytest.approx(20, rel=0.15)


def test_siemens_components_multiply_as_they_are_stored(samples):
    norm, stored_values = (
        api.load(samples / "siemens_norm/norm.n.hdr"),
        np.fromfile(samples / "siemens_norm/norm.n", "<f4"),
    )
    radial, interference, crystals, axial = np.split(stored_values, np.cumsum([127 * 344, 344 * 9, 64 * 504, 837]))[:4]
    layout = SinogramLayout(64, segments_for_span(64, 11, 60), 252, 344, find_scanner("mmr"))
    view, offset = 20, 31
    first, second = view + offset // 2, view - (offset + 1) // 2 + 252
    crystals, radial_bin = crystals.reshape(64, 504), 172 + offset
    # The second direct plane has rings 0 and 1 in both orders.
    pairs = crystals[0, first - 1] * crystals[1, second - 1] + crystals[1, first - 1] * crystals[0, second - 1]
    expected = pairs * radial[344 + radial_bin] * interference[radial_bin * 9 + view % 9] / axial[1]
    found = component_efficiency(norm, layout, layout)(slice(view, view + 1))
    assert found[layout.plane_of_rings()[0, 1], 0, radial_bin] == pytest.approx(expected, rel=1e-5)
    assert norm.calibration_factor == pytest.approx(1.98459e7 * 0.96)


def test_dead_time_belongs_to_each_bucket():
    norm = Normalisation(np.ones((64, 504), np.float32), dead_time_s=np.array([[-1e-6] * 64, [2e-6] * 64], np.float32))
    singles = np.zeros(224)
    singles[28 + 2] = 1e5
    fractions = live_fractions(norm, singles, find_scanner("mmr"))
    assert fractions[8:16, 36:54] == pytest.approx(np.exp(-0.05 / 1.1) / 1.1, rel=1e-5)
    assert np.count_nonzero(fractions < 1) == 8 * 18


def test_decay_over_a_frame():
    assert effective_duration_s((0, 100), 0, 100) == pytest.approx(50 / np.log(2))
    assert effective_duration_s((50, 150), 150, 100) == pytest.approx(12.5 / np.log(2))
    assert effective_duration_s((50, 150), 150, None) == 100


@pytest.mark.parametrize("most_scatterings", [1, 100])
def test_simulated_scatter_equals_monte_carlo_in_shape_and_scale(most_scatterings, workers):
    scanner = Scanner("ring", 14, 160, inner_radius_mm=400, ring_pitch_mm=16)
    layout = SinogramLayout(14, segments_for_span(14, 27, 13), 8, 61, scanner)
    across, along = Axis(-156, 8, 40), Axis(0, 8, 27)
    x, y = np.meshgrid(across.centres_mm, across.centres_mm)
    body, hot = np.hypot((x - 10) / 140, y / 100) < 1, np.hypot(x - 70, y + 30) < 40
    mu, activity = (
        ScannerImage(np.tile(plane, (27, 1, 1)).astype(np.float32), (along, across, across))
        for plane in (0.0096 * body, body + 6.0 * hot)
    )
    model = SingleScatter(mu, scanner, Exam(), 250, workers)
    table = model.table(activity, workers)
    tables = [
        model.with_multiples(table) if most_scatterings > 1 else table,
        scatter_table(activity, mu, scanner, Exam(), 6 * 10**6, workers, most_scatterings),
    ]
    ours, followed = (sparse_ring.interpolated(each, layout)(slice(None)).mean(axis=0) for each in tables)
    assert ours.sum() == pytest.approx(followed.sum(), rel=0.06)
    assert np.linalg.norm(ours - followed) / np.linalg.norm(followed) < 0.09
