"""Fourier rebinning (Defrise et al. 1997).

In a sinogram of a whole turn, radial frequency w and angular harmonic k come from sources at -k / w
along the lines. So that part of an oblique sinogram of slope d belongs to the direct one at z - d k / w.
"""

import numpy as np
from numpy.typing import NDArray

from petgui.compute.jit import kernel
from petgui.compute.workers import Workers, even_parts
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout
from petgui.recon.binning import single_slice_layout
from petgui.recon.chords import half_chords_mm

_LOW_INDEX = 2  # frequencies below this do not obey the shift, and come from the nearly direct planes alone
_DIRECT_DIFFERENCE = 2
_PLANES_AT_ONCE = 8


class FourierRebinning:
    def __init__(self, even: SinogramLayout, plane_efficiency: NDArray[np.float32], radius_mm: float) -> None:
        """Planes count in proportion to their efficiency."""
        segments, scanner = even.segments, even.geometry
        if [(s.low, s.high, s.planes) for s in segments] != [(-s.high, -s.low, s.planes) for s in segments[::-1]]:
            raise InputError("Fourier rebinning needs each segment's opposite as well. Use osem2d or lor-osem3d")
        self._even, self.layout = even, single_slice_layout(even)
        self._length = min(size for size in (2**a * 3**b for a in range(1, 15) for b in range(3)) if size > even.bins)
        differences = np.array([segment.ring_difference for segment in segments])[even.plane_segments]
        self._planes = np.flatnonzero((differences >= 0) & (plane_efficiency > 0))
        segment_of = even.plane_segments[self._planes]
        self._opposites = self._planes - even.first_planes[segment_of] + even.first_planes[-2 - segment_of]
        differences = differences[self._planes]
        self._slices = even.plane_slices[self._planes]
        least = np.full(self.layout.planes, np.inf)  # beside a gap, a slice has only steeper planes
        np.minimum.at(least, self._slices, differences)
        self._is_direct = differences <= np.maximum(least[self._slices], _DIRECT_DIFFERENCE)
        self._rises = (differences / scanner.radius_mm).astype(np.float32)  # slices for each mm along a line
        # A direct plane is its own opposite, and so has half the counts of a turn.
        self._weights = (plane_efficiency[self._planes] * np.where(differences > 0, 1, 0.5)).astype(np.float32)
        slopes = differences[:, None] * scanner.slice_mm / half_chords_mm(even)
        self._shortening = (1 / np.hypot(1, slopes)).astype(np.float32)

        harmonics = np.fft.fftfreq(2 * even.views, 0.5 / even.views)[:, None]
        indices = np.arange(self._length // 2 + 1)
        radians_per_mm = 2 * np.pi * indices / (self._length * (even.arc_bin_mm or 0))
        is_high = (indices >= _LOW_INDEX) & (abs(harmonics) <= radians_per_mm * radius_mm)
        # NaN marks low frequencies, and those that no object within the field could give.
        self._depths_mm = np.where(is_high, -harmonics / radians_per_mm.clip(1e-9), np.nan).astype(np.float32)
        sums, ones = self._new_sums(), np.ones((len(self._planes), *is_high.shape), np.complex64)
        self._add(ones, slice(None), slice(0, 2 * even.views), sums)
        self._inverse_weights = np.divide(1, sums.real, out=np.zeros(sums.shape, np.float32), where=sums.real > 0)
        self.is_live_slice = np.asarray(sums[:, 0, 0].real > 0)

    def _new_sums(self) -> NDArray[np.complex64]:
        return np.zeros((self.layout.planes, *self._depths_mm.shape), np.complex64)

    def _add(self, spectra: NDArray[np.complex64], which: slice, rows: slice, sums: NDArray[np.complex64]) -> None:
        arrays = self._slices[which], self._rises[which], self._weights[which], self._is_direct[which]
        _add_shifted(spectra, *arrays, self._depths_mm, rows.start, rows.stop, sums)

    def __call__(self, values: NDArray[np.float32], workers: Workers) -> NDArray[np.float32]:
        """From (view, plane, bin) to (view, slice, bin)."""
        from scipy import fft

        views, _, bins = values.shape
        spectra, sums = np.empty((len(self._planes), *self._depths_mm.shape), np.complex64), self._new_sums()

        def transform(which: slice) -> None:
            # p(s, phi + pi, d) = p(-s, phi, -d)
            halves = values[:, self._planes[which]], values[:, self._opposites[which], ::-1]
            turn = np.concatenate(halves).transpose(1, 0, 2) * self._shortening[which, None]
            spectra[which] = fft.rfft2(turn, (2 * views, self._length))

        workers.map(transform, even_parts(len(spectra), len(spectra) // _PLANES_AT_ONCE + 1))
        workers.map(lambda rows: self._add(spectra, slice(None), rows, sums), even_parts(2 * views, 16))
        rebinned = np.empty((views, len(sums), bins), np.float32)

        def transform_back(which: slice) -> None:
            turn = fft.irfft2(sums[which] * self._inverse_weights[which], (2 * views, self._length))[..., :bins]
            rebinned[:, which] = ((turn[:, :views] + turn[:, views:, ::-1]) / 2).transpose(1, 0, 2)

        workers.map(transform_back, even_parts(len(sums), len(sums) // _PLANES_AT_ONCE + 1))
        return rebinned


@kernel
def _add_shifted(
    spectra: NDArray[np.complex64],
    slices: NDArray[np.int64],
    rises: NDArray[np.float32],
    weights: NDArray[np.float32],
    is_direct: NDArray[np.bool_],
    depths_mm: NDArray[np.float32],
    first_row: int,
    stop_row: int,
    sums: NDArray[np.complex64],
) -> None:
    """Each value is shared between the two nearest slices. What leaves the scanner is dropped."""
    for row in range(first_row, stop_row):
        for plane in range(len(spectra)):
            middle, rise, weight = slices[plane], rises[plane], weights[plane]
            for column in range(depths_mm.shape[1]):
                value, depth_mm = weight * spectra[plane, row, column], depths_mm[row, column]
                if np.isnan(depth_mm):
                    if is_direct[plane]:
                        sums[middle, row, column] += value
                    continue
                place = np.float32(middle) + rise * depth_mm
                below = np.int64(np.floor(place))
                share = place - np.float32(below)
                if 0 <= below < len(sums):
                    sums[below, row, column] += (np.float32(1) - share) * value
                if 0 <= below + 1 < len(sums):
                    sums[below + 1, row, column] += share * value
