"""Watson's single-scatter simulation, in the units of a line integral of the activity.

For detectors A and B, over scatter points S, where a prime means at the scattered energy:

    R_AB^2 / (cos_A cos_B)  sum dV  (cos_AS / R_AS^2) (cos_BS / R_BS^2) (mu_S / sigma) (dsigma / dOmega) acceptance'
        x [ exp(-mu_SA - mu_SB') activity_SA + exp(-mu_SB - mu_SA') activity_SB ]
"""

import math

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.compute.workers import Workers, even_parts
from petgui.model.exam import Exam
from petgui.model.scanner import Scanner
from petgui.recon.corrections import compton, sparse_ring
from petgui.recon.corrections.sparse_ring import AROUND
from petgui.recon.placement import ScannerImage

POINTS = 2400
LEAST_MU_PER_MM = 0.001
_COSINES = 1024
# The chance and the angle of a second scattering, over those that the mean path and a first one would give.
# Both were set by Monte Carlo runs of cylinders from 5 to 40 cm.
_SECOND_CHANCE, _SECOND_TURN = 1.2, 0.7
# Steps of the additive sequence that fills a cube most evenly: powers of the root of x^4 = x + 1.
_SEQUENCE_STEPS = 1.2207440846057596 ** -np.arange(1, 4)


def _lattice(image: ScannerImage) -> NDArray[np.float64]:
    """(x y z, first and step)"""
    return np.array([[axis.first_mm, axis.step_mm] for axis in image.axes[::-1]])


