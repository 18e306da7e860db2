"""A quick look at the start of a scan, by which to judge the scanner that was chosen for it."""

from collections.abc import Iterator
from dataclasses import replace

from petgui.compute.workers import Workers
from petgui.model.progress import Progress
from petgui.model.scan import Bed, Events, ListMode, Scan, Sinogram
from petgui.model.volume import Volume
from petgui.recon.field import field_radius_mm
from petgui.recon.settings import ReconSettings
from petgui.study.overview import Overview, overview
from petgui.study.reconstruction import reconstruct

_MOST_EVENTS, _MATRIX = 3 * 10**6, 81


def preview(scan: Scan, workers: Workers) -> tuple[Overview, Volume]:
    """Its sinograms, and a coarse image of the whole field of view."""
    whole = scan.bed.prompts
    if isinstance(whole, ListMode):

        def read_start(progress: Progress) -> Iterator[Events]:
            count = 0
            for events in whole.read(progress):
                yield events
                if (count := count + len(events.plane)) > _MOST_EVENTS:
                    break

        scan = replace(scan, beds=(Bed(replace(whole, read=read_start)),))
    found = overview(scan, workers.progress)
    rebinned = replace(scan, beds=(Bed(Sinogram.from_array(found.layout, found.rebinned.clip(0))),))
    voxel_mm = 2 * field_radius_mm(found.layout) / _MATRIX
    settings = ReconSettings(iterations=3, matrix=_MATRIX, voxel_mm=(voxel_mm,), filter_mm=(1.5 * voxel_mm,))
    return found, reconstruct(rebinned, settings, workers)
