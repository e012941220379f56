"""A window that follows whoever moves, and their path."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.errors import named_errors
from torchspot.events import Event
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.finder import SPECK, in_pixels, inside
from torchspot.frontends.following import CLEARING_S, Follower, Habits, Seen
from torchspot.frontends.reader import Conformed, without_actor_axis
from torchspot.frontends.scene import BLANK, SETTLING, is_blank
from torchspot.frontends.video import check_same_size, checked_images, float_planes, on_schedule
from torchspot.frontends.windows import FULL, elongations, rings, windows
from torchspot.networks.encoder import Variation, varied
from torchspot.ops.devices import upload
from torchspot.ops.images import box_sum, resized
from torchspot.ops.random import uniform
from torchspot.recording import Recording, Times

MOST_RATE = 16
"""The frames a second that are looked at. The others repeat the last measurement."""

FRAMES_AT_ONCE = 256
"""However long a chunk, no more are held as floats."""

PATH = 3
"""The first measurements: the window's speed right and down, and its growth."""

CUT_SIDE, SIDE, CELLS = 32, 16, 7
"""The side of a window as it is cut, as it is kept, and as the fixed encoder pools it."""

UNTURNED = 2.0
"""The weight of the few features that no turn changes, beside the many cells."""

GAIN = 0.45
"""How far the logarithm of each plane's strength varies in training, as it does with the light."""

FADED = 0.25
"""The share of clips in training whose subject is lost in the scene, and shows only by moving."""

USUAL = Variation(shift=0.1, scale=0.3)
VARIATIONS = {
    "": USUAL,
    "mirrored": USUAL._replace(mirror=True),
    "mirrored and turned": USUAL._replace(mirror=True, turn=180),  # For a camera overhead.
}

SIZED_RECORDINGS, SIZED_S, SEARCHED_S = 5, 8.0, 80.0
"""The usual window is learnt in so many recordings, from so much movement, if it comes so soon."""


class SubjectState(NamedTuple):
    follower: Follower
    output: Tensor  # The latest, for the frames that are not looked at.


