"""A small scanner, and a lopsided object whose sinogram is known in closed form.

Nothing here uses the program's geometry: lines are drawn between crystals placed from first principles.
"""

from dataclasses import replace

import numpy as np

from petgui.model.exam import Exam
from petgui.model.layout import SinogramLayout, segments_for_span
from petgui.model.scan import Bed, Scan, Sinogram
from petgui.model.scanner import Scanner
from petgui.model.volume import Grid, Volume
from petgui.recon.corrections.normalisation import geometric_efficiency
from petgui.study.correction_inputs import CorrectionInputs
from petgui.study.reconstruction import Preparation

TOY = Scanner("toy", rings=9, crystals_per_ring=96, inner_radius_mm=60, interaction_depth_mm=2, ring_pitch_mm=4)
BODY_SCANNER = """
name = "body"
rings = 18
crystals_per_ring = 240
inner_radius_mm = 300
interaction_depth_mm = 7
ring_pitch_mm = 8
crystal_gap_period = 12
usual = { bins = 111, span = 3, max_ring_difference = 13, voxel_mm = 6 }
"""
# In scanner coordinates: centre (x, y, z), s.d. and height.
BLOBS = [((12.0, -7.0, 20.0), 4.0, 3.0), ((-9.0, 4.0, 11.0), 5.0, 1.0)]


def toy_layout(span=1, most=6, views=48, bins=41, **changes):
    scanner = replace(TOY, **changes)
    return SinogramLayout(scanner.rings, segments_for_span(scanner.rings, span, most), views, bins, scanner)


def activity(x, y, z):
    return sum(h * np.exp(-((x - c[0]) ** 2 + (y - c[1]) ** 2 + (z - c[2]) ** 2) / (2 * sd**2)) for c, sd, h in BLOBS)


def _line_integrals(start, end):
    direction = (end - start) / np.linalg.norm(end - start, axis=-1, keepdims=True)
    misses = [np.linalg.norm(np.cross(np.array(centre) - start, direction), axis=-1) for centre, _, _ in BLOBS]
    return sum(
        h * sd * np.sqrt(2 * np.pi) * np.exp(-(d**2) / (2 * sd**2)) for d, (_, sd, h) in zip(misses, BLOBS, strict=True)
    )


def exact_tubes(layout):
    """As `exact_sinogram`, but planes of one ring difference are a ring thick, as in STIR's model."""
    is_thick = np.repeat([s.low == s.high for s in layout.segments], [s.planes for s in layout.segments])
    below, middle, above = (exact_sinogram(layout, shift * layout.scanner.ring_pitch_mm) for shift in (-0.5, 0, 0.5))
    return np.where(is_thick[:, None, None], (below + 2 * middle + above) / 4, middle)


def exact_sinogram(layout, shift_mm=0):
    """The sum of the line integrals between the live crystals of each bin."""
    scanner, values = layout.scanner, np.zeros(layout.shape)
    crystals, radius = scanner.crystals_per_ring, scanner.inner_radius_mm + scanner.interaction_depth_mm
    view, t = np.arange(crystals // 2)[:, None], np.arange(layout.bins) - layout.bins // 2
    pairs = [(view + t // 2) % crystals, (view - (t + 1) // 2 + crystals // 2) % crystals]
    angles = [2 * np.pi * crystal / crystals + np.radians(scanner.view_offset_degrees) for crystal in pairs]
    if layout.arc_corrected:
        phi, turn = (
            2 * np.pi * view / crystals + np.radians(scanner.view_offset_degrees),
            np.arcsin(t * layout.arc_bin_mm / radius),
        )
        angles = [phi + turn, phi - turn + np.pi]
    period, ring_period = scanner.crystal_gap_period, scanner.ring_gap_period
    is_live = (pairs[0] % period != 0) & (pairs[1] % period != 0) if period else 1
    first_plane = 0
    for segment in layout.segments:
        for rings in np.ndindex(layout.rings, layout.rings):
            if segment.low <= rings[1] - rings[0] <= segment.high and not any(
                ring_period and (r + 1) % ring_period == 0 for r in rings
            ):
                ends = [
                    np.stack(
                        [
                            radius * np.sin(a),
                            -radius * np.cos(a),
                            np.full(a.shape, ring * scanner.ring_pitch_mm + shift_mm),
                        ],
                        -1,
                    )
                    for a, ring in zip(angles, rings, strict=True)
                ]
                axial = min(rings) if segment.low == segment.high else sum(rings) - max(segment.low, -segment.high, 0)
                values[first_plane + axial] += (
                    (_line_integrals(*ends) * is_live).reshape(layout.views, -1, layout.bins).sum(1)
                )
        first_plane += segment.planes
    return values.astype(np.float32)


def scan_of(layout, values, position="HFS", name="toy scan", frame_s=(0.0, 1.0)):
    return Scan((Bed(Sinogram.from_array(layout, values), frame_s=frame_s),), Exam(position), name)


def pair_sums(layout, crystals):
    """In each bin, the sum of the products of its pairs of crystals, which are by (ring, crystal)."""
    sums, (first, second) = np.zeros(layout.shape), layout.crystal_pairs()
    for rings, plane in np.ndenumerate(layout.plane_of_rings()):
        if plane >= 0:
            sums[plane] += (
                (crystals[rings[0], first] * crystals[rings[1], second]).reshape(layout.views, -1, layout.bins).sum(1)
            )
    return sums


def given_terms(layout, factors, background):
    """For counts that are `factors` times those of even crystals, plus a background."""
    efficiency = factors * geometric_efficiency(layout)(slice(None))
    inverses = np.divide(1, efficiency, out=np.zeros(layout.shape), where=efficiency > 0)
    return CorrectionInputs(norm=scan_of(layout, inverses), scatter=scan_of(layout, background))


def prepared_bed(scan, settings, workers, given=None, like=None):
    return Preparation(scan, settings, like, given, workers).bed(0, workers, must_be_counts=True)


def noisy_scans(count, layout=None, total=2e5, seed=0):
    layout = layout or toy_layout(span=3, most=4)
    means = exact_sinogram(layout).astype(float)
    rng = np.random.default_rng(seed)
    return [scan_of(layout, rng.poisson(means * total / means.sum()), name=f"toy scan {n}") for n in range(count)]


def head_first_grid(shape_zyx=(17, 33, 38), steps_xyz=(2.0, 2.2, 2.0)):
    """Non-square, and off centre."""
    affine = np.diag([steps_xyz[0], steps_xyz[1], -steps_xyz[2], 1.0])
    affine[:2, 3] = -0.48 * steps_xyz[0] * shape_zyx[2], -0.51 * steps_xyz[1] * shape_zyx[1]
    return Grid.of(shape_zyx, affine)


def truth_on(grid, position="HFS"):
    """`position` says how scanner and patient axes relate, as STIR documents it."""
    z, y, x = np.indices(grid.shape_zyx)
    left, back, head = np.tensordot(grid.affine[:3], [x, y, z, np.ones_like(x)], 1)
    signs = {"HFS": (1, 1, -1), "HFP": (-1, -1, -1), "FFS": (-1, 1, 1), "FFP": (1, -1, 1)}[position]
    return Volume(
        activity(signs[0] * left, signs[1] * back, signs[2] * head).astype(np.float32), grid, exam=Exam(position)
    )


def peak_mm(volume):
    """The centre of mass of the hottest part."""
    weights = np.maximum(volume.values - 0.6 * volume.values.max(), 0)
    return np.array(
        volume.grid.position_mm([np.average(index, weights=weights) for index in np.indices(weights.shape)])
    )
