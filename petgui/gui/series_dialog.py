"""Asks which of the several things in a folder, a zip or a file to open."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from petgui.formats.entry import Entry
from petgui.gui.theme import button, column, configured, label, row

Take = Callable[[list[Entry]], object]


class SeriesDialog(QDialog):
    def __init__(self, parent: QWidget, entries: Sequence[Entry], on_open: Take, on_replicates: Take) -> None:
        super().__init__(parent)
        configured(self, windowTitle="Choose what to open").setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._entries = entries
        self.list = configured(QTreeWidget(), rootIsDecorated=False, uniformRowHeights=True, accessibleName="Series")
        self.list.setHeaderLabels(["Name", "Contents", "Patient"])
        self.list.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.list.addTopLevelItems([QTreeWidgetItem([each.name, each.summary, each.subject]) for each in entries])
        self.list.setStyleSheet("QTreeView::item { padding: 3px 14px 3px 0; }")
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        for place, name in [(1, "summary"), (2, "subject")]:
            self.list.setColumnHidden(place, not any(getattr(each, name) for each in entries))
        self.open_button = button("Open", lambda: self._finish(on_open), "primary")
        self.open_button.setDefault(True)
        self.replicates_button = button(
            "Import as replicates…", lambda: self._finish(on_replicates), tip="Make one run of the chosen images"
        )
        text = f"There are {len(entries)} series or files here. Hold Ctrl or Shift to choose several."
        if len({each.subject for each in entries if each.subject}) > 1:
            text += " They belong to more than one patient."
        buttons = row(
            button("Choose all", self.list.selectAll, "link"),
            None,
            button("Cancel", self.reject),
            self.replicates_button,
            self.open_button,
        )
        self.setLayout(column(label(text, "muted", wraps=True), self.list, buttons, margin=16, spacing=10))
        self.list.itemSelectionChanged.connect(self._follow)
        self.list.itemDoubleClicked.connect(self.open_button.click)
        first = next((number for number, each in enumerate(entries) if each.name.startswith("PT")), 0)
        self.list.setCurrentIndex(self.list.model().index(first, 0))
        partners = [
            number
            for number, each in enumerate(entries)
            if each.name.startswith("CT") and each.subject == entries[first].subject
        ]
        if len(partners) == 1 and (item := self.list.topLevelItem(partners[0])):
            item.setSelected(True)
        self.resize(760, 380)

    def _chosen(self) -> list[Entry]:
        return [self._entries[number] for number in sorted({each.row() for each in self.list.selectedIndexes()})]

    def _follow(self) -> None:
        chosen = self._chosen()
        self.open_button.setEnabled(bool(chosen))
        self.replicates_button.setEnabled(len(chosen) > 1 and all(each.is_image for each in chosen))

    def _finish(self, take: Take) -> None:
        chosen = self._chosen()
        self.accept()
        take(chosen)
