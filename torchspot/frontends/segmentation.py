"""Finding the hand in colour frames with a look-up table."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from torchspot.errors import InputError
from torchspot.frontends.video import check_same_size, checked_images, on_schedule
from torchspot.ops.images import binary_median, box_sum, largest_component, shrink
from torchspot.recording import Times

LEVELS = 32
"""Steps a channel. They are even in the square root, so that dim scenes keep their detail."""

PERIOD = 0.5
"""Seconds between calibrations."""


class SegmenterState(NamedTuple):
    """The last frame's time, and each stream's colour table and pixel weights."""

    time: float
    tables: Tensor
    weights: Tensor


class HandSegmenter(nn.Module):
    """Turns RGB frames into masks of one hand.

    It calibrates itself twice a second in each stream, unless `from_box` or `from_masks` made it.
    Of several regions with the hand's colour it follows the one that moved last, not a still face.

    >>> frames = torch.full((1, 2, 48, 64, 3), 60, dtype=torch.uint8)
    >>> frames[:, :, 10:30, 20:30] = torch.tensor([220, 160, 130])
    >>> masks, state = HandSegmenter()(frames, np.array([0.0, 0.04]))
    >>> masks.sum((2, 3)).tolist()  # The median rounds four corners off.
    [[196, 196]]
    """

    table: Tensor | None

    def __init__(self, *, self_calibrating: bool = True) -> None:
        super().__init__()
        table = None if self_calibrating else torch.zeros(LEVELS**3, dtype=torch.bool)
        self.register_buffer("table", table)

    @classmethod
    def from_masks(cls, frames: Tensor, masks: Tensor) -> Self:
        """Learn fixed colours from uint8 `(time, height, width, 3)` and `(time, height, width)`."""
        bins = _bins(_levels(checked_images(frames[None], "hand")[0]))
        masks = masks.to(bins.device, torch.bool)
        if masks.shape != bins.shape or masks.all() or not masks.any():
            raise InputError(
                f"Frames of {tuple(frames.shape)} need masks of {tuple(bins.shape)} that show both "
                "hand and background. Mark the hand's pixels, and only those, as true."
            )
        segmenter = cls(self_calibrating=False)
        segmenter.table = _histogram(bins[masks]) > _histogram(bins[~masks])
        return segmenter

    @classmethod
    def from_box(cls, frame: Tensor, box: Sequence[int]) -> Self:
        """Learn fixed colours from `(height, width, 3)` and the hand's `x, y, width, height`."""
        bins = _bins(_levels(checked_images(frame[None, None], "hand")[0, 0]))
        inside = torch.zeros_like(bins, dtype=torch.bool)
        if len(box) == 4:
            x, y, width, height = (round(value) for value in box)
            if 0 <= x < x + width <= bins.shape[1] and 0 <= y < y + height <= bins.shape[0]:
                inside[y : y + height, x : x + width] = True
        if inside.all() or not inside.any():
            raise InputError(
                f"The box {list(box)} is not a part of the {bins.shape[1]}x{bins.shape[0]} frame. "
                "Give the hand's x, y, width and height in pixels."
            )
        # A box holds background too, so keep the colours that are much rarer outside it.
        table = _histogram(bins[inside]) > 3 * _histogram(bins[~inside])
        if table[bins[inside]].float().mean() < 0.1:
            raise InputError(
                f"The box {list(box)} has the same colours as the rest of the frame. "
                "Draw it closely around the hand."
            )
        return cls.from_masks(frame[None], table[bins][None])

    def forward(
        self, frames: Tensor, times: Times, state: SegmenterState | None = None
    ) -> tuple[Tensor, SegmenterState]:
        """Segment uint8 `(streams, time, height, width, 3)` into bool masks of the same size."""
        images = checked_images(frames, "hand")
        streams, _, height, width, _ = images.shape
        if state is None:
            tables = images.new_zeros(streams, LEVELS**3, dtype=torch.bool)
            state = SegmenterState(-np.inf, tables, torch.ones(streams, height, width))
        check_same_size(images[..., 0], state.weights.shape[1:])
        due = on_schedule(times, PERIOD, state.time)
        bins, tables = _bins(_levels(images)), state.tables[:, None]
        if self.table is not None:
            tables = self.table.expand_as(tables)
        elif due.any():
            fresh = self_calibrate(images[:, np.flatnonzero(due)].flatten(0, 1))
            tables = torch.cat([tables, fresh.unflatten(0, (streams, -1))], 1)
            bins += torch.from_numpy(due.cumsum() * LEVELS**3).to(bins.device)[:, None, None]
        coloured = tables.flatten(1).gather(1, bins.flatten(1)).view_as(bins)
        regions = binary_median(coloured).cpu()
        masks, weights = zip(*map(_follow, regions, [due] * streams, state.weights), strict=True)
        state = SegmenterState(times[-1], tables[:, -1].clone(), torch.stack(weights))
        return torch.stack(masks).to(frames.device), state


