"""One pass over a recording that keeps what a report needs, and none of the frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from torchspot.detection.base import Detector, Source
from torchspot.detection.sources import actor_axis_first, named_errors
from torchspot.detection.timebase import SECONDS
from torchspot.errors import DamagedRecordingError, InputError
from torchspot.evaluation.matching import Comparison
from torchspot.events import Event
from torchspot.progress import Progress, silent
from torchspot.recording import Recording, Times, as_recording

THRESHOLDS = tuple(step / 20 for step in range(21))
MOST_ACTORS = 4
"""With more actors than this, a label has one curve: their highest score."""


@dataclass(frozen=True)
class Inspection:
    """A model's scores over a recording, and the events that `spot` gives at each threshold."""

    recording: Recording
    frames: np.ndarray  # The numbers of the frames that were read,
    times: Times  # and their seconds.
    score_times: Times
    curves: dict[tuple[str, str | None], np.ndarray]  # By label and actor.
    threshold: float
    events: dict[float, list[Event]]
    damage: DamagedRecordingError | None

    @property
    def fps(self) -> float:
        """The mean rate."""
        span = self.times[-1] - self.times[0]
        return float((self.frames[-1] - self.frames[0]) / span) if span else 1.0

    def span_s(self, event: Event) -> tuple[float, float]:
        """Return the seconds at which an event begins and is over."""
        start, end = np.interp([event.start_frame, event.end_frame], self.frames, self.times)
        return float(start), float(end + 1 / self.fps)

    def compared(self, truth: Sequence[Event], threshold: float | None = None) -> Comparison:
        """Pair the truth with the events at one of the thresholds."""
        found = self.events[self.threshold if threshold is None else threshold]
        return Comparison(truth, found, int(self.frames[-1]) + 1, self.fps)


@torch.no_grad()
def inspect(
    model: Detector,
    recording: Source,
    *,
    threshold: float | None = None,
    thresholds: Sequence[float] = THRESHOLDS,
    max_delay: float | None = None,
    progress: Progress = silent,
) -> Inspection:
    """Score every frame, and spot at `threshold`, by default the model's, and at `thresholds`.

    A damaged recording gives what could be read, and its error as `damage`.
    """
    recording = as_recording(recording)
    source = model.conformed(recording)
    threshold = model.threshold if threshold is None else threshold
    # A weak event can displace a strong one, so filtering one run would not equal `spot`.
    events: dict[float, list[Event]] = {level: [] for level in sorted({threshold, *thresholds})}
    runs = [model.streams(source.actors or 1, threshold=t, max_delay=max_delay) for t in events]
    leader, probe = runs[0], model.probe(len(source.actors or [None]))
    numbers, times, score_times, scores, damage = [], [], [], [], None

    def keep(results: Sequence[list[list[Event]]]) -> None:
        for found, streams in zip(events.values(), results, strict=True):
            found += (event for stream in streams for event in stream)

    with named_errors(source.name), model.evaluating():
        try:
            for frames, seconds, first in source.chunks(model.max_side):
                numbers.append(np.arange(first, first + len(frames)))
                times.append(numbers[-1] / model.rate if seconds is None else seconds)
                led = leader.push(actor_axis_first(frames, source), times[-1], first_frame=first)
                keep([led, *(run.follow(leader) for run in runs[1:])])
                if leader.ticks is not None and len(leader.ticks.clock):
                    score_times.append(leader.ticks.clock[:, SECONDS])
                    if (scored := probe.scores(leader.ticks)) is not None:
                        scores.append(scored.cpu())
                progress(source.name, first + len(frames), source.frame_count())
        except DamagedRecordingError as error:
            damage = error
        if not times:
            raise damage or InputError("It has no frames. Leave it out.")
        keep([run.flush() for run in runs])
        if (scored := probe.last_scores()) is not None:
            scores.append(scored.cpu())

    clock, actors = np.concatenate(score_times), source.actors or (None,)
    values = np.zeros((len(actors), len(clock), len(model.labels)), np.float32)
    if scores:
        known = torch.cat(scores, 1)[:, : len(clock)]
        values[:, : known.shape[1]] = known.numpy()
    else:
        _mark_events(values, events[min(events)], clock, actors, model.labels)
    if len(actors) > MOST_ACTORS:
        actors, values = (None,), values.max(0, keepdims=True)
    curves = {
        (label, actor): values[stream, :, column]
        for column, label in enumerate(model.labels)
        for stream, actor in enumerate(actors)
    }
    read = np.concatenate(numbers), np.concatenate(times)
    return Inspection(recording, *read, clock, curves, threshold, events, damage)


def _mark_events(
    values: np.ndarray,
    events: Sequence[Event],
    clock: Times,
    actors: Sequence[str | None],
    labels: Sequence[str],
) -> None:
    """Stand in for the scores of a model that shows none, by the confidences of its events."""
    for event in events:
        stream = actors.index(event.actor) if event.actor in actors else 0
        tick = min(int(clock.searchsorted(event.end_s or 0)), len(clock) - 1)
        values[stream, tick, labels.index(event.label)] = event.confidence
