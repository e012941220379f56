"""Play a user of `torchspot label`, who marks one example a class and then answers from the truth.

TORCHSPOT_DATA=path/to/data python scripts/accuracy_labelling.py [RUN ...] [--seed N]

The user accepts a suggestion as it is if its label is right and its IoU is at least 0.5. One that
shares at least half of the shorter span with a true event is corrected, and any other is rejected.
Each of these is one answer, and so is each further event that has to be marked in the stretch that
the answer checks. Recordings of the training split are labelled, and the test split is scored.
"""

import argparse
import os
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch

import torchspot
from torchspot import Comparison, Event
from torchspot.io.options import ReadOptions
from torchspot.labelling.session import Session
from torchspot.labelling.spans import shared
from torchspot.labelling.suggestions import Suggestion
from torchspot.models import new_model

NOTICED = 0.25
"""The user sees an event if a stretch shows this share of it."""


class Run(NamedTuple):
    folder: str
    fps: float
    answers: int | None  # None reviews to the end.
    iou: float = 0.5
    settings: dict[str, Any] | None = None


RUNS = {
    "bulling": Run("bulling_imu", 32, 100),
    "shrec": Run("shrec2021", 50, 150, 0.25, {"features": "pose", "pose_layout": "xyz"}),
    "bulling-review": Run("bulling_imu", 32, None),
}


class User:
    """Knows each recording's true events, and counts what they do."""

    def __init__(self, session: Session, truth: Sequence[Sequence[Event]]) -> None:
        self.session, self.left, self.answers = session, [[*own] for own in truth], Counter[str]()

    def begin(self, random: np.random.Generator | None) -> None:
        """Mark the first example of each label, or a random one."""
        events = [(number, event) for number, own in enumerate(self.left) for event in own]
        order = range(len(events))[::-1] if random is None else random.permutation(len(events))
        for number, event in {events[n][1].label: events[n] for n in order}.values():
            self.session.mark(number, self._taken(number, event))

    def answer(self, suggestion: Suggestion) -> None:
        number, asked, spans = suggestion
        meant = asked and max(self.left[number], key=lambda e: _common(e, asked), default=None)
        if asked and meant and 2 * _common(meant, asked) < min(meant.length, asked.length):
            meant = None
        for event in [*self.left[number]]:
            seen = sum(shared(event.span, span) for span in spans)
            if event is not meant and seen >= NOTICED * event.length:
                self.session.mark(number, self._taken(number, event))
                self.answers["marked"] += 1
        is_right = asked and meant and Comparison([meant], [asked]).match() == [0]
        way = "accepted" if is_right else "corrected" if meant else "rejected" if asked else "quiet"
        meant = meant and self._taken(number, meant)
        self.session.answer(suggestion, asked if is_right else meant)
        self.answers[way] += 1

    def _taken(self, number: int, event: Event) -> Event:
        """Return a true event, without what a marked neighbour has taken of it."""
        self.left[number].remove(event)
        return trimmed(event, self.session.labels[number] or ())


def trimmed(event: Event, marked: Sequence[Event]) -> Event:
    start, end = event.span
    for other in (other for other in marked if not other.is_marker and _common(other, event)):
        if other.start_frame <= start:
            start = other.end_frame + 1
        else:
            end = other.start_frame - 1
    return Event(event.label, start, end)


def _common(one: Event, other: Event) -> int:
    return shared(one.span, other.span)


def read(table: Path, fps: float) -> tuple[list, list[list[Event]]]:
    files = torchspot.read_labels(table)
    return [torchspot.open_recording(f.path, fps) for f in files], [f.events for f in files]


def play(session: Session, truth: list, answers: int | None, seed: int, every: int) -> User:
    """Answer until the count is reached or nothing is asked, with a refit after `every` answers."""
    user, learnt = User(session, truth), -every
    user.begin(np.random.default_rng(seed) if seed else None)
    while answers is None or user.answers.total() < answers:
        if user.answers.total() >= learnt + every:
            session.learn()
            learnt = user.answers.total()
        if (suggestion := session.suggestion()) is None:
            break
        user.answer(suggestion)
    return user


def f1_of(model: Any, recordings: list, truth: list, iou: float) -> float:
    parts = (Comparison(own, model.spot(r)) for r, own in zip(recordings, truth, strict=True))
    return torchspot.score(parts, iou=iou).total.f1


def measure(run: Run, data: Path, out: Path, arguments: argparse.Namespace) -> None:
    recordings, truth = read(data / run.folder / "train.csv", run.fps)
    settings, start = run.settings or {}, time.process_time()
    session = Session(recordings, out, ReadOptions(fps=run.fps), settings, torch.device("cpu"))
    user = play(session, truth, run.answers, arguments.seed, arguments.every)
    labels = [[e for e in own or () if not e.is_marker] for own in session.labels]
    table = torchspot.score(map(Comparison, truth, labels)).total
    checked, frames = np.sum([(one.checked_frames, one.frames) for one in session.prospects], 0)
    print(f"  {user.answers.total()} answers: {dict(user.answers)}")
    print(f"  {checked / frames:.0%} checked, in {time.process_time() - start:.0f} s of CPU")
    print(f"  the table has {table.recall:.1%} of the events, and {table.false} false ones")
    if run.answers is None:
        print(f"  {user.answers.total() / table.true:.2f} answers an event")
        return
    session.learn()
    session.estimate()
    model, test = session.trained(), read(data / run.folder / "test.csv", run.fps)
    print(
        f"  expected F1 at IoU 0.5: {session.expected_f1:.3f} on the page, "
        f"{model.summary.expected_f1:.3f} of the saved model"
    )
    print(f"  test F1 {f1_of(model, *test, run.iou):.3f} at IoU {run.iou}")
    if arguments.baseline:
        model = new_model(recordings, truth, None, settings).fit(recordings, truth)
        print(f"  test F1 {f1_of(model, *test, run.iou):.3f} with all labels")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=[*RUNS])
    parser.add_argument("--seed", type=int, default=0, help="draws the first examples, if not 0")
    parser.add_argument("--every", type=int, default=10, help="answers between refits")
    parser.add_argument("--baseline", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    for name in arguments.runs:
        print(name, flush=True)
        with TemporaryDirectory() as folder:
            out = Path(folder, "labels.csv")
            measure(RUNS[name], Path(os.environ["TORCHSPOT_DATA"]), out, arguments)


if __name__ == "__main__":
    main()
