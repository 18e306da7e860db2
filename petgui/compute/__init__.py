"""What fast code stands on: compiled kernels, vector registers and worker threads."""
