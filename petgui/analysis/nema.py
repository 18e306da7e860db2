"""Contrast, background variability, lung residual and recovery of the NEMA NU 2 image-quality phantom."""

import tomllib
from dataclasses import replace
from functools import cache
from importlib import resources
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from petgui.analysis.lesion_values import lesion_values
from petgui.analysis.measuring import placed
from petgui.analysis.nema_layout import DIAMETERS_MM, Body, background_centres, find_body, find_spheres
from petgui.analysis.pictures import Picture, slice_about
from petgui.model.errors import InputError, SettingError
from petgui.model.lesion import index_of, sphere_fractions
from petgui.model.packed import Record
from petgui.model.settings import Settings, choices, numbers
from petgui.model.target import Target
from petgui.model.volume import Position, Volume, upright
from petgui.recon.finishing import smooth
from petgui.recon.settings import FilterMm

LIMIT_NAMES = "mean_low", "mean_high", "max_low", "max_high"
_SLICES_MM, _LUNG_CIRCLE_MM, _END_MM = (-20, -10, 0, 10, 20), 30, 30
_FILTERS_MM = np.arange(0, 12.1, 0.5)

SixNumbers = Annotated[
    tuple[Annotated[float, Field(ge=0, le=10)], ...], numbers((6,), "six numbers, from the smallest sphere up")
]


@cache
def built_in_limits() -> dict[str, Any]:
    return tomllib.loads((resources.files("petgui.resources") / "limits" / "earl.toml").read_text("utf-8"))


def _limit(title: str) -> Any:
    return Field(
        default=None, title=title, description="Six recovery coefficients, from 10 to 37 mm, in place of EARL's."
    )


class PhantomSettings(Settings):
    sphere_bq_ml: float | None = Field(
        default=None, gt=0, le=1e12, title="Spheres (Bq/ml)", description="As filled. Recovery waits for it."
    )
    background_bq_ml: float | None = Field(
        default=None, gt=0, le=1e12, title="Background (Bq/ml)", description="As filled, at the same time."
    )
    minutes_before: float = Field(
        default=0, ge=-600, le=1e4, title="Minutes before scan", description="When those concentrations held."
    )
    ratio: float | None = Field(
        default=None,
        gt=1,
        le=1000,
        title="Or only their ratio",
        description="Spheres over background, for contrast alone.",
    )
    in_image_units: bool = Field(
        default=False,
        title="Fills are in the image's units",
        description="For an image that is not stated to be in Bq/ml.",
    )
    filter_mm: FilterMm = (0.0,)
    limits: str = Field(
        default="earl1",
        title="Limits",
        description="Meeting them here is no accreditation.",
        json_schema_extra=choices({"earl1": "EARL 1", "earl2": "EARL 2"}),
    )
    mean_low: SixNumbers | None = _limit("Mean, from")
    mean_high: SixNumbers | None = _limit("Mean, to")
    max_low: SixNumbers | None = _limit("Maximum, from")
    max_high: SixNumbers | None = _limit("Maximum, to")
    centres_mm: Annotated[tuple[float, ...], numbers((18,), "X,Y,Z of each of the six spheres")] | None = Field(
        default=None,
        title="Centres (mm)",
        description="X,Y,Z of each sphere from the smallest up. By default they are found.",
    )

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        if self.sphere_bq_ml and self.background_bq_ml:
            if self.sphere_bq_ml <= self.background_bq_ml:
                raise SettingError("sphere_bq_ml", "it should be above the background's")
            if self.ratio and abs(self.ratio * self.background_bq_ml / self.sphere_bq_ml - 1) > 0.01:
                raise SettingError("ratio", "it disagrees with the two concentrations. Give it or them")

    def bounds(self) -> dict[str, list[float]]:
        return {name: list(getattr(self, name) or built_in_limits()[self.limits][name]) for name in LIMIT_NAMES}


class Sphere(Record):
    diameter_mm: float
    centre_mm: Position
    is_cold: bool
    over_background: float  # its circle's mean over that of the background circles of its size
    variability_percent: float
    contrast_percent: float | None
    recovery: dict[str, float | None]  # by mean, max and peak


