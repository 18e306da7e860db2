"""The table of reconstruction methods."""

from functools import partial

from petgui.recon import osem
from petgui.recon.binning import single_slice_layout
from petgui.recon.fbp import reconstructor as fbp
from petgui.recon.plan import Method

METHODS = {
    "osem2d": Method(
        "2-D OSEM, oblique planes rebinned", osem.on_raw_lines, osem.raw_effort, single_slice_layout, takes_psf=True
    ),
    "fore-osem2d": Method(
        "2-D OSEM after Fourier rebinning",
        partial(osem.on_even_lines, rebins=True),
        partial(osem.even_effort, rebins=True),
    ),
    "aw-osem3d": Method("3-D OSEM, attenuation-weighted", osem.on_even_lines, osem.even_effort),
    "lor-osem3d": Method("3-D OSEM on the raw lines", osem.on_raw_lines, osem.raw_effort, takes_psf=True),
    "fbp2d": Method("2-D FBP, oblique planes rebinned", fbp.Fbp, fbp.effort, single_slice_layout, is_iterative=False),
    "fbp3d": Method("3-D FBP with reprojection", fbp.Fbp, fbp.effort, is_iterative=False),
}
