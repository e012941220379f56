"""From video to each player's position and the window of the difference image around them."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from pydantic import BaseModel, Field
from torch import Tensor

from torchspot.frontends.reader import Measured
from torchspot.ops.windows import aligned_windows, downsample, gaussian_smooth
from torchspot.recording import Times
from torchspot.tracking import Tracker
from torchspot.tracking.scene import Batch

WINDOW = 80
"""The side of the paper's image window in pixels."""

SMOOTHING = 25
"""The frames of the kernel that steadies the windows, as in the paper."""

REACH = SMOOTHING // 2
"""The frames that a window waits for."""

CPU_BLOCK, GPU_BLOCK = 64, 512
"""The most frames given out at once. Each block makes the host wait for a GPU."""


class View(BaseModel, frozen=True, allow_inf_nan=False):
    """How a model reads video.

    Windows of `window` pixels are kept at `side`. Positions are metres if `calibrated`, or else
    pixels at the tracker's working size.
    """

    window: int = Field(ge=8, le=384)
    side: int = Field(ge=0, le=WINDOW)
    calibrated: bool
    players: int
    warmup_s: float

    @property
    def tracker(self) -> Tracker:
        return Tracker(players=self.players, warmup_s=self.warmup_s)

    @property
    def actors(self) -> tuple[str, ...]:
        """The names that the tracker gives."""
        return tuple(str(number + 1) for number in range(self.players))


class Windows:
    """One video's state. Output waits for the background, and then lags by `REACH` frames.

    It is `(actors, time, 2 + side * side)`: a position, then a window.
    Given positions are pixels of a frame of `shape`, also if the frames come shrunk.
    """

    def __init__(self, view: View, shape: Sequence[int], name: str) -> None:
        self._view, self._state = view, view.tracker.start(shape, name=name)
        scene = self._state.scene
        self._zoom = torch.tensor([scene.size[1] / shape[1], scene.size[0] / shape[0]])
        self._differences: list[Tensor] = []
        self._points: list[Tensor] = []
        self._clock = np.empty((0, 2))
        self._given = False
        self._past = 0  # The points held of frames already given out.

    def push(
        self, frames: Tensor, times: Times, first_frame: int, points: Tensor | None
    ) -> Iterator[Measured]:
        """Take images, and their points `(time, actors, 2 or 4)` unless they are to be tracked."""
        # First, so that refused frames leave no points behind.
        batches = list(self._state.scene.push(frames, times, first_frame))
        if points is not None:
            self._given = True
            self._points.append(points.to(frames.device, torch.float32, copy=True))
        return self._observe(batches, REACH)

    def flush(self) -> Iterator[Measured]:
        """Give out the frames that still wait."""
        return self._observe(list(self._state.scene.flush()), 0)

    def _observe(self, batches: list[Batch], held: int) -> Iterator[Measured]:
        if batches and not self._given:
            tracked = self._state.follow(batches).positions(self._view.actors)
            self._points.append(tracked.to(batches[0].images.device))
        for batch in batches:
            self._differences += batch.differences
            self._clock = np.vstack([self._clock, np.column_stack([batch.numbers, batch.times])])
        clock, count = self._clock, len(self._clock) - held
        if count <= 0:
            return
        awaited = clock[(np.arange(count) + REACH).clip(max=len(clock) - 1)]
        ready = np.maximum(awaited, self._state.scene.warmup_end)
        points, differences, past = torch.cat(self._points), self._differences, self._past
        self._past = min(past + count, REACH)
        self._points = [points[past + count - self._past :]]
        self._differences, self._clock = differences[count:], clock[count:]

        pixels = (points[..., -2:] + 0.5) * self._zoom.to(points) - 0.5
        positions = (points[..., :2] if self._view.calibrated else pixels)[past:]
        height, width = self._state.scene.size
        x, y = (pixels[past:] + 0.5).unbind(-1)
        places = torch.stack([x / width, y / height], -1)
        centres = gaussian_smooth(pixels.transpose(0, 1).double(), SMOOTHING).transpose(0, 1)[past:]
        skips = np.flatnonzero(np.diff(clock[:count, 0]) > 1) + 1
        block = CPU_BLOCK if points.is_cpu else GPU_BLOCK
        starts = np.union1d(skips, range(0, count, block)).astype(int).tolist()
        for part in map(slice, starts, [*starts[1:], count]):
            values = positions[part]
            if self._view.side:
                side = self._view.window
                windows = aligned_windows(torch.stack(differences[part]), centres[part], side)
                values = torch.cat([values, downsample(windows, side, self._view.side)], -1)
            first = int(clock[part.start, 0])
            yield Measured(values.transpose(0, 1), clock[part, 1], first, ready[part], places[part])