class PhantomCheck(Record):
    kind: str = "phantom"
    settings: PhantomSettings
    units: str
    spheres: list[Sphere]
    circles_mm: list[Position]
    background: float  # the mean of the 37 mm circles
    calibration: float | None  # that over the background's fill
    lung_percent: float
    bounds: dict[str, list[float]]
    limits_title: str
    passes: bool | None
    passing_filters_mm: list[float]  # on top of the image as it was given
    protocol: dict[str, str]
    notes: list[str]
    picture: Picture

    def summary(self) -> dict[str, Any]:
        shown = {"spheres", "background", "calibration", "lung_percent", "passes", "passing_filters_mm", "units"}
        return self.model_dump(include=shown) | {"limits": self.limits_title}


def _circle_means(image: Volume, centre_mm: ArrayLike, diameter_mm: float, planes: list[int]) -> NDArray[np.float64]:
    """With partial pixels."""
    grid, (_, y, x) = image.grid, index_of(image.grid, centre_mm)
    flat_mm = 1e-3 * diameter_mm, *grid.spacing_mm_zyx[1:]  # a sphere's thin central slice is its circle
    box, fractions = sphere_fractions((0, y, x), flat_mm, diameter_mm, (1, *grid.shape_zyx[1:]))
    return np.asarray(
        (image.values[planes, box[1], box[2]] * fractions).sum(axis=(1, 2), dtype=np.float64) / fractions.sum()
    )


def _recoveries(
    image: Volume, centres_mm: NDArray[np.float64], background: float, fill: float
) -> list[dict[str, float | None]]:
    """The mean is taken above halfway from the background to the maximum."""
    found = []
    for centre_mm, diameter_mm in zip(centres_mm, DIAMETERS_MM, strict=True):
        box, within, _ = placed(Target.sphere(f"of the {diameter_mm} mm sphere", centre_mm, diameter_mm + 8), image)
        values = lesion_values(image.values[box][..., None], image.grid.cut(box), within, 50, background).by_name
        found.append(
            {
                name: float(values[name][0]) / fill if np.isfinite(values[name][0]) else None
                for name in ("mean", "max", "peak")
            }
        )
    return found


def meets(recovery: dict[str, float | None], name: str, sphere: int, bounds: dict[str, list[float]]) -> bool:
    """To the limits' own two decimals."""
    return bounds[f"{name}_low"][sphere] <= round(recovery[name] or 0, 2) <= bounds[f"{name}_high"][sphere]


def _all_meet(recoveries: list[dict[str, float | None]], bounds: dict[str, list[float]]) -> bool:
    return all(meets(each, name, n, bounds) for n, each in enumerate(recoveries) for name in ("mean", "max"))


def _decay(image: Volume, settings: PhantomSettings) -> float | None:
    """From typed concentrations to the image's values. None if its units do not say."""
    calibration = image.calibration
    if not (settings.in_image_units or image.units == "Bq/ml" or (calibration and calibration.measure == "BQML")):
        return None
    if settings.minutes_before and not image.exam.half_life_s:
        raise SettingError(
            "minutes_before", "the image does not give its half-life. Give the fills at the scan's start"
        )
    if calibration and calibration.decay in ("ADMIN", "NONE") and not settings.in_image_units:
        raise InputError(
            "The image is not decay-corrected to the scan's start. Work the fills out in the image's own "
            "units, and say "
            "so (--in-image-units)"
        )
    factor = 1.0 if settings.in_image_units or not calibration else calibration.factor
    return float(0.5 ** (60 * settings.minutes_before / (image.exam.half_life_s or np.inf)) / factor)


