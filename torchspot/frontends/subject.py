"""A window that follows whoever moves, and their path."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.errors import named_errors
from torchspot.events import Event
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.camera import Unrest, View, steadied
from torchspot.frontends.finder import SPECK, Finder, in_pixels, inside
from torchspot.frontends.reader import without_actor_axis
from torchspot.frontends.scene import (
    BLANK,
    LAG,
    PERIOD,
    SETTLING,
    Scene,
    difference,
    is_blank,
    lagged,
)
from torchspot.frontends.video import check_same_size, checked_images, float_planes, on_schedule
from torchspot.frontends.windows import FULL, windows
from torchspot.networks.encoder import Variation, varied
from torchspot.ops.devices import upload
from torchspot.ops.images import blurred, box_sum, resized
from torchspot.ops.random import uniform
from torchspot.recording import Recording, Times

MOST_RATE = 16
"""The frames a second that are looked at. The others repeat the last measurement."""

PATH = 3
"""The first measurements: the window's speed right and down, and its growth."""

CUT_SIDE, SIDE, CELLS = 32, 16, 7
"""The side of a window as it is cut, as it is kept, and as the fixed encoder pools it."""

LEAST_CHANGE, CHANGE_RANGE = 12, 20
"""Of 255. A pixel begins to count as changed at the first, and counts fully so much later."""

SLACK = 0.035
"""The share of the edges around a pixel by which it may differ too, since no alignment is exact."""

CLEARING_S = 1.5
"""Outside the window, a pixel joins the scene at rest this soon, so a ghost does not last."""

GHOST_SPREAD, GHOST_EDGES = 4.0, 1.5
"""Within it, a change is a ghost if its outline, over so many pixels, is this much fainter now."""

GAIN = 0.15
"""How far the logarithm of each plane's strength varies in training, as it does with the light."""

USUAL = Variation(shift=0.1, scale=0.3)
VARIATIONS = {
    "": USUAL,
    "mirrored": USUAL._replace(mirror=True),
    "mirrored and turned": USUAL._replace(mirror=True, turn=180),  # For a camera overhead.
}

SIZED_RECORDINGS, SIZED_S = 5, 8.0
"""The usual window is learnt from the first seconds of movement in so many recordings."""


class Looking(NamedTuple):
    """What is renewed every `PERIOD`: the scene at rest, and what follows from it."""

    scene: Scene
    view: View
    slack: Tensor  # (streams, 1, height, width)
    move: Tensor  # (streams, 4): the camera's at that time, from which a search starts

    @classmethod
    def at(cls, scene: Scene, move: Tensor) -> "Looking":
        return cls(
            scene, View.of(scene.rest), SLACK * box_sum(_edges(_grey(scene.rest)))[:, None], move
        )


class Recent(NamedTuple):
    """The steadied frames of the last `LAG` seconds, `(streams, time, ...)`, and their windows."""

    images: Tensor
    places: Tensor
    times: Times


class SubjectState(NamedTuple):
    looking: Looking
    recent: Recent
    finder: Finder
    move: Tensor  # (streams, 4): the camera's, at the latest frame
    is_lost: Tensor  # (streams,): whether that frame showed another view
    unrest: Unrest
    has_moved: Tensor
    output: Tensor | None = None  # The latest, for the frames that are not looked at.


class Seen(NamedTuple):
    """Some frames, each `(streams, time, ...)`."""

    marks: Tensor  # What differs from the scene at rest, and what moves.
    greys: Tensor  # The frame, and the one before.
    lags: Tensor  # The seconds between those.
    places: Tensor
    path: Tensor


