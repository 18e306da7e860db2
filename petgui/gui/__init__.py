"""The window. It collects settings, starts jobs on worker threads, and shows what the study holds."""
