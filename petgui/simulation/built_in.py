"""The built-in phantoms by name."""

from petgui.model.errors import SettingError
from petgui.simulation import nema, whole_body
from petgui.simulation.phantoms import Phantom, cylinders_phantom


def built_in_phantom(name: str, day: int | None = None, level: int | None = None) -> Phantom:
    if name == whole_body.NAME:
        return whole_body.filled(day or 1).phantom(level or 1)
    if day or level:
        raise SettingError("day" if day else "level", f"only the phantom {whole_body.NAME} has it")
    return nema.nema_phantom() if name == nema.NAME else cylinders_phantom(name)
