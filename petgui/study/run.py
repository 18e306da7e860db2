"""One run of a study: its record, its running moments and its blocks of replicate images."""

import mmap
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from petgui.analysis.moments import Moments
from petgui.formats.source import naming
from petgui.formats.writing import replacing, write_text
from petgui.model.errors import InputError
from petgui.model.exam import Exam
from petgui.model.layout import SinogramLayout
from petgui.model.volume import Calibration, Grid, Units, Volume

IMPORTED = "imported"  # the kind of a run that has no raw data
MAPS = {"estimate": "Estimate", "mean": "Mean", "variance": "Variance", "sd": "SD", "cv": "CV"}

# Windows cannot replace a file that is open, so in one program readers and the writer take turns.
_SUMMARY_TURN = threading.Lock()
_MOST_OPEN_BLOCKS = 32


class InputRecord(BaseModel):
    model_config = ConfigDict(frozen=True)

    size_bytes: int
    sha256: str
    recipe: dict[str, Any] | None = None


class Role(BaseModel):
    """A run's place in a comparison that petgui set up."""

    model_config = ConfigDict(frozen=True)

    group: str | None = None  # runs that are compared with each other; their labels end in it
    twins: tuple[int, int] | None = None  # the range of simulated scans that stand in for the input


class RunRecord(BaseModel):
    """`item.json`. It holds no path, file name or date of the subject's."""

    model_config = ConfigDict(frozen=True)

    kind: str = "bootstrap"
    label: str
    colour: int = 0  # its number in the palette
    settings: dict[str, Any]  # with nothing left open
    role: Role = Role()
    inputs: list[InputRecord] = []
    scans: int  # that were resampled: the inputs, pieces of one, or its twins
    corrections: list[str] = []  # in words
    correction_inputs: dict[str, InputRecord] = {}  # by the name of their setting
    beds: int = 1
    # Half-life in seconds, branching fraction and energy window in keV.
    tracer: tuple[float | None, float | None, tuple[float, float] | None] = (None, None, None)
    layout: SinogramLayout | None = None  # of the inputs
    grid: Grid
    patient_position: str | None
    exam: Exam | None = None  # undated; images in Bq/ml hold at its scan time
    protocol: dict[str, str] = {}
    units: Units = "arbitrary"
    duration_s: float | None  # of the scan whose noise the run shows
    counts: float | None = None  # that went into the estimate
    variance_scale: float = 1.0  # applies to variances and covariances, never to stored replicates
    block_size: int
    notes: list[str] = []
    versions: dict[str, str]

    @property
    def short_label(self) -> str:
        """Among the runs of its group."""
        return self.label.removesuffix(f" {self.role.group}") if self.role.group else self.label


@dataclass(eq=False)
class Summary:
    estimate: NDArray[np.float32]
    moments: Moments
    blocks: int
    bin_counts: NDArray[np.float64]  # of each replicate's sinogram: its total, and its fullest bin. Empty if imported


