"""Random numbers that depend on what they are for, and never on threads, order or a resume."""

import numpy as np

# Resampling methods have the purposes below these.
SIMULATION, TWINS, SPLITTING, DELAYEDS, EVENT_TIMES, CRYSTALS, PHOTONS = range(100, 107)
PHANTOM, LESIONS, LESION_COUNTS, ENSEMBLE, CASES, READING, THINNING = range(107, 114)


def generator(seed: int, purpose: int, replicate: int, bed: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, replicate, bed)))
