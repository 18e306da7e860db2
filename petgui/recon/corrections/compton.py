"""Compton scattering of 511 keV photons, and which energies the detectors accept."""

import math

import numpy as np
from numpy.typing import NDArray

from petgui.model.exam import Exam
from petgui.model.scanner import Scanner
from petgui.recon.finishing import SD_PER_FWHM

KEV = 511.0


def cross_section(energies_kev: NDArray[np.float64]) -> NDArray[np.float64]:
    """Klein and Nishina's total, in classical electron radii squared."""
    k = energies_kev / KEV
    log, wide = np.log1p(2 * k), 1 + 2 * k
    return np.asarray(
        2 * np.pi * ((1 + k) / k**2 * (2 * (1 + k) / wide - log / k) + log / (2 * k) - (1 + 3 * k) / wide**2)
    )


def differential_cross_section(cosines: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each steradian, at 511 keV and in the same unit."""
    kept = 1 / (2 - cosines)
    return np.asarray(kept**2 * (kept + 1 / kept - 1 + cosines**2) / 2)


def acceptance(energies_kev: NDArray[np.float64], exam: Exam, scanner: Scanner) -> NDArray[np.float64]:
    """Over that of 511 keV. The energy resolution goes with the root of the energy."""
    window_kev, energies_kev = exam.energy_window_kev or scanner.usual.energy_window_kev, np.append(energies_kev, KEV)
    sds_kev = (exam.energy_resolution or scanner.usual.energy_resolution) * SD_PER_FWHM * np.sqrt(KEV * energies_kev)
    low, high = (np.vectorize(math.erf)((limit - energies_kev) / sds_kev / math.sqrt(2)) for limit in window_kev)
    return np.asarray((high - low)[:-1] / max((high - low)[-1], 1e-6))
