"""Images of a lopsided body with known lesions, as if they had been reconstructed elsewhere."""

import numpy as np
from scipy.ndimage import gaussian_filter

from petgui import api

SHAPE = 70, 40, 52
AFFINE = np.array([[4, 0, 0, -90], [0, 4, 0, -70], [0, 0, 2, 100], [0, 0, 0, 1.0]])
NOISE = {"noisy": 0.9, "clean": 0.45}


def write_lesion_images(folder, levels=3, sites=12):
    """Returns the truth table. The sites are 5 slices apart, so neighbours reach into each other's slices."""
    rng, (z, y, x) = np.random.default_rng(1), np.indices(SHAPE)
    body = (np.hypot((x - 27) / 22, (y - 19) / 15) < 1).astype(float)
    places = [(6 + 5 * n, 13 + 5 * (n % 3), 15 + 7 * (n % 4)) for n in range(sites)]
    lesions = sum(np.exp(-((z - k) ** 2 / 4 + (y - j) ** 2 + (x - i) ** 2) / 3) for k, j, i in places)
    rows = ["file,set,scheme,x_mm,y_mm,z_mm"]
    rows += [",A,,{:g},{:g},{:g}".format(*AFFINE[:3] @ [i, j, k, 1]) for k, j, i in places]
    for level in range(levels):
        for group in ("", "A"):
            noise = gaussian_filter(rng.standard_normal(SHAPE), 0.7)
            for scheme, sd in NOISE.items():
                values = (body * (1 + sd * noise) + 0.6 * lesions * bool(group)) * 100 / (1 + level)
                name = f"{scheme}-{group}{level}.nii"
                api.save(api.Volume(values.astype(np.float32), api.Grid.of(SHAPE, AFFINE)), folder / name)
                rows.append(f"{name},{group},{scheme},,,")
    (folder / "truth.csv").write_text("\n".join(rows))
    return folder / "truth.csv"


def small_sweep(folder):
    truth = write_lesion_images(folder)
    return api.detect(None, folder / "s.petgui", None, api.SweepSettings(filters_sd_voxels=(0, 1)), truth=truth)
