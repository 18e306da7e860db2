"""The questions that opening a file can raise, answered in the real dialogs."""

import numpy as np
import pytest
from pydicom import uid
from PySide6.QtWidgets import QDialog, QLineEdit, QPushButton

from petgui import api
from petgui.formats.table import as_csv
from petgui.gui.scanner_dialog import ScannerDialog
from petgui.gui.series_dialog import SeriesDialog
from petgui.gui.suv_dialog import SuvDialog
from tests.formats import dicom_files, raw_files
from tests.formats.dicom_files import slices, write

WAIT_MS = 120_000


def shown(qtbot, window, kind=QDialog):
    def visible():
        return [each for each in window.findChildren(kind) if each.isVisible()]

    qtbot.waitUntil(lambda: bool(visible()), timeout=WAIT_MS)
    return visible()[0]


def settle(qtbot, window):
    qtbot.waitUntil(lambda: window.session.is_idle, timeout=WAIT_MS)
    assert window.error.isHidden(), window.error.text.text()


def confirm(dialog):
    next(each for each in dialog.findChildren(QPushButton) if each.isDefault()).click()


def test_pick_series_enter_the_weight_and_reopen(qtbot, open_window, tmp_path):
    folder = tmp_path / "Müller"
    ct = slices(2, gain=0.01, Modality="CT", SOPClassUID=uid.CTImageStorage, Units=None)
    write(folder, slices(PatientWeight=None) + ct + slices(3, SeriesDescription="Other"))
    window = open_window(folder)
    picker = shown(qtbot, window, SeriesDialog)
    picker.list.topLevelItem(1).setSelected(True)
    picker.open_button.click()
    settle(qtbot, window)
    content, facts = window.images.maps.panel.content, window.images.facts
    assert ([layer.units for layer in content.layers], content.underlay.units) == (["Bq/ml"], "HU")
    assert (facts.who.text(), facts.problem.text()) == ("Müller Test, ID-4711", "No SUV: the weight is missing")

    facts.suv_button.click()
    dialog = shown(qtbot, window, SuvDialog)
    dialog.form.fill(weight_kg=70)
    assert "Factor: 0.0007" in dialog.steps.text()
    dialog.confirm.click()
    settle(qtbot, window)
    study = window.session.study.folder
    window.close()

    window = open_window(study)
    (layer,) = window.images.maps.panel.content.layers
    assert layer.maps["estimate"][0, 0, 0] == pytest.approx(9000 * dicom_files.SUV_FACTOR, rel=1e-4)
    stored = as_csv(window.images.maps.panel.table()) + (study / "study.json").read_text()
    assert not any(text in stored for text in ("ller", dicom_files.PATIENT_ID, "1.2.3"))


def test_choose_a_scanner_by_its_preview(qtbot, open_window, tmp_path):
    window = open_window(raw_files.write_gate(tmp_path / "a.root", raw_files.crystal_pairs()))
    dialog = shown(qtbot, window, ScannerDialog)
    qtbot.waitUntil(dialog.confirm.isEnabled, timeout=WAIT_MS)
    (layer,) = dialog.image.panel.content.layers
    assert layer.hottest_mm == pytest.approx(raw_files.POINT_MM, abs=6)
    for key, is_usable in [("mmr", False), ("measured", True)]:
        dialog.choice.setCurrentIndex(dialog.choice.findData(key))
        dialog.choice.activated.emit(0)
        qtbot.waitUntil(lambda: dialog.confirm.isEnabled() or "from the axis" in dialog.problem.text(), timeout=WAIT_MS)
        assert dialog.confirm.isEnabled() == is_usable
    dialog.confirm.click()
    settle(qtbot, window)
    study = window.session.study.folder
    window.close()
    (item,) = open_window(study).session.scans.values()
    assert item.scan.layout.scanner.inner_radius_mm == pytest.approx(68.6, abs=0.1)


def test_describe_an_array_and_use_its_frames_as_replicates(qtbot, open_window, tmp_path):
    values = np.random.default_rng(0).normal(50, 2, (12, 4, 5, 6))
    np.save(tmp_path / "stack.npy", values)
    window = open_window(tmp_path / "stack.npy")
    dialog = shown(qtbot, window)
    confirm(dialog)
    assert dialog.isVisible()
    dialog.findChild(QLineEdit).setText("1, 2, 3")
    confirm(dialog)
    settle(qtbot, window)
    (key,) = window.session.images
    next(each for each in window.tree.menu_for(key).actions() if "as replicates" in each.text()).trigger()
    confirm(shown(qtbot, window))
    qtbot.waitUntil(lambda: bool(window.session.runs and window.images.pdf.panel.content.voxels), timeout=WAIT_MS)
    settle(qtbot, window)
    assert "Export as an image" in [each.text() for each in window.tree.menu_for(window.session.runs[0].key).actions()]
    np.testing.assert_allclose(api.export(window.session.study, "Imported", "mean").values, values.mean(0), rtol=1e-6)
