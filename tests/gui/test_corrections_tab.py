"""From a folder with a scan, a mu-map and a normalisation to an image in Bq/ml, in the real window."""

import pytest

from petgui import api
from petgui.gui import dialogs, file_dialogs, form
from tests.phantoms import BODY_SCANNER
from tests.quantities import cylinder_figures


def test_corrections_are_shown_first_and_then_applied(open_window, qtbot, tmp_path, monkeypatch):
    (tmp_path / "scanner.toml").write_text(BODY_SCANNER)
    api.simulate(
        "cylinder",
        tmp_path / "sim",
        api.SimulationSettings(scanner=str(tmp_path / "scanner.toml"), counts=10**7, beds=2),
    )
    window = open_window(tmp_path / "sim")
    session, tab, panel = window.session, window.corrections, window.run_panel

    def wait(condition):
        qtbot.waitUntil(lambda: bool(condition()) and session.is_idle, timeout=120_000)

    wait(lambda: tab.review and panel.forecast)
    panel.form.fill(span=9, views=60)
    assert window.tabs.currentWidget() is tab
    assert "Bq/ml" in tab.applied.text()
    assert "Corrected for normalisation, attenuation, randoms, scatter" in panel.detail.text()
    assert tab.beds.count() == 2
    tab.slices.setValue(5)
    assert {"Prompts", "Delayeds", "Randoms + scatter", "Transmission"} <= {
        row[0] for row in tab.profiles.panel.table()
    }

    panel.form.fill(mu_shift_mm="190,0,0")
    wait(lambda: "misses the activity" in tab.problem.text())
    assert tab.overlay.panel.content.underlay
    panel.form.fill(mu_shift_mm=None, keep_iterations="2", iterations=4, method="fore-osem2d")
    panel.reconstruct()
    wait(lambda: len(session.images) == 4)
    assert abs(cylinder_figures(list(session.images.values())[-1].image).error) < 0.05

    monkeypatch.setattr(form, "ask_files", lambda *_: [tmp_path / "sim/activity.nii.gz"])
    box = panel.form.inputs["mu"]
    box.activated.emit(box.count() - 1)
    window.tabs.setCurrentWidget(tab)
    wait(lambda: "activity.nii.gz: its units are Bq/ml" in tab.problem.text())
    panel.form.fill(mu=None)

    monkeypatch.setattr(file_dialogs, "ask_folder", lambda *_: [tmp_path / "out"])
    tab.save_sinograms()
    wait(lambda: (tmp_path / "out/scatter/bed-002.hs").exists())

    folder, factor = session.study.folder, session.normalisation[1].calibration_factor
    window.close()
    again = open_window(folder).session
    assert (len(again.chosen_items()[0].scan.beds), again.attenuation().image.units) == (2, "1/cm")
    assert again.normalisation[1].calibration_factor == factor

    session, window = again, again.parent()
    session.open_paths([tmp_path / "sim/scan-001/bed-001.l.hdr"])
    wait(lambda: len(session.scans) == 2)
    monkeypatch.setattr(dialogs, "ask_settings", lambda *_: api.CalibrateSettings(activity_bq_ml=1))
    monkeypatch.setattr(file_dialogs, "ask_output", lambda *_: (tmp_path / "own.n.hdr", False))
    window.corrections.calibrate()
    wait(lambda: window.error.text.text())
    assert "does not reconstruct as a uniform cylinder" in window.error.text.text()
    assert session.normalisation[1].calibration_factor == pytest.approx(factor)
