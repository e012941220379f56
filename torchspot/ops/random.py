"""Seeded random numbers that are the same on every device."""

import torch
from torch import Tensor

from torchspot.ops.devices import upload


def normal(shape: tuple[int, ...], std: float, generator: torch.Generator, like: Tensor) -> Tensor:
    """Draw zero-mean noise, with the type and the device of `like`."""
    draws = torch.randn(shape, generator=generator, device=generator.device)
    return _beside(draws, like) * std


def dropout_mask(
    shape: tuple[int, ...], share: float, generator: torch.Generator, like: Tensor
) -> Tensor:
    """Draw factors that zero a share of the entries and keep the mean."""
    kept = torch.rand(shape, generator=generator, device=generator.device) >= share
    return _beside(kept, like) / (1 - share)


def uniform(shape: tuple[int, ...], generator: torch.Generator, like: Tensor) -> Tensor:
    """Draw from -1 up to 1."""
    return _beside(2 * torch.rand(shape, generator=generator, device=generator.device) - 1, like)


def _beside(draws: Tensor, like: Tensor) -> Tensor:
    return upload(draws, like.device, like.dtype)
