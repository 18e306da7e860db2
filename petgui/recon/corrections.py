"""The terms that stand between a projection and the expected counts."""

import numpy as np

from petgui.model.counts import Corrections
from petgui.model.errors import InputError
from petgui.model.layout import SinogramLayout
from petgui.recon.binning import plane_map, rebin_array


def uniform_efficiency(layout: SinogramLayout) -> Corrections:
    return Corrections(np.ones(layout.planes, np.float32), np.ones((layout.views, layout.bins), np.float32))


def geometric_efficiency(layout: SinogramLayout) -> Corrections:
    """The number of live crystal pairs in each bin."""
    scanner, planes = layout.geometry, layout.plane_of_rings()
    weights = np.outer(scanner.ring_efficiency(), scanner.ring_efficiency())
    ring_pairs = np.bincount(planes[planes >= 0], weights[planes >= 0], layout.planes).astype(np.float32)
    if layout.arc_corrected or not layout.view_mashing:
        # These bins are interpolated, so the gaps can no longer be told apart.
        crystal_pairs = uniform_efficiency(layout).chord_efficiency
    else:
        first, second = (scanner.crystal_efficiency()[crystal] for crystal in layout.crystal_pairs())
        crystal_pairs = (first * second).reshape(layout.views, -1, layout.bins).sum(axis=1, dtype=np.float32)
    return Corrections(ring_pairs, crystal_pairs, origins=("detector gaps and ring pairs per plane",))


def rebin_corrections(terms: Corrections, source: SinogramLayout, target: SinogramLayout) -> Corrections:
    """Summed bins have the sum of their efficiencies, and of their additive terms."""
    for name, term in [("multiplicative", terms.multiplicative), ("additive", terms.additive)]:
        if term is not None and term.shape != source.shape:
            raise InputError(f"the {name} term has shape {term.shape}, but the data have {source.shape}")
        if term is not None and not 0 <= term.min() <= term.max() < np.inf:
            raise InputError(f"the {name} term holds negative values, or values that are not numbers")
    additive = None if terms.additive is None else rebin_array(terms.additive, source, target)
    if terms.multiplicative is not None:
        efficiency = np.stack([terms.efficiency(view) for view in range(source.views)], axis=1)
        flat = uniform_efficiency(target)
        summed = rebin_array(efficiency, source, target)
        return Corrections(flat.plane_efficiency, flat.chord_efficiency, summed, additive, terms.origins)
    planes = plane_map(source, target)
    by_plane = np.bincount(planes[planes >= 0], terms.plane_efficiency[planes >= 0], target.planes)
    by_chord = terms.chord_efficiency.reshape(target.views, -1, target.bins).sum(axis=1)
    return Corrections(by_plane.astype(np.float32), by_chord, None, additive, terms.origins)
