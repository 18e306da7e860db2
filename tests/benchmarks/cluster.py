"""What a cluster costs for each block, on the loopback address, and what would follow for 100 workers."""

import math
import time

from petgui import api
from tests.clusters import cluster_of

WORKERS = 100


def _timed(scan, study, settings, **where):
    """Seconds before the replicates; then seconds, and seconds of this process's CPU, while they are made."""
    marks = [(time.perf_counter(), 0)]
    progress = api.Progress(
        lambda status: (
            status.stage == "timed" and len(marks) < 2 and marks.append((time.perf_counter(), time.process_time()))
        )
    )
    run = api.bootstrap(scan, study, "timed", settings, overwrite=True, progress=progress, **where)
    blocks = run.progress()[1]
    return (
        marks[1][0] - marks[0][0],
        (time.perf_counter() - marks[1][0]) / blocks,
        (time.process_time() - marks[1][1]) / blocks,
        run,
    )


def _gain(blocks, setup_s, here_s, there_s, merging_s):
    """Over one core. Blocks are merged one at a time, from the end of the first round on."""
    cluster_s = max(there_s + blocks * merging_s, math.ceil(blocks / WORKERS) * there_s)
    return f"{(setup_s + blocks * here_s) / (setup_s + cluster_s):.0f}x"


def run(folder, report):
    scan = api.simulate("rods", folder / "rods")[0]
    report.table(
        "A cluster",
        "R4 run",
        "Replicates a block",
        "A block here, one core",
        "On one worker",
        "Overhead",
        "Work left here",
        "Setting up",
        f"Expected gain of {WORKERS} workers for 500 replicates",
        "For 5,000",
    )
    with cluster_of(1, folder) as cluster:
        for method, more in [
            ("osem2d", {"max_ring_difference": 1, "replicates": 256}),
            ("lor-osem3d", {"iterations": 4, "replicates": 64}),
        ]:
            settings = api.BootstrapSettings(method=method, resample="sp", **more)
            _timed(scan, folder / "s", settings.model_copy(update={"replicates": 2}), cluster=cluster.address)
            setup_s, here_s, _, made = _timed(scan, folder / "s", settings, threads=1)
            _, there_s, merging_s, _ = _timed(scan, folder / "s", settings, threads=1, cluster=cluster.address)
            size = made.record.block_size

            times = (f"{s:.2f} s" for s in (here_s, there_s, there_s - here_s, merging_s, setup_s))
            report.row(
                f"`{method}`",
                size,
                *times,
                *(_gain(math.ceil(n / size), setup_s, here_s, there_s, merging_s) for n in (500, 5000)),
            )
