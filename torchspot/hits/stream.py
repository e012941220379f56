"""Live use of a hit detector."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from torchspot.detection.stream import Stream, Streams, frame_times, merged
from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.hits.footage import Observed
from torchspot.hits.intake import Intake
from torchspot.recording import as_frames


class HitStream(Stream):
    """One live scene. Its `Streams`, one for each actor, `start` when the first frames come."""

    def __init__(
        self, intake: Intake, start: Callable[[Sequence[str | None]], Streams], fps: float
    ) -> None:
        self.intake, self._start, self._fps = intake, start, fps
        self._actors: Streams | None = None
        self._next_frame, self._open = 0, True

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
        if not self._open:
            raise InputError("This stream was flushed. Start a new one.")
        if len(frames) == 0:
            return []
        first = self._next_frame if first_frame is None else first_frame
        seconds = frame_times(times, first, len(frames), self._fps)
        tracks = None if tracks is None else as_frames(tracks)
        events = self._events(self.intake.push(frames, seconds, first, tracks))
        self._next_frame = first + len(frames)
        return events

    @torch.no_grad()
    def flush(self) -> list[Event]:
        self._open = False
        events = self._events(self.intake.flush())
        return events + (merged(self._actors.flush()) if self._actors else [])

    def _events(self, parts: Iterable[Observed]) -> list[Event]:
        events = []
        for values, times, first, ready in parts:
            self._actors = self._actors or self._start(self.intake.actors or ())
            for event in merged(self._actors.push(values, times, first_frame=first)):
                frame, seconds = ready[(event.emitted_frame or 0) - first].tolist()
                events.append(replace(event, emitted_frame=int(frame), emitted_s=seconds))
        return events
