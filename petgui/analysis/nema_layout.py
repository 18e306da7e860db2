"""Finds the parts of the NEMA NU 2 image-quality phantom in an upright image, at any rotation about its axis."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from petgui.model.errors import InputError
from petgui.model.lesion import index_of, sphere_on
from petgui.model.volume import Volume

DIAMETERS_MM, RING_MM, LUNG_MM = (10, 13, 17, 22, 28, 37), 114.4, 50
SECTION_MM2 = 54_040

_SMOOTHING_MM, _SEARCH_MM, _REFINE_MM = 3.0, 16, 7
_CIRCLES, _CLEARANCE_MM = 12, 15
_LEAST_CONTRAST = 0.3  # of the third clearest sphere
_NOT_FOUND = "No NEMA image-quality phantom was found in the image"


@dataclass(frozen=True, eq=False)
class Body:
    section: NDArray[np.bool_]  # by (y, x), with the lung insert filled in
    slices: range
    levels: NDArray[np.float32]  # each slice's background


def _gaussian(image: Volume, sd_mm: float) -> NDArray[np.float32]:
    from scipy.ndimage import gaussian_filter

    return np.asarray(gaussian_filter(image.values, sd_mm / np.array(image.grid.spacing_mm_zyx), mode="nearest"))


def find_body(image: Volume) -> Body:
    from scipy import ndimage

    sums = image.values.sum(axis=(1, 2), dtype=np.float64)
    runs = (
        ndimage.label(sums > 0.5 * np.quantile(sums[sums >= 0.1 * sums.max()], 0.6))[0]
        if sums.max() > 0
        else np.zeros(1, int)
    )
    if not runs.any():
        raise InputError(f"{_NOT_FOUND}: it is empty")
    slices = ndimage.find_objects(runs)[np.bincount(runs[runs > 0]).argmax() - 1][0]
    shadow = ndimage.gaussian_filter(np.median(image.values[slices], axis=0), 1)
    parts = ndimage.label(ndimage.binary_fill_holes(shadow > 0.5 * np.median(shadow[shadow >= shadow.mean()])))[0]
    section = parts == np.bincount(parts[parts > 0], minlength=2).argmax()
    area_mm2 = section.sum() * np.prod(image.grid.spacing_mm_zyx[1:])
    if not 0.8 < area_mm2 / SECTION_MM2 < 1.2:
        raise InputError(f"{_NOT_FOUND}: the warm section is {area_mm2 / 100:.0f} cm², and the phantom's is 540")
    levels = np.median(_gaussian(image, _SMOOTHING_MM)[:, section], axis=1)
    return Body(section, range(slices.start, slices.stop), levels)


def _ring(image: Volume, body: Body, contrast: NDArray[np.float32]) -> NDArray[np.float64]:
    """The six places, 60 degrees apart, that stand out most: by (place, z y x), as indices."""
    from scipy.ndimage import map_coordinates

    spacing_mm = np.array(image.grid.spacing_mm_zyx)
    steps_mm, angles = (
        np.arange(-_SEARCH_MM, _SEARCH_MM + 1, 2.0),
        np.radians(np.arange(0, 60, 2)[:, None] + 60 * np.arange(6)),
    )
    centres = (
        np.argwhere(body.section).mean(axis=0)
        + np.stack(np.meshgrid(steps_mm, steps_mm), -1).reshape(-1, 2) / spacing_mm[1:]
    )
    places = centres[:, None, None] + RING_MM / 2 * np.stack([np.sin(angles), np.cos(angles)], -1) / spacing_mm[1:]
    margin = min(round(20 / spacing_mm[0]), (len(body.slices) - 1) // 3)
    planes = body.slices[margin : len(body.slices) - margin]
    # The logarithm keeps the largest sphere, on whose plateau any place would do, from outvoting the small ones.
    scores = np.array(
        [
            np.log(abs(map_coordinates(contrast[z], np.moveaxis(places, -1, 0), order=1)) + 0.15).sum(axis=-1)
            for z in planes
        ]
    )
    plane, centre, turn = np.unravel_index(scores.argmax(), scores.shape)
    return np.column_stack([np.full(6, planes[plane]), places[centre, turn]])


def _centroid(
    image: Volume, contrast: NDArray[np.float32], centre_mm: NDArray[np.float64], diameter_mm: float
) -> NDArray[np.float64]:
    """Of what is above half the sphere's height, near the given place."""
    found_mm = centre_mm
    for _ in range(4):
        box, fractions = sphere_on(image.grid, found_mm, diameter_mm + 2 * _REFINE_MM)
        own = contrast[box] * (fractions > 0.5)
        weights = (own - 0.5 * own.max()).clip(0)
        if not weights.any():
            return centre_mm
        index = np.average(np.argwhere(weights), axis=0, weights=weights[weights > 0]) + [part.start for part in box]
        found_mm = np.array(image.grid.position_mm(index.tolist()))
    return found_mm if np.linalg.norm(found_mm - centre_mm) < _REFINE_MM + diameter_mm / 10 else centre_mm


