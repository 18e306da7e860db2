from dataclasses import replace

import numpy as np
import pytest

from petgui import api
from petgui.model.progress import Progress
from petgui.recon.binning import bin_prompts, binned_layout
from petgui.recon.corrections.normalisation import geometric_efficiency
from petgui.simulation import expectation
from petgui.simulation.acquisition import Simulator, scan_from_recipe
from petgui.simulation.phantoms import image_phantom
from tests.phantoms import TOY, exact_tubes, head_first_grid, peak_mm, truth_on

TRUTH = truth_on(head_first_grid((33, 60, 70), (1.0, 1.1, 1.0)))
NO_MU = replace(TRUTH, values=0 * TRUTH.values)
IDEAL = {"scatter_fraction": 0, "randoms_fraction": 0, "blur_mm": 0, "plain": True}


def simulator(mu=NO_MU, scanner=TOY, activity=TRUTH, **settings):
    return Simulator(
        image_phantom(activity, mu), api.SimulationSettings(**{"counts": 200_000} | settings), scanner=scanner
    )


def binned(scan):
    return bin_prompts(scan, scan.layout, None, Progress()).values


def test_the_rods_have_the_papers_count_levels():
    (scan,) = api.simulate("rods")
    for most, papers in [(31, 1_880_000), (10, 750_000), (1, 110_000)]:
        layout = binned_layout(scan.layout, api.ConvertSettings(max_ring_difference=most))
        assert bin_prompts(scan, layout, None, Progress()).values.sum() == pytest.approx(papers, rel=0.06)
    assert api.info(scan)["duration_s"] == 5
    assert np.array_equal(binned(scan_from_recipe(scan.recipe)), binned(scan))


def test_trues_follow_the_closed_form_and_are_poisson():
    made = simulator(**IDEAL)
    means, exact = made.expectation(Progress()).prompts * 200_000, exact_tubes(made.layout)
    assert np.linalg.norm(means / means.sum() - exact / exact.sum()) / np.linalg.norm(exact / exact.sum()) < 0.08
    first, second = (binned(made.scan(number))[means > 1] - means[means > 1] for number in range(2))
    assert np.mean(first**2 / means[means > 1]) == pytest.approx(1, abs=0.04)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03


def test_a_water_cylinder_attenuates_as_beers_law_says():
    _, y, x = np.indices(TRUTH.values.shape)
    left, back, _ = np.tensordot(TRUTH.grid.affine[:3], [x, y, 0 * x, 1 + 0 * x], 1)
    water = replace(TRUTH, values=np.float32(0.096) * (np.hypot(left, back) < 30))
    with_water, without = (simulator(mu, **IDEAL).expectation(Progress()) for mu in (water, NO_MU))
    plane, offsets = without.layout.plane_of_rings()[4, 4], without.layout.bin_offsets_mm()[[24, 32]]
    survival = (with_water.prompts[plane].sum(0) / without.prompts[plane].sum(0).clip(1e-30))[[24, 32]]
    assert survival[1] / survival[0] == pytest.approx(
        np.exp(-0.0096 * 2 * np.diff(np.sqrt(900 - offsets**2))[0]), rel=0.01
    )


def test_scatter_and_randoms_come_in_the_asked_shares():
    trues = simulator(**IDEAL).expectation(Progress()).prompts
    made = simulator(scatter_fraction=0.3, randoms_fraction=0.2, blur_mm=0, plain=True)
    background = made.expectation(Progress()).prompts - 0.8 * 0.7 * trues
    assert background.min() >= 0.999 * 0.2 / trues.size
    assert background.sum() == pytest.approx(0.2 + 0.8 * 0.3, rel=1e-4)
    found = api.info(made.scan(0))
    assert (found["prompts"], found["delayeds"]) == (pytest.approx(200_000, abs=2000), pytest.approx(40_000, abs=900))


def test_a_large_scanner_is_simulated_at_a_coarser_span_with_empty_gaps(monkeypatch):
    monkeypatch.setattr(expectation, "MOST_BINS", 150_000)
    made = simulator(scanner=replace(TOY, crystal_gap_period=8, ring_gap_period=5))
    assert made.expectation(Progress()).layout.span > made.layout.span == 1
    counts, efficiency = binned(made.scan(0)), geometric_efficiency(made.layout)
    assert np.array_equal(counts.sum(axis=(1, 2)) > 0, efficiency.by_plane > 0)
    assert not counts[:, efficiency.by_chord == 0].any()


@pytest.mark.parametrize("position", ["HFS", "FFP"])
def test_an_image_comes_back_in_place_through_a_file(position, tmp_path):
    affine = TRUTH.grid.affine
    affine[2, 3] = 32 * position.startswith("FF") + 3
    truth = truth_on(type(TRUTH.grid).of(TRUTH.grid.shape_zyx, affine), position)
    path = api.save(simulator(None, activity=truth).scan(0), tmp_path / "a.l.hdr")[0]
    image = api.recon(path, settings=api.ReconSettings(method="lor-osem3d", filter_mm=4))
    assert peak_mm(image) == pytest.approx(peak_mm(truth), abs=0.5)
