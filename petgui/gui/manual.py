"""The manual, in a window of its own."""

import re
from importlib import resources
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QColor, QImage, QTextCursor, QTextDocument, QTextTable
from PySide6.QtWidgets import QDialog, QListWidget, QTextBrowser, QWidget

from petgui.figures.colours import RULE, themed
from petgui.gui.theme import configured, row

_CONTENTS, _PICTURE_PX = "README.md", 820


def manual_folder() -> Path:
    return Path(str(resources.files("petgui.manual")))


def anchor_of(heading: str) -> str:
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


class _Page(QTextBrowser):
    def loadResource(self, kind: int, name: QUrl | str) -> Any:
        picture, ratio = QImage(str(manual_folder() / QUrl(name).path())), self.devicePixelRatioF()
        picture = picture.scaledToWidth(round(_PICTURE_PX * ratio), Qt.TransformationMode.SmoothTransformation)
        picture.setDevicePixelRatio(ratio)
        return picture


def _space_out(document: QTextDocument) -> None:
    for frame in document.rootFrame().childFrames():
        if isinstance(frame, QTextTable):
            look = frame.format()
            look.setCellPadding(5)
            look.setBorderBrush(QColor(themed(RULE)))
            look.setBottomMargin(10)
            frame.setFormat(look)
    for block in map(document.findBlockByNumber, range(document.blockCount())):
        if (
            not (cursor := QTextCursor(block)).currentTable()
            and not (margins := block.blockFormat()).nonBreakableLines()
        ):
            margins.setTopMargin(20 if margins.headingLevel() else 0)
            margins.setBottomMargin(4 if block.textList() else 10)
            cursor.setBlockFormat(margins)


class Manual(QDialog):
    def __init__(self, parent: QWidget, page: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("The petgui manual")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        listed = re.findall(r"^\| \[(.+?)\]\((.+?)\)", (manual_folder() / _CONTENTS).read_text("utf-8"), re.MULTILINE)
        self._names, self._name = [name for _, name in listed], ""
        self.pages, self.text = (
            configured(QListWidget(), maximumWidth=210, spacing=3),
            configured(_Page(), openLinks=False),
        )
        self.pages.addItems([title for title, _ in listed])
        self.pages.currentRowChanged.connect(lambda number: self.turn_to(self._names[number]))
        self.text.anchorClicked.connect(lambda link: self.turn_to(link.toString()))
        self.setLayout(row(self.pages, self.text, margin=8, spacing=8))
        self.resize(_PICTURE_PX + 300, min(self.screen().availableSize().height() - 60, 900))
        self.show()
        self.turn_to(page)

    def turn_to(self, link: str) -> None:
        name, _, anchor = link.partition("#")
        document = self.text.document()
        if name in self._names and name != self._name:
            self._name = name
            self.pages.setCurrentRow(self._names.index(name))
            self.text.setMarkdown((manual_folder() / name).read_text("utf-8"))
            document.setDocumentMargin(16)
            _space_out(document)
        for block in map(document.findBlockByNumber, range(document.blockCount())):
            if block.blockFormat().headingLevel() and anchor_of(block.text()) == anchor:
                self.text.verticalScrollBar().setValue(round(document.documentLayout().blockBoundingRect(block).top()))
