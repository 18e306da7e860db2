"""The simulated detectors. They are not those that reconstruction models, which would flatter it."""

import numpy as np
from numpy.typing import NDArray

from petgui.model.layout import SinogramLayout
from petgui.model.randomness import CRYSTALS, generator
from petgui.model.scanner import Scanner
from petgui.recon.psf import CRYSTAL_MU_PER_MM, NON_COLLINEARITY, crystal_length_mm

_DEPTHS = 24


def usual_blur_mm(scanner: Scanner) -> float:
    """FWHM from crystal size and decoding, from non-collinearity, and from the range of F-18's positrons."""
    return float(np.linalg.norm([0.6 * 2 * scanner.central_bin_mm, NON_COLLINEARITY * 2 * scanner.radius_mm, 0.5]))


def crystal_efficiencies(scanner: Scanner, spread: float) -> NDArray[np.float32]:
    """By (ring, crystal). They belong to the scanner, so no seed changes them."""
    scores = generator(0, CRYSTALS, 0).standard_normal((scanner.rings, scanner.crystals_per_ring), np.float32)
    return np.asarray(1 + np.float32(spread) * scores.clip(-3, 3))


def penetration(layout: SinogramLayout) -> NDArray[np.float32]:
    """(line, bin): each photon travels some way into the ring, and is put down to the angle at which it stops."""
    scanner, offsets_mm = layout.geometry, layout.bin_offsets_mm()[:, None]
    enters, leaves = (
        np.sqrt(((scanner.inner_radius_mm + mm) ** 2 - offsets_mm**2).clip(0)) for mm in (0, crystal_length_mm(scanner))
    )
    stopped = (np.arange(_DEPTHS) + 0.5) / _DEPTHS * np.expm1(-CRYSTAL_MU_PER_MM * (leaves - enters))
    angles = np.arctan2(offsets_mm, enters - np.log1p(stopped) / CRYSTAL_MU_PER_MM)
    bins = (angles[:, :, None] + angles[:, None]) / 2 * scanner.crystals_per_ring / np.pi + layout.bins // 2
    shares = np.array([(1 - abs(row.reshape(-1, 1) - np.arange(layout.bins))).clip(0).sum(axis=0) for row in bins])
    shares = shares * np.gradient(offsets_mm, axis=0) + 1e-9 * np.eye(layout.bins)
    return np.asarray(shares / shares.sum(axis=0), np.float32)
