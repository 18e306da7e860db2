"""Each correction beside STIR's, on the same inputs."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

from petgui import api
from petgui.compute.workers import Workers
from petgui.formats.scanners import find_scanner
from petgui.model.exam import Exam
from petgui.model.layout import SinogramLayout, segments_for_span
from petgui.model.scanner import Scanner
from petgui.recon.corrections import sparse_ring
from petgui.recon.corrections.single_scatter import SingleScatter
from petgui.recon.fore import FourierRebinning
from petgui.recon.placement import ScannerImage
from tests.benchmarks import stir
from tests.benchmarks.measuring import measure, petgui
from tests.phantoms import scan_of


def values_of(path):
    return api.load(path).bed.prompts.to_array()


def rms_percent(ours, theirs, where):
    return 100 * np.sqrt(np.mean((ours[where] / theirs[where] - 1) ** 2))


def torso_mu(x, y, z):
    """Water with a lung and a bone, all with edges as soft as a CT's at PET resolution."""

    def inside(distance_mm):
        return 1 / (1 + np.exp(np.clip(distance_mm / 3, -30, 30)))

    lung = inside(np.sqrt((x + 70) ** 2 + (y + 10) ** 2 + (z + 20) ** 2) - 55)
    return (
        0.096 * inside(120 * (np.hypot(x / 165, y / 120) - 1))
        - 0.066 * lung
        + 0.05 * inside(np.hypot(x - 10, y - 70) - 20)
    )


def attenuation(folder):
    layout, mu = stir.truev_case().layout, stir.image(168, 109, 4.07283, 2.027, torso_mu)
    api.save(replace(mu, units="1/cm"), folder / "mu.hv")
    api.save(scan_of(layout, np.zeros(layout.shape)), folder / "template.hs")
    measure("calculate_attenuation_coefficients", "--ACF", "acf.hs", "mu.hv", "template.hs", cwd=folder)
    theirs = values_of(folder / "acf.hs")
    api.save(scan_of(layout, np.log(theirs).clip(0)), folder / "body.hs")
    petgui(folder, "corrections body.hs -o body --mu mu.hv --norm none --scatter none --voxel-mm 4.07283")
    # STIR takes an image to end at the middle of its end slices' neighbours, so the planes there are left out.
    is_inner = (abs(layout.plane_slices - 54) < 53)[:, None, None] & (theirs > 1.05)
    return rms_percent(values_of(folder / "body/attenuation.hs"), theirs, is_inner)


def siemens_normalisation(folder):
    header = Path(os.environ["PETGUI_SAMPLES"]) / "siemens_norm/norm.n.hdr"
    layout = SinogramLayout(64, segments_for_span(64, 11, 60), 252, 344, find_scanner("mmr"))
    api.save(scan_of(layout, np.ones(layout.shape)), folder / "ones.hs")
    (folder / "norm.par").write_text(
        "correct_projdata Parameters :=\ninput file := ones.hs\noutput filename := efficiency.hs\n"
        "apply (1) or undo (0) correction := 0\nBin Normalisation type := From ECAT8\nBin Normalisation From ECAT8 :=\n"
        f"normalisation filename := {header}\nEnd Bin Normalisation From ECAT8 :=\nEND :=\n"
    )
    measure("correct_projdata", "norm.par", cwd=folder)
    petgui(folder, f"corrections ones.hs -o mmr --norm {header}")
    factors, theirs = values_of(folder / "mmr/norm.hs"), values_of(folder / "efficiency.hs")
    assert np.array_equal(factors > 0, theirs > 1e-10 * theirs.max()), "the gaps differ"
    return rms_percent(theirs * factors, np.ones_like(theirs), factors > 0)


def randoms(folder):
    layout, rng = SinogramLayout(32, segments_for_span(32, 1, 31), 96, 83, stir.R4), np.random.default_rng(0)
    singles = (
        rng.normal(1, 0.1, (32, 192)) * np.linspace(0.8, 1.2, 32)[:, None] * (1 + 0.2 * np.sin(np.arange(192) / 30.56))
    )
    means, (first, second) = np.zeros(layout.shape), layout.crystal_pairs()
    for (ring1, ring2), plane in np.ndenumerate(layout.plane_of_rings()):
        means[plane] = 0.3 * singles[ring1, first] * singles[ring2, second]
    api.save(scan_of(layout, rng.poisson(means)), folder / "delayeds.hs")
    measure("find_ML_singles_from_delayed", "singles", "delayeds.hs", "10", cwd=folder)
    measure("construct_randoms_from_singles", "randoms", "singles", "delayeds.hs", "10", cwd=folder)
    petgui(folder, "corrections delayeds.hs -o r4 --randoms delayeds.hs")
    return rms_percent(values_of(folder / "r4/randoms.hs"), values_of(folder / "randoms.hs"), means > 0)


