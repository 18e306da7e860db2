"""Studies outlast kills, moves, the loss of their sources, and new releases."""

import json
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from petgui import api
from petgui.formats.writing import write_text
from petgui.gui import file_dialogs
from petgui.gui.app import destroy, start_window
from petgui.study.folder import Study
from tests.phantoms import noisy_scans

TESTS = Path(__file__).parents[1]


def test_fifty_kills_lose_no_finished_work(tmp_path):
    printed = subprocess.check_output([sys.executable, "-m", "tests.killed_often", tmp_path], cwd=TESTS.parent)
    replicates, kills_within_a_write = map(int, printed.split()[-2:])
    assert replicates > 500
    assert kills_within_a_write >= 10


def test_a_moved_study_without_its_sources(qtbot, tmp_path, monkeypatch):
    scan = api.save(noisy_scans(1)[0], tmp_path / "here" / "scan.hs")[0]
    api.bootstrap(scan, tmp_path / "s", "run", api.BootstrapSettings(replicates=4, iterations=1))
    (tmp_path / "here").rename(tmp_path / "there")
    window = start_window([(tmp_path / "s").rename(tmp_path / "moved")])
    qtbot.waitUntil(window.missing.offer.isVisible, timeout=60_000)
    assert [layer.replicates for layer in window.session.runs] == [4]
    monkeypatch.setattr(file_dialogs, "ask_files", lambda *_: [tmp_path / "there" / "scan.hs"])
    window.missing.offer.click()
    qtbot.waitUntil(window.missing.isHidden, timeout=60_000)
    window.do.extend(window.session.runs[0].run, 8, None)
    qtbot.waitUntil(lambda: window.session.runs[0].replicates == 8, timeout=60_000)
    destroy(window)


def test_a_study_of_format_1(qtbot, tmp_path):
    """It was made from simulated scans, with simulated readers, and is never made again."""
    zipfile.ZipFile(TESTS / "fixtures" / "format-1.zip").extractall(tmp_path)
    study, then = tmp_path / "format-1.petgui", json.loads((tmp_path / "then.json").read_text())
    assert set(then["figures"]) <= set(api.figure_names(study))
    assert api.report_names(study) == then["reports"]
    assert api.export(study, "SP", "variance").values.sum(dtype=float) == pytest.approx(then["variance"])
    assert api.detect(None, study).areas.ravel().tolist() == pytest.approx(then["areas"])
    assert api.read_ratings(study).rating.ravel().tolist() == then["ratings"]
    for name in then["reports"]:
        assert api.report(study, tmp_path / "report.pdf", name, overwrite=True).stat().st_size > 10_000
    window = start_window([study])
    window.tabs.setCurrentWidget(window.suv)
    qtbot.waitUntil(lambda: bool(window.suv.pane.answer and window.session.is_idle), timeout=60_000)
    assert window.suv.pane.answer.summary()["mean"] == pytest.approx(then["mean"])
    assert [each.label for each in window.session.images.values() if each.image] == then["images"]
    assert [each.name for each in window.session.regions] == then["regions"]
    assert window.error.isHidden()
    destroy(window)


def test_threads_of_one_program_share_a_study(tmp_path):
    study = Study.create(tmp_path / "s")

    def write(name):
        for number in range(300):
            with study.writing():
                write_text(study.folder / name, str(number)) if number % 20 == 0 else time.sleep(0)
            time.sleep(0.0005)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(write, "abc"))
    assert [(study.folder / name).read_text() for name in "abc"] == ["280"] * 3
