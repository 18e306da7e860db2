"""The full-screen reading mode. It knows only what the reader's folder holds, and so can give nothing away."""

import math
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QCloseEvent, QKeyEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QWidget

from petgui.figures.colours import CURSOR, REGION
from petgui.figures.gallery import Mark, draw_marks, tile_position
from petgui.figures.panel import coloured
from petgui.gui.jobs import explain
from petgui.gui.theme import Box, button, column, configured, label, row
from petgui.model.errors import InputError
from petgui.study.booklet import RATINGS, Answer, Booklet

KEYS = (
    "Click or arrow keys: mark     1 to 6: rate     Enter: next     Right drag, + − [ ]: grey scale     "
    "I: invert     Home: reset     T: test pattern     Esc: pause"
)
_PATTERN_WORDS = (
    "Darken the room. Each of the 18 steps should differ from its neighbours, and the small squares should show in "
    "the black patch and in the white one. T returns."
)
_STEPS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
}
_LEVEL_STEPS: dict[int, tuple[float, float]] = {
    Qt.Key.Key_Plus: (0, -0.1),
    Qt.Key.Key_Equal: (0, -0.1),
    Qt.Key.Key_Minus: (0, 0.1),
    Qt.Key.Key_BracketLeft: (-0.05, 0),
    Qt.Key.Key_BracketRight: (0.05, 0),
}
_STYLE = """
    #reading { background: #101214; }
    QLabel { color: #aab0b8; font-size: 15px; }
    QLabel#muted { color: #6c747f; font-size: 12px; }
    QLabel#heading { color: #d5d9de; font-size: 17px; }
    QPushButton { background: #1d2126; color: #aab0b8; border-color: #333a42; padding: 9px 12px; }
    QPushButton:checked { background: #0b4f96; color: white; }
    QPushButton:disabled { color: #555c66; }
"""


def display_pattern() -> NDArray[np.float32]:
    """18 equal steps, a ramp, patches of 5% in black and 95% in white, and line pairs."""
    pattern = np.full((360, 540), 0.5, np.float32)
    pattern[20:100], pattern[110:150] = np.linspace(0, 1, 18).repeat(30), np.linspace(0, 1, 540)
    for left, outer, inner in [(20, 0, 0.05), (380, 1, 0.95)]:
        pattern[190:330, left : left + 140], pattern[235:285, left + 45 : left + 95] = outer, inner
    pattern[190:255, 200:340], pattern[265:330, 200:340] = np.arange(140) // 2 % 2, np.arange(65)[:, None] // 2 % 2
    return pattern


class _Screen(QWidget):
    marked = Signal(object)
    dragged = Signal(float, float)

    def __init__(self) -> None:
        super().__init__()
        self.values: NDArray[np.float32] | None = None
        self.look: tuple[tuple[float, float], str] = (0, 1), "grey"
        self.marks: list[Mark] = []
        self._last = QPointF()
        self.setCursor(Qt.CursorShape.CrossCursor)

    def image_rect(self) -> QRectF:
        rows, columns = (1, 1) if self.values is None else self.values.shape
        scale = min(self.width() / columns, self.height() / rows)
        return QRectF(
            (self.width() - columns * scale) / 2, (self.height() - rows * scale) / 2, columns * scale, rows * scale
        )

    def paintEvent(self, event: Any) -> None:
        if self.values is not None:
            with QPainter(self) as painter:
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.drawImage(self.image_rect(), coloured(self.values, *self.look))
                draw_marks(painter, self.image_rect(), self.values.shape, self.marks, 18)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._last = event.position()
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved, self._last = event.position() - self._last, event.position()
        if event.buttons() & Qt.MouseButton.RightButton:
            self.dragged.emit(moved.x() / 600, -moved.y() / 300)
        elif self.values is not None and self.image_rect().contains(event.position()):
            self.marked.emit(tile_position(self.image_rect(), self.values.shape, event.position()))


