"""Interfile headers and their data, in STIR's and Siemens' dialects."""
