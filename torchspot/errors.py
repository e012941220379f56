"""Errors that the user can mend."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A mistake in the input. The message names the file, the cause and the remedy."""


class DamagedRecordingError(InputError):
    """Part of a recording is unreadable. Raised after every readable frame has been given out."""


class InputWarning(UserWarning):
    """Input that can be used, but is probably not what was meant."""


def warn(message: str) -> None:
    """Give an `InputWarning`. The message names the file, the doubt and the remedy."""
    warnings.warn(message, InputWarning, stacklevel=2)


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    """Put a recording's name before any input error that lacks it."""
    try:
        yield
    except InputError as error:
        if name in str(error):
            raise
        raise type(error)(f"{name}: {error}") from None
