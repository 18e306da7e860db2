"""The simulated TrueV cylinder by every scheme, a point source with and without the PSF, and many beds."""

import shutil

from petgui import api
from tests.benchmarks.measuring import petgui
from tests.quantities import cylinder_figures, point_figures, point_source

SCHEMES = {
    "lor-osem3d": 3,
    "lor-osem3d --psf": 3,
    "aw-osem3d": 5,
    "fore-osem2d": 5,
    "osem2d": 5,
    "fbp3d": 5,
    "fbp2d": 5,
}
GIVEN = "--mu sim/mu.nii.gz --norm sim/norm.n.hdr --overwrite"


def run(folder, report):
    report.table(
        "The simulated cylinder",
        "Method",
        "Mean",
        "Centre to edge",
        "Cold insert",
        "Along the axis",
        "Time",
        "Peak memory",
    )

    def row(title, options, most_percent):
        took = petgui(folder, f"recon sim -o image.nii {GIVEN} {options}")
        found = cylinder_figures(api.load(folder / "image.nii"))
        report.row(
            title,
            report.check(title, abs(found.error) < most_percent / 100, f"{found.error:+.1%}"),
            report.check(title, found.across < 0.05, f"{found.across:.1%}"),
            report.check(title, found.cold < 0.1, f"{found.cold:.1%}"),
            report.check(title, found.along < 0.05, f"{found.along:.1%}"),
            f"{took.seconds:.0f} s",
            report.check(title, took.peak_gb < 3, f"{took.peak_gb:.1f} GB"),
        )

    petgui(folder, "simulate cylinder -o sim")
    for method, most_percent in SCHEMES.items():
        row(f"`{method}`", f"--method {method}", most_percent)
    shutil.rmtree(folder / "sim")
    petgui(folder, "simulate cylinder -o sim --beds 2 --counts 1.2e8")
    row("`lor-osem3d`, two beds", "--method lor-osem3d", 3)

    report.table("Many beds of the TrueV", "Beds", "`recon`", "`bootstrap`, 2 replicates")
    for beds in (2, 8):
        shutil.rmtree(folder / "sim")
        petgui(folder, f"simulate cylinder -o sim --beds {beds} --bed-overlap 0.8 --counts {beds * 4e7}")
        commands = ["recon sim -o image.nii", "bootstrap sim -o study --replicates 2"]
        runs = [petgui(folder, f"{command} {GIVEN} --method lor-osem3d --iterations 2") for command in commands]
        report.row(
            beds,
            *(
                f"{each.seconds:.0f} s, " + report.check("beds", each.peak_gb < 3, f"{each.peak_gb:.1f} GB")
                for each in runs
            ),
        )

    report.table("A point source 250 mm off the axis", "Model", "Radial FWHM", "Tangential", "Axial", "Misplaced by")
    scan, figures = (
        api.simulate(point_source(250), settings=api.SimulationSettings(scanner="truev", counts=10**6))[0],
        [],
    )
    for psf in (False, True):
        settings = api.ReconSettings(method="lor-osem3d", psf=psf, voxel_mm=2, iterations=6, subsets=7)
        figures.append(point_figures(api.recon(scan, settings=settings), 250))
        is_better = not psf or (figures[1][0] < figures[0][0] and figures[1][3] < figures[0][3])
        report.row(
            "With the PSF" if psf else "Without",
            *(report.check("PSF", is_better, f"{mm:.1f} mm") for mm in figures[-1]),
        )
