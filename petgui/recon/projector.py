"""The matched, separable projector. A lone segment makes it the 2-D projector of all planes at once."""

import math

import numpy as np
from numpy.typing import NDArray

from petgui.compute.simd import aligned_zeros
from petgui.compute.workers import Workers
from petgui.model.layout import SinogramLayout
from petgui.recon import column_kernels
from petgui.recon.chords import chord_matrix, half_chords_mm
from petgui.recon.column_kernels import WIDTH, Slopes
from petgui.recon.field import Field


def padded_slices(field: Field) -> int:
    return math.ceil(field.z.count / WIDTH) * WIDTH


def _rises(layout: SinogramLayout) -> NDArray[np.float64]:
    """In slices, from the middle of each segment's lines to the detector at ring 2."""
    return np.array([segment.ring_difference * (len(layout.segments) > 1) for segment in layout.segments])


def slab_count(layout: SinogramLayout) -> int:
    return 2 * math.ceil(float(abs(_rises(layout)).max())) + 1


def _slopes(layout: SinogramLayout, field: Field) -> Slopes:
    rises, reach = _rises(layout), slab_count(layout) // 2
    margin = math.ceil((reach + 1) / 16) * 16
    row_length = padded_slices(field) + 2 * margin + WIDTH
    is_lone = len(layout.segments) == 1
    slices = np.arange(layout.planes) if is_lone else layout.plane_slices
    # As in STIR, a plane of one ring difference sees its own slice and half of each neighbour.
    is_thick = np.array([segment.slice_step == 2 and not is_lone for segment in layout.segments])
    tangents = rises * layout.geometry.slice_mm / half_chords_mm(layout)[:, None]
    return Slopes(
        margin,
        row_length,
        shift=np.rint(np.outer(rises, np.arange(-reach, reach + 1) / max(reach, 1))).astype(np.int64),
        first_slice=np.maximum(slices[layout.first_planes[:-1]] - is_thick, 0),
        stop_slice=np.minimum(slices[layout.first_planes[1:] - 1] + 1 + is_thick, field.z.count),
        stretch=np.hypot(1, tangents).astype(np.float32),
        segment=layout.plane_segments.astype(np.uint32),
        place=(layout.plane_segments * row_length + margin + slices).astype(np.uint32),
        side_share=(0.25 * is_thick[layout.plane_segments]).astype(np.float32),
    )


class Projector:
    """Line integrals, in mm, of images held as (pixel of the field, padded slice)."""

    def __init__(
        self, layout: SinogramLayout, field: Field, workers: Workers, is_live: NDArray[np.bool_] | None = None
    ) -> None:
        """Chords that are not live, by (view, bin), project to nothing."""
        self.layout, self.field = layout, field
        if is_live is None:
            is_live = np.ones((layout.views, layout.bins), bool)
        self.matrix = chord_matrix(layout, field, slab_count(layout), is_live, workers)
        self.slopes = _slopes(layout, field)
        self.image_shape = field.pixels, padded_slices(field)

    def new_image(self) -> NDArray[np.float32]:
        return aligned_zeros(*self.image_shape)

    def forward_view(self, image: NDArray[np.float32], view: int) -> NDArray[np.float32]:
        """By (plane, bin). The image's padding must be zero."""
        values = np.empty((self.layout.planes, self.layout.bins), np.float32)
        column_kernels.forward_view(image, self.matrix, self.slopes, view, values)
        return values

    def add_back_view(self, values: NDArray[np.float32], view: int, image: NDArray[np.float32]) -> None:
        """The transpose of `forward_view`. What lands in the image's padding means nothing."""
        column_kernels.back_view(values, self.matrix, self.slopes, view, image)
