"""How far a PET image can be trusted. Scripts use `petgui.api`."""

__version__ = "0.1.0"
