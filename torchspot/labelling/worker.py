"""The thread that does all long work, so that the page never waits for it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from threading import Event, Thread

import numpy as np

from torchspot.errors import InputError
from torchspot.io.checkpoint import save
from torchspot.labelling.session import Session
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.summary import TrainingSummary
from torchspot.report.images import readable
from torchspot.report.sights import players_in

REFITS_AN_ESTIMATE = 15
"""An estimate of the F1 gives way to new suggestions, but only so many times in a row."""


class _InterruptedError(Exception):
    """Something more pressing has come up."""


class Worker:
    """Keeps the session's suggestions up with its table. A `model`'s events are reviewed first."""

    def __init__(self, session: Session, model: Detector | None = None) -> None:
        self._session, self._model = session, model
        self.version = 0
        """It rises whenever the suggestions or the figures change."""
        self.task: tuple[str, float | None] | None = ("Starting", None)
        self.notes: dict[str, list[str]] = {}
        self.places: dict[int, np.ndarray] = {}
        """Where the players of each video are: `(frames, actors * 2)` shares of the picture."""
        self.saved: tuple[Path, TrainingSummary] | None = None
        self.wants_model = self.wants_players = False
        self._is_stopped, self._woken = False, Event()
        self._gives_way: Callable[[], bool] = bool
        self._learnt: object = None
        self._unestimated = 0
        self._followed_ends: bool | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        (thread := Thread(target=self._run, daemon=True)).start()
        self.wake()
        try:
            yield
        finally:
            self._is_stopped = True
            self.wake()
            thread.join()

    def wake(self) -> None:
        """Say that the table or what is wanted has changed."""
        self.task = self.task or ("Learning", None)
        self._woken.set()

    def _run(self) -> None:
        session = self._session
        self._attempt("start", self._start)
        while self._woken.wait() and not self._is_stopped:
            self._woken.clear()
            if self._model:
                self._attempt("review", self._review)
            if self.wants_players or self._are_renamed():
                self._followed_ends = session.names_ends
                self._attempt("players", self._follow, self._are_renamed)
                self.wants_players, self._learnt = False, None
            if (sheet := session.table.sheet) is not self._learnt:
                self._learnt = sheet
                self._attempt(
                    "learning", self._learn, lambda: self.wants_players or self._are_renamed()
                )
            if self.wants_model:
                self._attempt("saving", self._save)
                self.wants_model = False
            if self._unestimated:
                is_due = self._unestimated >= REFITS_AN_ESTIMATE
                self._attempt("estimate", self._estimate, bool if is_due else self._woken.is_set)
            self.task = ("Learning", None) if self._woken.is_set() else None

    def _attempt(
        self, name: str, work: Callable[[], list[str] | None], gives_way: Callable[[], bool] = bool
    ) -> None:
        """Do some work, and keep its messages. Whatever goes wrong, labelling can go on."""
        self._gives_way = gives_way
        try:
            self._progress("Learning", 0, None)
            self.notes[name] = work() or []
        except _InterruptedError:
            return
        except InputError as error:
            self.notes[name] = [str(error)]
        except Exception as error:
            logging.getLogger(__name__).exception("The %s failed.", name)
            self.notes[name] = [f"The {name} failed: {error!r}. The table is not affected."]
        self.version += 1

    def _progress(self, task: str, done: float, total: float | None) -> None:
        if self._is_stopped or self._gives_way():
            raise _InterruptedError
        self.task = task, min(1, done / total) if total else None

    def _start(self) -> None:
        session = self._session
        has_tracks = any(one.given_tracks is not None for one in session.recordings)
        is_video = session.recordings[0].kind == "video"
        self.wants_players |= is_video and (has_tracks or session.features == "players")

    def _are_renamed(self) -> bool:
        """Whether the rings have names that the table cannot take."""
        return self._followed_ends is not None and self._followed_ends != self._session.names_ends

    def _follow(self) -> None:
        session = self._session
        self.places.clear()
        frontend = session.follow_players()
        for number, video in enumerate(session.recordings):
            frames, done = session.timelines[number].frames or 0, 0
            chunks = readable(video, 1, frontend.max_side)
            for actors, shares in players_in(frontend, video, chunks, session.device):
                self._progress(f"Following the players in {video.name}", done, frames)
                if number not in self.places:
                    self.places[number] = np.full((frames, 2 * len(actors)), np.nan, np.float32)
                    session.actors[number] = (*filter(None, actors),)
                self.places[number][done : done + len(shares)] = shares.flatten(1)
                done += len(shares)
            self.version += 1

    def _review(self) -> list[str]:
        model, self._model, failures = self._model, None, []
        assert model is not None
        for number in range(len(self._session.recordings)):
            try:
                self._session.review(number, model, self._progress)
            except InputError as error:
                failures.append(str(error))
            self.version += 1
        return failures

    def _learn(self) -> list[str]:
        self._session.learn(self._progress)
        self._unestimated += 1
        return self._session.learner.notes

    def _estimate(self) -> None:
        self._session.estimate(lambda _, *done: self._progress("Estimating the F1", *done))
        self._unestimated = 0

    def _save(self) -> None:
        """Write beside the table, over no model but the one that was saved here before."""
        model, table = self._session.trained(self._progress), self._session.table.path
        names = (f"{table.stem}{f'-{n}' * (n > 1)}.safetensors" for n in count(1))
        unused = (path for path in map(table.with_name, names) if not path.exists())
        save(model, path := self.saved[0] if self.saved else next(unused))
        self.saved = path, model.summary
