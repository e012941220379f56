"""Live use. A batch run is the same stream with larger chunks."""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from torchspot.detection.history import History
from torchspot.detection.timebase import (
    FRAME,
    READY_FRAME,
    READY_SECONDS,
    SECONDS,
    Resampler,
    Ticks,
)
from torchspot.errors import InputError, warn
from torchspot.events import Event
from torchspot.recording import Times, as_frames, checked_times

if TYPE_CHECKING:
    from torchspot.detection.base import Detector


class Detections(NamedTuple):
    """Events as arrays, in ticks of the model's rate, in order within each stream."""

    streams: np.ndarray
    models: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    decided: np.ndarray  # The tick whose arrival made each final.
    confidences: np.ndarray

    def where(self, chosen: np.ndarray) -> "Detections":
        """Return those that a mask or indices choose."""
        return Detections._make(column[chosen] for column in self)


class Run(Protocol):
    """A model's state while it reads streams: all between measurements and detections."""

    memory: int
    """How many ticks before its decision a detection can start."""

    def push(self, ticks: Ticks) -> list[Detections]: ...

    def flush(self) -> list[Detections]: ...


class FrameCounter:
    """Numbers and times a stream's frames, which must go forward until it is flushed."""

    def __init__(self, fps: float) -> None:
        self.fps = fps
        self.next_frame, self.latest_s, self.flushed = 0, -np.inf, False

    def stamp(self, count: int, times: ArrayLike | None, first: int | None) -> tuple[int, Times]:
        """Return the next chunk's first number and its seconds. It counts only after `advance`."""
        if self.flushed:
            raise InputError("This stream was flushed. Start a new one.")
        first = self.next_frame if first is None else first
        seconds = frame_times(times, first, count, self.fps) if count else np.empty(0)
        if count and (seconds[0] <= self.latest_s or first < self.next_frame):
            raise InputError(
                f"A stream must go forward, but frame {first} at {seconds[0]} s follows frame "
                f"{self.next_frame - 1} at {self.latest_s} s."
            )
        return first, seconds

    def advance(self, first: int, seconds: Times) -> None:
        """Move past a chunk that was not refused."""
        self.next_frame, self.latest_s = first + len(seconds), seconds[-1]


class Streams:
    """Streams that advance together, by the same frames and times, as one batch.

    Events do not depend on how the streams are cut into chunks, and none is ever taken back.
    """

    def __init__(
        self,
        detector: "Detector",
        actors: Sequence[str | None],
        fps: float,
        threshold: float,
        max_delay: float | None,
    ) -> None:
        self._detector, self._actors, self._counter = detector, actors, FrameCounter(fps)
        self._run = detector.start_run(len(actors), threshold, max_delay)
        self._resampler = Resampler(detector.rate)
        self._clock = History(self._run.memory)
        self._state: Any = None
        self.ticks: Ticks | None = None  # The latest chunk, as measured at the model's rate.

    @torch.no_grad()
    def push(
        self,
        frames: Tensor | ArrayLike,
        times: ArrayLike | None = None,
        *,
        first_frame: int | None = None,
    ) -> list[list[Event]]:
        """Take frames `(streams, time, ...)` and return each stream's events that are now final.

        `times` are in seconds. `first_frame` numbers the chunk where frames were dropped.
        """
        frames = as_frames(frames)
        if frames.ndim < 2 or len(frames) != len(self._actors):
            raise InputError(
                f"{len(self._actors)} streams take ({len(self._actors)}, time, ...), "
                f"not {tuple(frames.shape)}."
            )
        first, seconds = self._counter.stamp(frames.shape[1], times, first_frame)
        if len(seconds) == 0:
            return self._events([])
        frames = frames[..., None] if frames.ndim == 2 else frames
        with self._detector.evaluating():
            values, self._state = self._detector.measure(frames, seconds, self._state)
            self._counter.advance(first, seconds)
            self.ticks = self._resampler.push(values, seconds, first)
            return self._advance(self.ticks)

    @torch.no_grad()
    def follow(self, leader: "Streams") -> list[list[Event]]:
        """Take the chunk that `leader` has just taken, without measuring it again."""
        assert leader.ticks is not None
        self._counter = copy(leader._counter)
        with self._detector.evaluating():
            return self._advance(leader.ticks)

    @torch.no_grad()
    def flush(self, name: str = "The stream") -> list[list[Event]]:
        """End the streams and return the events that were still open. Warnings use `name`."""
        was_open, self._counter.flushed = not self._counter.flushed, True
        if was_open and self._state is not None:
            for doubt in self._detector.doubts(self._state):
                warn(f"{name}: {doubt}")
        with self._detector.evaluating():
            return self._events(self._run.flush() if was_open and self._clock.count else [])

    def _advance(self, ticks: Ticks) -> list[list[Event]]:
        self._clock.append(ticks.clock)
        return self._events(self._run.push(ticks) if len(ticks.clock) else [])

    def _events(self, found: list[Detections]) -> list[list[Event]]:
        events: list[list[Event]] = [[] for _ in self._actors]
        labels = self._detector.labels
        for streams, models, starts, ends, decided, confidences in found:
            if len(streams) == 0:
                continue
            first, last, emitted = map(self._clock.at, (starts, ends, decided))
            if self._counter.flushed:
                emitted[:, READY_FRAME] = self._counter.next_frame - 1
                emitted[:, READY_SECONDS] = self._counter.latest_s
            frames = np.array([first[:, FRAME], last[:, FRAME], emitted[:, READY_FRAME]], int)
            seconds = np.array([first[:, SECONDS], last[:, SECONDS], emitted[:, READY_SECONDS]])
            columns = (
                column.tolist() for column in (streams, models, confidences, *frames, *seconds)
            )
            for stream, model, confidence, start, end, at, start_s, end_s, at_s in zip(
                *columns, strict=True
            ):
                actor = self._actors[stream]
                events[stream].append(
                    Event(labels[model], start, end, confidence, actor, start_s, end_s, at, at_s)
                )
        return events


class Stream:
    """One live recording. With actors, each frame has a leading axis with an entry for each."""

    name = "The stream"

    def __init__(self, streams: Streams, has_actors: bool) -> None:
        self._streams, self._has_actors = streams, has_actors

    def push(
        self,
        frames: Tensor | ArrayLike,
        times: ArrayLike | None = None,
        *,
        first_frame: int | None = None,
    ) -> list[Event]:
        """Take any number of frames `(time, ...)` and return the events that are now final."""
        frames = as_frames(frames)
        batch = frames.transpose(0, 1) if self._has_actors else frames[None]
        return merged(self._streams.push(batch, times, first_frame=first_frame))

    def flush(self) -> list[Event]:
        """End the stream and return the events that were still open."""
        return merged(self._streams.flush(self.name))


def frame_times(times: ArrayLike | None, first: int, count: int, fps: float) -> Times:
    """Return a chunk's given times, or else those of its frames' numbers at `fps`."""
    if times is None:
        return np.arange(first, first + count, dtype=np.float64) / fps
    return checked_times(times, count, "The chunk")


def merged(streams: list[list[Event]]) -> list[Event]:
    """Join the streams' events in the order of their emission."""
    if len(streams) == 1:
        return streams[0]
    return sorted((e for events in streams for e in events), key=lambda e: e.emitted_frame or 0)
