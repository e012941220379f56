"""Where the picture changes, on a coarse grid. It needs a fixed camera and no segmentation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from torchspot.frontends.base import FrontEnd
from torchspot.frontends.video import check_same_size, checked_images, on_schedule, warp
from torchspot.ops.images import box_sum, shrink
from torchspot.ops.random import uniform
from torchspot.recording import Times

GRID = (12, 16)

LAG = 0.09
"""Movement is measured against the latest frame this many seconds old: 0.1 s at most rates."""

LEAST_CHANGE = 20
"""Of 255. A pixel that differs by no more has not changed."""

PERIOD = 0.5
"""Seconds between updates of the scene at rest."""

SETTLING = 8.0
"""Seconds that a pixel must hold still to become part of the scene at rest."""


class Scene(NamedTuple):
    """Each pixel's value at rest, the value that it now holds, and for how many updates."""

    rest: Tensor
    held: Tensor
    age: Tensor

    def update(self, images: Tensor) -> "Scene":
        moved = (images - self.held).abs().amax(-3, keepdim=True) > 16
        age = torch.where(moved, 0, self.age + 1)
        rest = torch.where(age >= SETTLING / PERIOD, images, self.rest)
        return Scene(rest, torch.where(moved, images, self.held), age)


class MotionState(NamedTuple):
    """The scene, and the frames of the last `LAG` seconds with their times."""

    scene: Scene
    images: Tensor
    times: Times
    most_change: Tensor


class MotionFrontEnd(FrontEnd):
    """Measures change in uint8 colour, grey or depth frames as `2 * 12 * 16` values in [0, 1].

    The first grid compares a frame with the scene at rest, the second with 0.1 s earlier.

    >>> frames = torch.zeros(1, 5, 48, 64, dtype=torch.uint8)
    >>> MotionFrontEnd()(frames, np.arange(5) / 10)[0].shape
    torch.Size([1, 5, 384])
    """

    kind = "motion"
    max_side: int = 64
    shared_units = True

    def forward(
        self, frames: Tensor, times: Times, state: MotionState | None = None
    ) -> tuple[Tensor, MotionState]:
        images = shrink(checked_images(frames, self.kind, grey=True), self.max_side)
        images = images.movedim(-1, 2).to(torch.float32, memory_format=torch.contiguous_format)
        if state is None:
            first = images[:, 0]
            scene = Scene(first, first, torch.zeros_like(first[:, :1]))
            state = MotionState(scene, images[:, :1], times[:1], images.new_zeros(()))
        check_same_size(images, state.images.shape[2:])

        due = on_schedule(times, PERIOD, state.times[-1])
        scenes = [state.scene]
        for frame in np.flatnonzero(due):
            scenes.append(scenes[-1].update(images[:, frame]))
        rest = torch.stack([scene.rest for scene in scenes], 1)[:, due.cumsum()]

        history, history_times = torch.cat([state.images, images], 1), np.append(state.times, times)
        earlier = (history_times.searchsorted(times - LAG, "right") - 1).clip(0)
        changes = torch.stack([_change(images, rest), _change(images, history[:, earlier])], 2)
        grids = F.adaptive_avg_pool2d(changes.flatten(0, 1), GRID).sqrt()
        kept = history[:, earlier[-1] :].clone(), history_times[earlier[-1] :]
        state = MotionState(scenes[-1], *kept, state.most_change.maximum(grids.amax()))
        return grids.view(*frames.shape[:2], -1), state

    def doubts(self, state: MotionState, channels: Sequence[str] | None) -> list[str]:
        contrast = state.images.amax((-2, -1)) - state.images.amin((-2, -1))
        if state.most_change > 0 or (contrast > LEAST_CHANGE).any():
            return []
        return ["The picture is blank throughout. Check the light, and that pixels span 0 to 255."]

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


def _change(images: Tensor, reference: Tensor) -> Tensor:
    """Mark the pixels of `(..., channels, height, width)` that differ, in any channel."""
    # Most of the picture is at rest, so medians give the change of exposure and the noise.
    sample, reference_sample = (each[..., ::4, ::4].flatten(-2) for each in (images, reference))
    gain = ((sample + 1) / (reference_sample + 1)).median(-1).values[..., None, None]
    difference = (reference * gain).clamp_(max=255).sub_(images).abs_().amax(-3)
    noise = difference[..., ::4, ::4].flatten(-2).median(-1).values[..., None, None]
    changed = difference > (5 * noise).clamp(min=LEAST_CHANGE)
    return (changed & (box_sum(changed) > 2)).float()
