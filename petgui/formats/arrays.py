"""A bare array as an image. Only the user can say how large its voxels are and which way it lies."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petgui.formats.opening import NeedsGeometry, OpenSettings
from petgui.model.errors import InputError
from petgui.model.volume import Grid, Series, Volume, check_image_size, image_of_frames


def image_of(
    shape: tuple[int, ...], dtype: np.dtype[Any], read: Callable[[], NDArray[Any]], settings: OpenSettings
) -> Volume | Series:
    if len(shape) not in (3, 4) or dtype.kind not in "biuf":
        raise InputError(
            f"it is an array of {len(shape)} dimensions of {dtype.name}, and an image has 3 or 4 of real numbers"
        )
    check_image_size(shape)

    def placed(spacing_mm: tuple[float, ...]) -> tuple[Volume, ...]:
        with np.errstate(over="ignore"):
            values = np.array(read().T if settings.array_order == "xyz" else read(), np.float32, order="C", ndmin=4)
        affine = np.diag([0.0, 0, 0, 1])
        for axis, letter in enumerate(settings.axes or "LPS"):
            patient_axis, is_reversed = divmod("LRPASI".index(letter), 2)
            affine[patient_axis, axis] = -spacing_mm[axis] if is_reversed else spacing_mm[axis]
        affine[:3, 3] = settings.origin_mm or -affine[:3, :3] @ (np.array(values.shape[:0:-1]) - 1) / 2
        grid = Grid.of(values.shape[1:], affine, bool(settings.axes))
        return tuple(Volume(frame, grid) for frame in values)

    if settings.spacing_mm is None:
        message = "an array has no voxel size. Give it (--spacing-mm X,Y,Z)"
        raise NeedsGeometry(message, lambda progress: image_of_frames(placed((1, 1, 1))))
    return image_of_frames(placed(settings.spacing_mm))
