"""Cutting a labelled recording in its pauses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from torchspot.events import IGNORE, LABELLED, Event
from torchspot.recording import Chunk, Recording


class Excerpt(Recording):
    """The frames of a recording from `start` up to `stop`, numbered from 0, at their own times."""

    def __init__(self, recording: Recording, start: int, stop: int) -> None:
        self._recording, self._start, self._stop = recording, start, stop
        self.name = f"{recording.name} (from frame {start})"
        self.channels, self.actors = recording.channels, recording.actors
        self.points, self.kind = recording.points, recording.kind

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        for frames, times, first in self._recording.chunks(max_side):
            part = slice(max(self._start - first, 0), max(self._stop - first, 0))
            if len(frames[part]):
                seconds = None if times is None else times[part]
                yield Chunk(frames[part], seconds, first + part.start - self._start)
            if first + len(frames) >= self._stop:
                return

    def frame_count(self) -> int:
        return self._stop - self._start

    def with_channels(self, names: Sequence[str]) -> Recording:
        return Excerpt(self._recording.with_channels(names), self._start, self._stop)

    def frame_shape(self) -> tuple[int, ...] | None:
        return self._recording.frame_shape()


def excerpt(recording: Recording, start: int, stop: int) -> Recording:
    """Cut a recording. One that pairs a `video` with its `tracks` stays such a pair."""
    pair: Any = recording
    if hasattr(pair, "video"):
        return type(pair)(Excerpt(pair.video, start, stop), Excerpt(pair.tracks, start, stop))
    return Excerpt(recording, start, stop)


def excerpt_labels(events: Sequence[Event], start: int, stop: int) -> list[Event]:
    """Return the events that lie in an excerpt, in its frames."""
    inside = [
        replace(
            event,
            start_frame=max(event.start_frame, start) - start,
            end_frame=min(event.end_frame, stop - 1) - start,
        )
        for event in events
        if event.start_frame < stop and event.end_frame >= start
    ]
    if LABELLED in {event.label for event in events} - {event.label for event in inside}:
        return [*inside, Event(IGNORE, 0, stop - start - 1)]
    return inside


def cut_in_pauses(events: Sequence[Event], frames: int, pieces: int) -> list[tuple[int, int]]:
    """Return the start and stop of at most `pieces` parts with about equally many events.

    >>> cut_in_pauses([Event("a", 10, 19), Event("b", 30, 39), Event("b", 35, 49)], 60, 3)
    [(0, 25), (25, 60)]
    """
    spans = sorted((e.start_frame, e.end_frame + 1) for e in events if not e.is_marker)
    starts, stops = np.array(spans, int).reshape(-1, 2).T
    busy_until = np.maximum.accumulate(stops)[:-1]
    pauses = np.flatnonzero(starts[1:] >= busy_until)
    if len(pauses) == 0:
        return [(0, frames)]
    wanted = np.arange(1, pieces) * len(spans) / pieces
    chosen = np.unique(pauses[abs(pauses + 1 - wanted[:, None]).argmin(1)])
    return list(pairwise([0, *((busy_until + starts[1:]) // 2)[chosen].tolist(), frames]))
