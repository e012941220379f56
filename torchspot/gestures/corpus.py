"""Training data, with all that follows from it before any model is fitted."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.frontends.base import FrontEnd
from torchspot.gestures.features import StepFeatures
from torchspot.gestures.folds import Folds, make_folds
from torchspot.gestures.settings import GestureSettings
from torchspot.gestures.splicing import Splicer
from torchspot.gestures.takes import Take

STEPS_A_GESTURE = 32
"""Frames are pooled until the usual gesture has about this many steps."""

LEAST_STEPS = 6
"""But the shortest class keeps this many."""

LITTLE_BACKGROUND = 0.1
"""With a smaller share of the frames, the examples are cut clips."""


class Corpus:
    """Takes, their classes' lengths, the step features that suit them, and their folds."""

    def __init__(
        self,
        frontend: FrontEnd,
        takes: Sequence[Take],
        fps: float,
        settings: GestureSettings,
        steps: StepFeatures | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        self.frontend, self.takes, self.fps, self.settings = frontend, list(takes), fps, settings
        events = [event for take in takes for event in take.events]
        if not events:
            raise InputError("No gesture is labelled. Label at least one example of each.")
        self.labels = list(labels or sorted({event.label for event in events}))
        if unknown := {event.label for event in events} - set(self.labels):
            raise InputError(f"The labels hold {min(unknown)!r}, but the bank has {self.labels}.")
        self.lengths = {
            label: np.array([event.length for event in events if event.label == label])
            for label in self.labels
        }
        self.usual_length = float(np.median([event.length for event in events]))
        self.background_share = 1 - sum(e.length for e in events) / sum(map(len, takes))
        self.device = takes[0].measurements.device
        if steps is None:
            steps = StepFeatures(settings.stride or self._stride())
            steps.fit(frontend, [take.measurements for take in takes])
        self.steps, self.stride = steps, steps.stride

    def _stride(self) -> int:
        shortest = min(np.median(lengths) for lengths in self.lengths.values())
        return max(1, min(round(self.usual_length / STEPS_A_GESTURE), int(shortest / LEAST_STEPS)))

    @cached_property
    def folds(self) -> Folds:
        return make_folds(self.takes, self.labels, self.settings.folds)

    @property
    def is_cut(self) -> bool:
        """Whether the examples come without their surroundings."""
        holders = [take for take in self.takes if take.events]
        inside = sum(event.length for take in holders for event in take.events)
        return inside > (1 - LITTLE_BACKGROUND) * sum(map(len, holders))

    @property
    def memory(self) -> int:
        """The steps of the longest event that a model can report."""
        longest = max(lengths.max(initial=1) for lengths in self.lengths.values())
        return max(256, 10 * int(longest) // self.stride)

    def features(self, take: Take) -> Tensor:
        """Return a take's `(steps, features)`."""
        return self.steps(self.frontend, take.measurements[None])[0]

    def span(self, event: Event) -> slice:
        """Return the steps that lie mostly within an event, or at least one."""
        start = min(round(event.start_frame / self.stride), event.end_frame // self.stride)
        return slice(start, max(start + 1, round((event.end_frame + 1) / self.stride)))

    def clips(
        self, takes: Sequence[Take], features: Sequence[Tensor] | None = None
    ) -> tuple[list[Tensor], list[str], list[str]]:
        """Return each example's features, label and name. `features` are the takes', if known."""
        clips, labels, names = [], [], []
        for take, steps in zip(takes, features or map(self.features, takes), strict=True):
            for event in take.events:
                clips.append(steps[self.span(event)])
                labels.append(event.label)
                names.append(take.describe(event))
        return clips, labels, names

    def splicer(self, takes: Sequence[Take]) -> Splicer:
        return Splicer(takes, self.labels, self.usual_length)

    def spliced(self, takes: Sequence[Take], seed: int) -> list[Take]:
        """Join the takes' examples by made-up movement, into streams that hold each about twice."""
        frames = int(
            12 * max(self.usual_length, *(x.mean() for x in self.lengths.values() if len(x)))
        )
        ticks = sum(event.length for take in takes for event in take.events)
        drawn = self.splicer(takes).draw(
            1 + 4 * ticks // frames, frames, np.random.default_rng(seed)
        )
        made = []
        for number, measurements in enumerate(drawn.measurements):
            gestures = drawn.gestures(number)
            events = tuple(Event(self.labels[model], start, end) for model, start, end in gestures)
            take = replace(
                takes[0], measurements=measurements, events=events, frames=np.arange(frames)
            )
            unfinished = gestures and gestures[-1][2] == frames - 1
            made.append(take.part(0, gestures[-1][1]) if unfinished else take)
        return [take for take in made if len(take)]
