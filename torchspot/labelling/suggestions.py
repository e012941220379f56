"""Which guesses are still open, which of them to ask about next, and what an answer checks."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median
from typing import NamedTuple

from torchspot.evaluation.metrics import INSTANT_TOLERANCE_S
from torchspot.events import IGNORE, Event
from torchspot.labelling.editing import checked_spans
from torchspot.labelling.spans import Span, frames_in, joined, outside, shared, sparing

CONTEXT, CONTEXT_S = 1.5, (1.0, 4.0)
"""An answer covers this many lengths of its event on either side, within these seconds."""

LIKELY = 0.25
"""An answer leaves unchecked the frames of other guesses with at least this confidence."""

QUIET, QUIET_S = 8, (5.0, 30.0)
"""A stretch with no guess is this many usual events long, within these seconds."""

TURNS = (*["sure"] * 4, "unsure", *["sure"] * 4, "unsure", "sure", "quiet")
"""Sure guesses of the rarest label add examples cheaply, and unsure ones move the borders between
labels. Quiet stretches add background, and show what the model is blind to."""

UNSURE = 0.45


class Suggestion(NamedTuple):
    """An event that may be there, or with None the claim that nothing is.

    An answer checks the `spans`, for the event's actor.
    """

    recording: int
    event: Event | None
    spans: list[Span]


@dataclass(frozen=True)
class Prospect:
    """A recording's labels beside a model's guesses. `events` are None if it is not listed."""

    number: int
    frames: int
    fps: float
    actors: Sequence[str | None]
    events: Sequence[Event] | None
    guesses: Sequence[Event]
    layers: dict[str, str | None]
    skipped: Collection[Span] = ()

    @cached_property
    def marked(self) -> list[Event]:
        return [event for event in self.events or () if not event.is_marker]

    @cached_property
    def checked(self) -> dict[str | None, list[Span]]:
        """Each actor's frames that need no look, as they are checked or ignored."""
        ignored = [event for event in self.events or () if event.label == IGNORE]
        return {
            actor: joined(
                checked_spans(self.events, self.frames, actor)
                + [event.span for event in ignored if event.actor in (None, actor)]
            )
            for actor in self.actors
        }

    @cached_property
    def unchecked(self) -> list[Span]:
        """The frames that need a look for any actor."""
        whole = 0, self.frames - 1
        return joined(part for own in self.checked.values() for part in outside(whole, own))

    @property
    def checked_frames(self) -> float:
        return sum(map(frames_in, self.checked.values())) / len(self.checked)

    @cached_property
    def open(self) -> list[Event]:
        """The guesses that nobody has answered, cut back from the marked events of their layer."""
        taken: dict[tuple, list[Span]] = {}
        middles: dict[tuple, list[Span]] = {}
        for event in self.marked:
            taken.setdefault(self._lane(event), []).append(self._room(event))
            middle = event.middle_frame
            middles.setdefault((event.label, self._lane(event)), []).append((middle, middle))
        taken, middles = ({key: joined(own) for key, own in d.items()} for d in (taken, middles))
        guesses = []
        for guess in self.guesses:
            span = guess.span
            unseen = frames_in(outside(span, self.checked.get(guess.actor, [span])))
            parts = outside(span, taken.get(self._lane(guess), []))
            start, end = max(parts, key=lambda part: part[1] - part[0], default=(0, -1))
            # What is left of a guess at a marked event is only its loose bound.
            is_found = outside(span, middles.get((guess.label, self._lane(guess)), [])) != [span]
            if 2 * min(unseen, end - start + 1) > guess.length and not is_found:
                is_whole = (start, end) == span
                guesses.append(
                    guess if is_whole else replace(guess, start_frame=start, end_frame=end)
                )
        return sorted(guesses, key=lambda guess: guess.span)

    @cached_property
    def waiting(self) -> list[Event]:
        """The open guesses that were not skipped."""
        return [
            guess
            for guess in self.open
            if not any(2 * shared(guess.span, span) > guess.length for span in self.skipped)
        ]

    @cached_property
    def quiet(self) -> list[Span]:
        """The unchecked stretches with no likely guess."""
        likely = (self._room(guess) for guess in self.open if _is_likely(guess))
        busy = joined([*likely, *self.skipped])
        return [part for span in self.unchecked for part in outside(span, busy)]

    def spared(self, event: Event) -> list[Span]:
        """Return the frames of the actor's likely guesses in other layers than an event's."""
        return joined(
            self._room(one) for one in self._rivals(event) if self._lane(one) != self._lane(event)
        )

    def about(self, guess: Event) -> Suggestion:
        """Ask about a guess and what is near it. One within another lets that go first."""
        span = guess.span
        for outer in self._rivals(guess):
            if outer.length > guess.length == shared(span, outer.span) and outer in self.waiting:
                return self.about(outer)
        least, most = (seconds * self.fps for seconds in CONTEXT_S)
        margin = round(min(max(CONTEXT * guess.length, least), most))
        spans = sparing(span, self.spared(guess))
        busy = joined([*map(self._room, self._rivals(guess)), *self.checked[guess.actor]])
        before = outside((0, span[0] - 1), busy)[-1:] if span[0] else []
        after = outside((span[1] + 1, self.frames - 1), busy)[:1]
        # A sliver would cost an answer of its own, so the margin stretches over it.
        for first, last in (part for part in before if part[1] == span[0] - 1):
            spans.append((first if last - first < 1.5 * margin else span[0] - margin, last))
        for first, last in (part for part in after if part[0] == span[1] + 1):
            spans.append((first, last if last - first < 1.5 * margin else span[1] + margin))
        return Suggestion(self.number, guess, joined(spans))

    def _rivals(self, event: Event) -> Iterator[Event]:
        for one in self.open:
            if one is not event and one.actor == event.actor and _is_likely(one):
                yield one

    def _lane(self, event: Event) -> tuple:
        """Events in one lane do not overlap."""
        actor = event.actor if len(self.actors) > 1 else None
        return actor, event.length == 1, self.layers.get(event.label)

    def _room(self, event: Event) -> Span:
        margin = round(INSTANT_TOLERANCE_S * self.fps) * (event.length == 1)
        return event.start_frame - margin, event.end_frame + margin


