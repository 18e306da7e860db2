"""Scatter by Monte Carlo. Photons are followed through any number of Compton scatterings.

It shares nothing with the single-scatter estimate but the cross-section and the detectors that both are tallied on.
"""

import math

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.compute.workers import Workers
from petgui.model.exam import Exam
from petgui.model.randomness import PHOTONS, generator
from petgui.model.scanner import Scanner
from petgui.recon.corrections import compton, sparse_ring
from petgui.recon.corrections.sparse_ring import AROUND
from petgui.recon.field import Axis
from petgui.recon.placement import ScannerImage

_VOXELS_ACROSS, _PARTS = 128, 32
_FLAT_SHARE = 0.8  # of the pairs are sent in directions that can reach the detectors unscattered
_LEAST_ACCEPTANCE = 1e-3


def _voxels(mu_per_mm: ScannerImage, scanner: Scanner) -> tuple[Axis, Axis, Axis]:
    """The mu-map's extent, as far as it lies in the bore and near the detectors."""
    step_mm, half_mm = 2 * scanner.inner_radius_mm / _VOXELS_ACROSS, scanner.inner_radius_mm
    limits_mm = [(-half_mm / 2, 2 * scanner.axial_centre_mm + half_mm / 2), (-half_mm, half_mm), (-half_mm, half_mm)]
    axes = []
    for axis, limits in zip(mu_per_mm.axes, limits_mm, strict=True):
        low, high = np.clip(axis.first_mm + axis.step_mm * np.array([-0.5, axis.count - 0.5]), *limits).tolist()
        count = max(math.ceil((high - low) / step_mm), 1)
        axes.append(Axis(low + (high - low) / count / 2, max(high - low, 1e-3) / count, count))
    return axes[0], axes[1], axes[2]


def scatter_table(
    activity: ScannerImage,
    mu_per_mm: ScannerImage,
    scanner: Scanner,
    exam: Exam,
    decays: int,
    workers: Workers,
    most_scatterings: int = 100,
) -> NDArray[np.float32]:
    """As `sparse_ring.interpolated` takes it, in the units of a line integral of the activity."""
    axes = _voxels(mu_per_mm, scanner)
    sources, mu = activity.onto(axes).values.clip(0), np.ascontiguousarray(mu_per_mm.onto(axes).values)
    lattice = np.array([[axis.first_mm - axis.step_mm / 2, axis.step_mm] for axis in axes[::-1]])
    rings_mm, total = sparse_ring.rings_mm(scanner), float(sources.sum(dtype=np.float64))
    shape = AROUND, len(rings_mm), AROUND, len(rings_mm)
    if not (total and mu.any()):
        return np.zeros(shape, np.float32)
    voxels, energies_kev = np.argwhere(sources), np.arange(compton.KEV + 1).clip(1)
    shares = sources[tuple(voxels.T)].astype(np.float64) * (decays / total)
    sections = compton.cross_section(energies_kev)
    by_energy = np.array([sections / sections[-1], compton.acceptance(energies_kev, exam, scanner)])
    band = np.array([scanner.radius_mm, rings_mm[0], rings_mm[-1]])

    def tally(part: int) -> NDArray[np.float32]:
        sums, which = np.zeros(shape, np.float32), slice(part, None, _PARTS)
        own = voxels[which].copy(), shares[which].copy()
        _follow_pairs(*own, mu, lattice, by_energy, band, most_scatterings, generator(0, PHOTONS, part), sums)
        return sums

    sums = np.sum(workers.map(tally, range(_PARTS)), axis=0)
    # Between areas dA and dB of the cylinder, a line integral of 1 gives dA dB / (8 pi R^2) pairs.
    areas = np.gradient(rings_mm) * np.r_[0.5, np.ones(len(rings_mm) - 2), 0.5] * 2 * np.pi * scanner.radius_mm / AROUND
    per_pair = 8 * np.pi * scanner.radius_mm**2 * total * lattice[:, 1].prod() / decays
    return _smoothed(per_pair * (sums + sums.transpose(2, 3, 0, 1)), np.outer(areas, areas))


def _smoothed(sums: NDArray[np.float32], areas: NDArray[np.float64]) -> NDArray[np.float32]:
    """Per area. Scatter changes slowly with the view and the ring difference, so its noise is averaged along them."""
    turns = np.arange(-6, 7)
    weights = np.exp(-((turns / 2.5) ** 2) / 2)
    sums = np.average([np.roll(sums, turn, (0, 2)) for turn in turns], axis=0, weights=weights)
    first, second = np.indices(areas.shape).reshape(2, -1)
    middles, differences = (each[:, None] - each for each in (first + second, first - second))
    near = np.exp(-((middles / 1.2) ** 2 + (differences / 3) ** 2) / 2)
    smooth = sums.transpose(0, 2, 1, 3).reshape(AROUND, AROUND, -1) @ near / (areas.ravel() @ near)
    return np.asarray(smooth.reshape(AROUND, AROUND, *areas.shape).transpose(0, 2, 1, 3), np.float32)


