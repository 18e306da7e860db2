"""Figures are rendered back to pixels, and probed where the data say that something must be."""

import csv
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtGui import QImage

from petgui import api
from petgui.figures.export import save_panel
from petgui.figures.layers import image_layer
from petgui.figures.maps import MapsPanel
from petgui.figures.maps_content import MapsContent
from petgui.figures.panel import text_width
from petgui.figures.settings import ExportSettings
from petgui.study.view import View
from tests.phantoms import head_first_grid, noisy_scans, truth_on


def pixels(path, width=1338):
    """As (row, column, RGB), at 200 dpi."""
    if path.suffix == ".pdf":
        if not shutil.which("pdftoppm"):
            pytest.skip("pdftoppm is not installed")
        subprocess.run(["pdftoppm", "-png", "-singlefile", "-r", "200", path, f"{path}"], check=True)
        image = QImage(f"{path}.png")
    elif path.suffix == ".svg":
        if not shutil.which("rsvg-convert"):
            pytest.skip("rsvg-convert is not installed")
        image = QImage.fromData(subprocess.check_output(["rsvg-convert", "-w", str(width), path]))
    else:
        image = QImage(str(path))
    image = image.convertToFormat(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits()).reshape(image.height(), -1, 4)[..., :3].astype(float)


def coarse(picture):
    return picture[: len(picture) // 12 * 12, :1332].reshape(-1, 12, 111, 12, 3).mean(axis=(1, 3, 4))[:40]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures") / "s"
    for name, scan in zip(["<b>bold</b> & co", "other"], noisy_scans(2), strict=True):
        api.bootstrap(scan, folder, name, api.BootstrapSettings(replicates=50, iterations=2, filter_mm=4))
    return folder


@pytest.mark.parametrize("name", ["maps", "pdf", "covariance", "tables"])
@pytest.mark.parametrize("suffix", [".svg", ".pdf"])
def test_drawings_match_the_png(qapp, study, tmp_path, name, suffix):
    png, drawing = (
        pixels(api.figure(study, name, tmp_path / f"a{end}", api.FigureSettings(dpi=200))) for end in (".png", suffix)
    )
    assert png.shape == pytest.approx(drawing.shape, abs=3)
    assert png.shape[1] == round(170 / 25.4 * 200)
    assert np.corrcoef(coarse(png).ravel(), coarse(drawing).ravel())[0, 1] > 0.9


def test_lines_are_as_wide_on_paper_at_any_resolution(qapp, study, tmp_path):
    def share_of_colour(dpi):
        picture = pixels(api.figure(study, "covariance", tmp_path / f"{dpi}.png", api.FigureSettings(dpi=dpi)))
        return np.ptp(picture, axis=2).mean()

    assert share_of_colour(600) == pytest.approx(share_of_colour(150), rel=0.15)


def test_many_runs_stay_legible_in_a_single_column(qapp, tmp_path):
    names = [f"LMNP{number}0" for number in range(8)]
    layers = tuple(image_layer(name, name, truth_on(head_first_grid())) for name in names)
    save_panel(MapsPanel, MapsContent(layers, View()), tmp_path / "a.svg", ExportSettings(width_mm=85))
    assert set(names) <= {text.text for text in ElementTree.parse(tmp_path / "a.svg").findall(".//{*}text")}


def test_a_runs_name_stays_text(qapp, study, tmp_path):
    assert "&lt;b&gt;bold&lt;/b&gt; &amp; co" in api.figure(study, "pdf", tmp_path / "a.svg").read_text()


def test_the_pdfs_numbers_are_a_density(qapp, study, tmp_path):
    rows = list(csv.DictReader(api.figure(study, "pdf", tmp_path / "a.csv").read_text().splitlines()))
    assert sum(
        (float(row["bin_high"]) - float(row["bin_low"])) * float(row["density"]) for row in rows
    ) == pytest.approx(2, 1e-4)


@pytest.mark.parametrize(
    ("plane", "is_right", "is_low"), [("transaxial", True, False), ("coronal", True, True), ("sagittal", False, True)]
)
def test_the_patient_is_shown_as_radiologists_expect(qapp, tmp_path, plane, is_right, is_low):
    """The hot blob is to the patient's left, in front, and toward the feet."""
    layer = image_layer("key", "image", truth_on(head_first_grid()))
    content = MapsContent(
        (layer, layer), View(plane=plane, cursor_mm=(12, -7, -20), colour_map="viridis"), shows_cursor=False
    )
    save_panel(MapsPanel, content, tmp_path / "a.png", ExportSettings(dpi=200))
    red, green, blue = pixels(tmp_path / "a.png")[:, :600].transpose(2, 0, 1)
    frame, hot = np.argwhere((blue > green + 60) & (green < 30)), np.argwhere((red > 200) & (blue < 80))
    assert (hot.mean(axis=0) > (frame.min(axis=0) + frame.max(axis=0)) / 2).tolist() == [is_low, is_right]


@pytest.mark.parametrize("ending", ["png", "svg", "pdf"])
def test_a_file_says_what_made_it(qapp, study, tmp_path, ending):
    path = api.figure(study, "pdf", tmp_path / f"a.{ending}", api.FigureSettings(font_pt=8, runs=("<b>bold</b> & co",)))
    if ending == "png":
        text = QImage(str(path)).text("Description")
    else:
        xml = path.read_bytes() if ending == "svg" else re.search(rb"<x:xmpmeta.*</x:xmpmeta>", path.read_bytes())[0]
        text = ElementTree.fromstring(xml).find(".//{*}desc" if ending == "svg" else ".//{*}li").text
    made = json.loads(text)
    assert (made["figure"]["font_pt"], made["runs"][0]["label"]) == (8, "<b>bold</b> & co")
    assert made["runs"][0]["settings"].items() >= {"seed": 0, "replicates": 50, "filter_mm": [4]}.items()


def test_text_is_text_of_the_size_asked_for(qapp, study, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")

    def words(**look):
        path = api.figure(study, "maps", tmp_path / "a.pdf", api.FigureSettings(**look), overwrite=True)
        found = re.findall(
            r'xMin="(.+?)".*xMax="(.+?)".*>(.+)</word>',
            subprocess.check_output(["pdftotext", "-bbox", path, "-"], text=True),
        )
        return {word: float(right) - float(left) for left, right, word in found}

    usual, single = words(), words(width_mm=85, font_pt=9, letters=True, no_colour_bar=True)
    assert usual["replicate"] == pytest.approx(text_width("replicate", 11) / 11 * 7, rel=0.03)
    assert single["replicate"] / usual["replicate"] == pytest.approx(9 / 7, rel=0.03)
    assert (set("abcd") <= set(single), "d" in usual) == (True, False)
    assert ("a.u." in usual, "a.u." in single) == (True, False)


def test_dark_figures_leave_the_next_one_light(qapp, study, tmp_path):
    for name in ("maps", "covariance", "tables"):
        dark, light = (
            pixels(api.figure(study, name, tmp_path / f"{name}{look}.png", api.FigureSettings(dark=look, dpi=60)))
            for look in (True, False)
        )
        assert (dark[0, 0].max() < 50, dark.max() > 150, light[0, 0].min()) == (True, True, 255)
