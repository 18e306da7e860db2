"""The scans, images and runs of the open study, and how they are read. All of it runs off the GUI thread."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from petgui.analysis.suv import as_suv, suv_factor
from petgui.compute.workers import Workers
from petgui.figures.layers import Layer, image_layer, run_layer
from petgui.formats.beds import joined
from petgui.formats.entry import Entry
from petgui.formats.loading import chosen, find_data, read_data
from petgui.formats.opening import NeedsGeometry, OpenSettings, SuvSettings
from petgui.model.errors import InputError
from petgui.model.normalisation import Normalisation
from petgui.model.progress import Progress
from petgui.model.scan import Scan
from petgui.model.volume import Grid, Series, Volume
from petgui.study.correction_inputs import CorrectionInputs, record_corrections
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
    """Its label may name the patient, and is for the screen. Its layer's goes into figures."""

    record: ImageRecord
    image: Volume | Series | None  # as its file has it
    layer: Layer | None = None
    problem: str = ""  # why there is no image, or no SUV
    frame: int = 0

    @classmethod
    def of(cls, record: ImageRecord, image: Volume | Series, frame: int = 0) -> ImageItem:
        volume = SuvSettings(**record.entered).applied_to(image.volumes[frame])
        problems = suv_factor(volume).problems
        shown = as_suv(volume) if record.shows_suv and not problems else volume
        layer = image_layer(record.sha256, "", shown, record.notes)
        caption = f"frame {frame + 1} of {len(image.volumes)}" * isinstance(image, Series)
        problem = "" if "" in problems else "; ".join(problems.values())
        return cls(record, image, replace(layer, caption=caption, lies_on=record.lies_on), problem, frame)

    def numbered(self, number: int) -> ImageItem:
        kind = {"HU": "CT", "1/cm": "Mu-map"}.get(self.layer.units if self.layer else "", "Image")
        return replace(self, layer=self.layer and replace(self.layer, label=self.record.label or f"{kind} {number}"))

    @property
    def label(self) -> str:
        if not (self.image and self.layer):
            return "Image not found"
        return self.record.label or f"{self.layer.label}: {self.image.volumes[0].name}"

    @property
    def grid(self) -> Grid | None:
        return self.image.volumes[0].grid if self.image else None

    def with_entries(self) -> Volume | Series | None:
        """With what the user typed for SUV."""
        return self.image and self.image.changed(SuvSettings(**self.record.entered).applied_to)


@dataclass(frozen=True, eq=False)
class Found:
    scans: list[ScanItem] = field(default_factory=list)
    images: list[ImageItem] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    normalisation: tuple[InputRecord, Normalisation] | None = None
    unplaced: list[tuple[Entry, NeedsGeometry | None]] = field(default_factory=list)  # None for a scan that opened


def scan_items(scans: Sequence[Scan], progress: Progress) -> list[ScanItem]:
    with Workers(progress) as workers:
        return list(map(ScanItem, record_inputs(scans, workers), scans, strict=True))


def read_entries(
    entries: Sequence[Entry], settings: OpenSettings, known: Mapping[str, ImageRecord], progress: Progress
) -> Found:
    """A bad file does not keep the others from opening. An image that is `known` keeps what was typed for it."""
    found, scans = Found(), []
    for entry in entries:
        progress.start(f"Opening {entry.name}")
        try:
            data = read_data(entry, settings, progress)
        except NeedsGeometry as need:
            found.unplaced.append((entry, need))
        except InputError as error:
            found.problems.append(f"{error}.")
        else:
            if isinstance(data, Scan):
                scans.append(data)
                found.unplaced.extend([(entry, None)] * (data.layout.scanner is None))
            elif isinstance(data, Normalisation):
                found = replace(
                    found, normalisation=(record_corrections(CorrectionInputs(norm=data), progress)["norm"], data)
                )
            else:
                record = refer_to_image(data)
                found.images.append(ImageItem.of(known.get(record.sha256, record), data))
    return replace(found, scans=scan_items(joined(scans), progress), notes=progress.notes)


def entry_of(scan: Scan) -> Entry:
    """To open it again in another way."""
    path, series = scan.sources[0], scan.opened_with.get("series")
    return Entry(
        path,
        scan.name,
        lambda settings, progress: chosen(find_data(path, progress), series)[0].read(settings, progress),
        series,
    )


def reopen_scans(records: Iterable[InputRecord]) -> list[ScanItem]:
    finder, items = Finder(), []
    for record in records:
        try:
            items.append(ScanItem(record, as_scan(finder.open(record))))
        except InputError as error:
            items.append(ScanItem(record, None, f"{error}."))
    return items


def reopen_listed(study: Study, progress: Progress) -> Found:
    images = []
    for record in map(ImageRecord.model_validate, study.get("images", [])):
        try:
            images.append(ImageItem.of(record, reopen_image(study, record, progress)))
        except InputError as error:
            images.append(ImageItem(record, None, problem=f"{error}."))
    found = Found(reopen_scans(map(InputRecord.model_validate, study.get("scans", []))), images)
    if stored := study.get("normalisation", None):
        try:
            norm = Finder(progress).open(InputRecord(**stored))
        except InputError as error:
            found.problems.append(f"The study's normalisation will not be applied. {error}.")
        else:
            return replace(
                found, normalisation=(InputRecord(**stored), norm) if isinstance(norm, Normalisation) else None
            )
    return found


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
