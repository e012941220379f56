"""Telling how the camera has moved, by aligning small grey pictures."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from torchspot.frontends.reader import Measured, Reader
from torchspot.frontends.scene import PERIOD
from torchspot.frontends.video import checked_images, float_planes, on_schedule, warp
from torchspot.ops.images import blurred, resized
from torchspot.recording import Times

LEVELS = (12, 2), (24, 2), (48, 3)
"""The longer side of each level of the pyramid, and its steps of Gauss and Newton."""

CELLS = 4
"""Pictures are compared in a grid of this side. The twelve outer cells speak for the camera."""

LEAST_VOTES, NEARLY_ALL = 5, 9
"""Fewer of the outer cells could all show the subject."""

NOISE = 0.02
"""A difference of this share of the mean brightness means nothing."""

DARK = 40
"""Added to the mean brightness, so that the noise of a dark picture is not magnified."""

CLEAR = 0.02
"""The least unlikeness of two cells that counts."""

OUTLIER = 0.1
"""A pixel that differs by this share counts half, since it may show the subject."""

FARTHEST = 0.3
"""In half sides. A view that has moved farther has too little in common with the first."""

SHAKEN, SHIFTED, OTHER = 0.03, 0.06, 0.5
"""The unlikeness of a cell that has moved a little, or clearly, or that shows something else."""

THUMBNAIL, SAME_VIEW = (12, 16), 0.25
"""Views are remembered at this size, and are the same if they are less unlike."""

RESTLESS, CALMING_S = 1.9, 10.0
"""A camera is restless while its moves, which fade over so many seconds, sum to more than this."""

GLIMPSED = 0.45
"""What a move counts for where nothing is aligned, since a very near hand can look like one."""


class Level(NamedTuple):
    """A grey picture `(streams, rows, columns)`, and its change with the four values of a move."""

    grey: Tensor
    slopes: Tensor  # (streams, 4, pixels)


class View:
    """A picture to which frames are aligned.

    A move is `(..., 4)`: the growth and the turn, then the shift right and down in half widths.
    """

    def __init__(self, images: Tensor) -> None:
        """Take float `(streams, channels, height, width)`."""
        self._grey = _grey(images)

    @cached_property
    def levels(self) -> list[Level]:
        levels = []
        for grey in _pyramid(self._grey):
            rows, columns = grey.shape[1:]
            down, right = (slope * (columns / 2) for slope in torch.gradient(grey, dim=(1, 2)))
            y, x = (
                (torch.arange(n, device=grey.device) * 2 + 1 - n) / columns for n in (rows, columns)
            )
            y = y[:, None]
            slopes = right * x + down * y, down * x - right * y, right, down
            levels.append(Level(grey, torch.stack(slopes, 1).flatten(2)))
        return levels

    def moves(self, images: Tensor, guess: Tensor) -> tuple[Tensor, Tensor]:
        """Return the moves of frames `(streams, time, ...)`, and whether each shows another view.

        The search starts from `guess`, `(streams, 4)`. A move is zero unless it is all around.
        """
        shape, view = images.shape[:2], self._grey[:, None]
        greys = _grey(images.flatten(0, 1)).unflatten(0, shape)
        still, moves = _unlikeness(greys, view), guess[:, None].expand(*shape, 4)
        # Where asking costs nothing, a camera that stands still needs no search.
        if still.is_cpu and (still > CLEAR).sum(-1).max() < LEAST_VOTES:
            return torch.zeros_like(moves), still.new_zeros(shape, dtype=torch.bool)
        for level, own, (_, steps) in zip(self.levels, _pyramid(greys), LEVELS, strict=True):
            for _ in range(steps):
                moves = moves + _step(level, _undone(own, level.grey, moves))
        undone = _undone(greys, view[:, 0], moves)
        moved = _unlikeness(undone, view)
        better, worse = (moved < 0.6 * (still - CLEAR)).sum(-1), (moved > still + CLEAR).sum(-1)
        is_moved = (better >= LEAST_VOTES) & (better > worse)
        moves = moves * is_moved[..., None]
        is_other = _differs(undone.where(is_moved[..., None, None], greys), view, OTHER)
        return moves, is_other | (moves.abs().amax(-1) > FARTHEST)


class Unrest(NamedTuple):
    """For each stream, the fading count of the camera's moves, and the seconds that it was high."""

    level: Tensor
    seconds: Tensor

    @classmethod
    def start(cls, like: Tensor) -> "Unrest":
        return cls(*like.new_zeros(2, len(like)))

    def after(self, moved: Tensor) -> "Unrest":
        """Take whether the camera moved in the last `PERIOD`, from 0 to 1."""
        level = self.level * math.exp(-PERIOD / CALMING_S) + moved
        return Unrest(level, self.seconds + PERIOD * (level > RESTLESS))

    def doubts(self, remedy: str) -> list[str]:
        if (seconds := math.ceil(self.seconds.max())) == 0:
            return []
        return [
            f"The camera kept moving, or the picture kept cutting, for about {seconds} s. "
            f"The model cannot follow that, so events there are unreliable. {remedy}."
        ]


