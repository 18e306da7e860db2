"""What a drag in a slice does to a region. Positions are voxel centres, in LPS mm."""

import numpy as np
from numpy.typing import NDArray

from petgui.figures.maps_content import PLANE_AXES
from petgui.model.region import Region
from petgui.model.volume import Position

Vector = NDArray[np.float64]
_CLICKED_VOXELS = 9  # across a region that is made with a click


def _changed(region: Region, centre_mm: Vector, size_mm: Vector | list[float]) -> Region:
    rounded = {"centre_mm": np.round(centre_mm, 3).tolist(), "size_mm": np.round(size_mm, 3).tolist()}
    return Region(**region.model_dump() | rounded)


def drawn(name: str, shape: str, plane: str, start_mm: Position, end_mm: Position, voxel_mm: Vector) -> Region:
    """A box runs from corner to corner, and the others from the centre out. Boxes and circles are one slice thick."""
    through, start = PLANE_AXES[plane][2], np.array(start_mm)
    moved = (end_mm - start) * (np.arange(3) != through)
    is_click = (abs(moved) < voxel_mm / 2).all()
    if shape == "box":
        size_mm = np.where(is_click & (np.arange(3) != through), _CLICKED_VOXELS, 1) * voxel_mm + abs(moved)
        return _changed(
            Region(name=name, shape=shape, centre_mm=start_mm, size_mm=(1, 1, 1)), start + moved / 2, size_mm
        )
    diameter_mm = _CLICKED_VOXELS * voxel_mm.min() if is_click else 2 * float(np.linalg.norm(moved)) + 0.002
    sizes = (diameter_mm, float(voxel_mm[through]))[: 1 + (shape == "circle")]
    return _changed(
        Region(name=name, shape=shape, centre_mm=start_mm, size_mm=sizes, axis="xyz"[through]), start, list(sizes)
    )


def moved(region: Region, start_mm: Position, end_mm: Position) -> Region:
    return _changed(region, np.subtract(end_mm, start_mm) + region.centre_mm, list(region.size_mm or ()))


def resized(region: Region, plane: str, corner_mm: Vector, end_mm: Position, voxel_mm: Vector) -> Region:
    """A box keeps its opposite corner, and the others their centre."""
    centre, axes = np.array(region.centre_mm), list(PLANE_AXES[plane][:2])
    if region.shape == "box":
        fixed, size_mm = 2 * centre - corner_mm, region.extents_mm
        free = end_mm + np.where(end_mm < fixed, -0.5, 0.5) * voxel_mm  # the far side of that voxel
        size_mm[axes], centre[axes] = abs(free - fixed)[axes], (free + fixed)[axes] / 2
        return _changed(region, centre, size_mm)
    extents_mm, axis = 2 * abs(end_mm - centre) + voxel_mm, "xyz".index(region.axis)
    if region.shape != "circle":
        return _changed(region, centre, [extents_mm[axes].max()])
    length_mm = extents_mm[axis] if axis in axes else region.extents_mm[axis]
    return _changed(region, centre, [max(extents_mm[each] for each in axes if each != axis), length_mm])
