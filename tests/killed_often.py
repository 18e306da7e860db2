"""Kills a program at 50 random moments while it computes and saves, and checks its study after each.

Each is a fork of this process, which spares it the seconds of starting. Chance seldom hits the
instant between a file's writing and its renaming, so every fifth kill comes exactly there. Every
third comes after a finished turn of work, so there is work to lose on a machine of any speed.
"""

import os
import signal
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np

from petgui import api
from tests.phantoms import noisy_scans

KILLS = 50


def settings(replicates):
    return api.BootstrapSettings(resample="sp", replicates=replicates, iterations=1, matrix=12, voxel_mm=(6, 8))


def state_of(folder):
    """Everything is read. Gives the replicates, the last number saved, and the answers."""
    study = api.open_study(folder)
    run = study.run("run")
    replicates, mean = (maps := run.maps()).replicates, maps.mean
    stored = np.concatenate([block.values() for block in run.blocks(maps.blocks)], axis=3)
    assert stored.shape[3] == replicates
    assert np.allclose(stored.mean(axis=3, dtype=float), mean, rtol=1e-4, atol=1e-6 * mean.max())
    return replicates, study.get("number", 0), len(api.report_names(study))


def work(scan, folder, finished):
    replicates, first, _ = state_of(folder)
    for number in count(first + 1):
        run = api.bootstrap(scan, folder, "run", settings(replicates := replicates + 40), threads=1)
        api.open_study(folder).put(number=number)
        exam = api.open_exam(folder, run="run")
        api.save_answer(api.measure(exam, [api.Target.sphere("L", run.record.grid.position_mm((2, 6, 6)), 14)]), folder)
        os.write(finished, f"{replicates} {number} {len(api.report_names(folder))}\n".encode())
        if finished == sys.stdout.fileno():
            return


def die_before_renaming(files):
    renamings = count(1)

    def watch(event, arguments):
        if event == "os.rename" and ".writing" in str(arguments[0]) and next(renamings) == files:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def main(folder):
    scan, rng, study = noisy_scans(1)[0], np.random.default_rng(0), folder / "killed"
    api.bootstrap(scan, study, "run", settings(2), threads=1)
    work(scan, study, sys.stdout.fileno())  # loads all that the others need
    start = time.perf_counter()
    work(scan, study, sys.stdout.fileno())
    turn_s, leftovers = time.perf_counter() - start, 0
    for kill in range(KILLS):
        before, (reports, finished) = state_of(study), os.pipe()
        at_file = rng.integers(1, 12) if kill % 5 == 0 else None
        if not (child := os.fork()):
            try:
                if at_file:
                    die_before_renaming(at_file)
                work(scan, study, finished)
            finally:
                os._exit(1)
        os.close(finished)
        with os.fdopen(reports) as lines:
            turns = []
            if not at_file:
                turns = [lines.readline()] if kill % 3 == 0 else []
                time.sleep(rng.uniform(0, 2 * turn_s))
                os.kill(child, signal.SIGKILL)
            turns += lines
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        leftovers += any(study.rglob(".writing*"))
        assert (np.array(state_of(study)) >= [before, *(list(map(int, turn.split())) for turn in turns)]).all()
    wanted = settings(state_of(study)[0] + 1)
    killed, whole = (api.bootstrap(scan, each, "run", wanted).maps() for each in (study, folder / "whole"))
    assert np.array_equal(killed.volume("variance").values, whole.volume("variance").values)
    print(killed.replicates, leftovers)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
