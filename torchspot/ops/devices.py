"""Choosing the device that computes, and getting values to it."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from torchspot.errors import InputError

LOG = logging.getLogger("torchspot")


def chosen_device(wanted: torch.device | str | None = None) -> torch.device:
    """Return the device that is wanted if it works, or by default a working GPU, else the CPU.

    Under `torchrun`, each process on a machine prefers the GPU of its `LOCAL_RANK`.

    >>> chosen_device("cpu")
    device(type='cpu')
    """
    if wanted is None and not torch.cuda.is_available():
        return torch.device("cpu")
    device = supported("cuda" if wanted is None else wanted)
    if device.type == "cpu":
        return torch.device("cpu")
    first, count = int(os.environ.get("LOCAL_RANK", 0)), max(1, torch.cuda.device_count())
    in_turn = [torch.device("cuda", (first + number) % count) for number in range(count)]
    for gpu in in_turn if device.index is None else [device]:
        try:
            # Torch lists a GPU for which it has no code, such as an old one, until it must compute.
            torch.ones(1, device=gpu).item()
            return gpu
        except (RuntimeError, AssertionError) as error:
            fault = f"This torch cannot compute on {gpu}: {first_line(error)}."
    if wanted is not None:
        raise InputError(f"{fault} Use --device cpu.")
    LOG.warning("%s The CPU computes instead.", fault)
    return torch.device("cpu")


def supported(name: torch.device | str) -> torch.device:
    """Refuse a device that is neither the CPU nor CUDA."""
    if str(name).partition(":")[0] in ("cpu", "cuda"):
        with suppress(RuntimeError):
            return torch.device(name)
    raise InputError(f"torchspot does not run on '{name}'. A --device is cpu, cuda or cuda:N.")


def first_line(error: Exception) -> str:
    """Return the cause that a driver or a compiler gives, without its pages of advice."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


def eager_on_cpu(values: Tensor) -> bool:
    """Return whether the values are at hand: a GPU must be waited for, and a graph has none."""
    return values.is_cpu and not torch.compiler.is_compiling()


def upload(
    values: Tensor | np.ndarray | Sequence[float],
    device: torch.device,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Copy values to `device` without waiting for the work that is queued there."""
    home = values.device if isinstance(values, Tensor) else "cpu"
    tensor = torch.as_tensor(values, dtype=dtype, device=home)
    if device.type == "cuda" and eager_on_cpu(tensor):
        # A copy from ordinary memory may wait, even if it is asked not to block.
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
