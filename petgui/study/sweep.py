"""A sweep on disk: an ensemble of scans by several schemes and iterations, its lesions, and its search mask."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from petgui.formats.stored_array import map_array, write_array
from petgui.model.exam import Exam
from petgui.model.lesion import Lesion
from petgui.model.scan import Fingerprint
from petgui.model.volume import Grid, Units, Volume
from petgui.observers.cases import Member
from petgui.observers.reading import ObserverSettings
from petgui.study.item import Item
from petgui.study.run import InputRecord


class SweepRecord(BaseModel):
    """`item.json`. It holds no path or file name."""

    model_config = ConfigDict(frozen=True)

    label: str
    # Lesions are part of the paper's phantom, are inserted into the counts, lay in the scanned object, or the same
    # in images that were reconstructed elsewhere.
    origin: Literal["paper", "inserted", "physical", "imported"]
    settings: dict[str, Any] = {}  # `SweepSettings`, with nothing left open
    asked: dict[str, Any] = {}  # by a command, so that repeating it resumes the sweep
    inputs: list[InputRecord] = []
    correction_inputs: dict[str, InputRecord] = {}
    grid: Grid  # upright, and cut to the body
    units: Units = "arbitrary"
    schemes: dict[str, str]  # titles by key
    iterations: list[int]
    filters_sd_voxels: list[float]
    members: list[Member]  # in the order of the inputs. Those with inserted lesions are not listed
    lesions: list[Lesion] = []
    counts: list[tuple[Member, tuple[float, float, float]]] = []  # prompts, and the estimated randoms and scatter
    observer: ObserverSettings = ObserverSettings()
    notes: list[str] = []
    versions: dict[str, str]


class Sweep(Item[SweepRecord]):
    SECTION, NOUN, RECORD = "sweeps", "sweep", SweepRecord

    @property
    def members(self) -> list[Member]:
        record = self.record
        groups = dict.fromkeys(lesion.group for lesion in record.lesions if record.origin == "inserted")
        return record.members + [Member(group, member.level) for group in groups for member in record.members]

    def lesions_in(self, group: str | None) -> list[Lesion]:
        return [lesion for lesion in self.record.lesions if lesion.group == group]

    def _path(self, member: Member, scheme: int) -> Path:
        """Its name changes with the lesions that were inserted, so that no image outlives them."""
        inserted = self.lesions_in(member.group) if self.record.origin == "inserted" else []
        key = repr([member.group, [(*each.centre_mm, each.diameter_mm, each.contrast) for each in inserted]])
        return self.folder / f"images-{Fingerprint.of(key.encode()).sha256[:12]}-{member.level}-{scheme}.npy"

    def _paths(self, members: Sequence[Member]) -> list[Path]:
        return [self._path(member, scheme) for member in members for scheme in range(len(self.record.schemes))]

    def missing(self) -> list[Member]:
        return [member for member in self.members if not all(path.exists() for path in self._paths([member]))]

    def iterates(self, member: Member, scheme: int) -> NDArray[np.float32]:
        """Unfiltered, by (iteration, z, y, x). They are read from disk as they are used."""
        return map_array(self._path(member, scheme))

    def store(self, member: Member, scheme: int, iterates: NDArray[np.float32]) -> None:
        write_array(self._path(member, scheme), iterates)

    def remove_outdated(self) -> None:
        for path in set(self.folder.glob("images-*.npy")) - set(self._paths(self.members)):
            path.unlink()

    def mean_image(self, group: str | None, scheme: int = -1) -> Volume | None:
        """Over the finished scans of this set of lesions, at the last iteration."""
        missing, record = self.missing(), self.record
        done = [member for member in self.members if member.group == group and member not in missing]
        if not done:
            return None
        total = sum(np.asarray(self.iterates(member, scheme % len(record.schemes))[-1]) for member in done)
        return Volume(np.asarray(total / np.float32(len(done))), record.grid, record.units, Exam())

    def mask(self) -> NDArray[np.bool_] | None:
        path = self.folder / "mask.npy"
        return np.array(map_array(path), bool) if path.exists() else None

    def set_mask(self, mask: NDArray[np.bool_]) -> None:
        write_array(self.folder / "mask.npy", mask)
