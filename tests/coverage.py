"""How often 95% intervals hold the mean of repeated scans, by bootstrap and from frames.

The scanner is one that 2,000 trials can afford: 2-D, with 13 planes of 4 mm. Its data come from the simulator.
"""

from dataclasses import replace

import numpy as np

from petgui import api
from petgui.analysis.measurable import Measurable, Noise, of_frames
from petgui.analysis.measuring import measure
from petgui.analysis.response import Change
from petgui.model.exam import Exam
from petgui.model.scanner import Protocol, Scanner
from petgui.recon.binning import rebin_term
from petgui.recon.corrections.terms import stored
from petgui.resampling.poisson import ExpectedCounts, PoissonSampler
from petgui.simulation.acquisition import Simulator
from petgui.simulation.lesions import lesion_image
from petgui.simulation.phantoms import image_phantom
from petgui.simulation.shapes import axes_mm, centred_grid
from petgui.study.reconstruction import Preparation

DIAMETERS_MM, COUNTS = (10, 13, 17, 22, 28, 37), (500_000, 4_000_000)
QUANTITIES, ROUTES = ("mean", "peak", "max"), ("bootstrap", "frames")
REPLICATES, FRAMES = 42, 5  # with the estimate, they fill three vectors of 16
SCANNER = Scanner(
    "small", 7, 128, 165, ring_pitch_mm=8, interaction_depth_mm=5, usual=Protocol(bins=51, voxel_mm=4, matrix=48)
)
CENTRES_MM = [(52 * np.cos(n * np.pi / 3), 52 * np.sin(n * np.pi / 3), 0) for n in range(6)]


def _phantom():
    """Spheres at 4:1 in a cylinder of 180 mm."""
    grid = centred_grid((92, 92, 40), 2)
    x, y, _ = axes_mm(grid)
    spheres = [api.Lesion(centre_mm=at, diameter_mm=mm) for at, mm in zip(CENTRES_MM, DIAMETERS_MM, strict=True)]
    values = (np.hypot(x, y[:, None]) < 90) + lesion_image(spheres, [3] * 6, grid)
    return image_phantom(api.Volume(values, grid, exam=Exam("HFS")), None)


def trials(counts, how_many, workers, percent=None, sizes=range(6)):
    """By route, trial and size: each one's values. The seeds are the trials' numbers."""
    plain = {"plain": True, "scatter_fraction": 0, "randoms_fraction": 0}
    simulator = Simulator(_phantom(), api.SimulationSettings(counts=counts, **plain), scanner=SCANNER)
    settings = api.ReconSettings(iterations=3, subsets=8, filter_mm=5, scatter="none", randoms="none")
    preparation = Preparation(simulator.scan(0), settings, None, api.CorrectionInputs(simulator.mu), workers)
    bed, expected = preparation.bed(0, workers), simulator.expectation(workers.progress)
    means = rebin_term(stored(expected.prompts), expected.layout, bed.plan.layout, workers) * np.float32(counts)
    whole, part = (ExpectedCounts(bed.plan.layout, means / np.float32(n)) for n in (1, FRAMES))
    reconstructor, sampler, grid = bed.build(workers), PoissonSampler(1), bed.plan.grid
    targets = [api.Target.sphere("", CENTRES_MM[n], DIAMETERS_MM[n] + 8 * bool(percent), percent) for n in sizes]

    def trial(number):
        rng = np.random.default_rng([counts, number])
        scan = whole.draw(rng)
        drawn = [scan, *(replace(scan, values=sampler.draw(scan.values, rng)[0]) for _ in range(REPLICATES))]
        drawn += [part.draw(rng) for _ in range(FRAMES)]
        stack = reconstructor.reconstruct_block(drawn.__getitem__, range(len(drawn)), workers.serial())
        noise = Noise("replicates", REPLICATES, lambda box: stack[box][..., 1:-FRAMES], "")
        frames = of_frames([api.Volume(stack[..., n].copy(), grid) for n in range(-FRAMES, 0)])
        return [
            [measure(exam, each).values for each in targets]
            for exam in (Measurable(api.Volume(stack[..., 0], grid), noise), frames)
        ]

    return dict(zip(ROUTES, zip(*workers.map(trial, range(how_many)), strict=True), strict=True))


def figures(found, size, quantity):
    """The share that is covered, that of pairs in which the test fires, and that which has no interval."""
    values = [trial[size][quantity] for trial in found]
    truth, halves = np.mean([each.value for each in values]), [each.half_width for each in values]
    covered = [abs(each.value - truth) <= half for each, half in zip(values, halves, strict=True) if half is not None]
    changes = [
        change
        for change in map(Change.between, values[::2], values[1::2], strict=True)
        if change.noise_percent is not None
    ]
    return (
        np.mean(covered),
        np.mean([abs(each.percent) > each.noise_percent for each in changes]),
        1 - len(covered) / len(values),
    )