def _scatter_points(mu_per_mm: ScannerImage) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Places by (point, x y z), and mu times the volume that each stands for."""
    inside, lattice = np.argwhere(mu_per_mm.values > LEAST_MU_PER_MM), _lattice(mu_per_mm)
    if not len(inside):
        return np.empty((0, 3)), np.empty(0)
    low, size = inside.min(axis=0), np.ptp(inside, axis=0) + 1
    tries = min(round(POINTS * size.prod() / len(inside)), 100 * POINTS)
    places = low + size * ((0.5 + np.arange(tries)[:, None] * _SEQUENCE_STEPS) % 1)
    mu = mu_per_mm.values[tuple(places.astype(int).T)]
    places_mm = lattice[:, 0] + (places[mu > LEAST_MU_PER_MM, ::-1] - 0.5) * lattice[:, 1]
    return places_mm, mu[mu > LEAST_MU_PER_MM] * (size.prod() * lattice[:, 1].prod() / tries)


class SingleScatter:
    """Holds what does not depend on the activity."""

    def __init__(
        self, mu_per_mm: ScannerImage, scanner: Scanner, exam: Exam, radius_mm: float, workers: Workers
    ) -> None:
        """Only lines within `radius_mm` of the axis are simulated."""
        self._detectors_mm = sparse_ring.positions_mm(scanner).reshape(-1, 3)
        self._points_mm, weights = _scatter_points(mu_per_mm)
        normals = self._detectors_mm * [1, 1, 0] / scanner.radius_mm
        rays_mm = self._detectors_mm - self._points_mm[:, None]
        lengths_mm = np.linalg.norm(rays_mm, axis=2).clip(0.1 * scanner.radius_mm)
        self._directions = np.ascontiguousarray((rays_mm / np.linalg.norm(rays_mm, axis=2)[..., None]).mT, np.float32)
        self._paths = self._integrals(mu_per_mm, workers)
        solid_angles = np.einsum("pdc,dc->pd", rays_mm, normals).clip(0) / lengths_mm**3
        self._reach = (solid_angles * np.exp(-self._paths) * np.sqrt(weights)[:, None]).astype(np.float32)
        cosines = (np.arange(_COSINES + 1) + 0.5).clip(max=_COSINES) * (2 / _COSINES) - 1
        energies_kev, whole = compton.KEV / (2 - cosines), compton.cross_section(np.array(compton.KEV))
        chances = compton.differential_cross_section(cosines) / whole * compton.acceptance(energies_kev, exam, scanner)
        self._by_cosine = np.array([chances, compton.cross_section(energies_kev) / whole - 1], np.float32)
        accepted = chances[:-1] * 4 * np.pi / _COSINES
        # One photon of a scattered pair scatters again, and is still accepted, in proportion to its path.
        mean_path = float(np.average(self._paths, weights=self._reach + 1e-30)) if len(weights) else 0
        self._multiples = _SECOND_CHANCE * accepted.sum() * mean_path
        self._turn_sd = math.sqrt(np.average(np.arccos(cosines[:-1]) ** 2, weights=accepted) / 2) * _SECOND_TURN
        self._least_apart = max(math.floor(AROUND * math.acos(min(radius_mm / scanner.radius_mm, 1)) / math.pi) - 2, 1)
        lines_mm = self._detectors_mm - self._detectors_mm[:, None]
        facing = np.einsum("abc,bc->ab", lines_mm, normals) ** 2
        self._per_line = ((lines_mm**2).sum(axis=2) ** 2 / np.where(facing > 1, facing, np.inf)).astype(np.float32)

    def _integrals(self, image: ScannerImage, workers: Workers) -> NDArray[np.float32]:
        """By (point, detector)."""
        sums, values = np.empty((len(self._points_mm), len(self._detectors_mm)), np.float32), image.values.copy()
        workers.map(
            lambda part: _integrate(values, _lattice(image), self._points_mm[part], self._detectors_mm, sums[part]),
            even_parts(len(sums), 16),
        )
        return sums

    def table(self, activity: ScannerImage, workers: Workers) -> NDArray[np.float32]:
        """As `sparse_ring.interpolated` takes it."""
        emitted, sums = self._integrals(activity, workers), np.zeros_like(self._per_line)
        rings, arrays = len(sums) // AROUND, (self._directions, self._reach, self._paths, emitted, self._by_cosine)

        def add(around: int) -> None:
            first, stop = around + self._least_apart, min(around + AROUND - self._least_apart + 1, AROUND)
            _add_scatter(*arrays, around * rings, (around + 1) * rings, first * rings, stop * rings, sums)

        workers.map(add, range(AROUND - self._least_apart))
        return np.asarray((sums + sums.T) * self._per_line).reshape(AROUND, rings, AROUND, rings)

    def with_multiples(self, table: NDArray[np.float32]) -> NDArray[np.float32]:
        """Adds a copy in which one detector is missed by a further scattering. A tail fit would take its wider
        tails for too much single scatter."""
        apart = (np.arange(AROUND)[:, None] - np.arange(AROUND) + AROUND // 2) % AROUND - AROUND // 2
        spread = np.exp(-((2 * np.pi * apart / AROUND / self._turn_sd) ** 2) / 2)
        turned = np.tensordot((spread / spread.sum(axis=1)).astype(np.float32), table, 1)
        return np.asarray(table + np.float32(self._multiples / 2) * (turned + turned.transpose(2, 3, 0, 1)))


@kernel
def _integrate(
    values: NDArray[np.float32],
    lattice: NDArray[np.float64],
    points_mm: NDArray[np.float64],
    detectors_mm: NDArray[np.float64],
    sums: NDArray[np.float32],
) -> None:
    """In even steps of about a voxel, to where the ray leaves the image."""
    sizes, start, ray = np.array(values.shape[::-1]), np.empty(3), np.empty(3)
    for point in range(len(points_mm)):
        for detector in range(len(detectors_mm)):
            share, squared_mm = 1.0, 0.0
            for axis in range(3):
                ray_mm = detectors_mm[detector, axis] - points_mm[point, axis]
                start[axis] = (points_mm[point, axis] - lattice[axis, 0]) / lattice[axis, 1] + 0.5
                ray[axis], squared_mm = ray_mm / lattice[axis, 1] + 1e-12, squared_mm + ray_mm**2
                share = min(share, ((sizes[axis] if ray[axis] > 0 else 0) - start[axis]) / ray[axis])
            steps = int(share * math.sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2)) + 1
            dx, dy, dz, total = ray[0] * share / steps, ray[1] * share / steps, ray[2] * share / steps, 0.0
            x, y, z = start[0] + dx / 2, start[1] + dy / 2, start[2] + dz / 2
            for _ in range(steps):
                total += values[np.uint32(z), np.uint32(y), np.uint32(x)]
                x, y, z = x + dx, y + dy, z + dz
            sums[point, detector] = total * math.sqrt(squared_mm) * share / steps


@kernel
def _fading(x: np.float32) -> np.float32:
    """exp(-x), to 1% up to x = 1.3, in a form that the compiler can put in vectors."""
    root: np.float32 = np.float32(1) + x * (np.float32(0.5) + x * (np.float32(0.125) + x * np.float32(0.0235)))
    return np.float32(1) / (root * root)


@kernel
def _add_scatter(
    directions: NDArray[np.float32],
    reach: NDArray[np.float32],
    paths: NDArray[np.float32],
    emitted: NDArray[np.float32],
    by_cosine: NDArray[np.float32],
    first_a: int,
    stop_a: int,
    first_b: int,
    stop_b: int,
    sums: NDArray[np.float32],
) -> None:
    half, others = np.float32(by_cosine.shape[1] // 2), slice(first_b, stop_b)
    chances, hardenings, indices = by_cosine[0], by_cosine[1], np.empty(stop_b - first_b, np.uint32)
    chance, harder = np.empty(len(indices), np.float32), np.empty(len(indices), np.float32)
    for point in range(len(reach)):
        x, y, z = directions[point, 0][others], directions[point, 1][others], directions[point, 2][others]
        reach_b, path_b, emitted_b = reach[point][others], paths[point][others], emitted[point][others]
        for a in range(first_a, stop_a):
            x_a, y_a, z_a, row = (
                directions[point, 0, a],
                directions[point, 1, a],
                directions[point, 2, a],
                sums[a][others],
            )
            reach_a, path_a, emitted_a = reach[point, a], paths[point, a], emitted[point, a]
            for b in range(len(row)):
                indices[b] = np.int32(max(half - half * (x_a * x[b] + y_a * y[b] + z_a * z[b]), np.float32(0)))
            for b in range(len(row)):
                chance[b], harder[b] = chances[indices[b]], hardenings[indices[b]]
            for b in range(len(row)):
                both = emitted_a * _fading(harder[b] * path_b[b]) + emitted_b[b] * _fading(harder[b] * path_a)
                row[b] += reach_a * reach_b[b] * chance[b] * both
