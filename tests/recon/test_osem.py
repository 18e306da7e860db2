import zipfile
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from petgui import api
from petgui.model.layout import SinogramLayout, segments_for_span
from petgui.model.scanner import Scanner
from petgui.model.volume import Grid
from petgui.recon.finishing import smooth
from petgui.recon.settings import usual_subsets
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


def settings(method, **more):
    return api.ReconSettings(**{"method": method, "iterations": 8, "subsets": 4} | more)


def error(image, truth=TRUTH):
    return np.linalg.norm(image.values - truth.values) / np.linalg.norm(truth.values)


@pytest.mark.parametrize(
    ("method", "layout"),
    [
        ("osem2d", toy_layout(1, 1)),
        ("osem2d", toy_layout(3, 1, views=24, crystal_gap_period=8, view_offset_degrees=9)),
        ("osem2d", replace(toy_layout(1, 1), arc_corrected=True, arc_bin_mm=1.7)),
        ("lor-osem3d", toy_layout(1, 8)),
        ("lor-osem3d", toy_layout(3, 7, crystal_gap_period=8, ring_gap_period=5, view_offset_degrees=-7)),
        ("aw-osem3d", toy_layout(1, 8, ring_gap_period=5)),
        ("aw-osem3d", toy_layout(3, 7, views=24, crystal_gap_period=8, view_offset_degrees=-7)),
        ("fore-osem2d", toy_layout(1, 6, ring_gap_period=5)),
        ("fore-osem2d", toy_layout(3, 7, crystal_gap_period=8, view_offset_degrees=9)),
        ("fore-osem2d", toy_layout(3, 1)),
    ],
)
def test_exact_data_give_the_object_back(method, layout):
    image = api.recon(scan_of(layout, exact_sinogram(layout)), settings=settings(method), like=TRUTH)
    assert error(image) < 0.13
    assert image.values.sum() == pytest.approx(TRUTH.values.sum(), rel=0.02)
    assert peak_mm(image) == pytest.approx([12, -7, -20], abs=0.25)


def test_direct_planes_alone_fill_every_slice():
    layout = toy_layout(1, 0)
    assert error(api.recon(scan_of(layout, exact_sinogram(layout)), settings=settings("osem2d"), like=TRUTH)) < 0.13


@pytest.mark.parametrize(
    ("position", "place"),
    [
        ("HFS", (12, -7, -20)),
        ("FFS", (-12, -7, 20)),
        ("HFP", (-12, 7, -20)),
        ("FFP", (12, 7, 20)),
        ("HFDR", (7, 12, -20)),
    ],
)
def test_patient_position_sets_the_coordinates(position, place):
    layout = toy_layout(3, 4)
    image = api.recon(
        scan_of(layout, exact_sinogram(layout), position), settings=settings("lor-osem3d", voxel_mm=(1.5, 3))
    )
    assert peak_mm(image) == pytest.approx(place, abs=0.4)


def test_a_small_flipped_grid_is_a_cut_of_the_whole_image():
    scan = noisy_scans(1)[0]
    whole = api.recon(scan, settings=settings("lor-osem3d"), like=TRUTH)
    affine = TRUTH.grid.affine @ [[-1, 0, 0, 27], [0, 1, 0, 10], [0, 0, -1, 12], [0, 0, 0, 1]]
    part = api.recon(scan, settings=settings("lor-osem3d"), like=replace(TRUTH, grid=Grid.of((5, 6, 7), affine)))
    assert np.allclose(part.values, whole.values[12:7:-1, 10:16, 27:20:-1], rtol=1e-3, atol=1e-5)


