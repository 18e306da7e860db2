"""Simulated scans of phantoms and activity images."""
