"""Statistics that stay usable on degenerate data."""

import torch
from torch import Tensor


def usable_variance(frames: Tensor) -> Tensor:
    """Return each column's variance, and a harmless positive one where a column is constant."""
    variance, mean = torch.var_mean(frames, 0, correction=0)
    rounding = (8 * torch.finfo(frames.dtype).eps * mean).square().clamp_min(1e-30)
    return torch.where(variance > rounding, variance, mean.square().clamp_min(1))
