"""The study at a glance. Ticked scans feed the next run; ticked runs and images are shown."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QIcon, QKeyEvent, QPainter, QPixmap
from PySide6.QtWidgets import QHeaderView, QMenu, QTreeWidget, QTreeWidgetItem

from petgui.figures.colours import MUTED, themed
from petgui.figures.layers import Layer
from petgui.figures.panel import draw_dot
from petgui.figures.style import font
from petgui.gui.actions import REGION_KEY, Actions
from petgui.gui.session import Session
from petgui.gui.theme import configured
from petgui.model.region import Region
from petgui.model.settings import as_text
from petgui.model.volume import Series
from petgui.study.run import MAPS

_KEY = Qt.ItemDataRole.UserRole
_HEADINGS = ("Runs", "Regions", "Images", "Scans")
_OF_TABS = ("Sweeps", "Reader studies")


@dataclass(frozen=True)
class _Row:
    key: str
    text: str
    is_ticked: bool
    tip: str
    detail: str = ""
    colour: str = ""


@cache
def _dot(colour: str) -> QIcon:
    picture = QPixmap(40, 40)
    picture.setDevicePixelRatio(4)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        draw_dot(painter, QPointF(5, 5), colour)
    return QIcon(picture)


def _run_row(layer: Layer, is_ticked: bool) -> _Row:
    assert layer.run
    record = layer.run.record
    settings = [
        f"{name.replace('_', ' ')}: {as_text(value)}" for name, value in record.settings.items() if value is not None
    ]
    tip = "\n".join([record.label, f"{record.scans} scans; {record.grid.describe()}", *settings])
    wanted = record.settings["replicates"]
    return _Row(
        layer.key,
        layer.label,
        is_ticked,
        tip,
        f"{layer.replicates}" + f"/{wanted}" * (layer.replicates < wanted),
        layer.colour,
    )


def _region_row(region: Region, is_ticked: bool) -> _Row:
    place = f": {as_text(region.size_mm)} mm about {as_text(region.centre_mm)}" * bool(region.centre_mm)
    return _Row(REGION_KEY + region.name, region.name, is_ticked, f"{region.name}\n{region.shape}{place}")


class StudyTree(QTreeWidget):
    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__(columnCount=2)
        configured(self, headerHidden=True, indentation=12, uniformRowHeights=True)
        self._session, self._actions = session, actions
        self.setIconSize(QPixmap(10, 10).size())
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.groups = {title: self._new_heading(title, place) for place, title in enumerate(_HEADINGS)}
        self._of_tabs = {title: self._new_heading(title, self.topLevelItemCount()) for title in _OF_TABS}
        self._leads: dict[str, Callable[[str], object]] = {}
        self._rows: dict[str, list[_Row]] = {}
        self.itemClicked.connect(self._show_in_tab)
        self.itemChanged.connect(self._ticked)
        self.itemDoubleClicked.connect(self._show)
        self.itemSelectionChanged.connect(self._selected)
        self.customContextMenuRequested.connect(self._show_menu)
        session.items_changed.connect(self.follow)
        session.view_changed.connect(self.follow)
        self.follow()

    def _new_heading(self, title: str, place: int) -> QTreeWidgetItem:
        heading = QTreeWidgetItem([title])
        self.insertTopLevelItem(place, heading)
        heading.setFlags(Qt.ItemFlag.ItemIsEnabled)
        heading.setFont(0, font(12, is_bold=True))
        heading.setFirstColumnSpanned(True)
        heading.setExpanded(True)
        heading.setHidden(True)
        return heading

    def list_of_tab(self, title: str, labels: Sequence[str], show: Callable[[str], object]) -> None:
        """For what has a tab of its own, which a click leads to."""
        heading, self._leads[title] = self._of_tabs[title], show
        heading.takeChildren()
        for text in labels:
            item = QTreeWidgetItem([text])
            item.setFlags(Qt.ItemFlag.ItemIsEnabled)
            heading.addChild(item)
        heading.setHidden(not labels)

    def _show_in_tab(self, item: QTreeWidgetItem) -> None:
        if (heading := item.parent()) and (show := self._leads.get(heading.text(0))):
            show(item.text(0))

    def follow(self) -> None:
        session, hidden = self._session, self._session.view.hidden
        chosen = set(session.chosen)
        rows = {
            "Regions": [_region_row(region, region.name == session.view.region) for region in session.regions],
            "Images": [
                _Row(key, item.label, key not in hidden, item.label if item.image else item.problem)
                for key, item in session.images.items()
            ],
            "Scans": [
                _Row(key, item.label, key in chosen, item.problem or item.label) for key, item in session.scans.items()
            ],
        }
        self.blockSignals(True)
        for layer in session.runs:
            title = f"Runs: {layer.group}" if layer.group else "Runs"
            rows.setdefault(title, []).append(_run_row(layer, layer.key not in hidden))
            if title not in self.groups:
                self.groups[title] = self._new_heading(title, self.indexOfTopLevelItem(self.groups["Regions"]))
        for title, group in self.groups.items():
            if rows.setdefault(title, []) != self._rows.get(title):
                self._fill(group, rows[title], self._rows.get(title, []))
        self._rows = rows
        self.blockSignals(False)

    def _fill(self, group: QTreeWidgetItem, rows: list[_Row], old_rows: list[_Row]) -> None:
        while group.childCount() > len(rows):
            group.takeChild(len(rows))
        for index, row in enumerate(rows):
            item = group.child(index) or QTreeWidgetItem(group)
            if old_rows[index : index + 1] == [row]:
                continue
            item.setData(0, _KEY, row.key)
            item.setText(0, row.text)
            item.setToolTip(0, f"<p style='white-space:pre'>{html.escape(row.tip)}</p>")
            item.setCheckState(0, Qt.CheckState.Checked if row.is_ticked else Qt.CheckState.Unchecked)
            item.setIcon(0, _dot(row.colour) if row.colour else QIcon())
            item.setFirstColumnSpanned(not row.detail)
            item.setText(1, row.detail)
            item.setFont(1, font(11))
            item.setForeground(1, QColor(themed(MUTED)))
            item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        group.setHidden(not rows)

    def _selected_keys(self) -> list[str]:
        return [item.data(0, _KEY) for item in self.selectedItems()]

    def _ticked(self, item: QTreeWidgetItem) -> None:
        """A tick applies to the whole selection that it is in."""
        session, is_ticked = self._session, item.checkState(0) == Qt.CheckState.Checked
        keys = set(self._selected_keys() if item.isSelected() else [item.data(0, _KEY)])
        if item.parent() is self.groups["Scans"]:
            session.choose([key for key in session.scans if (is_ticked if key in keys else key in session.chosen)])
        elif item.parent() is self.groups["Regions"]:
            session.change_view(region=item.data(0, _KEY).removeprefix(REGION_KEY) if is_ticked else None)
        else:
            hidden = set(session.view.hidden)
            session.change_view(
                hidden=tuple(sorted(hidden - keys if is_ticked else hidden | (keys - session.scans.keys())))
            )

    def _selected(self) -> None:
        if len(self.selectedItems()) == 1:
            self._show(self.selectedItems()[0])

    def _show(self, item: QTreeWidgetItem) -> None:
        if item.parent() is self.groups["Scans"]:
            self._session.show_scan(item.data(0, _KEY))
        elif item.parent() is self.groups["Images"]:
            self._session.images_shown.emit()
        elif run := next((layer for layer in self._session.runs if layer.key == item.data(0, _KEY)), None):
            self._session.change_view(group=run.group)
            self._session.run_shown.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Delete:
            self._delete_selected()
        else:
            super().keyPressEvent(event)

    def _delete_selected(self) -> None:
        for key in self._selected_keys():
            self._actions.delete(key)

    def _show_menu(self, point: QPoint) -> None:
        if (item := self.itemAt(point)) and item.data(0, _KEY):
            menu = self.menu_for(item.data(0, _KEY))
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.popup(self.viewport().mapToGlobal(point))

    def current_key(self) -> str | None:
        """The selected item, or else the newest run, or else the first scan."""
        session = self._session
        return next(
            iter(
                [
                    *self._selected_keys(),
                    *(layer.key for layer in reversed(session.runs)),
                    *session.scans,
                    *session.images,
                ]
            ),
            None,
        )

    def menu_for(self, key: str) -> QMenu:
        session, actions, menu = self._session, self._actions, QMenu(self)
        layer, scan, image = (
            next((run for run in session.runs if run.key == key), None),
            session.scans.get(key),
            session.images.get(key),
        )
        if layer and layer.run and layer.run.record.inputs:
            if layer.replicates < layer.run.record.settings["replicates"]:
                menu.addAction("Resume", partial(actions.resume, layer.run))
            more = menu.addAction("More replicates…", partial(actions.ask_for_more, layer.run, layer.replicates))
            if layer.run.record.settings["resample"] in ("repeats", "split"):
                more.setText("More replicates (needs more scans)")
                more.setEnabled(False)
        if layer and layer.run:
            exports = menu.addMenu("Export as an image")
            for name, title in MAPS.items():
                exports.addAction(f"{title}…", partial(actions.export_map, layer.run, name)).setEnabled(
                    name in layer.maps
                )
            menu.addAction("Rename…", partial(actions.rename, layer.run))
        if scan:
            selected = [each for each in self._selected_keys() if each in session.scans] or [key]
            menu.addAction("Tick only " + ("these" if len(selected) > 1 else "this"), partial(session.choose, selected))
            menu.addAction("Tick all scans", partial(session.choose, list(session.scans)))
        if scan and scan.scan:
            menu.addAction("Split into equivalent scans…", partial(actions.comparing.split, scan.scan))
        if scan and scan.scan and not scan.scan.recipe:
            menu.addAction("Choose the scanner…", partial(actions.opening.choose_scanner, [scan.scan]))
        if image and image.image:
            menu.addAction("SUV…", partial(actions.opening.edit_suv, image))
        if key.startswith(REGION_KEY):
            menu.addAction("Edit…", partial(actions.comparing.edit_region, key.removeprefix(REGION_KEY)))
        if image and isinstance(image.image, Series):
            menu.addAction("Show another frame…", partial(actions.show_frame, image))
            menu.addAction("Use the frames as replicates…", partial(actions.opening.import_replicates, [image.image]))
        if data := (scan.scan if scan else image.with_entries() if image else None):
            menu.addAction("Save in another format…", partial(actions.convert, data))
        menu.addSeparator()
        remove = self._delete_selected if key in self._selected_keys() else partial(actions.delete, key)
        menu.addAction("Delete" if layer or key.startswith(REGION_KEY) else "Remove from the study", remove)
        return menu
