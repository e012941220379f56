"""Live use. A batch run is the same stream with larger chunks."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from torchspot.errors import InputError, warn
from torchspot.events import Event, Ongoing
from torchspot.frontends.reader import Measured, Reader
from torchspot.pipeline.decoder import Detections
from torchspot.pipeline.frozen import Thaw
from torchspot.pipeline.history import History
from torchspot.pipeline.layer import LayerState
from torchspot.pipeline.resampling import (
    FRAME,
    READY_FRAME,
    READY_SECONDS,
    SECONDS,
    Resampler,
    Steps,
    bounds,
)
from torchspot.recording import Times, as_frames, checked_times

if TYPE_CHECKING:
    from torchspot.pipeline.detector import Detector

LOOKS_A_SECOND = 25


class Streams:
    """Streams that advance together, by the same frames and times, as one batch.

    Events do not depend on the other streams or on how the streams are cut into chunks, and none is
    ever taken back. With several `thresholds`, results list all streams under the first, then all
    under the second, and so on. `delay` is the most steps that a layer may take to decide.
    """

    looks: list[tuple[int, list[Ongoing]]] | None = None
    """A list here gets what was under way in the first stream at moments within each chunk.

    With it comes the number of the chunk's events that were final by then.
    """

    def __init__(
        self,
        detector: "Detector",
        count: int,
        reader: Reader,
        fps: float,
        thresholds: Sequence[float],
        delay: int,
        curves: bool = False,
    ) -> None:
        self._detector, self._count, self.reader, self.fps = detector, count, reader, fps
        self._thresholds, self._delay = thresholds, delay
        self._resampler = Resampler(detector.rate, detector.frontend.has_unknowns)
        self._thaw: Thaw | None = None
        self._layers: list[LayerState] = []  # They start once the actors are known.
        self._clock = History(0)
        self._step_times = [np.empty(0)] if curves else None
        self._next_frame, self._latest_s, self._flushed = 0, -np.inf, False

    def push(
        self,
        frames: Tensor | ArrayLike,
        times: ArrayLike | None = None,
        *,
        first_frame: int | None = None,
        tracks: Tensor | ArrayLike | None = None,
    ) -> list[list[Event]]:
        """Take frames `(streams, time, ...)` and return each stream's events that are now final.

        `times` are in seconds. `first_frame` numbers the chunk where frames were dropped. Images
        may come with their actors' `tracks`. A chunk that is refused changes nothing.
        """
        frames = as_frames(frames)
        if frames.ndim < 2 or len(frames) != self._count:
            raise InputError(
                f"{self._count} streams take ({self._count}, time, ...), not {tuple(frames.shape)}."
            )
        if self._flushed:
            raise InputError("This stream was flushed. Start a new one.")
        if frames.shape[1] == 0:
            return self._read(())
        first = self._next_frame if first_frame is None else first_frame
        seconds = frame_times(times, first, frames.shape[1], self.fps)
        if seconds[0] <= self._latest_s or first < self._next_frame:
            raise InputError(
                f"A stream must go forward, but frame {first} at {seconds[0]} s follows frame "
                f"{self._next_frame - 1} at {self._latest_s} s."
            )
        with self._running():
            tracks = None if tracks is None else as_frames(tracks)
            parts = self.reader.push(frames, seconds, first, tracks)
            self._next_frame, self._latest_s = first + len(seconds), seconds[-1]
            return self._read(parts)

    def flush(self) -> list[list[Event]]:
        """End the streams and return the events that were still open."""
        if self._flushed:
            return self._read(())
        self._flushed = True
        with self._running():
            events = self._read(self.reader.flush())
            self._add([layer.flush() for layer in self._layers], events)
        for doubt in self.reader.doubts():
            warn(f"{self.reader.name}: {doubt}")
        return events

    @property
    def ongoing(self) -> list[list[Ongoing]]:
        """For each stream, the gestures and states that have begun and are not yet final."""
        found: list[list[Ongoing]] = [[] for _ in range(self._count)]
        actors = self._actors
        for layer in () if self._flushed else self._layers:
            (streams, labels, starts, _, _, chances), progress = layer.decoding.under_way()
            if len(streams) == 0:
                continue
            now = np.full_like(starts, self._clock.count)
            firsts, _ = bounds(self._clock.at(starts), self._clock.at(now))
            rows = zip(streams, labels, firsts, progress, chances, strict=True)
            for stream, label, start, done, chance in rows:
                scene, actor = divmod(stream, len(actors))
                begun = int(start[FRAME]), float(start[SECONDS]), float(done), float(chance)
                found[scene].append(Ongoing(layer.labels[label], actors[actor], *begun, layer.name))
        return found

    def curves(self) -> tuple[Times, np.ndarray]:
        """Take the newly scored steps' seconds, and `(streams * actors, steps, labels)`."""
        times = np.concatenate(self._step_times or [])
        if not self._layers:
            return times, np.empty((self._count * len(self._actors), 0, len(self._detector.labels)))
        known = (layer.curve_steps for layer in self._layers)
        steps = len(times) if self._flushed else min(len(times), *known)
        self._step_times = [times[steps:]]
        return times[:steps], torch.cat([layer.curves(steps) for layer in self._layers], 2).numpy()

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Inference mode saves a third of a live frame, but could spoil a user's own module."""
        mode = torch.no_grad if self._detector.has_own_modules else torch.inference_mode
        with mode(), self._detector.evaluating():
            yield

    @property
    def _actors(self) -> Sequence[str | None]:
        return self.reader.actors or (None,)

    def _read(self, parts: Iterable[Measured]) -> list[list[Event]]:
        events: list[list[Event]] = [[] for _ in range(self._count * len(self._thresholds))]
        for part in parts:
            if not self._layers:
                self._start()
            steps = self._resampler.push(part)
            if len(steps.clock) == 0:
                continue
            self._clock.append(steps.clock)
            if self._step_times is not None:
                self._step_times.append(steps.clock[:, SECONDS].copy())
            visible = self._visible(steps)
            if self.looks is None:
                self._add([layer.push(steps.values, visible) for layer in self._layers], events)
            else:
                self.looks += self._looking(steps.values, visible, events)
            starts = (layer.decoding.open_starts() for layer in self._layers)
            if pinned := [own for own in starts if own is not None]:
                self._clock.pin(np.concatenate(pinned))
        return events

    def _looking(
        self, values: Tensor, visible: Tensor, events: list[list[Event]]
    ) -> Iterator[tuple[int, list[Ongoing]]]:
        now, pace = self._clock.count, max(1, round(self._detector.rate / LOOKS_A_SECOND))
        stops = np.append(np.arange((now - visible.shape[1]) // pace * pace + pace, now, pace), now)
        turns = (layer.paced(values, visible, stops) for layer in self._layers)
        for parts in filter(any, zip(*turns, strict=True)):
            self._add([*parts], events)
            yield len(events[0]), self.ongoing[0]

    def _start(self) -> None:
        shape = self._count, len(self._actors)
        how = self._thresholds, self._delay, self._step_times is not None
        frontend = self._detector.frontend
        self._layers = [LayerState(layer, frontend, shape, *how) for layer in self._detector.layers]
        self._clock = History(max(layer.memory for layer in self._layers))
        if limit := self._detector.frozen_after:
            jolt = max(layer.jolt for layer in self._layers)
            self._thaw = Thaw(limit, jolt and jolt + self._clock.keep)

    def _visible(self, steps: Steps) -> Tensor:
        """Return `(streams, steps)`. Nothing is seen in a gap, or by a sensor that is stuck."""
        visible = self._detector.frontend.visible(steps.values)
        if steps.in_gap.any():
            visible = visible & torch.from_numpy(~steps.in_gap).to(visible.device)
        moving = self._thaw.push(steps.values) if self._thaw else None
        return visible if moving is None else visible & moving

    def _add(self, layers: list[list[list[Detections]]], events: list[list[Event]]) -> None:
        """Append each layer's detections as events, in the order in which they became final."""
        found = [
            (level, layer, self._unjolted(layer, detections))
            for layer, parts in zip(self._layers, layers, strict=True)
            for part in parts
            for level, detections in enumerate(part)
            if len(detections.ends)
        ]
        if not found:
            return
        actors = self._actors
        made = [event for _, layer, own in found for event in self._events(layer, own)]
        every = Detections.joined([own for _, _, own in found])
        places = np.concatenate(
            [own.streams // len(actors) + n * self._count for n, _, own in found]
        )
        order = np.lexsort((every.streams, every.decided.clip(max=self._clock.count - 1)))
        for place, number in zip(places[order].tolist(), order.tolist(), strict=True):
            events[place].append(made[number])

    def _unjolted(self, layer: LayerState, found: Detections) -> Detections:
        if not (self._thaw and layer.jolt):
            return found
        return found.where(~self._thaw.was_stuck(found.streams, found.ends, layer.jolt))

    def _events(self, layer: LayerState, found: Detections) -> list[Event]:
        first, last, emitted = map(self._clock.at, (found.starts, found.ends, found.decided))
        first, last = bounds(first, last)
        if self._flushed:
            emitted[:, [READY_FRAME, READY_SECONDS]] = self._next_frame - 1, self._latest_s
        frames = np.array([first[:, FRAME], last[:, FRAME], emitted[:, READY_FRAME]], int)
        seconds = np.array([first[:, SECONDS], last[:, SECONDS], emitted[:, READY_SECONDS]])
        actors = self._actors
        columns = found.labels, found.streams % len(actors), found.confidences, *frames, *seconds
        labels, name = layer.labels, layer.name
        return [
            Event(labels[label], start, end, chance, actors[actor], start_s, end_s, at, at_s, name)
            for label, actor, chance, start, end, at, start_s, end_s, at_s in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]


class Stream:
    """One live recording. With actors, each frame has a leading axis with an entry for each."""

    def __init__(self, streams: Streams) -> None:
        self._streams = streams

    def push(
        self,
        frames: Tensor | ArrayLike,
        times: ArrayLike | None = None,
        *,
        first_frame: int | None = None,
        tracks: Tensor | ArrayLike | None = None,
    ) -> list[Event]:
        """Take any number of frames `(time, ...)` and return the events that are now final."""
        tracks = None if tracks is None else as_frames(tracks)[None]
        batch = as_frames(frames)[None]
        return self._streams.push(batch, times, first_frame=first_frame, tracks=tracks)[0]

    def flush(self) -> list[Event]:
        """End the stream and return the events that were still open."""
        return self._streams.flush()[0]

    @property
    def ongoing(self) -> list[Ongoing]:
        """The gestures and states that have begun and are not yet final."""
        return self._streams.ongoing[0]


def frame_times(times: ArrayLike | None, first: int, count: int, fps: float) -> Times:
    """Return a chunk's given times, or else those of its frames' numbers at `fps`."""
    if times is None:
        return np.arange(first, first + count, dtype=np.float64) / fps
    return checked_times(times, count, "The chunk")
