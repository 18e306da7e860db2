"""What stands between a projection and the measured counts, and how each part is estimated."""
