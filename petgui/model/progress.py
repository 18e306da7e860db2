"""The one object through which a job reports and is cancelled."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from petgui.model.errors import Cancelled


@dataclass(frozen=True)
class Status:
    """Where a job stands. A `total` of 0 means that the length of the stage is unknown."""

    stage: str = ""
    done: float = 0
    total: float = 0
    seconds_left: float | None = None


class Progress:
    """Safe to share between threads. `on_status` and `on_note` run on the reporting thread."""

    def __init__(
        self,
        on_status: Callable[[Status], None] = lambda status: None,
        on_note: Callable[[str], None] = lambda note: None,
    ) -> None:
        self.status = Status()
        self.notes: list[str] = []
        self._on_status, self._on_note = on_status, on_note
        self._is_cancelled = self._is_stopping = False
        self._held_until_s = 0.0
        self._outer: Progress | None = None
        self._lock = threading.Lock()
        self._started_s, self._done_at_start = time.monotonic(), 0.0

    def start(self, stage: str, total: float = 0, done: float = 0) -> None:
        self.check()
        self._started_s, self._done_at_start = time.monotonic(), done
        self.status = Status(stage, done, total)
        self._on_status(self.status)

    def advance(self, amount: float = 1) -> None:
        self.check()
        with self._lock:
            done, total = self.status.done + amount, self.status.total
            gained = done - self._done_at_start
            left = (time.monotonic() - self._started_s) * max(total - done, 0) / gained if total and gained else None
            self.status = replace(self.status, done=done, seconds_left=left)
        self._on_status(self.status)

    def note(self, text: str) -> None:
        """Tell the user, once, something that bears on how the result should be read."""
        with self._lock:
            if text in self.notes:
                return
            self.notes.append(text)
        self._on_note(text)

    def quiet(self) -> Progress:
        """For a step inside a stage: it is cancelled with this one and passes notes on, but no status."""
        inner = Progress(on_note=self.note)
        inner._outer = self
        return inner

    def unheard(self) -> Progress:
        """Its status shows here, and its notes do not."""
        inner = Progress(self._on_status)
        inner._outer = self
        return inner

    def part(self, title: str) -> Progress:
        """For one of several jobs in a row. It has its own notes, and shows its status here under a title."""

        def show(status: Status) -> None:
            self.status = replace(status, stage=f"{title}: {status.stage}")
            self._on_status(self.status)

        inner = Progress(show, self.note)
        inner._outer = self
        return inner

    def hold(self, seconds: float) -> None:
        """The job's threads wait this long at their next check, which frees the cores and the GIL for others."""
        self._held_until_s = time.monotonic() + seconds

    def cancel(self) -> None:
        self._is_cancelled = True

    @contextmanager
    def stopping(self) -> Iterator[None]:
        """Ends the tasks of a job that has failed, and leaves this object fit for the next job."""
        self._is_stopping = True
        try:
            yield
        finally:
            self._is_stopping = False

    def check(self) -> None:
        if (left_s := self._held_until_s - time.monotonic()) > 0:
            time.sleep(left_s)
        if self._is_cancelled or self._is_stopping:
            raise Cancelled
        if self._outer:
            self._outer.check()
