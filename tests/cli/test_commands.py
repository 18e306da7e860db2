import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from petgui import api
from petgui.cli.main import main
from tests.phantoms import noisy_scans

PROJECT = Path(__file__).parents[2]


def test_from_simulation_to_figure(petgui):
    files = petgui("simulate rods -o scans --counts 2e5 --scans 2")["files"]
    prompts = petgui("info", files[0])["prompts"]
    petgui("convert -o a.hs --span 3 --max-ring-difference 31 --views 48", files[0])
    assert {"kind": "sinogram", "counts": prompts, "planes": 703, "views": 48, "bins": 84}.items() <= petgui(
        "info a.hs"
    ).items()
    petgui("recon a.hs -o a.nii.gz --method lor-osem3d --iterations 2 --filter-mm 4,3 --voxel-mm 2 --matrix 50")
    image = petgui("info a.nii.gz")
    assert (image["shape_zyx"], image["units"]) == ([63, 50, 50], "arbitrary")
    assert image["max_position_lps_mm"] == pytest.approx([16.85, -14.14, -37.56], abs=10)
    result = petgui(
        "bootstrap scans -o s.petgui --name =two --resample snp --replicates 6 --iterations 1 --like a.nii.gz"
    )
    assert (result["replicates"], result["seconds"] > 0) == (6, True)
    petgui("export s.petgui =two sd -o sd.hv")
    assert petgui("info sd.hv")["shape_zyx"] == [63, 50, 50]
    for name in petgui("figure s.petgui --list")["names"]:
        petgui(f"figure s.petgui {name} -o {name}.png --dpi 60")
    petgui("figure s.petgui covariance -o c.csv --at -20,-8,-38")
    rows = list(csv.DictReader(Path("c.csv").read_text().splitlines()))
    sd = api.load("sd.hv")
    at_zero = [float(row["covariance"]) for row in rows if float(row["distance_mm"]) == 0]
    assert at_zero == pytest.approx([sd.values[sd.grid.nearest_index((-20, -8, -38))] ** 2] * 3, rel=1e-4)
    assert rows[0]["run"] == "'=two"


@pytest.mark.parametrize("name", ["petlink/PET_ACQ_small.l.hdr.STIR", "interfile_stir/mMR_prompts_span11_14views.zip"])
@pytest.mark.slow
def test_the_real_mmr_scan_reaches_a_variance_map_with_no_plane_zeroed(petgui, samples, name):
    """Subsets zero a plane in the first iteration, if at all."""
    notes = petgui("bootstrap -o s --name real --replicates 4 --iterations 2", samples / name)["notes"]
    assert any("too few for a useful map" in note for note in notes)
    for kind in ("estimate", "variance"):
        values = api.export("s", "real", kind).values
        assert values.shape == (127, 172, 172)
        assert np.isfinite(values).all()
        assert values.any(axis=(1, 2)).all()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("recno scan.hs", "neither a file nor a command"),
        ("info absent.hs", "absent.hs was not found"),
        ("info notes.txt", "notes.txt is not in a known format"),
        ("recon scan.hs", "-o/--output"),
        ("recon scan.hs -o a.png", ".nii"),
        ("recon scan.hs -o scan.hv --subsets 0", "--subsets"),
        ("recon scan.hs -o a.nii --subsets 49", "48 views"),
        ("recon scan.hs -o a.nii --filter-mm nan", "--filter-mm"),
        ("recon scan.hs -o a.nii --filter-mm 1,2,3", "--filter-mm"),
        ("recon scan.hs -o a.nii --method art", "osem2d"),
        ("recon scan.hs -o a.nii --threads 0", "--threads"),
        ("recon scan.hs -o a.nii --voxel-mm 0.05,0.05 --matrix 2048", "voxels"),
        ("recon scan.hs -o a.nii --like scan.hs", "an image is needed"),
        ("convert scan.hs -o b.hs --span 1", "cannot be regrouped"),
        ("convert scan.hs -o b.hs --max-ring-difference 2", "one of 1, 4"),
        ("convert scan.hs -o b.hs --views 5", "does not divide"),
        ("convert scan.hs -o b.hs --frame 1,2", "only list-mode"),
        ("convert scan.hs -o b.l.hdr", "no events"),
        ("bootstrap scan.hs -o s --resample snp", "at least two"),
        ("bootstrap scan.hs -o notes.txt", "not a study"),
        ("export . a mean -o a.nii", "not a study"),
        ("simulate cubes -o out", "rods"),
    ],
)
def test_bad_input_ends_with_status_2_and_one_line(command, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    api.save(noisy_scans(1)[0], "scan.hs")
    Path("notes.txt").write_text("hello")
    assert main(command.split()) == 2
    printed = capsys.readouterr()
    assert cause in printed.err.splitlines()[-1]
    assert (printed.out, len(list(tmp_path.iterdir()))) == ("", 3)


@pytest.mark.slow
def test_the_wheel_runs_the_main_job_from_elsewhere(tmp_path):
    ignored = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
    shutil.copytree(PROJECT, tmp_path / "source", ignore=ignored)
    install = [
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        tmp_path / "site",
        tmp_path / "source",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    shipped = tmp_path / "site/petgui/resources"
    assert all(
        (shipped / path.relative_to(tmp_path / "source/resources")).exists()
        for path in (tmp_path / "source/resources").rglob("*")
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    del environment["QT_QPA_PLATFORM"]
    script = "import petgui.cli.main as cli; assert 'site' in cli.__file__; raise SystemExit(cli.main(['self-test']))"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment).returncode == 0
