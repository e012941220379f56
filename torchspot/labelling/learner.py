"""The quick models behind the suggestions. Each recording is measured once, and a refit is fast.

A network finds gestures that vary much, and Gaussians those that fill most of a recording.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from torchspot.errors import InputError
from torchspot.evaluation.matching import frame_spans, intersecting
from torchspot.events import LABELLED, Event, Kind
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.players import PlayersFrontEnd
from torchspot.frontends.registry import make_frontend
from torchspot.models import new_model
from torchspot.pipeline.settings import DetectorSettings
from torchspot.progress import Progress
from torchspot.recording import Recording
from torchspot.training.examples import Examples
from torchspot.training.held_out import scored
from torchspot.training.intervals import generative_trial
from torchspot.training.kinds import grouped, is_state
from torchspot.training.measuring import Measurements, assigned, measure, usual_rate
from torchspot.training.segments import Segment
from torchspot.training.unchecked import as_intervals, roughly_scanned, scanned

BROAD, BROADEST = 0.6, 0.9
"""The least variance of a state, as a share of a feature's, and that with one example a label.

Wide states find new kinds of example.
"""

SURE = 0.6
"""The confidence from which a rough guess is not shown to the network as background."""

DOUBTED = 0.4
"""What is left of a guess's confidence if the network does not share it."""

LEAST_TESTED = 15
"""An F1 on fewer events says nothing."""

FOR_SAVED_MODEL = "states", "max_delay"
"""Settings that would only hinder the quick models, which pool steps and need not hurry."""

Labels = Sequence[Sequence[Event] | None]
"""Each recording's events and markers, or None for one that is not listed."""


class Learner:
    """Guesses events in all recordings from those that are marked. `settings` are a model's."""

    def __init__(
        self, recordings: Sequence[Recording], settings: Mapping[str, Any], device: torch.device
    ) -> None:
        self._recordings, self._device, self._given = recordings, device, settings
        self._key: object = None
        self._frontend: FrontEnd
        self._settings: DetectorSettings
        self._measured: dict[int, Measurements] = {}
        self._layers: list[Examples] = []
        self._channels = next((one.value_names for one in recordings if one.channels), None)
        self._rate = usual_rate(recordings)
        self.notes: list[str] = []
        self.names_ends = False
        """Whether tracked players are `near` and `far`, and not numbers, even with no label."""

    @property
    def actors(self) -> dict[int, tuple[str, ...]]:
        """Whom the front end tells apart in each recording that it has measured."""
        return {n: (*filter(None, source.actors),) for n, source in self._measured.items()}

    def frontend(self, kind: str, labels: Labels) -> FrontEnd:
        """Return a front end that has learnt from the recordings."""
        frontend = make_frontend(kind, self._given).to(self._device).eval()
        frontend.training_fps = self._rate
        frontend.learn(self._recordings, [events or [] for events in labels], self._channels)
        if isinstance(frontend, PlayersFrontEnd) and frontend.view:
            frontend.view = frontend.view.model_copy(update={"ends": self.names_ends})
        return frontend

    def measure(self, kind: str, labels: Labels, progress: Progress) -> None:
        """Read the recordings with this front end, unless that is done."""
        if self._key == (key := (kind, dict(self._given), self.names_ends)):
            return
        self._key = None
        self.notes, self._measured, self._frontend = [], {}, self.frontend(kind, labels)
        for number, recording in enumerate(self._recordings):
            reader = self._frontend.reader(self._device, self._channels, None)
            try:
                found = measure(reader, reader.open(recording), [], self._rate, None, progress)
            except InputError as error:
                self.notes.append(f"No suggestions for {error}")
            else:
                self._measured[number] = replace(found, original=number)
        self._key = key

    @torch.no_grad()
    def guesses(self, labels: Labels, progress: Progress) -> list[list[Event]]:
        """Refit, and return all that might be an event in each recording."""
        listed = [events or [] for events in labels]
        settings = new_model(self._recordings, listed, None, self._given).settings
        self._settings = settings.model_copy(update=dict.fromkeys(FOR_SAVED_MODEL))
        sources = {
            number: replace(source, events=_with_actors(labels[number], source))
            for number, source in self._measured.items()
        }
        found: list[list[Event]] = [[] for _ in labels]
        self._layers = []
        for layer in self._examples([*sources.values()]):
            examples = as_intervals(layer)
            broad = examples.of(examples.segments)
            floor = max(BROAD, BROADEST * len(examples.labels) / sum(examples.counts.values()))
            broad.settings = self._settings.model_copy(update={"variance_floor": floor})
            eager = roughly_scanned(broad, [*sources.values()], progress)
            careful = scanned(examples, {one: _sure(eager[one]) for one in eager}, progress)
            self._layers.append(examples)
            for number, source in sources.items():
                own = [*careful[source], *_doubted(eager[source], careful[source])]
                found[number] += map(_at_middle, own) if layer.are_instants else own
        return found

    @torch.no_grad()
    def expected_f1(self, progress: Progress) -> float | None:
        """Return the F1 of Gaussian models on checked time that they did not learn from."""
        layers = [examples for examples in self._layers if examples.can_hold_out]
        trials = [generative_trial(examples, progress) for examples in layers]
        tested = [trial for trial in trials if trial.held_out]
        count = sum(sum(trial.examples.counts.values()) for trial in tested)
        return scored(tested).total.f1 if count >= LEAST_TESTED else None

    def _examples(self, sources: Sequence[Measurements]) -> Iterator[Examples]:
        settings, frontend, rate = self._settings, self._frontend, self._rate
        events = [source.events for source in sources]
        present = {event.label for own in events for event in own}
        given = {label: kind for label, kind in settings.kinds.items() if label in present}
        layers = {label: name for label, name in settings.layers.items() if label in present}

        def kind_of(label: str, segments: Sequence[Segment]) -> Kind:
            if label in given:
                return given[label]
            return "state" if is_state(label, segments, frontend, rate) else "gesture"

        for group in grouped(events, [source.name for source in sources], given, layers, rate):
            if examples := Examples.gathered(frontend, sources, group, kind_of, rate, settings):
                yield examples


def _with_actors(events: Sequence[Event] | None, source: Measurements) -> list[Event]:
    if events is None:
        return [Event(LABELLED, 0, -1)]
    return assigned(events, [actor for actor in source.actors if actor])


def _sure(guesses: Sequence[Event]) -> list[Event]:
    return [guess for guess in guesses if (guess.confidence or 0) >= SURE]


def _doubted(guesses: Sequence[Event], surer: Sequence[Event]) -> list[Event]:
    """Return the guesses that meet none of the `surer` ones, with less confidence."""
    pairs = np.transpose(intersecting(frame_spans(guesses), frame_spans(surer))).tolist()
    met = {one for one, other in pairs if guesses[one].actor == surer[other].actor}
    return [
        replace(guess, confidence=DOUBTED * (guess.confidence or 0))
        for number, guess in enumerate(guesses)
        if number not in met
    ]


def _at_middle(event: Event) -> Event:
    return replace(event, start_frame=event.middle_frame, end_frame=event.middle_frame)
