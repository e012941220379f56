"""Finding the hand in colour frames with a look-up table."""

from collections.abc import Sequence
from functools import cache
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

SHARP = 1.9
"""Levels across a hand's outline. The shading and noise of an empty scene make no such step."""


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
            tables = _recalibrated(state.tables, images[:, np.flatnonzero(due)])
            bins += torch.from_numpy(due.cumsum() * LEVELS**3).to(bins.device)[:, None, None]
        coloured = tables.flatten(1).gather(1, bins.flatten(1)).view_as(bins)
        regions = binary_median(coloured).cpu()
        masks, weights = zip(*map(_follow, regions, [due] * streams, state.weights), strict=True)
        state = SegmenterState(times[-1], tables[:, -1].clone(), torch.stack(weights))
        return torch.stack(masks).to(frames.device), state


def _recalibrated(last: Tensor, images: Tensor) -> Tensor:
    """Follow each stream's last table by one for each of its `(streams, n, height, width, 3)`."""
    fresh, empty = (t.unflatten(0, images.shape[:2]) for t in _calibrate(images.flatten(0, 1)))
    tables = torch.cat([last[:, None], fresh], 1)
    # A dark sleeve or dim light can mislead one guess. Colours that still outline a hand then stay.
    for stream, place in empty.nonzero().tolist():
        colours = _levels(shrink(images[stream, place, None], 48)).double()
        hand = binary_median(tables[stream, place][_bins(colours)])
        if 0.01 < hand.float().mean() < 0.5 and _sharpness(colours, hand) >= 0.7 * SHARP:
            tables[stream, place + 1] = tables[stream, place]
    return tables


def _calibrate(images: Tensor) -> tuple[Tensor, Tensor]:
    """Guess a table `(images, LEVELS**3)` from each image, and whether it shows no hand."""
    # In float64, so that the number of images in the batch cannot tip a colour over the cut.
    colours = _levels(shrink(images, 48)).double()
    hand = _seed(colours)
    rest = ~hand
    for _ in range(3):
        axis, origin = _discriminant(colours, hand, rest)
        handness = (colours * axis).sum(-1) - origin
        # Cut where the picture is steepest, since light often spills around the hand.
        steepness = torch.stack(torch.gradient(handness, dim=(1, 2))).square().sum(0)
        outline = box_sum(handness > 0.5) % 9 > 0
        cut = _mean(handness[..., None], steepness * outline)[..., 0].clamp(min=0.4)
        hand = binary_median(handness > cut)
        # What surrounds the hand counts most, or a well-lit patch of wall would join it.
        near = box_sum(hand) > 0
        rest = ~near * (1 + 10 * (box_sum(box_sum(near)) > 0))
    palette = _palette(images.device)
    tables = axis.flatten(1) @ palette.T > (origin + cut).flatten(1)

    empty = _sharpness(colours, hand) < SHARP
    # Until the next calibration, any colour that is new to an empty scene is the hand's.
    scenes = _levels(images[empty]).double()
    usual = _gaussian(scenes, torch.ones_like(scenes[..., 0]))
    usual = _gaussian(scenes, _distance(scenes, *usual) < 4)  # Leave out a hand at the very edge.
    tables[empty] = _distance(palette[None, None], *usual)[:, 0] > 6
    return tables, empty


def _sharpness(colours: Tensor, hand: Tensor) -> Tensor:
    """Return the step in colour across each mask's outline."""
    around = box_sum(hand)
    step = _mean(colours, hand & (around < 9)) - _mean(colours, ~hand & (around > 0))
    return step.norm(dim=-1).flatten()


