"""What a sweep reconstructs, and which lesions it is given."""

from typing import Annotated, Any

from pydantic import Field

from petgui.model.errors import SettingError
from petgui.model.settings import AnyNumbers, Names, OneOrTwoNumbers, Seed, Settings, choices
from petgui.recon.binning import BinningSettings
from petgui.recon.corrections.settings import CorrectionSettings

# Each scheme's title, its method, and whether it models the PSF. All four take the same sinogram.
SCHEMES = {
    "fore-osem2d": ("FORE-OSEM2D", "fore-osem2d", False),
    "aw-osem3d": ("AW-OSEM3D", "aw-osem3d", False),
    "lor-osem3d": ("LOR-OSEM3D", "lor-osem3d", False),
    "lor-osem3d-psf": ("LOR-OSEM3D + PSF", "lor-osem3d", True),
}
ENSEMBLES = {
    "scans": "The scans as they are",
    "splits": "Splits of one scan",
    "replicates": "Bootstrap replicates of one scan",
}


class SweepSettings(CorrectionSettings, BinningSettings):
    schemes: Names = Field(
        default=tuple(SCHEMES),
        title="Schemes",
        description=f"NAME,NAME: of {', '.join(SCHEMES)}.",
        json_schema_extra={"options": {name: title for name, (title, *_) in SCHEMES.items()}},
    )
    iterations: int = Field(default=10, ge=1, le=50, title="Iterations", description="Each one up to this is read.")
    subsets: int | None = Field(
        default=None, ge=1, title="Subsets", description="By default 7, or fewer if counts are sparse."
    )
    filters_sd_voxels: Annotated[tuple[Annotated[float, Field(ge=0, le=10)], ...], AnyNumbers] = Field(
        default=tuple(step / 5 for step in range(11)),
        title="Filter SDs (voxels)",
        description="SD,SD,...: of the 3-D Gaussians that are tried.",
    )
    voxel_mm: Annotated[tuple[Annotated[float, Field(ge=0.05, le=100)], ...], OneOrTwoNumbers] | None = Field(
        default=None, title="Voxel size (mm)", description="SIZE[,AXIAL] in mm. By default the scanner's usual."
    )
    ensemble: str | None = Field(
        default=None,
        title="Noise ensemble",
        description="Where lesion-free copies come from. By default the scans, or splits if there is only one.",
        json_schema_extra=choices(ENSEMBLES),
    )
    copies: int = Field(default=4, ge=2, le=100, title="Copies", description="How many splits or replicates.")
    seed: Seed = 0

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        if not self.schemes:
            raise SettingError("schemes", "choose at least one")
        if unknown := [name for name in self.schemes if name not in SCHEMES]:
            raise SettingError("schemes", f"'{unknown[0]}' is not one of {', '.join(SCHEMES)}")
        if self.psf and not any(SCHEMES[name][2] for name in self.schemes):
            raise SettingError("psf", "in a sweep it belongs to the scheme lor-osem3d-psf")


class ScatterSettings(Settings):
    lesions: int = Field(default=15, ge=1, le=200, title="Lesions in each set", description="Scattered over the mask.")
    sets: int = Field(default=2, ge=1, le=50, title="Sets", description="Each is inserted into every copy of the scan.")
    diameters_mm: Annotated[tuple[Annotated[float, Field(ge=0.2, le=100)], ...], AnyNumbers] = Field(
        default=(8, 10, 12), title="Diameters (mm)", description="D,D,...: the lesions take these in turn."
    )
    contrast: float = Field(
        default=3,
        gt=1,
        le=1000,
        title="Contrast",
        description="A lesion's concentration over that of its surroundings.",
    )
