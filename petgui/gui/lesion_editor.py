"""Places a sweep's lesions, and edits its search mask."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QWidget

from petgui import api
from petgui.api.files import one_image
from petgui.figures.colours import REGION, run_colour
from petgui.figures.maps_content import Cell, MapsContent, Ring, Shape
from petgui.formats.table import as_csv
from petgui.formats.truth import read_truth, truth_rows
from petgui.formats.writing import check_outputs, write_text
from petgui.gui import dialogs, file_dialogs
from petgui.gui.card import Card
from petgui.gui.form import Form, choice_box, show_choices
from petgui.gui.pages import menu_button
from petgui.gui.session import Session
from petgui.gui.slice_canvas import Gesture, SliceCanvas
from petgui.gui.sweeps import Sweeps, set_title
from petgui.gui.theme import Box, Chips, column, label, row
from petgui.model.errors import InputError
from petgui.model.lesion import Lesion, sphere_on
from petgui.model.volume import Position, Volume
from petgui.observers.cases import check_inside
from petgui.observers.masks import automatic_mask, mask_on
from petgui.study.sweeping import scattered_lesions
from petgui.study.view import View

_TOOLS = {"look": "Look", "add": "Add a lesion", "remove": "Remove one", "paint": "Paint the mask", "erase": "Erase it"}
_BRUSH_VOXELS, _USUAL_CONTRAST = 6, 3.0
_OUTSIDE = run_colour(1)


class LesionEditor(QWidget):
    def __init__(self, session: Session, sweeps: Sweeps) -> None:
        super().__init__()
        self._session, self._sweeps, self._tool = session, sweeps, "look"
        self._painted: NDArray[np.bool_] | None = None
        self.canvas = SliceCanvas()
        self.canvas.begin = self._begin
        self.canvas.released.connect(self._keep_mask)
        self.tools = Chips(_TOOLS, "What a click, or Enter at the cursor, does")
        self.tools.clicked.connect(self.choose_tool)
        self.sets = choice_box({}, "The set of lesions that is shown and added to")
        self.sets.activated.connect(self.follow)
        self.form = Form(Lesion, ["diameter_mm"], ["contrast"], ["centre_mm"])
        self.form.fill(centre_mm=(0, 0, 0), contrast=_USUAL_CONTRAST)
        self.form.groups[2].setParent(self)
        self.form.groups[2].hide()
        for group in self.form.groups:
            group.setMaximumWidth(160)
        actions = {
            "Scatter lesions…": self.scatter,
            "Add lesions from a table…": self._import_lesions,
            "Save the lesions as a table…": self._export_lesions,
            "Remove all lesions": self._remove_all,
            "Take the mask from an image…": self._import_mask,
            "Save the mask as an image…": self._export_mask,
            "Make the mask automatically": self._reset_mask,
        }
        self.more = menu_button("More…", {title: self._guarded(act) for title, act in actions.items()})
        self.status = label(role="muted", wraps=True)
        top = Box(
            "card",
            column(
                row(self.tools, None, self.sets, *self.form.groups[:2], self.more, spacing=10), self.status, margin=8
            ),
        )
        layout = column(top, Card(session, "Lesions and search mask", self.canvas), spacing=8)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.choose_tool("look")

    def _guarded(self, act: Callable[[], object]) -> Callable[[], object]:
        def checked() -> None:
            if not (self._sweeps.shown and self._sweeps.shown.mask is not None and None in self._sweeps.shown.means):
                raise InputError("The lesion-free scans are not reconstructed yet. Press Run first")
            act()

        return lambda: self._session.attempt(checked)

    def choose_tool(self, tool: str) -> None:
        self._tool = tool
        self.tools.show_checked([tool])
        self.canvas.setFocus()

    def _lesions(self) -> list[Lesion]:
        return self._sweeps.shown.sweep.record.lesions if self._sweeps.shown else []

    def _inserts(self) -> bool:
        return bool(self._sweeps.shown and self._sweeps.shown.sweep.record.origin == "inserted")

    def follow(self) -> None:
        if not (shown := self._sweeps.shown):
            return
        grid, groups = (
            shown.sweep.record.grid,
            list(dict.fromkeys(filter(None, (m.group for m in shown.sweep.members)))),
        )
        titles = {group: set_title(group) for group in groups}
        if self._inserts():
            titles[next(name for n in range(1, len(groups) + 2) if (name := str(n)) not in groups)] = "A new set"
        show_choices(self.sets, titles, self.sets.currentData())
        self.form.groups[1].setVisible(self._inserts())
        group, mask = self.sets.currentData(), shown.mask if self._painted is None else self._painted
        layer, ct = shown.means.get(group) or shown.means.get(None), self._session.attenuation()
        is_out = {each: mask is not None and not mask[grid.nearest_index(each.centre_mm)] for each in self._lesions()}
        own = [each for each in self._lesions() if each.group == group]
        rings = [
            Ring(each.centre_mm, each.diameter_mm + 4 * grid.spacing_mm_zyx[2], _OUTSIDE if is_out[each] else REGION)
            for each in own
        ]
        shows_ct = ct and ct.layer and ct.layer.units == "HU" and "mu" in shown.sweep.record.correction_inputs
        old = self.canvas.grid.content
        start = View(cursor_mm=grid.position_mm(grid.nearest_index(own[0].centre_mm)) if own else None)
        if layer and mask is not None and mask.any():
            start = start.model_copy(
                update={"levels": {"estimate": (0, 3 * float(layer.maps["estimate"][mask].mean()))}}
            )
        self.canvas.grid.show_content(
            MapsContent(
                (layer,) if layer else (),
                old.view if old and old.layers and old.layers[0].grid == grid else start,
                "The scans are being reconstructed.",
                underlay=ct.layer if ct and shows_ct else None,
                shapes=() if mask is None else (Shape(grid, mask, run_colour(0)),),
                rings=tuple(rings),
                shown_planes=("transaxial", "coronal", "mip"),
            )
        )
        advice = "Click lesions in, or scatter them from More" if self._inserts() else "Add each lesion at its centre"
        outside = sum(is_out.values())
        self.status.setText(
            f"{len(own)} lesions in this set, and {len(is_out)} in all. The observer searches within the blue outline."
            + f" {outside} lie outside it, are ringed in orange, and will be left out." * bool(outside)
            + f" {advice}; then press Run." * (not is_out)
        )

    def _begin(self, cell: Cell, start_mm: Position, event: QMouseEvent | None) -> Gesture | None:
        shown, lesions = self._sweeps.shown, self._lesions()
        if not shown or shown.mask is None or self._tool == "look":
            return None
        if self._tool in ("paint", "erase"):
            self._painted = shown.mask.copy()
            return self._paint
        self.canvas.point_at(cell, start_mm)
        if self._tool == "add":
            place = {"centre_mm": start_mm, "group": self.sets.currentData()} | (
                {} if self._inserts() else {"contrast": None}
            )
            self._session.attempt(lambda: self._add([self.form.settings().model_copy(update=place)]))
        elif own := [each for each in lesions if each.group == self.sets.currentData()]:
            nearest = min(own, key=lambda each: np.linalg.norm(np.subtract(each.centre_mm, start_mm)))
            self._sweeps.edit(lesions=[each for each in lesions if each is not nearest])
        return lambda end_mm: None

    def _paint(self, position_mm: Position) -> None:
        assert self._sweeps.shown
        assert self._painted is not None
        grid = self._sweeps.shown.sweep.record.grid
        box, fractions = sphere_on(grid, position_mm, _BRUSH_VOXELS * grid.spacing_mm_zyx[2])
        self._painted[box][fractions > 0.5] = self._tool == "paint"
        self.follow()

    def _keep_mask(self) -> None:
        if self._painted is not None:
            painted, self._painted = self._painted, None
            self._sweeps.edit(painted)

    def _add(self, lesions: list[Lesion]) -> None:
        assert self._sweeps.shown
        sweep = self._sweeps.shown.sweep
        check_inside(lesions, sweep.record.grid)
        if self._inserts():
            lesions = [each.model_copy(update={"contrast": each.contrast or _USUAL_CONTRAST}) for each in lesions]
        elif unknown := {each.group for each in lesions} - {member.group for member in sweep.members}:
            raise InputError(f"No scan of this sweep holds the set '{min(unknown)}'")
        self._sweeps.edit(lesions=[*self._lesions(), *lesions])

    def scatter(self) -> None:
        if not self._inserts():
            raise InputError("These scans hold their lesions already, so none can be scattered")
        if (shown := self._sweeps.shown) and (
            settings := dialogs.ask_settings(self, "Scatter lesions", api.ScatterSettings)
        ):
            self._add(scattered_lesions(shown.sweep, settings, shown.sweep.record.settings["seed"]))

    def _remove_all(self) -> None:
        self._sweeps.edit(lesions=[])

    def _import_lesions(self) -> None:
        for path in file_dialogs.ask_files(self, "A table of lesions"):
            self._add(read_truth(path).lesions)

    def _export_lesions(self) -> None:
        if output := file_dialogs.ask_output(self, "Save the lesions", "lesions", {".csv": "CSV table"}):
            check_outputs([output[0]], [], output[1])
            write_text(output[0], as_csv(truth_rows(self._lesions())))

    def _import_mask(self) -> None:
        assert self._sweeps.shown
        for path in file_dialogs.ask_files(self, "A mask")[:1]:
            if not (mask := mask_on(self._sweeps.shown.sweep.record.grid, one_image(path))).any():
                raise InputError(f"None of {path.name} lies on the images")
            self._sweeps.edit(mask)

    def _export_mask(self) -> None:
        shown = self._sweeps.shown
        assert shown
        assert shown.mask is not None
        if output := file_dialogs.ask_output(self, "Save the mask", "mask", {".nii.gz": "NIfTI"}):
            api.save(Volume(shown.mask.astype(np.float32), shown.sweep.record.grid), *output)

    def _reset_mask(self) -> None:
        assert self._sweeps.shown
        if mean := self._sweeps.shown.sweep.mean_image(None):
            self._sweeps.edit(automatic_mask(mean))
