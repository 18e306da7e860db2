"""Regions, tables and the actions that compare methods, in the real window."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from petgui import api
from petgui.gui import dialogs, file_dialogs
from tests.gui.test_window import LEFT, WAIT_MS, finish, press_run, trigger
from tests.phantoms import noisy_scans


@pytest.fixture
def study(tmp_path):
    scans, quick = noisy_scans(17), {"method": "fbp2d", "replicates": 16}
    api.bootstrap(scans[0], tmp_path / "s", "<i>SP", api.BootstrapSettings(resample="sp", **quick))
    api.bootstrap(scans[1:], tmp_path / "s", "GS", api.BootstrapSettings(resample="repeats", **quick))
    return tmp_path / "s"


def answer(monkeypatch, **values):
    monkeypatch.setattr(dialogs, "ask_settings", lambda parent, title, model, *more, **named: model(**values))


def drag(qtbot, canvas, column, start_mm, end_mm, modifier=Qt.KeyboardModifier.NoModifier):
    start, end = (canvas.grid.rows[0][column].point(np.array(each)).toPoint() for each in (start_mm, end_mm))
    qtbot.mousePress(canvas.viewport(), LEFT, modifier, start)
    qtbot.mouseMove(canvas.viewport(), end)
    qtbot.mouseRelease(canvas.viewport(), LEFT, modifier, end)


def shown_bias(qtbot, window):
    qtbot.waitUntil(lambda: window.session.is_idle and bool(window.tests.tables), timeout=WAIT_MS)
    return window.tests.tables[0].rows[0][1].value


def test_tables_follow_a_region_that_is_drawn_resized_moved_and_undone(qtbot, open_window, study):
    window = open_window(study)
    window.tabs.setCurrentWidget(tab := window.tests)
    assert shown_bias(qtbot, window) == api.compare(study, "GS").errors[0]["mean"].bias_percent
    grid = window.session.runs[0].grid

    def voxel(*offset_zyx):
        return grid.position_mm(np.add(grid.nearest_index((12, -7, -20)), offset_zyx))

    def voxels():
        return np.argwhere(window.session.reference().mask(window.session.region())) - grid.nearest_index(
            voxel(0, 0, 0)
        )

    window.session.change_view(cursor_mm=voxel(0, 0, 0))
    qtbot.mouseClick(tab.tools.buttons["box"], LEFT)
    drag(qtbot, tab.canvas, 0, voxel(0, -2, -1), voxel(0, 1, 3))
    assert (len(voxels()), voxels()[0].tolist()) == (4 * 5, [0, -2, -1])
    drag(qtbot, tab.canvas, 1, tab.canvas.grid.rows[0][1].handles_mm()[3], voxel(2, 0, 3))
    assert len(voxels()) == 3 * 4 * 5
    drag(qtbot, tab.canvas, 0, voxel(0, 0, 0), voxel(0, 0, -2), Qt.KeyboardModifier.ShiftModifier)
    assert voxels()[0].tolist() == [0, -2, -3]
    window.do.undo()
    assert voxels()[0].tolist() == [0, -2, -1]
    qtbot.mouseClick(tab.pools, LEFT, pos=tab.pools.rect().topLeft() + type(tab.pos())(8, 8))
    bias = shown_bias(qtbot, window)

    window.close()
    assert (
        bias
        == api.compare(study, "GS", api.CompareSettings(region="Box", pool_planes=True)).errors[0]["mean"].bias_percent
    )
    assert open_window(study).session.region().name == "Box"


@pytest.mark.parametrize("shape", ["circle", "sphere", "threshold"])
def test_round_regions_by_keyboard_and_their_figures(shape, qtbot, open_window, study):
    window = open_window(study)
    window.images.canvas.choose_tool(shape)
    qtbot.keyClick(window.images.canvas, Qt.Key.Key_Return)
    assert (
        len((content := window.images.maps.panel.content).outlined[0].outline_mm("transaxial", content.cursor_mm)) > 20
    )
    window.tabs.setCurrentWidget(window.tests)
    for page, card in window.tests.figures.items():
        qtbot.mouseClick(window.tests.page_chips.buttons[page], LEFT)
        qtbot.waitUntil(card.isVisible, timeout=WAIT_MS)
        assert len(card.panel.table()) > 10


def test_a_table_is_copied_for_word_and_an_empty_region_gets_a_message(qtbot, open_window, study, monkeypatch):
    window = open_window(study)
    window.tabs.setCurrentWidget(window.tests)
    shown_bias(qtbot, window)
    qtbot.mouseClick(window.tests.cards[0].findChildren(type(window.run_panel.run_button))[0], LEFT)
    copied = QApplication.clipboard().mimeData()
    assert ("&lt;i&gt;SP</th>" in copied.html(), copied.text().splitlines()[0]) == (True, "\t<i>SP")
    QApplication.clipboard().clear()
    window.tests.canvas.choose_tool("sphere")
    qtbot.keyClick(window.tests.canvas, Qt.Key.Key_Return)
    answer(monkeypatch, name="Far", centre_mm="900,0,0", size_mm=5)
    trigger(window, "region:Sphere", "Edit")
    qtbot.waitUntil(lambda: "'Far' is empty" in window.tests.problem.text(), timeout=WAIT_MS)
    assert not window.tests.tables


def test_split_export_and_check_from_one_scan(qtbot, open_window, tmp_path, monkeypatch):
    window = open_window(api.save(noisy_scans(1)[0], tmp_path / "scan.hs")[0])
    session, (whole,) = window.session, window.session.scans
    answer(monkeypatch, pieces=10)
    trigger(window, whole, "Split")
    qtbot.waitUntil(lambda: len(session.chosen) == 10, timeout=WAIT_MS)
    press_run(qtbot, window, method="fbp3d", replicates=4)
    finish(qtbot, window, 4)
    assert (session.runs[0].label, window.run_panel.form.inputs["subsets"].isVisible()) == ("SNP10", False)

    session.choose([whole])
    answer(monkeypatch, replicates=4)
    monkeypatch.setattr(file_dialogs, "ask_folder", lambda *_: [tmp_path / "out"])
    window.run_panel.export_replicates()
    qtbot.waitUntil(lambda: window.run_panel.follow() or window.run_panel.check_button.isEnabled(), timeout=WAIT_MS)
    qtbot.mouseClick(window.run_panel.check_button, LEFT)
    qtbot.waitUntil(lambda: len(session.runs) == 10, timeout=WAIT_MS)
    finish(qtbot, window, 4)
    assert len(api.load_scans(tmp_path / "out")) == 4
    assert "scans-needed" in [table.key for table in window.tests.tables]
    assert window.minimumSizeHint().height() < 700
