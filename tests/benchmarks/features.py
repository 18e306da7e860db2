"""Each feature as a command, as a call from Python, and as a user's steps in the window. All begin from files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QComboBox
from scipy.ndimage import gaussian_filter, zoom

from petgui import api
from petgui.gui import dialogs, file_dialogs
from petgui.gui.export_dialog import ExportDialog
from petgui.simulation.nema import nema_phantom
from tests.exams import activity, exam, noisy
from tests.lesions import write_lesion_images

HR_PLUS = "rings=32,crystals_per_ring=576,inner_radius_mm=412,ring_pitch_mm=4.85"
ODD = "rings=13,crystals_per_ring=214,inner_radius_mm=93,ring_pitch_mm=3.1"
BODY = "rings=17,crystals_per_ring=236,inner_radius_mm=310,ring_pitch_mm=7.5"
LESION, LIVER = api.Target.sphere("Lesion 1", (32, -8, -255), 20), api.Target.liver((-24, 12, -222))
BODY_LIVER = api.Target.liver((-30, 30, -60))


@dataclass(frozen=True)
class Feature:
    title: str  # and after the semicolon, what grows
    command: str
    python: Callable
    window: Callable  # it returns once the result is shown


def _finer(values, grid, factor):
    """With so many times the voxels."""
    found = zoom(values, factor ** (1 / 3), order=1)
    steps = (np.array(values.shape) - 1) / (np.array(found.shape) - 1)
    return found, api.Grid.of(found.shape, grid.affine * [*steps[::-1], 1])


def write_inputs(folder, size):
    def simulated(phantom, scanner, counts):
        return api.simulate(phantom, None, api.SimulationSettings(scanner=scanner, counts=counts, plain=True))[0]

    api.save(simulated("cylinder", HR_PLUS, 2 * 10**6 * size), folder / "hr.l.hdr")
    api.save(simulated("cylinder", "mmr", 2 * 10**6 * size), folder / "mmr.l.hdr")
    api.simulate("cylinder", folder / "body", api.SimulationSettings(scanner=BODY, counts=2 * 10**6 * size))
    api.convert(simulated("rods", ODD, 10**6), folder / "odd.hs")
    for name, resample in [("a", "sp"), ("b", "model")]:
        api.bootstrap(
            folder / "odd.hs",
            folder / "runs",
            name,
            api.BootstrapSettings(resample=resample, replicates=32 * size, iterations=2),
        )
    values, grid = _finer(activity(), exam(activity()).grid, 13 * size)
    for name, length_s in [("pet", 120), ("later", 60)]:
        api.save(exam(noisy(values, length_s), length_s=length_s, grid=grid), folder / name)
    for number in range(8 * size):
        api.save(exam(noisy(activity(), number)), folder / "replicates" / f"{number}.nii")
    nema = nema_phantom().activity
    api.save(api.Volume(*_finer(gaussian_filter(nema.values, 1.5), nema.grid, 0.13 * size)), folder / "nema.nii")
    api.detect(None, folder / "swept", truth=write_lesion_images(folder))
    rng, cases = np.random.default_rng(0), 200 * size
    rows = [f"{m},{r},{c},{c % 2},{rng.normal(c % 2):.3f}\n" for m, r, c in np.ndindex(3, 7, cases)]
    (folder / "ratings.csv").write_text("".join(["modality,reader,case,truth,rating\n", *rows]))


class User:
    def __init__(self, driver):
        self.driver, self.window, self.session = driver, driver.window, driver.session
        self.panel, self.do = driver.window.run_panel, driver.window.do

    def until(self, is_done=lambda: True):
        self.driver.wait(lambda: self.session.is_idle and bool(is_done()))

    def open(self, tab, *names):
        self.session.close_study()
        self.window.tabs.setCurrentWidget(tab := getattr(self.window, tab))
        self.panel.form.fill(method="osem2d", iterations=None, resample=None, replicates=None)
        for name in names:
            self.session.open_paths([Path(name).resolve()])
            self.until(lambda: self.session.study)
        self.window.tabs.setCurrentWidget(tab)
        return tab

    def scan(self, name, **form):
        self.open("raw", name)
        self.panel.form.fill(**form)
        self.until(self.panel.run_button.isEnabled)
        return self.panel.scans()[0]

    def answering(self, path=None, **values):
        """What the next dialogs are told."""
        dialogs.ask_settings = lambda parent, title, model, *_, **__: model(**values)
        dialogs.show_settings = lambda parent, title, model, on_done, **_: on_done(model(**values))
        file_dialogs.ask_files = file_dialogs.ask_folder = lambda *_: [Path(path)]
        file_dialogs.ask_output = lambda *_: (Path(path), True)
        return self

    def does(self, act, is_done=lambda: True):
        act()
        self.until(is_done)


def _reconstruction(title, data, **settings):
    def window(user):
        user.scan(data, **settings)
        user.does(user.panel.reconstruct, lambda: user.session.images)

    command = f"recon {data} -o out.nii --overwrite {_options(settings)}"
    return Feature(title, command, lambda: api.recon(data, None, api.ReconSettings(**settings)), window)


def _options(settings):
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())


def _bootstrap(title, data, **settings):
    def window(user):
        user.scan(data, **settings)
        user.does(user.panel.run, lambda: [run.replicates for run in user.session.runs] == [settings["replicates"]])

    command = f"bootstrap {data} -o new {_options(settings)}"
    return Feature(title, command, lambda: api.bootstrap(data, "new", None, api.BootstrapSettings(**settings)), window)


def _of_raw_data(size):
    simulation = {"scanner": HR_PLUS, "counts": 2 * 10**6 * size}

    def simulate(user):
        def choose(parent, title, model, extra):
            (phantoms := extra.findChild(QComboBox)).setCurrentIndex(phantoms.findData("cylinder"))
            return model(**simulation)

        user.answering("new").open("raw")
        dialogs.ask_settings = choose
        user.does(user.do.simulate, lambda: user.session.scans)

    def convert(user):
        scan = user.answering("out.hs", span=11).scan("mmr.l.hdr")
        user.does(lambda: user.do.convert(scan))

    def corrections(user):
        tab = user.open("corrections", "body")
        user.until(lambda: tab.review and tab.review.beds)

    def calibrate(user):
        user.answering("out.n.hdr").scan("hr.l.hdr")
        user.does(user.window.corrections.calibrate, lambda: user.session.normalisation)

    def split(user):
        scan = user.answering().scan("hr.l.hdr")
        user.does(lambda: user.do.comparing.split(scan), lambda: len(user.session.scans) > 1)

    def resample(user):
        user.answering("new", resample="lmnp").scan("hr.l.hdr")
        user.does(user.panel.export_replicates)

    return [
        Feature(
            "Simulate the HR+; events",
            f"simulate cylinder -o new {_options(simulation)}",
            lambda: api.simulate("cylinder", "new", api.SimulationSettings(**simulation)),
            simulate,
        ),
        Feature("Open it; events", "info hr.l.hdr", lambda: api.info("hr.l.hdr"), lambda user: user.scan("hr.l.hdr")),
        _reconstruction("Reconstruct it by 3-D OSEM; events", "hr.l.hdr", method="lor-osem3d", iterations=1),
        _reconstruction("and by FBP3D; events", "hr.l.hdr", method="fbp3d"),
        Feature(
            "Calibrate from it; events",
            "calibrate hr.l.hdr -o out.n.hdr --overwrite",
            lambda: api.calibrate("hr.l.hdr", "out.n.hdr", overwrite=True),
            calibrate,
        ),
        Feature("Split it in ten; events", "split hr.l.hdr -o new", lambda: api.split("hr.l.hdr", "new"), split),
        Feature(
            "Write ten replicates of it; events",
            "resample hr.l.hdr -o new --resample lmnp",
            lambda: api.resample("hr.l.hdr", "new", api.ResampleSettings(resample="lmnp")),
            resample,
        ),
        Feature(
            "Bin mMR list-mode to span 11; events",
            "convert mmr.l.hdr -o out.hs --span 11 --overwrite",
            lambda: api.convert("mmr.l.hdr", "out.hs", api.ConvertSettings(span=11), overwrite=True),
            convert,
        ),
        _bootstrap("16 replicates of it; events", "mmr.l.hdr", resample="lmnp", replicates=16, iterations=1),
        Feature(
            "Corrections, 17 rings of 236; events",
            "corrections body -o new --mu body/mu.nii.gz --norm body/norm.n.hdr",
            lambda: api.corrections("body", "new", api.ReconSettings(mu="body/mu.nii.gz", norm="body/norm.n.hdr")),
            corrections,
        ),
    ]


def _of_runs(size):
    replicates, checking = sorted(Path("replicates").glob("*.nii")), {"replicates": 16 * size}

    def check(user):
        user.answering(**checking).scan("odd.hs", iterations=2)
        user.does(user.panel.check_methods, lambda: user.window.tests.tables)

    def import_replicates(user):
        user.answering().open("images")
        user.does(lambda: user.do.opening.import_replicates(replicates), lambda: user.session.runs)

    def compare(user):
        tab = user.open("tests", "runs")
        user.until(lambda: tab.tables)

    def figure(user):
        user.answering("out.pdf").open("images", "runs").maps.ask_and_save()
        user.window.findChild(ExportDialog).save()

    def export(user):
        user.answering("out.nii").open("images", "runs")
        user.does(lambda: user.do.export_map(user.session.runs[0].run, "sd"))

    return [
        _bootstrap("Bootstrap, 13 rings of 214; replicates", "odd.hs", resample="sp", replicates=32 * size),
        Feature(
            "Check the methods on it; replicates",
            f"check odd.hs -o new --iterations 2 {_options(checking)}",
            lambda: api.check_methods("odd.hs", "new", api.CheckSettings(iterations=2, **checking)),
            check,
        ),
        Feature(
            "Import replicates; images",
            f"import {' '.join(map(str, replicates))} -o new",
            lambda: api.import_replicates(replicates, "new"),
            import_replicates,
        ),
        Feature(
            "Compare two runs; replicates", "compare runs --reference a", lambda: api.compare("runs", "a"), compare
        ),
        Feature(
            "Draw their maps; replicates",
            "figure runs maps -o out.pdf --overwrite",
            lambda: api.figure("runs", "maps", "out.pdf", overwrite=True),
            figure,
        ),
        Feature(
            "Export a map; replicates",
            "export runs a sd -o out.nii --overwrite",
            lambda: api.export("runs", "a", "sd", "out.nii", overwrite=True),
            export,
        ),
    ]


def _clinical():
    def suv(user):
        tab = user.answering("out.pdf").open("suv", "pet")
        user.until(lambda: tab.view.loaded)
        user.does(lambda: tab.view.put(LESION), lambda: tab.pane.answer)
        user.does(tab.pane.report_button.click)

    def follow_up(user):
        tab = user.open("follow_up", "pet", "later")
        user.until(lambda: tab.later.loaded)
        user.does(lambda: tab.baseline.put(LESION), tab.confirm_button.isVisible)
        user.does(tab.confirm, lambda: tab.pane.answer)

    def shorter(user):
        tab = user.answering().open("shorter", "pet", "later")
        user.until(lambda: tab.view.loaded)
        tab.view.put(LIVER)
        user.does(tab.compare, lambda: tab.pane.answer)

    def shorter_from_raw_data(user):
        user.scan("body", iterations=2)
        user.does(user.panel.reconstruct)
        user.window.tabs.setCurrentWidget(tab := user.answering().window.shorter)
        user.until(lambda: tab.view.loaded)
        tab.view.put(BODY_LIVER)
        user.does(tab.compare, lambda: tab.pane.answer)

    def phantom(user):
        tab = user.open("phantom", "nema.nii")
        user.until(lambda: tab.pane.answer)

    corrected = {"mu": "body/mu.nii.gz", "norm": "body/norm.n.hdr", "iterations": 2}
    return [
        Feature(
            "SUV from DICOM, with its report; voxels",
            "measure pet --sphere=32,-8,-255,20 -o out.pdf --overwrite",
            lambda: api.save_answer(api.measure(api.open_exam("pet"), [LESION]), "out.pdf", overwrite=True),
            suv,
        ),
        Feature(
            "Follow-up; voxels",
            "follow-up pet later --sphere=32,-8,-255,20",
            lambda: api.follow_up(api.open_exam("pet"), api.open_exam("later"), [LESION]),
            follow_up,
        ),
        Feature(
            "Shorter scan; voxels",
            "shorter-scan pet later --liver=-24,12,-222",
            lambda: api.shorter_scan(["pet", "later"], [LIVER]),
            shorter,
        ),
        Feature(
            "and from raw data; events",
            f"shorter-scan body --liver=-30,30,-60 {_options(corrected)}",
            lambda: api.shorter_scan("body", [BODY_LIVER], None, api.ReconSettings(**corrected)),
            shorter_from_raw_data,
        ),
        Feature("NEMA phantom; voxels", "phantom-check nema.nii", lambda: api.phantom_check("nema.nii"), phantom),
    ]


def _of_observers(size):
    filters = {"filters_sd_voxels": ",".join(map(str, np.linspace(0, 2, 3 * size).round(3)))}
    sweep = {"schemes": "lor-osem3d", "iterations": 2, "copies": 2} | filters
    corrected, scatter = {"mu": "body/mu.nii.gz", "norm": "body/norm.n.hdr"}, {"lesions": 5, "sets": 1}
    design = {"readers": 2 * size, "training": 6, "test": 15}

    def is_read(user):
        return lambda: user.window.sweeps.shown and user.window.sweeps.shown.result

    def inserted(user):
        user.answering(**sweep).scan("body")
        user.does(user.window.sweeps.start_inserted, lambda: (shown := user.window.sweeps.shown) and shown.means)
        user.does(user.answering(**scatter).window.detectability.editor.scatter)
        user.does(user.window.sweeps.run, is_read(user))

    def imported(user):
        user.answering("truth.csv", **filters).open("detectability")
        user.does(user.window.sweeps.import_table, is_read(user))

    def readers(user):
        tab = user.answering(keep_all=True, **design).open("readers", "swept")
        user.until(is_read(user))
        user.does(tab.design, lambda: "Reader study" in tab.shown.labels)

    def ratings(user):
        tab = user.open("readers", "ratings.csv")
        user.until(lambda: tab.shown.tables)

    return [
        Feature(
            "Sweep with inserted lesions; events and filters",
            f"detect body -o new {_options(sweep | corrected | scatter)}",
            lambda: api.detect(
                "body", "new", None, api.SweepSettings(**sweep, **corrected), scatter=api.ScatterSettings(**scatter)
            ),
            inserted,
        ),
        Feature(
            "Sweep of imported images; filters",
            f"detect --truth truth.csv -o new {_options(filters)}",
            lambda: api.detect(None, "new", None, api.SweepSettings(**filters), truth="truth.csv"),
            imported,
        ),
        Feature(
            "Design a reader study; readers",
            f"readers design swept --name command --keep-all {_options(design)}",
            lambda: api.design_readers("swept", "Python", api.DesignSettings(keep_all=True, **design)),
            readers,
        ),
        Feature(
            "Analyse ratings; cases", "readers analyze ratings.csv", lambda: api.analyze_readers("ratings.csv"), ratings
        ),
    ]


def features(size):
    """They read what `write_inputs` left in the current folder, and may write to `new` and `out`."""
    return [*_of_raw_data(size), *_of_runs(size), *_clinical(), *_of_observers(size)]