class WatchingReader(Reader):
    """For a front end that needs a fixed camera. It looks every `PERIOD` whether it has one."""

    _looked: tuple[Tensor, Unrest] | None = None
    _latest_s = -np.inf

    def push(
        self, frames: Tensor, times: Times, first_frame: int, tracks: Tensor | None = None
    ) -> Iterable[Measured]:
        measured = super().push(frames, times, first_frame, tracks)
        due = np.flatnonzero(on_schedule(times, PERIOD, self._latest_s)).tolist()
        if due:
            looks = torch.stack([frames[:, n].flatten(0, int(bool(self.actors))) for n in due], 1)
            images = checked_images(looks.to(self.device), self.frontend.kind, grey=True)
            planes = float_planes(images.flatten(0, 1), 2 * LEVELS[-1][0])
            greys = _grey(planes).unflatten(0, images.shape[:2])
            last, unrest = self._looked or (greys[:, :1], Unrest.start(greys))
            for moved in _differs(greys, torch.cat([last, greys[:, :-1]], 1), SHAKEN).unbind(1):
                unrest = unrest.after(GLIMPSED * moved)
            self._looked = greys[:, -1:], unrest
        self._latest_s = times[-1]
        return measured

    def doubts(self) -> list[str]:
        remedy = "Fix the camera, or train with --features subject, which bears a shake"
        return super().doubts() + (self._looked[1].doubts(remedy) if self._looked else [])


def has_shifted(images: Tensor, scene: Tensor) -> Tensor:
    """Return whether uint8 `(time, height, width, channels)` show another view than `scene`."""
    greys = _grey(float_planes(torch.cat([scene[None], images]), 2 * LEVELS[-1][0]))
    return _differs(greys[1:], greys[:1], SHIFTED)


def thumbnails(images: Tensor) -> Tensor:
    """Return what tells the views of float `(views, channels, height, width)` apart."""
    return resized(_grey(images), *THUMBNAIL)


def is_among(views: Tensor, known: Tensor) -> Tensor:
    """Return whether each of some `thumbnails` shows a view that is `known`."""
    one, other = views.flatten(1)[:, None], known.flatten(1).to(views)
    one, other = (pixels - pixels.mean(-1, keepdim=True) for pixels in (one, other))
    spread = (one.square() + other.square()).mean(-1) + 2 * NOISE**2
    return ((one - other).square().mean(-1) < SAME_VIEW * spread).any(1)


def steadied(images: Tensor, moves: Tensor, scene: Tensor) -> Tensor:
    """Undo the `moves` of `(streams, time, channels, height, width)`.

    What a frame does not show is taken from `scene`, `(streams, channels, height, width)`.
    """
    if moves.is_cpu and not moves.any():
        return images
    planes = F.pad(images.flatten(0, 1), (0, 0, 0, 0, 0, 1), value=1)
    planes = warp(planes, affine(moves.flatten(0, 1), images)).unflatten(0, images.shape[:2])
    return planes[:, :, :-1].where(planes[:, :, -1:] > 0.99, scene[:, None])


def affine(moves: Tensor, images: Tensor) -> Tensor:
    """Return moves `(frames, 4)` in the form that `warp` takes for these images."""
    growth, turn, right, down = moves.unbind(1)
    tall = images.shape[-2] / images.shape[-1]
    entries = 1 + growth, -turn * tall, right, turn / tall, 1 + growth, down / tall
    return torch.stack(entries, 1).view(-1, 2, 3)


def _differs(one: Tensor, other: Tensor, least: float) -> Tensor:
    """Return whether nearly all outer cells are new, or most that show anything `least` unlike."""
    one, other = blurred(one, 1.0), blurred(other, 1.0)  # Noise is no move.
    unlikeness = _unlikeness(one, other)
    # A cell that is blank in either picture may be one that the subject entered or left.
    shows = _variance(one).minimum(_variance(other)) > NOISE**2
    votes = ((unlikeness > least) & shows).sum(-1)
    return ((unlikeness > OTHER).sum(-1) >= NEARLY_ALL) | (votes >= LEAST_VOTES) & (
        3 * votes > 2 * shows.sum(-1)
    )


def _grey(images: Tensor) -> Tensor:
    """Return `(frames, rows, columns)` at the finest level, with a mean of about one."""
    grey = _resized(images.sum(1) / images.shape[1], LEVELS[-1][0])
    return grey / (grey.mean((1, 2), keepdim=True) + DARK)


def _pyramid(greys: Tensor) -> list[Tensor]:
    return [*(_resized(greys, side) for side, _ in LEVELS[:-1]), greys]


def _resized(greys: Tensor, longest: int) -> Tensor:
    sides = greys.shape[-2:]
    return resized(greys, *(max(CELLS, round(side * longest / max(sides))) for side in sides))


def _undone(greys: Tensor, view: Tensor, moves: Tensor) -> Tensor:
    return steadied(greys[:, :, None], moves, view[:, None])[:, :, 0]


def _step(level: Level, greys: Tensor) -> Tensor:
    """Return the change of the moves that best removes what is left of the difference."""
    errors = (level.grey[:, None] - greys).flatten(2)
    weighted = level.slopes[:, None] / (1 + (errors / OUTLIER).square())[:, :, None]
    damping = torch.eye(4, device=greys.device) * (1e-3 * errors.shape[2])
    curvature = weighted @ level.slopes[:, None].mT + damping
    return torch.linalg.solve_ex(curvature, weighted @ errors[..., None]).result[..., 0]


def _unlikeness(one: Tensor, other: Tensor) -> Tensor:
    """Compare the outer cells of pictures: 0 is the same or blank, and 1 has nothing in common."""
    return _variance(one - other) / (_variance(one) + _variance(other) + 2 * NOISE**2)


def _variance(greys: Tensor) -> Tensor:
    """Return `(..., 12)`, for the outer cells."""
    rows, columns = (side // CELLS for side in greys.shape[-2:])
    cells = greys.unfold(-2, rows, rows).unfold(-2, columns, columns).flatten(-2)
    cells = (cells - cells.mean(-1, keepdim=True)).square().mean(-1)
    ends = cells[..., :: CELLS - 1, :CELLS], cells[..., 1 : CELLS - 1, : CELLS : CELLS - 1]
    return torch.cat([part.flatten(-2) for part in ends], -1)
