"""The thread pool of one job."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from petgui.compute.blas import serial_blas
from petgui.compute.jit import load_compiler
from petgui.model.errors import SettingError
from petgui.model.progress import Progress

if TYPE_CHECKING:
    from petgui.compute.cluster import Cluster

MAX_THREADS = 1024


def thread_count(threads: int | None) -> int:
    """`threads` if it is given, else every core that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not 1 <= threads <= MAX_THREADS:
        raise SettingError("threads", f"should lie between 1 and {MAX_THREADS} (got {threads})")
    return threads


@dataclass(frozen=True, eq=False)
class Job[Tag, Result]:
    """`task(data(), workers)`, which may run on another computer. Jobs with the same `data` send it once."""

    tag: Tag  # stays here, and comes with the result
    data: Callable[[], Any]
    task: Callable[[Any, Workers], Result]
    workers: Workers
    steps: int = 0  # by which the task advances their progress


class Workers:
    """Tasks write to outputs of their own and come back in order, so no result depends on `threads`.

    A task must never wait on the pool that runs it: inside one, use `serial()`.
    """

    def __init__(self, progress: Progress, threads: int | None = None, cluster: str | None = None) -> None:
        self.progress = progress
        self.threads = thread_count(threads)
        self._pool: ThreadPoolExecutor | None = None
        self._stack = ExitStack()
        self.cluster = cache(lambda: self._connect(cluster.strip()) if cluster and cluster.strip() else None)

    def _connect(self, address: str) -> Cluster:
        from petgui.compute.cluster import Cluster

        self.progress.start("Connecting to the cluster")
        return self._stack.enter_context(closing(Cluster(address)))

    def __enter__(self) -> Self:
        load_compiler()
        self._stack.enter_context(serial_blas())
        self._pool = ThreadPoolExecutor(self.threads, "petgui-worker")
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: TracebackType | None) -> None:
        with self._stack, self.progress.stopping():  # tasks are left only if the job has failed
            if self._pool:
                self._pool.shutdown(cancel_futures=True)

    def reporting_to(self, progress: Progress) -> Workers:
        """The same threads."""
        other = Workers(progress, self.threads)
        other._pool, other.cluster = self._pool, self.cluster
        return other

    def serial(self) -> Workers:
        """Runs tasks on the caller's thread, and reports no progress."""
        return Workers(self.progress.quiet(), 1)

    def map[Item, Result](self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        def checked(item: Item) -> Result:
            self.progress.check()
            return task(item)

        return list(self._pool.map(checked, items) if self._pool else map(checked, items))

    def in_order[Tag, Result](self, jobs: Iterable[Job[Tag, Result]]) -> Iterator[tuple[Tag, Result]]:
        """Here one after another, each on all threads. On a cluster many at once."""
        if cluster := self.cluster():
            return cluster.in_order(jobs)
        return ((job.tag, job.task(job.data(), job.workers)) for job in jobs)


def even_parts(count: int, parts: int) -> list[slice]:
    edges = [count * part // parts for part in range(parts + 1)]
    return [slice(edges[part], edges[part + 1]) for part in range(parts) if edges[part] < edges[part + 1]]
