"""The windows of the difference image that the fine scale of Perš et al. reads."""

import torch
from torch import Tensor

from torchspot.frontends.windows import crops
from torchspot.ops.windows import NOISE

CONTRAST = 32
"""A difference this far above the noise counts fully, so that the colour of clothes does not."""

BODY = 0.35
"""Another player's body reaches this share of their window's side from its centre."""

NEIGHBOURS = 2
"""So many of the nearest others are taken out of a window."""


def silhouettes(differences: Tensor, squares: Tensor, bodies: Tensor, side: int) -> Tensor:
    """Cut `(time, actors, side * side)`, from 0 to 255, from bytes `(time, height, width)`.

    `squares`, `(time, actors, 3)`, hold each window's centre and side, and `bodies` each player's
    pixel. A window is blank where another player is, whose body would outweigh any racket.
    """
    marks = differences.float().sub_(NOISE).clamp_(0, CONTRAST).mul_(255 / CONTRAST)
    windows = crops(marks[:, None], squares, side)[:, :, 0]

    # Each other player as seen in each window, in its sides: (time, actors, others, ...).
    centres, sides = squares[:, :, None].split([2, 1], -1)
    offsets, sizes = (bodies[:, None] - centres) / sides, sides.transpose(1, 2) / sides
    distances = offsets.norm(dim=-1).nan_to_num(torch.inf)
    distances.diagonal(0, 1, 2).fill_(-1)
    nearest = distances.argsort()[..., 1 : 1 + NEIGHBOURS, None]
    offsets, sizes = (each.take_along_dim(nearest, 2) for each in (offsets, sizes))

    axis = (torch.arange(side, device=windows.device) + 0.5) / side - 0.5
    x, y = ((axis - offsets[..., None]) / sizes[..., None]).square().unbind(-2)
    own = (axis.square() + axis.square()[:, None]).clamp_max(BODY**2)
    theirs = (x[..., None, :] + y[..., None] < own).any(2)
    return windows.masked_fill_(theirs, 0).flatten(2)
