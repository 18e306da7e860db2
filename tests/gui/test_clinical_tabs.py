"""The four clinical jobs, by clicks in the real window."""

import re
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from petgui import api
from petgui.gui import dialogs, file_dialogs
from petgui.gui.series_dialog import SeriesDialog
from petgui.simulation.nema import nema_phantom
from tests.exams import LESION_MM, LIVER_MM, activity, as_series, exam, frames, noisy
from tests.phantoms import noisy_scans

LEFT = Qt.MouseButton.LeftButton


class User:
    """Counts clicks. A file dialog takes one."""

    def __init__(self, window, qtbot, monkeypatch, folder=None, output=None):
        self.window, self.qtbot, self.clicks = window, qtbot, 0
        monkeypatch.setattr(file_dialogs, "ask_folder", lambda *_: self._answer([folder]))
        monkeypatch.setattr(file_dialogs, "ask_output", lambda *_: self._answer((output, False)))

    def _answer(self, answer):
        self.clicks += 1
        return answer

    def wait(self, condition=lambda: True):
        self.qtbot.waitUntil(lambda: self.window.session.is_idle and bool(condition()), timeout=60_000)

    def click(self, widget, **where):
        assert widget.isVisible()
        self.clicks += 1
        self.qtbot.mouseClick(widget, LEFT, **where)
        self.wait()

    def point(self, view, position_mm):
        view.show_place(position_mm)
        self.click(view.slices.viewport(), pos=view.slices.grid.rows[0][0].point(position_mm).toPoint())

    def drag(self, view, start_mm, end_mm):
        start, end = (view.slices.grid.rows[0][0].point(each).toPoint() for each in (start_mm, end_mm))
        self.qtbot.mousePress(view.slices.viewport(), LEFT, pos=start)
        self.qtbot.mouseMove(view.slices.viewport(), end)
        self.qtbot.mouseRelease(view.slices.viewport(), LEFT, pos=end)
        self.wait()


def test_from_a_folder_to_a_report_in_six_clicks(open_window, qtbot, tmp_path, monkeypatch):
    given = [replace(each, frame_of_reference="1.2.3") for each in frames()]
    api.save(as_series(given), tmp_path / "exam" / "pet")
    api.save(
        api.Volume(given[0].values / 20, given[0].grid, "HU", frame_of_reference="1.2.3"), tmp_path / "exam" / "ct"
    )
    window = open_window()
    user, tab = User(window, qtbot, monkeypatch, tmp_path / "exam", tmp_path / "report.pdf"), window.suv
    user.click(window.start_page.job_buttons["SUV"])
    user.click(window.findChild(SeriesDialog).open_button)
    user.wait(lambda: tab.view.loaded)
    assert tab.view.loaded.underlay
    user.click(tab.view.slices.viewport(), pos=tab.view.slices.grid.rows[0][-1].point(LESION_MM).toPoint())
    user.click(tab.pane.report_button)
    assert user.clicks <= 6
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) == 1
    first = tab.pane.answer.summary()
    assert first["max"]["low"] < first["max"]["value"] == pytest.approx(8, rel=0.05)
    assert len(tab.spread.panel.content.charts) >= 3

    centre_mm = tab.view.targets[0].centre_mm
    user.drag(tab.view, centre_mm, centre_mm + np.array([-32, 16, 0]))
    assert tab.pane.answer.summary()["max"]["value"] < 3
    window.do.undo()
    tab.view.show_place(tuple(centre_mm.tolist()))
    qtbot.keyClick(tab.view.slices, Qt.Key.Key_Right, Qt.KeyboardModifier.ShiftModifier)
    assert tab.view.targets[0].centre_mm - centre_mm == pytest.approx([4, 0, 0], abs=2.01)
    window.do.undo()
    top = tab.view.slices.grid.content.levels("estimate")[1]
    qtbot.keyClick(tab.view.slices, Qt.Key.Key_Up, Qt.KeyboardModifier.ControlModifier)
    assert tab.view.slices.grid.content.levels("estimate")[1] > top
    folder = window.session.study.folder
    window.session.close_study()
    window.session.open_paths([folder])
    window.tabs.setCurrentWidget(tab)
    user.wait(lambda: tab.pane.answer)
    assert tab.pane.answer.summary() == first
    assert api.report_names(folder) == ["SUV"]


