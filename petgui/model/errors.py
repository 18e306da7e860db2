"""The two ways in which a job ends early without a fault of ours."""


class InputError(ValueError):
    """Something that the user can put right. The message names the file or option and the cause."""


class SettingError(InputError):
    """A bad value of one setting, which each interface spells in its own way."""

    def __init__(self, setting: str, cause: str) -> None:
        super().__init__(f"{setting}: {cause}")
        self.setting = setting
        self.cause = cause


class Cancelled(Exception):
    """The user stopped the job."""
