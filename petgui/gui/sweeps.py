"""The open study's sweeps: which one is shown, what it holds, and what the user can ask for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFormLayout, QWidget

from petgui import api
from petgui.api.detecting import paper_study
from petgui.compute.workers import Workers
from petgui.figures.layers import Layer, image_layer
from petgui.figures.observer_tables import sweep_tables
from petgui.figures.tables import ResultTable
from petgui.gui import dialogs, file_dialogs
from petgui.gui.form import choice_box
from petgui.gui.jobs import explain
from petgui.gui.pages import scrolling
from petgui.gui.run_panel import RunPanel
from petgui.gui.session import Session
from petgui.gui.theme import Box, label
from petgui.model.errors import InputError
from petgui.model.scan import Scan
from petgui.study import local, sweeping
from petgui.study.detecting import finish
from petgui.study.folder import Study, unused_name
from petgui.study.scoring import SweepResult, stored_result
from petgui.study.sweep import Sweep

_ASKED = ["schemes", "iterations", "subsets", "filters_sd_voxels", "seed"]
_MOST_SETS = 6


@dataclass(frozen=True, eq=False)
class Shown:
    sweep: Sweep
    means: dict[str | None, Layer]  # by set of lesions
    mask: NDArray[np.bool_] | None
    result: SweepResult | None
    tables: list[ResultTable]
    problem: str = ""


def set_title(group: str) -> str:
    return f"Set {group}" if group.isdigit() else group


def _load(study: Study, label: str | None) -> tuple[list[str], Shown | None]:
    sweeps = {sweep.label: sweep for sweep in Sweep.all_in(study)}
    if not sweeps:
        return [], None
    sweep, means = sweeps.get(label or "", next(reversed(sweeps.values()))), {}
    for group in dict.fromkeys(member.group for member in sweep.members):
        if image := sweep.mean_image(group):
            means[group] = image_layer(
                str(group),
                f"Mean of the scans with {f'lesions ({set_title(group)})' if group else 'no lesions'}",
                image,
            )
    try:
        result = stored_result(sweep)
    except InputError as error:
        return list(sweeps), Shown(sweep, means, sweep.mask(), None, [], explain(error))
    return list(sweeps), Shown(sweep, means, sweep.mask(), result, sweep_tables(result) if result else [])


class Sweeps(QObject):
    changed = Signal()
    wanted = Signal()  # the user should now look at them

    def __init__(self, session: Session, run_panel: RunPanel, window: QWidget) -> None:
        super().__init__(window)
        self._session, self._run_panel, self._window = session, run_panel, window
        self.labels: list[str] = []
        self.shown: Shown | None = None
        self._label: str | None = None
        self._loading = session.new_lane(self._take)
        session.study_changed.connect(self._start_anew)
        session.computing.changed.connect(self.reload)

    def _start_anew(self) -> None:
        self._take(([], None))
        self.choose(None)

    def choose(self, label: str | None) -> None:
        self._label = label
        self.reload()

    def show(self, label: str) -> None:
        self.choose(label)
        self.wanted.emit()

    def reload(self) -> None:
        if study := self._session.study:
            self._loading.request(lambda: _load(study, self._label))

    def _take(self, found: tuple[list[str], Shown | None]) -> None:
        if found[1] or self.shown:
            self.labels, self.shown = found
            self.changed.emit()

    def _compute(self, label: str, work: Callable[[Study, Workers], object]) -> None:
        study, self._label = self._session.ensure_study(), label
        self._session.compute(label, lambda workers: work(study, workers))
        self.wanted.emit()

    def run(self, observer: api.ObserverSettings | None = None) -> None:
        if shown := self.shown:
            folder = shown.sweep.folder
            self._compute(shown.sweep.label, lambda study, workers: finish(study, Sweep(folder), observer, workers))

    def ask_for_observer(self) -> None:
        values = self.shown.sweep.record.observer.model_dump() if self.shown else {}
        if settings := dialogs.ask_settings(self._window, "The model observer", api.ObserverSettings, values=values):
            self.run(settings)

    def edit(self, mask: NDArray[np.bool_] | None = None, **changes: Any) -> None:
        """Of the lesions or the mask. It can be undone."""
        session, shown = self._session, self.shown
        assert shown
        old = {name: getattr(shown.sweep.record, name) for name in changes}

        def apply(mask: NDArray[np.bool_] | None, changes: dict[str, Any]) -> None:
            if session.computing.jobs:
                raise InputError(
                    "Lesions and masks cannot be changed while the study is computing. Wait, or cancel the job"
                )
            with session.ensure_study().writing():
                shown.sweep.update(**changes)
                if mask is not None:
                    shown.sweep.set_mask(mask)
            self.reload()

        if session.attempt(lambda: apply(mask, changes)):
            session.undo_steps.append(lambda: apply(None if mask is None else shown.mask, old))

    def delete(self) -> None:
        if self.shown:
            self._session.delete_item(self.shown.sweep.folder, self.reload)

    def open_paper(self, quick: bool) -> None:
        session, settings = self._session, api.DetectabilityPaperSettings(quick=quick)
        if session.attempt(lambda: session.open_study(Study.create(local.home() / "examples" / "Kadrmas 2009.petgui"))):
            self._compute(
                "Kadrmas 2009" + ", quick" * quick, lambda study, workers: paper_study(study, settings, False, workers)
            )

    def import_table(self) -> None:
        paths = file_dialogs.ask_files(self._window, "A truth table that names scans or images")
        explanation = "Images are only filtered. The other settings are for raw scans."
        if paths and (
            asked := dialogs.ask_settings(self._window, "New sweep", api.SweepSettings, _ASKED, explanation=explanation)
        ):
            name, (shared, given) = unused_name("Imported", self.labels), self._corrections()
            options: dict[str, Any] = {"settings": asked.model_copy(update=shared), "truth": paths[0], "inputs": given}
            options["cluster"] = self._session.cluster
            self._compute(
                name, lambda study, workers: api.detect(None, study, name, progress=workers.progress, **options)
            )

    def _corrections(self) -> tuple[dict[str, Any], api.CorrectionInputs]:
        """As the Corrections tab and the run's form have them."""
        shared = api.SweepSettings.model_fields.keys() - {*_ASKED, "psf"}
        return self._run_panel.settings().model_dump(include=shared), self._run_panel.given()

    def _start(
        self, scans: list[Scan], names: list[str], groups: Callable[[], list[str | None]] | None, **options: Any
    ) -> None:
        shared, given = self._corrections()

        def members() -> Any:
            return sweeping.members_of(groups()) if groups else None

        asked = dialogs.ask_settings(
            self._window, "New sweep", api.SweepSettings, names, check=lambda _: members(), **options
        )
        if asked is None:
            return
        settings, name, listed = (
            asked.model_copy(update=shared),
            unused_name(f"Sweep {len(self.labels) + 1}", self.labels),
            members(),
        )

        def work(study: Study, workers: Workers) -> None:
            with study.writing():
                sweep = sweeping.start_sweep(study, name, scans, listed, [], settings, given, False, workers)
                sweeping.reconstruct_missing(study, sweep, workers, scans, given)

        self._compute(name, work)

    def _scans(self) -> list[Scan]:
        if not (scans := self._run_panel.scans()):
            raise InputError("Open raw data first, and tick the scans on the left")
        return scans

    def start_inserted(self) -> None:
        explanation = (
            "The ticked scans are reconstructed first, as the Corrections tab has it. You then click or scatter "
            "lesions into them."
        )

        def start() -> None:
            scans = self._scans()
            self._start(scans, _ASKED + ["ensemble", "copies"] * (len(scans) == 1), None, explanation=explanation)

        self._session.attempt(start)

    def start_physical(self) -> None:
        explanation = (
            "Say which lesions lay in each scan. The nth scan of a set is matched with the nth lesion-free one. Once "
            "they are reconstructed, you mark the lesions' centres."
        )

        def start() -> None:
            scans, rows = self._scans(), QFormLayout()
            titles = {"": "No lesions"} | {str(n): f"Lesion set {n}" for n in range(1, _MOST_SETS + 1)}
            boxes = [choice_box(titles, "The lesions that lay in this scan") for _ in scans]
            for scan, box in zip(scans, boxes, strict=True):
                rows.addRow(label(scan.name), box)
            self._start(
                scans,
                _ASKED,
                lambda: [box.currentData() or None for box in boxes],
                explanation=explanation,
                extra=scrolling(Box("", rows)),
            )

        self._session.attempt(start)