class SubjectFrontEnd(FrontEnd):
    """Follows whoever moves in uint8 colour, grey or depth frames, under a camera that may shake.

    A measurement is the path, in window sides a second, and a window of four 16x16 planes: what
    differs from the scene at rest, what moves, and the flow right and down. A subject who keeps
    still joins that scene after `settling` seconds, and the ghost that they leave in it goes after
    `fading`. A window's side lies midway between what suits the subject and the `usual_side`, a
    share of the picture's longer one.

    >>> frames = torch.zeros(1, 5, 48, 64, dtype=torch.uint8)
    >>> SubjectFrontEnd()(frames, np.arange(5) / 10)[0].shape
    torch.Size([1, 5, 1027])
    """

    kind = "subject"
    max_side: int = 96
    shared_units = sees_surroundings = is_sampled = True
    window_side, window_planes, window_type = SIDE, 4, torch.int8
    variations = tuple(VARIATIONS)

    def __init__(
        self,
        settling: float = SETTLING,
        fading: float = SETTLING / 2,
        usual_side: float | None = None,
        variation: str = "",
    ) -> None:
        super().__init__()
        self.settling, self.fading, self.variation = float(settling), float(fading), variation
        self.usual_side = usual_side and float(usual_side)

    def learn(
        self,
        recordings: Sequence[Recording],
        labels: Sequence[Sequence[Event]],
        channels: Sequence[str] | None,
    ) -> None:
        """Let nobody fade into the scene during the longest example, such as a bout of lying."""
        seconds = [
            event.length / (recording.fps or MOST_RATE)
            for recording, events in zip(recordings, labels, strict=True)
            for event in events
            if not event.is_marker
        ]
        self.settling, self.usual_side = max([SETTLING, *seconds]), None
        # The place that an arm has left is part of a gesture, for as long as most gestures last.
        self.fading = max(CLEARING_S, float(np.quantile(seconds or [0], 0.75)))
        spread = recordings[:: math.ceil(len(recordings) / SIZED_RECORDINGS)]
        sides = [side for one in spread for side in self._sides(without_actor_axis(one))]
        self.usual_side = round(float(np.median(sides)), 3) if sides else None

    def forward(
        self, frames: Tensor, times: Times, state: SubjectState | None = None
    ) -> tuple[Tensor, SubjectState]:
        return self._read(frames, times, state, _measurements)

    def sight(
        self, frames: Tensor, times: Times, state: SubjectState | None = None
    ) -> tuple[Tensor, SubjectState]:
        return self._read(frames, times, state, _sight)

    def features(self, measurements: Tensor, previous: Tensor) -> Tensor:
        """The fixed encoder: in each cell, both marks and the flow in each of four directions."""
        planes = _planes(measurements)
        marks, flow = resized(planes, CELLS).split(2, -3)
        speed = resized(planes[..., 2:, :, :].abs(), CELLS)
        cells = torch.cat([marks, speed + flow, speed - flow], -3).flatten(-3)
        # The root lets a hand count beside a body. Its offset keeps it from magnifying noise.
        cells = cells.clamp_min_(0).div_(FULL).add_(1e-3).sqrt_()
        return torch.cat([measurements[..., :PATH], cells], -1)

    def visible(self, measurements: Tensor) -> Tensor:
        return measurements[..., PATH:].amax(-1) > 0.5

    def augment(self, measurements: Tensor, generator: torch.Generator) -> Tensor:
        """Move, scale, stretch and turn each clip, with its path, as far as `variation` says."""
        maps = VARIATIONS[self.variation].draw(len(measurements), generator, measurements)
        velocity, growth = measurements[..., :2] @ maps[..., :2].mT, measurements[..., 2:PATH]
        gains = (GAIN * uniform((len(maps), 1, self.window_planes, 1, 1), generator, maps)).exp()
        planes = varied(_planes(measurements), maps).mul_(gains)
        return torch.cat([velocity, growth, planes.flatten(2)], -1)

    def doubts(self, state: SubjectState, channels: Sequence[str] | None) -> list[str]:
        if not state.has_moved and is_blank(state.recent.images):
            return [BLANK]
        return state.unrest.doubts("Keep the camera pointed at one place")

    def config(self) -> dict[str, Any]:
        return {
            "settling": self.settling,
            "fading": self.fading,
            "usual_side": self.usual_side,
            "variation": self.variation,
        }

    def _sides(self, recording: Recording) -> list[float]:
        """Return the windows' sides in the first frames that show movement."""
        sides, state, fps = list[float](), None, recording.fps or MOST_RATE
        for frames, _, first in recording.chunks(self.max_side):
            if len(sides) > SIZED_S * fps or first > 10 * SIZED_S * fps:
                break
            if len(frames):
                start = state.recent.times[-1] + 1 / fps if state else 0
                with named_errors(recording.name):
                    times = start + np.arange(len(frames)) / fps
                    found, state = self._read(frames[None].cpu(), times, state, _moving_sides)
                sides += found[found > 0].tolist()
        return sides

    def _read(
        self,
        frames: Tensor,
        times: Times,
        state: SubjectState | None,
        output: Callable[[Seen], Tensor],
    ) -> tuple[Tensor, SubjectState]:
        """Look at the frames that are due, and give every frame the latest `output` of those."""
        frames = checked_images(frames, self.kind, grey=True)
        due = on_schedule(times, 1 / MOST_RATE, state.recent.times[-1] if state else -np.inf)
        chosen = upload(np.flatnonzero(due), frames.device)
        outputs = [state.output] if state and state.output is not None else []
        rows = upload(due.cumsum() - 1 + len(outputs), frames.device)
        if len(chosen):
            images = float_planes(frames.index_select(1, chosen), self.max_side)
            state = state or _started(images, times[0], self.usual_side)
            check_same_size(images, state.recent.images.shape[2:])
            parts, states = zip(*self._periods(images, times[due], state), strict=True)
            outputs.append(output(Seen(*(torch.cat(own, 1) for own in zip(*parts, strict=True)))))
            state = states[-1]._replace(output=outputs[-1][:, -1:].clone())
        assert state is not None
        return torch.cat(outputs, 1).index_select(1, rows), state

    def _periods(
        self, images: Tensor, times: Times, state: SubjectState
    ) -> Iterator[tuple[Seen, SubjectState]]:
        renews = on_schedule(times, PERIOD, state.recent.times[-1])
        for start, stop in pairwise(np.union1d(np.flatnonzero(renews), [0, len(times)]).tolist()):
            if renews[start]:
                state = self._renewed(state, images[:, start])
            seen, state = _followed(
                images[:, start:stop], times[start:stop], state, self.usual_side
            )
            yield seen, state

    def _renewed(self, state: SubjectState, images: Tensor) -> SubjectState:
        """Update the scene at rest. A stream that has lost its view starts afresh at `images`."""
        (scene, _, slack, _), recent, is_lost = state.looking, state.recent, state.is_lost
        latest = recent.images[:, -1]
        settling = torch.where(_ghosts(latest, scene.rest, slack), self.fading, self.settling)
        settling = settling.where(inside(recent.places[:, -1:], images), CLEARING_S)
        scene = scene.update(latest, settling, slack)

        def either(fresh: Tensor, old: Tensor) -> Tensor:
            return fresh.where(is_lost.view(-1, *[1] * (old.ndim - 1)), old)

        return state._replace(
            looking=Looking.at(Scene(*map(either, Scene.of(images), scene)), state.move),
            recent=recent._replace(images=either(images[:, None], recent.images)),
            finder=Finder(*map(either, Finder.start(images), state.finder)),
            unrest=state.unrest.after(is_lost),
        )


