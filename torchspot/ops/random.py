"""Seeded random numbers that are the same on every device."""

import torch
from torch import Tensor


def normal(shape: tuple[int, ...], std: float, generator: torch.Generator, like: Tensor) -> Tensor:
    """Draw zero-mean noise, with the type and the device of `like`."""
    return torch.randn(shape, generator=generator, device=generator.device).to(like) * std


def dropout_mask(
    shape: tuple[int, ...], share: float, generator: torch.Generator, like: Tensor
) -> Tensor:
    """Draw factors that zero a share of the entries and keep the mean."""
    kept = torch.rand(shape, generator=generator, device=generator.device) >= share
    return kept.to(like) / (1 - share)


def uniform(shape: tuple[int, ...], generator: torch.Generator, like: Tensor) -> Tensor:
    """Draw from -1 up to 1."""
    return (2 * torch.rand(shape, generator=generator, device=generator.device) - 1).to(like)
