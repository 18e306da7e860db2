"""Work off the GUI thread. Results, errors and cancellation all come back on it."""

import logging
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from petgui.model.errors import Cancelled, InputError, SettingError
from petgui.model.progress import Progress
from petgui.recon.corrections.settings import CorrectionSettings
from petgui.study import local
from petgui.study.warmup import ensure_compiled

LOG_NAME = "petgui.log"


def explain(error: BaseException) -> str:
    if isinstance(error, SettingError):
        field = CorrectionSettings.model_fields.get(error.setting)
        return f"{field.title if field else error.setting.replace('_', ' ').capitalize()}: {error.cause}."
    if isinstance(error, InputError):
        return re.sub(r" \(--[^)]*\)|\. Its hits suggest .*", "", str(error)) + "."
    if isinstance(error, MemoryError):
        return "There is not enough memory for this job. Choose larger voxels or a larger span."
    # Messages and folders may name a patient, so the log gets only the kind of error and our own lines.
    places = [
        f"  {Path(frame.filename).name}:{frame.lineno} {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)
    ]
    logging.getLogger("petgui").error("%s\n%s", type(error).__name__, "\n".join(places))
    return (
        f"petgui hit a fault of its own ({type(error).__name__}: {error}). "
        f"Your study is safe. Details are in {local.home() / LOG_NAME}."
    )


def _yield_to_window() -> None:
    """On Linux a priority belongs to one thread, and passes to the workers that it starts."""
    if sys.platform == "linux":
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), min(os.getpriority(os.PRIO_PROCESS, 0) + 10, 19))


@dataclass(eq=False)
class Job:
    title: str
    on_done: Callable[[Any], object]
    progress: Progress = field(default_factory=Progress)


class JobQueue(QObject):
    """Runs jobs one after another, each with its own `Progress`."""

    changed = Signal()
    failed = Signal(str)
    _ended = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.jobs: list[Job] = []
        self._thread = ThreadPoolExecutor(1, "petgui-job", _yield_to_window)
        self._ended.connect(self._finish, Qt.ConnectionType.QueuedConnection)

    def add(
        self, title: str, work: Callable[[Progress], Any], on_done: Callable[[Any], object] = lambda result: None
    ) -> Job:
        job = Job(title, on_done)

        def run() -> Any:
            ensure_compiled(job.progress)
            job.progress.start(title)
            return work(job.progress)

        self.jobs.append(job)
        self._thread.submit(run).add_done_callback(lambda future: self._ended.emit(job, future))
        self.changed.emit()
        return job

    def _finish(self, job: Job, future: Future[Any]) -> None:
        if job not in self.jobs:
            return
        self.jobs.remove(job)
        error = future.exception()
        if error is None:
            job.on_done(future.result())
        elif not isinstance(error, Cancelled):
            self.failed.emit(explain(error))
        self.changed.emit()

    def forget(self) -> None:
        """Cancels every job. None of them reports back."""
        for job in self.jobs:
            job.progress.cancel()
        self.jobs.clear()

    def abandon(self) -> None:
        """Also waits until they have stopped."""
        self.forget()
        self._thread.submit(lambda: None).result()
        self.changed.emit()


class Latest(QObject):
    """Runs short tasks on one thread. Of those that wait, only the newest is run."""

    done = Signal(object)
    failed = Signal(str)
    _ended = Signal(object)

    def __init__(self, parent: QObject, is_urgent: bool = True) -> None:
        super().__init__(parent)
        self._thread = ThreadPoolExecutor(1, "petgui-reader", None if is_urgent else _yield_to_window)
        self._running: Future[Any] | None = None
        self._waiting: Callable[[], Any] | None = None
        self._ended.connect(self._finish, Qt.ConnectionType.QueuedConnection)

    @property
    def is_busy(self) -> bool:
        return self._running is not None

    def request(self, task: Callable[[], Any]) -> None:
        if self._running:
            self._waiting = task
        else:
            self._running = self._thread.submit(task)
            self._running.add_done_callback(self._ended.emit)

    def _finish(self, future: Future[Any]) -> None:
        if future is not self._running:
            return
        waiting, self._running, self._waiting = self._waiting, None, None
        if waiting:
            self.request(waiting)
        if error := future.exception():
            self.failed.emit(explain(error))
        else:
            self.done.emit(future.result())

    def abandon(self) -> None:
        self._running = self._waiting = None
        self._thread.submit(lambda: None).result()
