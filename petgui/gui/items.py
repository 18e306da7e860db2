"""The scans, images and runs of the open study, and how they are read. All of it runs off the GUI thread."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from petgui.compute.workers import Workers
from petgui.figures.layers import Layer, image_layer, run_layer
from petgui.formats.loading import Data, find_data, read_data
from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Grid, Series, Volume
from petgui.study.folder import Study
from petgui.study.images import ImageRecord, refer_to_image, reopen_image
from petgui.study.inputs import Finder, as_scan, record_inputs
from petgui.study.run import InputRecord, Run


@dataclass(frozen=True, eq=False)
class ScanItem:
    record: InputRecord
    scan: Scan | None
    problem: str = ""  # why there is no scan

    @property
    def label(self) -> str:
        return self.scan.name if self.scan else "Scan not found"


@dataclass(frozen=True, eq=False)
class ImageItem:
    record: ImageRecord
    image: Volume | Series | None
    layer: Layer | None = None
    problem: str = ""

    @classmethod
    def of(cls, record: ImageRecord, image: Volume | Series, frame: int = 0) -> "ImageItem":
        name = record.label or image.sources[0].name
        if isinstance(image, Series):
            name, volume = f"{name}, frame {frame + 1} of {len(image.volumes)}", image.volumes[frame]
        else:
            volume = image
        return cls(record, image, image_layer(record.sha256, name, volume, record.notes))

    @property
    def label(self) -> str:
        return self.layer.label if self.layer else "Image not found"

    @property
    def grid(self) -> Grid | None:
        image = self.image.volumes[0] if isinstance(self.image, Series) else self.image
        return image.grid if image else None


@dataclass(frozen=True, eq=False)
class Found:
    scans: list[ScanItem] = field(default_factory=list)
    images: list[ImageItem] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def scan_items(scans: Sequence[Scan], progress: Progress) -> list[ScanItem]:
    with Workers(progress) as workers:
        return list(map(ScanItem, record_inputs(scans, workers), scans))


def open_files(paths: Sequence[Path], progress: Progress) -> Found:
    """A bad file does not keep the others from opening."""
    opened: list[Data] = []
    problems: list[str] = []
    for path in paths:
        try:
            sources = find_data(path)
        except InputError as error:
            sources = []
            problems.append(f"{error}.")
        for source in sources:
            progress.check()
            try:
                opened.append(read_data(source))
            except InputError as error:
                problems.append(f"{error}.")
    images = [ImageItem.of(refer_to_image(data), data) for data in opened if not isinstance(data, Scan)]
    return Found(scan_items([data for data in opened if isinstance(data, Scan)], progress), images, problems)


def reopen_scans(records: Iterable[InputRecord]) -> list[ScanItem]:
    finder, items = Finder(), []
    for record in records:
        try:
            items.append(ScanItem(record, as_scan(finder.open(record))))
        except InputError as error:
            items.append(ScanItem(record, None, f"{error}."))
    return items


def reopen_listed(study: Study) -> Found:
    images = []
    for record in map(ImageRecord.model_validate, study.get("images", [])):
        try:
            images.append(ImageItem.of(record, reopen_image(study, record)))
        except InputError as error:
            images.append(ImageItem(record, None, problem=f"{error}."))
    return Found(reopen_scans(map(InputRecord.model_validate, study.get("scans", []))), images)


@dataclass(frozen=True, eq=False)
class RunNews:
    layers: list[Layer]
    scans: list[ScanItem]  # inputs that were not seen before
    problems: list[str]


class RunWatcher:
    """Follows a study's runs on disk, whichever program writes them."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._stamps: dict[Path, tuple[int, ...]] = {}
        self._layers: dict[Path, Layer] = {}
        self._seen_inputs: set[str] = set()

    def look(self) -> RunNews | None:
        try:
            stamps = {folder: Run.stamp(folder) for folder in self._study.run_folders()}
        except OSError:
            return None  # a run was being renamed or replaced
        if stamps == self._stamps:
            return None
        layers, problems = {}, []
        for folder, stamp in stamps.items():
            old = self._layers.get(folder)
            try:
                if stamp != self._stamps.get(folder):
                    run = old.run if old and old.run else Run(folder)
                    run.reload()
                    layers[folder] = run_layer(run)
                elif old:
                    layers[folder] = old
            except InputError as error:
                problems += [f"{error}."] * folder.exists()
        self._stamps, self._layers = stamps, layers
        records = [layer.run.record for layer in layers.values() if layer.run]
        # The hundreds of scans behind a simulated gold standard would bury the user's own.
        inputs = {
            source.sha256: source
            for record in records
            for source in record.inputs
            if not (source.recipe and record.settings["resample"] == "repeats")
        }
        unseen = [record for sha256, record in inputs.items() if sha256 not in self._seen_inputs]
        self._seen_inputs |= inputs.keys()
        return RunNews(list(layers.values()), reopen_scans(unseen), problems)
