"""New training streams, spliced from the examples and the background.

Splicing gives a network what recordings lack: any gesture after any other, at other speeds, and
for cut clips something in between. A stream is planned as rows that each blend two recorded steps.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.ops.devices import upload
from torchspot.training.holds import holds
from torchspot.training.segments import Segment

BACKGROUND = -1

LITTLE_BACKGROUND = 0.1
"""With a smaller share of the steps, the examples are cut clips or follow each other at once."""

SPEED_SPREAD = 0.25
"""Of the logarithm of a replay's speed. People differ about this much."""

HURRIED = 0.6
"""The share of replays in which a gesture's opening hold is cut short, and likewise its closing."""

MOST_EXCERPTS = 4
"""A replayed bout of a state is lengthened by up to so many parts of others."""

INVENTIONS = {
    "rest": 0.25,
    "posture": 0.2,  # Held still, halfway between two gestures.
    "mixture": 0.22,
    "fragment": 0.25,
    "jumble": 0.08,
}
"""The shares of the kinds of invented background."""


class Spliced(NamedTuple):
    """Streams of one length, and for each step the gesture that it belongs to."""

    measurements: Tensor  # (streams, time, values)
    models: np.ndarray  # (streams, time): BACKGROUND outside gestures
    progress: np.ndarray  # The share of the gesture that is done.
    elapsed: np.ndarray  # The steps since it began.

    def examples(self, stream: int) -> list[tuple[int, int, int]]:
        """Return the model, start and stop of each example in a stream."""
        models, elapsed = self.models[stream], self.elapsed[stream]
        ends = np.flatnonzero((models != BACKGROUND) & (np.append(elapsed[1:], 0) == 0))
        return [(int(models[end]), int(end - elapsed[end]), int(end + 1)) for end in ends]


