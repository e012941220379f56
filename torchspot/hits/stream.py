"""Live use of a hit detector."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from torchspot.detection.stream import FrameCounter, Stream, Streams, merged
from torchspot.errors import warn
from torchspot.events import Event
from torchspot.hits.intake import Intake
from torchspot.hits.observer import Observed
from torchspot.recording import as_frames

ASTRAY, LEAST_S = 3, 10
"""Places are not those of training if so many seconds lie mostly this many spreads from them."""


class HitStream(Stream):
    """One live scene. Its `Streams`, one for each actor, `start` when the first frames come.

    `ground` is that of the scorer.
    """

    def __init__(
        self,
        intake: Intake,
        start: Callable[[Sequence[str | None]], Streams],
        fps: float,
        ground: tuple[Tensor, Tensor] | None,
    ) -> None:
        self.intake, self._start, self._counter = intake, start, FrameCounter(fps)
        self._actors: Streams | None = None
        self._ground = ground
        self._places: Tensor | int = 0  # (2, actors): the frames on that ground, and those off it.

    @torch.no_grad()
    def push(
        self,
        frames: Tensor | ArrayLike,
        times: ArrayLike | None = None,
        *,
        first_frame: int | None = None,
        tracks: Tensor | ArrayLike | None = None,
    ) -> list[Event]:
        """Take positions `(time, [actors,] 2)` or images, and return the events now final.

        Images may come with their `tracks`, as in `Footage`. Without, the players are tracked.
        """
        frames = as_frames(frames)
        first, seconds = self._counter.stamp(len(frames), times, first_frame)
        if len(seconds) == 0:
            return []
        tracks = None if tracks is None else as_frames(tracks)
        events = self._events(self.intake.push(frames, seconds, first, tracks))
        self._counter.advance(first, seconds)
        return events

    @torch.no_grad()
    def flush(self) -> list[Event]:
        self._counter.flushed = True
        events = self._events(self.intake.flush())
        self._doubt_places()
        return events + (merged(self._actors.flush()) if self._actors else [])

    def _events(self, parts: Iterable[Observed]) -> list[Event]:
        events = []
        for values, times, first, ready in parts:
            if self._ground:
                centre, spread = self._ground
                away = ((values[..., :2] - centre) / spread).norm(dim=-1)
                self._places += torch.stack([away <= ASTRAY, away > ASTRAY]).sum(-1)
            self._actors = self._actors or self._start(self.intake.actors or ())
            for event in merged(self._actors.push(values, times, first_frame=first)):
                frame, seconds = ready[(event.emitted_frame or 0) - first].tolist()
                events.append(replace(event, emitted_frame=int(frame), emitted_s=seconds))
        return events

    def _doubt_places(self) -> None:
        if self._ground and isinstance(self._places, Tensor):
            (on, off), (x, y) = self._places, self._ground[0].tolist()
            if (off >= on).all() and off.max() >= LEAST_S * self._counter.fps:
                warn(
                    f"{self.intake.name}: everyone is mostly far from x {x:.3g}, y {y:.3g}, around "
                    "which the players of training were, so hits will be missed. Give x and y in "
                    "the same units, along the same axes and from the same corner."
                )