@kernel
def _turned(u: float, v: float, w: float, cosine: float, rng: np.random.Generator) -> tuple[float, float, float]:
    """By the angle of this cosine, to any side."""
    sine, side, flat = math.sqrt(1 - cosine**2), 2 * math.pi * rng.random(), math.sqrt(max(1 - w * w, 1e-12))
    a, b = sine * math.cos(side) / flat, sine * math.sin(side) / flat
    return u * cosine + a * u * w - b * v, v * cosine + a * v * w + b * u, w * cosine - a * flat * flat


@kernel
def _follow_pairs(
    voxels: NDArray[np.int64],
    shares: NDArray[np.float64],
    mu: NDArray[np.float32],
    lattice: NDArray[np.float64],
    by_energy: NDArray[np.float64],
    band: NDArray[np.float64],
    most_scatterings: int,
    rng: np.random.Generator,
    sums: NDArray[np.float32],
) -> None:
    """Woodcock's tracking: steps are drawn for the densest voxel, and most collisions elsewhere are not real."""
    radius, low, high = band[0], band[1], band[2]
    flat, most_mu, rings = 0.8 * (high - low) / math.hypot(radius, high - low), mu.max(), sums.shape[1]
    owed, hits, per_mm = rng.random(), np.empty((2, 2)), 1 / lattice[:, 1]
    for number in range(len(shares)):
        owed += shares[number]
        while owed >= 1:
            owed -= 1
            x0 = lattice[0, 0] + lattice[0, 1] * (voxels[number, 2] + rng.random())
            y0 = lattice[1, 0] + lattice[1, 1] * (voxels[number, 1] + rng.random())
            z0 = lattice[2, 0] + lattice[2, 1] * (voxels[number, 0] + rng.random())
            pick, angle = rng.random(), 2 * math.pi * rng.random()
            weight = flat / _FLAT_SHARE if pick < _FLAT_SHARE else (1 - flat) / (1 - _FLAT_SHARE)
            w0 = pick * weight if pick < _FLAT_SHARE else 1 - (1 - pick) * weight
            u0, v0 = math.sqrt(1 - w0 * w0) * math.cos(angle), math.sqrt(1 - w0 * w0) * math.sin(angle)
            sign, scatterings = 1.0 if 2 * z0 > low + high else -1.0, 0  # first the one that is likelier to be lost
            for photon in range(2):
                x, y, z, u, v, w, kev = x0, y0, z0, sign * u0, sign * v0, sign * w0, compton.KEV
                sign, free_mm = -sign, 1 / most_mu
                while weight:
                    step = rng.standard_exponential() * free_mm
                    i = (x + step * u - lattice[0, 0]) * per_mm[0]
                    j = (y + step * v - lattice[1, 0]) * per_mm[1]
                    k = (z + step * w - lattice[2, 0]) * per_mm[2]
                    if not (0 <= i < mu.shape[2] and 0 <= j < mu.shape[1] and 0 <= k < mu.shape[0]):
                        break
                    x, y, z = x + step * u, y + step * v, z + step * w
                    if rng.random() * most_mu < mu[int(k), int(j), int(i)]:
                        while True:  # Klein and Nishina, by rejection
                            cosine = 2 * rng.random() - 1
                            kept = 1 / (1 + kev / compton.KEV * (1 - cosine))
                            if 2 * rng.random() < kept * (kept * kept + 1 - kept * (1 - cosine * cosine)):
                                break
                        kev, scatterings = kev * kept, scatterings + 1
                        if by_energy[1, int(kev + 0.5)] < _LEAST_ACCEPTANCE or scatterings > most_scatterings:
                            weight = 0.0
                        else:
                            (u, v, w), free_mm = (
                                _turned(u, v, w, cosine, rng),
                                1 / (most_mu * by_energy[0, int(kev + 0.5)]),
                            )
                across, outward = u * u + v * v + 1e-12, x * u + y * v
                step = (math.sqrt(max(outward**2 + across * (radius**2 - x * x - y * y), 0)) - outward) / across
                if not (weight and low <= z + step * w < high):
                    weight = 0.0
                    break
                weight *= by_energy[1, int(kev + 0.5)]
                hits[photon, 0] = math.atan2(x + step * u, -y - step * v) / (2 * math.pi) * AROUND + AROUND
                hits[photon, 1] = (z + step * w - low) / (high - low) * (rings - 1)
            for corner in range(16 if weight and scatterings else 0):
                a, b = int(hits[0, 0]) + (corner & 1), int(hits[0, 1]) + (corner >> 1 & 1)
                c, d = int(hits[1, 0]) + (corner >> 2 & 1), int(hits[1, 1]) + (corner >> 3)
                share = (1 - abs(a - hits[0, 0])) * (1 - abs(b - hits[0, 1]))
                sums[a % AROUND, b, c % AROUND, d] += (
                    weight * share * (1 - abs(c - hits[1, 0])) * (1 - abs(d - hits[1, 1]))
                )
