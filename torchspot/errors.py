"""Errors that the user can mend, and the words that their messages share."""

import warnings
from collections.abc import Iterable, Iterator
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


def untimed(name: str, more: str = "") -> InputError:
    """Return the error for a recording that needs a rate."""
    return InputError(f"{name} carries no time. Give its frame rate with --fps{more}.")


def listed(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message.

    >>> listed("abcd", most=2)
    'a, b and 2 more'
    """
    every = [*map(str, names)]
    return ", ".join(every[:most]) + f" and {len(every) - most} more" * (len(every) > most)


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    """Put a recording's name before any input error that lacks it."""
    try:
        yield
    except InputError as error:
        if name in str(error):
            raise
        raise type(error)(f"{name}: {error}") from None
