"""The settings of a reconstruction, and how those left open are filled from the data."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field as Setting

from petgui.model.errors import InputError, SettingError
from petgui.model.layout import SinogramLayout, smallest_span
from petgui.model.scan import ListMode, Scan
from petgui.model.settings import AnyNumbers, OneOrTwoNumbers, choices
from petgui.model.volume import Grid
from petgui.recon.binning import BinningSettings, binned_layout
from petgui.recon.corrections.settings import CorrectionSettings
from petgui.recon.field import Field, default_grid
from petgui.recon.methods import METHODS
from petgui.recon.plan import Plan

# A subset that misses a voxel zeroes it for good, so sparse data get fewer subsets.
LEAST_COUNTS_PER_SUBSET = 1000
MOST_DEFAULT_ITERATIONS = 16
MOST_DEFAULT_BINS = 10**8
MAX_WORKING_BYTES = 16 * 10**9

FilterMm = Annotated[
    tuple[Annotated[float, Setting(ge=0, le=100)], ...],
    OneOrTwoNumbers,
    Setting(title="Filter FWHM (mm)", description="FWHM[,AXIAL] of the Gaussian filter, in mm; 0 for none."),
]


class ReconSettings(CorrectionSettings, BinningSettings):
    method: str = Setting(
        default="osem2d",
        title="Reconstruction",
        description="How images are reconstructed.",
        json_schema_extra=choices({name: method.title for name, method in METHODS.items()}),
    )
    iterations: int | None = Setting(
        default=None, ge=1, le=1000, title="Iterations", description="Full passes over the data."
    )
    subsets: int | None = Setting(
        default=None,
        ge=1,
        title="Subsets",
        description="By default the scanner's usual number, or fewer if counts are sparse.",
    )
    window: str = Setting(
        default="ramp",
        title="FBP filter",
        description="The plain ramp, or the smoother ramp with a Hann window. It acts within the planes.",
        json_schema_extra=choices({"ramp": "Ramp", "hann": "Ramp with a Hann window"}),
    )
    cutoff: float = Setting(
        default=0.5,
        ge=0.02,
        le=0.5,
        title="Cut-off",
        description="Of FBP's filter, in cycles per voxel, or per bin if bins are wider. 0.5 keeps every frequency.",
    )
    filter_mm: FilterMm = (0.0,)
    voxel_mm: Annotated[tuple[Annotated[float, Setting(ge=0.05, le=100)], ...], OneOrTwoNumbers] | None = Setting(
        default=None,
        title="Voxel size (mm)",
        description="SIZE[,AXIAL] in mm. Slices are half a ring apart unless given.",
    )
    matrix: int | None = Setting(default=None, ge=2, le=2048, title="Matrix", description="Voxels across the image.")
    keep_iterations: Annotated[tuple[Annotated[int, Setting(ge=1)], ...], AnyNumbers] | None = Setting(
        default=None,
        title="Also keep iterations",
        description="N,N,...: the images after these iterations are kept too, beside a single reconstruction's.",
    )


def idle_settings(method: str) -> tuple[str, ...]:
    """Those that this method has no use for."""
    return ("window", "cutoff") if METHODS[method].is_iterative else ("iterations", "subsets", "keep_iterations")


def with_usual_span[AnyBinningSettings: BinningSettings](
    scan: Scan, settings: AnyBinningSettings
) -> AnyBinningSettings:
    """List-mode is binned to the scanner's usual span. A sinogram has been binned already."""
    layout = scan.layout
    is_unbinned = isinstance(scan.beds[0].prompts, ListMode) and layout.span == 1
    usual = (layout.geometry.usual.span or smallest_span(layout.geometry, MOST_DEFAULT_BINS)) if is_unbinned else None
    span = settings.span or usual or layout.span
    return settings.model_copy(update={"span": span})


def input_layout(scan: Scan, settings: ReconSettings) -> SinogramLayout:
    """The layout to which the scan is binned for this method."""
    return METHODS[settings.method].input_layout(binned_layout(scan.layout, with_usual_span(scan, settings)))


def output_grid(scan: Scan, settings: ReconSettings, like: Grid | None) -> Grid:
    if like and (settings.voxel_mm or settings.matrix):
        raise SettingError("like", "it sets the grid, so give no voxel size or matrix with it")
    position = scan.exam.patient_position
    return like or default_grid(scan.layout, position, settings.voxel_mm, settings.matrix, scan.travel_mm)


def usual_subsets(layout: SinogramLayout, slice_counts: NDArray[np.float64]) -> int:
    """The most subsets, up to the usual number, that the median slice with counts can feed. They are of equal size,
    unless that would leave under half as many."""
    occupied = slice_counts[slice_counts > 0]
    affordable = np.median(occupied) / LEAST_COUNTS_PER_SUBSET if len(occupied) else 1
    most = max(min(layout.geometry.usual.subsets, int(affordable), layout.views // 8), 1)
    return next((subsets for subsets in range(most, (most - 1) // 2, -1) if layout.views % subsets == 0), most)


def resolve[AnyReconSettings: ReconSettings](
    scan: Scan, settings: AnyReconSettings, grid: Grid, slice_counts: NDArray[np.float64]
) -> tuple[AnyReconSettings, Plan]:
    """Fills in what was left open, given the counts in each slice. Refuses what would not fit in memory."""
    layout = input_layout(scan, settings)
    usual = layout.geometry.usual
    idle = {name: ReconSettings.model_fields[name].default for name in idle_settings(settings.method)}
    settings = settings.model_copy(update=idle)
    subsets = settings.subsets or usual_subsets(layout, slice_counts)
    if subsets > layout.views:
        raise SettingError("subsets", f"{subsets} is more than the {layout.views} views of these data")
    # With fewer subsets than usual, more iterations make up the number of updates, within reason.
    matching = min(
        math.ceil(usual.iterations * usual.subsets / subsets), max(MOST_DEFAULT_ITERATIONS, usual.iterations)
    )
    iterations = settings.iterations or matching
    field = Field.of(layout, grid, scan.exam.patient_position)
    plan = Plan(
        layout, grid, field, iterations, subsets, settings.filter_mm, settings.cutoff, settings.window, settings.psf
    )
    needed_bytes = METHODS[settings.method].effort(plan, 0).shared_bytes
    needed_bytes += (32 + 12 * len(settings.keep_iterations or ())) * grid.size
    if needed_bytes > MAX_WORKING_BYTES:
        raise InputError(
            f"{grid.describe()} would need {needed_bytes / 1e9:.0f} GB of memory, and the limit is "
            f"{MAX_WORKING_BYTES / 1e9:.0f} GB. Choose larger voxels, a larger span or fewer subsets"
        )
    filled = {
        "max_ring_difference": layout.max_ring_difference,
        "views": layout.views,
        "iterations": iterations,
        "subsets": subsets,
    }
    return with_usual_span(scan, settings).model_copy(update=filled | idle), plan
