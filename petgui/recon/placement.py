"""Images in the scanner's coordinates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petgui.model.scanner import Scanner
from petgui.model.volume import Grid, Volume, upright
from petgui.recon.field import Axis, is_along_axes, scanner_affine
from petgui.recon.finishing import AxisFilter
from petgui.recon.projector import Projector


@dataclass(frozen=True, eq=False)
class ScannerImage:
    """Its axes run upward, and it is zero beyond them."""

    values: NDArray[np.float32]
    axes: tuple[Axis, Axis, Axis]  # z, y, x

    @classmethod
    def of(cls, volume: Volume, scanner: Scanner, patient_position: str | None) -> ScannerImage:
        turn = upright(Grid.of(volume.grid.shape_zyx, scanner_affine(volume.grid, scanner, patient_position)))
        values, affine = turn.apply(volume.values), turn.grid.affine
        if not is_along_axes(affine):
            values, affine = _untilted(values, turn.grid)
        z, y, x = (Axis(float(affine[i, 3]), float(affine[i, i]), values.shape[2 - i]) for i in (2, 1, 0))
        return cls(values, (z, y, x))

    def onto(self, axes: tuple[Axis, Axis, Axis], blur_mm: float = 0, keeps_centres: bool = False) -> ScannerImage:
        """Each new voxel is the mean of what it covers."""
        values = self.values
        for axis, (source, target) in enumerate(zip(self.axes, axes, strict=True)):
            values = AxisFilter(source, target, 0, True, keeps_centres)(values, axis)
            values = AxisFilter(target, target, blur_mm)(values, axis)
        return ScannerImage(values, axes)

    def columns(self, projector: Projector, blur_mm: float = 0, keeps_centres: bool = False) -> NDArray[np.float32]:
        field, image = projector.field, projector.new_image()
        image[:, : field.z.count] = (
            self.onto((field.z, field.y, field.x), blur_mm, keeps_centres).values[:, field.is_inside].T
        )
        return image


def _untilted(values: NDArray[np.float32], grid: Grid) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    from scipy.ndimage import affine_transform

    corners = np.array(
        [grid.position_mm((np.multiply(grid.shape_zyx, end) - end).tolist()) for end in np.ndindex(2, 2, 2)]
    )
    affine = np.diag([*grid.spacing_mm_zyx[::-1], 1])
    affine[:3, 3] = corners.min(axis=0)
    straight = Grid.of((np.ceil(np.ptp(corners, axis=0) / affine.diagonal()[:3]).astype(int) + 1)[::-1], affine)
    to_index = np.linalg.inv(grid.affine) @ affine
    turned = affine_transform(values.T, to_index, output_shape=straight.shape_zyx[::-1], order=1, mode="grid-constant")
    return turned.T, affine