class SubjectFrontEnd(FrontEnd):
    """Follows whoever moves in uint8 colour, grey or depth frames, under a camera that may shake.

    A measurement is the path, in window sides a second, and a window of four 16x16 planes: what
    differs from the scene at rest, what moves, and the flow right and down. `learn` sets `habits`.

    >>> frames = torch.zeros(1, 5, 48, 64, dtype=torch.uint8)
    >>> SubjectFrontEnd()(frames, np.arange(5) / 10)[0].shape
    torch.Size([1, 5, 1027])
    """

    kind = "subject"
    max_side: int = 96
    shared_units = sees_surroundings = is_sampled = True
    window_side, window_planes, window_type = SIDE, 4, torch.int8
    variations = tuple(VARIATIONS)

    def __init__(self, variation: str = "", **habits: float) -> None:
        super().__init__()
        if variation not in VARIATIONS or not all(x is None or x > 0 for x in habits.values()):
            raise ValueError(f"The subject front end cannot take {variation!r} and {habits}.")
        self.variation, self.habits = variation, Habits(**habits)

    def learn(
        self,
        recordings: Sequence[Recording],
        labels: Sequence[Sequence[Event]],
        channels: Sequence[str] | None,
    ) -> None:
        seconds = [
            event.length / (recording.fps or MOST_RATE)
            for recording, events in zip(recordings, labels, strict=True)
            for event in events
            if not event.is_marker
        ] or [0]
        # Nobody may fade away in the longest example, such as a bout of lying. And the place that
        # an arm has left is part of a gesture, for as long as most gestures last.
        fading = max(CLEARING_S, min(SETTLING, float(np.quantile(seconds, 0.75))))
        self.habits = Habits(max(SETTLING, *seconds), fading)
        spread = recordings[:: math.ceil(len(recordings) / SIZED_RECORDINGS)]
        if sides := [side for one in spread for side in self._sides(one)]:
            self.habits = self.habits._replace(usual_side=float(np.median(sides)))

    def forward(
        self, frames: Tensor, times: Times, state: SubjectState | None = None
    ) -> tuple[Tensor, SubjectState]:
        return self._read(frames, times, state, _measurements)

    def sight(
        self, frames: Tensor, times: Times, state: SubjectState | None = None
    ) -> tuple[Tensor, SubjectState]:
        return self._read(frames, times, state, _sight)

    def features(self, measurements: Tensor, previous: Tensor) -> Tensor:
        """The fixed encoder: marks and flow in cells, then what holds however the window turns."""
        planes = _planes(measurements)
        marks, flow = resized(planes, CELLS).split(2, -3)
        speed = resized(planes[..., 2:, :, :].abs(), CELLS)
        cells = torch.cat([marks, speed + flow, speed - flow], -3).flatten(-3)
        pace = measurements[..., :2].norm(dim=-1, keepdim=True)
        unturned = torch.cat([_rooted(rings(planes)), elongations(planes), pace], -1)
        return torch.cat([measurements[..., :PATH], _rooted(cells), UNTURNED * unturned], -1)

    def visible(self, measurements: Tensor) -> Tensor:
        return measurements[..., PATH:].amax(-1) > 0.5

    def augment(self, measurements: Tensor, generator: torch.Generator) -> Tensor:
        """Move, scale, stretch and turn each clip, with its path, as far as `variation` says."""
        maps = VARIATIONS[self.variation].draw(len(measurements), generator, measurements)
        velocity, growth = measurements[..., :2] @ maps[..., :2].mT, measurements[..., 2:PATH]
        differs, moves, flow, fading = uniform((4, len(maps), 1, 1, 1, 1), generator, maps)
        gains = (GAIN * torch.cat([differs, moves, flow, flow], 2)).exp()
        gains[:, :, :1] *= fading > 2 * FADED - 1
        planes = varied(_planes(measurements), maps).mul_(gains)
        return torch.cat([velocity, growth, planes.flatten(2)], -1)

    def doubts(self, state: SubjectState, channels: Sequence[str] | None) -> list[str]:
        if not state.follower.has_changed and is_blank(state.follower.recent.images):
            return [BLANK]
        return state.follower.unrest.doubts("Keep the camera pointed at one place")

    def config(self) -> dict[str, Any]:
        return {"variation": self.variation, **self.habits._asdict()}

    def _sides(self, recording: Recording) -> list[float]:
        """Return the windows' sides in the first frames that show movement."""
        sides, state, fps, count = list[float](), None, recording.fps or MOST_RATE, 0
        for frames, _, _ in without_actor_axis(Conformed(recording, None, None)).chunks(
            self.max_side
        ):
            times = np.arange(count, count := count + len(frames)) / fps
            with named_errors(recording.name):
                found, state = self._read(frames[None].cpu(), times, state, _moving_sides)
            sides += found[found > 0].tolist()
            if len(sides) > SIZED_S * fps or count > SEARCHED_S * fps:
                break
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
        follower, outputs = (state.follower, [state.output]) if state else (None, [])
        due = on_schedule(times, 1 / MOST_RATE, follower.recent.times[-1] if follower else -np.inf)
        rows, numbers = due.cumsum() - 1 + len(outputs), np.flatnonzero(due)
        for start in range(0, len(numbers), FRAMES_AT_ONCE):
            chosen = numbers[start : start + FRAMES_AT_ONCE]
            images = float_planes(
                frames.index_select(1, upload(chosen, frames.device)), self.max_side
            )
            follower = follower or Follower.start(self.habits, images, times)
            check_same_size(images, follower.recent.images.shape[2:])
            seen, follower = follower.after(images, times[chosen])
            outputs.append(output(seen))
        assert follower is not None
        every = torch.cat(outputs, 1).index_select(1, upload(rows, frames.device))
        return every, SubjectState(follower, every[:, -1:].clone())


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


def _rooted(means: Tensor) -> Tensor:
    """The root lets a hand count beside a body. Its offset keeps it from magnifying noise."""
    return means.clamp_min_(0).div_(FULL).add_(1e-3).sqrt_()


def _planes(measurements: Tensor) -> Tensor:
    return measurements[..., PATH:].unflatten(-1, (-1, SIDE, SIDE))
