"""What is being computed and how long it will take, and the value under the pointer."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar

from petgui.gui.jobs import Job
from petgui.gui.run_panel import duration_text
from petgui.gui.session import Session
from petgui.gui.theme import Box, button, label, row

_STEPS = 1000


class JobBar(Box):
    def __init__(self, session: Session) -> None:
        super().__init__("jobBar")
        self._queues = session.computing, session.reading
        self.status, self.reading = label(role="muted"), label(role="muted")
        self._bar = QProgressBar(textVisible=False, maximum=_STEPS)
        self._bar.setFixedWidth(180)
        self.cancel_button = button("Cancel", self.cancel, "link", "Stop this job (Esc). Finished replicates are kept")
        self.status.setMinimumWidth(1)
        layout = row(self._bar, self.cancel_button, self.status, None, self.reading, spacing=10)
        layout.setContentsMargins(12, 0, 12, 0)
        self.setLayout(layout)
        self.setFixedHeight(30)
        self._timer = QTimer(self, interval=100)
        for signal in (self._timer.timeout, *(queue.changed for queue in self._queues)):
            signal.connect(self.follow)
        self.follow()

    def _jobs(self) -> list[Job]:
        return [job for queue in self._queues for job in queue.jobs]

    def cancel(self) -> None:
        for job in self._jobs()[:1]:
            job.progress.cancel()

    def follow(self) -> None:
        jobs = self._jobs()
        for widget in (self._bar, self.cancel_button):
            widget.setVisible(bool(jobs))
        if not jobs:
            self._timer.stop()
            self.status.setText("Ready")
            return
        if not self._timer.isActive():
            self._timer.start()
        status = jobs[0].progress.status
        parts = [status.stage or jobs[0].title]
        parts += [f"{int(status.done + 1e-6)} / {int(status.total)}"] * (status.total > 1)
        parts += [f"{duration_text(status.seconds_left)} left"] if status.seconds_left else []
        parts += [f"{waiting} more waiting"] if (waiting := len(self._queues[0].jobs[1:])) else []
        self.status.setText("     ".join(parts))
        self._bar.setMaximum(_STEPS if status.total else 0)
        self._bar.setValue(round(_STEPS * min(status.done / status.total, 1)) if status.total else 0)
