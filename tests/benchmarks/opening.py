"""Opening files: DICOM beside a plain pydicom loop, and list-mode binning beside STIR's."""

import shutil
import time

import numpy as np
import pydicom

from petgui import api
from tests.benchmarks import stir
from tests.benchmarks.measuring import measure, petgui
from tests.formats import dicom_files, raw_files

EVENTS = 10**8


def plain_loop(folder):
    files = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda each: float(each.ImagePositionPatient[2]))
    return np.stack(
        [each.pixel_array * np.float32(each.RescaleSlope) + np.float32(each.RescaleIntercept) for each in files]
    )


def best_seconds(work, *arguments):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def _dicom(folder, report):
    report.table("Opening DICOM", "Series", "A pydicom loop", "petgui", "Ratio", "petgui, from a zip")
    for count, size, syntax in [
        (600, 200, None),
        (600, 512, None),
        (6000, 200, None),
        (600, 200, pydicom.uid.RLELossless),
    ]:
        made, title = dicom_files.slices(shape=(count, size, size)), f"{count:,} slices of {size} x {size}"
        for each in made if syntax else ():
            each.compress(syntax)
        dicom_files.write(folder / "series", made)
        del made
        theirs, ours = best_seconds(plain_loop, folder / "series"), best_seconds(api.load, folder / "series")
        zipped = best_seconds(api.load, shutil.make_archive(folder / "series", "zip", folder / "series"))
        ratio = report.check(title, ours <= theirs, f"{theirs / ours:.1f}x")
        report.row(title + ", RLE" * bool(syntax), f"{theirs:.2f} s", f"{ours:.2f} s", ratio, f"{zipped:.2f} s")
        shutil.rmtree(folder / "series")


def _binning(folder, report):
    stir.configure()
    report.table(
        "Binning mMR list-mode to span 11",
        "Events",
        "STIR, prompts",
        "petgui, prompts and delayeds",
        "Ratio",
        "Peak memory",
    )
    api.save(stir.truev_case().truth, folder / "torso.nii", overwrite=True)
    (folder / "bin.par").write_text(
        "lm_to_projdata Parameters :=\ninput file := scan-001.l.hdr\noutput filename prefix := theirs\n"
        "template_projdata := ../ours.hs\nstore prompts := 1\nstore delayeds := 0\nEnd :=\n"
    )
    for events in (EVENTS // 10, EVENTS):
        petgui(
            folder,
            f"simulate torso.nii -o mmr --scanner mmr --counts {events * 5 // 6} --randoms-fraction 0.2 --overwrite",
        )
        ours = petgui(folder, "convert mmr/scan-001.l.hdr -o ours.hs --span 11 --overwrite")
        theirs = measure("lm_to_projdata", "../bin.par", cwd=folder / "mmr").seconds
        ratio = report.check("binning", events < EVENTS or theirs >= 10 * ours.seconds, f"{theirs / ours.seconds:.1f}x")
        report.row(f"{events:,}", f"{theirs:.0f} s", f"{ours.seconds:.1f} s", ratio, f"{ours.peak_gb:.2f} GB")


def _other_raw_data(folder, report):
    report.table("Other list-mode, by `convert` to a sinogram", "Format", "Events", "Time", "Peak memory")
    few = raw_files.crystal_pairs(10**6)
    pairs = np.resize(few, (10**6, 2))
    raw_files.write_gate(folder / "a.root", np.resize(few, (10**7, 2)))
    raw_files.write_lmf(folder / "a.ccs", pairs, as_singles=True)
    raw_files.write_petsird(folder / "a.bin", pairs)
    for title, source, events in [
        ("GATE", f"a.root --scanner {raw_files.DESCRIPTION}", 10**7),
        ("LMF singles", "a.ccs", 10**6),
        ("PETSIRD", "a.bin", 10**6),
        ("Inveon", "a.lst --span 3", raw_files.write_inveon(folder / "a.lst", 2 * 10**7)),
    ]:
        found = petgui(folder, f"convert {source} -o other.hs --overwrite")
        report.row(title, f"{events:,}", f"{found.seconds:.1f} s", f"{found.peak_gb:.2f} GB")


def run(folder, report):
    for part in (_dicom, _binning, _other_raw_data):
        part(folder, report)
