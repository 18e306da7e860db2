"""The menu bar, with its shortcuts."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QMessageBox

from petgui.gui.map_canvas import GESTURES
from petgui.study import local

if TYPE_CHECKING:
    from petgui.gui.window import MainWindow

_THEMES = {"system": "As the system", "light": "Light", "dark": "Dark"}


def add_menus(window: MainWindow) -> list[QAction]:
    """Returns the actions that need a study."""
    for_study: list[QAction] = []
    keys, do = QKeySequence.StandardKey, window.do

    def add(
        menu: QMenu,
        text: str,
        act: Callable[[], object],
        key: QKeySequence.StandardKey | str = "",
        needs_study: bool = False,
    ) -> None:
        action = menu.addAction(text, act)
        action.setShortcut(QKeySequence(key))
        for_study.extend([action] * needs_study)

    file = window.menuBar().addMenu("&File")
    add(file, "&Open files…", do.opening.open_files, keys.Open)
    add(file, "Open a &folder or study…", do.opening.open_folder, "Ctrl+Shift+O")
    add(file, "Import &replicate images…", do.opening.ask_for_replicates)
    add(file, "Run the &example", do.open_example)
    add(file, "Reproduce the bootstrap &paper", lambda: do.comparing.open_paper(quick=False))
    add(file, "Reproduce the &detectability paper", lambda: window.sweeps.open_paper(quick=False))
    add(file, "&Analyse readers' ratings…", window.readers.ask_for_ratings)
    add(file, "S&imulate scans…", do.simulate)
    file.addSeparator()
    add(file, "&Save the study as…", do.move_study, keys.Save, needs_study=True)
    add(file, "&Close the study", window.session.close_study, keys.Close, needs_study=True)
    add(file, "&Quit", window.close, "Ctrl+Q")
    edit = window.menuBar().addMenu("&Edit")
    add(edit, "&Undo", do.undo, keys.Undo, needs_study=True)
    add(edit, "&Copy the maps", window.images.maps.copy_picture, "Ctrl+Shift+C", needs_study=True)
    add(edit, "&Reset zoom and grey scale", window.images.canvas.reset, needs_study=True)
    view, themes = window.menuBar().addMenu("&View"), QActionGroup(window)
    for index in range(window.tabs.count()):
        add(
            view,
            window.tabs.tabText(index),
            partial(window.tabs.setCurrentIndex, index),
            f"Ctrl+{(index + 1) % 10}",
            True,
        )
    view.addSeparator()
    for name, title in _THEMES.items():
        action = themes.addAction(view.addAction(title, partial(window.choose_theme, name)))
        action.setCheckable(True)
        action.setChecked(name == local.recall("theme", "system"))
    run = window.menuBar().addMenu("&Run")
    add(run, "&Run", window.run_panel.run, "Ctrl+R", needs_study=True)
    add(run, "Reconstruct &once", window.run_panel.reconstruct, needs_study=True)
    add(run, "Check the &methods on my data…", window.run_panel.check_methods, needs_study=True)
    add(run, "Cali&brate from a cylinder…", window.corrections.calibrate, needs_study=True)
    add(run, "&Export replicates…", window.run_panel.export_replicates, needs_study=True)
    add(run, "&Cancel the job", window.job_bar.cancel, "Esc")
    about = window.menuBar().addMenu("&Help")
    add(about, "&Manual", window.show_manual, "F1")
    add(about, "Mouse and &keys", lambda: QMessageBox.information(window, "In the maps", GESTURES))
    add(about, "Show the &log", window.show_log)
    add(about, "&Self-test", do.self_test)
    add(about, "&About petgui", do.about)
    return for_study
