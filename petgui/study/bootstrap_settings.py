"""The settings of a bootstrap run, and what follows from them before any data are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from petgui.model.errors import InputError, SettingError
from petgui.model.layout import SinogramLayout
from petgui.model.scan import ListMode, Scan
from petgui.model.scanner import Protocol
from petgui.model.settings import Seed, TwoNumbers, choices
from petgui.recon.methods import METHODS
from petgui.recon.plan import Plan
from petgui.recon.settings import ReconSettings
from petgui.resampling.methods import RESAMPLINGS

USUAL_REPLICATES = 500
LEAST_SCANS_FOR_SNP_BY_DEFAULT = 10
MOST_KEPT_BYTES = 2 * 10**9
MOST_BLOCK_REPLICATES, MOST_BLOCK_BYTES, MOST_BLOCK_CORE_SECONDS = 32, 256 * 2**20, 20


class BootstrapSettings(ReconSettings):
    resample: str | None = Field(
        default=None,
        title="Resampling",
        description="How replicates are made. By default snp from ten scans up, else lmnp for list-mode or sp.",
        json_schema_extra=choices({name: method.title for name, method in RESAMPLINGS.items()}),
    )
    replicates: int | None = Field(
        default=None,
        ge=2,
        le=100_000,
        title="Replicates",
        description=f"In all, so a larger number extends a run. "
        f"By default {USUAL_REPLICATES}, or one per repeated scan.",
    )
    seed: Seed = 0
    keep_slices: Annotated[tuple[int, int], TwoNumbers] | None = Field(
        default=None,
        title="Keep slices",
        description="FIRST,LAST, from 1: the slices whose replicates are stored for PDFs and covariance. "
        "By default all, or a slab of 2 GB around the counts. Maps always cover the whole volume.",
    )


def geometry_of(layout: SinogramLayout) -> SinogramLayout:
    """Without what does not move a line of response."""
    scanner = layout.scanner and replace(layout.scanner, name="", system_names=(), usual=Protocol())
    return replace(layout, scanner=scanner, tof_bins=1)


def with_method(scans: Sequence[Scan], settings: BootstrapSettings) -> BootstrapSettings:
    """Fills in the resampling and the replicates, and refuses scans that they do not suit."""
    if not scans:
        raise InputError("A run needs at least one scan")
    first = scans[0]
    for other in scans[1:]:
        if geometry_of(other.layout) != geometry_of(first.layout):
            raise InputError(
                f"The scans differ in geometry. {first.name}: {first.layout.describe()}. "
                f"{other.name}: {other.layout.describe()}"
            )
        if other.exam.patient_position != first.exam.patient_position:
            raise InputError(
                f"The scans differ in geometry: the patient lay differently in {first.name} and {other.name}"
            )
    usual = "lmnp" if isinstance(first.bed.prompts, ListMode) else "sp"
    resample = settings.resample or ("snp" if len(scans) >= LEAST_SCANS_FOR_SNP_BY_DEFAULT else usual)
    if len(scans) < RESAMPLINGS[resample].least_scans:
        raise SettingError("resample", f"{resample} needs at least two equivalent scans, and there is only one")
    replicates = settings.replicates or (len(scans) if resample == "repeats" else USUAL_REPLICATES)
    if resample == "repeats" and replicates > len(scans):
        raise SettingError("replicates", f"repeats gives one for each scan, and there are only {len(scans)} scans")
    return settings.model_copy(update={"resample": resample, "replicates": replicates})


def usual_label(settings: BootstrapSettings, scans: int) -> str:
    """The paper's name for the method, such as SNP10."""
    method = RESAMPLINGS[settings.resample or ""]
    return method.abbreviation + (str(scans) if scans > 1 and settings.resample != "repeats" else "")


def block_size(settings: BootstrapSettings, plan: Plan) -> int:
    """From the geometry alone."""
    effort = METHODS[settings.method].effort(plan, 1.0)
    in_time = max(int(MOST_BLOCK_CORE_SECONDS / effort.replicate_s), effort.replicates_at_once, 2)
    most = max(min(MOST_BLOCK_REPLICATES, MOST_BLOCK_BYTES // (4 * plan.grid.size), in_time), 1)
    return 1 << (most.bit_length() - 1)


def kept_planes(settings: BootstrapSettings, plan: Plan, slice_counts: NDArray[np.float64]) -> range:
    planes = plan.grid.shape_zyx[0]
    if settings.keep_slices:
        first, last = settings.keep_slices
        if not 1 <= first <= last <= planes:
            raise SettingError("keep_slices", f"{first} to {last} is not a range within slices 1 to {planes}")
        return range(first - 1, last)
    plane_bytes = 4 * plan.grid.size // planes * (settings.replicates or USUAL_REPLICATES)
    count = min(max(MOST_KEPT_BYTES // plane_bytes, 1), planes)
    centre_mm = np.average(np.arange(len(slice_counts)), weights=slice_counts + 1e-9) * plan.layout.geometry.slice_mm
    centre = int(abs(plan.field.output[2].centres_mm - centre_mm).argmin())
    first = min(max(centre - count // 2, 0), planes - count)
    return range(first, first + count)


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory_bytes: int
    disk_bytes: int


def disk_bytes(plan: Plan, replicates: int, planes: range) -> int:
    """Replicates, and the summary twice over while one replaces the other."""
    return 4 * plan.grid.size // plan.grid.shape_zyx[0] * len(planes) * replicates + 2 * 20 * plan.grid.size


def cost(settings: BootstrapSettings, plan: Plan, planes: range, scans: int, occupancy: float, threads: int) -> Cost:
    """Rough, for a current workstation. `occupancy` is the share of bins that hold counts in one scan."""
    replicates, block = settings.replicates or USUAL_REPLICATES, block_size(settings, plan)
    if scans > 1:  # replicates then differ in which bins they occupy
        occupancy = 1 - (1 - occupancy) ** min(scans, 16)
    effort, occupied = METHODS[settings.method].effort(plan, occupancy), plan.layout.size * occupancy
    replicate_s = effort.replicate_s + 1e-8 * occupied + 5e-9 * plan.grid.size
    held = (1 if settings.resample == "repeats" else scans) + (block if effort.replicates_at_once > 1 else 0)
    memory = effort.shared_bytes + min(threads, block) * effort.bytes_per_thread + 6 * occupied * held
    return Cost(
        effort.setup_s / min(threads, 4) + replicates * replicate_s / min(threads, block),
        int(memory + (12 * block + 20) * plan.grid.size + 4 * plan.layout.size + 2e8),
        disk_bytes(plan, replicates, planes),
    )
