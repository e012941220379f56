"""Measuring a silhouette, for the mask and hand front ends alike.

A measurement is the area, then the centroid and a description of the shape, both times the area.
That weighting keeps them intact when a measurement is interpolated with an empty mask's zeros.
Lengths are shares of the frame's longer side.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from torchspot.errors import InputError
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.video import warp
from torchspot.ops import moments
from torchspot.ops.random import uniform
from torchspot.recording import Times

CELLS = 12
"""Cells along each side of the grid that is centred on the silhouette."""

REACH = 2.0
"""Half the grid's side, in radii of gyration."""

JITTER = 0.01
"""About how much the pose of a still silhouette changes from frame to frame."""

LEAST_PIXELS = 10

TURN, ASPECT, TRAVEL = 0.35, 0.2, 0.5
"""How far another take differs: in radians, and in shares of its width and of its travel."""

BEND, KNOTS = 0.2, 4
"""Another hand has its parts this share of `REACH` away, drawn at so many places a side."""


class ShapeFrontEnd(FrontEnd):
    """Describes one silhouette a frame. `hu_order` 2 or 3 selects the features of `hu_features`."""

    settings: ClassVar[Mapping[str, str]] = {"hu_order": "hu_order"}

    unseen: str
    """What to say of a stream without any silhouette."""

    def __init__(self, hu_order: int | None = None) -> None:
        super().__init__()
        if hu_order not in (None, 0, 2, 3):
            raise InputError(f"hu_order is {hu_order!r}. Use 2 or 3, or leave it out.")
        self.hu_order = hu_order or None

    def forward(self, frames: Tensor, times: Times, state: Any = None) -> tuple[Tensor, Any]:
        looking, seen = state or (None, False)
        masks, looking = self.sight(frames, times, looking)
        assert masks is not None
        values = self.measure(masks)
        return values, (looking, self.visible(values).any() | seen)

    def doubts(self, state: Any, channels: Sequence[str] | None) -> list[str]:
        _, seen = state
        return [] if seen else [self.unseen]

    def measure(self, masks: Tensor) -> Tensor:
        """Measure bool `(..., height, width)`. A speck or a nearly full mask counts as empty."""
        height, width = masks.shape[-2:]
        images, side = masks.float(), max(height, width)
        centre = moments.centroid(images)
        central = moments.raw_moments(images, centre)
        pixels = central[..., 0, :1]
        if self.hu_order:
            shape = moments.hu_moments(moments.normalised_moments(central), self.hu_order)
        else:
            radius = ((central[..., 2, :1] + central[..., 0, 2:3] + 1) / (pixels + 1)).sqrt()
            shape = _centred_grid(images, centre, radius).flatten(-2)
        seen = (pixels >= LEAST_PIXELS) & (pixels < 0.9 * height * width)
        return _join(seen * pixels / side**2, centre.float() / side, shape)

    def features(self, measurements: Tensor, previous: Tensor) -> Tensor:
        area, centre, shape = _split(measurements)
        last_area, last_centre, last_shape = _split(previous)
        growth, travel = area - last_area, centre - last_centre
        both = (area > 0) & (last_area > 0)
        if self.hu_order:
            return torch.cat([growth * both, travel * both, shape, (shape - last_shape) * both], -1)
        size = (area + last_area).clamp(min=1e-9)
        movement = torch.cat([growth / size, travel / size.sqrt()], -1) / 2
        grid, last_grid = (each.unflatten(-1, (CELLS, CELLS)) for each in (shape, last_shape))
        pose = _pose(grid)
        # Speeds serve movements that may go either way, such as walking.
        rates = [movement, movement.abs(), pose - _pose(last_grid), _turn(grid, last_grid)]
        unrest = (shape - last_shape).abs().mean(-1, keepdim=True).sqrt()
        # asinh is linear for small changes and tames jerks and glitches of the segmentation.
        return torch.cat([pose, (torch.cat(rates, -1) / JITTER).asinh() * both, unrest * both], -1)

    def visible(self, measurements: Tensor) -> Tensor:
        return measurements[..., 0] > 0

    def augment(self, measurements: Tensor, generator: torch.Generator) -> Tensor:
        """Turn, stretch and bend each clip, and vary its travel, as another person would."""
        area, centre, shape = _split(measurements)
        clips = len(measurements)
        angle, aspect, travel = uniform((3, clips), generator, measurements)
        angle, aspect, travel = TURN * angle, 1 + ASPECT * aspect, 1 + TRAVEL * travel
        cos, sin = angle.cos(), angle.sin()
        change = torch.stack([cos * aspect, -sin * aspect, sin / aspect, cos / aspect], 1)
        change = change.view(clips, 2, 2)
        centre = travel[:, None, None] * centre @ change.mT
        if not self.hu_order:
            # Written out, since `inverse` waits for a GPU to say that there is one.
            back = torch.stack([cos / aspect, sin * aspect, -sin / aspect, cos * aspect], 1)
            affine = F.pad(back.view(clips, 2, 2), (0, 1))
            bends = BEND * uniform((clips, 2, KNOTS, KNOTS), generator, shape)
            grids = warp(shape.unflatten(-1, (CELLS, CELLS)), affine, bends)
            shape = grids.flatten(-2) * (1 + 0.1 * uniform((clips, 1, CELLS**2), generator, shape))
        return _join(area, centre, shape)

    def config(self) -> dict[str, Any]:
        return {"hu_order": self.hu_order}


