"""The mMR at two sizes ten times apart, and the real sample if it is at hand."""

import os
import shutil
from pathlib import Path

from petgui import api
from tests.benchmarks import stir
from tests.benchmarks.measuring import petgui

JOBS = {
    "info": "info {}",
    "convert to span 11": "convert {} -o binned.hs --span 11 --overwrite",
    "32 replicates, 2-D": "bootstrap {} -o study --replicates 32",
    "4 replicates, 3-D": "bootstrap {} -o study --replicates 4 --method lor-osem3d",
    "4 replicates, FBP3D": "bootstrap {} -o study --replicates 4 --method fbp3d",
}


def run(folder, report):
    report.table("mMR list-mode, default settings", "Prompts", "simulate", *JOBS)
    api.save(stir.truev_case().truth, folder / "torso.nii", overwrite=True)

    def cell(command):
        found = petgui(folder, command)
        shutil.rmtree(folder / "study", ignore_errors=True)
        return f"{found.seconds:.1f} s, " + report.check(command, found.peak_gb < 3, f"{found.peak_gb:.1f} GB")

    if samples := os.environ.get("PETGUI_SAMPLES"):
        shutil.copytree(Path(samples) / "petlink", folder / "real", copy_function=shutil.copyfile, dirs_exist_ok=True)
        report.row("218,881 (real)", "", *(cell(job.format("real/PET_ACQ_small.l.hdr.STIR")) for job in JOBS.values()))
    for counts in (2 * 10**7, 2 * 10**8):
        made = cell(f"simulate torso.nii -o mmr --scanner mmr --counts {counts} --overwrite")
        report.row(f"{counts:,}", made, *(cell(job.format("mmr")) for job in JOBS.values()))
