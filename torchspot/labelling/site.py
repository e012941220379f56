"""What the page is told: of the work so far, and of each recording."""

from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from torchspot.labelling.commands import bar_of
from torchspot.labelling.film import Film
from torchspot.labelling.session import Session
from torchspot.labelling.suggestions import Suggestion
from torchspot.labelling.table import Sheet
from torchspot.labelling.worker import Worker
from torchspot.layers import instant_labels, label_layers
from torchspot.report.bundle import bundled
from torchspot.report.names import short_names, without_folders
from torchspot.report.views import Numbers, clock, packed

SCRIPTS = "remote.js", "panel.js", "showing.js", "marking.js", "questions.js"

ROWS = 6000
"""A channel is sent in about this many rows, which is several for each pixel."""

OPEN_RECORDINGS = 2


class Site:
    """Answers the page's questions. Recordings are known by their numbers alone."""

    def __init__(self, session: Session, worker: Worker) -> None:
        self.session, self.worker = session, worker
        self.film = lru_cache(OPEN_RECORDINGS)(lambda number: Film(session.recordings[number]))
        self._numbers = lru_cache(OPEN_RECORDINGS)(self._read_numbers)
        self._sheet: Sheet | None = None
        self._changes, self._labels = 0, list[dict[str, Any]]()
        self._files = [*session.paths, *(Path(one.name) for one in session.recordings)]

    def page(self) -> str:
        names = short_names([str(path) for path in self.session.paths])
        title, is_review = self.session.table.path.name, self.session.is_review
        data = {"title": title, "names": names, "isReview": is_review}
        return bundled("torchspot.labelling", "label", data, *SCRIPTS)

    def recording(self, number: int) -> dict[str, Any]:
        """Describe what does not change."""
        timeline, numbers = self.session.timelines[number], self._numbers(number)
        assert timeline.frames and timeline.times is not None
        described = clock(np.arange(timeline.frames), timeline.times, 1 / timeline.step)
        described |= {"isVideo": not numbers, "signals": self.signals(number, 0, timeline.frames)}
        return described | (numbers.figure if numbers else {})

    def signals(self, number: int, first: int, stop: int) -> list[dict[str, Any]]:
        numbers = self._numbers(number)
        return numbers.signals(first, stop, 1 + (stop - first) // ROWS) if numbers else []

    def places(self, number: int, first: int, stop: int) -> dict[str, Any] | None:
        if numbers := self._numbers(number):
            return numbers.places(first, stop)
        known = self.worker.places.get(number)
        return packed(known[first:stop], first) if known is not None and known.size else None

    def suggestion(self, after: tuple[int, int] | None) -> dict[str, Any] | None:
        return _described(self.session.suggestion(after))

    def guess(self, number: int, first: int, stop: int) -> dict[str, Any] | None:
        """Return the suggestion about an open guess that the user has picked."""
        with self.session.lock:
            prospect = self.session.prospects[number]
            picked = (one for one in prospect.open if one.span == (first, stop - 1))
            return _described(next(map(prospect.about, picked), None))

    def state(self, number: int, known: str) -> dict[str, Any]:
        """Return what the worker is at, and all else unless the page has this `known` version."""
        session, worker = self.session, self.worker
        task = worker.task  # First, so that an idle worker's results are all in what follows.
        with session.lock:
            session.table.refresh()
            if session.table.sheet is not self._sheet:
                self._sheet, self._changes = session.table.sheet, self._changes + 1
                self._labels = self._count_labels()
                worker.wake()
                task = worker.task
            state = {
                "version": f"{number}.{self._changes}.{worker.version}",
                "task": task and (without_folders(task[0], self._files), task[1]),
                "actors": session.actors[number],
                "isSaving": worker.wants_model,
                "hasPlayers": bool(worker.wants_players or worker.places),
                "mayRename": session.may_rename_players,
            }
            return state if state["version"] == known else state | self._progress(number)

    def _progress(self, number: int) -> dict[str, Any]:
        session, worker, prospects = self.session, self.worker, self.session.prospects
        here, notes = prospects[number], (n for own in [*worker.notes.values()] for n in own)
        saved = worker.saved
        return {
            "labels": self._labels,
            "events": [*map(bar_of, here.marked)],
            "guesses": [*map(bar_of, here.open)],
            "layers": here.layers,
            "unchecked": here.unchecked,
            "seconds": [(one.checked_frames / one.fps, one.frames / one.fps) for one in prospects],
            "waiting": sum(len(one.waiting) for one in prospects),
            "expected": session.expected_f1,
            "notes": [without_folders(note, self._files) for note in dict.fromkeys(notes)],
            "saved": saved and (saved[0].name, saved[1].expected_f1, saved[1].sentences()),
            "canUndo": session.table.can_undo,
            "canRedo": session.table.can_redo,
        }

    def _count_labels(self) -> list[dict[str, Any]]:
        """Return the labels in the order of their first rows, so that each keeps its key."""
        sheet = self.session.table.sheet
        counts = Counter(r.event.label for r in sheet.rows if r.event and not r.event.is_marker)
        recordings = [*sheet.events.values()]
        instants = instant_labels(recordings)
        layers = label_layers(recordings, instants=instants)
        return [
            {"name": name, "count": count, "layer": layers[name], "isInstant": name in instants}
            for name, count in counts.items()
        ]

    def _read_numbers(self, number: int) -> Numbers | None:
        recording, frames = self.session.recordings[number], self.session.timelines[number].frames
        if recording.kind == "video":
            return None
        return Numbers(recording, frames or 0, self.session.point_width)


def _described(suggestion: Suggestion | None) -> dict[str, Any] | None:
    if suggestion is None:
        return None
    number, event, spans = suggestion
    return {"recording": number, "event": event and bar_of(event), "spans": spans}
