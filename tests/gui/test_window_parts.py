"""Saving figures, the manual, the log, and what every control offers."""

import logging
import re

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QAbstractButton, QCheckBox, QComboBox, QLineEdit, QMessageBox, QSlider

from petgui import api
from petgui.gui import file_dialogs
from petgui.gui.export_dialog import ExportDialog
from petgui.gui.jobs import LOG_NAME
from petgui.gui.manual import anchor_of, manual_folder
from petgui.model.settings import Settings
from tests.phantoms import noisy_scans


def test_a_figure_is_saved_as_it_was_previewed(open_window, qtbot, tmp_path, monkeypatch):
    api.bootstrap(noisy_scans(1)[0], tmp_path / "s", None, api.BootstrapSettings(replicates=4, iterations=1, seed=7))
    window = open_window(tmp_path / "s")
    qtbot.waitUntil(lambda: bool(window.images.maps.panel.rows))
    window.images.maps.ask_and_save()
    dialog = window.findChild(ExportDialog)
    wide = dialog.preview.pixmap().width()
    dialog.form.fill(dark=True, dpi=254)
    dialog.columns.buttons["85"].click()
    assert abs(2 * dialog.preview.pixmap().width() - wide) < 4
    corner = dialog.preview.pixmap().toImage().pixel(0, 0)
    monkeypatch.setattr(file_dialogs, "ask_output", lambda *_: (tmp_path / "a.png", False))
    dialog.save_button.click()
    saved = QImage(str(tmp_path / "a.png"))
    assert (saved.width(), saved.pixel(0, 0)) == (850, corner)
    assert '"seed": 7' in saved.text("Description")


def test_the_manual_opens_at_the_job_and_its_links_lead_somewhere(open_window):
    window = open_window()
    window.tabs.setCurrentWidget(window.phantom)
    manual = window.show_manual()
    assert "lung residual" in manual.text.toPlainText().lower()
    assert manual.text.verticalScrollBar().value() > 0
    assert manual.pages.count() == len(list(manual_folder().glob("*.md"))) - 1
    for page in manual_folder().glob("*.md"):
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = manual_folder() / (name or page.name)
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in map(anchor_of, re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE))


def test_a_fault_offers_a_log_without_the_patient(open_window, qtbot, home):
    window, handler = open_window(), logging.FileHandler(home / LOG_NAME)
    logging.getLogger("petgui").addHandler(handler)
    window.session.compute("Faulty", lambda workers: {}["Doe^Jane"])
    qtbot.waitUntil(window.error.offer.isVisible)
    logging.getLogger("petgui").removeHandler(handler)
    window.error.offer.click()
    log = window.findChild(QMessageBox).detailedText()
    assert ("KeyError" in log, "Doe" in log) == (True, False)


def test_every_setting_has_a_tip_and_every_control_takes_the_keyboard(open_window):
    window, models = open_window(), [Settings]
    for model in models:
        models += model.__subclasses__()
    public = [each for each in models if not each.__name__.startswith("_")]
    assert [
        (each.__name__, name) for each in public for name, field in each.model_fields.items() if not field.description
    ] == []
    inputs = [each for kind in (QLineEdit, QComboBox, QCheckBox, QSlider) for each in window.findChildren(kind)]
    assert [each.accessibleName() for each in inputs if not each.toolTip()] == []
    buttons = [each for each in window.findChildren(QAbstractButton) if each.text()]
    assert [each for each in inputs + buttons if not each.focusPolicy() & Qt.FocusPolicy.TabFocus] == []
