from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from petgui.compute.workers import Workers
from petgui.model.progress import Progress
from petgui.recon.binning import single_slice_layout
from petgui.recon.chords import entries_per_view
from petgui.recon.corrections.normalisation import geometric_efficiency
from petgui.recon.field import Field
from petgui.recon.projector import Projector
from tests.phantoms import activity, exact_tubes, head_first_grid, toy_layout


def fine_layout(span, most, **changes):
    """Lines are placed to the nearest slice, so thin slices leave room for no other error."""
    return toy_layout(span, most, rings=25, ring_pitch_mm=4 / 3, **changes)


def projector_for(layout, steps=(2.0, 2.2, 2.0)):
    return Projector(layout, Field.of(layout, head_first_grid(steps_xyz=steps), "HFS"), Workers(Progress()))


@given(
    st.sampled_from([1, 2, 3, 5]),
    st.integers(0, 8),
    st.sampled_from([48, 12, 7]),
    st.floats(0.6, 9),
    st.floats(0.6, 9),
    st.floats(-20, 20),
    st.booleans(),
)
def test_back_projection_is_the_transpose(span, most, views, step_x, step_y, offset, is_2d):
    layout = toy_layout(span, most, views, view_offset_degrees=offset)
    projector = projector_for(single_slice_layout(layout) if is_2d else layout, (step_x, step_y, 2.0))
    rng, slices = np.random.default_rng(0), projector.field.z.count
    image, back = projector.new_image(), projector.new_image()
    image[:, :slices] = rng.random((len(image), slices)) ** 8
    values, forward_dot = rng.random(projector.layout.shape, np.float32) ** 8, 0.0
    for view in range(views):
        forward_dot += np.vdot(projector.forward_view(image, view).astype(float), values[:, view])
        projector.add_back_view(values[:, view].copy(), view, back)
    assert np.vdot(image.astype(float), back) == pytest.approx(forward_dot, rel=1e-5)
    used = projector.matrix.start[layout.bins - 1 :: layout.bins, -1] - projector.matrix.start[:: layout.bins, 0]
    assert used.max() + 4 <= entries_per_view(projector.layout, projector.field)


@pytest.mark.parametrize(
    "layout",
    [
        fine_layout(1, 24),
        fine_layout(3, 22),
        fine_layout(2, 24, view_offset_degrees=-11),
        fine_layout(1, 9, views=24, bins=40),
        fine_layout(5, 12, crystal_gap_period=8, ring_gap_period=5),
        replace(fine_layout(1, 12), arc_corrected=True, arc_bin_mm=1.7),
    ],
    ids=lambda layout: layout.describe(),
)
def test_projections_equal_the_closed_form(layout):
    projector, efficiency = projector_for(layout, (1.0, 1.1, 2.0)), geometric_efficiency(layout)
    field, image = projector.field, projector.new_image()
    values = activity(field.x.centres_mm[:, None], field.y.centres_mm[:, None, None], field.z.centres_mm)
    image[:, : field.z.count] = values[field.is_inside]
    ours = np.stack(
        [projector.forward_view(image, view) * efficiency(slice(view, view + 1))[:, 0] for view in range(layout.views)],
        1,
    )
    exact = exact_tubes(layout)
    assert np.linalg.norm(ours - exact) / np.linalg.norm(exact) < 0.04
    assert ours.sum() == pytest.approx(exact.sum(), rel=0.01)
