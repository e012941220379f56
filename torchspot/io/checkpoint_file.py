"""A checkpoint's header and tensors. Describing a model needs no more, and so loads no torch."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors

from torchspot.errors import InputError
from torchspot.io.paths import open_binary, unreadable
from torchspot.io.ready import checkpoint_path

FORMAT_VERSION = 2
KEY = "torchspot"

MALFORMED = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
"""What a header of the wrong form can raise."""


@contextmanager
def opened(given: Path | str, framework: str) -> Iterator[tuple[dict[str, Any], Any]]:
    """Give the header, and the safetensors file with the tensors of a `framework`."""
    path = checkpoint_path(given)
    open_binary(path).close()  # Its error names the cause, and that of safetensors does not.
    try:
        with safetensors.safe_open(path, framework) as file:
            header = json.loads(
                (file.metadata() or {})[KEY], parse_float=_finite, parse_constant=_finite
            )
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {header['format_version']}, and this torchspot "
                    f"reads up to {FORMAT_VERSION}. Upgrade torchspot."
                )
            yield header, file
    except InputError:
        raise
    except OSError as error:
        raise unreadable(path, error) from error
    except (safetensors.SafetensorError, *MALFORMED) as error:
        raise InputError(
            f"{path} is no torchspot checkpoint, or is damaged. `torchspot train` writes one."
        ) from error


def describe(path: Path | str) -> dict[str, Any]:
    """Return what a checkpoint says of its model, without building it."""
    with opened(path, "numpy") as (header, file):
        numbers = sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    if not isinstance(header.get("description"), dict):
        raise InputError(f"{path} is a damaged checkpoint. Train the model again.")
    return header["description"] | {"numbers": numbers, "format_version": header["format_version"]}


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number.")
    return number
