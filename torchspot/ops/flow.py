"""Dense optical flow between small images, by Lucas and Kanade's method on a pyramid."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from torchspot.ops.images import blurred, resized

COARSEST = 8
"""The least side of a level of the pyramid."""

NEIGHBOURHOOD = 1.2
"""The spread in pixels of the patch that is taken to move as one."""

FAINT = 3.0
"""Grey levels a pixel. Flow fades where the picture is flatter, since noise would decide it."""


def optical_flow(now: Tensor, before: Tensor) -> Tensor:
    """Return how far right and down each pixel has moved, `(images, 2, side, side)`.

    The images are `(images, side, side)`, from 0 to 255. It follows up to a sixth of their side.
    """
    pyramid = [torch.stack([now, before], 1)]
    while (side := pyramid[-1].shape[-1] // 2) >= COARSEST:
        pyramid.append(resized(pyramid[-1], side))
    flow = _step(*pyramid.pop().unbind(1))
    for pair in reversed(pyramid):
        side = pair.shape[-1]
        flow = resized(flow, side) * (side / flow.shape[-1])
        origins = _grid(side, flow.device) - flow.permute(0, 2, 3, 1) * (2 / (side - 1))
        moved = F.grid_sample(pair[:, 1:], origins, padding_mode="border", align_corners=True)
        flow = flow + _step(pair[:, 0], moved[:, 0])
    # The coarse levels spread a movement over its still surroundings.
    change = blurred((now - before).square(), NEIGHBOURHOOD)[:, None]
    return flow * (change / (change + FAINT**2))


def _step(now: Tensor, before: Tensor) -> Tensor:
    (down, right), change = torch.gradient((now + before) / 2, dim=(1, 2)), before - now
    products = right * right, right * down, down * down, right * change, down * change
    xx, xy, yy, xt, yt = blurred(torch.stack(products), NEIGHBOURHOOD)
    xx, yy = xx + FAINT**2, yy + FAINT**2
    flow = torch.stack([yy * xt - xy * yt, xx * yt - xy * xt], 1) / (xx * yy - xy * xy)[:, None]
    return flow.clamp(-1.5, 1.5)  # A gradient says nothing of what lies farther off.


@lru_cache
@torch.inference_mode(False)  # A later call may want a gradient.
def _grid(side: int, device: torch.device) -> Tensor:
    axis = (torch.arange(side, device=device) / (side - 1) - 0.5) * 2
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)
