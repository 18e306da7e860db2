import numpy as np
import pytest

from petgui import api
from tests.phantoms import head_first_grid

GRID = head_first_grid((4, 6, 7))


def stack(count, seed=0, grid=GRID):
    values = np.random.default_rng(seed).normal(100, 5, (count, *grid.shape_zyx)).astype(np.float32)
    return values, [api.Volume(each, grid, "Bq/ml") for each in values]


def test_images_from_elsewhere_get_every_map_figure_and_table(tmp_path):
    (values, volumes), study = stack(40), tmp_path / "study"
    for number, volume in enumerate(volumes):
        api.save(volume, tmp_path / "files" / f"rep{number}.nii.gz")
    api.save(api.Series(tuple(stack(35, 1)[1])), tmp_path / "frames.nii")
    run = api.import_replicates(tmp_path / "files", study, "vendor")
    api.import_replicates(tmp_path / "frames.nii", study, "gold", api.ImportSettings(independent=True))
    np.testing.assert_allclose(api.export(study, "vendor", "variance").values, values.var(0, ddof=1), rtol=1e-4)
    np.testing.assert_array_equal(api.voxel_noise(run, GRID.position_mm((1, 2, 3))).values, values[:, 1, 2, 3])
    assert api.export(study, "vendor", "sd").units == "Bq/ml"
    assert api.compare(study, "gold").summary()["runs"]["vendor"]["mean_bias_percent"] == pytest.approx(0, abs=0.3)
    names = api.figure_names(study)
    assert {"maps", "pdf", "covariance", "tables", "pdfs"} < set(names)
    for name in names:
        assert api.figure(study, name, tmp_path / f"{name}.png").stat().st_size
    assert not any(b"files" in path.read_bytes() for path in study.rglob("*.json"))


def test_what_is_not_a_stack_is_refused_and_leaves_the_study_whole(tmp_path):
    _, volumes = stack(40)
    api.import_replicates(volumes, tmp_path, "good")
    moved = stack(1, grid=head_first_grid((4, 6, 7), (2, 2, 3)))[1]
    for images, name, cause in [
        (volumes[:1], "a", "at least two"),
        (volumes + moved, "a", "Image 41 lies on another grid"),
        (volumes, "good", "exists already"),
    ]:
        with pytest.raises(api.InputError, match=cause):
            api.import_replicates(images, tmp_path, name)
    assert [run.label for run in api.open_study(tmp_path).runs()] == ["good"]
