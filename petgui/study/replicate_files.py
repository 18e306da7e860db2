"""Writes replicates as scans, with their delayeds, for other programs to reconstruct."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from petgui.compute.workers import Workers
from petgui.formats.saving import save, writer_for
from petgui.formats.source import naming
from petgui.formats.writing import check_free_space
from petgui.model.errors import SettingError
from petgui.model.randomness import DELAYEDS, EVENT_TIMES, generator
from petgui.model.scan import Bed, ListMode, Scan
from petgui.model.settings import choices
from petgui.recon.binning import BinningSettings, bin_prompts, binned_layout
from petgui.recon.corrections.normalisation import geometric_efficiency
from petgui.recon.corrections.terms import Corrections
from petgui.resampling.methods import RESAMPLINGS
from petgui.resampling.streams import as_events, as_sinogram, redrawn_events
from petgui.study.bed_data import has_delayeds, own_delayeds, raw_counts
from petgui.study.conversion import numbered_paths, regrouped_events
from petgui.study.description import describe
from petgui.study.originals import checked_originals, cut_if_asked, delayeds_draw
from petgui.study.resampling_settings import Replicates, ResamplingSettings, with_method

USUAL_FILES = 10
_ENDINGS = {"list-mode": ".l.hdr", "sinogram": ".hs"}


class ResampleSettings(ResamplingSettings, BinningSettings):
    """Binning that is left open stays as it is in the scans."""

    replicates: Replicates | None = Field(
        default=None, title="Replicates", description=f"By default {USUAL_FILES}, or one per repeated scan."
    )
    format: str | None = Field(
        default=None,
        title="Format",
        description="By default that of the scans.",
        json_schema_extra=choices({"list-mode": "PETLINK list-mode", "sinogram": "Interfile sinograms"}),
    )


def write_replicates(
    scans: Sequence[Scan], folder: Path, settings: ResampleSettings, overwrite: bool, workers: Workers
) -> list[Path]:
    settings = with_method(scans, settings, usual_replicates=USUAL_FILES)
    with naming(scans[0].name):
        scans[0].layout.geometry  # noqa: B018  (a header cannot be written without one)
    has_events = all(isinstance(scan.bed.prompts, ListMode) for scan in scans)
    kind, progress = settings.format or ("list-mode" if has_events else "sinogram"), workers.progress
    paths = numbered_paths(folder, "replicate", settings.replicates or 0, _ENDINGS[kind])
    for path in paths:
        writer_for(path, True, [source for scan in scans for source in scan.sources], overwrite)
    sources, frame = cut_if_asked(scans, settings, settings.frame, workers)
    binning = settings.model_copy(update={"frame": frame})
    found = describe(sources[0], progress)
    events = (found.get("prompts") or found.get("counts") or 0) + (found["delayeds"] or 0)
    bins = binned_layout(scans[0].layout, binning).size * (1 + (found["delayeds"] is not None))
    if not frame:
        check_free_space(folder, len(paths) * 4 * int(events if kind == "list-mode" else bins), "these replicates")

    if kind == "list-mode" and has_events and settings.resample not in ("snp", "model"):
        replicate = _from_events([regrouped_events(scan, binning) for scan in sources], settings, workers)
    else:
        replicate = _from_counts(sources, binning, kind == "list-mode", workers)
    progress.start("Writing replicates", len(paths))

    def write(number: int) -> None:
        save(replicate(number), paths[number], overwrite, progress.quiet())
        progress.advance()

    workers.map(write, range(len(paths)))
    return paths


def _from_events(scans: Sequence[Scan], settings: ResampleSettings, workers: Workers) -> Callable[[int], Scan]:
    """Each event keeps its time."""
    if settings.resample in ("repeats", "split"):
        return scans.__getitem__
    lists = [source for scan in scans if isinstance(source := scan.bed.prompts, ListMode)]
    workers.progress.start("Counting the events", len(lists))
    sizes = workers.map(lambda source: sum(len(piece.plane) for piece in source.read(workers.progress)), lists)
    purpose, is_total_fixed = RESAMPLINGS[settings.resample or ""].purpose, settings.resample == "lmnp"

    def replicate(number: int) -> Scan:
        events = redrawn_events(lists, sizes, is_total_fixed, lambda: generator(settings.seed, purpose, number))
        return replace(scans[0], beds=(Bed(events),))

    return replicate


def _from_counts(
    scans: Sequence[Scan], settings: ResampleSettings, as_list_mode: bool, workers: Workers
) -> Callable[[int], Scan]:
    layout, method, progress = binned_layout(scans[0].layout, settings), settings.resample or "", workers.progress
    progress.start("Reading the scan", 1)
    binned = bin_prompts(scans[0], layout, settings.frame, progress)
    first, frame_s = raw_counts(scans[0], binned), binned.frame_s
    del binned
    if as_list_mode and not frame_s:
        raise SettingError("format", f"list-mode needs a duration, and {scans[0].name} records none")
    corrections = Corrections(geometric_efficiency(scans[0].layout).rebinned(scans[0].layout, layout))
    progress.start("Reading the scans", 1)
    originals = checked_originals(scans, settings.frame, first, frame_s, corrections, workers)
    draw_prompts = RESAMPLINGS[method].prepare(originals)
    draw_delayeds = None
    if all(map(has_delayeds, scans)):
        progress.start("Reading the delayeds", 1)
        delayeds = own_delayeds(scans[0], layout, settings.frame, progress.quiet()).counts()
        draw_delayeds = delayeds_draw(scans, settings.frame, delayeds, method, corrections, workers)

    def replicate(number: int) -> Scan:
        prompts = draw_prompts(number, generator(settings.seed, RESAMPLINGS[method].purpose, number))
        delayeds = draw_delayeds(number, generator(settings.seed, DELAYEDS, number)) if draw_delayeds else None
        if as_list_mode and frame_s:
            bed = Bed(as_events(prompts, delayeds, frame_s, lambda: generator(settings.seed, EVENT_TIMES, number)))
        else:
            bed = Bed(as_sinogram(prompts), as_sinogram(delayeds) if delayeds else None, frame_s)
        return replace(scans[0], beds=(bed,))

    return replicate
