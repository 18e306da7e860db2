"""From a scan to a sweep, and from a sweep through a whole reader study, in the real window."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import Qt

from petgui import api
from petgui.gui import dialogs, file_dialogs
from petgui.study.booklet import Answer, Booklet
from tests.lesions import small_sweep
from tests.phantoms import BODY_SCANNER
from tests.scripted_reader import read

LEFT = Qt.MouseButton.LeftButton


def test_a_whole_reader_study_loses_no_answer(open_window, qtbot, tmp_path, monkeypatch):
    small_sweep(tmp_path)
    window = open_window(tmp_path / "s.petgui")
    tab, study = window.readers, window.session.study

    def wait(condition=lambda: True):
        qtbot.waitUntil(lambda: window.session.is_idle and bool(condition()), timeout=60_000)

    design = api.DesignSettings(readers=3, training=6, test=15, keep_all=True, simulated=True)
    monkeypatch.setattr(dialogs, "ask_settings", lambda *_, **__: design)
    tab.design()
    wait(lambda: tab.shown.done)
    record, cases = tab.shown.readers.record, window.sweeps.shown.result.cases
    assert not set(cases.site[record.training]) & set(cases.site[record.test])
    for order in record.orders:
        schemes, numbers = zip(*order, strict=True)
        assert (set(schemes[:42]), set(schemes[42:])) in [({0}, {1}), ({1}, {0})]
        assert [sorted(numbers[42:54]), sorted(numbers[54:])] == [sorted(record.training), sorted(record.test)]
    assert len({tuple(order) for order in record.orders}) == 3

    away = tmp_path / "away.reading"
    monkeypatch.setattr(file_dialogs, "ask_output", lambda *_: (away, False))
    tab.hand_out(1)
    wait(away.exists)
    index = (away / "reading.json").read_text()
    assert not any(page["lesion_yx"] for page in json.loads(index)["pages"] if not page["is_training"])
    killed = subprocess.run([sys.executable, "-m", "tests.scripted_reader", away, "42"], cwd=Path(__file__).parents[2])
    before = Booklet(away).answers()
    assert (killed.returncode, len(before)) == (-9, 42)

    window.session.open_paths([away])
    assert tab.reading.isFullScreen()
    assert tab.reading.page == 42
    texts = read(tab.reading, 1)
    qtbot.keyClick(tab.reading, Qt.Key.Key_Escape)
    assert Booklet(away).answers()[:42] == before
    told = " ".join([*texts, index, *(path.name for path in away.iterdir())]).lower()
    assert not any(word in told for word in ("noisy", "clean", "sd ", "sweep"))
    assert [api.merge_answers(study, away) for _ in range(2)] == [84, 0]

    for reader in (1, 2):
        wait()
        tab.read_buttons[reader].click()
        read(tab.reading, reader + 1)
        tab.reading.close()
    wait(lambda: [given for _, given, _ in tab.shown.done] == [84] * 3)
    assert {"table-4", "table-5", "tests", "sample-size"} <= {table.key for table in tab.shown.tables}
    assert all("simulated" in table.footnote for table in tab.shown.tables if table.key != "training-methods")
    assert all("simulated" in charts.caption for charts in tab.shown.charts.values())
    summary = api.analyze_readers(study).analysis.summary()
    noisy, clean = summary["figure_of_merit"].values()
    assert clean > noisy + 0.1
    for name in ("out.csv", "out.imrmc"):
        again = api.analyze_readers(api.export_ratings(study, tmp_path / name)).analysis.summary()
        assert (again["simulated"], again["p"]) == (True, pytest.approx(summary["p"]))
    for name in ("readers-radius", "readers-and-model", "readers-tables"):
        assert api.figure(study, name, tmp_path / f"{name}.png").exists()

    with pytest.raises(api.InputError, match="another answer to image 1"):
        Booklet(away).record(0, [Answer(rating=1, mark_yx=(0, 0))])
    with pytest.raises(api.InputError, match="never replaced"):
        api.design_readers(study, record.label, design, overwrite=True)


def test_lesions_are_clicked_in_and_points_show_their_cases(open_window, qtbot, tmp_path, monkeypatch):
    (tmp_path / "scanner.toml").write_text(BODY_SCANNER)
    api.simulate(
        "cylinder", tmp_path / "sim", api.SimulationSettings(scanner=str(tmp_path / "scanner.toml"), counts=4 * 10**6)
    )
    window = open_window(tmp_path / "sim")
    tab, sweeps, editor = window.detectability, window.sweeps, window.detectability.editor

    def wait(condition):
        qtbot.waitUntil(lambda: window.session.is_idle and bool(condition()), timeout=120_000)

    def click(*position_mm):
        point = editor.canvas.grid.rows[0][0].point(position_mm).toPoint()
        qtbot.mouseClick(editor.canvas.viewport(), LEFT, pos=point)
        wait(lambda: True)

    window.tabs.setCurrentWidget(tab)
    window.run_panel.form.fill(span=9, views=60, scatter="none")
    asked = {
        api.SweepSettings: api.SweepSettings(
            schemes="aw-osem3d,lor-osem3d", iterations=2, copies=2, filters_sd_voxels="0,1"
        ),
        api.ScatterSettings: api.ScatterSettings(lesions=3, sets=1, diameters_mm=20, contrast=5),
    }
    monkeypatch.setattr(dialogs, "ask_settings", lambda parent, title, model, *_, **__: asked[model])
    sweeps.start_inserted()
    wait(lambda: sweeps.shown and sweeps.shown.mask is not None)
    grid, z_mm = sweeps.shown.sweep.record.grid, editor.canvas.grid.content.cursor_mm[2]
    editor.tools.buttons["add"].click()
    click(-40, 40, z_mm)
    (lesion,) = sweeps.shown.sweep.record.lesions
    assert lesion.centre_mm == pytest.approx((-40, 40, z_mm), abs=grid.spacing_mm_zyx[2])
    editor.tools.buttons["erase"].click()
    click(-40, 40, z_mm)
    assert "1 lie outside" in editor.status.text()
    window.do.undo()
    wait(lambda: sweeps.shown.mask[grid.nearest_index(lesion.centre_mm)])
    editor.scatter()
    wait(lambda: len(sweeps.shown.sweep.record.lesions) == 4)
    tab.run_button.click()
    wait(lambda: sweeps.shown.result)
    assert sweeps.shown.result.areas.max() > 0.6

    card = tab.cards["filters"]
    place = next(place for place, point in card.panel.places() if point == (1, 0, 1))
    qtbot.mouseClick(card.canvas.viewport(), LEFT, pos=place.toPoint())
    wait(lambda: tab.cases.card.panel.tiles)
    assert (tab.pages.currentWidget(), tab.cases.point[::2]) == (tab.cases, (1, 1))
    assert all(len(tile.marks) == 2 for _, tile in tab.cases.card.panel.tiles)
    assert not window.error.isVisible()
