"""The real window, driven as a user would drive it."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from petgui import api
from petgui.gui import dialogs, file_dialogs
from tests.phantoms import head_first_grid, noisy_scans, truth_on

WAIT_MS = 150_000
LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def scan_files(tmp_path):
    return [api.save(scan, tmp_path / f"scan{number}.hs")[0] for number, scan in enumerate(noisy_scans(2))]


def press_run(qtbot, window, **settings):
    runs = len(window.session.runs)
    window.run_panel.form.fill(**settings)
    qtbot.waitUntil(lambda: window.run_panel.follow() or window.run_panel.run_button.isEnabled(), timeout=WAIT_MS)
    qtbot.mouseClick(window.run_panel.run_button, LEFT)
    qtbot.waitUntil(lambda: len(window.session.runs) > runs, timeout=WAIT_MS)


def finish(qtbot, window, replicates):
    qtbot.waitUntil(
        lambda: window.session.is_idle and window.session.runs[-1].replicates == replicates, timeout=WAIT_MS
    )
    assert window.error.isHidden(), window.error.text.text()


def trigger(window, key, text):
    next(action for action in window.tree.menu_for(key).actions() if action.text().startswith(text)).trigger()


def test_open_run_explore_close_and_reopen(qtbot, open_window, scan_files):
    window = open_window(scan_files[0])
    assert window.tabs.currentWidget() is window.raw
    press_run(qtbot, window, replicates=40, iterations=2)
    finish(qtbot, window, 40)
    canvas, run = window.images.canvas, window.session.runs[0].run
    assert [[(cell.name, cell.plane) for cell in row][1] for row in canvas.grid.rows] == [
        ("mean", "coronal"),
        ("variance", "coronal"),
    ]

    target = run.record.grid.position_mm(run.record.grid.nearest_index((-9, 4, -12)))
    for column in (0, 1):
        qtbot.mouseClick(canvas.viewport(), LEFT, pos=canvas.grid.rows[1][column].point(target).toPoint())
    qtbot.waitUntil(lambda: window.images.pdf.panel.content.voxels[0][1].position_mm == pytest.approx(target))
    noise = window.images.covariance.panel.content.voxels[0][1]
    assert np.array_equal(noise.values, api.voxel_noise(run, target).values)
    assert "a.u.²" in window.job_bar.reading.text()

    centre = canvas.grid.rows[0][0].rect.center()
    wheel = QWheelEvent(
        centre,
        QPointF(),
        QPoint(),
        QPoint(0, 120),
        Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(canvas.viewport(), wheel)
    assert window.session.view.cursor_mm[2] == pytest.approx(target[2] + 2)
    qtbot.mouseClick(window.images.map_chips.buttons["cv"], LEFT)
    window.images.maps.copy_picture()
    assert QApplication.clipboard().image().width() == 2008
    view = window.session.view
    window.close()

    again = open_window()
    qtbot.waitUntil(lambda: bool(again.session.runs))
    assert (again.session.view, again.session.runs[0].replicates) == (view, 40)
    assert [item.label for item in again.session.chosen_items()] == ["scan0.hs"]
    assert b"scan0" not in (again.session.study.folder / "study.json").read_bytes()


def test_cancel_resume_more_delete_and_undo(qtbot, open_window, scan_files, monkeypatch):
    window = open_window(*scan_files)
    press_run(qtbot, window, replicates=3000, iterations=20, resample="snp")
    qtbot.mouseClick(window.job_bar.cancel_button, LEFT)
    qtbot.waitUntil(lambda: window.session.is_idle, timeout=WAIT_MS)
    layer = window.session.runs[0]
    assert (layer.label, layer.replicates < 3000) == ("SNP2", True)
    wanted = layer.run.progress()[0] + 5
    monkeypatch.setattr(dialogs, "ask_settings", lambda *arguments: api.BootstrapSettings(replicates=wanted))
    trigger(window, layer.key, "More replicates")
    finish(qtbot, window, wanted)
    trigger(window, layer.key, "Delete")
    qtbot.waitUntil(lambda: not window.session.runs)
    window.do.undo()
    qtbot.waitUntil(lambda: [each.replicates for each in window.session.runs] == [wanted])


def test_what_cannot_run_is_disabled_and_says_why(qtbot, open_window, scan_files):
    window = open_window(scan_files[0])
    panel = window.run_panel
    qtbot.waitUntil(panel.run_button.isEnabled, timeout=WAIT_MS)
    assert panel.cost.text().startswith("About")
    for setting, value, cause in [
        ("resample", "snp", "two equivalent scans"),
        ("views", 5, "does not divide"),
        ("subsets", "x", "integer"),
    ]:
        panel.form.fill(**{setting: value})
        qtbot.waitUntil(lambda cause=cause: cause in panel.problem.text())
        assert not panel.run_button.isEnabled()
        panel.form.fill(**{setting: None})


def test_a_bad_file_gets_a_message_and_the_good_one_opens(qtbot, open_window, scan_files):
    scan_files[1].with_suffix(".s").write_bytes(b"1234")
    window = open_window(*scan_files)
    assert "scan1.s is cut short" in window.error.text.text()
    assert len(window.session.scans) == 1


def test_images_single_reconstructions_and_a_moved_study(qtbot, open_window, scan_files, tmp_path, monkeypatch):
    window = open_window(scan_files[0], api.save(truth_on(head_first_grid()), tmp_path / "truth.nii")[0])
    qtbot.waitUntil(window.run_panel.once_button.isEnabled, timeout=WAIT_MS)
    qtbot.mouseClick(window.run_panel.once_button, LEFT)
    qtbot.waitUntil(lambda: len(window.session.visible_layers()) == 2, timeout=WAIT_MS)
    monkeypatch.setattr(file_dialogs, "ask_output", lambda *arguments: (tmp_path / "moved.petgui", False))
    window.do.move_study()
    qtbot.waitUntil(lambda: len(window.session.visible_layers()) == 2, timeout=WAIT_MS)
    assert window.session.study.name == "moved"
    assert np.array_equal(list(window.session.images.values())[1].image.values, api.recon(scan_files[0]).values)


def test_the_window_follows_a_run_that_another_program_adds(qtbot, open_window, scan_files, tmp_path):
    quick = api.BootstrapSettings(replicates=4, iterations=1)
    api.bootstrap(scan_files[0], tmp_path / "s", "first", quick)
    window = open_window(tmp_path / "s")
    api.bootstrap(scan_files[1], tmp_path / "s", "second", quick)
    qtbot.waitUntil(lambda: [cell.layer.label for cell in window.images.canvas.grid.rows[0]] == ["first", "second"])
    assert len(window.session.scans) == 2


@pytest.mark.parametrize("name", ["petlink/PET_ACQ_small.l.hdr.STIR", "interfile_stir/mMR_prompts_span11_14views.zip"])
def test_the_real_mmr_scan_from_open_to_variance_map(qtbot, open_window, samples, name):
    window = open_window(samples / name)
    qtbot.waitUntil(lambda: "218,881 prompts" in window.raw.facts.text(), timeout=WAIT_MS)
    press_run(qtbot, window, replicates=3, iterations=2)
    finish(qtbot, window, 3)
    assert "too few for a useful map" in window.images.notes.text.text()
    assert window.session.runs[0].maps["variance"].any(axis=(1, 2)).all()


def test_a_window_opens_on_a_real_display():
    """Offscreen tests pass even where the libraries for a window are missing."""
    if not shutil.which("xvfb-run"):
        pytest.skip("Xvfb is not installed")
    script = (
        "from petgui.gui.app import start_window; from PySide6.QtTest import QTest;"
        "window = start_window(); assert QTest.qWaitForWindowExposed(window); window.close()"
    )
    ended = subprocess.run(
        ["xvfb-run", "-a", sys.executable, "-c", script], env=os.environ | {"QT_QPA_PLATFORM": "xcb"}
    )
    assert ended.returncode == 0
