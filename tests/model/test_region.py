import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from petgui.model.errors import SettingError
from petgui.model.region import Region
from petgui.model.volume import Grid
from tests.phantoms import head_first_grid, truth_on

TRUTH = truth_on(head_first_grid())
TILTED = Grid.of((9, 20, 24), [[1.6, -1.2, 0, -5], [1.2, 1.6, 0.4, -30], [0, 0, -3, 0], [0, 0, 0, 1]])


@given(
    st.sampled_from([TRUTH.grid, TILTED]),
    st.tuples(*[st.floats(-40, 20)] * 3),
    st.tuples(*[st.floats(0.5, 60)] * 3),
)
def test_shapes_hold_the_voxel_centres_inside_them(grid, centre, size):
    z, y, x = np.indices(grid.shape_zyx)
    offsets = abs(np.stack([x, y, z, np.ones_like(x)], -1) @ grid.affine[:3].T - centre)
    for values, margin in [
        ({"shape": "box", "size_mm": size}, (np.array(size) / 2 - offsets).min(axis=-1)),
        ({"shape": "sphere", "size_mm": size[:1]}, size[0] / 2 - np.linalg.norm(offsets, axis=-1)),
        (
            {"shape": "circle", "size_mm": size[:2], "axis": "y"},
            np.minimum(size[0] / 2 - np.hypot(offsets[..., 0], offsets[..., 2]), size[1] / 2 - offsets[..., 1]),
        ),
    ]:
        mask, is_clear = Region(centre_mm=centre, **values).mask(grid, None), abs(margin) > 1e-5
        assert np.array_equal(mask[is_clear], margin[is_clear] > 0)


def test_a_threshold_is_of_the_maximum_within_its_sphere():
    everywhere = Region.above(50).mask(TRUTH.grid, TRUTH.values)
    assert np.array_equal(everywhere, TRUTH.values.max() / 2 < TRUTH.values)
    around_the_faint_blob = Region(shape="threshold", centre_mm=(-9, 4, -11), size_mm=20, percent=50)
    volume_mm3 = around_the_faint_blob.mask(TRUTH.grid, TRUTH.values).sum() * 2 * 2.2 * 2
    assert volume_mm3 == pytest.approx(4 / 3 * np.pi * (5 * np.sqrt(2 * np.log(2))) ** 3, rel=0.12)


def test_a_box_needs_three_sides():
    with pytest.raises(SettingError, match="its sides along x, y and z"):
        Region(shape="box", centre_mm="0,0,0", size_mm="5")
