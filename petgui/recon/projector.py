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

Planes = tuple[NDArray[np.int64], NDArray[np.int64]]  # the segment of each, and the slice of its middle


def padded_slices(field: Field) -> int:
    return math.ceil(field.z.count / WIDTH) * WIDTH


def _rises(layout: SinogramLayout) -> NDArray[np.float64]:
    """In slices, from the middle of each segment's lines to the detector at ring 2."""
    return np.array([segment.ring_difference * (len(layout.segments) > 1) for segment in layout.segments])


def slab_count(layout: SinogramLayout) -> int:
    return 2 * math.ceil(float(abs(_rises(layout)).max())) + 1


def slab_shifts(layout: SinogramLayout) -> NDArray[np.int64]:
    """(segment, slab): slices by which a line has risen there."""
    reach = slab_count(layout) // 2
    return np.rint(np.outer(_rises(layout), np.arange(-reach, reach + 1) / max(reach, 1))).astype(np.int64)


def _slopes(layout: SinogramLayout, field: Field, planes: Planes | None) -> Slopes:
    is_lone = len(layout.segments) == 1
    segments, slices = planes or (layout.plane_segments, np.arange(layout.planes) if is_lone else layout.plane_slices)
    overhang = int(np.max([*-slices, *(slices - field.z.count + 1), 0]))
    margin = math.ceil((slab_count(layout) // 2 + overhang + 1) / 16) * 16
    row_length = padded_slices(field) + 2 * margin + WIDTH
    # As in STIR, a plane of one ring difference sees its own slice and half of each neighbour.
    is_thick = np.array([segment.slice_step == 2 and not is_lone for segment in layout.segments])[segments]
    # At the ends one neighbour is missing, and taking it as empty would leave out a quarter of the attenuation.
    is_thick &= (slices > 0) & (slices < field.z.count - 1)
    first_slice, stop_slice = np.full(len(layout.segments), field.z.count), np.zeros(len(layout.segments), np.int64)
    np.minimum.at(first_slice, segments, np.maximum(slices - is_thick, -overhang))
    np.maximum.at(stop_slice, segments, np.minimum(slices + 1 + is_thick, field.z.count + overhang))
    tangents = _rises(layout) * layout.geometry.slice_mm / half_chords_mm(layout)[:, None]
    return Slopes(
        margin,
        row_length,
        slab_shifts(layout),
        first_slice,
        stop_slice,
        stretch=np.hypot(1, tangents).astype(np.float32),
        segment=segments.astype(np.uint32),
        place=(segments * row_length + margin + slices).astype(np.uint32),
        side_share=(0.25 * is_thick).astype(np.float32),
    )


class Projector:
    """Line integrals, in mm, of images held as (pixel of the field, padded slice)."""

    def __init__(
        self,
        layout: SinogramLayout,
        field: Field,
        workers: Workers,
        planes: Planes | None = None,
    ) -> None:
        """`planes` take the place of the layout's for forward projection, and may lie beyond the scanner's ends."""
        self.layout, self.field = layout, field
        self.matrix = chord_matrix(layout, field, slab_count(layout), workers)
        self.slopes = _slopes(layout, field, planes)
        self.image_shape = field.pixels, padded_slices(field)

    def new_image(self) -> NDArray[np.float32]:
        return aligned_zeros(*self.image_shape)

    def forward_view(self, image: NDArray[np.float32], view: int) -> NDArray[np.float32]:
        """By (plane, bin). The image's padding must be zero."""
        values = np.empty((len(self.slopes.place), self.layout.bins), np.float32)
        column_kernels.forward_view(image, self.matrix, self.slopes, view, values)
        return values

    def forward_views(self, image: NDArray[np.float32], views: slice) -> NDArray[np.float32]:
        """By (plane, view, bin)."""
        return np.stack([self.forward_view(image, view) for view in range(self.layout.views)[views]], axis=1)

    def add_back_view(self, values: NDArray[np.float32], view: int, image: NDArray[np.float32]) -> None:
        """The transpose of `forward_view`. What lands in the image's padding means nothing."""
        column_kernels.back_view(values, self.matrix, self.slopes, view, image)
