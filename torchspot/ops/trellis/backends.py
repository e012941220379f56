"""Which implementation runs. A Triton kernel does only once it has agreed with the reference."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType

import torch

from torchspot.ops.devices import LOG, first_line, supported
from torchspot.ops.trellis.contract import BankTooLargeError
from torchspot.ops.trellis.variants import Variant

HOST = torch.device("cpu")

TOLERANCE = 1e-4
"""A GPU's exponentials and logarithms round differently."""

_given_up: set[torch.device] = set()


def solver(
    variant: Variant, backend: str, device: torch.device
) -> tuple[Callable[..., None], torch.device]:
    """Return the named implementation, or for "auto" the fastest, and where its tensors belong."""
    if backend == "auto":
        on_gpu = device != HOST and _triton_works(variant, supported(device))
        backend = "cuda" if on_gpu else "cpu"
    return _module(variant, backend).solve, HOST if backend == "cpu" else device


def agrees(variant: Variant, device: torch.device) -> bool:
    """Return whether the Triton kernel gives what the reference does on a tiny input."""
    given, expected = variant.sample(HOST)
    _module(variant, "reference").solve(given, expected)
    given, actual = variant.sample(device)
    _module(variant, "cuda").solve(given, actual)
    return all(
        torch.allclose(ours.cpu(), right, TOLERANCE, TOLERANCE)
        for ours, right in zip(actual, expected, strict=True)
        if right.is_floating_point() or not variant.summed  # Rounding may turn a sum's best path.
    )


@cache
def _triton_works(variant: Variant, device: torch.device) -> bool:
    """The trial builds the very kernel that the caller needs, so it adds no pause of its own."""
    if device in _given_up:
        return False
    try:
        _module(variant, "cuda")
        _tell("Checking the GPU's kernels. One that is new to this machine takes seconds to build.")
        if agrees(variant, device):
            return True
        fault = f"A Triton kernel disagrees with its reference on {device}."
    except BankTooLargeError:
        _tell("A bank or a target has too many states for the GPU's kernel. The CPU runs it.")
        return False
    except ImportError as error:
        fault = f"Triton cannot be imported: {first_line(error)}."
    except Exception as error:  # Triton passes on whatever its compilers and the driver raise.
        fault = (
            "Triton, which needs a C compiler and Python's headers, cannot build a kernel: "
            f"{first_line(error)}."
        )
    _given_up.add(device)
    _tell(f"{fault} The CPU runs the trellis, and the GPU all else.")
    return False


@cache
def _tell(message: str) -> None:
    """Say each thing once."""
    LOG.warning(message)


@cache
def _module(variant: Variant, backend: str) -> ModuleType:
    return import_module(f"{variant.package}.{backend}")