def _started(images: Tensor, time: float, usual_side: float | None) -> SubjectState:
    first, nothing = images[:, 0], torch.zeros_like(images[:, :1, 0])
    places, finder = Finder.start(first).after(nothing, nothing, first.new_zeros(1), usual_side)
    recent = Recent(images[:, :1], places, np.array([time]))
    move, is_lost = first.new_zeros(len(first), 4), first.new_zeros(len(first), dtype=torch.bool)
    looking, unrest = Looking.at(Scene.of(first), move), Unrest.start(first)
    return SubjectState(looking, recent, finder, move, is_lost, unrest, is_lost.any())


def _followed(
    images: Tensor, times: Times, state: SubjectState, usual_side: float | None
) -> tuple[Seen, SubjectState]:
    """Follow the subject through frames of one `PERIOD`."""
    (scene, view, slack, guess), recent = state.looking, state.recent
    moves, is_lost = view.moves(images, guess)
    images = steadied(images, moves, scene.rest)

    history, all_times = torch.cat([recent.images, images], 1), np.append(recent.times, times)
    earlier = lagged(all_times, times)
    spans = (
        (times - all_times[earlier]).clip(LAG),
        np.diff(all_times)[-len(times) :].clip(max=PERIOD),
    )
    lags, seconds = upload(np.stack(spans), images.device, images.dtype)
    rows = upload(earlier, images.device)
    before = history.index_select(1, rows)
    marks = torch.stack([_change(images, old, slack) for old in (scene.rest[:, None], before)], 2)
    marks *= ~is_lost[..., None, None, None]

    places, finder = state.finder.after(marks[:, :, 0], marks[:, :, 1], seconds, usual_side)
    all_places = torch.cat([recent.places, places], 1)
    path = (places - all_places.index_select(1, rows)) / (places[..., 2:] * lags[:, None])
    greys = torch.stack([_grey(images), _grey(before)], 2)
    kept = slice(earlier[-1], None)
    return Seen(marks, greys, lags.expand(len(images), -1), places, path), state._replace(
        recent=Recent(history[:, kept], all_places[:, kept], all_times[kept]),
        finder=finder,
        move=moves[:, -1] * ~is_lost[:, -1:],
        is_lost=is_lost[:, -1],
        has_moved=state.has_moved | (finder.body[:, 0] > 0).any() | is_lost.any(),
    )


