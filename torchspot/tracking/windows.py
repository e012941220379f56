"""From video to each player's position and the window of the difference image around them."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from pydantic import BaseModel, Field
from torch import Tensor
from torch.nn.functional import pad

from torchspot.events import ENDS
from torchspot.frontends.reader import Measured
from torchspot.ops.devices import upload
from torchspot.ops.windows import aligned_windows, downsample, gaussian_smooth
from torchspot.recording import Times
from torchspot.tracking import Tracker
from torchspot.tracking.scene import Batch
from torchspot.tracking.silhouettes import silhouettes
from torchspot.tracking.swings import BREADTHS, Swings
from torchspot.tracking.tracks import Correction

WINDOW = 80
"""The side of the paper's image window in pixels."""

SMOOTHING = 25
"""The frames of the kernel that steadies the windows, as in the paper."""

REACH = SMOOTHING // 2
"""The frames that a window waits for."""

CPU_BLOCK, GPU_BLOCK = 16, 512
"""The most frames whose windows are cut at once. A CPU is fastest while they stay in its cache."""

LONGEST_PART = 512
"""The most frames given out at once. Each part costs a scorer its whole context again."""


FRAMING = 384, 216
"""With `ends`, positions are pixels of a picture of this size with the video's width and middle."""


class View(BaseModel, frozen=True, allow_inf_nan=False):
    """How a model reads video.

    Windows of `window` pixels, or else sized by the player, are kept at `side`. They show `swings`,
    `silhouettes`, or else the difference image. Positions are metres if `calibrated`, or else
    pixels at the tracker's working size.
    """

    window: int | None = Field(ge=8, le=384)
    side: int = Field(ge=0, le=WINDOW)
    calibrated: bool
    players: int
    warmup_s: float
    swings: bool = False
    silhouettes: bool = False
    ends: bool = False

    @property
    def tracker(self) -> Tracker:
        return Tracker(players=self.players, warmup_s=self.warmup_s, ends=self.ends)

    @property
    def actors(self) -> tuple[str, ...]:
        """The names that the tracker gives."""
        return ENDS if self.ends else tuple(str(number + 1) for number in range(self.players))


class Windows:
    """One video's state. Output waits for the background, and then lags by `REACH` frames.

    It is `(actors, time, 2 + pixels)`: a position, then a window.
    Given positions are pixels of a frame of `shape`, also if the frames come shrunk.
    With `corrections`, the `actors` are people, and not ends.
    """

    def __init__(
        self, view: View, shape: Sequence[int], name: str, corrections: Sequence[Correction] = ()
    ) -> None:
        naming = view.model_copy(update={"ends": False}) if corrections else view
        self._view, self.state = view, naming.tracker.start(shape, None, corrections, name)
        self.actors = tuple(dict.fromkeys([*naming.actors, *(one.actor for one in corrections)]))
        scene = self.state.scene
        scene.copies = view.swings
        self._zoom = torch.tensor([scene.size[1] / shape[1], scene.size[0] / shape[0]])
        self._differences: list[Tensor] = []
        self._images: list[Tensor] = []
        self._swings = Swings(sized=not view.window)
        self._points: list[Tensor] = []
        self._clock, self._breadths = np.empty((0, 2)), np.empty((0, 3))
        self._given = False
        self._past = 0  # The points held of frames already given out.

    def push(
        self, frames: Tensor, times: Times, first_frame: int, points: Tensor | None
    ) -> Iterator[Measured]:
        """Take images, and their points `(time, actors, 2 or 4)` unless they are to be tracked."""
        # First, so that refused frames leave no points behind.
        batches = list(self.state.scene.push(frames, times, first_frame))
        if points is not None:
            self._given = True
            self._points.append(points.to(frames.device, torch.float32, copy=True))
        return self._observe(batches, REACH)

    def flush(self) -> Iterator[Measured]:
        """Give out the frames that still wait."""
        return self._observe(list(self.state.scene.flush()), 0)

    def _observe(self, batches: list[Batch], held: int) -> Iterator[Measured]:
        view = self._view
        if batches and (not self._given or (view.side and not view.window)):
            tracks = self.state.follow(batches)
            self._breadths = np.vstack([self._breadths, tracks.breadths])
            if not self._given:
                self._points.append(tracks.positions(self.actors).to(batches[0].images.device))
        for batch in batches:
            self._images += batch.images if view.swings else ()
            self._differences += batch.differences
            self._clock = np.vstack([self._clock, np.column_stack([batch.numbers, batch.times])])
        clock, count = self._clock, len(self._clock) - held
        if count <= 0:
            return
        awaited = clock[(np.arange(count) + REACH).clip(max=len(clock) - 1)]
        ready = np.maximum(awaited, self.state.scene.warmup_end)
        points, differences, past = torch.cat(self._points), self._differences, self._past
        self._past = min(past + count, REACH)
        self._points = [points[past + count - self._past :]]
        self._differences, self._clock = differences[count:], clock[count:]
        images, self._images = self._images, self._images[count:]
        breadths, self._breadths = self._breadths[:count], self._breadths[count:]

        pixels = (points[..., -2:] + 0.5) * self._zoom.to(points) - 0.5
        positions = (points[..., :2] if view.calibrated else pixels)[past:]
        height, width = self.state.scene.size
        x, y = (pixels[past:] + 0.5).unbind(-1)
        places = torch.stack([x / width, y / height], -1)
        if view.ends and not view.calibrated:
            zoom = FRAMING[0] / width
            positions = torch.stack([x * zoom, (y - height / 2) * zoom + FRAMING[1] / 2], -1)
        centres = gaussian_smooth(pixels.transpose(0, 1).double(), SMOOTHING).transpose(0, 1)[past:]
        skips = np.flatnonzero(np.diff(clock[:count, 0]) > 1) + 1
        starts = np.union1d(skips, range(0, count, LONGEST_PART)).astype(int).tolist()
        block = CPU_BLOCK if points.is_cpu else GPU_BLOCK

        def seen(part: slice) -> Tensor:
            marks, squares = (
                torch.stack(differences[part]),
                self._squares(centres[part], breadths[part]),
            )
            if view.swings:
                widest = self._widest(breadths[part])
                return self._swings.cut(images[part], marks, clock[part, 1], squares, widest)
            if view.silhouettes:
                return silhouettes(marks, squares, pixels[past:][part], view.side)
            side = view.window or WINDOW
            return downsample(aligned_windows(marks, centres[part], side), side, view.side)

        for part in map(slice, starts, [*starts[1:], count]):
            values, firsts = positions[part], range(part.start, part.stop, block)
            if view.side:
                windows = [seen(slice(first, min(first + block, part.stop))) for first in firsts]
                values = torch.cat([values, torch.cat(windows)], -1)
            first = int(clock[part.start, 0])
            yield Measured(values.transpose(0, 1), clock[part, 1], first, ready[part], places[part])

    def _squares(self, centres: Tensor, breadths: np.ndarray) -> Tensor:
        """Add each window's side to its centre, `(time, actors, 2)`."""
        centres = centres.float()
        if self._view.window:
            return pad(centres, (0, 1), value=self._view.window)
        top, growth, least = upload(breadths.T, centres.device, centres.dtype)[..., None, None]
        return torch.cat([centres, BREADTHS * (top + growth * centres[..., 1:]).maximum(least)], -1)

    def _widest(self, breadths: np.ndarray) -> float:
        """Return the longest side that a window can have in any row of the picture."""
        top, growth, least = breadths.T
        bottom = top + growth * self.state.scene.size[0]
        return self._view.window or BREADTHS * np.max([top, bottom, least])
