"""A stream of frames at the working size, each compared with the background of its moment."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional as F

from torchspot.errors import InputError
from torchspot.frontends.camera import has_shifted
from torchspot.frontends.video import on_schedule
from torchspot.ops.devices import upload
from torchspot.ops.images import shrink
from torchspot.recording import Times, checked_times
from torchspot.tracking.background import difference, estimate_background, nudged

WARMUP_FRAMES = 750
"""The warm-up ends after this many frames at any rate, which bounds its memory."""

CPU_BATCH, GPU_BATCH = 4, 256
"""Frames in one operation. A CPU is fastest while their images stay in its cache."""

LOOK_S, LEAST_SHIFTED_S = 1, 2
"""The view is compared with the background so often. A briefer change may be a passer-by."""


class Batch(NamedTuple):
    """RGB bytes `(time, height, width, 3)`, their seconds and numbers, and their `difference`."""

    images: Tensor
    times: Times
    numbers: NDArray[np.int64]
    differences: Tensor


class Scene:
    """Holds frames back until the `background` is known, then keeps it up with the light.

    `background` is the empty scene at the working size, as given or as first estimated.
    `warmup_end` is the number and the time of the last frame that an estimate waited for.
    With `copies`, the images of a batch may be kept.
    """

    copies = False

    def __init__(
        self,
        shape: tuple[int, int],
        background: Tensor | None,
        max_side: int,
        warmup_s: float,
        drift: float,
        name: str,
    ) -> None:
        self.shape, self.name, self.warmup_s, self.drift = shape, name, warmup_s, drift
        self.max_side = max_side
        self.size = shrink(torch.zeros(*shape, 1, dtype=torch.uint8), max_side).shape[:2]
        self.background = None
        if background is not None:
            self.background = self._working(background[None], "the background")[0].clone()
        self.warmup_end = 0, -np.inf
        self._current = self.background
        self._held: list[tuple[Tensor, Times, NDArray[np.int64]]] = []
        self._next_frame, self._last_time, self._nudge_time = 0, -np.inf, -np.inf
        self._looked_s, self._shifted_s = -np.inf, torch.tensor(0)
        self._first_shifted = torch.tensor(torch.iinfo(torch.int64).max)

    def push(self, frames: Tensor, times: ArrayLike, first_frame: int | None) -> Iterator[Batch]:
        """Take a chunk, and yield the frames whose background is known."""
        seconds = checked_times(times, len(frames), self.name)
        first = self._next_frame if first_frame is None else first_frame
        if not len(frames):
            return
        if seconds[0] <= self._last_time or first < self._next_frame:
            raise InputError(f"{self.name}: frame {first} is no later than the one before it.")
        images = self._working(frames, f"frame {first}")
        self._next_frame, self._last_time = first + len(frames), seconds[-1]
        # A live source may use its buffer again.
        kept = images.clone() if self.copies or self.background is None else images
        self._held.append((kept, seconds.copy(), np.arange(first, self._next_frame)))
        if self.background is not None or (
            seconds[-1] - self._held[0][1][0] >= self.warmup_s
            or sum(len(part[1]) for part in self._held) >= WARMUP_FRAMES
        ):
            yield from self.flush()

    def flush(self) -> Iterator[Batch]:
        """Yield the frames held, estimating the background from them if need be."""
        held, self._held = self._held, []
        if held and self.background is None:
            parts, *clock = zip(*held, strict=True)
            times, numbers = (np.concatenate(column)[:WARMUP_FRAMES] for column in clock)
            last = min(int(np.searchsorted(times - times[0], self.warmup_s)), len(times) - 1)
            frames = [image for part in parts for image in part][: last + 1]
            self.background = self._current = estimate_background(frames)
            self.warmup_end = int(numbers[last]), float(times[last])
        for images, times, numbers in held:
            most = CPU_BATCH if images.is_cpu else GPU_BATCH
            for start in range(0, len(images), most):
                part = slice(start, start + most)
                differences = self._differences(images[part], times[part])
                self._watch_camera(images[part], times[part], numbers[part])
                yield Batch(images[part], times[part], numbers[part], differences)

    def doubts(self) -> list[str]:
        """Say if the camera left the background's view, where any change passes for a person."""
        if (seconds := int(self._shifted_s)) < LEAST_SHIFTED_S:
            return []
        return [
            f"the picture is unlike the background for about {seconds} s, first near frame "
            f"{int(self._first_shifted)}, as when the camera moves or cuts. Tracks and hits there "
            "are unreliable. Film from a fixed camera, or split the video into its views."
        ]

    def _watch_camera(self, images: Tensor, times: Times, numbers: NDArray[np.int64]) -> None:
        assert self._current is not None
        due, self._looked_s = np.flatnonzero(on_schedule(times, LOOK_S, self._looked_s)), times[-1]
        if len(due):
            shifted = has_shifted(images[upload(due, images.device)], self._current)
            frames = upload(numbers[due], images.device).where(shifted, self._first_shifted)
            self._first_shifted = frames.min().minimum(self._first_shifted)
            self._shifted_s = self._shifted_s + LOOK_S * shifted.sum()

    def _differences(self, images: Tensor, times: Times) -> Tensor:
        """Compare images with the background, which takes a step toward each one that is due."""
        assert self._current is not None
        self._current, parts, start = self._current.to(images.device), [], 0
        while start < len(images):
            due = int(times.searchsorted(self._nudge_time)) if self.drift else len(images)
            parts.append(difference(images[start : due + 1], self._current))
            if due < len(images):
                self._current = nudged(self._current, images[due])
                self._nudge_time = np.nextafter(times[due] + 1 / self.drift, np.inf)
            start = due + 1
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    def _working(self, frames: Tensor, what: str) -> Tensor:
        height, width = image_shape(frames, f"{self.name}: {what}")
        if abs(height * self.shape[1] - width * self.shape[0]) > sum(self.shape):
            raise InputError(
                f"{self.name} is {self.shape[1]}x{self.shape[0]}, but {what} is {width}x{height}. "
                "Give images of the same view."
            )
        images = shrink(frames.reshape(len(frames), height, width, -1), self.max_side)
        if images.shape[1:3] != self.size:  # A background's size, or another rounding.
            images = F.interpolate(images.movedim(3, 1), self.size, mode="nearest-exact")
            images = images.movedim(1, 3)
        return images.expand(-1, -1, -1, 3).contiguous()


def image_shape(frames: Tensor, name: str) -> tuple[int, int]:
    """Return the height and width of a chunk's frames, or say that they are no images."""
    is_image = frames.ndim >= 3 and frames.shape[3:] in ((), (1,), (3,))
    if not is_image or frames.dtype != torch.uint8 or min(frames.shape[1:3]) < 8:
        raise InputError(
            f"{name} holds {frames.dtype} of shape {tuple(frames.shape[1:])}, which is no image. "
            "Give grey or RGB bytes, (height, width) or (height, width, 3)."
        )
    return frames.shape[1], frames.shape[2]
