"""Where the picture changes, on a coarse grid. It needs a fixed camera and no segmentation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from torchspot.errors import named_errors
from torchspot.frontends.base import FrontEnd, Glimpse, Suits
from torchspot.frontends.camera import THUMBNAIL, WatchingReader, is_among, thumbnails
from torchspot.frontends.reader import Reader
from torchspot.frontends.scene import BLANK, PERIOD, Scene, difference, is_blank, lagged
from torchspot.frontends.video import (
    check_same_size,
    checked_images,
    float_planes,
    on_schedule,
    warp,
)
from torchspot.ops.images import box_sum
from torchspot.ops.random import uniform
from torchspot.recording import Recording, Times

GRID = (12, 16)

LEAST_CHANGE = 20
"""Of 255. A pixel that differs by no more has not changed."""

OTHER_VIEW = (
    "This is not a view that the model was trained on, and its motion features hold only for "
    "those. Put the camera back, or train with --features subject."
)


class MotionState(NamedTuple):
    """The scene, and the frames of the last `LAG` seconds with their times."""

    scene: Scene
    images: Tensor
    times: Times
    most_change: Tensor
    first_view: Tensor


class MotionFrontEnd(FrontEnd):
    """Measures change in uint8 colour, grey or depth frames as `2 * 12 * 16` values in [0, 1].

    The first grid compares a frame with the scene at rest, the second with 0.1 s earlier. It keeps
    thumbnails of the `views` that it was trained on, to tell when it is shown another.

    >>> frames = torch.zeros(1, 5, 48, 64, dtype=torch.uint8)
    >>> MotionFrontEnd()(frames, np.arange(5) / 10)[0].shape
    torch.Size([1, 5, 384])
    """

    kind = "motion"
    max_side: int = 64
    shared_units = True
    sees_surroundings = is_tied_to_view = True

    views: Tensor

    def __init__(self, views: int = 0) -> None:
        super().__init__()
        self.register_buffer("views", torch.zeros(views, *THUMBNAIL), persistent=views > 0)

    @classmethod
    def suits(cls, glimpse: Glimpse) -> Suits:
        return Suits.PERHAPS

    def fit(self, recordings: Sequence[Recording]) -> None:
        views = self.views[:0]
        for recording in recordings:
            if chunk := next(recording.chunks(self.max_side), None):
                with named_errors(recording.name):
                    view = thumbnails(self._planes(chunk.frames[None, :1])[0]).to(views)
                views = views if is_among(view, views) else torch.cat([views, view])
        self.register_buffer("views", views, persistent=len(views) > 0)

    def reader(
        self, device: torch.device, channels: Sequence[str] | None, actors: Sequence[str] | None
    ) -> Reader:
        return WatchingReader(self, device, channels, actors)

    def forward(
        self, frames: Tensor, times: Times, state: MotionState | None = None
    ) -> tuple[Tensor, MotionState]:
        images = self._planes(frames)
        if state is None:
            first, none = images[:, 0], images.new_zeros(())
            state = MotionState(Scene.of(first), images[:, :1], times[:1], none, thumbnails(first))
        check_same_size(images, state.images.shape[2:])

        due = on_schedule(times, PERIOD, state.times[-1])
        scenes = [state.scene]
        for frame in np.flatnonzero(due):
            scenes.append(scenes[-1].update(images[:, frame]))
        rest = torch.stack([scene.rest for scene in scenes], 1)[:, due.cumsum()]

        history, history_times = torch.cat([state.images, images], 1), np.append(state.times, times)
        earlier = lagged(history_times, times)
        changes = torch.stack([_change(images, rest), _change(images, history[:, earlier])], 2)
        grids = F.adaptive_avg_pool2d(changes.flatten(0, 1), GRID).sqrt()
        kept = history[:, earlier[-1] :].clone(), history_times[earlier[-1] :]
        most_change = state.most_change.maximum(grids.amax())
        state = MotionState(scenes[-1], *kept, most_change, state.first_view)
        return grids.view(*frames.shape[:2], -1), state

    def doubts(self, state: MotionState, channels: Sequence[str] | None) -> list[str]:
        if state.most_change == 0 and is_blank(state.images):
            return [BLANK]
        ends = state.first_view, thumbnails(state.scene.rest)
        is_known = is_among(ends[0], self.views) | is_among(ends[1], self.views)
        return [OTHER_VIEW] if len(self.views) and not is_known.all() else []

    def sight(
        self, frames: Tensor, times: Times, state: MotionState | None = None
    ) -> tuple[Tensor, MotionState]:
        grids, state = self(frames, times, state)
        return grids.unflatten(-1, (2, *GRID)).mean(2), state

    def features(self, measurements: Tensor, previous: Tensor) -> Tensor:
        return measurements

    def visible(self, measurements: Tensor) -> Tensor:
        return measurements.amax(-1) > 0

    def augment(self, measurements: Tensor, generator: torch.Generator) -> Tensor:
        """Shift by up to half a cell, vary the size by 5% and the gain by 15%, and add a ghost.

        People never return exactly to where they rested, so later gestures lie over a ghost of
        their body. It is made from where another clip changed.
        """
        clips, cells = len(measurements), GRID[0] * GRID[1]
        body = measurements[..., :cells].mean(1, keepdim=True).roll(1, 0)
        body = body / body.amax(2, keepdim=True).clamp_min(1e-6)
        strength = 0.4 + 0.6 * uniform((clips, 1, 1), generator, measurements)
        ghost = strength * body * (1 + 0.7 * uniform((clips, 1, cells), generator, measurements))
        ghost = F.pad(ghost.clamp_max(1), (0, cells)) * self.visible(measurements)[..., None]
        measurements = measurements.maximum(ghost)
        size, x, y, gain = uniform((4, clips, 1, 1), generator, measurements)
        scaling = (1 + 0.05 * size) * torch.eye(2, device=size.device)
        affine = torch.cat([scaling, torch.cat([x / GRID[1], y / GRID[0]], 1)], 2)
        grids = warp(measurements.reshape(clips, -1, *GRID), affine)
        return grids.view_as(measurements) * (1 + 0.15 * gain)

    def config(self) -> dict[str, Any]:
        return {"views": len(self.views)} if len(self.views) else {}

    def _planes(self, frames: Tensor) -> Tensor:
        return float_planes(checked_images(frames, self.kind, grey=True), self.max_side)


def _change(images: Tensor, reference: Tensor) -> Tensor:
    """Mark the pixels of `(..., channels, height, width)` that differ, in any channel."""
    apart, noise = difference(images, reference)
    changed = apart > (5 * noise).clamp(min=LEAST_CHANGE)
    return (changed & (box_sum(changed) > 2)).float()
