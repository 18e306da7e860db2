"""The one state that every view follows: the open study, what it holds, and how it is being looked at."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from petgui.compute.workers import Workers
from petgui.figures.layers import HOUNSFIELD, Layer, cursor_for, fused, of_one_group
from petgui.formats.entry import Entry
from petgui.formats.loading import find_all
from petgui.formats.opening import OpenSettings
from petgui.formats.ratings import RATINGS_TYPES
from petgui.gui.items import Found, ImageItem, RunNews, RunWatcher, ScanItem, read_entries, reopen_listed
from petgui.gui.jobs import JobQueue, Latest, explain
from petgui.model.errors import Cancelled, InputError
from petgui.model.normalisation import Normalisation
from petgui.model.progress import Progress
from petgui.model.region import Region
from petgui.model.scan import Scan
from petgui.model.volume import Volume
from petgui.study import local
from petgui.study.booklet import INDEX, is_booklet
from petgui.study.comparison_settings import with_reference_first
from petgui.study.folder import Study, StudyInUse, is_study, unused_name
from petgui.study.overview import Overview, overview
from petgui.study.resampling_settings import geometry_of
from petgui.study.run import InputRecord
from petgui.study.view import View, saved_regions

_WATCH_MS, _SAVE_DELAY_MS = 200, 1000
_REDRAW_S = 0.03  # a run gives way for this long when the view changes
_OVERVIEWS_KEPT, _MOST_OPENED_UNASKED, _IMAGES_WITH_A_SCAN = 4, 8, 2


class Session(QObject):
    study_changed = Signal()
    items_changed = Signal()  # scans, images or runs, or which scans are chosen
    view_changed = Signal()
    overview_changed = Signal()
    scan_shown = Signal()
    images_shown = Signal()
    run_shown = Signal()
    tests_shown = Signal()
    corrections_shown = Signal()
    booklet_opened = Signal(object)  # a reader's folder
    ratings_opened = Signal(object)  # a file
    failed = Signal(str)
    noted = Signal(str)
    choice_needed = Signal(object)  # entries
    begun = Signal()  # the user has asked for something new, so the last error is stale
    geometry_needed = Signal(object)  # `Found.unplaced`

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        # Files can be opened and looked at while a run computes.
        self.computing, self.reading = JobQueue(self), JobQueue(self)
        self.probing, self.comparing = Latest(self), Latest(self)
        self._watching, self._saving = Latest(self, is_urgent=False), Latest(self, is_urgent=False)
        self._short_lanes = [self.probing, self.comparing, self._watching]
        for lane in self._lanes():
            lane.failed.connect(self.failed)
        self._watching.done.connect(self._take_runs)
        self._watch_timer, self._save_timer = (
            QTimer(self, interval=_WATCH_MS),
            QTimer(self, interval=_SAVE_DELAY_MS, singleShot=True),
        )
        self._watch_timer.timeout.connect(self.watch)
        self._save_timer.timeout.connect(self._save_in_background)
        self.cluster = ""  # it is not remembered, so that no data leave this computer unasked
        self._reset(None)

    def _lanes(self) -> list[JobQueue | Latest]:
        return [self.computing, self.reading, *self._short_lanes, self._saving]

    def new_lane(self, on_done: Callable[[Any], object]) -> Latest:
        """For a view's own short tasks. It stops when the study closes."""
        self._short_lanes.append(lane := Latest(self))
        lane.failed.connect(self.failed)
        lane.done.connect(on_done)
        return lane

    def delete_item(self, folder: Path, on_change: Callable[[], object]) -> None:
        """It can be undone until the study is closed."""
        study = self.ensure_study()
        if self.attempt(lambda: study.delete(folder)):
            self.undo_steps.append(lambda: (study.restore(folder), on_change()))  # type: ignore[func-returns-value]
            on_change()

    def _reset(self, study: Study | None) -> None:
        self.study = study
        self.view = View.saved_in(study) if study else View()
        self.kept: dict[str, Any] = study.get("tabs", {}) if study else {}
        self.runs: list[Layer] = []
        self.regions: list[Region] = []
        self.undo_steps: list[Callable[[], object]] = []
        self._are_regions_changed = False
        self.images: dict[str, ImageItem] = {}
        self.scans: dict[str, ScanItem] = {}  # by hash, as are the lists below
        self.normalisation: tuple[InputRecord, Normalisation] | None = None
        self.chosen: list[str] = study.get("chosen", []) if study else []
        self.shown_scan: str | None = None
        self.overviews: dict[str, tuple[Overview | None, list[str]]] = {}  # with notes, or the problem
        self._opened_scans: list[str] = []  # the others are inputs of runs
        self._is_listed = study is None  # the lists must not be saved before they have been read
        self._watcher = study and RunWatcher(study)

    @property
    def is_idle(self) -> bool:
        return not (self.computing.jobs or self.reading.jobs or any(lane.is_busy for lane in self._short_lanes))

    def compute(
        self, title: str, work: Callable[[Workers], object], on_done: Callable[..., object] = lambda result: None
    ) -> None:
        cluster = self.cluster
        self.begun.emit()

        def with_workers(progress: Progress) -> object:
            with Workers(progress, cluster=cluster) as workers:
                return work(workers)

        self.computing.add(title, with_workers, on_done)

    def open_study(self, study: Study) -> None:
        self.close_study()
        self._adopt(study)
        self.reading.add("Opening the study", lambda progress: reopen_listed(study, progress), self._take_listed)

    def _adopt(self, study: Study) -> None:
        self._reset(study)
        self.attempt(lambda: self.regions.extend(saved_regions(study)))
        local.remember_study(study.folder)
        self._watch_timer.start()
        self.watch()
        self.study_changed.emit()
        self.items_changed.emit()

    def abandon_work(self) -> None:
        for lane in self._lanes():
            lane.abandon()

    def close_study(self) -> None:
        """A run under way keeps its finished replicates, and can be resumed."""
        self._watch_timer.stop()
        self._save_timer.stop()
        self.abandon_work()
        if self.study:
            with suppress(InputError):
                self._saver()()
                self.study.purge()
        self._reset(None)
        self.study_changed.emit()
        self.items_changed.emit()

    def ensure_study(self) -> Study:
        """Work is never unsaved: a new study starts in the program's own folder, and can be moved later."""
        if self.study is None:
            name = time.strftime("Study %Y-%m-%d %H.%M")
            taken = [folder.stem for folder in local.home().glob("studies/*.petgui")]
            self._adopt(Study.create(local.home() / "studies" / f"{unused_name(name, taken)}.petgui"))
            self._is_listed = True
        assert self.study
        return self.study

    def open_paths(self, paths: Sequence[Path]) -> None:
        self.begun.emit()
        folders = [path.parent if path.name in ("study.json", INDEX) else path for path in paths]
        if len(paths) == 1 and (is_booklet(folders[0]) or paths[0].suffix.lower() in RATINGS_TYPES):
            (self.booklet_opened if is_booklet(folders[0]) else self.ratings_opened).emit(folders[0])
            return
        if studies := [folder for folder in folders if is_study(folder)]:
            self.attempt(lambda: self.open_study(Study(studies[0])))
        if files := [path for path in folders if path not in studies]:
            self.reading.add(
                "Opening",
                lambda progress: (find_all(files, progress), progress.notes),
                partial(self._take_entries, len(files)),
            )

    def _take_entries(self, paths: int, found: tuple[list[Entry], list[str]]) -> None:
        """Scans are all opened, since a run may need them all. Images are asked about, unless each was named
        or they are the few that come with a scan."""
        entries, notes = found
        self.noted.emit("\n".join(notes))
        images = sum(entry.is_image for entry in entries)
        if images > _IMAGES_WITH_A_SCAN * (images < len(entries)) and len(entries) > min(paths, _MOST_OPENED_UNASKED):
            self.choice_needed.emit(entries)
        else:
            self.open_entries(entries)

    def open_entries(self, entries: Sequence[Entry], settings: OpenSettings | None = None) -> None:
        known = {key: item.record for key, item in self.images.items()}
        self.reading.add("Opening", partial(read_entries, entries, settings or OpenSettings(), known), self.add)

    def attempt(self, action: Callable[[], object]) -> bool:
        try:
            action()
        except InputError as error:
            self.failed.emit(explain(error))
            return False
        return True

    def add(self, found: Found) -> None:
        """New scans that match the first of them become the chosen ones."""
        if found.problems:
            self.failed.emit("\n".join(found.problems[:4]))
        if found.notes:
            self.noted.emit("\n".join(found.notes[:4]))
        if found.unplaced:
            self.geometry_needed.emit(found.unplaced)
        if not (found.scans or found.images or found.normalisation) or not self.attempt(self.ensure_study):
            return
        self._take(found)
        if scans := {item.record.sha256: geometry_of(item.scan.layout) for item in found.scans if item.scan}:
            first = next(iter(scans))
            self.overviews = {key: known for key, known in self.overviews.items() if key not in scans}
            self.choose([key for key, geometry in scans.items() if geometry == scans[first]])
            self.show_scan(first)
        elif found.images:
            self._show_images([item.layer for item in found.images if item.layer])
            self.images_shown.emit()
        if found.scans:  # a mu-map that came with them is there for their corrections, and would crowd the maps
            maps = {item.record.sha256 for item in found.images if item.layer and item.layer.units == "1/cm"}
            self.change_view(hidden=tuple(sorted({*self.view.hidden, *maps})))
        # An attenuation map is seen on the activity before anything is corrected with it.
        mu = self.attenuation()
        if self.chosen and (
            found.normalisation or (mu and (found.scans or mu.image in [each.image for each in found.images]))
        ):
            self.corrections_shown.emit()
        self._save_in_background()

    def attenuation(self) -> ImageItem | None:
        """The CT or mu-map that was opened last."""
        items = reversed(self.images.values())
        return next(
            (item for item in items if isinstance(item.image, Volume) and item.image.units in (HOUNSFIELD, "1/cm")),
            None,
        )

    def _show_images(self, layers: list[Layer]) -> None:
        """Images share one colour bar, so those in other units give way. A CT has its own."""
        units = {layer.units for layer in layers} - {HOUNSFIELD}
        shown = [item.layer for item in self.images.values() if item.layer]
        others = {layer.key for layer in shown if units and layer.units not in (*units, HOUNSFIELD)}
        self.change_view(hidden=tuple(sorted({*self.view.hidden, *others} - {layer.key for layer in layers})))

    def _take(self, found: Found) -> None:
        self.normalisation = found.normalisation or self.normalisation
        self.scans |= {item.record.sha256: item for item in found.scans}
        self.images |= {item.record.sha256: item for item in found.images}
        self.images = {key: item.numbered(number) for number, (key, item) in enumerate(self.images.items(), 1)}
        self._opened_scans = list(dict.fromkeys([*self._opened_scans, *(item.record.sha256 for item in found.scans)]))
        self.items_changed.emit()

    def _take_listed(self, found: Found) -> None:
        self._is_listed = True
        self._take(found)
        self.noted.emit("\n".join(found.problems))
        if found.scans and not (found.images or (self.study and self.study.run_folders())):
            self.show_scan(found.scans[0].record.sha256)

    def remove(self, key: str) -> None:
        """Takes a scan or an image off the lists. Its file stays."""
        self.scans.pop(key, None)
        self.images.pop(key, None)
        self._opened_scans = [other for other in self._opened_scans if other != key]
        self.choose([other for other in self.chosen if other != key])
        self.overview_changed.emit()

    def watch(self) -> None:
        if self._watcher and not self._watching.is_busy:
            self._watching.request(self._watcher.look)

    def _take_runs(self, news: RunNews | None) -> None:
        if news is None:
            return
        self.runs = news.layers
        for item in news.scans:
            self.scans.setdefault(item.record.sha256, item)
        self.chosen = self.chosen or list(self.scans)[:1]
        if news.problems:
            self.failed.emit("\n".join(news.problems))
        self.items_changed.emit()

    def ticked_runs(self) -> list[Layer]:
        return [layer for layer in self.runs if layer.key not in self.view.hidden]

    def ticked_images(self) -> list[ImageItem]:
        return [item for key, item in self.images.items() if item.layer and key not in self.view.hidden]

    def fused_layers(self) -> tuple[tuple[Layer, ...], Layer | None]:
        return fused(
            of_one_group([*self.ticked_runs(), *(item.layer for item in self.ticked_images() if item.layer)], self.view)
        )

    def visible_layers(self) -> tuple[Layer, ...]:
        return self.fused_layers()[0]

    def reference(self) -> Layer | None:
        """Among the visible runs, or else the first visible image."""
        layers = self.visible_layers()
        runs = {layer.source: layer for layer in layers if layer.source}
        return runs[with_reference_first(list(runs), self.view)[0]] if runs else next(iter(layers), None)

    def region(self) -> Region | None:
        return next((region for region in self.regions if region.name == self.view.region), None)

    def remember_regions(self) -> None:
        """Call before a change that the user may want to undo."""
        regions, chosen = self.regions, self.view.region
        self.undo_steps.append(lambda: self.set_regions(regions, chosen))

    def set_regions(self, regions: list[Region], chosen: str | None) -> None:
        self.regions, self._are_regions_changed = regions, True
        self.change_view(region=chosen)

    def put_region(self, region: Region, in_place_of: str) -> None:
        """It becomes the chosen one."""
        regions = [region if other.name == in_place_of else other for other in self.regions]
        self.set_regions(regions if region in regions else [*regions, region], region.name)

    def cursor_mm(self) -> tuple[float, float, float] | None:
        layers = self.visible_layers()
        return cursor_for(layers, self.view) if layers else None

    def change_view(self, **changes: Any) -> None:
        for job in self.computing.jobs[:1]:
            job.progress.hold(_REDRAW_S)
        self.view = self.view.model_copy(update=changes)
        self.view_changed.emit()
        self._save_timer.start()

    def keep(self, name: str, state: Any) -> None:
        """A tab's own state, as JSON. It is saved with the study, and must not be changed in place."""
        self.kept = self.kept | {name: state}
        self._save_timer.start()

    def choose(self, keys: Sequence[str]) -> None:
        self.chosen = list(keys)
        self.items_changed.emit()
        self._save_timer.start()

    def chosen_items(self) -> list[ScanItem]:
        return [item for key, item in self.scans.items() if key in self.chosen]

    def show_scan(self, key: str) -> None:
        self.shown_scan = key
        self.scan_shown.emit()
        self.overview_changed.emit()

    def overview_of(self, item: ScanItem) -> tuple[Overview | None, list[str]]:
        """The overview and its notes, or else the problem. With neither, `overview_changed` follows."""
        key, scan = item.record.sha256, item.scan
        if scan is None:
            return None, [item.problem]
        if key not in self.overviews:
            self.overviews[key] = None, []
            self.reading.add(
                "Reading the scan",
                lambda progress: _read_overview(scan, progress),
                lambda read: self._take_overview(key, read),
            )
        return self.overviews[key]

    def _take_overview(self, key: str, read: tuple[Overview | None, list[str]]) -> None:
        self.overviews.pop(key, None)
        needed = {self.shown_scan, *(item.record.sha256 for item in self.chosen_items()[:1])}
        for old in [old for old in self.overviews if old not in needed and any(self.overviews[old])][:-_OVERVIEWS_KEPT]:
            del self.overviews[old]
        self.overviews[key] = read
        self.overview_changed.emit()

    def _saver(self) -> Callable[[], None]:
        study = self.study
        entries: dict[str, Any] = {"view": self.view.model_dump(mode="json"), "chosen": self.chosen, "tabs": self.kept}
        if self._are_regions_changed:
            entries["regions"] = [region.model_dump(mode="json") for region in self.regions]
        if self._is_listed:
            entries["scans"] = [self.scans[key].record.model_dump() for key in self._opened_scans]
            if self.normalisation:
                entries["normalisation"] = self.normalisation[0].model_dump()
            entries["images"] = [item.record.model_dump() for item in self.images.values()]

        def save() -> None:
            with suppress(StudyInUse):  # the window is then only a reader
                if study:
                    study.put(**entries)

        return save

    def _save_in_background(self) -> None:
        self._saving.request(self._saver())


def _read_overview(scan: Scan, progress: Progress) -> tuple[Overview | None, list[str]]:
    try:
        progress.start(f"Reading {scan.name}", 1)
        return overview(scan, progress), progress.notes
    except InputError as error:
        return None, [f"{error}."]
    except Cancelled:
        return None, ["Reading was cancelled. Open the scan again to use it."]
