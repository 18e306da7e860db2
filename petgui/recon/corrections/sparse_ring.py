"""A few detectors spread over the scanner. Scatter is worked out between them, and interpolated to every bin."""

import math

import numpy as np
from numpy.typing import NDArray

from petgui.model.counts import Term
from petgui.model.layout import SinogramLayout
from petgui.model.scanner import Scanner

AROUND = 80
_MOST_RINGS = 16


def rings_mm(scanner: Scanner) -> NDArray[np.float64]:
    """Each one's z. They are about as far apart as the detectors around."""
    length_mm = max(2 * scanner.axial_centre_mm, scanner.ring_pitch_mm)
    rings = min(math.ceil(length_mm / (2 * np.pi * scanner.radius_mm / AROUND)) + 1, _MOST_RINGS)
    return np.linspace(-0.5, 0.5, rings) * length_mm + scanner.axial_centre_mm


def positions_mm(scanner: Scanner) -> NDArray[np.float64]:
    """By (detector around, ring, x y z)."""
    angles, z = 2 * np.pi * np.arange(AROUND)[:, None] / AROUND, rings_mm(scanner)
    return np.stack(np.broadcast_arrays(scanner.radius_mm * np.sin(angles), -scanner.radius_mm * np.cos(angles), z), -1)


def interpolated(
    table: NDArray[np.float32], layout: SinogramLayout, by_slice: NDArray[np.float32] | None = None
) -> Term:
    """`table` is by (detector around, ring, detector around, ring). Each bin gets the mean over its ring pairs."""
    scanner, planes, places_mm = layout.geometry, layout.plane_of_rings(), rings_mm(layout.geometry)
    hats = 1 - abs(np.arange(scanner.rings)[:, None] * scanner.ring_pitch_mm - places_mm) / np.diff(places_mm)[0]
    hats, (ring1, ring2) = hats.clip(0), np.nonzero(planes >= 0)
    along = np.zeros((layout.planes, len(places_mm), len(places_mm)))
    np.add.at(along, planes[planes >= 0], hats[ring1, :, None] * hats[ring2, None])
    along /= along.sum(axis=(1, 2), keepdims=True)
    along *= 1 if by_slice is None else by_slice[layout.plane_slices, None, None]
    to_planes = along.reshape(layout.planes, -1).astype(np.float32)
    by_ends = np.ascontiguousarray(table.transpose(0, 2, 1, 3)).reshape(AROUND, AROUND, -1)
    angles, turns = layout.chord_angles(), np.arcsin((layout.bin_offsets_mm() / scanner.radius_mm).clip(-1, 1))
    ends = np.array([angles + turns, angles - turns + np.pi]) * (AROUND / (2 * np.pi))
    below, shares = np.floor(ends).astype(int), (ends % 1).astype(np.float32)[..., None]

    def term(views: slice) -> NDArray[np.float32]:
        (first, second), (up, across) = below[:, views], shares[:, views]
        lower, upper = (
            by_ends[at % AROUND, second % AROUND] * (1 - across) + by_ends[at % AROUND, (second + 1) % AROUND] * across
            for at in (first, first + 1)
        )
        by_chord = (lower + up * (upper - lower)).reshape(-1, by_ends.shape[2])
        return np.asarray(to_planes @ by_chord.T).reshape(layout.planes, -1, layout.bins)

    return term
