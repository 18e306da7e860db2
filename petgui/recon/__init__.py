"""From raw data to images: binning, projectors, corrections and reconstruction methods."""
