"""Who is where: the tracker's update from one frame's foreground to the next. Runs on the host."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import hypot

import numpy as np

from torchspot.tracking.assignment import assign
from torchspot.tracking.background import COLOURS
from torchspot.tracking.blobs import REACH, Array, Pixels, label_blobs, measure, split
from torchspot.tracking.sizes import LEAST_AREA, BodySize
from torchspot.tracking.tracks import Correction, Reason

# Shares of a body's area that keep a track and that start one.
VISIBLE, NEWCOMER = 0.1, 0.5
# Seconds: until a newcomer counts, that a hidden person is still placed, and is still awaited.
SETTLING_S, COASTING_S, MEMORY_S = 0.15, 0.5, 3.0
# Seconds over which velocity and appearance are averaged.
VELOCITY_S, LOOK_S = 0.4, 4.0
# Costs of a pairing: for wholly different colours, and for leaving a person without a body.
# The second is higher, so that a change of light alone ends no track.
LOOK_WEIGHT, UNPAIRED = 5.0, 6.0
EDGE = 1.5
"""A centroid nearer to the border, in standard deviations, is that of a body cut by it."""

ALIKE = 0.1
"""Two looks that differ by less, on a scale from 0 to 1, do not tell people apart."""


@dataclass(eq=False)
class Person:
    """A track in pixels and seconds.

    `look` holds the shares of the colours that it wears, learnt over `studied` seconds. It has no
    `name` until it has settled.
    """

    x: float
    y: float
    look: Array
    born: float
    seen: float
    name: str = ""
    vx: float = 0.0
    vy: float = 0.0
    studied: float = 0.0
    doubt: Reason | None = None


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
        self.time = 0.0
        self._frames = self._busy_frames = self._numbered = 0
        self._reserved = set(reserved)

    def update(self, pixels: Pixels, time: float) -> None:
        """Move on to the frame at `time`, whose foreground is `pixels`."""
        step, self.time = time - self.time, time
        self._frames += 1
        self._learn_size(pixels)
        for person in self.people:
            if time - person.seen <= COASTING_S:
                person.x += person.vx * step
                person.y += person.vy * step
        shapes, looks, sources = self._find_bodies(pixels)
        known = np.array([person.look for person in self.people]).reshape(-1, COLOURS)
        unlike = 1 - np.sqrt(known) @ np.sqrt(looks).T
        costs = LOOK_WEIGHT * unlike + self._move_costs(shapes, sources)
        # With a fixed count, any body is better than none.
        chosen = assign(costs, 100.0 if self.count else UNPAIRED).tolist()
        for index, (person, body) in enumerate(zip(self.people, chosen, strict=True)):
            if body < 0:
                person.doubt = Reason.LOST if self.count and not self.is_placed(person) else None
                continue
            near = [
                other for other in chosen if 0 <= other != body and self._touch(shapes, body, other)
            ]
            mixed = any(unlike[index, other] < unlike[index, body] + ALIKE for other in near)
            person.doubt = Reason.MIXED if mixed else None
            self._move(person, *shapes[body][:2])
            if not near:  # Touching bodies lend each other pixels.
                person.studied += step
                person.look += (looks[body] - person.look) * min(
                    1, step / min(person.studied, LOOK_S)
                )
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
                    person = Person(x, y, np.empty(COLOURS), self.time, self.time)
                    self.people.append(person)
                person.vx, person.vy, person.look = 0.0, 0.0, np.full(COLOURS, 1 / COLOURS)
            if bearer:
                bearer.name, bearer.studied = person.name, 0.0
            # The remembered look may be what misled the tracker, so it is learnt anew.
            person.name, person.studied, person.doubt = name, 0.0, None
            person.x, person.y, person.seen = x, y, self.time
            settled.append(person)

    def is_placed(self, person: Person) -> bool:
        """Return whether a person is in view, or was so lately that the place is still good."""
        inside = 0 <= person.x <= self.shape[1] - 1 and 0 <= person.y <= self.shape[0] - 1
        return person.seen == self.time or (inside and self.time - person.seen <= COASTING_S)

    def is_reported(self, person: Person) -> bool:
        """Return whether a person gets a position. Passers-by need most of their body in view."""
        if not (person.name and self.is_placed(person)):
            return False
        width, height, _ = self.size.at(person.y)
        across, down = (
            min(person.x, self.shape[1] - 1 - person.x),
            min(person.y, self.shape[0] - 1 - person.y),
        )
        return bool(self.count) or min(across / width, down / height) > EDGE

    def _learn_size(self, pixels: Pixels) -> None:
        if len(pixels) >= LEAST_AREA:
            self._busy_frames += 1
            if self._busy_frames < 10 or self._busy_frames % 10 == 0:
                blobs, _ = measure(pixels, *label_blobs(pixels))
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
        for group, (x, y, _, height, area) in enumerate(shapes):
            _, full_height, full_area = self.size.at(y)
            if group < len(placed):
                is_body = unshared[group] >= VISIBLE * full_area
            else:
                is_body = area >= max(NEWCOMER * full_area, LEAST_AREA) and height > full_height / 2
            if is_body and (self.on_court is None or self.on_court(x, y)):
                kept.append(group)
        sources = [placed[group] if group < len(placed) else None for group in kept]
        return [shapes[group] for group in kept], looks[kept], sources

    def _move_costs(self, shapes: list[list[float]], sources: list[Person | None]) -> Array:
        costs = np.empty((len(self.people), len(shapes)))
        for body, (x, y, _, _, area) in enumerate(shapes):
            # Where two tracks share one person, this sends one of them to a whole, free body.
            partial = 8 * max(0, 0.8 - area / self.size.at(y)[2]) if self.count else 0
            for index, person in enumerate(self.people):
                moved = self._distance(person, x, y) / (2 + 6 * (self.time - person.seen))
                costs[index, body] = partial + (min(moved, 2) if self.count else moved**2)
                # In a near tie, people stay on their own bodies and settled tracks come first.
                costs[index, body] += 0.5 * (sources[body] is not person) + 2 * (not person.name)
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

    def _is_kept(self, person: Person) -> bool:
        patience = MEMORY_S if person.name else 0
        return bool(self.count and person.name) or self.time - person.seen <= patience

    def _admit(self, bodies: list[tuple[list[float], Array]]) -> None:
        room = self.count - len(self.people) if self.count else None
        for (x, y, *_), look in sorted(bodies, key=lambda body: -body[0][4])[:room]:
            self.people.append(Person(x, y, look.copy(), self.time, self.time))
        for person in sorted((one for one in self.people if not one.name), key=lambda one: one.x):
            if self._frames == 1 or self.time - person.born >= SETTLING_S:
                person.name = self._new_name()

    def _new_name(self) -> str:
        while True:
            self._numbered += 1
            if all(person.name != str(self._numbered) for person in self.people):
                return str(self._numbered)

    def _distance(self, person: Person, x: float, y: float) -> float:
        """Return how far a point is from a person, in standard deviations of a body."""
        width, height, _ = self.size.at(person.y)
        return hypot((x - person.x) / width, (y - person.y) / height)

    def _touch(self, shapes: list[list[float]], body: int, other: int) -> bool:
        (x, y, *_), (other_x, other_y, *_) = shapes[body], shapes[other]
        width, height, _ = self.size.at(y)
        return abs(x - other_x) < 4 * width and abs(y - other_y) < 4 * height
