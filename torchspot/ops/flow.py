"""Dense optical flow between small images, by Lucas and Kanade's method on a pyramid."""

from functools import lru_cache

import torch
from kornia.geometry import create_meshgrid
from torch import Tensor
from torch.nn import functional as F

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
    change = _blurred((now - before).square())[:, None]
    return flow * (change / (change + FAINT**2))


def resized(images: Tensor, side: int) -> Tensor:
    """Resize small squares `(..., old, old)` smoothly. Two products beat `interpolate` on them."""
    matrix = _weights(images.shape[-1], side, 0.5 * max(1, images.shape[-1] / side), images.device)
    return matrix.T @ (images @ matrix)


def _step(now: Tensor, before: Tensor) -> Tensor:
    (down, right), change = torch.gradient((now + before) / 2, dim=(1, 2)), before - now
    products = right * right, right * down, down * down, right * change, down * change
    xx, xy, yy, xt, yt = _blurred(torch.stack(products))
    xx, yy = xx + FAINT**2, yy + FAINT**2
    flow = torch.stack([yy * xt - xy * yt, xx * yt - xy * xt], 1) / (xx * yy - xy * xy)[:, None]
    return flow.clamp(-1.5, 1.5)  # A gradient says nothing of what lies farther off.


def _blurred(images: Tensor) -> Tensor:
    matrix = _weights(images.shape[-1], images.shape[-1], NEIGHBOURHOOD, images.device)
    return matrix.T @ (images @ matrix)


@lru_cache
@torch.inference_mode(False)  # A later call may want a gradient.
def _weights(old: int, new: int, spread: float, device: torch.device) -> Tensor:
    """Return `(old, new)`: a Gaussian over the old pixels about the centre of each new one."""
    centres = (torch.arange(new, device=device) + 0.5) * (old / new) - 0.5
    distances = (torch.arange(old, device=device)[:, None] - centres) / spread
    # Without a cut, the tails would be denormal numbers, which are slow.
    return (-distances.square() / 2).masked_fill(distances.abs() > 4, -torch.inf).softmax(0)


@lru_cache
@torch.inference_mode(False)
def _grid(side: int, device: torch.device) -> Tensor:
    return create_meshgrid(side, side, device=device)