def _seed(colours: Tensor) -> Tensor:
    """Mark the pixels of `(images, height, width, 3)` that stand out most from the border."""
    ring = torch.ones(colours.shape[1:3], dtype=torch.bool, device=colours.device)
    ring[2:-2, 2:-2] = False
    border = colours[:, ring][:, None]
    _, spread = _gaussian(border, torch.ones_like(border[..., 0]))
    background = border.median(2, keepdim=True).values
    unusual = _distance(colours, background, spread)
    # Sleeves, hair and furniture stand out too, but are less often central and reddish.
    red, green, _ = (colours - background).unbind(-1)
    score = box_sum(unusual * (red - green).clamp(1, 3) * _centrality(ring.shape).to(red))
    return score > 0.5 * score.amax((1, 2), keepdim=True)


def _discriminant(colours: Tensor, hand: Tensor, rest: Tensor) -> tuple[Tensor, Tensor]:
    """Fisher's axis, and an origin on it, that put the rest's mean at 0 and the hand's at 1."""
    hand_mean, hand_spread = _gaussian(colours, hand)
    rest_mean, rest_spread = _gaussian(colours, rest)
    gap = hand_mean - rest_mean
    axis = gap @ (hand_spread + rest_spread + torch.eye(3).to(gap)).inverse()
    axis = axis / (gap * axis).sum(-1, keepdim=True).clamp(min=1e-9)
    return axis, (rest_mean * axis).sum(-1)


def _follow(regions: Tensor, due: np.ndarray, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Pick one region a frame: the one that covers most new ground, or else the last one picked."""
    masks, prior = [], _centrality(regions.shape[1:]) ** 2
    for start, end in pairwise(sorted({0, *np.flatnonzero(due) + 1, len(due)})):
        masks.append(largest_component(regions[start:end], weights, least_share=0.2))
        if due[end - 1]:
            covered, picked = box_sum(box_sum(torch.stack([regions[end - 1], masks[-1][-1]]))) > 0
            weights = prior * torch.where(picked, 1 / 32, torch.where(covered, -1 / 32, 1.0))
    return torch.cat(masks), weights


def _centrality(size: torch.Size) -> Tensor:
    y, x = (torch.linspace(-1, 1, side) for side in size)
    return torch.exp(-(y[:, None] ** 2 + x**2))


def _levels(images: Tensor) -> Tensor:
    return images.float().sqrt_().mul_(LEVELS / 16).floor_()


def _bins(levels: Tensor) -> Tensor:
    red, green, blue = levels.unbind(-1)
    return blue.add(green, alpha=LEVELS).add_(red, alpha=LEVELS**2).long()


@cache
def _palette(device: torch.device) -> Tensor:
    """The levels of every bin, `(LEVELS**3, 3)`."""
    return torch.cartesian_prod(*[torch.arange(LEVELS, device=device).double()] * 3)


def _histogram(bins: Tensor) -> Tensor:
    """Share of each colour, blurred so that an unseen colour goes with the nearest seen ones."""
    shares = (bins.bincount(minlength=LEVELS**3).double() / len(bins)).view(LEVELS, LEVELS, LEVELS)
    steps = torch.arange(LEVELS).to(shares)
    blur = torch.exp(-((steps[:, None] - steps) ** 2) / 2)
    return torch.einsum("rgb,ri,gj,bk->ijk", shares, blur, blur, blur).flatten()


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    """Weighted mean `(images, 1, 1, values)` of `(images, height, width, values)`."""
    shares = F.normalize(weights.flatten(1).to(values), p=1)
    return (shares[:, None] @ values.flatten(1, 2))[:, None]


def _gaussian(colours: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Weighted mean and covariance `(images, 1, 3, 3)`, widened by the rounding of colours."""
    mean = _mean(colours, weights)
    shares = F.normalize(weights.flatten(1).to(colours), p=1)
    offsets = (colours - mean).flatten(1, 2)
    covariance = (shares[:, None] * offsets.mT) @ offsets
    return mean, covariance[:, None] + torch.eye(3).to(colours) / 4


def _distance(colours: Tensor, mean: Tensor, covariance: Tensor) -> Tensor:
    """Mahalanobis distance of each pixel."""
    offsets = colours - mean
    return (offsets @ covariance.inverse() * offsets).sum(-1).sqrt()
