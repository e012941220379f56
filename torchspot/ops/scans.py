"""Running totals over a long axis. CUDA shares one among its threads only if it comes last."""

import torch
from torch import Tensor


def running_sum(values: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """Return what `cumsum` does."""
    return values.movedim(dim, -1).cumsum(-1, dtype=dtype).movedim(-1, dim)


def latest_true(marks: Tensor, dim: int) -> Tensor:
    """Return the index of the latest true entry up to each place along `dim`, or 0 for none.

    >>> latest_true(torch.tensor([False, True, False, True]), 0).tolist()
    [0, 1, 1, 3]
    """
    places = torch.arange(marks.shape[dim], device=marks.device)
    return (places * marks.movedim(dim, -1)).cummax(-1).values.movedim(-1, dim)
