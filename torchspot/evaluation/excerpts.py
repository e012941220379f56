"""Cutting a labelled recording into parts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from torchspot.events import IGNORE, LABELLED, Event
from torchspot.recording import Chunk, Recording, RecordingView
from torchspot.tracking.footage import Footage


class _Part(RecordingView):
    """The frames of a recording from `start` up to `stop`, numbered from 0, at their own times."""

    def __init__(self, recording: Recording, start: int, stop: int) -> None:
        super().__init__(recording)
        self._start, self._stop = start, stop
        self.name = f"{recording.name} (from frame {start})"
        self.times = None if recording.times is None else recording.times[start:stop]

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        for frames, times, first in self.recording.chunks(max_side):
            part = slice(max(self._start - first, 0), max(self._stop - first, 0))
            if len(frames[part]):
                seconds = None if times is None else times[part]
                yield Chunk(frames[part], seconds, first + part.start - self._start)
            if first + len(frames) >= self._stop:
                return

    def frame_count(self) -> int:
        return self._stop - self._start

    def with_channels(self, names: Sequence[str]) -> Recording:
        return _Part(self.recording.with_channels(names), self._start, self._stop)


def excerpt(recording: Recording, start: int, stop: int) -> Recording:
    """Cut a recording, and any tracks that it comes with."""
    if isinstance(recording, Footage):
        return Footage(_Part(recording.video, start, stop), _Part(recording.tracks, start, stop))
    return _Part(recording, start, stop)


def excerpt_labels(events: Sequence[Event], start: int, stop: int) -> list[Event]:
    """Return the events that lie in an excerpt, in its frames. One that is cut does not count."""
    inside = [
        replace(
            event,
            label=event.label
            if start <= event.start_frame <= event.end_frame < stop or event.is_marker
            else IGNORE,
            start_frame=max(event.start_frame, start) - start,
            end_frame=min(event.end_frame, stop - 1) - start,
        )
        for event in events
        if event.start_frame < stop and event.end_frame >= start
    ]
    if LABELLED in {event.label for event in events} - {event.label for event in inside}:
        return [*inside, Event(IGNORE, 0, stop - start - 1)]
    return inside
