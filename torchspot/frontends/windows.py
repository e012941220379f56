"""Windows of change and movement that follow people, wherever their places come from."""

from functools import lru_cache

import torch
from torch import Tensor

from torchspot.ops.flow import optical_flow

FULL = 127
"""A window's values reach this size, so that training can keep it as int8."""

BRISK = 0.8
"""The window sides a second at which a flow plane reaches three quarters of `FULL`."""

RINGS = 5

SPECK = 3000
"""Added to a mark's second moment, so that a few faint pixels have no shape."""


def crops(images: Tensor, places: Tensor, side: int) -> Tensor:
    """Average squares of float `(frames, planes, height, width)` down to `side` pixels.

    `places`, `(frames, actors, 3)`, hold each square's centre and side in pixels, whose centres are
    whole numbers. The result is `(frames, actors, planes, side, side)`. It is zero outside the
    image, and for a place that is NaN.

    >>> crops(torch.eye(4)[None, None], torch.tensor([[[1.5, 1.5, 4.0]]]), 2)[0, 0, 0].tolist()
    [[0.5, 0.0], [0.0, 0.5]]
    """
    from torchvision.ops import roi_align  # Slow to import, and tracks alone never need it.

    known = places.isfinite().all(-1, keepdim=True)
    centres, sides = places.to(images.dtype).where(known, -4.0).split([2, 1], -1)
    centres, reach = centres + 0.5, sides.abs() / 2
    numbers = torch.arange(len(images), device=images.device)[:, None, None].expand_as(sides)
    boxes = torch.cat([numbers, centres - reach, centres + reach], -1).flatten(0, 1)
    return roi_align(images, boxes, side, aligned=True).unflatten(0, places.shape[:2])


def windows(
    marks: Tensor, greys: Tensor, seconds: Tensor | float, places: Tensor, side: int
) -> Tensor:
    """Return `(frames, actors, marks + 2, side, side)`: the marks, then the flow right and down.

    `marks`, `(frames, marks, height, width)`, show change from 0 to 1. `greys`,
    `(frames, 2, height, width)` from 0 to 255, hold each frame and one that is `seconds` older.
    Both are cut at the present `places`, which are as in `crops`, so the flow includes travel.
    """
    cut = crops(torch.cat([marks, greys], 1), places, side)
    flow = optical_flow(*cut[:, :, -2:].flatten(0, 1).unbind(1)).unflatten(0, cut.shape[:2])
    pace = seconds if isinstance(seconds, float) else seconds.view(-1, 1, 1, 1, 1)
    planes = torch.cat([cut[:, :, :-2], (flow / (pace * side * BRISK)).tanh()], 2)
    return planes.mul_(FULL)


def rings(planes: Tensor) -> Tensor:
    """Average square `windows` in rings: the marks, then the flow outward, inward and around."""
    x, y, weights = _polar(planes.shape[-1], planes.device)
    marks, (right, down) = planes[..., :-2, :, :], planes[..., -2:, :, :].flatten(-2).split(1, -2)
    radius = x.hypot(y)
    cos, sin = x / radius, y / radius
    outward, around = (right * cos).addcmul_(down, sin), (right * sin).addcmul_(down, -cos)
    maps = marks.flatten(-2), outward.relu(), outward.neg().relu_(), around.abs_()
    return torch.cat([(own @ weights).flatten(-2) for own in maps], -1)


def elongations(planes: Tensor) -> Tensor:
    """Say of each mark in square `windows` whether it is round, at 0, or a line, towards 1."""
    x, y, _ = _polar(planes.shape[-1], planes.device)
    powers = torch.stack([x * x - y * y, 2 * x * y, x * x + y * y], 1)
    moments = planes[..., :-2, :, :].flatten(-2) @ powers
    return moments[..., :2].norm(dim=-1) / (moments[..., 2] + SPECK)


@lru_cache
@torch.inference_mode(False)  # A later call may want a gradient.
def _polar(side: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Return the pixels' x and y from the centre, and their `(pixels, RINGS)` weights."""
    offsets = torch.arange(side, device=device) - (side - 1) / 2
    x, y = offsets.repeat(side), offsets.repeat_interleave(side)
    places = x.hypot(y)[:, None] * (2 * (RINGS - 1) / side)
    weights = (1 - (places - torch.arange(RINGS, device=device)).abs()).relu()
    return x, y, weights / weights.sum(0)
