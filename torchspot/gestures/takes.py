"""Training recordings, measured once and kept in memory at the model's rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.detection.sources import actor_axis_first, named_errors
from torchspot.detection.timebase import FRAME, Resampler, usual_rate
from torchspot.errors import InputError
from torchspot.events import LABELLED, Event, counted_frames, events_of
from torchspot.frontends.base import FrontEnd, checked_finite
from torchspot.progress import Progress
from torchspot.recording import Recording, Times


@dataclass(frozen=True)
class Take:
    """One actor's unbroken, fully labelled stretch of a recording. Its events count in ticks."""

    name: str
    measurements: Tensor  # (ticks, values)
    events: tuple[Event, ...]
    frames: np.ndarray  # (ticks,): the source frame of each tick
    recording: int
    subject: str | None
    declared: bool  # Whether the user marked it as labelled.

    def __len__(self) -> int:
        return len(self.measurements)

    def part(self, start: int, stop: int) -> "Take":
        """Return the ticks from `start` up to `stop`, with the events that lie inside."""
        events = tuple(
            Event(event.label, event.start_frame - start, event.end_frame - start)
            for event in self.events
            if start <= event.start_frame and event.end_frame < stop
        )
        measurements, frames = self.measurements[start:stop], self.frames[start:stop]
        return replace(self, measurements=measurements, events=events, frames=frames)

    def pauses(self) -> list[tuple[int, int]]:
        """Return the start and stop of the background before each event, and after the last."""
        starts = [0, *(event.end_frame + 1 for event in self.events)]
        return list(zip(starts, [*(e.start_frame for e in self.events), len(self)], strict=True))

    def describe(self, event: Event) -> str:
        """Name one of the events as the user knows it."""
        first, last = self.frames[[event.start_frame, event.end_frame]]
        return f"{self.name}, {event.label!r} at frames {first} to {last},"


class _Measured(NamedTuple):
    values: Tensor  # (actors, frames, values)
    times: Times
    frames: np.ndarray


def measure_takes(
    frontend: FrontEnd,
    recordings: Sequence[Recording],
    labels: Sequence[Sequence[Event]],
    subjects: Sequence[str | None],
    fps: float | None,
    device: torch.device,
    progress: Progress,
) -> tuple[list[Take], float]:
    """Return the takes of all recordings and their rate: `fps`, or else the recordings' own."""
    measured = []
    task = f"Reading ({frontend.kind})"
    for number, recording in enumerate(recordings):
        progress(task, number, len(recordings))
        with named_errors(recording.name):
            measured.append(_measure(frontend, recording, fps, device))
            _check_events(labels[number], recording, measured[-1].frames)
    progress(task, len(recordings), len(recordings))

    rate = fps or usual_rate([part.times for part in measured])
    if rate is None:
        raise InputError("No recording has two frames, so there is nothing to learn from.")
    takes: list[Take] = []
    for number, (recording, part) in enumerate(zip(recordings, measured, strict=True)):
        if len(part.times) == 0:
            continue
        values, clock, _ = Resampler(rate).push(part.values, part.times, 0)
        frames = part.frames[clock[:, FRAME].astype(int)]
        for actor, measurements in zip(recording.actors or [None], values, strict=True):
            declared = any(event.label == LABELLED for event in labels[number])
            origin = number, subjects[number], declared
            whole = Take(recording.name, measurements, (), frames, *origin)
            takes += _counted_parts(whole, _in_order(actor, labels[number]))
    return takes, rate


@torch.no_grad()
def _measure(
    frontend: FrontEnd, recording: Recording, fps: float | None, device: torch.device
) -> _Measured:
    values, times, numbers, state = [], [np.empty(0)], [np.empty(0, int)], None
    for frames, seconds, first in recording.chunks(frontend.max_side):
        numbers.append(np.arange(first, first + len(frames)))
        if seconds is None:
            if fps is None:
                raise InputError("Its frames carry no time. Give the frame rate with --fps.")
            seconds = numbers[-1] / fps
        times.append(seconds)
        measured, state = frontend(actor_axis_first(frames.to(device), recording), seconds, state)
        values.append(checked_finite(measured))
    joined = torch.cat(values, 1) if values else torch.empty(0)
    return _Measured(joined, np.concatenate(times), np.concatenate(numbers))


def _check_events(events: Sequence[Event], recording: Recording, frames: np.ndarray) -> None:
    count = frames[-1] + 1 if len(frames) else 0
    actors = recording.actors or ()
    for event in events:
        where = f"{event.label!r} at frames {event.start_frame} to {event.end_frame}"
        if not 0 <= event.start_frame <= event.end_frame < count:
            raise InputError(f"{where} is not a span within its {count} frames.")
        unnamed = event.actor is None and (event.is_marker or len(actors) == 1)
        if actors and event.actor not in actors and not unnamed:
            raise InputError(f"{where} needs one of the actors {actors}, not {event.actor!r}.")
    for actor in actors or [None]:
        gestures = [event for event in _in_order(actor, events) if not event.is_marker]
        for first, second in pairwise(gestures):
            if second.start_frame <= first.end_frame:
                raise InputError(
                    f"{first.label!r} and {second.label!r} overlap at frame {second.start_frame}. "
                    "One stream holds one gesture at a time."
                )


def _in_order(actor: str | None, events: Sequence[Event]) -> list[Event]:
    own = events if actor is None else events_of(events, actor)
    return sorted(own, key=lambda event: event.start_frame)


def _counted_parts(whole: Take, events: Sequence[Event]) -> Iterator[Take]:
    """Move events from source frames to ticks, and cut out what does not count."""
    counted = counted_frames(events, whole.frames[-1] + 1)[whole.frames]
    gestures: list[Event] = []
    free = 0
    for event in events:
        start = max(free, int(whole.frames.searchsorted(event.start_frame)))
        stop = max(start + 1, int(whole.frames.searchsorted(event.end_frame, "right")))
        if event.is_marker or stop > len(whole):
            continue
        # A gesture counts whole or not at all, since its remains would be no background.
        counted[start:stop] = 2 * counted[start:stop].sum() >= stop - start
        gestures.append(Event(event.label, start, stop - 1))
        free = stop
    labelled = replace(whole, events=tuple(gestures))
    edges = np.flatnonzero(np.diff(counted, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2).tolist():
        yield labelled.part(start, stop)
