"""Errors that the user can mend."""

import warnings


class InputError(ValueError):
    """A mistake in the input. The message names the file, the cause and the remedy."""


class DamagedRecordingError(InputError):
    """Part of a recording is unreadable. Raised after every readable frame has been given out."""


class InputWarning(UserWarning):
    """Input that can be used, but is probably not what was meant."""


def warn(message: str) -> None:
    """Give an `InputWarning`. The message names the file, the doubt and the remedy."""
    warnings.warn(message, InputWarning, stacklevel=2)
