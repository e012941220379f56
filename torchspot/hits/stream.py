"""Live use of a hit detector."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from torchspot.detection.stream import FrameCounter, Stream, Streams, merged
from torchspot.errors import warn
from torchspot.events import Event
from torchspot.hits.observations import Observer
from torchspot.hits.video import Observed
from torchspot.recording import as_frames

ASTRAY, LEAST_S = 3, 10
"""Places are not those of training if so many seconds lie mostly this many spreads from them."""


class HitStream(Stream):
    """One live scene. Its `Streams`, one for each actor, `start` when the first frames come.

    `usual_places` are those of the scorer.
    """

    def __init__(
        self,
        observer: Observer,
        start: Callable[[Sequence[str | None]], Streams],
        fps: float,
        usual_places: tuple[Tensor, Tensor] | None,
    ) -> None:
        self.observer, self._start, self._counter = observer, start, FrameCounter(fps)
        self._players: Streams | None = None
        self._usual = usual_places
        self._near_and_far: Tensor | int = 0  # (2, actors): frames, by their distance from those.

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
        events = self._events(self.observer.push(frames, seconds, first, tracks))
        self._counter.advance(first, seconds)
        return events

    @torch.no_grad()
    def flush(self) -> list[Event]:
        self._counter.flushed = True
        events = self._events(self.observer.flush())
        self._warn_of_places()
        return events + (merged(self._players.flush()) if self._players else [])

    def _events(self, parts: Iterable[Observed]) -> list[Event]:
        events = []
        for values, times, first, ready in parts:
            if self._usual:
                centre, spread = self._usual
                away = ((values[..., :2] - centre) / spread).norm(dim=-1)
                self._near_and_far += torch.stack([away <= ASTRAY, away > ASTRAY]).sum(-1)
            self._players = self._players or self._start(self.observer.actors or ())
            for event in merged(self._players.push(values, times, first_frame=first)):
                frame, seconds = ready[(event.emitted_frame or 0) - first].tolist()
                events.append(replace(event, emitted_frame=int(frame), emitted_s=seconds))
        return events

    def _warn_of_places(self) -> None:
        if self._usual and isinstance(self._near_and_far, Tensor):
            (near, far), (x, y) = self._near_and_far, self._usual[0].tolist()
            if (far >= near).all() and far.max() >= LEAST_S * self._counter.fps:
                warn(
                    f"{self.observer.name}: everyone is mostly far from x {x:.3g}, y {y:.3g}, "
                    "around which the players of training were, so hits will be missed. Give x and "
                    "y in the same units, along the same axes and from the same corner."
                )
