import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from petgui.formats.scanners import find_scanner
from petgui.model.errors import InputError
from petgui.model.exam import PATIENT_POSITIONS, scanner_to_patient
from petgui.model.layout import Segment, SinogramLayout, segments_for_span
from petgui.model.volume import Grid, upright


@pytest.mark.parametrize(
    ("rings", "span", "most", "planes"),
    [(64, 1, 60, 4084), (64, 11, 60, 837), (55, 11, 38, 559), (32, 3, 31, 703), (45, 2, 44, 1981), (24, 2, 23, 553)],
)
def test_published_plane_counts(rings, span, most, planes):
    layout = SinogramLayout(rings, segments_for_span(rings, span, most), 8, 8, None)
    assert (layout.planes, layout.span, layout.max_ring_difference) == (planes, span, most)


@given(st.integers(1, 20), st.integers(1, 12), st.data())
def test_each_ring_pair_within_reach_has_one_plane_at_its_middle(rings, span, data):
    most = data.draw(st.integers(0, rings - 1))
    layout = SinogramLayout(rings, segments_for_span(rings, span, most), 4, 4, None)
    planes, (first, second) = layout.plane_of_rings(), np.indices((rings, rings))
    assert np.array_equal(planes >= 0, abs(first - second) <= most)
    assert set(planes[planes >= 0]) == set(range(layout.planes))
    assert np.array_equal(layout.plane_slices[planes[planes >= 0]], (first + second)[planes >= 0])


def test_chords_pass_through_their_crystals():
    scanner = find_scanner("mmr")
    layout = SinogramLayout(64, segments_for_span(64, 1, 0), 252, 344, scanner)
    phi = layout.chord_angles()
    for crystal in layout.crystal_pairs():
        angle = 2 * np.pi * crystal / 504
        assert np.allclose(335 * (np.sin(angle) * np.cos(phi) - np.cos(angle) * np.sin(phi)), layout.bin_offsets_mm())


@pytest.mark.parametrize(
    "segments", [(Segment(0, 0, 9),), (Segment(-1, 1, 15), Segment(1, 2, 13)), (Segment(0, 9, 1),)]
)
def test_impossible_segments_are_refused(segments):
    with pytest.raises(InputError, match="segment"):
        SinogramLayout(8, segments, 4, 4, None)


@pytest.mark.parametrize("position", PATIENT_POSITIONS)
def test_no_position_mirrors_the_patient(position):
    assert np.linalg.det(scanner_to_patient(position)) == pytest.approx(np.linalg.det(scanner_to_patient("HFS")))


@given(st.permutations(range(3)), st.lists(st.sampled_from([-1.5, 2.0]), min_size=3, max_size=3))
def test_turning_upright_moves_no_voxel(order, steps):
    affine = np.eye(4)
    affine[:3] = np.column_stack([np.diag(steps)[order], [5, -7, 11]])
    grid, values = Grid.of((3, 4, 5), affine), np.arange(60, dtype=np.float32).reshape(3, 4, 5)
    turn = upright(grid)
    assert (np.diag(turn.grid.affine) > 0).all()
    assert turn.apply(values)[turn.grid.nearest_index(grid.position_mm((2, 0, 3)))] == values[2, 0, 3]
