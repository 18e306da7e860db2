"""Which corrections to make, and from what."""

import os
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from petgui.model.settings import Settings, ThreeNumbers
from petgui.recon.corrections.mu_map import LEAST_KVP, MOST_KVP

NONE, ESTIMATE, GEOMETRY = "none", "estimate", "geometry"
FILE = "file"  # stands for a path wherever settings are recorded
# The settings that take a file, and the words that each takes instead.
SOURCES: dict[str, dict[str, str]] = {
    "mu": {NONE: "None"},
    "norm": {GEOMETRY: "Gaps and ring pairs", ESTIMATE: "This scan is a cylinder", NONE: "None"},
    "randoms": {ESTIMATE: "From the delayeds", NONE: "None"},
    "scatter": {ESTIMATE: "Simulated", NONE: "None"},
    "psf_file": {},
}


def _word_or_path(value: Any) -> Any:
    if isinstance(value, str) and value.strip().lower() in (NONE, ESTIMATE, GEOMETRY):
        return value.strip().lower()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


WordOrPath = Annotated[str, BeforeValidator(_word_or_path)]


def _source(name: str) -> dict[str, Any]:
    return {"words": dict(SOURCES[name])}


class CorrectionSettings(Settings):
    mu: WordOrPath | None = Field(
        default=None, title="Attenuation", description="A CT, or a mu-map in 1/cm.", json_schema_extra=_source("mu")
    )
    norm: WordOrPath | None = Field(
        default=None,
        title="Normalisation",
        description="A component file, a sinogram of factors or a scan of a uniform cylinder; 'estimate' if this scan "
        "is one. By default 'geometry': gaps and the ring pairs in each plane. 'none' is for data that STIR projected.",
        json_schema_extra=_source("norm"),
    )
    randoms: WordOrPath | None = Field(
        default=None,
        title="Randoms",
        description="A sinogram of expected randoms, or of delayeds. By default estimated from the scan's delayeds.",
        json_schema_extra=_source("randoms"),
    )
    scatter: WordOrPath | None = Field(
        default=None,
        title="Scatter",
        description="A sinogram of expected scattered counts. By default estimated wherever attenuation is given.",
        json_schema_extra=_source("scatter"),
    )
    psf: bool = Field(default=False, title="Model the detectors' blur (PSF)", description="For lor-osem3d and osem2d.")
    psf_file: WordOrPath | None = Field(
        default=None,
        title="Measured PSF",
        description="A CSV table of point sources' widths. By default the PSF follows from the crystals' geometry.",
        json_schema_extra=_source("psf_file"),
    )
    kvp: float | None = Field(
        default=None, ge=LEAST_KVP, le=MOST_KVP, title="CT voltage (kVp)", description="In place of the CT's own."
    )
    mu_shift_mm: Annotated[tuple[Annotated[float, Field(ge=-1e4, le=1e4)], ...], ThreeNumbers] | None = Field(
        default=None, title="Shift the CT (mm)", description="X,Y,Z: moves the CT or mu-map to the left, back and head."
    )
    calibration: float | None = Field(
        default=None,
        gt=0,
        le=1e30,
        title="Calibration",
        description="In Bq s per count, as `calibrate` or a Siemens header gives it. By default the normalisation's.",
    )
    norm_is_efficiency: bool = Field(
        default=False,
        title="File holds efficiencies",
        description="The normalisation sinogram holds efficiencies, and not their inverses as STIR's and Siemens' do.",
    )
