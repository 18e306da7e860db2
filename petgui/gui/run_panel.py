"""The form for the next run, with what it will cost."""

from typing import cast

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QComboBox, QLineEdit, QScrollArea, QSlider

from petgui.compute.workers import thread_count
from petgui.figures.style import number
from petgui.gui.actions import Actions
from petgui.gui.form import Form, add_field, choice_box, show_choices
from petgui.gui.session import Session
from petgui.gui.theme import Box, button, column, configured, label
from petgui.model.errors import InputError, SettingError
from petgui.model.scan import Scan
from petgui.model.volume import Grid, Volume
from petgui.recon.corrections.settings import FILE
from petgui.recon.methods import METHODS
from petgui.recon.settings import idle_settings
from petgui.study import method_check
from petgui.study.bootstrap_settings import BootstrapSettings
from petgui.study.correcting import corrected_for
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.folder import unused_name
from petgui.study.overview import Forecast, forecast
from petgui.study.resampling_settings import usual_label

_MAIN = ["resample", "replicates", "method", "iterations", "subsets", "window", "cutoff", "filter_mm", "psf"]
_CORRECTIONS = ["mu", "norm", "randoms", "scatter", "mu_shift_mm", "norm_is_efficiency", "calibration", "kvp"]
_TYPING_PAUSE_MS = 120