def single_scatter(folder):
    scanner = Scanner("unknown", 8, 96, inner_radius_mm=428, ring_pitch_mm=27)
    layout, exam = (
        SinogramLayout(8, segments_for_span(8, 1, 7), 48, 47, scanner),
        Exam("HFS", energy_window_kev=(425, 650), energy_resolution=0.12),
    )

    def activity(x, y, z):
        return 1.0 * (torso_mu(x, y, z) > 0.06) + 5 * (np.hypot(np.hypot(x - 70, y + 30), z - 35) < 40)

    images = {"scatterer.hv": stir.image(81, 15, 5, 13.5, torso_mu), "source.hv": stir.image(81, 15, 5, 13.5, activity)}
    for name, image in images.items():
        api.save(image, folder / name)
    api.save(replace(scan_of(layout, np.zeros(layout.shape)), exam=exam), folder / "sparse.hs")
    (folder / "scatter.par").write_text(
        "Scatter Simulation Parameters :=\nScatter Simulation type := PET Single Scatter Simulation\n"
        "PET Single Scatter Simulation Parameters :=\ntemplate projdata filename := sparse.hs\n"
        "attenuation image filename := scatterer.hv\nactivity image filename := source.hv\n"
        "output filename prefix := scatter\nattenuation threshold := 0.01\nrandomly_place_scatter_points := 0\n"
        "zoom XY for attenuation image for scatter points := 0.34\n"
        "zoom Z for attenuation image for scatter points := 1\n"
        "End PET Single Scatter Simulation Parameters :=\nEnd Scatter Simulation Parameters :=\n"
    )
    measure("simulate_scatter", "scatter.par", cwd=folder)
    mu, source = (ScannerImage.of(image, scanner, "HFS") for image in images.values())
    with Workers(api.Progress()) as workers:
        table = SingleScatter(replace(mu, values=mu.values / 10), scanner, exam, 300, workers).table(source, workers)
    ours, theirs = sparse_ring.interpolated(table, layout)(slice(None)), values_of(folder / "scatter.hs")
    return rms_percent(ours * (theirs.sum() / ours.sum()), theirs, theirs > 0.1 * theirs.max())


def fore(folder):
    """The correlation of the two results."""

    def spheres(x, y, z):
        places = [(150, 30, 20), (-90, -120, -40), (10, 60, 55), (-140, 70, 0)]
        return 0.05 * (np.hypot(x / 190, y / 160) < 1) * (abs(z) < 90) + sum(
            np.exp(-((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) / 72) * 5 for a, b, c in places
        )

    layout = replace(stir.truev_case().layout, bins=151, arc_corrected=True, arc_bin_mm=4.07283)
    api.save(stir.image(168, 109, 4.07283, 2.027, spheres), folder / "spheres.hv")
    api.save(scan_of(layout, np.zeros(layout.shape)), folder / "even.hs")
    measure("forward_project", "oblique", "spheres.hv", "even.hs", cwd=folder)
    (folder / "fore.par").write_text(
        "Rebin projdata Parameters :=\nrebinning type := FORE\nFORE Parameters :=\ninput file := oblique.hs\n"
        "output filename prefix := rebinned\nSmallest angular frequency := 2\nSmallest transaxial frequency := 2\n"
        "Index for consistency := 2\nDelta max for small omega := 2\nmaximum absolute segment number to process := 3\n"
        "FORE debug level := 0\nEnd FORE Parameters :=\nEND :=\n"
    )
    measure("rebin_projdata", "fore.par", cwd=folder)
    with Workers(api.Progress()) as workers:
        rebin = FourierRebinning(layout, np.ones(layout.planes, np.float32), 300)
        ours = rebin(values_of(folder / "oblique.hs").transpose(1, 0, 2), workers).transpose(1, 0, 2)
    theirs = values_of(folder / "rebinned.hs")  # it has more views: the next power of two
    views = np.arange(theirs.shape[1]) * layout.views / theirs.shape[1]
    return np.corrcoef(make_interp_spline(range(layout.views), ours, 1, axis=1)(views).ravel(), theirs.ravel())[0, 1]


def run(folder, report):
    stir.configure()
    report.table("Corrections beside STIR's", "Correction", "On", "Apart", "Limit")
    for title, case, compare, most in [
        ("Attenuation factors", "TrueV, lines through a torso", attenuation, 1),
        (
            "Siemens normalisation",
            "A real mMR file, span 11",
            siemens_normalisation if os.environ.get("PETGUI_SAMPLES") else None,
            1,
        ),
        ("Smoothed randoms", "R4, 0.3 delayeds to a bin", randoms, 2),
        ("Single scatter, after one scale factor", "A torso, bins above a tenth of the peak", single_scatter, 10),
    ]:
        if compare:
            percent = compare(folder)
            report.row(title, case, report.check(title, percent < most, f"{percent:.2f}% rms"), f"{most}%")
    correlation = fore(folder)
    found = report.check("FORE", correlation >= 0.99, f"correlation {correlation:.4f}")
    report.row("Fourier rebinning", "TrueV, small spheres off the axis", found, "0.99")