def find_spheres(image: Volume, body: Body) -> NDArray[np.float64]:
    """Their centres in mm, from the smallest up. Cold ones are taken for the largest."""
    contrast = _gaussian(image, _SMOOTHING_MM)
    contrast /= np.maximum(body.levels, np.float32(1e-30))[:, None, None]
    contrast -= 1
    places_mm = np.array([image.grid.position_mm(index) for index in _ring(image, body, contrast).tolist()])
    heights = np.array([contrast[image.grid.nearest_index(mm)] for mm in places_mm.tolist()])
    if np.sort(abs(heights))[-3] < _LEAST_CONTRAST:
        raise InputError(f"{_NOT_FOUND}: no ring of spheres stands out. Give their centres (--centres-mm)")
    is_cold, excesses = heights < -_LEAST_CONTRAST, []
    for mm in places_mm:
        box, fractions = sphere_on(image.grid, mm, max(DIAMETERS_MM) + 4)
        excesses.append(abs(float((contrast[box] * fractions).sum())))
    order = np.lexsort(np.array([excesses, is_cold])).tolist()
    # The two smallest differ least, so where the rest run round in order, they follow that.
    if len({(b - a) % 6 for a, b in pairwise(order[2:])} - {1, 5}) == 0:
        order[:2] = [(order[2] - n * (order[3] - order[2])) % 6 for n in (2, 1)]
    return np.array(
        [
            _centroid(image, -contrast if is_cold[n] else contrast, places_mm[n], diameter_mm)
            for n, diameter_mm in zip(order, DIAMETERS_MM, strict=True)
        ]
    )


def background_centres(image: Volume, body: Body, spheres_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of twelve 37 mm circles, spread as widely as they can be while they keep clear of the edge and the inserts."""
    from scipy.ndimage import distance_transform_edt

    grid, radius_mm, middle_mm = image.grid, max(DIAMETERS_MM) / 2, spheres_mm.mean(axis=0)
    pixels = np.argwhere(
        distance_transform_edt(np.pad(body.section, 1), grid.spacing_mm_zyx[1:])[1:-1, 1:-1]
        >= radius_mm + _CLEARANCE_MM
    )
    plane = index_of(grid, middle_mm)[0]
    places_mm = np.c_[pixels[:, ::-1], np.tile([plane, 1], (len(pixels), 1))] @ grid.affine[:3].T
    for centre_mm, diameter_mm in zip([*spheres_mm, middle_mm], [*DIAMETERS_MM, LUNG_MM], strict=True):
        places_mm = places_mm[
            np.linalg.norm((places_mm - centre_mm)[:, :2], axis=1) >= diameter_mm / 2 + radius_mm + _CLEARANCE_MM
        ]
    if len(places_mm) < _CIRCLES:
        raise InputError("There is no room for the background circles beside these spheres. Check their centres")
    chosen = [places_mm[np.linalg.norm(places_mm - middle_mm, axis=1).argmax()]]
    while len(chosen) < _CIRCLES:
        chosen.append(places_mm[np.linalg.norm(places_mm[:, None] - chosen, axis=2).min(axis=1).argmax()])
    return np.array(chosen)