def duration_text(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _size_text(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 95e7 else f"{number(size_bytes / 1e6, 2)} MB"


class RunPanel(Box):
    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__("side")
        self._session, self._actions = session, actions
        self.forecast: Forecast | None = None
        more = [name for name in BootstrapSettings.model_fields if name not in _MAIN + _CORRECTIONS]
        self.form = Form(BootstrapSettings, _MAIN, more, *([name] for name in _CORRECTIONS))
        main, self._more, *self.correction_fields = self.form.groups  # the last are shown in their own tab
        self.name = configured(QLineEdit(), toolTip="The name of the run in the study and in figures")
        self.scanner_button = button(
            "Choose the scanner…", self._choose_scanner, tip="Replace the geometry of the ticked scans"
        )
        self.like = choice_box({"": "As set above"}, "Reconstruct on the grid of an image or of another run")
        add_field(main.rows, "Name", self.name)
        add_field(self._more.rows, "Grid", self.like)
        self.cluster = configured(
            QLineEdit(),
            placeholderText="this computer",
            toolTip="The address of a Dask scheduler, such as tcp://head:8786. Runs and sweeps go there",
        )
        self.cluster.textChanged.connect(lambda text: setattr(session, "cluster", text.strip()))
        add_field(self._more.rows, "Cluster", self.cluster)
        self._more.rows.addRow(self.scanner_button)
        self._more.hide()
        self._more_button = button("More settings", lambda: self._show_more(self._more.isHidden()), "link")

        self.data, self.cost, self.detail = (
            label(role="muted", wraps=True),
            label(role="heading"),
            label(role="muted", wraps=True),
        )
        self.caution, self.problem = label(role="caution", wraps=True), label(role="problem", wraps=True)
        self.slab = configured(QSlider(Qt.Orientation.Horizontal), toolTip="Move the slab whose replicates are kept")
        self.run_button = button("Run", self.run, "primary", "Resample and reconstruct the ticked scans (Ctrl+R)")
        self.once_button = button(
            "Reconstruct once", self.reconstruct, tip="One image of the first ticked scan, without replicates"
        )
        self.check_button = button(
            "Check the methods on my data…", self.check_methods, tip="Which resampling can be trusted on this scan"
        )
        fields = Box(
            "side",
            column(
                label("New run", "heading"), self.data, main, self._more_button, self._more, None, margin=12, spacing=8
            ),
        )
        scroll = configured(
            QScrollArea(), widgetResizable=True, horizontalScrollBarPolicy=Qt.ScrollBarPolicy.ScrollBarAlwaysOff
        )
        scroll.setWidget(fields)
        footer = column(
            self.cost,
            self.detail,
            self.slab,
            self.caution,
            self.problem,
            self.run_button,
            self.once_button,
            self.check_button,
            margin=12,
        )
        self.setLayout(column(scroll, footer, spacing=0))
        self.setFixedWidth(286)

        self._soon = QTimer(self, interval=_TYPING_PAUSE_MS, singleShot=True)
        self._soon.timeout.connect(self.follow)
        for signal in (
            *(group.changed for group in self.form.groups),
            self.name.textChanged,
            self.cluster.textChanged,
            self.like.activated,
            session.overview_changed,
            session.items_changed,
        ):
            signal.connect(self._follow_soon)
        self.slab.valueChanged.connect(self._move_slab)
        self.follow()

    def _follow_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start()

    def _show_more(self, is_shown: bool) -> None:
        self._more.setVisible(is_shown)
        self._more_button.setText("Fewer settings" if is_shown else "More settings")

    def _choose_scanner(self) -> None:
        self._session.attempt(lambda: self._actions.opening.choose_scanner(self.scans()))

    def _move_slab(self, first: int) -> None:
        if self.forecast and first != self.forecast.planes.start:
            self.form.fill(keep_slices=(first + 1, first + len(self.forecast.planes)))

    def _grids(self) -> dict[str, tuple[str, Grid]]:
        session = self._session
        grids = {layer.key: (layer.run.label, layer.run.record.grid) for layer in session.runs if layer.run}
        return grids | {key: (item.label, item.grid) for key, item in session.images.items() if item.grid}

    def _like(self) -> Grid | None:
        return self._grids().get(self.like.currentData(), (None, None))[1]

    def scans(self) -> list[Scan]:
        items = self._session.chosen_items()
        if problem := next((item.problem for item in items if item.scan is None), None):
            raise InputError(problem.removesuffix("."))
        return [item.scan for item in items if item.scan]

    def given(self) -> CorrectionInputs:
        """What is open, and so is used unless the form says otherwise."""
        mu, norm = self._session.attenuation(), self._session.normalisation
        return CorrectionInputs(mu.image if mu and isinstance(mu.image, Volume) else None, norm[1] if norm else None)

    def settings(self) -> BootstrapSettings:
        settings, given = self.form.settings(), vars(self.given())
        return settings.model_copy(
            update={name: FILE for name in ("mu", "norm") if given[name] and not getattr(settings, name)}
        )

    def _unused_name(self, name: str) -> str:
        labels = [layer.run.label for layer in self._session.runs if layer.run]
        return unused_name(name, labels + [job.title for job in self._session.computing.jobs])

    def follow(self) -> None:
        grids = {"": "As set above"} | {key: f"Like {name}" for key, (name, _) in self._grids().items()}
        show_choices(self.like, grids, self.like.currentData())
        method = cast(QComboBox, self.form.inputs["method"]).currentData()
        for group in self.form.groups[:2]:
            group.hide_only(idle_settings(method) + ("psf", "psf_file") * (not METHODS[method].takes_psf))
        items, self.forecast, error, waiting = self._session.chosen_items(), None, None, ""
        overview, notes = self._session.overview_of(items[0]) if items else (None, [])
        try:
            settings = self.settings()
            if not items:
                waiting = (
                    "Tick a scan on the left." if self._session.scans else "Open list-mode data or a sinogram first."
                )
            elif overview:
                self.forecast = forecast(self.scans(), overview, settings, self._like(), thread_count(None))
                if overview.problem:
                    raise InputError(f"{items[0].label} {overview.problem}")
                if (name := self.name.text().strip()) and self._unused_name(name) != name:
                    raise SettingError("name", "the study has a run of that name already")
            elif notes:
                raise InputError(notes[0].removesuffix("."))
            else:
                waiting = "Reading the scan…"
        except InputError as raised:
            error = raised
            lacks_scanner = bool(items and items[0].scan and items[0].scan.layout.scanner is None)
            if lacks_scanner or (isinstance(error, SettingError) and error.setting in self._more.inputs):
                self._show_more(True)
        self.data.setText(f"From {items[0].label}" + f" and {len(items) - 1} more" * (len(items) > 1) if items else "")
        self.problem.setText(self.form.mark(error))
        self.run_button.setEnabled(bool(self.forecast) and not error)
        self.check_button.setEnabled(self.run_button.isEnabled())
        self.once_button.setEnabled(bool(self.forecast))
        self._show_forecast(self.forecast, len(items), waiting)
        for text in (self.data, self.cost, self.detail, self.caution, self.problem):
            text.setVisible(bool(text.text()))

    def _show_forecast(self, found: Forecast | None, scans: int, waiting: str) -> None:
        self.caution.setText(found.warning or "" if found else "")
        self.slab.setVisible(bool(found and len(found.planes) < found.plan.grid.shape_zyx[0]))
        if found is None:
            self.cost.setText("")
            self.detail.setText(waiting)
            self.form.show_defaults({})
            return
        grid, planes = found.plan.grid, found.planes
        defaults = {
            "matrix": grid.shape_zyx[2],
            "voxel_mm": grid.spacing_mm_zyx[2],
            "keep_slices": (planes.start + 1, planes.stop),
        }
        mu, norm = self._session.attenuation(), self._session.normalisation
        words: dict[str, object] = {"frame": "whole scan", "pieces": found.settings.pieces or "uncut"}
        words |= {"keep_iterations": "none", "mu_shift_mm": "0, 0, 0", "psf_file": "from the crystals"}
        words |= {"mu": mu.layer.label, "kvp": mu.image and mu.image.volumes[0].kvp} if mu and mu.layer else {}
        words |= {"norm": norm[1].sources[0].name, "calibration": norm[1].calibration_factor} if norm else {}
        self.form.show_defaults(found.settings.model_dump() | defaults | words)
        self.name.setPlaceholderText(self._unused_name(usual_label(found.settings, scans)))
        self.cost.setText("On the cluster" if self._session.cluster else f"About {duration_text(found.cost.seconds)}")
        lines = [
            f"{_size_text(found.cost.memory_bytes)} of memory, {_size_text(found.cost.disk_bytes)} of disk",
            f"{' × '.join(map(str, grid.shape_zyx[::-1]))} voxels",
            f"Corrected for {', '.join(names)}" if (names := corrected_for(found.settings)) else "Not corrected",
        ]
        if len(planes) < grid.shape_zyx[0]:
            lines.append(f"PDF and covariance: slices {planes.start + 1} to {planes.stop}")
            self.slab.blockSignals(True)
            self.slab.setRange(0, grid.shape_zyx[0] - len(planes))
            self.slab.setValue(planes.start)
            self.slab.blockSignals(False)
        self.detail.setText("\n".join(lines))

    def run(self) -> None:
        self.follow()
        if self.run_button.isEnabled():
            self._actions.run(
                self.scans(),
                self.name.text().strip() or self.name.placeholderText(),
                self.settings(),
                self._like(),
                self.given(),
            )
            self.name.clear()
            self.follow()

    def reconstruct(self) -> None:
        self.follow()
        if self.forecast:
            self._actions.reconstruct(self._session.chosen_items()[0], self.settings(), self._like(), self.given())

    def check_methods(self) -> None:
        self.follow()
        if self.forecast and self.check_button.isEnabled():
            replicates = method_check.RUNS * method_check.CheckSettings().replicates
            seconds = self.forecast.cost.seconds * max(replicates / (self.forecast.settings.replicates or 1), 1)
            self._actions.comparing.check_methods(
                self.scans()[0], self.settings(), self._like(), self.given(), duration_text(seconds)
            )
        else:
            self._session.failed.emit("A check needs a scan that can be resampled. Open one, and tick it on the left.")

    def export_replicates(self) -> None:
        if self._session.chosen_items():
            self._session.attempt(lambda: self._actions.comparing.export_replicates(self.scans()))
        else:
            self._session.failed.emit("Tick the scans to resample, on the left.")
