"""One pass over a recording that keeps what a report needs, and none of the frames."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from torchspot.errors import DamagedRecordingError, InputError
from torchspot.evaluation.matching import Comparison
from torchspot.events import Event
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.feeding import feed
from torchspot.pipeline.stream import Streams
from torchspot.progress import Progress, silent
from torchspot.recording import Recording, Source, Times, as_recording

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
    model: Detector
    actors: Sequence[str]

    @cached_property
    def fps(self) -> float:
        """The mean rate."""
        span = self.times[-1] - self.times[0]
        return float((self.frames[-1] - self.frames[0]) / span) if span else 1.0

    def span_s(self, event: Event) -> tuple[float, float]:
        """Return the seconds at which an event begins and is over."""
        before, after = self.frames.searchsorted(event.span)
        near = slice(max(0, before - 1), after + 1)  # `interp` copies all that it is given.
        start, end = np.interp(event.span, self.frames[near], self.times[near])
        return float(start), float(end + 1 / self.fps)

    def compared(self, truth: Sequence[Event], threshold: float | None = None) -> Comparison:
        """Pair the truth with the events at one of the thresholds."""
        found = self.events[self.threshold if threshold is None else threshold]
        return Comparison(truth, found, int(self.frames[-1]) + 1, self.fps)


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
    threshold = model.threshold if threshold is None else threshold
    # A weak event can displace a strong one, so filtering one run would not equal `spot`.
    events: dict[float, list[Event]] = {level: [] for level in sorted({threshold, *thresholds})}
    streams = model.start(1, None, None, [*events], max_delay, curves=True)
    # These grow in place. Joining pieces at the end would hold a long recording's curves twice.
    numbers, times, clock = bytearray(), bytearray(), bytearray()
    scores: dict[tuple[str, str | None], bytearray] = defaultdict(bytearray)
    damage = None
    try:
        for chunk, results in feed(recording, streams, progress):
            same: dict[Event, Event] = {}  # Most events are found at many thresholds.
            for kept, found in zip(events.values(), results, strict=True):
                kept += (same.setdefault(event, event) for event in found)
            if chunk is not None:
                numbers += chunk.numbers.tobytes()
                times += chunk.seconds(model.rate).tobytes()
            steps, parts = named_curves(model, streams)
            if len(steps) or chunk is None:  # The actors may be unknown before the first step.
                clock += steps.tobytes()
                for key, part in parts.items():
                    scores[key] += part.astype(np.float32).tobytes()
    except DamagedRecordingError as error:
        damage = error
    if not times:
        raise damage or InputError(f"{recording.name}: it has no frames. Leave it out.")

    read = np.frombuffer(numbers, int), np.frombuffer(times), np.frombuffer(clock)
    curves = {key: np.frombuffer(values, np.float32) for key, values in scores.items()}
    actors = streams.reader.actors or ()
    return Inspection(recording, *read, curves, threshold, events, damage, model, actors)


def named_curves(
    model: Detector, streams: Streams
) -> tuple[Times, dict[tuple[str, str | None], np.ndarray]]:
    """Take the newly scored steps of one stream: their seconds, and curves by label and actor."""
    clock, values = streams.curves()
    actors: Sequence[str | None] = streams.reader.actors or (None,)
    if len(actors) > MOST_ACTORS:
        actors, values = (None,), values.max(0, keepdims=True)
    curves = {
        (label, actor): values[stream, :, column]
        for column, label in enumerate(model.labels)
        for stream, actor in enumerate(actors)
    }
    return clock, curves
