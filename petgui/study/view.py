"""What a study keeps of the window: how it is being looked at, and the regions that were drawn."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, ValidationError

from petgui.model.errors import InputError
from petgui.model.region import Region
from petgui.model.volume import Position
from petgui.study.folder import Study
from petgui.study.run import RunRecord

USUAL_THRESHOLD_PERCENT = 10.0


class View(BaseModel):
    model_config = ConfigDict(frozen=True)

    cursor_mm: Position | None = None
    zoom: float = 1.0
    centre_mm: Position | None = None  # of the zoom
    maps: tuple[str, ...] = ("mean", "variance")
    plane: str = "transaxial"  # where several runs stand side by side
    colour_map: str = "inverse-grey"
    levels: dict[str, tuple[float, float]] = {}  # by map, where the user has set them
    hidden: tuple[str, ...] = ()  # keys of runs and images
    group: str | None = None  # whose runs are drawn
    region: str | None = None  # by name; without one, tables take the usual threshold
    references: tuple[str, ...] = ()  # keys of the runs that the user chose, the latest first
    pools_planes: bool = False
    tests_whole_planes: bool = False

    @classmethod
    def saved_in(cls, study: Study) -> View:
        try:
            return cls.model_validate(study.get("view", {}))
        except ValidationError:
            return cls()

    def group_among(self, records: Sequence[RunRecord]) -> str | None:
        groups = [record.role.group for record in records]
        return self.group if self.group in groups or not groups else groups[0]

    def region_among(self, regions: Sequence[Region]) -> Region:
        return next((each for each in regions if each.name == self.region), Region.above(USUAL_THRESHOLD_PERCENT))


def saved_regions(study: Study) -> list[Region]:
    try:
        return [Region(**entry) for entry in study.get("regions", [])]
    except InputError, TypeError:
        raise InputError(f"The regions of the study {study.name} are damaged") from None