def test_the_reference_object(open_window, qtbot, samples, tmp_path, monkeypatch):
    zipfile.ZipFile(samples / "dicom/suv_dro/DRO_3_1.zip").extractall(tmp_path / "dro")
    window = open_window(tmp_path / "dro")
    user, tab = User(window, qtbot, monkeypatch), window.suv
    window.tabs.setCurrentWidget(tab)
    user.wait(lambda: tab.view.loaded)
    tab.tools.form.fill(diameter_mm=20)
    for x in (392, 512, 632):
        user.click(tab.tools.chips.buttons["sphere"])
        user.point(tab.view, (x, 512, 40))
    rows = tab.pane.tables.cards[0].table.rows
    assert [[cell.text for cell in row[2:5]] for row in rows] == [["0.200"] * 3, ["1.00"] * 3, ["4.00"] * 3]
    assert "technologist" in tab.pane.notes.text()


def test_intervals_from_raw_data(open_window, qtbot, tmp_path, monkeypatch):
    window = open_window(*api.save(noisy_scans(1)[0], tmp_path / "scan.hs"))
    user, tab = User(window, qtbot, monkeypatch), window.suv
    window.tabs.setCurrentWidget(tab)
    user.click(tab.raw_button)
    user.wait(lambda: tab.view.loaded and tab.view.loaded.exam.noise.count == 100)
    user.point(tab.view, tab.view.loaded.layer.hottest_mm)
    assert len(tab.pane.answer.lesions[0].values["peak"].replicates) == 100


def test_follow_up(open_window, qtbot, tmp_path, monkeypatch):
    for name, image in [("a", exam(activity())), ("b", exam(activity(7, (8, 0, 6)), 9000, patient="B-2"))]:
        api.convert(image, tmp_path / name, api.ConvertSettings(keep_identity=True))
    window = open_window(tmp_path / "a", tmp_path / "b")
    user, tab = User(window, qtbot, monkeypatch, output=tmp_path / "r.pdf"), window.follow_up
    window.tabs.setCurrentWidget(tab)
    user.wait(lambda: "different patient IDs" in tab.pane.headline.text())
    user.click(tab.confirm_button)
    user.point(tab.baseline, LESION_MM)
    assert (tab.pane.answer, tab.later.targets[0].centre_mm.tolist()) == (None, [40, -8, -249])
    user.click(tab.confirm_button)
    assert tab.pane.headline.text().startswith("Lesion 1: SULpeak fell 12%: within test-retest variation.")
    user.click(tab.pane.report_button)
    assert (tmp_path / "r.pdf").exists()
    user.click(tab.tools.chips.buttons["landmark"])
    user.point(tab.baseline, LIVER_MM)
    user.point(tab.later, (-16, 12, -216))
    assert tab.pane.answer is None  # the new copies wait for confirmation
    user.click(tab.confirm_button)
    assert tab.pane.answer.link == "one landmark"


def test_shorter_scan_and_phantom(open_window, qtbot, tmp_path, monkeypatch):
    paths = [
        api.save(exam(noisy(activity(), s, 4 * (240 / s) ** 0.5), length_s=s), tmp_path / str(s))[0]
        for s in (60, 120, 240)
    ]
    window = open_window(*paths)
    user, tab = User(window, qtbot, monkeypatch), window.shorter
    window.tabs.setCurrentWidget(tab)
    user.wait(lambda: tab.view.loaded)
    user.point(tab.view, LIVER_MM)
    monkeypatch.setattr(dialogs, "ask_settings", lambda parent, title, model, *_: model())
    user.click(tab.run_button)
    assert "is 120 s per bed" in tab.pane.headline.text()

    window.tabs.setCurrentWidget(tab := window.phantom)
    window.session.open_paths(api.save(nema_phantom(20).activity, tmp_path / "nema.nii"))
    user.wait(lambda: tab.pane.answer)
    assert tab.pane.answer.spheres[0].contrast_percent is None
    tab.form.fill(sphere_bq_ml=21200, background_bq_ml=5300)
    user.wait(lambda: tab.pane.answer.passes is not None)
    largest = tab.pane.answer.spheres[-1]
    user.drag(tab.view, largest.centre_mm, (largest.centre_mm[0] + 10, *largest.centre_mm[1:]))
    user.wait(lambda: tab.pane.answer.spheres[-1].contrast_percent < largest.contrast_percent - 15)
