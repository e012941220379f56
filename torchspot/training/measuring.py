"""Training recordings, measured once and kept in memory at the model's rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from torchspot.errors import InputError, listed, named_errors, untimed
from torchspot.events import Event
from torchspot.frontends.reader import Measured, Reader
from torchspot.pipeline.resampling import FRAME, Resampler
from torchspot.pipeline.stream import frame_times
from torchspot.progress import Progress
from torchspot.recording import GLANCE_SIDE, Recording, usual_fps


@dataclass(frozen=True, eq=False)
class Measurements:
    """One recording as a front end sees it, and its events."""

    name: str
    values: Tensor  # (actors, steps, values)
    frames: np.ndarray  # (steps,): the source frame of each step
    windows: Tensor | None = None  # (actors, steps, pixels): the last values, kept as bytes
    actors: Sequence[str | None] = (None,)
    events: Sequence[Event] = field(default=(), repr=False)
    original: int = 0  # The number of the first recording with the same frames.
    subject: str | None = None
    doubts: Sequence[str] = ()  # What the front end found doubtful, in sentences.

    def between(self, start: int, stop: int, actors: slice = slice(None)) -> Tensor:
        """Return `(actors, steps, values)` as the front end gave them."""
        values = self.values[actors, start:stop]
        if self.windows is None:
            return values
        return torch.cat([values, self.windows[actors, start:stop]], 2)


def usual_rate(recordings: Sequence[Recording]) -> float:
    """Return the median recording's frames a second."""
    rates = []
    for recording in recordings:
        if recording.fps is None and (chunk := next(iter(recording.chunks(GLANCE_SIDE)), None)):
            if chunk.times is None:
                raise untimed(recording.name)
            rates.append(usual_fps(chunk.times))
        rates.append(recording.fps)
    if not any(rates):
        raise InputError("No recording has two frames, so there is nothing to learn from.")
    return float(f"{np.quantile([rate for rate in rates if rate], 0.5, method='lower'):.6g}")


@torch.no_grad()
def measure(
    reader: Reader,
    source: Recording,
    events: Sequence[Event],
    rate: float,
    fps: float | None,
    progress: Progress,
) -> Measurements:
    """Read a recording that `reader` has opened. `fps` times it if it carries no time."""
    frontend = reader.frontend
    pixels = frontend.window_planes * frontend.window_side**2
    resampler = Resampler(rate, frontend.has_unknowns)
    values, windows, frames, count = [], [], [np.empty(0, int)], 0
    with named_errors(source.name):
        for part in _parts(reader, source, fps):
            steps = resampler.push(part)
            values.append(steps.values[..., :-pixels].clone() if pixels else steps.values)
            if pixels:
                whole = steps.values[..., -pixels:].nan_to_num().round()
                windows.append(whole.to(frontend.window_type))
            frames.append(steps.clock[:, FRAME].astype(int))
            count = part.first_frame + len(part.times)
            progress(f"Reading {source.name} ({frontend.kind})", count, source.frame_count())
        for event in events:
            if not 0 <= event.start_frame <= event.end_frame < count:
                raise InputError(f"{described(event)} is not a span within its {count} frames.")
    return Measurements(
        source.name,
        torch.cat(values, 1) if values else torch.empty(0, 0, 0),
        np.concatenate(frames),
        torch.cat(windows, 1) if windows else None,
        reader.actors or (None,),
        events,
        doubts=reader.doubts(),
    )


def assigned(
    events: Sequence[Event], actors: Sequence[str] | None, may_be_unnamed: bool = False
) -> list[Event]:
    """Return the events in order, each by one of a recording's actors, if it has any."""
    own = []
    for event in dict.fromkeys(events):
        actor = event.actor if actors else None
        if actors and actor is None and not event.is_marker and len(actors) == 1:
            actor = actors[0]
        may_lack = actor is None and (event.is_marker or may_be_unnamed)
        if actors and actor not in actors and not may_lack:
            who = "names no actor" if actor is None else f"is by {actor!r}, who is not tracked"
            raise InputError(
                f"{described(event)} needs one of the actors {listed(actors, 20)}, but {who}. "
                "Use those in the column 'actor'."
            )
        own.append(event if actor == event.actor else replace(event, actor=actor))
    return sorted(own, key=lambda event: event.start_frame)


def described(event: Event) -> str:
    """Name an event as the user knows it."""
    if event.length == 1:
        return f"{event.label!r} at frame {event.start_frame}"
    return f"{event.label!r} at frames {event.start_frame} to {event.end_frame}"


def _parts(reader: Reader, source: Recording, fps: float | None) -> Iterator[Measured]:
    for frames, times, first in source.chunks(reader.frontend.max_side):
        if times is None and fps is None:
            raise untimed(source.name)
        if len(frames):
            yield from reader.push(
                frames[None], frame_times(times, first, len(frames), fps or 1), first
            )
    yield from reader.flush()
