"""A run as an exam that can be measured."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from petgui.analysis.measurable import Measurable, Noise, of_image
from petgui.analysis.suv import suv_factor
from petgui.formats.opening import SuvSettings
from petgui.model.volume import Box
from petgui.resampling.methods import RESAMPLINGS
from petgui.study.run import Maps

LEAST_REPLICATES = 5


def of_run(maps: Maps, entered: SuvSettings) -> Measurable:
    """The image is the reconstruction of the original data."""
    record, estimate = maps.record, entered.applied_to(maps.volume("estimate"))
    exam, blocks, method = of_image(estimate), maps.run.blocks(maps.blocks), record.settings["resample"]
    factor = np.float32(next(iter(suv_factor(estimate).factors), 1))

    def read(box: Box) -> NDArray[np.float32] | str:
        holding = [each for each in blocks if box[0].start in each.planes and box[0].stop - 1 in each.planes]
        if maps.replicates < LEAST_REPLICATES:
            return f"the run has only {maps.replicates} replicates so far"
        if len(holding) < len(blocks):
            return (
                f"the run kept no replicates of slices {box[0].start + 1} to {box[0].stop}. Run again, and keep those"
            )
        planes = [slice(box[0].start - each.planes.start, box[0].stop - each.planes.start) for each in blocks]
        return (
            np.concatenate([each.values()[z, box[1], box[2]] for each, z in zip(blocks, planes, strict=True)], 3)
            * factor
        )

    name = RESAMPLINGS[method].abbreviation if method in RESAMPLINGS else method
    words = f"the SD of {maps.replicates} " + (
        "independent scans" if method in ("repeats", "split") else f"bootstrap replicates ({name})"
    )
    notes = [*exam.notes, *record.notes]
    if method == "model":
        notes.append(
            "MODEL smooths the scan before it resamples, which can narrow the interval of a maximum. LMNP "
            "and SP do not."
        )
    return replace(exam, noise=Noise("replicates", maps.replicates, read, words, record.variance_scale), notes=notes)