def test_a_short_stir_image_is_centred_in_the_scanner_as_stir_centres_it(tmp_path):
    scan = noisy_scans(1)[0]
    api.save(truth_on(head_first_grid((11, 33, 38))), tmp_path / "short.hv")
    short, whole = (api.recon(scan, settings=settings("osem2d"), like=like) for like in (tmp_path / "short.hv", TRUTH))
    assert np.allclose(short.values, whole.values[3:14], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("method", ["osem2d", "lor-osem3d", "aw-osem3d", "fore-osem2d"])
def test_multiplicative_and_additive_terms_are_undone(method):
    layout, rng = toy_layout(1, 1 if method == "osem2d" else 5), np.random.default_rng(0)
    factors = rng.uniform(0.2, 1, layout.shape) * (rng.random(layout.shape) > 0.05)
    background = rng.uniform(0, 2, layout.shape)
    scan = scan_of(layout, factors * exact_sinogram(layout) + background)
    corrected = api.recon(
        scan, settings=settings(method, iterations=16), like=TRUTH, inputs=given_terms(layout, factors, background)
    )
    assert error(corrected) < 0.13 < 0.3 < error(api.recon(scan, settings=settings(method), like=TRUTH))


def test_each_em_step_conserves_the_counts(workers):
    bed = prepared_bed(noisy_scans(1)[0], settings("lor-osem3d", subsets=1, iterations=3), workers)
    osem, views = bed.build(workers), slice(None)
    projected = osem.lines.projector.forward_views(osem.columns(bed.terms.counts, workers), views)
    assert (projected * bed.terms.corrections.efficiency(views)).sum() == pytest.approx(
        bed.terms.counts.total(), rel=1e-4
    )


@pytest.mark.parametrize("method", ["osem2d", "lor-osem3d", "fore-osem2d"])
def test_a_replicate_in_a_block_equals_the_same_counts_alone(method, workers):
    scans, rng = noisy_scans(19, total=3e4), np.random.default_rng(0)
    terms = given_terms(
        scans[0].layout, rng.uniform(0.5, 1, scans[0].layout.shape), rng.uniform(0, 0.05, scans[0].layout.shape)
    )
    chosen = settings(method, iterations=2, filter_mm=(4, 3))
    prepared = [prepared_bed(scan, chosen, workers, terms, TRUTH.grid) for scan in scans]
    osem = prepared[0].build(workers)
    block = osem.reconstruct_block(lambda number: prepared[number].terms.counts, range(19), workers)
    for number in (0, 7, 18):
        assert np.allclose(
            block[..., number], osem.reconstruct(prepared[number].terms.counts, workers)[..., 0], rtol=1e-3, atol=1e-7
        )
    assert np.array_equal(
        osem.reconstruct_block(lambda number: prepared[number].terms.counts, range(7, 9), workers), block[..., 7:9]
    )


def test_the_filter_is_a_gaussian_of_the_given_fwhm():
    noise = replace(TRUTH, values=np.random.default_rng(0).random(TRUTH.values.shape, np.float32))
    reference = gaussian_filter(noise.values, np.array([3 / 2.0, 5 / 2.2, 5 / 2.0]) / 2.35482)
    assert np.allclose(smooth(noise, (5, 3)).values[4:-4, 5:-5, 5:-5], reference[4:-4, 5:-5, 5:-5], atol=2e-4)


def test_sparse_data_get_fewer_subsets_and_an_explicit_number_is_obeyed_and_reported():
    scan, progress = noisy_scans(1, total=600)[0], api.Progress()
    api.recon(scan, progress=progress)
    assert [note.split(":")[0] for note in progress.notes] == ["The counts are too few for a useful map"]
    api.recon(scan, settings=api.ReconSettings(subsets=24), progress=progress)
    assert "came out as zero" in progress.notes[-1]


@pytest.mark.parametrize(
    ("method", "data", "reference"),
    [("osem2d", "r4_2d.hs", "r4_2d_stir_64.hv"), ("lor-osem3d", "r4_3d.hs", "r4_truth.hv")],
)
def test_agreement_with_stir(samples, method, data, reference):
    archive = samples.parent / "stir/r4_reference.zip"
    if not zipfile.is_zipfile(archive):
        pytest.skip("STIR's reference images are not beside the samples")
    image = api.recon(
        archive / data, settings=settings(method, iterations=16, norm="none"), like=archive / "r4_truth.hv"
    )
    ours, theirs = (gaussian_filter(volume.values, 1.5) for volume in (image, api.load(archive / reference)))
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99
    spheres = [
        peak_mm(replace(image, values=values * (np.arange(63) > 43)[:, None, None])) for values in (ours, theirs)
    ]
    assert spheres[0] == pytest.approx(spheres[1], abs=0.3)
    assert spheres[0] == pytest.approx([-12, 20, -57.6], abs=0.6)


@pytest.mark.parametrize(("views", "subsets"), [(96, 4), (99, 3), (107, 4)])
def test_a_prime_number_of_views_still_gets_subsets(views, subsets):
    scanner = Scanner("odd", rings=2, crystals_per_ring=2 * views, inner_radius_mm=90, ring_pitch_mm=3)
    layout = SinogramLayout(2, segments_for_span(2, 1, 1), views, 40, scanner)
    assert usual_subsets(layout, np.full(3, 4500.0)) == subsets
