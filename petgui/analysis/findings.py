"""The measurements of one exam, with what a report needs to know of it. It holds no name, ID or date."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from petgui.analysis.measurable import Measurable
from petgui.analysis.measuring import Measurement
from petgui.analysis.pictures import Picture, projection, slice_about
from petgui.model.packed import Record
from petgui.model.settings import Settings, as_text, choices
from petgui.model.volume import Grid
from petgui.recon.settings import FilterMm

MOST_PICTURES = 6


class ExamSettings(Settings):
    filter_mm: FilterMm = (0.0,)
    lean_mass: str = Field(
        default="janmahasatian",
        title="Lean mass for SUL",
        description="James's formula falls with rising weight in the obese.",
        json_schema_extra=choices({"janmahasatian": "Janmahasatian", "james": "James"}),
    )


class Findings(Record):
    kind: str = "suv"
    settings: ExamSettings
    units: str
    grid: Grid
    lean_share: float | None  # SUL over SUV
    measurements: list[Measurement]
    noise: str  # how intervals were found, in words; empty if there are none
    weight_kg: float | None
    dose_mbq: float | None
    uptake_min: float | None  # these two are of the hottest lesion's bed
    frame_s: float | None
    protocol: dict[str, str]
    notes: list[str]
    overview: Picture | None = None
    close_ups: list[Picture] = []  # of the first few measurements

    @property
    def lesions(self) -> list[Measurement]:
        return [each for each in self.measurements if not each.target.is_liver]

    @property
    def liver(self) -> Measurement | None:
        return next((each for each in self.measurements if each.target.is_liver), None)

    @property
    def hottest(self) -> Measurement | None:
        return _hottest(self.lesions)

    def summary(self) -> dict[str, Any]:
        """The first region's values stand at the top."""
        each = [one.summary(self.lean_share) for one in self.lesions]
        liver = self.liver.summary(self.lean_share) | {"sd_between_voxels": self.liver.spread} if self.liver else None
        first = next(filter(None, [*each, liver]), {})
        return {"units": self.units, **first, "lesions": each, "liver": liver, "uptake_min": self.uptake_min}


def _hottest(measurements: Sequence[Measurement]) -> Measurement | None:
    return max(measurements, key=lambda each: each.values["peak"].value or 0, default=None)


def close_up_mm(measurements: Sequence[Measurement]) -> float:
    sizes_mm = [np.multiply(each.mask.grid.shape_zyx, each.mask.grid.spacing_mm_zyx).max() for each in measurements]
    voxel_mm = max((max(each.mask.grid.spacing_mm_zyx) for each in measurements), default=1)
    return float(max(2.5 * max(sizes_mm, default=0), 20 * voxel_mm))


def findings(
    exam: Measurable, measurements: Sequence[Measurement], settings: ExamSettings, with_pictures: bool = True
) -> Findings:
    image, lead = exam.image, _hottest([each for each in measurements if not each.target.is_liver] or measurements)
    uptake_min, frame_s = exam.times_at(lead.peak_mm if lead else None)
    notes = [*exam.notes, *(note for each in measurements for note in [*each.notes, each.no_interval] if note)]
    lean_share, width_mm = exam.lean_share(settings.lean_mass), close_up_mm(measurements)
    if image.stated_units == "SUV" and lean_share is None:
        notes.append("There is no SUL, which needs a plausible weight and height, and the sex.")
    voxels = " × ".join(f"{mm:.3g}" for mm in image.grid.spacing_mm_zyx[::-1])
    protocol = {**image.protocol, "Voxels": f"{voxels} mm", "Nuclide": image.exam.nuclide or ""}
    return Findings(
        settings=ExamSettings(filter_mm=settings.filter_mm, lean_mass=settings.lean_mass),
        units=image.stated_units,
        grid=image.grid,
        lean_share=lean_share,
        measurements=list(measurements),
        noise=exam.noise.words if exam.noise else "",
        weight_kg=image.exam.weight_kg,
        dose_mbq=image.exam.dose_bq and image.exam.dose_bq / 1e6,
        uptake_min=uptake_min,
        frame_s=frame_s,
        protocol={key: text for key, text in protocol.items() if text}
        | ({"Added filter": f"{as_text(exam.filter_mm)} mm"} if any(exam.filter_mm) else {}),
        notes=list(dict.fromkeys(notes)),
        overview=projection(image, [(each.peak_mm, width_mm / 2) for each in measurements]) if with_pictures else None,
        close_ups=[
            slice_about(image, each.target.centre_mm if each.target.is_liver else each.peak_mm, width_mm, each.mask)
            for each in measurements[: MOST_PICTURES * with_pictures]
        ],
    )
