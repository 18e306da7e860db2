"""LMF, the list-mode format of the ClearPET scanners and of GATE: a text `.cch` and a binary `.ccs`."""
