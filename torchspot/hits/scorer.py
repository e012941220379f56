"""A score for every moment of every player, from a bounded stretch of steps around it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchspot.frontends.base import FrontEnd
from torchspot.ops.ragged import within
from torchspot.ops.windows import bridge
from torchspot.pipeline.decoder import LONGEST_WAIT
from torchspot.pipeline.scorer import Scorer, Scores, Scoring

PLAY_S, SHORT_S, LONG_S, STEADY = 1.5, 0.08, 0.5, 1.75
"""In play, a long move covers `STEADY` times a short one's ground. In noise they are alike."""

SUREST = 50.0
"""Log-odds beyond this would overflow as odds."""

BLOCK = 4096
"""The most steps scored at once, which bounds memory."""

CROWD, CROWD_BLOCK_S = 4, 17.0
"""Of more actors than this, only those who are there are scored, so many seconds at a time."""


class RacketScorer(Scorer):
    """Judges a moment by the `before` and `after` steps around it, bridging gaps of up to `gap`.

    `forward` maps paths `(batch, time, 4)` and encoded windows `(batch, time, values)`, both NaN
    where unknown, to `(batch, time - before - after, 1 + labels)`: a hit's score, then the labels'.
    """

    reads_others = True

    before: int
    after: int

    def __init__(self, labels: Sequence[str], gap: int, fps: float) -> None:
        super().__init__()
        if not (0 <= gap <= LONGEST_WAIT and 0 < fps * PLAY_S <= LONGEST_WAIT):
            raise ValueError("The gap or the rate is impossible.")
        self.labels, self.gap, self.fps = tuple(labels), gap, fps

    @property
    def look_ahead(self) -> int:
        return self.after + self.gap

    @property
    def context(self) -> int:
        """The steps before a moment that `in_play` reads."""
        return max(self.before, round((PLAY_S + LONG_S) * self.fps) + 2)

    def encode(self, windows: Tensor) -> Tensor:
        """Reduce what the front end gives after each position to what `forward` reads."""
        return windows

    def posture(self, codes: Tensor) -> Tensor:
        """Return those of the codes that change steadily while a player moves."""
        return codes

    def start(self, frontend: FrontEnd, actors: int) -> Scoring:
        return _RacketScoring(self, actors)

    def padded(self, measurements: Tensor, lengths: Tensor) -> Tensor:
        return measurements.where(within(lengths, measurements.shape[1])[..., None], math.nan)

    def config(self) -> dict[str, Any]:
        return {"labels": list(self.labels), "gap": self.gap, "fps": self.fps}

    def in_play(self, paths: Tensor, codes: Tensor) -> Tensor:
        """Run `forward` on all but the first `context` and the last `after` steps.

        A hit's score is `-inf` where the actor is absent, or nobody moves as players do.
        """
        unread = self.context - self.before
        scores = self(paths[:, unread:], codes[:, unread:]).float()
        back = round(PLAY_S * self.fps)
        ahead = min(back, self.after)

        def total(values: Tensor, back: int, ahead: int) -> Tensor:
            """Sum `(batch, steps)`, whose last step is that of `paths`, around each scored step."""
            stop = values.shape[1] - self.after + ahead
            return values[:, :stop].unfold(1, back + ahead + 1, 1)[:, -scores.shape[1] :].sum(-1)

        brief = max(1, round(SHORT_S * self.fps))
        lag = max(brief + 1, round(LONG_S * self.fps))
        moving = torch.zeros_like(scores[..., 0], dtype=torch.bool)
        for values in (paths[..., :2], paths[..., 2:], self.posture(codes)):
            now = values[:, lag:]
            short, long = ((now - values[:, lag - n : -n]).norm(dim=-1) for n in (brief, lag))
            known = (short + long).isfinite()
            short, long = (total(x.where(known, 0), back, ahead) for x in (short, long))
            rounding = 1e-4 * total(now.norm(dim=-1).nan_to_num(), back, ahead)
            moving |= long > STEADY * short + rounding
        present = total(paths[..., 0].isfinite(), lag, min(lag, ahead)) > 0
        idle = pad(~(moving & present)[..., None], (0, scores.shape[-1] - 1))
        return scores.masked_fill(idle, -math.inf)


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


class _RacketScoring:
    """Keeps only what it has yet to read, as `(scenes, actors, steps, 2 + values)`."""

    def __init__(self, scorer: RacketScorer, actors: int) -> None:
        self._scorer, self._actors = scorer, actors
        self._before, self._after = scorer.context + scorer.gap, scorer.look_ahead
        self._held: Tensor | None = None

    def push(self, measurements: Tensor, visible: Tensor) -> Iterator[Scores]:
        short = min(BLOCK, math.ceil(CROWD_BLOCK_S * self._scorer.fps))
        for block in measurements.split(BLOCK if self._actors <= CROWD else short, 1):
            values = torch.cat([block[..., :2].float(), self._scorer.encode(block[..., 2:])], -1)
            yield from self._scored(values.unflatten(0, (-1, self._actors)))

    def flush(self) -> Iterator[Scores]:
        return iter(()) if self._held is None else self._scored(_absent(self._held, self._after))

    def _scored(self, values: Tensor) -> Iterator[Scores]:
        held = _absent(values, self._before) if self._held is None else self._held
        values, reach = torch.cat([held, values], 2), self._before + self._after
        self._held = values[:, :, max(0, values.shape[2] - reach) :].clone()
        if (steps := values.shape[2] - reach) <= 0:
            return
        if self._actors <= CROWD:
            scores = self._judged(values)
        else:
            scores = values.new_zeros(*values.shape[:2], steps, self._scorer.width)
            scores[..., 0] = -math.inf
            there = values[..., 0].isfinite().any(2).any(0).nonzero()[:, 0]
            if len(there):
                scores[:, there] = self._judged(values[:, there])
        cues, scores = _others_odds(scores[..., :1]).flatten(0, 1), scores.flatten(0, 1)
        yield Scores(scores, scores.new_ones(scores.shape[:2], dtype=torch.bool), cues)

    def _judged(self, values: Tensor) -> Tensor:
        gap = self._scorer.gap
        read = ..., slice(gap, values.shape[2] - gap), slice(None)
        paths, codes = paths_of(values[..., :2], gap)[read], values[..., 2:][read]
        scores = self._scorer.in_play(paths.flatten(0, 1), codes.flatten(0, 1))
        return scores.unflatten(0, values.shape[:2])


def _others_odds(scores: Tensor) -> Tensor:
    """Return the best odds of anyone else in `(scenes, actors, ...)`, for those who are in play."""
    best, who = scores.max(1, keepdim=True)
    second = scores.scatter(1, who, -math.inf).amax(1, keepdim=True)
    others = best.expand_as(scores).scatter(1, who, second)
    return others.clamp_max(SUREST).exp().masked_fill(scores == -math.inf, 0)


def _absent(like: Tensor, steps: int) -> Tensor:
    """Return `(scenes, actors, steps, values)` in which nobody is seen."""
    return like.new_full((*like.shape[:2], steps, like.shape[3]), math.nan)
