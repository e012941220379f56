"""Who is where: the tracker's update from one frame's foreground to the next. Runs on the host."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from math import hypot

import numpy as np
from numpy.typing import ArrayLike

from torchspot.tracking.assignment import assign
from torchspot.tracking.background import COLOURS
from torchspot.tracking.blobs import REACH, Array, Pixels, label_blobs, measure, split
from torchspot.tracking.sizes import LEAST_AREA, BodySize
from torchspot.tracking.tracks import Correction, Reason

VISIBLE, NEWCOMER, AWAITED = 0.1, 0.5, 0.25
"""The shares of a body's area that keep a track, that start one, and that fill a fixed count."""

SETTLING_S, COASTING_S, MEMORY_S = 0.15, 0.5, 3.0
"""Until a newcomer counts; while a hidden person is still placed; and while still awaited."""

VELOCITY_S, LOOK_S, GLANCE_S = 0.4, 4.0, 0.05
"""The seconds over which velocity, a person's look, and their look just now are averaged."""

LOOK_WEIGHT, UNPAIRED, UNPAIRED_PLAYER = 5.0, 6.0, 100.0
"""Costs of wholly different colours, and of leaving someone without a body.

The second is higher, so that a change of light alone ends no track. A player takes any body.
"""

OTHER_BODY, UNSETTLED, FARTHEST = 0.5, 2.0, 2.0
"""Costs that keep people on their own bodies, that put settled tracks first, and of any jump."""

WHOLE, PARTIAL_WEIGHT = 0.8, 8.0
"""What a body lacks of this share of the usual area costs a player so much."""

STRIDE, ROAMING = 2.0, 6.0
"""A move of so many standard deviations costs 1, and so many more for each second unseen."""

TOUCHING, EDGE = 4.0, 1.5
"""In standard deviations: bodies nearer than this touch, and the border cuts one nearer to it."""

ALIKE = 0.1
"""Two looks that differ by less, on a scale from 0 to 1, do not tell people apart."""

PARTED_S, STUDIED_S = 2.0, 0.5
"""For so long after they touch, people whose looks were studied for so long may be mixed up."""

FIXTURE_S, STIR = 1.0, 0.25
"""What has not stirred by so many standard deviations in its first seconds may be no player."""

FLATTEST = 4.0
"""A blob that is more times as wide as high is a caption or a board."""

SIZE_FRAMES = 10
"""The body's size is learnt from so many first frames, and then from one in so many."""

UNKNOWN_LOOK = np.full(COLOURS, 1 / COLOURS)


@dataclass(eq=False)
class Person:
    """A track in pixels and seconds.

    `look` holds the shares of the colours that it wears, learnt over `studied` seconds, and
    `glance` those of the last moments. It has no `name` until it has settled. `origin` is where it
    appeared, until it stirs. `met` says when it last touched others.
    """

    x: float
    y: float
    look: Array
    glance: Array
    born: float
    seen: float
    origin: tuple[float, float] | None = None
    is_faint: bool = False  # When it appeared. Those who were plain to see are numbered first.
    name: str = ""
    vx: float = 0.0
    vy: float = 0.0
    studied: float = 0.0
    doubt: Reason | None = None
    met: dict["Person", float] = field(default_factory=dict)


