"""Timing and peak memory of whole commands, and the tables that report them."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float
    output: str


def measure(*command, cwd=None):
    # A child starts with its parent's peak memory, so a small process stands between them.
    script = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "status = subprocess.call(sys.argv[1:]);"
        "print(); print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss);"
        "sys.exit(status)"
    )
    os.sync()
    time.sleep(0.2)
    ended = subprocess.run([sys.executable, "-c", script, *map(str, command)], cwd=cwd, capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(f"{command} failed:\n{ended.stderr[-2000:]}")
    output, _, last = ended.stdout.rstrip().rpartition("\n")
    return Measured(float(last.split()[0]), int(last.split()[1]) * 1024 / 1e9, output)


def petgui(folder, command):
    return measure(sys.executable, "-m", "petgui", *command.split(), cwd=folder)


class Report:
    """Prints Markdown tables as their rows arrive, and remembers the targets that were missed."""

    def __init__(self):
        self.missed = []

    def table(self, title, *headings):
        print(f"\n### {title}\n")
        self.row(*headings)
        self.row(*["---"] * len(headings))

    def row(self, *cells):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    def check(self, name, is_met, text):
        self.missed += [name] * (not is_met)
        return text if is_met else f"**{text} (missed)**"
