"""Statistics that stay usable on degenerate data."""

import torch
from torch import Tensor

ROUNDING_STEPS, LEAST_VARIANCE = 8, 1e-30
"""A column is constant if it varies by so many roundings of its mean, or next to nothing."""


def usable_variance(frames: Tensor) -> Tensor:
    """Return each column's variance, and a harmless positive one where a column is constant."""
    # `var_mean` is ten times as slow. From the first row, a constant column stays exactly so.
    offsets = frames - frames[:1]
    shift = offsets.mean(0)
    variance, mean = offsets.sub_(shift).square_().mean(0), frames[:1].sum(0) + shift
    rounding = (ROUNDING_STEPS * torch.finfo(frames.dtype).eps * mean).square()
    return torch.where(
        variance > rounding.clamp_min(LEAST_VARIANCE), variance, mean.square().clamp_min(1)
    )