def _lung_planes(image: Volume, body: Body) -> list[int]:
    margin = min(round(_END_MM / image.grid.spacing_mm_zyx[0]), (len(body.slices) - 1) // 2)
    return list(body.slices[margin : len(body.slices) - margin])


def check_phantom(given: Volume, settings: PhantomSettings) -> PhantomCheck:
    if given.units in ("HU", "1/cm"):
        raise InputError("This is a CT or a mu-map. Choose a PET image")
    turn = upright(given.grid)
    stored = replace(given, values=np.nan_to_num(turn.apply(given.values)), grid=turn.grid)
    body, image = find_body(stored), smooth(stored, settings.filter_mm)
    centres_mm = np.reshape(settings.centres_mm, (6, 3)) if settings.centres_mm else find_spheres(stored, body)
    grid, middle_mm, circles_mm = image.grid, centres_mm.mean(axis=0), background_centres(image, body, centres_mm)
    planes = [round(index_of(grid, middle_mm)[0] + mm / grid.spacing_mm_zyx[0]) for mm in _SLICES_MM]
    if not all(plane in body.slices for plane in planes) or not all(map(grid.contains, centres_mm.tolist())):
        raise InputError("The spheres lie outside the image, or within 20 mm of its end or the phantom's")
    backgrounds = [np.concatenate([_circle_means(image, at, mm, planes) for at in circles_mm]) for mm in DIAMETERS_MM]
    heights = [
        float(_circle_means(image, at, mm, planes[2:3])[0] / own.mean())
        for at, mm, own in zip(centres_mm, DIAMETERS_MM, backgrounds, strict=True)
    ]
    background, decay, bounds, notes = float(backgrounds[-1].mean()), _decay(given, settings), settings.bounds(), []
    fills = settings.sphere_bq_ml, settings.background_bq_ml
    ratio = fills[0] / fills[1] if fills[0] and fills[1] else settings.ratio
    is_cold = [height < 0.8 and mm > 20 for height, mm in zip(heights, DIAMETERS_MM, strict=True)]
    recoveries: list[dict[str, float | None]] = [dict.fromkeys(("mean", "max", "peak"))] * 6
    passes, passing_mm = None, []
    if not ratio:
        notes.append("Contrast waits for the fill values, or their ratio. They are never estimated from the image.")
    if not (fills[0] and decay):
        lacking = "the spheres' concentration" if decay else "an image in Bq/ml, or fills in the image's own units"
        notes.append(f"Recovery waits for {lacking}.")
    else:
        box, _ = Target.sphere("", middle_mm, 200).box_in(grid, 0)
        near = replace(stored, values=stored.values[box], grid=grid.cut(box))
        recoveries = _recoveries(image, centres_mm, background, fills[0] * decay)
        if any(is_cold):
            notes.append("EARL's limits are for six hot spheres, and some of these are cold.")
        else:
            passes = _all_meet(recoveries, bounds)
            tried = {
                mm: _recoveries(smooth(near, (mm,)), centres_mm, background, fills[0] * decay)
                for mm in _FILTERS_MM.tolist()
            }
            passing_mm = [mm for mm, each in tried.items() if _all_meet(each, bounds)]
            notes += (
                [f"EARL's limits are for a ratio of about 10, and this is {ratio:.3g}."]
                if ratio and not 8 <= ratio <= 12
                else []
            )
    lung_percent = (
        100 * float(_circle_means(image, middle_mm, _LUNG_CIRCLE_MM, _lung_planes(image, body)).mean()) / background
    )
    notes += ["The phantom seems to have no lung insert."] * (lung_percent > 70)
    spheres = [
        Sphere(
            diameter_mm=DIAMETERS_MM[n],
            centre_mm=centres_mm[n].round(2).tolist(),
            is_cold=is_cold[n],
            over_background=height,
            variability_percent=100 * float(backgrounds[n].std(ddof=1) / backgrounds[n].mean()),
            contrast_percent=100 * (1 - height) if is_cold[n] else 100 * (height - 1) / (ratio - 1) if ratio else None,
            recovery=dict.fromkeys(recoveries[n]) if is_cold[n] else recoveries[n],
        )
        for n, height in enumerate(heights)
    ]
    is_edited = any(getattr(settings, name) for name in LIMIT_NAMES)
    circles = [
        *zip(centres_mm, DIAMETERS_MM, strict=True),
        (middle_mm, _LUNG_CIRCLE_MM),
        *((at, DIAMETERS_MM[-1]) for at in circles_mm),
    ]
    return PhantomCheck(
        settings=settings,
        units=image.stated_units,
        spheres=spheres,
        circles_mm=circles_mm.round(2).tolist(),
        background=background,
        calibration=background / (fills[1] * decay) if fills[1] and decay else None,
        lung_percent=lung_percent,
        bounds=bounds,
        limits_title="the limits as entered" if is_edited else built_in_limits()[settings.limits]["title"],
        passes=passes,
        passing_filters_mm=passing_mm,
        protocol=dict(given.protocol),
        notes=notes,
        picture=slice_about(image, middle_mm, 340, circles=circles, pixels=340),
    )
