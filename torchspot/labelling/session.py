"""All that the page can do, apart from the web: changes to the table, and the model's questions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

import numpy as np
import torch

from torchspot.errors import InputError, listed, untimed
from torchspot.events import ENDS, Event
from torchspot.frontends.base import sample_frames
from torchspot.frontends.choice import suitable_kinds
from torchspot.frontends.layout import point_layout
from torchspot.frontends.players import PlayersFrontEnd
from torchspot.io.labels.timeline import Timeline
from torchspot.io.options import ReadOptions
from torchspot.io.paths import canonical
from torchspot.labelling.editing import Editor
from torchspot.labelling.learner import Labels, Learner
from torchspot.labelling.spans import Span
from torchspot.labelling.suggestions import Prospect, Suggestion, following, teaching
from torchspot.labelling.table import LabelTable
from torchspot.models import new_model, racket_reason
from torchspot.pipeline.detector import Detector
from torchspot.progress import Progress, silent
from torchspot.recording import Recording

PLAYERS = 2


class Guesses(NamedTuple):
    """A model's events in each recording, and the layer of each of their labels."""

    events: Sequence[Sequence[Event]]
    layers: dict[str, str | None]

    @classmethod
    def of(cls, events: Sequence[Sequence[Event]]) -> "Guesses":
        return cls(events, {event.label: event.layer for own in events for event in own})