def teaching(prospects: Sequence[Prospect], asked: Counter[str | None]) -> Suggestion | None:
    """Return what a model should learn most from. `asked` counts the answers by label."""
    turn = TURNS[asked.total() % len(TURNS)]
    guesses = [(guess, prospect) for prospect in prospects for guess in prospect.waiting]
    if (turn == "quiet" or not guesses) and (quiet := _quiet(prospects, bool(guesses))):
        return quiet
    counts = Counter(event.label for prospect in prospects for event in prospect.marked)

    def rank(guess: Event) -> tuple[float, float]:
        # A label whose guesses are always rejected must not keep its turn for ever.
        need = counts[guess.label] + asked[guess.label] / 2
        chance = guess.confidence or 0
        return (need, -chance) if turn == "sure" else (need / 20 + abs(chance - UNSURE), 0)

    best = min(guesses, key=lambda pair: rank(pair[0]), default=None)
    return best and best[1].about(best[0])


def following(prospects: Sequence[Prospect], number: int, frame: int) -> Suggestion | None:
    """Return the next likely guess from a frame on, round and round. Then others, then quiet."""
    here = prospects[number]
    later = ((guess, here) for guess in here.waiting if guess.end_frame >= frame)
    others = (*prospects[number + 1 :], *prospects[: number + 1])
    guesses = [*later, *((guess, one) for one in others for guess in one.waiting)]
    first = max(guesses, key=lambda pair: _is_likely(pair[0]), default=None)
    return first[1].about(first[0]) if first else _quiet(prospects, False)


def _is_likely(guess: Event) -> bool:
    return (guess.confidence or 0) >= LIKELY


def _quiet(prospects: Sequence[Prospect], only_long: bool) -> Suggestion | None:
    """Return the middle of the longest stretch with no guess, or else all of it."""
    lengths = [event.length / one.fps for one in prospects for event in one.marked]
    stretches = [(span, prospect) for prospect in prospects for span in prospect.quiet]
    if not (lengths and stretches):
        return None
    (first, last), prospect = max(stretches, key=lambda pair: frames_in(pair[:1]) / pair[1].fps)
    size = round(min(max(QUIET * median(lengths), QUIET_S[0]), QUIET_S[1]) * prospect.fps)
    if last - first >= 1.5 * size:
        first += (last - first) // size // 2 * size
        last = last if last - first < 1.5 * size else first + size - 1
    elif only_long and last - first < size / 2:
        return None
    return Suggestion(prospect.number, None, [(first, last)])
