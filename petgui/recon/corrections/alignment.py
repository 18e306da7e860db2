"""Whether a mu-map lies where the counts come from. A misplaced one would give a wrong image that looks right."""

import numpy as np
from numpy.typing import NDArray

from petgui.model.errors import InputError
from petgui.model.progress import Progress
from petgui.recon.corrections.coarse import Coarse
from petgui.recon.corrections.scatter import tails
from petgui.recon.corrections.terms import quotient

_MOST_BESIDE, _USUAL_MOST_BESIDE = 0.45, 0.25  # of the net counts, on lines that miss the body
_MOST_UNCOVERED_LEVEL = 0.5  # of the covered slices' counts; scatter alone gives less


def check_alignment(
    coarse: Coarse, net: NDArray[np.float32], has_no_randoms: bool, advice: str, progress: Progress
) -> None:
    """`net` is on the coarse layout."""
    layout, mu = coarse.layout, coarse.mu_per_mm
    assert mu
    if not has_no_randoms:  # they are about the same in every bin, and are all that the outermost ones hold
        rim = np.r_[: layout.bins // 16 + 1, -(layout.bins // 16) - 1 : 0]
        net = net - coarse.efficiency * (net[..., rim].sum() / (coarse.efficiency[..., rim].sum() + 1e-30))
    total = net.sum(dtype=np.float64)
    if total < 10 * np.sqrt(abs(net).sum(dtype=np.float64)) and net.max() >= 1:  # too few counts to tell
        return
    along, slices_mm = mu.axes[0], layout.plane_slices * layout.geometry.slice_mm
    beyond_mm = abs(slices_mm - along.centres_mm.mean()) - along.count * along.step_mm / 2
    levels = quotient(net.sum(axis=(1, 2)), coarse.efficiency.sum(axis=(1, 2)))
    is_uncovered, is_covered = beyond_mm > 2 * layout.geometry.ring_pitch_mm, beyond_mm < along.step_mm / 2
    if is_uncovered.any() and levels[is_uncovered].mean() > _MOST_UNCOVERED_LEVEL * levels[is_covered].mean():
        raise InputError(
            f"it misses {np.mean(beyond_mm > 0):.0%} of the length of the PET field, where there is activity. {advice}"
        )
    beside = net.sum(where=tails(coarse, mu), dtype=np.float64) / max(total, 1e-30)
    if beside > _MOST_BESIDE:
        raise InputError(f"its body misses the activity: {beside:.0%} of the counts pass beside it. {advice}")
    if beside > _USUAL_MOST_BESIDE:
        progress.note(
            "Over a quarter of the counts pass beside the body in the attenuation map, which is more than scatter "
            "explains. It may be misplaced or cut off: look at the overlay."
        )
