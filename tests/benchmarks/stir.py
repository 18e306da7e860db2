"""Inputs that STIR projects, and STIR's own reconstructions of them, with its defaults and all cores."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from petgui import api
from petgui.model.exam import Exam
from petgui.model.layout import SinogramLayout, segments_for_span
from petgui.model.scanner import Scanner
from petgui.model.volume import Grid
from tests.benchmarks.measuring import measure
from tests.phantoms import scan_of

R4 = Scanner("unknown", 32, 192, inner_radius_mm=74, ring_pitch_mm=2.423)
TRUEV = Scanner("unknown", 55, 672, inner_radius_mm=421, ring_pitch_mm=4.054, interaction_depth_mm=7)


def configure():
    prefix = Path(shutil.which("OSMAPOSL")).resolve().parents[1]
    for folder in prefix.glob("share/STIR-*/config"):
        os.environ.setdefault("STIR_CONFIG_DIR", str(folder))


def image(across, slices, pixel_mm, slice_mm, paint):
    z, y, x = np.ogrid[:slices, :across, :across]
    values = paint((x - across // 2) * pixel_mm, (y - across // 2) * pixel_mm, (z - slices // 2) * slice_mm)
    affine = np.diag([pixel_mm, pixel_mm, -slice_mm, 1])
    affine[:2, 3] = -(across // 2) * pixel_mm
    return api.Volume(values.astype(np.float32), Grid.of(values.shape, affine), exam=Exam("HFS"))


def _rods(x, y, z):
    """The rods, and a small sphere beyond them that shows any mirroring."""
    disc = 1.0 * (np.hypot(x, y) <= 40)
    for ratio, angle in zip((10, 15, 20), np.radians([80, 200, 320]), strict=True):
        disc = np.where(np.hypot(x - 22 * np.cos(angle), y - 22 * np.sin(angle)) <= 10, ratio, disc)
    return disc * (abs(z) <= 10) + 30 * ((x + 12) ** 2 + (y - 20) ** 2 + (z - 20) ** 2 <= 16)


def _torso(x, y, z):
    return (np.hypot(x / 159, y / 117) <= 1) + 3.0 * ((x - 60) ** 2 + (y + 30) ** 2 + (z - 35) ** 2 <= 625)


@dataclass(frozen=True)
class Case:
    name: str
    layout: SinogramLayout
    truth: api.Volume
    counts: float
    sphere_mm: tuple
    sphere_radius_mm: float

    def write(self, folder):
        """Leaves NAME.hs and NAME-truth.hv, and returns the expected counts."""
        api.save(self.truth, folder / f"{self.name}-truth.hv", overwrite=True)
        api.save(scan_of(self.layout, np.zeros(self.layout.shape)), folder / "template.hs", overwrite=True)
        measure("forward_project", "projected", f"{self.name}-truth.hv", "template.hs", cwd=folder)
        means = api.load(folder / "projected.hs").bed.prompts.to_array().clip(0)
        means *= self.counts / means.sum(dtype=float)
        self.write_scan(folder / f"{self.name}.hs", means, seed=1)
        return means

    def write_scan(self, path, means, seed, offset=0):
        api.save(scan_of(self.layout, np.random.default_rng(seed).poisson(means) + offset), path, overwrite=True)

    def osem(self, folder, iterations, subsets):
        """STIR's time and image."""
        api.save(replace(self.truth, values=np.ones_like(self.truth.values)), folder / "start.hv", overwrite=True)
        objective, updates = "PoissonLogLikelihoodWithLinearModelForMeanAndProjData", iterations * subsets
        (folder / "osem.par").write_text(
            f"OSMAPOSLParameters :=\nobjective function type := {objective}\n{objective} Parameters :=\n"
            f"input file := {self.name}.hs\nuse_subset_sensitivities := 1\nEnd {objective} Parameters :=\n"
            f"initial estimate := start.hv\noutput filename prefix := stir\nnumber of subsets := {subsets}\n"
            f"number of subiterations := {updates}\nsave estimates at subiteration intervals := {updates}\nEnd :=\n"
        )
        return measure("OSMAPOSL", "osem.par", cwd=folder).seconds, api.load(folder / f"stir_{updates}.hv")

    def fbp3d(self, folder):
        """STIR's time, the best of three, and its image."""
        (folder / "fbp.par").write_text(
            f"fbp3drpparameters :=\ninput file := {self.name}.hs\noutput filename prefix := stir\n"
            f"xy output image size (in pixels) := {self.truth.values.shape[2]}\nzoom := 1\nEnd :=\n"
        )
        return min(measure("FBP3DRP", "fbp.par", cwd=folder).seconds for _ in range(3)), api.load(folder / "stir.hv")


def r4_case(max_ring_difference, counts):
    layout = SinogramLayout(32, segments_for_span(32, 1, max_ring_difference), 96, 84, R4)
    return Case(f"r4-{max_ring_difference}", layout, image(87, 63, 1.2115, 1.2115, _rods), counts, (-12, 20, -57.56), 4)


def truev_case():
    layout = SinogramLayout(55, segments_for_span(55, 11, 38), 168, 336, TRUEV)
    return Case("truev", layout, image(168, 109, 4.07283, 2.027, _torso), 3e7, (60, -30, -144.46), 25)