class People:
    """Follows `count` people, or with None whoever comes and goes, in frames of `(height, width)`.

    `on_court` says of a body's centre whether someone there is to be tracked. `reserved` are the
    names that corrections will give.
    """

    def __init__(
        self,
        count: int | None,
        shape: tuple[int, int],
        on_court: Callable[[float, float], bool] | None = None,
        reserved: Iterable[str] = (),
    ) -> None:
        self.count, self.shape, self.on_court = count, shape, on_court
        self.people: list[Person] = []
        self.size = BodySize()
        self.time = self._start = 0.0
        self._frames = self._busy_frames = self._numbered = 0
        self._reserved = set(reserved)

    def update(self, pixels: Pixels, time: float) -> None:
        """Move on to the frame at `time`, whose foreground is `pixels`."""
        step, self.time = time - self.time, time
        self._start = self._start if self._frames else time
        self._frames += 1
        self._learn_size(pixels)
        for person in self.people:
            if time - person.seen <= COASTING_S:
                person.x += person.vx * step
                person.y += person.vy * step
        shapes, looks, sources = self._find_bodies(pixels)
        unlike = _unlike([person.look for person in self.people], looks)
        costs = LOOK_WEIGHT * unlike + self._move_costs(shapes, sources)
        chosen = assign(costs, UNPAIRED_PLAYER if self.count else UNPAIRED).tolist()
        paired = {one: body for one, body in zip(self.people, chosen, strict=True) if body >= 0}
        for person, own in zip(self.people, unlike, strict=True):
            if (body := paired.get(person)) is None:
                person.doubt = Reason.LOST if self.count and not self.is_placed(person) else None
                continue
            near = [
                other
                for other in paired
                if other is not person and self._touch(shapes[body], shapes[paired[other]])
            ]
            mixed = any(own[paired[other]] < own[body] + ALIKE for other in near)
            person.doubt = Reason.MIXED if mixed else None
            self._move(person, *shapes[body][:2])
            self._study(person, looks[body], near, step)
        self._recognise(paired)
        self.people = [person for person in self.people if self._is_kept(person)]
        free = [body for body, source in enumerate(sources) if not source and body not in chosen]
        self._admit([(shapes[body], looks[body]) for body in free])

    def correct(self, corrections: list[Correction]) -> None:
        """Give each correction's name and place to the person who is there in this frame."""
        settled: list[Person] = []
        for _, name, x, y in corrections:
            others = [person for person in self.people if person not in settled]
            bearer = next((person for person in self.people if person.name == name), None)
            person = min(others, key=lambda one: self._distance(one, x, y), default=None)
            if person is None or self._distance(person, x, y) > REACH:
                full = len(self.people) == self.count
                unnamed = [one for one in others if one.name not in self._reserved] or others
                if bearer or full:
                    person = bearer or min(unnamed, key=lambda one: self._distance(one, x, y))
                else:
                    person = Person(x, y, UNKNOWN_LOOK, UNKNOWN_LOOK, self.time, self.time)
                    self.people.append(person)
                person.vx, person.vy, person.look = 0.0, 0.0, UNKNOWN_LOOK
            if bearer:
                bearer.name, bearer.studied = person.name, 0.0
            # The remembered look may be what misled the tracker, so it is learnt anew.
            person.name, person.studied, person.doubt = name, 0.0, None
            person.x, person.y, person.seen, person.origin = x, y, self.time, None
            settled.append(person)

    def is_placed(self, person: Person) -> bool:
        """Return whether a person is in view, or was so lately that the place is still good."""
        return person.seen == self.time or (
            self.time - person.seen <= COASTING_S and self._from_border(person) >= 0
        )

    def is_reported(self, person: Person) -> bool:
        """Return whether a person gets a position. Passers-by need most of their body in view."""
        is_whole = self.count or self._from_border(person) > EDGE
        return bool(person.name and is_whole and self.is_placed(person))

    def doubts(self) -> list[tuple[str, Reason]]:
        """Return who is in doubt in this frame, with any player who has yet to be found."""
        found = [(one.name, one.doubt) for one in self.people if one.name and one.doubt]
        if not self.count or self.time - self._start <= COASTING_S:
            return found
        lacking = self.count - sum(bool(one.name) for one in self.people)
        return found + [
            (name, Reason.UNFOUND) for name in itertools.islice(self._free_names(), lacking)
        ]

    def _learn_size(self, pixels: Pixels) -> None:
        if len(pixels) >= LEAST_AREA:
            self._busy_frames += 1
            if self._busy_frames < SIZE_FRAMES or self._busy_frames % SIZE_FRAMES == 0:
                blobs, _ = measure(pixels, *label_blobs(pixels))
                blobs = blobs[blobs[:, 2] < FLATTEST * blobs[:, 3]]
                self.size.learn(blobs[np.argsort(-blobs[:, 4], kind="stable")[: self.count]])

    def _find_bodies(self, pixels: Pixels) -> tuple[list[list[float]], Array, list[Person | None]]:
        """Return each body's shape and look, and whose last place led to it, if anyone's."""
        placed = [person for person in self.people if self.is_placed(person)]
        # Someone long hidden behind another must get their own pixels when the two part.
        placed += [
            person
            for person in self.people
            if person not in placed
            and any(self._distance(person, one.x, one.y) < REACH for one in placed)
        ]
        bodies = np.array([(one.x, one.y, *self.size.at(one.y)[:2]) for one in placed])
        known = np.array([person.look for person in placed])
        groups, unshared = split(pixels, bodies.reshape(-1, 4), known.reshape(-1, COLOURS))
        rest = groups < 0
        blobs, count = label_blobs(pixels[rest])
        groups[rest] = blobs + len(placed)
        measured, looks = measure(pixels, groups, len(placed) + count)
        shapes, kept = measured.tolist(), []
        least = AWAITED if self.count and len(self.people) < self.count else NEWCOMER
        for group, (x, y, *_) in enumerate(shapes):
            if group < len(placed):
                is_body = unshared[group] >= VISIBLE * self.size.at(y)[2]
            else:
                is_body = self._is_body(shapes[group], least)
            if is_body and (self.on_court is None or self.on_court(x, y)):
                kept.append(group)
        sources = [placed[group] if group < len(placed) else None for group in kept]
        return [shapes[group] for group in kept], looks[kept], sources

    def _is_body(self, shape: list[float], least: float) -> bool:
        """Return whether a blob has this share of a body's area and height."""
        _, y, width, height, area = shape
        _, full_height, full_area = self.size.at(y)
        is_high = height > max(least * full_height, width / FLATTEST)
        return is_high and area >= max(least * full_area, LEAST_AREA)

    def _move_costs(self, shapes: list[list[float]], sources: list[Person | None]) -> Array:
        costs = np.empty((len(self.people), len(shapes)))
        for body, (x, y, _, _, area) in enumerate(shapes):
            # Where two tracks share one person, this sends one of them to a whole, free body.
            partial = PARTIAL_WEIGHT * max(0, WHOLE - area / self.size.at(y)[2])
            for index, person in enumerate(self.people):
                moved = self._distance(person, x, y)
                moved /= STRIDE + ROAMING * (self.time - person.seen)
                cost = partial + min(moved, FARTHEST) if self.count else moved**2
                cost += OTHER_BODY * (sources[body] is not person) + UNSETTLED * (not person.name)
                costs[index, body] = cost
        return costs

    def _move(self, person: Person, x: float, y: float) -> None:
        if self._distance(person, x, y) > 2 * REACH or not self.is_placed(person):
            person.vx = person.vy = 0.0
            person.doubt = Reason.JUMPED
        else:
            lag = max(VELOCITY_S, self.time - person.seen)
            person.vx += (x - person.x) / lag
            person.vy += (y - person.y) / lag
        person.x, person.y, person.seen = x, y, self.time
        if person.origin and self._distance(person, *person.origin) > STIR:
            person.origin = None

    def _study(self, person: Person, look: Array, near: list[Person], step: float) -> None:
        person.glance = person.glance + (look - person.glance) * min(1, step / GLANCE_S)
        lately = {one: at for one, at in person.met.items() if self.time - at <= PARTED_S}
        person.met = lately | dict.fromkeys(near, self.time)
        if not near:  # Touching bodies lend each other pixels.
            person.studied += step
            share = min(1, step / min(person.studied, LOOK_S))
            person.look = person.look + (look - person.look) * share

    def _recognise(self, seen: Collection[Person]) -> None:
        """Give two people who have met their names back, if each now looks like the other."""
        for one in seen:
            for other in one.met:
                if other in seen and min(one.studied, other.studied) >= STUDIED_S:
                    unlike = _unlike([one.look, other.look], [one.glance, other.glance])
                    if unlike.trace() > unlike[::-1].trace() + ALIKE:
                        one.name, other.name = other.name, one.name
                        one.look, other.look = other.look, one.look

    def _is_kept(self, person: Person) -> bool:
        if self.count and person.name:
            return True
        # Whoever vanishes at the border has left, and must not claim the next who comes in there.
        may_be_hidden = person.name and self._from_border(person) > EDGE
        return self.time - person.seen <= (MEMORY_S if may_be_hidden else 0)

    def _admit(self, bodies: list[tuple[list[float], Array]]) -> None:
        for shape, look in sorted(bodies, key=lambda body: -body[0][4]):
            x, y, is_faint = *shape[:2], not self._is_body(shape, NEWCOMER)
            newcomer = Person(x, y, look, look, self.time, self.time, (x, y), is_faint)
            if len(self.people) != self.count:
                self.people.append(newcomer)
            elif fixture := next(filter(self._is_fixture, self.people), None):
                newcomer.name, newcomer.doubt = fixture.name, Reason.JUMPED
                self.people[self.people.index(fixture)] = newcomer
        unnamed = (one for one in self.people if not one.name)
        for person in sorted(unnamed, key=lambda one: (one.is_faint, one.x)):
            if self._frames == 1 or self.time - person.born >= SETTLING_S:
                person.name = next(self._free_names())
                self._numbered = int(person.name)

    def _free_names(self) -> Iterator[str]:
        taken = {person.name for person in self.people}
        return (name for name in map(str, itertools.count(self._numbered + 1)) if name not in taken)

    def _distance(self, person: Person, x: float, y: float) -> float:
        """Return how far a point is from a person, in standard deviations of a body."""
        width, height, _ = self.size.at(person.y)
        return hypot((x - person.x) / width, (y - person.y) / height)

    def _from_border(self, person: Person) -> float:
        """Return how far a person is inside the picture, in standard deviations of a body."""
        width, height, _ = self.size.at(person.y)
        across = min(person.x, self.shape[1] - 1 - person.x)
        return min(across / width, min(person.y, self.shape[0] - 1 - person.y) / height)

    def _is_fixture(self, person: Person) -> bool:
        """Return whether it may be a sign, or the ghost of someone who stood in the background."""
        return person.origin is not None and self.time - person.born > FIXTURE_S

    def _touch(self, shape: list[float], other: list[float]) -> bool:
        width, height, _ = self.size.at(shape[1])
        across, down = abs(shape[0] - other[0]), abs(shape[1] - other[1])
        return across < TOUCHING * width and down < TOUCHING * height


def _unlike(looks: ArrayLike, others: ArrayLike) -> Array:
    """Return `(looks, others)`: 0 for the same shares of colours, and 1 for none in common."""
    first, second = (np.sqrt(np.reshape(each, (-1, COLOURS))) for each in (looks, others))
    return 1 - first @ second.T
