"""Statistics of replicate images."""
