"""A user's recordings and labels, checked, and read at most once by each front end."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import torch

from torchspot.errors import named_errors, warn
from torchspot.evaluation.copies import without_copies
from torchspot.events import Event
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.reader import Reader
from torchspot.frontends.registry import frontend_class, make_frontend
from torchspot.progress import Progress
from torchspot.recording import Recording, Source
from torchspot.training.measuring import Measurements, assigned, measure, usual_rate


class _Opened(NamedTuple):
    reader: Reader
    source: Recording
    events: list[Event]


class Labelled:
    """Recordings with the events and the subject of each. `fps` times those with no time.

    `channels` default to those of most recordings. A copy with the same labels is left out.
    """

    def __init__(
        self,
        recordings: Sequence[Source],
        labels: Sequence[Sequence[Event]],
        subjects: Sequence[str | None] | None,
        fps: float | None,
        device: torch.device,
        channels: tuple[str, ...] | None = None,
    ) -> None:
        kept, self.notes = without_copies(recordings, labels, subjects)
        self.recordings, self.labels = [x.recording for x in kept], [x.events for x in kept]
        self._origins = [(x.original, x.subject) for x in kept]
        self.fps, self.device = fps, device
        self.channels = channels or self._usual_channels()

        self.is_choosing = False  # The doubts of a front end that may not be chosen must wait.
        self._doubted: set[FrontEnd] = set()
        self._frontends: dict[str, tuple[dict[str, Any], FrontEnd]] = {}
        self._opened: dict[FrontEnd, list[_Opened]] = {}
        self._measured: dict[FrontEnd, list[Measurements]] = {}

    @cached_property
    def rate(self) -> float:
        """The steps a second of a model that learns from them."""
        return self.fps or usual_rate(self.recordings)

    def frontend(self, kind: str, settings: Mapping[str, Any]) -> FrontEnd:
        """Return a registered front end that has learnt from the recordings."""
        taken = {name: settings[name] for name in frontend_class(kind).settings if name in settings}
        known, frontend = self._frontends.get(kind, (None, None))
        if frontend is None or known != taken:
            if frontend is not None:  # A match's measurements are too large to keep several.
                self._opened.pop(frontend, None)
                self._measured.pop(frontend, None)
            frontend = make_frontend(kind, taken).to(self.device)
            frontend.learn(self.recordings, self.labels, self.channels)
            self._frontends[kind] = taken, frontend
        return frontend

    def events(self, frontend: FrontEnd) -> list[list[Event]]:
        """Return each recording's events, with the actors that the front end will give."""
        return [one.events for one in self._open(frontend)]

    def channels_read(self, frontend: FrontEnd) -> tuple[str, ...] | None:
        """Return the names of what the front end takes from the recordings."""
        return next((o.source.value_names for o in self._open(frontend) if o.source.channels), None)

    def measured(self, frontend: FrontEnd, progress: Progress) -> list[Measurements]:
        """Return those that have frames, as the front end sees them."""
        if frontend not in self._measured:
            frontend.training_fps = self.rate
            self._measured[frontend] = [
                replace(measured, original=first, subject=subject)
                for one, (first, subject) in zip(self._open(frontend), self._origins, strict=True)
                if len((measured := measure(*one, self.rate, self.fps, progress)).frames)
            ]
        if not self.is_choosing and frontend not in self._doubted:
            self._doubted.add(frontend)
            for source in self._measured[frontend]:
                for doubt in source.doubts:
                    warn(f"{source.name}: {doubt}")
        return self._measured[frontend]

    def _usual_channels(self) -> tuple[str, ...] | None:
        """Return the names that most recordings have, or at a tie the fewest. Note any others."""
        named = [(one.name, names) for one in self.recordings if (names := one.value_names)]
        sets = [frozenset(map(str.casefold, names)) for _, names in named]
        if not (counts := Counter(sets)):
            return None
        usual = max(counts, key=lambda names: (counts[names], -len(names)))
        for file, names in named:
            if others := ", ".join(name for name in names if name.casefold() not in usual):
                self.notes.append(f"Only some recordings, such as {file}, have {others}: left out.")
                break
        return named[sets.index(usual)][1]

    def recording_of(self, source: Measurements) -> Recording:
        """Return the recording whose frames were measured."""
        return self.recordings[[first for first, _ in self._origins].index(source.original)]

    def _open(self, frontend: FrontEnd) -> list[_Opened]:
        """Check every recording against its labels before the long work of reading any."""
        if frontend not in self._opened:
            opened = []
            for recording, events in zip(self.recordings, self.labels, strict=True):
                reader = frontend.reader(self.device, self.channels, None)
                with named_errors(recording.name):
                    source = reader.open(recording)
                    own = assigned(events, reader.actors, frontend.tells_actors)
                    opened.append(_Opened(reader, source, own))
            self._opened[frontend] = opened
        return self._opened[frontend]
