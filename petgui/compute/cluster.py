"""Runs jobs on the workers of a Dask scheduler. All that they need is sent to them, so they share no disk."""

import logging
import pickle
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from petgui import __version__
from petgui.compute.packing import packed
from petgui.compute.workers import Job, Workers
from petgui.model.errors import InputError, SettingError
from petgui.model.progress import Progress

_CONNECT_S, _POLL_S, _COUNT_AGAIN_S = 5, 0.005, 1.0
_JOBS_PER_THREAD = 2  # one runs while the other's data travel


def _work(version: str, task: bytes, data: bytes) -> tuple[Any, list[str], str]:
    """On a worker: the result, its notes, and the message of an `InputError`."""
    if version != __version__:
        return None, [], f"A worker of the cluster has petgui {__version__}, and this computer has {version}"
    with Workers(Progress(), 1) as workers:
        try:
            return pickle.loads(task)(pickle.loads(data), workers), workers.progress.notes, ""
        except InputError as error:
            return None, [], str(error)


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise SettingError("cluster", "this needs Dask. Install petgui with its extra 'cluster'") from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs a traceback for what we explain
        try:
            self._client: Any = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
        except OSError, ValueError:
            raise SettingError("cluster", f"no Dask scheduler answers at {address}") from None
        self._killed = distributed.KilledWorker
        self._sent = weakref.WeakKeyDictionary[Callable[[], Any], Any]()
        self._threads, self._counted_s = 0, -_COUNT_AGAIN_S

    def close(self) -> None:
        """The scheduler then drops all that we sent."""
        self._sent.clear()
        self._client.close()

    def _room(self) -> int:
        """Workers come and go."""
        if time.monotonic() > self._counted_s + _COUNT_AGAIN_S:
            self._threads, self._counted_s = sum(self._client.nthreads().values()), time.monotonic()
        return _JOBS_PER_THREAD * self._threads

    def _submit(self, job: Job[Any, Any]) -> Any:
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            if job.data not in self._sent:
                # As a task's result and not by `scatter`, so that the scheduler can replace it when a worker dies.
                self._sent[job.data] = self._client.submit(bytes, packed(job.data()), pure=False)
            return self._client.submit(_work, __version__, packed(job.task), self._sent[job.data], pure=False)

    def _result(self, future: Any, progress: Progress) -> Any:
        while not future.done():
            progress.check()
            if not self._room():
                progress.note("The cluster had no workers, so the job waited for some.")
            time.sleep(_POLL_S)
        result, notes, problem = future.result()
        if problem:
            raise InputError(problem)
        for note in notes:
            progress.note(note)
        return result

    def in_order[Tag, Result](self, jobs: Iterable[Job[Tag, Result]]) -> Iterator[tuple[Tag, Result]]:
        waiting: deque[tuple[Tag, Any, Progress, int]] = deque()

        def oldest() -> tuple[Tag, Result]:
            tag, future, progress, steps = waiting.popleft()
            result = self._result(future, progress)
            progress.advance(steps)
            return tag, result

        kept = "What was finished is kept, and the job can be resumed"
        try:
            for job in jobs:
                waiting.append((job.tag, self._submit(job), job.workers.progress, job.steps))
                while waiting and (len(waiting) > self._room() or waiting[0][1].done()):
                    yield oldest()
            while waiting:
                yield oldest()
        except self._killed:
            raise SettingError(
                "cluster", f"one task stopped several workers, perhaps for lack of memory. {kept}"
            ) from None
        except ImportError as error:
            raise SettingError("cluster", f"its scheduler and workers need petgui installed ({error})") from None
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise SettingError("cluster", f"the connection to it was lost. {kept}") from None
