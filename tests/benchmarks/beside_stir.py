"""Our commands beside STIR's. Our times are whole commands: start-up, reading, resampling and storage."""

import math
import shutil
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

from petgui import api
from petgui.study import reproduction
from tests.benchmarks import stir
from tests.benchmarks.measuring import petgui


def agreement(case, ours, theirs):
    """Correlation after a Gaussian of 1.5 voxels, and how far apart the two images put the sphere."""
    smoothed = [gaussian_filter(image.values, 1.5) for image in (ours, theirs)]
    z, y, x = np.indices(ours.values.shape)
    places = np.tensordot(ours.grid.affine[:3], [x, y, z, np.ones_like(x)], 1)
    near = np.linalg.norm(places - np.reshape(case.sphere_mm, (3, 1, 1, 1)), axis=0) < 2 * case.sphere_radius_mm
    centres = [np.average(places[:, near], 1, np.maximum(each[near] - each[near].max() / 2, 0)) for each in smoothed]
    return np.corrcoef(smoothed[0].ravel(), smoothed[1].ravel())[0, 1], np.linalg.norm(centres[0] - centres[1])


def seconds(value, digits):
    return f"{value:,.0f} s" if value >= 10 else f"{value:.{digits}g} s"


def run(folder, report):
    stir.configure()
    report.table("Beside STIR", "Job", "STIR", "petgui", "Ratio", "Floor", "Peak memory", "Disk")
    agreements = {}

    def row(title, stir_s, command, replicates, floor, most_gb):
        ours = petgui(folder, command + (f" -o study --replicates {replicates}" if replicates > 1 else ""))
        disk_gb = sum(path.stat().st_size for path in (folder / "study").rglob("*")) / 1e9
        shutil.rmtree(folder / "study", ignore_errors=True)
        ratio = stir_s * replicates / ours.seconds
        report.row(
            title,
            seconds(stir_s, 3),
            seconds(ours.seconds / replicates, 2),
            report.check(title, ratio >= floor, f"{ratio:.0f}x"),
            f"{floor}x" if floor else "",
            report.check(title, ours.peak_gb < most_gb, f"{ours.peak_gb:.2f} GB"),
            report.check(title, disk_gb < 4, f"{disk_gb:.1f} GB") if disk_gb else "",
        )
        return ours.seconds

    case = stir.r4_case(1, 1.1e5)
    means = case.write(folder)
    stir_s, image = case.osem(folder, 16, 4)
    for number in range(256):
        case.write_scan(folder / ("fifty" if number < 50 else "more") / f"{number}.hs", means, seed=number + 2)
    case.write_scan(folder / "dense.hs", means + 1, seed=1, offset=1)
    petgui(folder, "simulate rods -o rods --overwrite")
    options = "--iterations 16 --subsets 4 --norm none --like r4-1-truth.hv"
    row("R4 OSEM2D 16 x 4 by `model`, per replicate of 500", stir_s, f"bootstrap r4-1.hs {options}", 500, 250, 1)
    row("the same by `sp`", stir_s, f"bootstrap r4-1.hs --resample sp {options}", 500, 250, 1)
    row("the same, of 5,000", stir_s, f"bootstrap r4-1.hs --resample sp {options}", 5000, 250, 1)
    paper = "--span 1 --max-ring-difference 1 --iterations 16 --subsets 4"
    for name in ("model", "lmnp"):
        title = f"the same by `{name}`, from list-mode with scatter and randoms"
        row(title, stir_s, f"bootstrap rods --resample {name} {paper}", 500, 250, 1)
    row("the same by `sp`, with counts in every bin", stir_s, f"bootstrap dense.hs --resample sp {options}", 500, 60, 1)
    for name in ("snp", "lmnp", "sp"):
        row(f"the same by `{name}` from 50 scans", stir_s, f"bootstrap fifty --resample {name} {options}", 500, 60, 1)
    row("the same by `repeats` of 256 scans", stir_s, f"bootstrap fifty more --resample repeats {options}", 256, 60, 1)
    petgui(folder, f"recon r4-1.hs -o ours.hv --overwrite {options}")
    agreements["R4 OSEM2D"] = agreement(case, api.load(folder / "ours.hv"), image)

    case, osem_s = stir.r4_case(10, 7.5e5), stir_s
    case.write(folder)
    stir_s, image = case.fbp3d(folder)
    options = "--method fbp3d --norm none --like r4-10-truth.hv"
    row("R4 FBP3D by `model`, per replicate of 500", stir_s, f"bootstrap r4-10.hs {options}", 500, 50, 1)
    row("the same by `sp`", stir_s, f"bootstrap r4-10.hs --resample sp {options}", 500, 50, 1)
    petgui(folder, f"recon r4-10.hs -o ours.hv --overwrite {options}")
    agreements["R4 FBP3D"] = agreement(case, api.load(folder / "ours.hv"), image)
    runs = len(reproduction.METHODS) + 1
    for title, flag, volumes, floor in [
        ("`reproduce bootstrap`", "", dict.fromkeys(reproduction.RECONSTRUCTIONS, reproduction.REPLICATES), 40),
        ("the same with `--quick`", "--quick", reproduction.QUICK_REPLICATES, 0),
    ]:
        total_s = runs * (volumes["OSEM2D"] * osem_s + volumes["FBP3D"] * stir_s)
        row(title, total_s, f"reproduce bootstrap -o study {flag}", 1, floor, 2)

    case = stir.truev_case()
    case.write(folder)
    stir_s, image = case.osem(folder, 6, 7)
    options = "--method lor-osem3d --iterations 6 --subsets 7 --norm none --like truev-truth.hv"
    row("TrueV 3-D OSEM 6 x 7, one `recon`", stir_s, f"recon truev.hs -o ours.hv --overwrite {options}", 1, 30, 2)
    row("the same, per replicate of 32", stir_s, f"bootstrap truev.hs {options}", 32, 45, 2)
    agreements["TrueV 3-D OSEM"] = agreement(case, api.load(folder / "ours.hv"), image)

    # The same object and sinogram, with attenuation, crystal efficiencies, 35% scatter and 35% randoms.
    api.save(replace(case.truth, values=5000 * case.truth.values, units="Bq/ml"), folder / "torso.nii")
    petgui(
        folder, "simulate torso.nii -o sim --scanner truev --counts 6e7 --scatter-fraction 0.35 --randoms-fraction 0.35"
    )
    petgui(folder, "convert sim -o torso.hs --span 11 --views 168")
    petgui(folder, "corrections torso.hs -o given --mu sim/mu.nii.gz --norm sim/norm.n.hdr")
    options = "torso.hs --iterations 6 --subsets 7 --like truev-truth.hv --mu sim/mu.nii.gz --overwrite"
    given = f"{options} --norm given/norm.hs --randoms given/randoms.hs --scatter given/scatter.hs -o ours.hv"
    for scheme, floor in [("fore-osem2d", 30), ("aw-osem3d", 30), ("lor-osem3d --psf", 25), ("lor-osem3d", 30)]:
        given_s = row(
            f"TrueV `{scheme}`, four corrections given as files",
            stir_s,
            f"recon {given} --method {scheme}",
            1,
            floor,
            3,
        )
    options += " --norm sim/norm.n.hdr --method lor-osem3d"
    least = math.ceil(stir_s / (3 * given_s))  # estimating may cost two more reconstructions
    row("the same, with randoms and scatter estimated", stir_s, f"recon {options} -o ours.hv", 1, least, 3)
    row("the same, per replicate of 16", stir_s, f"bootstrap {options}", 16, 0, 3)

    report.table("Agreement with STIR's images", "Job", "Correlation after smoothing", "Spheres apart")
    for title, (correlation, apart_mm) in agreements.items():
        report.row(
            title,
            report.check(title, correlation >= 0.99, f"{correlation:.4f}"),
            report.check(title, apart_mm < 0.6, f"{apart_mm:.2f} mm"),
        )
