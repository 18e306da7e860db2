"""A real Dask scheduler and its workers, as processes on the loopback address."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

_LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def cluster_of(count, folder):
    started, contact = [], folder / "scheduler.json"

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, *_LOCAL, "--scheduler-file", contact]
        started.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
        return started[-1]

    try:
        scheduler = start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder) for _ in range(count)]
        while not (contact.exists() and contact.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(contact.read_text())["address"]
        import distributed

        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=60)
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)
    finally:
        for process in started:
            process.kill()
            process.wait()
