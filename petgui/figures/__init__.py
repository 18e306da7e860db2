"""Every plot, drawn once with pyqtgraph for the window and for files alike."""
