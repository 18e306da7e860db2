"""How far a PET image can be trusted. Scripts use `petgui.api`."""

NOT_A_DEVICE = "petgui is research software. It is not a medical device."
__version__ = "0.1.0"
