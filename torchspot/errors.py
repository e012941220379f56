"""Errors that the user can mend."""


class InputError(ValueError):
    """A mistake in the input. The message names the file, the cause and the remedy."""


class DamagedRecordingError(InputError):
    """Part of a recording is unreadable. Raised after every readable frame has been given out."""