class Session:
    """Recordings, their table, and a quick model that learns from it.

    A recording's `name` is its path. `settings` are those of the model to be trained. Changes are
    quick and safe from any thread; `learn`, `estimate`, `review` and `trained` take their time, one
    after another, and hold nothing up.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        out: Path,
        options: ReadOptions,
        settings: Mapping[str, Any],
        device: torch.device,
        is_review: bool = False,
    ) -> None:
        self.recordings, self.settings, self.device = recordings, dict(settings), device
        self.paths = [canonical(Path(recording.name)) for recording in recordings]
        self.timelines = [*map(_timeline, recordings)]
        self.table = LabelTable(out, dict(zip(self.paths, self.timelines, strict=True)), options)
        for path, recording in zip(self.paths, recordings, strict=True):
            if recording.given_tracks is not None:
                self.table.tracks[path] = Path(recording.given_tracks.name)
        self.actors = [(one.given_tracks or one).actors or () for one in recordings]
        self.lock, self.is_review = RLock(), is_review
        self.learner = Learner(recordings, self.settings, device)
        self.expected_f1: float | None = None
        self._learnt = self._reviewed = Guesses.of([()] * len(recordings))
        self._prospects: dict[tuple[int, bool], Prospect] = {}
        self._skipped: list[tuple[Span, ...]] = [()] * len(recordings)
        self._asked = Counter[str | None]()
        self._usual_features: str | None = None
        self._names_ends = False

    @property
    def labels(self) -> Labels:
        """Each recording's events and markers, or None for one that the table does not list."""
        with self.lock:
            return [self.table.sheet.events.get(path) for path in self.paths]

    @property
    def has_examples(self) -> bool:
        return any(not event.is_marker for own in self.labels for event in own or ())

    @property
    def named_actors(self) -> set[str]:
        """Whom the table names, also in recordings that are not open."""
        with self.lock:
            return self.table.sheet.actors

    @property
    def names_ends(self) -> bool:
        """Whether tracked players are `near` and `far`. Once the table names one, it decides."""
        if named := self.named_actors:
            self._names_ends = named <= {*ENDS}
        return self._names_ends

    @names_ends.setter
    def names_ends(self, names_ends: bool) -> None:
        if (named := self.named_actors) and names_ends != self.names_ends:
            raise InputError(
                f"{self.table.path.name} names the players {listed(sorted(named))}, so it "
                f"cannot take {'near and far' if names_ends else 'numbers'} too. Use another table."
            )
        self._names_ends = names_ends

    @property
    def may_rename_players(self) -> bool:
        """Whether it is still open if two tracked players have ends or numbers."""
        is_tracked = all(one.given_tracks is None for one in self.recordings)
        is_pair = self.settings.get("players") == PLAYERS
        return is_tracked and is_pair and not (self.is_review or self.named_actors)

    # Changes. Each is one step of undoing, and is on disk when it returns.

    def mark(self, number: int, event: Event, replaced: Event | None = None) -> Event:
        """Add an event to a recording, or put it in the place of another."""
        with self.lock, self.table.changing():
            return self._mark(number, event, replaced)

    def delete(self, number: int, event: Event) -> None:
        with self.lock, self.table.changing():
            self._editor(number).delete(event)

    def check(self, number: int, span: Span, is_checked: bool = True) -> None:
        """Say that all events in a stretch are marked, or take that back."""
        with self.lock, self.table.changing():
            editor = self._editor(number)
            editor.check([span], None) if is_checked else editor.uncheck(span)

    def answer(self, suggestion: Suggestion, event: Event | None) -> Event | None:
        """Accept a suggestion as this event, which may differ from it, or with None reject it."""
        number, asked, spans = suggestion
        with self.lock, self.table.changing():
            event = event and self._mark(number, event, None)
            self._editor(number).check(spans, asked.actor if asked else None)
            self._asked[asked.label if asked else None] += 1
        return event

    def skip(self, suggestion: Suggestion) -> None:
        """Ask about something else, and leave this unchecked."""
        number, event, spans = suggestion
        with self.lock:
            self._skipped[number] += (event.span,) if event else (*spans,)
            self._asked[event.label if event else None] += 1

    def step(self, back: bool) -> tuple[int, int] | None:
        """Undo or redo a change, and return a recording and a frame at which it shows."""
        with self.lock:
            before, after = (sheet.events for sheet in self.table.step(back))
        for number, path in enumerate(self.paths):
            if changed := {*before.get(path, ())} ^ {*after.get(path, ())}:
                return number, min(changed, key=lambda e: (e.is_marker, e.length)).start_frame
        return None

    # Questions.

    @property
    def prospects(self) -> list[Prospect]:
        """The recordings with the guesses of the model under review, and after those our own."""
        with self.lock:
            reviewed = self._with_guesses(self._reviewed)
            is_open = any(prospect.waiting for prospect in reviewed)
            return reviewed if is_open else self._with_guesses(self._learnt)

    def suggestion(self, after: tuple[int, int] | None = None) -> Suggestion | None:
        """Return what teaches most, or the next in time `after` a recording's frame."""
        with self.lock:
            prospects = self.prospects
            return following(prospects, *after) if after else teaching(prospects, self._asked)

    # Long work.

    def review(self, number: int, model: Detector, progress: Progress = silent) -> None:
        """Let a model's events in a recording be suggestions. Those before any damage count."""
        reader, found = model.frontend.reader(self.device, model.channels, None), list[Event]()
        try:
            reader.open(self.recordings[number])
            self.actors[number] = tuple(reader.actors or ())
            found.extend(model.watch(self.recordings[number], progress=progress))
        finally:
            events = self._reviewed.events
            self._reviewed = Guesses.of([*events[:number], found, *events[number + 1 :]])

    def follow_players(self) -> PlayersFrontEnd:
        """Take the videos for matches from now on, and return the front end that tracks them."""
        labels = [own or () for own in self.labels]
        if any(one.given_tracks is None for one in self.recordings):
            named = {event.actor for own in labels for event in own if event.actor}
            numbers = (int(name) for name in named if name.isdecimal())
            self.settings.setdefault("players", max(PLAYERS, len(named), *numbers))
        self.settings["features"] = "players"
        self.learner.names_ends = self.names_ends
        frontend = self.learner.frontend("players", labels)
        assert isinstance(frontend, PlayersFrontEnd)
        for number, one in enumerate(self.recordings):
            if one.given_tracks is None and frontend.view:
                self.actors[number] = frontend.view.actors
        return frontend

    def learn(self, progress: Progress = silent) -> None:
        """Refit the quick model to the table as it is now, and renew the suggestions."""
        labels, found = self.labels, [list[Event]() for _ in self.recordings]
        self.learner.names_ends = self.names_ends
        self.learner.measure(self.features, labels, progress)
        for number, actors in self.learner.actors.items():
            self.actors[number] = actors
        if self.has_examples:
            found = self.learner.guesses(labels, progress)
        self._learnt = Guesses.of(found)

    def estimate(self, progress: Progress = silent) -> None:
        """Renew `expected_f1`, for the table as it was last learnt."""
        self.expected_f1 = self.learner.expected_f1(progress) if self.has_examples else None

    def trained(self, progress: Progress = silent) -> Detector:
        """Return the model that `train` would make of these recordings' rows."""
        with self.lock:
            sheet = self.table.sheet
        known = [n for n, path in enumerate(self.paths) if path in sheet.events]
        recordings, paths = [self.recordings[n] for n in known], [self.paths[n] for n in known]
        labels = [sheet.events[path] for path in paths]
        if not self.has_examples:
            raise InputError("Mark at least one event first.")
        subjects = [sheet.cell(sheet.by_file[path], "subject") or None for path in paths]
        model = new_model(recordings, labels, None, self.settings).to(self.device)
        return model.fit(recordings, labels, subjects=subjects, progress=progress)

    @property
    def features(self) -> str:
        """The front end of the quick model: the user's, or the first that training would try."""
        if racket_reason(self.recordings, [own or () for own in self.labels], self.settings):
            return "players"
        if self._usual_features is None:
            named = self.settings.get("features")
            self._usual_features = named or suitable_kinds(self.recordings, self.settings)[0]
        return self._usual_features

    @property
    def point_width(self) -> int | None:
        """The values of a point, if the settings say that rows of numbers are poses."""
        first, layout = self.recordings[0], self.settings.get("pose_layout")
        if not layout and self.settings.get("features") == "pose" and first.kind == "signal":
            with suppress(InputError):  # The learner says what is wrong.
                layout = point_layout(sample_frames([first], 2000).float(), first, None)
        return layout and len(layout)

    def _editor(self, number: int) -> Editor:
        return Editor(self.table, self.paths[number], self.actors[number])

    def _mark(self, number: int, event: Event, replaced: Event | None) -> Event:
        spared = self.prospects[number].spared(event)
        return self._editor(number).mark(event, replaced, spared)

    def _with_guesses(self, guesses: Guesses) -> list[Prospect]:
        """Return each recording's prospect. One that has not changed keeps what it worked out."""
        prospects = []
        for number, (timeline, events) in enumerate(zip(self.timelines, self.labels, strict=True)):
            shape = timeline.frames or 0, 1 / timeline.step, self.actors[number] or (None,)
            own, skipped = guesses.events[number], self._skipped[number]
            new = Prospect(number, *shape, events, own, guesses.layers, skipped)
            key = number, guesses is self._reviewed
            if self._prospects.get(key) != new:
                self._prospects[key] = new
            prospects.append(self._prospects[key])
        return prospects


def _timeline(recording: Recording) -> Timeline:
    frames, times = recording.frame_count(), recording.times
    if not frames:
        raise InputError(f"{recording.name} has no frames. Leave it out.")
    if times is None and not recording.fps:
        raise untimed(recording.name)
    times = np.arange(frames) / (recording.fps or 1) if times is None else times
    return Timeline(frames, times, recording.fps, recording.origin_s)
