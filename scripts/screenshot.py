"""Takes the manual's screenshots from the real window: `make screenshot`. All that they show is simulated.

To check another screen, give `--size`, `--theme` or Qt's QT_SCALE_FACTOR.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from scipy.ndimage import gaussian_filter

from petgui import api
from petgui.gui import dialogs
from petgui.gui.app import collect_garbage_on_gui_thread, destroy, start_window
from petgui.gui.export_dialog import ExportDialog
from petgui.simulation import whole_body
from petgui.simulation.nema import nema_phantom
from petgui.study import local
from petgui.study.booklet import Answer
from tests.exams import as_series, exam, noisy


def wait(milliseconds):
    """QTest.qWait would hold the GIL, and so stop the workers."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def settle(window):
    wait(500)
    while not window.session.is_idle:
        wait(50)
    wait(500)


def noise_maps(window, shoot, home):
    window.do.open_example()
    shoot("window")
    window.images.maps.ask_and_save()
    dialog = window.findChild(ExportDialog)
    dialog.form.fill(letters=True)
    shoot("export", dialog)
    dialog.close()
    shoot(None, tab=window.tests)
    window.tests.canvas.choose_tool("sphere")
    QTest.keyClick(window.tests.canvas, Qt.Key.Key_Return)
    shoot("tests")
    shoot("raw-data", tab=window.raw)
    window.session.close_study()
    api.simulate("cylinder", home / "cylinder", api.SimulationSettings(counts=3 * 10**7))
    window.session.open_paths([home / "cylinder"])
    settle(window)
    shoot("corrections")


def blurred(volume):
    """As a scanner would show it, on every other voxel."""
    grid = api.Grid.of(volume.values[::2, ::2, ::2].shape, volume.grid.affine * [2, 2, 2, 1])
    return gaussian_filter(volume.values, np.divide(2.5, volume.grid.spacing_mm_zyx))[::2, ::2, ::2], grid


def clinical(window, shoot, home):
    phantom = whole_body.filled(1).phantom(1)
    (activity, grid), (mu, _) = blurred(phantom.activity), blurred(phantom.mu)
    activity *= 1000 / np.median(activity[activity > activity.mean()])
    surroundings = gaussian_filter(activity, 4).clip(1000)
    lesion = max(
        whole_body.lesions_of(1),
        key=lambda each: float(
            activity[grid.nearest_index(each.centre_mm)] / surroundings[grid.nearest_index(each.centre_mm)]
        ),
    )
    liver_mm = grid.position_mm(
        np.unravel_index(gaussian_filter(1.0 * (abs(activity - 2000) < 400), 4).argmax(), grid.shape_zyx)
    )
    liver, same = api.Target.liver(liver_mm), {"grid": grid, "patient": "Simulated", "frame_of_reference": "1.2.3"}

    def frames(values, seed):
        return as_series([exam(noisy(values, [seed, n], 8), 60 * n, **same) for n in range(5)])

    def begin(tab, **images):
        window.session.close_study()
        for name, image in images.items():
            api.save(image, home / name, overwrite=True)
        window.tabs.setCurrentWidget(tab)
        for name in images:
            window.session.open_paths([home / name])
            shoot(None)

    def place(view):
        view.set_targets([api.Target.sphere("Lesion 1", lesion.centre_mm, 30, 41), liver], "Lesion 1")
        view.show_place(lesion.centre_mm)
        shoot(None)

    begin(
        window.suv,
        ct=api.Volume(1000 * (mu / 0.096 - 1), grid, "HU", frame_of_reference="1.2.3"),
        pet=frames(activity, 0),
    )
    place(window.suv.view)
    shoot("suv")
    begin(window.follow_up, pet=frames(activity, 0), later=frames(np.minimum(activity, 0.8 * activity + 400), 1))
    place(window.follow_up.baseline)
    window.follow_up.confirm()
    shoot("follow-up")
    begin(
        window.shorter,
        **{f"s{s}": exam(noisy(activity, s, 4 * (240 / s) ** 0.5), length_s=s, **same) for s in (30, 60, 120, 240)},
    )
    place(window.shorter.view)
    dialogs.ask_settings = lambda parent, title, model, *_: model()
    window.shorter.run_button.click()
    shoot("shorter")
    fills = (nema := nema_phantom(20).activity).values.max(), np.median(nema.values[nema.values > 0])
    values, grid = blurred(nema)
    begin(window.phantom, nema=exam(noisy(values, 0, 4), **same | {"grid": grid}))
    window.phantom.form.fill(sphere_bq_ml=round(fills[0]), background_bq_ml=round(fills[1]))
    shoot("phantom")


def observers(window, shoot, home):
    """Its study takes minutes, so it is kept for the next time. Scripts mark each image's hottest spot."""
    study = Path("build/screenshots.petgui")
    api.reproduce_detectability(study, api.DetectabilityPaperSettings(quick=True))
    if len(api.open_study(study).item_folders("readers")) < 2:
        readers = api.design_readers(study, "Simulated readers", api.DesignSettings(readers=4, simulated=True))
        for number, booklet in enumerate(readers.booklets()):
            rng, answers = np.random.default_rng(number), []
            for image in map(booklet.image, range(len(booklet.contents.pages))):
                image = np.minimum(image, 3) + rng.normal(0, 0.15, image.shape)
                seen = gaussian_filter(image, 1) - gaussian_filter(image, 2)
                mark_yx = np.unravel_index(seen.argmax(), seen.shape)
                answers.append(Answer(rating=int(np.clip(12 * seen.max(), 1, 6)), mark_yx=mark_yx))
            booklet.record(0, answers)
    window.session.open_paths([study])
    shoot(None)
    shoot("detectability", tab=window.detectability)
    shoot("readers", tab=window.readers)


def main(folder, parts, size, theme):
    local.remember("theme", "", lambda old: theme)
    window = start_window()
    _collector = collect_garbage_on_gui_thread()
    window.resize(*size)

    def shoot(name, widget=window, tab=None):
        if tab:
            window.tabs.setCurrentWidget(tab)
        settle(window)
        assert window.error.isHidden(), window.error.text.text()
        if name:
            widget.grab().save(str(folder / f"{name}.png"))

    for part in (noise_maps, clinical, observers):
        if not parts or part.__name__ in parts:
            part(window, shoot, local.home())
    destroy(window)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("parts", nargs="*")
parser.add_argument("--size", type=int, nargs=2, default=(1366, 768))
parser.add_argument("--theme", choices=("light", "dark"), default="light")
with tempfile.TemporaryDirectory() as home:
    os.environ |= {"PETGUI_HOME": home, "QT_QPA_PLATFORM": "xcb"}
    main(**vars(parser.parse_args()))
