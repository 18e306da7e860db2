"""Data that ship with the program, installed as `petgui.resources`."""
