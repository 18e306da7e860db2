"""The window's style sheet, and small widgets in that style."""

import re
from collections.abc import Callable, Mapping
from importlib import resources

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication, QBoxLayout, QHBoxLayout, QLabel, QLayout, QPushButton, QVBoxLayout, QWidget

from petgui.figures.colours import ACCENT, INK, IS_DARK, MUTED, PAPER, RULE, themed
from petgui.figures.style import font

BACKDROP, SELECTED = "#eef1f5", "#e1edfb"
_IN_THE_DARK = {
    BACKDROP: "#13171d",
    SELECTED: "#263b54",
    "#b42318": "#ff9a8f",  # problems, and their banner
    "#fdecea": "#3c2120",
    "#f2b8b2": "#7a3833",
    "#7a4a00": "#eec06e",  # notes
    "#fff6e0": "#352c18",
    "#f0d79a": "#6b5626",
    "#a4adba": "#66707e",  # what is disabled
    "#c3cdd9": "#49525f",
    "#c6cdd8": "#49525f",
    "#0959a9": "#7ab9f8",  # buttons and chips
    "#9cc3ee": "#3c6899",
    "#094f96": "#b9d9fb",
}


def icon_path(name: str) -> str:
    return str(resources.files("petgui.resources") / "icons" / f"{name}.svg").replace("\\", "/")


def _shade(colour: str) -> str:
    return _IN_THE_DARK.get(colour, themed(colour)) if IS_DARK.get() else colour


def apply_theme(app: QApplication, is_dark: bool = False) -> None:
    """Before the window is made, whose plots then take these colours."""
    IS_DARK.set(is_dark)
    app.setStyle("Fusion")
    app.setFont(font(13))
    app.setWindowIcon(QIcon(icon_path("petgui")))
    palette, role = QPalette(*[QColor(_shade(PAPER))] * 2), QPalette.ColorRole
    for roles, colour in [
        ((role.WindowText, role.Text, role.ButtonText, role.HighlightedText, role.ToolTipText), INK),
        ((role.PlaceholderText,), "#7d8898"),
        ((role.Highlight,), SELECTED),
        ((role.Link,), ACCENT),
        ((role.Base,), PAPER),
    ]:
        for each in roles:
            palette.setColor(each, QColor(_shade(colour)))
    palette.setColor(QPalette.ColorGroup.Disabled, role.Text, QColor(_shade("#a4adba")))
    app.setPalette(palette)


def style_sheet() -> str:
    sheet = f"""
        #backdrop {{ background: {BACKDROP}; }}
        #side {{ background: {PAPER}; }}
        #card {{ background: {PAPER}; border: 1px solid {RULE}; border-radius: 8px; }}
        #jobBar {{ background: {PAPER}; border-top: 1px solid {RULE}; }}
        #title {{ font-size: 30px; font-weight: 600; }}
        #heading {{ font-weight: 600; }}
        #muted {{ color: {MUTED}; font-size: 12px; }}
        #problem {{ color: #b42318; font-size: 12px; }}
        #caution {{ color: #7a4a00; font-size: 12px; }}
        #note {{ background: #fff6e0; border: 1px solid #f0d79a; border-radius: 6px; }}
        #error {{ background: #fdecea; border: 1px solid #f2b8b2; border-radius: 6px; }}
        QMenuBar {{ background: {PAPER}; border-bottom: 1px solid {RULE}; padding: 2px; }}
        QMenuBar::item {{ padding: 4px 10px; border-radius: 4px; }}
        QMenuBar::item:selected, QMenu::item:selected {{ background: {SELECTED}; }}
        QMenu {{ background: {PAPER}; border: 1px solid {RULE}; padding: 4px; }}
        QMenu::item {{ padding: 5px 22px; }}
        QMenu::item:disabled {{ color: #a4adba; }}
        QToolTip {{ background: {PAPER}; color: {INK}; border: 1px solid {RULE}; padding: 4px; }}
        QSplitter::handle {{ background: transparent; }}
        QScrollArea, QGraphicsView, QListWidget, QTextBrowser {{ border: none; }}
        QGraphicsView {{ border-top: 2px solid {PAPER}; }}
        QGraphicsView:focus {{ border-top-color: {SELECTED}; }}
        QCheckBox::indicator:focus {{ border-color: {INK}; }}
        QScrollBar:vertical {{ width: 9px; background: transparent; }}
        QScrollBar::handle:vertical {{ background: #c6cdd8; border-radius: 3px; min-height: 24px; margin: 1px; }}
        QScrollBar::add-line, QScrollBar::sub-line, QScrollBar::add-page, QScrollBar::sub-page {{ height: 0; }}
        QPushButton {{ background: {PAPER}; border: 1px solid {RULE}; border-radius: 6px; padding: 5px 12px; }}
        QPushButton:hover, QPushButton:focus {{ border-color: {ACCENT}; outline: none; }}
        QPushButton:disabled {{ color: #a4adba; }}
        QPushButton#primary {{ background: {ACCENT}; border-color: {ACCENT}; color: {PAPER};
            font-weight: 600; padding: 7px 14px; }}
        QPushButton#primary:hover, QPushButton#primary:focus {{ background: #0959a9; }}
        QPushButton#primary:disabled {{ background: #c3cdd9; border-color: #c3cdd9; }}
        QPushButton#link {{ border: none; background: none; color: {ACCENT};
            padding: 3px 5px; text-align: left; font-size: 12px; }}
        QPushButton#link:hover, QPushButton#link:focus {{ background: {SELECTED}; }}
        QPushButton#link:disabled {{ color: #a4adba; }}
        QPushButton#chip {{ border-radius: 11px; padding: 3px 9px; min-height: 16px; color: {MUTED}; font-size: 12px; }}
        QPushButton#chip:checked {{ background: {SELECTED}; border-color: #9cc3ee; color: #094f96; }}
        QLineEdit, QComboBox {{ background: {PAPER}; border: 1px solid {RULE}; border-radius: 5px; padding: 4px 6px; }}
        QLineEdit:focus, QComboBox:focus {{ border-color: {ACCENT}; }}
        QLineEdit[invalid="true"], QComboBox[invalid="true"] {{ border-color: #d92d20; }}
        QComboBox {{ combobox-popup: 0; }}
        QComboBox::drop-down {{ border: none; width: 20px; }}
        QComboBox::down-arrow {{ image: url("{icon_path("down")}"); width: 14px; height: 14px; }}
        QTabWidget::pane {{ border: none; }}
        QTabBar::tab {{ padding: 7px 8px; color: {MUTED}; border-bottom: 2px solid transparent; font-weight: 600; }}
        QTabBar::tab:selected {{ color: {ACCENT}; border-bottom-color: {ACCENT}; }}
        QTreeView {{ border: none; outline: none; show-decoration-selected: 0; }}
        QTreeView::item {{ padding: 3px 0; }}
        QTreeView::item:selected, QTreeView::branch:selected {{ background: {SELECTED}; color: {INK}; }}
        QTreeView::branch:has-children:closed {{ image: url("{icon_path("right")}"); }}
        QTreeView::branch:has-children:open {{ image: url("{icon_path("down")}"); }}
        QTreeView::indicator, QCheckBox::indicator {{
            width: 13px; height: 13px; border: 1px solid #aab3c0; border-radius: 3px; background: {PAPER}; }}
        QTreeView::indicator:checked, QCheckBox::indicator:checked {{
            background: {ACCENT}; border-color: {ACCENT}; image: url("{icon_path("check")}"); }}
        QProgressBar {{ background: {BACKDROP}; border: none; border-radius: 3px; max-height: 6px; }}
        QProgressBar::chunk {{ background: {ACCENT}; border-radius: 3px; }}
        QSlider::groove:horizontal {{ height: 4px; background: {RULE}; border-radius: 2px; }}
        QSlider::handle:horizontal {{ background: {ACCENT}; width: 14px; margin: -5px 0; border-radius: 7px; }}
    """
    return re.sub(r"#[0-9a-f]{6}\b", lambda found: _shade(found[0]), sheet)