def _change(images: Tensor, reference: Tensor, slack: Tensor) -> Tensor:
    """Mark from 0 to 1 the pixels that differ, unless they are specks."""
    apart, noise = difference(images, reference)
    marks = apart.sub_(slack).sub_((4 * noise).clamp_min(LEAST_CHANGE)).div_(CHANGE_RANGE)
    return marks.clamp_(0, 1).mul_(box_sum(marks > 0) > 3)


def _ghosts(images: Tensor, rest: Tensor, slack: Tensor) -> Tensor:
    """Mark where something has left: the outline of the change is in the scene, but not now."""
    outline = _edges(_change(images, rest, slack[:, 0]))
    now, then = (blurred(outline * _edges(_grey(own)), GHOST_SPREAD) for own in (images, rest))
    return (then > GHOST_EDGES * now)[:, None]


def _edges(greys: Tensor) -> Tensor:
    down, right = torch.gradient(greys, dim=(-2, -1))
    return down.abs() + right.abs()


def _measurements(seen: Seen) -> Tensor:
    marks, greys, lags, places, _ = (part.flatten(0, 1) for part in seen)
    cut = windows(marks, greys, lags, in_pixels(places, marks)[:, None], CUT_SIDE)[:, 0]
    # Flow counts only beside what moves, since a change of light makes it everywhere.
    cut[:, 2:] *= (box_sum(cut[:, 1:2]) / (0.2 * FULL)).clamp_max(1)
    pixels = resized(cut, SIDE).reshape(*seen.path.shape[:2], -1)
    return torch.cat([(2 * seen.path).tanh(), pixels], 2)


def _sight(seen: Seen) -> Tensor:
    """Tint the window faintly, and more what differs or moves in it."""
    return inside(seen.places, seen.marks) * (0.25 + 0.75 * seen.marks.amax(2))


def _moving_sides(seen: Seen) -> Tensor:
    return seen.places[..., 2] * (seen.marks[:, :, 1].mean((2, 3)) > SPECK)


def _planes(measurements: Tensor) -> Tensor:
    return measurements[..., PATH:].unflatten(-1, (-1, SIDE, SIDE))


def _grey(images: Tensor) -> Tensor:
    return images.sum(-3) / images.shape[-3]