class _Plan(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    blend: np.ndarray
    real: bool = False  # Whether it replays a stretch, whose labels then hold.


class _Example(NamedTuple):
    """The rows of a gesture, within those of its segment."""

    low: int
    start: int
    stop: int
    high: int


class Splicer:
    """Draws streams from segments. With little real background, it invents most of it.

    If it `hurries`, the holds of gestures are often cut short.
    """

    def __init__(
        self,
        segments: Sequence[Segment],
        labels: Sequence[str],
        lasting: Sequence[int],
        usual_length: float,
        speed_range: float = 1.0,
        hurries: bool = False,
    ) -> None:
        self.usual_length, self.speed_range = usual_length, speed_range
        self.lasting = np.isin(range(len(labels) + 1), lasting)  # By model, the background last.
        models = {label: model for model, label in enumerate(labels)}
        # Windows stay bytes, since an hour of them would be half a gigabyte as floats.
        parts = zip(*(segment.stored for segment in segments), strict=True)
        self.table, *self.windows = map(torch.cat, parts)
        self.models = np.full(len(self.table), BACKGROUND)
        self.gesture_start = np.zeros(len(self.table), int)
        self.gesture_length = np.ones(len(self.table), int)
        self._by_model: dict[int, list[_Example]] = {}
        self._holds: dict[int, list[np.ndarray]] = {}  # By the row at which a gesture starts.
        pauses = []
        offset = 0
        for segment in segments:
            for span in segment.spans:
                start, stop = offset + span.start, offset + span.stop
                self.models[start:stop] = models[span.label]
                self.gesture_start[start:stop] = start
                self.gesture_length[start:stop] = span.length
                example = _Example(offset, start, stop, offset + len(segment))
                self._by_model.setdefault(models[span.label], []).append(example)
            for span, (opening, _, closing) in holds(segment).items() if hurries else ():
                self._holds[offset + span.start] = [offset + opening, offset + closing]
            pauses += [(offset + start, offset + stop) for start, stop in segment.pauses()]
            offset += len(segment)
        self.examples = list(self._by_model.values())
        self.pauses = np.array(pauses)
        self.pause_ends = (self.pauses[:, 1] - self.pauses[:, 0]).cumsum()
        self.real_share = min(1.0, 2 * self.pause_ends[-1] / len(self.table))
        # Less may be only the slivers of states that their labels missed.
        self._has_background = self.pause_ends[-1] >= LITTLE_BACKGROUND * len(self.table)

    def draw(
        self, streams: int, steps: int, random: np.random.Generator, every: int = 1
    ) -> Spliced:
        """Return `streams` new streams of `steps` steps, measured in the middle of `every` few."""
        plans = [_joined(list(self._plans(steps, random)), steps) for _ in range(streams)]
        first, second, blend, real = map(np.stack, zip(*plans, strict=True))
        nearest = np.where(blend < 0.5, first, second)
        models = np.where(real, self.models[nearest], BACKGROUND)
        start = self.gesture_start[nearest]
        progress = ((first + blend - start + 0.5) / self.gesture_length[nearest]).clip(0, 0.999)
        # A state has no course, and one bout of it runs on into the next.
        progress[lasting := self.lasting[models]] = 0
        begins = (np.diff(start, prepend=0) != 0) | (np.diff(progress, prepend=0) < 0)
        begins = begins & ~lasting | (np.diff(models, prepend=BACKGROUND) != 0)
        places = np.arange(steps)
        elapsed = places - np.maximum.accumulate(places * begins, 1)

        first, second, blend = (a[:, every // 2 :: every].copy() for a in (first, second, blend))
        here, there = (self._rows(upload(rows, self.table.device)) for rows in (first, second))
        weights = upload(blend, self.table.device, self.table.dtype)[..., None]
        return Spliced(here.lerp(there, weights), models, progress, elapsed)

    def _rows(self, rows: Tensor) -> Tensor:
        return torch.cat([table[rows] for table in (self.table, *self.windows)], -1)

    def _plans(self, steps: int, random: np.random.Generator) -> Iterator[_Plan]:
        last = None
        while steps > 0:
            plan = self._piece(random)
            if (
                last is not None
                and random.random() < 0.7
                and not self._one_state(last, plan.first[0])
            ):
                glide = _glide(last, plan.first[0], self._duration(0, 0.8, random))
                steps -= len(glide.first)
                yield glide
            steps -= len(plan.first)
            last = (plan.first if plan.blend[-1] < 0.5 else plan.second)[-1]
            yield plan

    def _piece(self, random: np.random.Generator) -> _Plan:
        if self.examples and random.random() < 0.6:
            return self._twice(random) if random.random() < 0.1 else self._gesture(random)
        if random.random() < 0.85 * self.real_share or not self.examples:
            return self._background(random)
        return self._invented(random)

    def _one_state(self, one: int, other: int) -> bool:
        """Whether two rows show the same state, so that what lies between is no background."""
        return bool(self.lasting[self.models[one]] and self.models[one] == self.models[other])

    def _example(self, random: np.random.Generator) -> _Example:
        examples = self.examples[random.integers(len(self.examples))]
        return examples[random.integers(len(examples))]

    def _gesture(self, random: np.random.Generator) -> _Plan:
        """Replay an example with some of what really came before and after it."""
        low, start, stop, high = self._example(random)
        before, after = (random.uniform(-1, 2, 2).clip(0) * self.usual_length).astype(int)
        first, last = max(low, start - before), min(high, stop + after)
        # A neighbour that would be cut is left out.
        if self._in_gesture(first) and self.gesture_start[first] < first:
            first = self.gesture_start[first] + self.gesture_length[first]
        if last < high and self._in_gesture(last):
            last = self.gesture_start[last]
        if not self.lasting[self.models[start]]:
            shares = np.ones(last - first)
            for rows in self._holds.get(start, ()):
                if random.random() < HURRIED:
                    shares[rows[(first <= rows) & (rows < last)] - first] = random.random() ** 3
            return self._replay(first, last, random, shares)
        # A bout keeps its way in and its way out, and lasts for as long as is drawn.
        edge = min(self._duration(0.1, 0.5, random), (stop - start + 1) // 2)
        middle = [self._excerpt(start, random) for _ in range(random.integers(MOST_EXCERPTS + 1))]
        plans = (
            self._replay(first, start + edge, random),
            *middle,
            self._replay(stop - edge, last, random),
        )
        return _Plan._make([*_joined(plans)[:3], True])

    def _in_gesture(self, row: int) -> bool:
        return bool(self.models[row] != BACKGROUND and not self.lasting[self.models[row]])

    def _excerpt(self, row: int, random: np.random.Generator) -> _Plan:
        """Replay a part of any bout of the state that a row shows."""
        bouts = self._by_model[self.models[row]]
        _, start, stop, _ = bouts[random.integers(len(bouts))]
        size = min(self._duration(0.5, 1.5, random), max(1, int(0.8 * (stop - start))))
        start += int(random.integers(stop - start - size + 1))
        return self._replay(start, start + size, random)

    def _twice(self, random: np.random.Generator) -> _Plan:
        """Repeat a gesture at once."""
        examples = self.examples[random.integers(len(self.examples))]
        if self.lasting[self.models[examples[0].start]]:
            return self._gesture(random)
        chosen = random.integers(len(examples), size=2)
        one, two = (self._replay(examples[n].start, examples[n].stop, random) for n in chosen)
        return _Plan._make([*_joined([one, two])[:3], True])

    def _background(self, random: np.random.Generator) -> _Plan:
        step, (low, high) = self._background_step(random)
        half = self._duration(0.5, 2, random)
        return self._replay(max(low, step - half), min(high, step + half), random)

    def _background_step(self, random: np.random.Generator) -> tuple[int, np.ndarray]:
        place = random.integers(self.pause_ends[-1])
        pause = self.pause_ends.searchsorted(place, "right")
        return self.pauses[pause, 1] - (self.pause_ends[pause] - place), self.pauses[pause]

    def _invented(self, random: np.random.Generator) -> _Plan:
        """Make movement that looks like the examples in some ways, but is none of them."""
        steps = self._duration(0.3, 2, random)
        one, other = self._example(random), self._example(random)
        differ = self.models[one.start] != self.models[other.start]
        kind = random.choice(len(INVENTIONS), p=list(INVENTIONS.values()))
        lasts = self.lasting[self.models[one.start]]
        match list(INVENTIONS)[kind]:
            case "rest" if random.random() < self.real_share:
                step = self._background_step(random)[0]
                return _glide(step, step, 2 * steps)
            case "rest" | "posture" if differ or not lasts:
                steps = steps if differ else 1 + steps // 4
                ends = [random.choice([each.start, each.stop - 1]) for each in (one, other)]
                blend = np.full(steps, random.uniform(0.25, 0.75))
                return _glide(ends[0], ends[1], steps)._replace(blend=blend)
            case "mixture" if differ:
                blend = np.full(steps, random.uniform(0.35, 0.65))
                return _Plan(_to_and_fro(one, steps), _to_and_fro(other, steps)[::-1], blend)
            case _ if lasts and self._has_background:  # Any part of a state is that state.
                return self._background(random)
            case name if lasts or name == "jumble":
                first, second = random.integers(len(self.table), size=(2, steps))
                return _Plan(first, second, random.random(steps))
        size = max(1, int(min(one.stop - one.start, self.usual_length) * random.uniform(0.1, 0.4)))
        low = int(random.integers(one.start, one.stop - size + 1))
        return self._replay(low, low + size, random)._replace(real=False)

    def _replay(
        self, start: int, stop: int, random: np.random.Generator, shares: np.ndarray | None = None
    ) -> _Plan:
        """Play recorded steps at a speed that drifts, each for its share of the usual time."""
        clock = np.arange(1, stop - start + 1) if shares is None else shares.cumsum()
        slowness = np.exp(random.normal(0, SPEED_SPREAD))
        if self.speed_range > 1:
            # Fast replays are drawn more often than slow ones, since each has fewer steps.
            slowness /= random.uniform(1 / self.speed_range, self.speed_range)
        steps = max(1, round(clock[-1] * slowness))
        turn = random.uniform(0, 12) / max(steps - 1, 1)
        wave = np.sin(turn * np.arange(steps) + random.uniform(0, 7))
        travelled = np.exp(0.25 * wave).cumsum()
        travelled -= travelled[0]
        times = clock[0] + travelled * (clock[-1] - clock[0]) / max(travelled[-1], 1e-9)
        places = np.interp(times, clock, np.arange(start, stop))
        first = places.astype(int)
        return _Plan(first, np.minimum(first + 1, stop - 1), places - first, real=True)

    def _duration(self, least: float, most: float, random: np.random.Generator) -> int:
        return 1 + int(random.uniform(least, most) * self.usual_length)


def _joined(plans: Sequence[_Plan], steps: int | None = None) -> list[np.ndarray]:
    """Return the fields of plans end to end, with `real` for each step, and cut to a length."""
    *rows, real = zip(*plans, strict=True)
    fields = [*map(np.concatenate, rows), np.repeat(real, [len(plan.first) for plan in plans])]
    return [field[:steps] for field in fields]


def _glide(first: int, second: int, steps: int) -> _Plan:
    blend = 0.5 - 0.5 * np.cos(np.pi * np.arange(1, steps + 1) / (steps + 1))
    return _Plan(np.full(steps, first), np.full(steps, second), blend)


def _to_and_fro(example: _Example, steps: int) -> np.ndarray:
    rows = np.arange(example.start, example.stop)
    return np.resize(np.append(rows, rows[::-1]), steps)
