"""Where the subject is and how large, from the pixels that move and those near them that differ."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

SPECK = 0.002
"""A share of the picture. So little change makes time pass at half speed, and none stops it."""

MOVEMENT_S, CENTRE_S, SIZE_S = 0.4, 0.3, 1.5
"""The seconds over which each is averaged."""

NEAR = 0.25
"""What differs from the scene is the subject's if it is this near to the rim of the movement."""

RADII, LEAST_SIDE = 3.8, 0.2
"""A window's side is so many radii of gyration, and never much less than this."""

FIRST_RADIUS, FIRST_WEIGHT = 0.14, 1e-6
"""Until something moves, the subject is taken to be in the middle and of this size."""


class Finder(NamedTuple):
    """Fading sums over the pixels of 1, x, y and x² + y², each `(streams, 4)`.

    Lengths are shares of the picture's longer side, from its centre.
    """

    movement: Tensor
    body: Tensor
    radius: Tensor  # (streams, 2): of the weight, and of the weighted radius

    @classmethod
    def start(cls, like: Tensor) -> "Finder":
        """Return the state of as many streams as `like` has, in which nothing has moved."""
        return cls(*like.new_zeros(len(like), 10).split([4, 4, 2], 1))

    def after(
        self, differs: Tensor, moves: Tensor, seconds: Tensor, usual_side: float | None
    ) -> tuple[Tensor, "Finder"]:
        """Return the windows' centres and sides, `(streams, time, 3)`, for a second at most.

        The marks are `(streams, time, height, width)`, and each frame lasts its `seconds`.
        """
        x, y, powers = _pixels(*moves.shape[2:], moves.device)
        moving = moves.flatten(2) @ powers
        movement = _faded(self.movement, moving, moving, seconds, MOVEMENT_S)
        centre, radius = _circle(movement)
        distances = (x - centre[..., :1, None]).square() + (y - centre[..., 1:, None]).square()
        near = (2 - distances / (NEAR + 2 * radius[..., None]).square() * 1.5).clamp_(0, 1)
        now = moving + near.mul_(differs).flatten(2) @ powers
        body = _faded(self.body, now, now, seconds, CENTRE_S)
        # The size is that of single frames, since a blur along the path would add to it.
        weighted = now[..., :1] * torch.cat([torch.ones_like(radius), _circle(now)[1]], 2)
        sums = _faded(self.radius, weighted, now, seconds, SIZE_S)
        radius = (sums[..., 1:] + FIRST_WEIGHT * FIRST_RADIUS) / (sums[..., :1] + FIRST_WEIGHT)
        side = ((RADII * radius).square() + LEAST_SIDE**2).sqrt()
        # What moves is not always the whole body, so its size is only half believed.
        side = (side * usual_side).sqrt() if usual_side else side
        places = torch.cat([_circle(body)[0], side], 2)
        return places, Finder(movement[:, -1], body[:, -1], sums[:, -1])


def inside(places: Tensor, images: Tensor) -> Tensor:
    """Mark the pixels `(..., height, width)` of such `images` that lie in windows `(..., 3)`."""
    x, y, _ = _pixels(*images.shape[-2:], images.device)
    right, down, side = places[..., None, None].unbind(-3)
    return ((x - right).abs() < side / 2) & ((y - down).abs() < side / 2)


def in_pixels(places: Tensor, images: Tensor) -> Tensor:
    """Return places `(..., 3)` in the pixels of such `images`."""
    height, width = images.shape[-2:]
    x, y, side = (places * max(height, width)).unbind(-1)
    return torch.stack([x + (width - 1) / 2, y + (height - 1) / 2, side], -1)


def _faded(start: Tensor, values: Tensor, sums: Tensor, seconds: Tensor, memory_s: float) -> Tensor:
    """Sum `(streams, time, n)` as it fades. Where `sums` show nothing, the subject stays put."""
    mass = sums[..., :1]
    growth = (seconds[:, None] / memory_s * mass / (mass + SPECK)).cumsum(1).exp()
    return (start[:, None] + (values * seconds[:, None] * growth).cumsum(1)) / growth


def _circle(sums: Tensor) -> tuple[Tensor, Tensor]:
    """Return the centre and the radius of gyration."""
    means = sums[..., 1:] / (sums[..., :1] + FIRST_WEIGHT)
    centre = means[..., :2]
    return centre, (means[..., 2:] - centre.square().sum(-1, keepdim=True)).clamp_min(1e-4).sqrt()


@lru_cache
@torch.inference_mode(False)  # A later call may want a gradient.
def _pixels(height: int, width: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Return the columns' x, the rows' y, and each pixel's four terms of the sums."""
    side = max(height, width)
    y, x = ((torch.arange(n, device=device) - (n - 1) / 2) / side for n in (height, width))
    y = y[:, None]
    terms = torch.broadcast_tensors(torch.ones_like(x), x, y, x * x + y * y)
    return x, y, torch.stack(terms, -1).flatten(0, 1) / side**2