class ReadingWindow(Box):
    """`stage` is what is on the screen: an announcement, an image, its feedback, or the end."""

    closed = Signal()

    def __init__(self, booklet: Booklet, parent: QWidget | None = None) -> None:
        super().__init__("reading")
        self.setParent(parent, Qt.WindowType.Window)
        self.setWindowTitle("Reading")
        self.setWindowModality(Qt.WindowModality.ApplicationModal)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setStyleSheet(_STYLE)
        self._booklet, self._pages, self.page = booklet, booklet.contents.pages, len(booklet.answers())
        self.stage, self._shows_pattern, self._is_inverse = "announcement", False, True
        self._levels, self._shown_s = (0.0, booklet.contents.top), 0.0
        self._mark: tuple[float, float] | None = None
        self._rating = 0
        self.picture, self.heading, self.message = _Screen(), label(role="heading"), label(wraps=True)
        self.picture.marked.connect(self._set_mark)
        self.picture.dragged.connect(self._move_levels)
        self.ratings = [
            configured(button(f"{n}  {words}", lambda n=n: self._rate(n)), checkable=True)  # type: ignore[misc]
            for n, words in enumerate(RATINGS, 1)
        ]
        self.next_button, keys = button("Next", self.advance), label(KEYS, "muted")
        for each in (*self.ratings, self.next_button):
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for text in (self.heading, self.message, keys):
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setMinimumHeight(44)
        layout = column(
            self.heading,
            self.picture,
            self.message,
            row(None, *self.ratings, self.next_button, None),
            keys,
            margin=18,
            spacing=10,
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._turn("announcement")

    def _turn(self, stage: str) -> None:
        self.stage = stage if self.page < len(self._pages) else "end"
        if stage != "feedback":
            self._mark, self._rating, self._shown_s = None, 0, time.monotonic()
        self._show()

    def _block(self) -> list[int]:
        page = self._pages[self.page]
        return [
            n for n, each in enumerate(self._pages) if (each.part, each.is_training) == (page.part, page.is_training)
        ]

    def _words(self) -> tuple[str, str]:
        if self.stage == "end":
            return "Finished", "Thank you. Every answer is saved. Esc closes this window."
        page, block = self._pages[self.page], self._block()
        heading = f"Part {page.part} of {self._pages[-1].part}: {'training' if page.is_training else 'test'}"
        if self.stage == "announcement":
            after = "The truth is shown after each answer." if page.is_training else "The truth is not shown."
            return heading, (
                f"{self._booklet.contents.reader}: {block[-1] + 1 - self.page} images follow. About half hold "
                "exactly one "
                "lesion. On every image, mark the likeliest place and rate it, using the whole scale. "
                f"{after} Enter begins."
            )
        heading += f", image {block.index(self.page) + 1} of {len(block)}"
        if self.stage == "image":
            return (
                heading,
                "Mark the likeliest place."
                if self._mark is None
                else "Enter saves the answer."
                if self._rating
                else "Rate it.",
            )
        if page.lesion_yx is None:
            return heading, "There was no lesion."
        is_found = math.dist(page.lesion_yx, self._mark or ()) <= self._booklet.contents.radius_voxels
        return heading, f"There was a lesion, in the ring. You {'found' if is_found else 'missed'} it."

    def _show(self, problem: str = "") -> None:
        picture, (heading, message), has_image = self.picture, self._words(), self.stage in ("image", "feedback")
        picture.values, picture.marks = self._booklet.image(self.page) if has_image else None, []
        picture.look = self._levels, "inverse-grey" if self._is_inverse else "grey"
        if has_image and self._mark:
            picture.marks.append(Mark(self._mark, CURSOR))
        if self.stage == "feedback" and (truth := self._pages[self.page].lesion_yx):
            picture.marks.append(Mark(truth, REGION, self._booklet.contents.radius_voxels))
        if self._shows_pattern:
            picture.values, picture.marks, picture.look, message = (
                display_pattern(),
                [],
                ((0, 1), "grey"),
                _PATTERN_WORDS,
            )
        for rating, each in enumerate(self.ratings, 1):
            each.setChecked(rating == self._rating)
            each.setEnabled(self._takes_answer())
        self.heading.setText(heading)
        self.message.setText(problem or message)
        picture.update()

    def _takes_answer(self) -> bool:
        return self.stage == "image" and not self._shows_pattern

    def _set_mark(self, yx: tuple[float, float]) -> None:
        if self._takes_answer():
            self._mark = round(yx[0], 2), round(yx[1], 2)
            self._show()

    def _rate(self, rating: int) -> None:
        if self._takes_answer():
            self._rating = rating
            self._show()

    def _move_levels(self, bottom: float, top: float) -> None:
        (low, high), usual = self._levels, self._booklet.contents.top
        high = min(max(high * math.exp(top), usual / 50), usual * 50)
        self._levels = min(max(low + bottom * high, 0), 0.95 * high), high
        self._show()

    def advance(self) -> None:
        if self._shows_pattern or self.stage == "end":
            return
        if self.stage == "announcement":
            self._turn("image")
            return
        if self.stage == "image":
            if not (self._mark and self._rating):
                return
            answer = Answer(rating=self._rating, mark_yx=self._mark, seconds=round(time.monotonic() - self._shown_s, 2))
            try:
                self._booklet.record(self.page, [answer])
            except InputError as error:
                self._show(f"This answer is not saved. {explain(error)}")
                return
            if self._pages[self.page].is_training:
                self._turn("feedback")
                return
        is_last = self.page == self._block()[-1]
        self.page += 1
        self._turn("announcement" if is_last else "image")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, values = event.key(), self.picture.values
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space) and not event.isAutoRepeat():
            self.advance()
        elif Qt.Key.Key_1 <= key < Qt.Key.Key_1 + len(RATINGS):
            self._rate(key - Qt.Key.Key_0)
        elif key in _STEPS and values is not None:
            step = np.multiply(_STEPS[key], 5 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
            y, x = (
                (np.add(self._mark or np.divide(values.shape, 2) // 1, step))
                .clip(0, np.subtract(values.shape, 1))
                .tolist()
            )
            self._set_mark((y, x))
        elif key in _LEVEL_STEPS:
            self._move_levels(*_LEVEL_STEPS[key])
        elif key == Qt.Key.Key_Escape:
            self.close()
        else:
            self._is_inverse ^= key == Qt.Key.Key_I
            self._shows_pattern ^= key == Qt.Key.Key_T
            self._levels = (0.0, self._booklet.contents.top) if key == Qt.Key.Key_Home else self._levels
            self._show()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closed.emit()
