"""Features of one moving point, such as a mouse, a pen or a fingertip."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchspot.errors import InputError
from torchspot.frontends.base import LONGEST_GAP_S, FrontEnd, Glimpse, Suits
from torchspot.frontends.gaps import hold_known
from torchspot.frontends.layout import axes_of
from torchspot.ops.devices import upload
from torchspot.ops.random import normal
from torchspot.recording import Recording, Times

LAGS_S = (0.05, 0.1, 0.2, 0.4, 0.8)
"""The point is compared with where it was this many seconds ago."""

PACE_S = 1.0
"""Speeds count relative to the pace along the path over this many seconds."""

HALTING = 0.05
"""Below this share of the pace, a direction fades, since it is mostly jitter."""

ROUNDING = 1e-9
"""A pace below this share of the whole way is an error of summing, and no movement."""

TURN, STRETCH = 0.12, 0.12
"""The spreads by which training turns a path, in radians, and stretches or shears it."""

SMOOTH = 2.0
"""A place gets over this many times as far in three times the frames. A random walk gets 1.7."""

WANDERING = 0.5
"""A place's median distance from its middle is over this share of the mean. A sensor's is not."""


class PathState(NamedTuple):
    place: Tensor  # (streams, 1, coordinates): the last known one, or NaN
    seen_s: Tensor  # (streams, 1): when that was
    travel: Tensor  # (streams, time, 1 + coordinates): as of `_travel`, over the last PACE_S
    times: Tensor  # On the host.


class PathFrontEnd(FrontEnd):
    """Describes the course of a point in 2-D or 3-D, wherever and however large it is drawn.

    The features are the point's direction over several spans of time, its turning from each span
    to the next, and its speeds relative to its recent pace.

    `fit` finds the `columns` of a frame that are the coordinates, and the frame's `width`.

    >>> stroke = torch.arange(50.0)[:, None] * torch.tensor([3, 4])
    >>> features = PathFrontEnd([0, 1], width=2).extract(stroke, fps=25)
    >>> features[-1, [0, len(LAGS_S)]].round(decimals=1)  # The latest direction's x and y.
    tensor([0.6000, 0.8000])
    """

    kind = "path"
    resolution = 1e-3
    speed_range = 2.0

    def __init__(self, columns: Sequence[int] = (), width: int = 0) -> None:
        super().__init__()
        if not all(0 <= column < width for column in columns):
            raise ValueError("A coordinate lies outside the frame.")
        self.columns, self.width = [*map(int, columns)], width

    @classmethod
    def suits(cls, glimpse: Glimpse) -> Suits:
        clips = [clip.reshape(len(clip), -1).double() for clip in glimpse.clips if len(clip)]
        if len(widths := {clip.shape[1] for clip in clips}) != 1:
            return Suits.NO
        (width,), named = widths, glimpse.channels is not None
        columns = _named_columns(glimpse.channels, width) if named else _all_columns(width)
        if 2 * len(columns) < width:  # Most of what is recorded would be lost.
            return Suits.NO
        if glimpse.kind == "pose":
            return Suits.YES
        is_place = _is_place([clip[:, columns] for clip in clips])
        if len(columns) == 3:  # An accelerometer or a compass can look just like a place.
            return Suits.PERHAPS if is_place else Suits.NO
        return Suits.YES if is_place else Suits.PERHAPS if named else Suits.NO

    def fit(self, recordings: Sequence[Recording]) -> None:
        for recording in recordings:
            if (chunk := next(recording.chunks(), None)) is not None:
                self.width = width = chunk.frames.shape[1:].numel()
                self.columns = _named_columns(recording.channels, width) or _all_columns(width)
                break
        if not self.columns:
            raise InputError(
                f"{recordings[0].name}: a path is one point's x, y and perhaps z. Choose two or "
                "three channels with --columns. For several points use --features pose."
            )

    def forward(
        self, frames: Tensor, times: Times, state: PathState | None = None
    ) -> tuple[Tensor, PathState]:
        """Measure whether the point is seen, its velocity, and its `_recent` velocities."""
        if (given := frames.shape[2:].numel()) != self.width:
            raise InputError(
                f"A frame has {given} channels, but the model was trained on {self.width}."
            )
        places = torch.stack([frames.flatten(2)[..., c] for c in self.columns], -1).double()
        seconds = torch.as_tensor(times, device="cpu")  # A graph cannot hold NumPy's work.
        if state is None:
            nowhere = torch.full_like(places[:, :1], torch.nan)
            start = pad(torch.zeros_like(nowhere), (1, 0))
            state = PathState(nowhere, start[..., 0] - torch.inf, start, seconds[:1] - PACE_S)
        history, count = torch.cat([state.times, seconds]), frames.shape[1]
        periods = seconds.diff(prepend=state.times[-1:])
        now, periods = upload(torch.stack([seconds, periods]), places.device)
        known = places.isfinite().all(2)
        seen_s = hold_known(torch.where(known, now, torch.nan), state.seen_s)
        places = hold_known(places.masked_fill(~known[..., None], torch.nan), state.place)
        steps = places.diff(dim=1, prepend=state.place).nan_to_num()
        # Where the point comes back after long, it has not drawn the line from where it was lost.
        steps *= (seen_s.diff(dim=1, prepend=state.seen_s) <= LONGEST_GAP_S)[..., None]

        travel = torch.cat([state.travel, state.travel[:, -1:] + _travel(steps)], 1)
        measurements = [
            (now - seen_s <= LONGEST_GAP_S)[..., None],
            steps / periods[:, None],
            _recent(travel, history, count),
        ]
        kept = 0
        if not torch.compiler.is_compiling():  # A graph has no later chunk.
            kept = max(0, int(torch.searchsorted(history, seconds[-1] - PACE_S)) - 1)
        state = PathState(places[:, -1:], seen_s[:, -1:], travel[:, kept:].clone(), history[kept:])
        return torch.cat([part.float() for part in measurements], -1), state

    def features(self, measurements: Tensor, previous: Tensor) -> Tensor:
        size = len(self.columns)
        # With the coordinates apart, each sum over them is a plain addition.
        axes = [measurements[..., 1 + size + axis :: size] for axis in range(size)]
        speeds = sum((axis.square() for axis in axes[1:]), axes[0].square()).sqrt()
        directions = [axis / (speeds + HALTING) for axis in axes]
        turns = [
            one[..., :-1] * other[..., 1:] - other[..., :-1] * one[..., 1:]
            for one, other in combinations(directions, 2)
        ]
        return torch.cat([*directions, *turns, speeds / (speeds + 1)], -1)

    def visible(self, measurements: Tensor) -> Tensor:
        return measurements[..., 0] > 0.5

    def doubts(self, state: PathState, channels: Sequence[str] | None) -> list[str]:
        if state.seen_s.max() > -torch.inf:
            return []
        return ["The point is never seen: every frame lacks a coordinate."]

    def augment(self, measurements: Tensor, generator: torch.Generator) -> Tensor:
        """Turn, stretch and shear each clip, and draw it anew from its velocities.

        A spliced clip then has the past that it really follows, at the speed of its replay.
        """
        clips, time, _ = measurements.shape
        size, like = len(self.columns), measurements
        seen, velocities = measurements[..., :1], measurements[..., 1 : 1 + size]
        skew = normal((clips, size, size), TURN / 2**0.5, generator, like)
        strain = normal((clips, size, size), STRETCH / 2**1.5, generator, like)
        velocities = velocities + velocities @ (skew - skew.mT + strain + strain.mT)
        times = torch.arange(time, dtype=torch.float64, device="cpu") / self.training_fps
        recent = _recent(_travel(velocities.double()), times, time)
        return torch.cat([seen, velocities, recent.to(like.dtype)], -1)

    def config(self) -> dict[str, Any]:
        return {"columns": self.columns, "width": self.width}


def _travel(steps: Tensor) -> Tensor:
    """Sum steps `(streams, time, coordinates)` up to the length of the way, then the offset."""
    return torch.cat([steps.norm(dim=2, keepdim=True), steps], 2).cumsum(1)


def _recent(travel: Tensor, times: Tensor, count: int) -> Tensor:
    """Return the mean velocity over each lag, relative to the pace, of the last `count` frames."""
    spans = times.new_tensor([PACE_S, *LAGS_S])
    moments = (times[-count:, None] - spans).flatten()
    after = torch.searchsorted(times, moments)
    before = (after - 1).clamp_min(0)
    earlier = times[before]
    shares = ((moments - earlier) / (times[after] - earlier)).clamp(0, 1)[:, None].nan_to_num()
    before, after, shares = (upload(one, travel.device) for one in (before, after, shares))
    then = travel.index_select(1, before).lerp_(travel.index_select(1, after), shares)
    now = travel[:, -count:, None]
    rates = (now - then.unflatten(1, (count, -1))) / upload(spans[:, None], travel.device)
    pace = rates[:, :, :1, :1].maximum(ROUNDING * now[..., :1]).clamp_min(torch.finfo().tiny)
    return (rates[:, :, 1:, 1:] / pace).flatten(2)


def _named_columns(channels: Sequence[str] | None, width: int) -> list[int]:
    """Return the columns of x, y and perhaps z, if the names are those of one point."""
    if channels is None or len(channels) != width:
        return []
    names = [name.casefold() for name in channels]
    axes = names if {"x", "y"} <= set(names) else list(axes_of(channels))
    if axes.count("x") == axes.count("y") == 1:
        return [axes.index(axis) for axis in "xyz" if axes.count(axis) == 1]
    return []


def _all_columns(width: int) -> list[int]:
    return [*range(width)] if width in (2, 3) else []


def _is_place(clips: Sequence[Tensor]) -> bool:
    """Whether clips `(time, coordinates)` move smoothly, and do not keep to a level of rest."""
    near, far = (torch.cat([c[n:] - c[:-n] for c in clips]).norm(dim=1).nanmean() for n in (2, 6))
    if not far > SMOOTH * near:
        return False
    moving = (clip[1:][(clip[1:] != clip[:-1]).any(1)] for clip in clips)
    distances = torch.cat([c - c.nanmedian(0).values for c in moving if len(c)]).norm(dim=1)
    return bool(distances.nanmedian() > WANDERING * distances.nanmean())
