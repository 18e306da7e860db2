"""Turns one long scan into several short ones, which any method then accepts."""

from dataclasses import asdict, replace

from pydantic import Field

from petgui.compute.workers import Workers
from petgui.model.scan import Scan
from petgui.model.settings import Seed, Settings
from petgui.recon.binning import TimeFrame
from petgui.resampling.pieces import piece_of, plan_cut
from petgui.study.inputs import hashed_once, record_inputs
from petgui.study.resampling_settings import USUAL_PIECES, Pieces, SplitBy


class SplitSettings(Settings):
    pieces: Pieces = Field(default=USUAL_PIECES, title="Pieces", description="How many scans to make of the one.")
    split_by: SplitBy = "random"
    frame: TimeFrame = None
    seed: Seed = 0


def split(scan: Scan, settings: SplitSettings, workers: Workers) -> list[Scan]:
    """The pieces need no files: a study keeps how they were cut, and from what."""
    cut = plan_cut(scan, settings.pieces, settings.split_by == "time", settings.seed, settings.frame, workers.progress)
    whole = hashed_once(scan)
    recipe = {"cut": asdict(cut), "whole": record_inputs([whole], workers)[0].model_dump()}
    return [replace(piece_of(whole, cut, number), recipe=recipe | {"number": number}) for number in range(cut.pieces)]
