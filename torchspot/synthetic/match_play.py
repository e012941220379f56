"""How two made-up squash players run, turn and swing."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from torchspot.events import Event

Array = NDArray[np.float64]

FPS = 25
ACTORS = "1", "2"
HOME = np.array([3.2, 5.9])
"""Just behind the T, where a player waits."""
NEAREST, FARTHEST = np.array([0.45, 0.9]), np.array([5.95, 9.2])
TOUCHING = 0.45
"""The least distance between the players in metres."""

# What keeps each scale imperfect, as shares of the hits.
ON_THE_WAY, FALSE_START, SHORT_SWING, FALSE_SWING = 0.25, 0.3, 0.25, 0.2


class Play(NamedTuple):
    """Each player's place `(time, 2, 2)` in metres, and angles `(time, 2)` in radians."""

    places: Array
    heading: Array
    arm: Array
    reach: Array
    stride: Array
    hits: list[Event]
    rallies: list[Event]


def play(frames: int, rng: Generator) -> Play:
    """Make up rallies and the pauses between them."""
    players = [_Player(rng, frames, start) for start in ([2.2, 4.6], [4.4, 7.2])]
    hits: list[Event] = []
    rallies = []
    now = int(rng.integers(40, 70))
    while now < frames:
        striker, first = int(rng.integers(2)), len(hits)
        for _ in range(2 + int(rng.gamma(2, 5))):
            if now >= frames:
                break
            label = players[striker].hit(now)
            seconds = now / FPS
            hits.append(Event(label, now, now, None, ACTORS[striker], seconds, seconds))
            striker = 1 - striker
            players[striker].wait(now)
            now += int(rng.integers(29, 48))
        start, end = hits[first].start_frame, hits[-1].end_frame
        rallies.append(Event("rally", start, end, start_s=start / FPS, end_s=end / FPS))
        pause = 100 + int((len(hits) - first) * rng.uniform(12, 23))
        for player in players:
            player.stroll(now, now + pause - 40)
        now += pause

    places = _kept_apart(np.stack([player.path() for player in players], 1))
    velocity = np.diff(places, axis=0, prepend=places[:1]) * FPS
    speed = np.linalg.norm(velocity, axis=-1)
    # Players watch the front wall, and face where they run the faster they go.
    facing = _smoothed(velocity + np.array([0, -1.2]), 4)
    turn, arm, reach = np.stack([player.limbs() for player in players], -1)
    heading = np.arctan2(facing[..., 1], facing[..., 0]) + turn
    stride = np.tanh(speed / 2) * np.sin(np.cumsum(0.2 + 0.1 * speed, 0))
    return Play(places, heading, arm + 0.3 * stride, reach, stride, hits, rallies)


class _Player:
    def __init__(self, rng: Generator, frames: int, start: ArrayLike) -> None:
        self.rng, self.frames = rng, np.arange(frames)
        self.waypoints = {0: np.asarray(start, float)}
        self.swings = np.zeros((3, frames))

    def hit(self, frame: int) -> str:
        rng, side = self.rng, self.rng.choice([-1, 1])
        if rng.random() > ON_THE_WAY:
            self.waypoints[frame + int(rng.integers(-5, 6))] = self._corner(side)
        forehand = (side > 0) == (rng.random() < 0.9)
        size = rng.uniform(0.1, 0.4) if rng.random() < SHORT_SWING else rng.uniform(0.6, 1.1)
        self._swing(frame + rng.normal(0, 1), 1 if forehand else -1, size)
        return "forehand" if forehand else "backhand"

    def wait(self, frame: int) -> None:
        rng, side = self.rng, self.rng.choice([-1, 1])
        place = self._corner(side) if rng.random() < FALSE_START else rng.normal(HOME, 0.5)
        self.waypoints[frame + int(rng.integers(-6, 7))] = place
        if rng.random() < FALSE_SWING:
            self._swing(frame + rng.normal(0, 4), side, rng.uniform(0.2, 0.7))

    def stroll(self, start: int, stop: int) -> None:
        for frame in range(start + 20, stop, 60):
            self.waypoints[frame + int(self.rng.integers(20))] = self.rng.normal(HOME, [1.2, 1.5])
            if self.rng.random() < FALSE_SWING:
                self._swing(frame, self.rng.choice([-1, 1]), self.rng.uniform(0.2, 0.8))

    def path(self) -> Array:
        frames, places = zip(*sorted(self.waypoints.items()), strict=True)
        legs = np.stack([np.interp(self.frames, frames, axis) for axis in np.array(places).T], -1)
        sway = 0.45 * _smoothed(self.rng.normal(size=legs.shape), 6)
        return np.clip(_smoothed(legs, 4) + sway, NEAREST, FARTHEST)

    def limbs(self) -> Array:
        """Return the shoulders' turn, the racket arm's angle from ahead, and its reach."""
        fidget = _smoothed(self.rng.normal(size=(len(self.frames), 3)), 4).T
        return self.swings + [[0], [0.6], [0.45]] + fidget * [[0.8], [1.3], [0.4]]

    def _corner(self, side: int) -> Array:
        offset = [side * self.rng.uniform(0.6, 2.5), self.rng.normal(0.3, 1.9)]
        return np.clip(HOME + offset, NEAREST, FARTHEST)

    def _swing(self, frame: float, side: int, size: float) -> None:
        near = slice(max(0, int(frame) - 30), max(0, int(frame) + 30))
        phase = (self.frames[near] - frame) / self.rng.uniform(5, 8)
        bell, sweep = np.exp(-(phase**2) / 2), np.tanh(3 * phase)
        self.swings[:, near] += (
            size
            * bell
            * [
                side * (0.9 - 0.5 * sweep),
                side * (0.6 - 1.4 * sweep) - 0.6,
                np.full_like(sweep, 0.5),
            ]
        )


def _kept_apart(places: Array) -> Array:
    """Let the players slide around each other where their paths would run through."""
    for sigma in 3, 2, 1, 0.3:
        apart = places[:, 1] - places[:, 0]
        distance = np.linalg.norm(apart, axis=-1, keepdims=True)
        push = _smoothed(apart / distance * np.maximum(TOUCHING - distance, 0) / 2, sigma)
        places = places + np.stack([-push, push], 1)
    return places


def _smoothed(values: Array, sigma: float) -> Array:
    reach = int(3 * sigma) + 1
    kernel = np.exp(-((np.arange(-reach, reach + 1) / sigma) ** 2) / 2)
    padded = values[np.arange(-reach, len(values) + reach).clip(0, len(values) - 1)]
    return np.apply_along_axis(np.convolve, 0, padded, kernel / kernel.sum(), "valid")
