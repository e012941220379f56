"""The stretches of measured recordings that count."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from torch import Tensor

from torchspot.events import Event, counted_frames, events_of, runs
from torchspot.training.measuring import Measurements, described

BLOCK_VALUES = 1 << 21
"""No more measurements become features at once, which for an hour of video takes a gigabyte."""


class Span(NamedTuple):
    """An example within a segment: the steps from `start` up to `stop`."""

    label: str
    start: int
    stop: int

    @property
    def length(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Segment:
    """One actor's unbroken, fully labelled stretch of a recording, with the examples in it."""

    source: Measurements
    actor: int
    start: int
    stop: int
    spans: tuple[Span, ...]

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def measurements(self) -> Tensor:
        """`(steps, values)`."""
        return self.source.between(self.start, self.stop, slice(self.actor, self.actor + 1))[0]

    @property
    def stored(self) -> list[Tensor]:
        """The same without a copy: the values, and then any windows as bytes."""
        kept = self.source.values, self.source.windows
        return [own[self.actor, self.start : self.stop] for own in kept if own is not None]

    @property
    def frames(self) -> np.ndarray:
        """The source frame of each step."""
        return self.source.frames[self.start : self.stop]

    def blocks(self, stride: int) -> Iterator[Tensor]:
        """Yield the `measurements` in parts of whole strides."""
        width = sum(table.shape[1] for table in self.stored)
        size = stride * (1 + BLOCK_VALUES // (width * stride))
        for start in range(0, len(self), size):
            yield self.part(start, min(start + size, len(self))).measurements

    def part(self, start: int, stop: int) -> "Segment":
        """Return the steps from `start` up to `stop`, with the examples that lie inside."""
        spans = tuple(
            Span(label, first - start, last - start)
            for label, first, last in self.spans
            if start <= first and last <= stop
        )
        return replace(self, start=self.start + start, stop=self.start + stop, spans=spans)

    def parts(self, kept: np.ndarray) -> list["Segment"]:
        """Return each unbroken run of the steps that a mask keeps."""
        return [self.part(start, stop) for start, stop in runs(kept).tolist()]

    def without(self, holes: Iterable[tuple[int, int]]) -> list["Segment"]:
        """Return the parts around some stretches, each given by its start and its stop."""
        kept = np.ones(len(self), bool)
        for start, stop in holes:
            kept[start:stop] = False
        return self.parts(kept)

    def cut(self, steps: Sequence[int] | np.ndarray) -> list["Segment"]:
        """Cut at these steps of the recording, or just before an example that lies across one."""
        starts, stops = np.array([*(span[1:] for span in self.spans), (len(self), len(self) + 1)]).T
        cuts = np.clip(np.subtract(steps, self.start), 0, len(self)).astype(int)
        cuts = np.minimum(cuts, starts[stops.searchsorted(cuts, "right")])
        return [self.part(*pair) for pair in pairwise(sorted({0, *cuts.tolist(), len(self)}))]

    def pauses(self) -> list[tuple[int, int]]:
        """Return the start and stop of the background before each example, and after the last."""
        starts = [0, *(span.stop for span in self.spans)]
        return list(zip(starts, [*(span.start for span in self.spans), len(self)], strict=True))

    def describe(self, span: Span) -> str:
        """Name one of the examples as the user knows it."""
        first, last = self.frames[[span.start, span.stop - 1]].tolist()
        return f"{self.source.name}, {described(Event(span.label, first, last))},"


def counted_segments(
    source: Measurements, labels: Collection[str], instants: bool
) -> Iterator[Segment]:
    """Move the events of some labels from frames to steps, and cut out what does not count."""
    frames, known = source.frames, source.values[..., 0].isfinite().cpu().numpy()
    for number, actor in enumerate(source.actors):
        events = events_of(source.events, actor)
        counted = counted_frames(events, frames[-1] + 1)[frames]
        own = [event for event in events if event.label in labels]
        spans = tuple(_moments(own, frames) if instants else _intervals(own, frames))
        # Before an actor first appears and after they leave, there is nothing to learn.
        there = known[number].copy()
        for _, start, stop in spans:
            # An example counts whole or not at all, since its remains would be no background.
            counted[start:stop] = 2 * counted[start:stop].sum() >= stop - start
            there[start:stop] = True
        counted &= np.maximum.accumulate(there) & np.maximum.accumulate(there[::-1])[::-1]
        yield from Segment(source, number, 0, len(frames), spans).parts(counted)


def _intervals(events: Sequence[Event], frames: np.ndarray) -> Iterator[Span]:
    free = 0
    for event in events:
        start = max(free, int(frames.searchsorted(event.start_frame)))
        stop = max(start + 1, int(frames.searchsorted(event.end_frame, "right")))
        if stop <= len(frames):
            yield Span(event.label, start, stop)
            free = stop


def _moments(events: Sequence[Event], frames: np.ndarray) -> Iterator[Span]:
    middles = [event.middle_frame for event in events]
    steps = ((frames[1:] + frames[:-1]) / 2).searchsorted(middles).tolist()
    for step, label in sorted(zip(steps, (event.label for event in events), strict=True)):
        yield Span(label, step, step + 1)
