"""The manual, which the window shows as `petgui.manual`."""
