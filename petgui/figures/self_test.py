"""Checks an installation from end to end, against what is known of the rods."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtGui import QImage

from petgui.compute.workers import Workers
from petgui.figures.export import panel_image
from petgui.figures.layers import image_layer
from petgui.figures.maps import MapsPanel
from petgui.figures.maps_content import MapsContent
from petgui.figures.settings import ExportSettings
from petgui.formats.loading import load
from petgui.formats.saving import save
from petgui.model.volume import Volume
from petgui.recon.settings import ReconSettings
from petgui.simulation.acquisition import SimulationSettings, Simulator
from petgui.simulation.built_in import built_in_phantom
from petgui.simulation.phantoms import phantom_description
from petgui.study.bootstrap import bootstrap
from petgui.study.bootstrap_settings import BootstrapSettings
from petgui.study.conversion import write_scans
from petgui.study.description import describe
from petgui.study.folder import Study
from petgui.study.inputs import as_scan
from petgui.study.reconstruction import reconstruct
from petgui.study.view import View

_COUNTS = 1_000_000
_QUICK: dict[str, Any] = {"max_ring_difference": 10, "iterations": 2, "subsets": 4, "filter_mm": 3}


def _rods_rise_in_order(image: Volume) -> bool:
    """At the centres of the background, then of the 10, 15 and 20 to 1 rods."""
    middle = image.grid.position_mm((np.array(image.values.shape) - 1) / 2)
    centres = [
        image.grid.nearest_index(np.add(middle, rod["centre_mm"])) for rod in phantom_description("rods")["cylinders"]
    ]
    levels = [image.values[z - 3 : z + 4, y - 2 : y + 3, x - 2 : x + 3].mean() for z, y, x in centres]
    return bool(0 < 4 * levels[0] < levels[1] < levels[2] < levels[3])


def check_computing(workers: Workers) -> dict[str, bool]:
    with tempfile.TemporaryDirectory() as name:
        folder, progress = Path(name), workers.progress
        simulated = Simulator(built_in_phantom("rods"), SimulationSettings(counts=_COUNTS), workers.threads).scan(0)
        scan = as_scan(load(write_scans([simulated], folder, False, workers)[0]))
        image = reconstruct(scan, ReconSettings(method="lor-osem3d", **_QUICK), workers)
        written = load(save(image, folder / "image.nii.gz", False, progress)[0])
        study = Study.create(folder / "test.petgui")
        run = bootstrap([scan], study, "test", BootstrapSettings(replicates=16, **_QUICK), workers)
        maps, replicates = run.maps(), np.array(run.blocks()[0].values(), float)
        return {
            "load": abs(describe(scan, progress)["prompts"] - _COUNTS) < 5 * _COUNTS**0.5,
            "reconstruct": isinstance(written, Volume) and _rods_rise_in_order(written),
            "bootstrap": _rods_rise_in_order(maps.volume("mean"))
            and bool(maps.variance.any())
            and np.allclose(maps.variance, replicates.var(axis=3, ddof=1), rtol=1e-4, atol=1e-20),
        }


def check_drawing() -> dict[str, bool]:
    """Must run on the GUI thread."""
    layer = image_layer("rods", "rods", built_in_phantom("rods").activity)
    picture = panel_image(MapsPanel, MapsContent((layer,), View()), ExportSettings(dpi=100))
    grey = picture.convertToFormat(QImage.Format.Format_Grayscale8)
    return {"draw": 0.01 < float((np.frombuffer(grey.constBits(), np.uint8) < 128).mean()) < 0.5}
