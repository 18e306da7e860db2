"""What `info` says about a scan, an image or a study."""

import math
from typing import Any

import numpy as np

from petgui.analysis.suv import suv_factor
from petgui.formats.entry import Data
from petgui.formats.opening import NeedsGeometry
from petgui.model.normalisation import Normalisation
from petgui.model.progress import Progress
from petgui.model.scan import Bed, ListMode, Scan, Sinogram
from petgui.model.volume import Series, Volume
from petgui.study.folder import Study


def describe(data: Data | Study, progress: Progress) -> dict[str, Any]:
    """Plain values, fit for JSON. What is undefined is None."""
    if isinstance(data, Study):
        runs = {run.label: {"replicates": run.progress()[0], "notes": run.record.notes} for run in data.runs()}
        return {"kind": "study", "runs": runs}
    if isinstance(data, Scan):
        return _describe_scan(data, progress)
    if isinstance(data, Normalisation):
        shapes = {name: list(shape) for name, shape in data.stored_shapes.items()}
        return {
            "kind": "normalisation",
            "system": data.system,
            "calibration_factor": data.calibration_factor,
            "components": shapes,
        }
    frames_s = data.frames_s if isinstance(data, Series) else None
    return (
        _describe_images(data.volumes)
        | {"frames_s": frames_s and list(map(list, frames_s))}
        | _describe_suv(data.volumes[0])
    )


def describe_unplaced(need: NeedsGeometry, progress: Progress) -> dict[str, Any]:
    """What holds whatever the geometry."""
    found = describe(need.unplaced(progress), progress.unheard())
    progress.note(f"{need}.")
    placed = [
        "scanner",
        "planes",
        "views",
        "bins",
        "span",
        "max_ring_difference",
        "spacing_mm_zyx",
        "max_position_lps_mm",
    ]
    return {key: None if key in placed else value for key, value in found.items()}


def _describe_suv(volume: Volume) -> dict[str, Any]:
    """The factor is that of the first slice of the first frame."""
    found = suv_factor(volume)
    factor = found.factors[0] if found.factors else None
    return {"suv": {"factor": factor, "derivation": found.steps, "problems": list(found.problems.values())}}


def _describe_images(volumes: tuple[Volume, ...]) -> dict[str, Any]:
    grid, finite = volumes[0].grid, [np.ma.masked_invalid(volume.values, copy=False) for volume in volumes]
    finite = [values for values in finite if values.count()]
    hottest = max(finite, key=lambda values: values.max(), default=None)
    peak = None if hottest is None else np.unravel_index(hottest.argmax(), grid.shape_zyx)
    return {
        "kind": "image",
        "shape_zyx": list(grid.shape_zyx),
        "spacing_mm_zyx": list(grid.spacing_mm_zyx),
        "frames": len(volumes),
        "units": volumes[0].units,
        "sum": sum(float(values.sum(dtype=np.float64)) for values in finite) if finite else None,
        "min": min((float(values.min()) for values in finite), default=None),
        "max": None if hottest is None else float(hottest.max()),
        "max_position_lps_mm": peak and list(grid.position_mm([int(index) for index in peak])),
        "undefined_voxels": grid.size * len(volumes) - sum(int(values.count()) for values in finite),
        "corrections": list(volumes[0].corrections),
        "orientation_known": grid.oriented,
        "patient_position": volumes[0].exam.patient_position,
    }


def _describe_bed(bed: Bed, progress: Progress) -> dict[str, Any]:
    if isinstance(bed.prompts, ListMode):
        return {"kind": "list-mode", **_event_totals(bed.prompts, progress)}
    return {
        "kind": "sinogram",
        **_sinogram_totals(bed.prompts, progress),
        "delayeds": bed.delayeds and _sinogram_totals(bed.delayeds, progress)["counts"],
        "duration_s": bed.frame_s and bed.frame_s[1] - bed.frame_s[0],
    }


def _describe_scan(scan: Scan, progress: Progress) -> dict[str, Any]:
    """Counts and durations are summed over the beds."""
    progress.start("Reading the scan", sum(1 + bool(bed.delayeds) for bed in scan.beds))
    layout, beds = scan.layout, [_describe_bed(bed, progress) for bed in scan.beds]
    joins: dict[str, Any] = {"kind": min, "min": min, "max": max}
    content = {
        key: None if None in (values := [bed.get(key) for bed in beds]) else joins.get(key, sum)(values)
        for key in beds[0]
    }
    return content | {
        "beds": len(beds),
        "scanner": layout.scanner and layout.scanner.name,
        "planes": layout.planes,
        "views": layout.views,
        "bins": layout.bins,
        "span": layout.span,
        "max_ring_difference": layout.max_ring_difference,
        "arc_corrected": layout.arc_corrected,
        "tof_bins": layout.tof_bins,
        "patient_position": scan.exam.patient_position,
        "nuclide": scan.exam.nuclide,
    }


def _event_totals(source: ListMode, progress: Progress) -> dict[str, Any]:
    prompts, events, first_ms, last_ms = 0, 0, math.inf, 0
    for piece in source.read(progress):
        prompts += int(np.count_nonzero(piece.is_prompt)) + piece.outside[0]
        events += len(piece.is_prompt) + sum(piece.outside)
        first_ms, last_ms = min(first_ms, piece.first_ms), piece.last_ms
    return {"prompts": prompts, "delayeds": events - prompts, "duration_s": (last_ms - first_ms + 1) / 1000}


def _sinogram_totals(source: Sinogram, progress: Progress) -> dict[str, float | None]:
    undefined: dict[str, float | None] = dict.fromkeys(["counts", "min", "max"])
    if source.is_template:
        progress.note("The data file is empty, so this is only a description of a geometry.")
        return undefined
    with np.errstate(invalid="ignore"):
        parts = np.array(
            [(piece.sum(dtype=np.float64), piece.min(), piece.max()) for _, piece in source.read(progress)]
        )
    if not np.isfinite(parts).all():
        progress.note("The sinogram holds values that are not numbers (NaN or infinite), and cannot be reconstructed.")
        return undefined
    if parts[:, 1].min() < 0:
        progress.note("The sinogram holds negative values, so it is not raw counts.")
    return {"counts": float(parts[:, 0].sum()), "min": float(parts[:, 1].min()), "max": float(parts[:, 2].max())}