@dataclass(frozen=True)
class Block:
    """Replicates as (plane, y, x, replicate), stored unchunked so that they can be mapped into memory.

    A line of voxels then costs a few pages of each file, and does not wait for HDF5's one lock.
    """

    path: Path
    offset_bytes: int
    shape: tuple[int, ...]
    planes: range

    @classmethod
    def at(cls, path: Path) -> Block:
        with _reading(path) as file:
            stored, first = file["replicates"], int(file.attrs["first_plane"])
            return cls(path, stored.id.get_offset(), stored.shape, range(first, first + len(stored)))

    def _map(self) -> mmap.mmap:
        with naming(self.path.name), self.path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def values(self) -> NDArray[np.float32]:
        return np.ndarray(self.shape, "<f4", self._map(), self.offset_bytes)

    def request(self, voxels_zyx: NDArray[np.int64]) -> Callable[[], NDArray[np.float32]]:
        """Asks the disk for these voxels, and returns what waits for them: (voxel, replicate), NaN if not kept.

        Asking for all pages of all blocks first lets the disk fetch them side by side.
        """
        mapped, (z, y, x), replicates = self._map(), voxels_zyx.T, self.shape[3]
        is_kept = (z >= self.planes.start) & (z < self.planes.stop)
        numbers = (((z - self.planes.start) * self.shape[1] + y) * self.shape[2] + x)[is_kept]
        if hasattr(mmap, "MADV_WILLNEED"):
            ends = self.offset_bytes + 4 * replicates * numbers + np.array([[0], [4 * replicates - 1]])
            for page in np.unique(ends // mmap.PAGESIZE).tolist():
                mapped.madvise(mmap.MADV_WILLNEED, page * mmap.PAGESIZE, mmap.PAGESIZE)

        def collect() -> NDArray[np.float32]:
            found = np.full((len(z), replicates), np.nan, np.float32)
            found[is_kept] = np.ndarray(self.shape, "<f4", mapped, self.offset_bytes).reshape(-1, replicates)[numbers]
            return found

        return collect


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    try:
        with h5py.File(path, "r") as file:
            yield file
    except OSError, KeyError:
        raise InputError(f"The study's file {path.parent.name}/{path.name} is missing or damaged") from None


def _write_hdf5(path: Path, arrays: dict[str, NDArray[Any]], attributes: dict[str, int], turn: Any = None) -> None:
    """HDF5 only lays the file out. Python writes the values, and so reports a full disk cleanly."""
    with replacing(path, turn) as temporary, temporary.open("w+b") as stream:
        early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        with h5py.File(stream, "w") as file:
            file.attrs.update(attributes)
            offsets = [
                file.create_dataset(name, array.shape, array.dtype, dcpl=early, fill_time="never").id.get_offset()
                for name, array in arrays.items()
            ]
        for offset, array in zip(offsets, arrays.values(), strict=True):
            if array.size:
                stream.seek(offset)
                stream.write(np.ascontiguousarray(array).data)


@dataclass(frozen=True, eq=False)
class Maps:
    """A run's images as they stood at one moment."""

    run: Run
    record: RunRecord
    replicates: int
    blocks: int
    estimate: NDArray[np.float32]
    mean: NDArray[np.float32]
    variance: NDArray[np.float32]
    bin_counts: NDArray[np.float64]

    @property
    def sd(self) -> NDArray[np.float32]:
        return np.sqrt(self.variance)

    @property
    def cv(self) -> NDArray[np.float32]:
        """SD over mean, and 0 where the mean is not positive."""
        with np.errstate(over="ignore"):
            return np.divide(self.sd, self.mean, out=np.zeros_like(self.mean), where=self.mean > 1e-30)

    def kept_planes(self) -> list[int]:
        """Those for which every replicate was stored."""
        ranges = [set(block.planes) for block in self.run.blocks(self.blocks)]
        return sorted(set.intersection(*ranges)) if ranges else []

    def volume(self, name: str) -> Volume:
        if name not in MAPS:
            raise InputError(f"'{name}' is not a map. The maps are {', '.join(MAPS)}")
        if name != "estimate" and self.replicates < 2:
            raise InputError(f"The run '{self.record.label}' has fewer than two replicates so far. Resume it first")
        units = "arbitrary" if name in ("variance", "cv") else self.record.units
        record = self.record
        exam = record.exam if record.exam and name in ("estimate", "mean") else Exam(record.patient_position)
        return Volume(
            getattr(self, name),
            record.grid,
            units,
            exam,
            calibration=Calibration.of(units, exam.scan_time) if exam.scan_time and units == "Bq/ml" else None,
            duration_s=record.duration_s,
            protocol=record.protocol,
            corrections=tuple(record.corrections),
        )


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._blocks: dict[int, Block] = {}
        self.reload()

    def reload(self) -> None:
        with naming(f"The study's file {self.folder.name}/item.json"):
            try:
                self.record = RunRecord.model_validate_json((self.folder / "item.json").read_bytes())
            except ValidationError:
                raise InputError("it is damaged") from None

    @classmethod
    def create(cls, folder: Path, record: RunRecord, estimate: NDArray[np.float32]) -> None:
        write_text(folder / "item.json", record.model_dump_json(indent=1))
        cls(folder).write_summary(Summary(estimate, Moments.empty(estimate.shape), 0, np.empty((0, 2))))

    @property
    def label(self) -> str:
        return self.record.label

    def update(self, **changes: Any) -> None:
        self.reload()
        self.record = self.record.model_copy(update=changes)
        write_text(self.folder / "item.json", self.record.model_dump_json(indent=1))

    @staticmethod
    def stamp(folder: Path) -> tuple[int, ...]:
        """Changes whenever the run in this folder does."""
        stats = [path.stat() for path in (folder / "item.json", folder / "summary.h5") if path.exists()]
        return tuple(number for stat in stats for number in (stat.st_mtime_ns, stat.st_ino))

    def progress(self) -> tuple[int, int]:
        """The replicates and the blocks that are committed."""
        with _SUMMARY_TURN, _reading(self.folder / "summary.h5") as file:
            return int(file.attrs["replicates"]), int(file.attrs["blocks"])

    def read_summary(self) -> Summary:
        with _SUMMARY_TURN, _reading(self.folder / "summary.h5") as file:
            moments = Moments(int(file.attrs["replicates"]), file["mean"][...], file["squares"][...])
            return Summary(file["estimate"][...], moments, int(file.attrs["blocks"]), file["bin_counts"][...])

    def write_summary(self, summary: Summary) -> None:
        """The commit point: blocks beyond those that it counts do not exist."""
        arrays: dict[str, NDArray[Any]] = {
            "estimate": summary.estimate,
            "mean": summary.moments.mean,
            "squares": summary.moments.squares,
            "bin_counts": summary.bin_counts,
        }
        counts = {"replicates": summary.moments.count, "blocks": summary.blocks}
        _write_hdf5(self.folder / "summary.h5", arrays, counts, _SUMMARY_TURN)

    def _block_path(self, number: int) -> Path:
        return self.folder / f"block-{number:04d}.h5"

    def write_block(self, number: int, replicates: NDArray[np.float32], planes: range) -> None:
        kept = replicates[planes.start : planes.stop]
        _write_hdf5(self._block_path(number), {"replicates": kept}, {"first_plane": planes.start})

    def blocks(self, count: int | None = None) -> list[Block]:
        """The first `count` blocks, or all that are committed."""
        numbers = range(self.progress()[1] if count is None else count)
        for number in numbers:
            if number not in self._blocks:
                self._blocks[number] = Block.at(self._block_path(number))
        return [self._blocks[number] for number in numbers]

    def maps(self) -> Maps:
        summary = self.read_summary()
        moments = summary.moments
        variance = (moments.variance * self.record.variance_scale).astype(np.float32)
        return Maps(
            self,
            self.record,
            moments.count,
            summary.blocks,
            summary.estimate,
            moments.mean.astype(np.float32),
            variance,
            summary.bin_counts,
        )

    def replicates_at(self, voxels_zyx: NDArray[np.int64], blocks: int | None = None) -> NDArray[np.float32]:
        """By (voxel, replicate), for the replicates that were kept at the first voxel. Others may be NaN."""
        holding = [block for block in self.blocks(blocks) if voxels_zyx[0, 0] in block.planes]
        parts = [np.empty((len(voxels_zyx), 0), np.float32)]
        for first in range(0, len(holding), _MOST_OPEN_BLOCKS):
            requests = [block.request(voxels_zyx) for block in holding[first : first + _MOST_OPEN_BLOCKS]]
            parts += [collect() for collect in requests]
        return np.concatenate(parts, axis=1)
