"""Chunks of frames with their times and channel names."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from torchspot.errors import InputError
from torchspot.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor

Times = NDArray[np.float64]

CHUNK_VALUES = 1 << 22
"""About how many numbers a chunk holds, which bounds memory whatever a recording's length."""

WIDENING, WIDENED = 20, (200, 1000)
"""Front ends make many features of few, so a narrow frame counts as wider, within these bounds."""


class Chunk(NamedTuple):
    """Successive frames `(time, ...)`, their times in seconds, and the first one's number."""

    frames: Tensor
    times: Times | None
    first_frame: int


class Recording(ABC):
    """A source of frames that can be read in order, in bounded memory.

    A frame is `(channels,)` for a signal, `(points, 2 or 3)` for a pose, `(height, width)` for a
    mask or a grey image, and `(height, width, 3)` for an RGB image. Where `actors` is set, a frame
    has one more leading axis, with an entry for each actor.
    """

    name: str = "recording"
    channels: tuple[str, ...] | None = None
    actors: tuple[str, ...] | None = None

    @abstractmethod
    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        """Yield all frames. A source may shrink images to a longer side of `max_side` pixels."""

    def frame_count(self) -> int | None:
        """Return the number of frames where that is cheap to know. It may be an estimate."""
        return None

    def frame_shape(self) -> tuple[int, ...] | None:
        """Return the shape of a frame where that is known without reading one."""
        return None


class ArrayRecording(Recording):
    """Frames `(time, ...)` in a tensor or an array, timed by `fps` or `times` or not at all.

    >>> next(ArrayRecording(torch.zeros(3, 2), fps=10).chunks()).times.tolist()
    [0.0, 0.1, 0.2]
    """

    def __init__(
        self,
        frames: Tensor | np.ndarray,
        *,
        fps: float | None = None,
        times: ArrayLike | None = None,
        name: str = "recording",
        channels: Sequence[str] | None = None,
        actors: Sequence[str] | None = None,
    ) -> None:
        if frames.ndim == 0:
            raise InputError(f"{name}: holds one number, not frames. Put time on the first axis.")
        if fps is not None and not 0 < fps < np.inf:
            raise InputError(f"{name}: a frame rate of {fps} is impossible. Give a positive fps.")
        self.frames = frames[:, None] if frames.ndim == 1 else frames
        for kind, names, axis in (("channels", channels, -1), ("actors", actors, 1)):
            if names is not None and len(names) != self.frames.shape[axis]:
                raise InputError(
                    f"{name}: {len(names)} {kind} are named, but the frames "
                    f"{tuple(self.frames.shape)} have {self.frames.shape[axis]}. Name each one."
                )
        self.fps = fps
        self.times = None if times is None else checked_times(times, len(frames), name)
        self.name = name
        self.channels = None if channels is None else tuple(channels)
        self.actors = None if actors is None else tuple(actors)

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        values = int(np.prod(self.frames.shape[1:]))
        size = max(1, CHUNK_VALUES // max(values, int(np.clip(WIDENING * values, *WIDENED))))
        for first in range(0, len(self.frames), size):
            frames = as_frames(self.frames[first : first + size])
            times = None
            if self.times is not None:
                times = self.times[first : first + size]
            elif self.fps is not None:
                times = np.arange(first, first + len(frames), dtype=np.float64) / self.fps
            yield Chunk(frames, times, first)

    def frame_count(self) -> int:
        return len(self.frames)

    def frame_shape(self) -> tuple[int, ...]:
        return tuple(self.frames.shape[1:])


def as_frames(frames: Tensor | ArrayLike) -> Tensor:
    """Return frames as a tensor. Arrays are copied, as they may be read-only or byte-swapped."""
    if isinstance(frames, torch.Tensor):
        return frames
    array = np.asarray(frames)
    if array.dtype.kind not in "buif" or array.dtype.itemsize > 8:
        array = _as_doubles(array)
    return torch.from_numpy(np.array(array, dtype=array.dtype.newbyteorder("="), order="C"))


def _as_doubles(array: np.ndarray) -> np.ndarray:
    """Convert numbers of a type that torch lacks, such as the objects of a mixed pandas table."""
    with suppress(TypeError, ValueError):
        if array.dtype.kind in "fO":
            return array.astype(np.float64)
    raise InputError(f"Frames must hold real numbers, but these are {array.dtype}. Convert them.")


def as_recording(source: Recording | Tensor | np.ndarray, name: str = "recording") -> Recording:
    """Wrap a tensor or an array; pass a recording through."""
    if isinstance(source, Recording):
        return source
    if not isinstance(source, torch.Tensor | np.ndarray):
        raise InputError(
            f"{name} is a {type(source).__name__}, not a tensor, an array or a Recording. "
            "Open files with torchspot.open_recording."
        )
    return ArrayRecording(source, name=name)


def checked_times(times: ArrayLike, frames: int, name: str) -> Times:
    """Return one finite, increasing time for each frame, or say what is wrong."""
    seconds = np.asarray(times.cpu() if hasattr(times, "cpu") else times, dtype=np.float64)
    if seconds.shape != (frames,):
        raise InputError(f"{name}: {frames} frames need {frames} times, not {seconds.shape}.")
    wrong = ~np.isfinite(seconds)
    wrong[1:] |= seconds[1:] <= seconds[:-1]
    if wrong.any():
        frame = int(wrong.argmax())
        raise InputError(
            f"{name}: times must be finite and increase, but frame {frame} has {seconds[frame]}."
        )
    return seconds