def configured[AnyWidget: QWidget](widget: AnyWidget, **properties: object) -> AnyWidget:
    for name, value in properties.items():
        widget.setProperty(name, value)
    return widget


def label(text: str = "", role: str = "", wraps: bool = False) -> QLabel:
    """Plain text, whatever it holds."""
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wraps)
    made.setObjectName(role)
    return made


def button(text: str, on_click: Callable[[], object], role: str = "", tip: str = "") -> QPushButton:
    made = QPushButton(text.replace("&", "&&"))
    made.setObjectName(role)
    made.setToolTip(tip)
    made.setCursor(Qt.CursorShape.PointingHandCursor)
    made.clicked.connect(lambda: on_click())
    return made


def _filled(
    layout: QBoxLayout, parts: tuple[QWidget | QBoxLayout | None, ...], margin: int, spacing: int
) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, QWidget):
            layout.addWidget(part)
        else:
            layout.addLayout(part)
    return layout


def row(*parts: QWidget | QBoxLayout | None, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """None stretches."""
    return _filled(QHBoxLayout(), parts, margin, spacing)


def column(*parts: QWidget | QBoxLayout | None, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, margin, spacing)


class Box(QWidget):
    """A widget that the style sheet can colour."""

    def __init__(self, role: str = "", layout: QLayout | None = None) -> None:
        super().__init__()
        self.setObjectName(role)
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        if layout:
            self.setLayout(layout)


class Chips(QWidget):
    """A row of switches. It reports a click, and shows whatever it is then told."""

    clicked = Signal(str)

    def __init__(self, titles: Mapping[str, str], tip: str) -> None:
        super().__init__()
        self.buttons = {
            key: configured(QPushButton(title), checkable=True, objectName="chip", toolTip=tip)
            for key, title in titles.items()
        }
        for chip in self.buttons.values():
            chip.clicked.connect(self._report)
        self.setLayout(row(*self.buttons.values(), spacing=4))

    def _report(self) -> None:
        self.clicked.emit(next(key for key, chip in self.buttons.items() if chip is self.sender()))

    def show_checked(self, keys: tuple[str, ...] | list[str]) -> None:
        for key, chip in self.buttons.items():
            chip.setChecked(key in keys)


class Banner(Box):
    """Hidden while it has nothing to say."""

    def __init__(self, role: str, offer: str = "", act: Callable[[], object] = lambda: None) -> None:
        super().__init__(role)
        self.text, self._dismissed = label(role="caution" if role == "note" else "problem", wraps=True), ""
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.offer = configured(button(offer, act, "link"), visible=False)
        layout = row(self.text, self.offer, button("Dismiss", self._dismiss, "link"))
        layout.setContentsMargins(10, 4, 6, 4)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.hide()

    def say(self, text: str, again: bool = False, offers: bool = False) -> None:
        """Text that was dismissed stays away, unless it is said `again`."""
        self.text.setText(text)
        self.offer.setVisible(offers)
        self.setVisible(bool(text) and (again or text != self._dismissed))

    def _dismiss(self) -> None:
        self._dismissed = self.text.text()
        self.hide()
