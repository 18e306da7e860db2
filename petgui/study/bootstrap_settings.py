"""The settings of a bootstrap run, and what follows from them before any data are read."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from petgui.model.errors import SettingError
from petgui.model.settings import TwoNumbers
from petgui.recon.corrections.settings import ESTIMATE, FILE, NONE
from petgui.recon.methods import METHODS
from petgui.recon.plan import Plan
from petgui.recon.settings import ReconSettings
from petgui.study.resampling_settings import USUAL_REPLICATES, ResamplingSettings

MOST_KEPT_BYTES = 2 * 10**9
MOST_BLOCK_REPLICATES, MOST_BLOCK_BYTES, MOST_BLOCK_CORE_SECONDS = 32, 256 * 2**20, 20
_SCATTER_S = 5


class BootstrapSettings(ResamplingSettings, ReconSettings):
    keep_slices: Annotated[tuple[int, int], TwoNumbers] | None = Field(
        default=None,
        title="Keep slices",
        description="FIRST,LAST, from 1: the slices whose replicates are stored for PDFs and covariance. "
        "By default all, or a slab of 2 GB around the counts. Maps always cover the whole volume.",
    )
    scatter_per_replicate: bool = Field(
        default=False,
        title="Estimate scatter for each replicate",
        description="Slower. By default it is estimated once, so that the estimate's own noise is left out.",
    )


def block_size(settings: BootstrapSettings, plan: Plan) -> int:
    """From the geometry alone."""
    effort = METHODS[settings.method].effort(plan, 1.0)
    in_time = max(int(MOST_BLOCK_CORE_SECONDS / effort.replicate_s), effort.replicates_at_once, 2)
    # An image of several beds is summed beside their own.
    is_joined = np.ptp(plan.field.output[2].centres_mm) > 1.1 * np.ptp(plan.field.z.centres_mm)
    most = max(
        min(MOST_BLOCK_REPLICATES, MOST_BLOCK_BYTES // (4 * plan.grid.size * (2 if is_joined else 1)), in_time), 1
    )
    return 1 << (most.bit_length() - 1)


def kept_planes(settings: BootstrapSettings, plan: Plan, slice_counts: NDArray[np.float64] | None) -> range:
    """Around the counts of one bed, or else around the middle."""
    planes = plan.grid.shape_zyx[0]
    if settings.keep_slices:
        first, last = settings.keep_slices
        if not 1 <= first <= last <= planes:
            raise SettingError("keep_slices", f"{first} to {last} is not a range within slices 1 to {planes}")
        return range(first - 1, last)
    plane_bytes = 4 * plan.grid.size // planes * (settings.replicates or USUAL_REPLICATES)
    count = min(max(MOST_KEPT_BYTES // plane_bytes, 1), planes)
    centre = planes // 2
    if slice_counts is not None:
        centre_slice = np.average(np.arange(len(slice_counts)), weights=slice_counts + 1e-9)
        centre = int(abs(plan.field.output[2].centres_mm - centre_slice * plan.layout.geometry.slice_mm).argmin())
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
    is_model, occupied = settings.resample == "model", plan.layout.size * occupancy
    # Replicates of several scans, or of a model, differ in which bins they occupy.
    in_any = 1 - (1 - occupancy) ** (16 if is_model else min(scans, 16))
    effort = METHODS[settings.method].effort(plan, occupancy)
    if effort.replicates_at_once > 1 or settings.resample in ("lmnp", "sp"):
        effort = METHODS[settings.method].effort(plan, in_any)
    replicate_s = effort.replicate_s + 1.5e-8 * occupied + 2e-9 * plan.layout.size * is_model + 5e-9 * plan.grid.size
    setup_s, dense_terms = (1 + is_model) * effort.setup_s, (settings.mu != NONE) + (settings.norm == FILE)
    if settings.randoms == ESTIMATE:
        scanner, before_s = plan.layout.geometry, replicate_s
        replicate_s += (
            1e-9 * plan.layout.bins * scanner.crystals_per_ring * scanner.rings * (plan.layout.max_ring_difference + 8)
        )
        setup_s += 12 * (replicate_s - before_s)
    if settings.scatter == ESTIMATE:
        setup_s, replicate_s = setup_s + _SCATTER_S, replicate_s + _SCATTER_S * settings.scatter_per_replicate
    held = (scans if settings.resample == "snp" else 2) + (block if effort.replicates_at_once > 1 else 0)
    memory = effort.shared_bytes + min(threads, block) * effort.bytes_per_thread + min(10 * occupied * held, 1e9)
    return Cost(
        setup_s / min(threads, 4) + replicates * replicate_s / min(threads, block),
        int(memory + (12 * block + 20) * plan.grid.size + 4 * (1 + dense_terms) * plan.layout.size + 2e8),
        disk_bytes(plan, replicates, planes),
    )
