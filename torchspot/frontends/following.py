"""Steadying frames, marking what changes in them, and keeping a window on the subject."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.frontends.camera import Unrest, View, steadied
from torchspot.frontends.finder import Finder, inside
from torchspot.frontends.scene import LAG, PERIOD, SETTLING, Scene, difference, lagged
from torchspot.frontends.video import on_schedule
from torchspot.ops.devices import upload
from torchspot.ops.images import blurred, box_sum
from torchspot.recording import Times

LEAST_CHANGE, CHANGE_RANGE = 12, 20
"""Of 255. A pixel begins to count as changed at the first, and counts fully so much later."""

SLACK = 0.035
"""The share of the edges around a pixel by which it may differ too, since no alignment is exact."""

CLEARING_S = 1.5
"""Outside the window, a pixel that holds still joins the scene at rest this soon."""

GHOST_SPREAD, GHOST_EDGES = 4.0, 1.5
"""A change is a ghost if its outline, over so many pixels, is this much fainter than at rest."""


class Habits(NamedTuple):
    """What the examples showed of their subject."""

    settling: float = SETTLING
    """The seconds after which a subject who keeps still joins the scene at rest."""
    fading: float = SETTLING / 2
    """The seconds after which the place that they have left does."""
    usual_side: float | None = None
    """That of their window, as a share of the picture's longer side."""


class Looking(NamedTuple):
    """What is renewed every `PERIOD`: the scene at rest, and what follows from it."""

    scene: Scene
    view: View
    slack: Tensor  # (streams, 1, height, width)
    move: Tensor  # (streams, 4): the camera's at that time, from which a search starts

    @classmethod
    def at(cls, scene: Scene, move: Tensor) -> "Looking":
        slack = SLACK * box_sum(_edges(_grey(scene.rest)))[:, None]
        return cls(scene, View(scene.rest), slack, move)


class Recent(NamedTuple):
    """The steadied frames of the last `LAG` seconds, `(streams, time, ...)`, and their windows."""

    images: Tensor
    places: Tensor
    times: Times


class Seen(NamedTuple):
    """Some frames, each `(streams, time, ...)`."""

    marks: Tensor  # What differs from the scene at rest, and what moves.
    greys: Tensor  # The frame, and the one before.
    lags: Tensor  # The seconds between those.
    places: Tensor  # As `Finder` gives them.
    path: Tensor  # Their change, in window sides a second.