def hu_features(masks: Tensor, order: int = 2) -> Tensor:
    """Return Morguet and Lang's equation 1 for bool `(..., time, height, width)`.

    A vector is the change of area, x and y, then Hu's moments, then their changes: 7 values for
    `order` 2 and 17 for 3. Changes are zero at the first frame and next to an empty mask.

    >>> hu_features(torch.zeros(4, 48, 64, dtype=torch.bool), order=3).shape
    torch.Size([4, 17])
    """
    front_end = ShapeFrontEnd(order)
    values = front_end.measure(masks)
    return front_end.features(values, F.pad(values, (0, 0, 1, -1)))


def _join(area: Tensor, centre: Tensor, shape: Tensor) -> Tensor:
    return torch.cat([area, area * centre, area * shape], -1)


def _split(measurements: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    area = measurements[..., :1]
    values = measurements / area.clamp(min=1e-12)
    return area, values[..., 1:3], values[..., 3:]


def _centred_grid(images: Tensor, centre: Tensor, radius: Tensor) -> Tensor:
    """How full each cell is. A pixel is shared between the nearest cells, so it varies smoothly."""
    cell = (2 * REACH / CELLS * radius)[..., None]
    cells = torch.arange(CELLS, device=images.device)[:, None] - (CELLS - 1) / 2
    x, y = (
        (offsets[..., None, :] / cell - cells).abs_().neg_().add_(1).relu_()
        for offsets in moments.pixel_offsets(images, centre)
    )
    return y @ images @ x.mT / cell**2


def _pose(grid: Tensor) -> Tensor:
    """Moments of orders 2 and 3, and the width at six heights, scaled to vary about alike."""
    normalised = moments.normalised_moments(moments.central_moments(grid))
    widths = grid.unflatten(-2, (-1, 2)).mean((-2, -1))
    return torch.cat([3 * moments.shape_moments(normalised), widths], -1)


def _turn(grid: Tensor, last_grid: Tensor) -> Tensor:
    """The clockwise angle that best explains the change, to first order."""
    cells = torch.arange(CELLS, device=grid.device) - (CELLS - 1) / 2
    down, right = torch.gradient((grid + last_grid) / 2, dim=(-2, -1))
    effect = (cells[:, None] * right - cells * down).flatten(-2)
    change = (grid - last_grid).flatten(-2)
    return (effect * change).sum(-1, keepdim=True) / (effect.square().sum(-1, keepdim=True) + 1)