def self_calibrate(images: Tensor) -> Tensor:
    """Guess a colour table `(images, LEVELS**3)` from each uint8 `(images, height, width, 3)`."""
    levels = _levels(shrink(images, 48)).double()
    colours, shape = levels.flatten(1, 2), levels.shape[:3]
    y, x = (torch.linspace(-1, 1, side, device=images.device) for side in shape[1:])
    border = colours[:, (torch.maximum(y[:, None].abs(), x.abs()) > 0.9).flatten()]
    _, spread = _gaussian(border, torch.ones_like(border[..., 0]))
    unusual = _distance(colours, border.median(1, keepdim=True).values, spread).view(shape)
    # Sleeves, hair and furniture stand out too, but are less often central and reddish.
    reddish = (levels[..., 0] - levels[..., 1]).clamp(0, 2)
    score = box_sum(unusual * (1 + reddish) * torch.exp(-(y[:, None] ** 2 + x**2)))
    hand = score > 0.5 * score.amax((1, 2), keepdim=True)
    rest = (~hand).double()
    for _ in range(3):
        hand_mean, hand_spread = _gaussian(colours, hand.flatten(1))
        rest_mean, rest_spread = _gaussian(colours, rest.flatten(1))
        direction = torch.linalg.solve(hand_spread + rest_spread, (hand_mean - rest_mean).mT)
        direction = direction / ((hand_mean - rest_mean) @ direction).clamp(min=1e-9)
        hand = binary_median(((colours - rest_mean) @ direction).view(shape) > 0.5)
        # What surrounds the hand counts most, or a well-lit patch of wall would join it.
        near = box_sum(hand) > 0
        rest = ~near * (1 + 10 * (box_sum(box_sum(near)) > 0))

    # A hand has an outline. Shading and noise, which an empty scene splits into, have none.
    neighbours = box_sum(hand)
    inner, outer = hand & (neighbours < 9), ~hand & (neighbours > 0)
    step = _gaussian(colours, inner.flatten(1))[0] - _gaussian(colours, outer.flatten(1))[0]
    found = hand.any((1, 2))[:, None] & ((step @ direction)[:, 0] > 0.3) & (step.norm(dim=2) > 1.5)
    palette = torch.cartesian_prod(*[torch.arange(LEVELS).to(colours)] * 3)
    tables = direction[..., 0] @ palette.T > 0.5 + (rest_mean @ direction)[:, 0]
    # Until the next calibration, any colour that is new to an empty scene is the hand's.
    empty = ~found[:, 0]
    scene = _gaussian(colours[empty], torch.ones_like(colours[empty, :, 0]))
    tables[empty] = _distance(palette, *scene) > 6
    return tables


def _follow(regions: Tensor, due: np.ndarray, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Pick one region a frame: the one that covers most new ground, or else the last one picked."""
    masks = []
    for start, end in pairwise(sorted({0, *np.flatnonzero(due) + 1, len(due)})):
        masks.append(largest_component(regions[start:end], weights, least_share=0.2))
        if due[end - 1]:
            covered, picked = box_sum(box_sum(torch.stack([regions[end - 1], masks[-1][-1]]))) > 0
            weights = torch.where(picked, 1 / 64, torch.where(covered, -1 / 64, 1.0))
    return torch.cat(masks), weights


def _levels(images: Tensor) -> Tensor:
    return images.float().sqrt_().mul_(LEVELS / 16).floor_()


def _bins(levels: Tensor) -> Tensor:
    red, green, blue = levels.unbind(-1)
    return blue.add(green, alpha=LEVELS).add_(red, alpha=LEVELS**2).long()


def _histogram(bins: Tensor) -> Tensor:
    """Share of each colour, blurred so that an unseen colour goes with the nearest seen ones."""
    shares = (bins.bincount(minlength=LEVELS**3).double() / len(bins)).view(LEVELS, LEVELS, LEVELS)
    steps = torch.arange(LEVELS).to(shares)
    blur = torch.exp(-((steps[:, None] - steps) ** 2) / 2)
    return torch.einsum("rgb,ri,gj,bk->ijk", shares, blur, blur, blur).flatten()


def _gaussian(colours: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """Mean `(images, 1, 3)` and covariance of chosen colours, widened by their rounding."""
    weights = F.normalize(chosen.to(colours), p=1)[:, None]
    mean = weights @ colours
    return mean, (weights * colours.mT) @ colours - mean.mT @ mean + torch.eye(3).to(colours) / 4


def _distance(colours: Tensor, mean: Tensor, covariance: Tensor) -> Tensor:
    offsets = colours - mean
    return (offsets @ covariance.inverse() * offsets).sum(-1).sqrt()
