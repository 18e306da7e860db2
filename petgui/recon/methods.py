"""The table of reconstruction methods."""

from petgui.recon import osem
from petgui.recon.binning import single_slice_layout
from petgui.recon.fbp import reconstructor as fbp
from petgui.recon.plan import Method

METHODS = {
    "osem2d": Method("2-D OSEM, oblique planes rebinned", single_slice_layout, osem.build, osem.effort),
    "lor-osem3d": Method("3-D OSEM on the raw lines", lambda layout: layout, osem.build, osem.effort),
    "fbp2d": Method("2-D FBP, oblique planes rebinned", single_slice_layout, fbp.Fbp, fbp.effort, is_iterative=False),
    "fbp3d": Method("3-D FBP with reprojection", lambda layout: layout, fbp.Fbp, fbp.effort, is_iterative=False),
}
