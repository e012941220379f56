"""A score for every moment of every actor, from a bounded stretch of frames around it."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from torchspot.detection.timebase import Ticks
from torchspot.ops.windows import bridge

PLAY_S, STEP_S, STRIDE_S, STEADY = 1.5, 0.08, 0.5, 1.75
"""In play, a stride covers `STEADY` times a step's ground. In rest and noise they are alike."""

BLOCK = 4096
"""The most ticks scored at once, which bounds memory."""


class Scorer(nn.Module):
    """Judges a moment by the `before` and `after` ticks around it.

    `forward` maps paths `(batch, time, 4)` and encoded windows `(batch, time, values)`, both NaN
    where unknown, to `(batch, time - before - after, 1 + labels)`: a hit's score, then the labels'.
    """

    before: int
    after: int

    def encode(self, images: Tensor) -> Tensor:
        """Reduce each window `(..., side, side)` to the `(..., values)` that `forward` reads."""
        raise NotImplementedError

    def config(self) -> dict[str, Any]:
        """Return the JSON arguments, after the count of labels, that construct such a scorer."""
        raise NotImplementedError

    def describe(self) -> list[str]:
        """Name each scale, with what was chosen for it."""
        raise NotImplementedError

    def usual_places(self) -> tuple[Tensor, Tensor] | None:
        """Return the centre and spread of training's x and y, if a place matters to the scores."""
        return None


def encode_in_blocks(scorer: Scorer, images: Tensor) -> Tensor:
    """Encode any number of windows `(ticks, side, side)`."""
    return torch.cat([scorer.encode(part) for part in images.split(BLOCK)])


def unknown_in_gaps(ticks: Ticks) -> Tensor:
    """Return the values, with NaN for any that is infinite and where the source had no frames."""
    in_gap = torch.from_numpy(ticks.in_gap).to(ticks.values.device)[:, None]
    return ticks.values.masked_fill(in_gap | ticks.values.isinf(), torch.nan)


def paths_of(positions: Tensor, gap: int) -> Tensor:
    """Bridge `(..., actors, time, 2)`, and add each actor's opponent: `(..., actors, time, 4)`.

    Among several others, the opponent is their mean, in which the nearest count most.
    """
    own = bridge(positions.masked_fill(positions.isnan().any(-1, keepdim=True), torch.nan), gap)
    totals, weights = torch.zeros_like(own).double(), torch.zeros_like(own[..., :1]).double()
    for shift in range(1, own.shape[-3]):
        other = own.roll(shift, -3).double()
        nearness = 1 / ((other - own).square().sum(-1, keepdim=True).nan_to_num(1) + 1e-12)
        totals += nearness * other.nan_to_num()
        weights += nearness * other[..., :1].isfinite()
    return torch.cat([own, (totals / weights).to(own)], -1)


def context(scorer: Scorer, fps: float) -> int:
    """Return the ticks before a moment that `score_moments` reads."""
    return max(scorer.before, round((PLAY_S + STRIDE_S) * fps) + 2)


def score_moments(scorer: Scorer, paths: Tensor, codes: Tensor, fps: float) -> Tensor:
    """Run a scorer on all but the first `context` and the last `after` ticks.

    A hit's score is `-inf` where the actor is absent, or nobody moves as players do.
    """
    before = context(scorer, fps)
    unread = before - scorer.before
    scores = scorer(paths[:, unread:], codes[:, unread:]).float()
    back = round(PLAY_S * fps)
    ahead = min(back, scorer.after)

    def total(values: Tensor, back: int, ahead: int) -> Tensor:
        """Sum `(batch, ticks)`, whose last tick is that of `paths`, around each scored tick."""
        stop = values.shape[1] - scorer.after + ahead
        return values[:, :stop].unfold(1, back + ahead + 1, 1)[:, -scores.shape[1] :].sum(-1)

    step = max(1, round(STEP_S * fps))
    stride = max(step + 1, round(STRIDE_S * fps))
    moving = torch.zeros_like(scores[..., 0], dtype=torch.bool)
    for values in (paths[..., :2], paths[..., 2:], codes):
        now = values[:, stride:]
        short, long = (
            (now - values[:, stride - lag : -lag]).norm(dim=-1) for lag in (step, stride)
        )
        short, long = (
            total(x.where((short + long).isfinite(), 0), back, ahead) for x in (short, long)
        )
        moving |= long > STEADY * short + 1e-4 * total(now.norm(dim=-1).nan_to_num(), back, ahead)
    present = total(paths[..., 0].isfinite(), stride, min(stride, ahead)) > 0
    idle = pad(~(moving & present)[..., None], (0, scores.shape[-1] - 1))
    return scores.masked_fill(idle, -math.inf)


class ScoreStream:
    """Scores a stream of `(actors, ticks, 2 + values)`, keeping only what it has yet to read."""

    def __init__(self, scorer: Scorer, gap: int, fps: float) -> None:
        self._scorer, self._gap, self._fps = scorer, gap, fps
        self._before, self.delay = context(scorer, fps) + gap, scorer.after + gap
        self._held: Tensor | None = None

    def push(self, values: Tensor) -> Tensor | None:
        """Return `(actors, ticks, 1 + labels)` for the ticks that are `delay` old by now."""
        if self._held is None:
            self._held = absent(values, self._before)
        values, reach = torch.cat([self._held, values], -2), self._before + self.delay
        self._held = values[..., max(0, values.shape[-2] - reach) :, :].clone()
        if values.shape[-2] <= reach:
            return None
        read = ..., slice(self._gap, values.shape[-2] - self._gap), slice(None)
        paths, codes = paths_of(values[..., :2], self._gap)[read], values[..., 2:][read]
        scores = score_moments(self._scorer, paths.flatten(0, -3), codes.flatten(0, -3), self._fps)
        return scores.unflatten(0, values.shape[:-2])

    def flush(self) -> Tensor | None:
        """Score the remaining ticks."""
        return None if self._held is None else self.push(absent(self._held, self.delay))


def absent(like: Tensor, ticks: int) -> Tensor:
    """Return `(..., ticks, values)` in which nobody is seen."""
    return like.new_full((*like.shape[:-2], ticks, like.shape[-1]), math.nan)
