"""A normalisation and a calibration factor from a scan of a uniform cylinder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from petgui.compute.workers import Workers
from petgui.formats.interfile import normalisation
from petgui.formats.writing import check_ending, check_outputs
from petgui.model.errors import InputError, SettingError
from petgui.model.normalisation import Normalisation
from petgui.model.scan import Scan
from petgui.recon.corrections.settings import ESTIMATE, FILE, NONE, CorrectionSettings
from petgui.recon.field import field_radius_mm
from petgui.recon.settings import ReconSettings
from petgui.study.correcting import cylinder_normalisation
from petgui.study.correction_inputs import CorrectionInputs, about, opened
from petgui.study.reconstruction import reconstruct

_MOST_SPREAD = 0.1  # of the smoothed image inside the cylinder, over its mean


class CalibrateSettings(CorrectionSettings):
    activity_bq_ml: float | None = Field(
        default=None,
        gt=0,
        le=1e9,
        title="Concentration (Bq/ml)",
        description="In the cylinder at the start of its scan. Without it, only the efficiencies are estimated.",
    )


@dataclass(frozen=True, eq=False)
class Calibrated:
    normalisation: Normalisation | None  # None if the one that was used is not made of components
    factor: float | None


def _inner_mean(scan: Scan, settings: ReconSettings, given: CorrectionInputs, workers: Workers) -> float:
    """Over the middle half of the slices, within 0.7 of the radius."""
    values = reconstruct(scan, settings, workers, None, given).values
    plane = values[len(values) // 4 : len(values) - len(values) // 4].mean(axis=0)
    is_inside = plane > 0.5 * np.average(plane, weights=plane.astype(np.float64) + 1e-30)
    offsets = np.indices(plane.shape).T - np.argwhere(is_inside).mean(axis=0)
    inner = plane[0.7**2 * is_inside.sum() / np.pi >= (offsets**2).sum(axis=-1).T]
    if not inner.std() < _MOST_SPREAD * inner.mean():
        raise InputError(f"{scan.name} does not reconstruct as a uniform cylinder. Check the scan and its mu-map")
    return float(inner.mean())


def calibrate(
    scan: Scan,
    output: Path | None,
    settings: CalibrateSettings,
    given: CorrectionInputs | None,
    overwrite: bool,
    workers: Workers,
) -> Calibrated:
    """The efficiencies are the cylinder's own, unless a normalisation is given."""
    settings, inputs = opened(settings, given, scan, workers.progress)
    estimates = settings.norm in (None, ESTIMATE)
    if settings.calibration:
        raise SettingError("calibration", "that is what this finds. Give the cylinder's concentration")
    if not (estimates or settings.activity_bq_ml):
        raise SettingError(
            "activity_bq_ml", "with a normalisation given, only the factor is left to find, which needs it"
        )
    if settings.activity_bq_ml and settings.mu == NONE:
        raise SettingError("mu", "a calibration needs the cylinder's CT or mu-map, since its wall attenuates too")
    if output:
        check_ending(output, [normalisation.ENDING])
        check_outputs(normalisation.output_files(output), scan.sources + inputs.sources, overwrite)
        if not (estimates or isinstance(inputs.norm, Normalisation)):
            raise SettingError("norm", "only components can be written with a factor. Leave out the output file")
    norm, factor = inputs.norm, None
    if estimates:
        with about("norm", scan):
            norm = cylinder_normalisation(scan, workers)
        settings = settings.model_copy(update={"norm": FILE})
    if settings.activity_bq_ml:
        voxel_mm = field_radius_mm(scan.layout) / 40
        values: dict[str, Any] = settings.model_dump(exclude={"activity_bq_ml"}) | {"calibration": 1}
        recon = ReconSettings(method="lor-osem3d", voxel_mm=(voxel_mm,), filter_mm=(1.5 * voxel_mm,), **values)
        try:
            factor = settings.activity_bq_ml / _inner_mean(scan, recon, replace(inputs, norm=norm), workers)
        except SettingError as error:
            raise SettingError("activity_bq_ml", error.cause) if error.setting == "calibration" else error from None
    components = replace(norm, calibration_factor=factor, sources=()) if isinstance(norm, Normalisation) else None
    if output and components:
        normalisation.write(components, output)
    return Calibrated(components, factor)