class Follower(NamedTuple):
    """The state of streams of float images `(streams, time, channels, height, width)`."""

    habits: Habits
    looking: Looking
    recent: Recent
    finder: Finder
    move: Tensor  # (streams, 4): the camera's, at the latest frame
    is_lost: Tensor  # (streams,): whether that frame showed another view
    unrest: Unrest
    has_changed: Tensor

    @classmethod
    def start(cls, habits: Habits, images: Tensor, times: Times) -> "Follower":
        """Take the first of these frames for the scene at rest."""
        first, nothing = images[:, 0], torch.zeros_like(images[:, :1, 0])
        move, is_lost = first.new_zeros(len(first), 4), first.new_zeros(len(first)).bool()
        places, finder = Finder.start(first).after(nothing, nothing, move[0, :1], habits.usual_side)
        looking, recent = (
            Looking.at(Scene.of(first), move),
            Recent(images[:, :1], places, times[:1]),
        )
        return cls(
            habits, looking, recent, finder, move, is_lost, Unrest.start(first), is_lost.any()
        )

    def after(self, images: Tensor, times: Times) -> tuple[Seen, "Follower"]:
        """Follow the subject through the next frames."""
        state, parts, renews = self, [], on_schedule(times, PERIOD, self.recent.times[-1])
        for start, stop in pairwise(np.union1d(np.flatnonzero(renews), [0, len(times)]).tolist()):
            state = state._renewed(images[:, start]) if renews[start] else state
            seen, state = state._within_period(images[:, start:stop], times[start:stop])
            parts.append(seen)
        return Seen(*(torch.cat(own, 1) for own in zip(*parts, strict=True))), state

    def _renewed(self, images: Tensor) -> "Follower":
        """Update the scene at rest. A stream that has lost its view starts afresh at `images`."""
        (scene, _, slack, _), recent, habits = self.looking, self.recent, self.habits
        latest = recent.images[:, -1]
        settling = torch.where(_ghosts(latest, scene.rest, slack), habits.fading, habits.settling)
        settling = settling.where(inside(recent.places[:, -1:], images), CLEARING_S)
        scene = scene.update(latest, settling, slack)

        def either(fresh: Tensor, old: Tensor) -> Tensor:
            return fresh.where(self.is_lost.view(-1, *[1] * (old.ndim - 1)), old)

        return self._replace(
            looking=Looking.at(Scene(*map(either, Scene.of(images), scene)), self.move),
            recent=recent._replace(images=either(images[:, None], recent.images)),
            finder=Finder(*map(either, Finder.start(images), self.finder)),
            unrest=self.unrest.after(self.is_lost),
        )

    def _within_period(self, images: Tensor, times: Times) -> tuple[Seen, "Follower"]:
        (scene, view, slack, guess), recent = self.looking, self.recent
        moves, is_lost = view.moves(images, guess)
        images = steadied(images, moves, scene.rest)

        history, all_times = torch.cat([recent.images, images], 1), np.append(recent.times, times)
        earlier, steps = lagged(all_times, times), np.diff(all_times)[-len(times) :]
        spans = np.stack([(times - all_times[earlier]).clip(LAG), steps.clip(max=PERIOD)])
        lags, seconds = upload(spans, images.device, images.dtype)
        rows = upload(earlier, images.device)
        before, is_seen = history.index_select(1, rows), ~is_lost[..., None, None]
        differs, moving = (_change(images, old, slack) for old in (scene.rest[:, None], before))
        differs, moving = differs.mul_(is_seen), moving.mul_(is_seen)

        places, finder = self.finder.after(differs, moving, seconds, self.habits.usual_side)
        all_places = torch.cat([recent.places, places], 1)
        path = (places - all_places.index_select(1, rows)) / (places[..., 2:] * lags[:, None])
        marks, greys = (
            torch.stack([differs, moving], 2),
            torch.stack([_grey(images), _grey(before)], 2),
        )
        kept = slice(earlier[-1], None)
        return Seen(marks, greys, lags.expand(len(images), -1), places, path), self._replace(
            recent=Recent(history[:, kept], all_places[:, kept], all_times[kept]),
            finder=finder,
            move=moves[:, -1] * ~is_lost[:, -1:],
            is_lost=is_lost[:, -1],
            has_changed=self.has_changed | (finder.body[:, 0] > 0).any() | is_lost.any(),
        )


def _change(images: Tensor, reference: Tensor, slack: Tensor) -> Tensor:
    """Mark from 0 to 1 the pixels that differ, unless they are specks."""
    apart, noise = difference(images, reference)
    marks = apart.sub_(slack).sub_((4 * noise).clamp_min(LEAST_CHANGE)).div_(CHANGE_RANGE)
    return marks.clamp_(0, 1).mul_(box_sum(marks > 0) > 3)


def _ghosts(images: Tensor, rest: Tensor, slack: Tensor) -> Tensor:
    """Mark where something has left: the outline of the change is in the scene, but not now."""
    outline = _edges(_change(images, rest, slack[:, 0]))
    now, then = blurred(outline * _edges(_grey(torch.stack([images, rest]))), GHOST_SPREAD)
    return (then > GHOST_EDGES * now)[:, None]


def _edges(greys: Tensor) -> Tensor:
    down, right = torch.gradient(greys, dim=(-2, -1))
    return down.abs() + right.abs()


def _grey(images: Tensor) -> Tensor:
    return images.sum(-3) / images.shape[-3]
