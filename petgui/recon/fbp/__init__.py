"""Filtered backprojection, in 2-D and in 3-D with reprojection (3DRP)."""
