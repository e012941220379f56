"""Chunks of frames with their times and channel names."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from torchspot.errors import InputError
from torchspot.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor

Times = NDArray[np.float64]
Kind = Literal["signal", "pose", "tracks", "video"]

GLANCE_SIDE = 64
"""The pixels that are enough to see what kind of frames a recording has."""

CHUNK_VALUES = 1 << 22
"""About how many numbers a chunk holds, which bounds memory whatever a recording's length."""

WIDENING, WIDENED = 20, (200, 1000)
"""Front ends make many features of few, so a narrow frame counts as wider, within these bounds."""


class Chunk(NamedTuple):
    """Successive frames `(time, ...)`, their times in seconds, and the first one's number."""

    frames: Tensor
    times: Times | None
    first_frame: int

    @property
    def numbers(self) -> np.ndarray:
        """The frames' numbers in their source."""
        return np.arange(self.first_frame, self.first_frame + len(self.frames))

    def seconds(self, fps: float) -> Times:
        """Return the frames' times, or else those of their numbers at `fps`."""
        return self.numbers / fps if self.times is None else np.asarray(self.times, float)


class Recording(ABC):
    """A source of frames that can be read in order, in bounded memory.

    A frame is `(channels,)` for a signal or a track, `(points, values)` for a pose,
    `(height, width)` for a mask or a grey image, and `(height, width, 3)` for an RGB image. Where
    `actors` is set, a frame has one more leading axis, with an entry for each actor.

    A subclass needs only `chunks`. What it does not declare is told from its first chunk.
    """

    name: str = "recording"

    channels: tuple[str, ...] | None = None
    """The names of a frame's last axis. A pose's are x, y, perhaps z, and perhaps a confidence."""

    points: tuple[str, ...] | None = None
    """The names of a pose's points."""

    actors: tuple[str, ...] | None = None

    given_tracks: Recording | None = None
    """Where the actors of a video are, if it comes with that."""

    fps: float | None = None
    """The usual number of frames a second."""

    times: Times | None = None
    """Every frame's seconds, where they are known without reading the frames."""

    origin_s: float = 0.0
    """The first frame's time on the file's own clock."""

    timed_by: str | None = None
    """Where the times come from, such as "the column time_ms"."""

    left_out: tuple[str, ...] = ()
    """What the file holds but the frames do not, each with its reason."""

    @abstractmethod
    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        """Yield all frames. A source may shrink images to a longer side of `max_side` pixels."""

    @cached_property
    def kind(self) -> Kind:
        """What the frames show. Masks are video, and tracks are the positions of actors."""
        if (chunk := next(iter(self.chunks(GLANCE_SIDE)), None)) is None:
            return "signal"
        return _kind_of(chunk.frames, self)

    @cached_property
    def timed(self) -> bool:
        """Whether the chunks carry times."""
        if self.fps is not None or self.times is not None:
            return True
        chunk = next(iter(self.chunks(GLANCE_SIDE)), None)
        return chunk is None or chunk.times is not None

    @property
    def value_names(self) -> tuple[str, ...] | None:
        """What a model remembers of the frames: the channels, or for named points `nose:x`."""
        if self.points is None or self.channels is None:
            return self.channels
        return tuple(f"{point}:{channel}" for point in self.points for channel in self.channels)

    def frame_count(self) -> int | None:
        """Return the number of frames where that is cheap to know. It may be an estimate."""
        return None

    def frame_shape(self) -> tuple[int, ...] | None:
        """Return the shape of a frame where that is known without reading one."""
        return None

    def with_channels(self, names: Sequence[str]) -> Recording:
        """Return the recording with just these of its `value_names`, in this order.

        Frames without names stay as they are.

        >>> ArrayRecording(torch.eye(2), channels="ab").with_channels(["b"]).channels
        ('b',)
        """
        if self.channels is None or tuple(names) == self.value_names:
            return self
        return _Selection(self, names)


class ArrayRecording(Recording):
    """Frames `(time, ...)` in a tensor or an array, timed by `fps` or `times` or not at all.

    Without a `kind`, the frames' shape and type tell it.

    >>> recording = ArrayRecording(torch.zeros(3, 2), fps=10)
    >>> recording.kind, next(recording.chunks()).times.tolist()
    ('signal', [0.0, 0.1, 0.2])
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
        points: Sequence[str] | None = None,
        kind: Kind | None = None,
    ) -> None:
        if frames.ndim == 0:
            raise InputError(f"{name}: holds one number, not frames. Put time on the first axis.")
        if fps is not None and not 0 < fps < np.inf:
            raise InputError(f"{name}: a frame rate of {fps} is impossible. Give a positive fps.")
        if kind not in (None, *get_args(Kind)):
            raise InputError(f"{name}: there is no kind {kind!r}. Give one of {get_args(Kind)}.")
        self.frames = frames[:, None] if frames.ndim == 1 else frames
        axes = ("channels", channels, -1), ("actors", actors, 1), ("points", points, -2)
        for what, names, axis in axes:
            if names is not None and len(names) != self.frames.shape[axis]:
                raise InputError(
                    f"{name}: {len(names)} {what} are named, but the frames "
                    f"{tuple(self.frames.shape)} have {self.frames.shape[axis]}. Name each one."
                )
        self.name = name
        self.times = None if times is None else checked_times(times, len(frames), name)
        self.fps = fps if self.times is None else usual_fps(self.times) or fps
        self.timed = self.fps is not None or self.times is not None
        self.channels = None if channels is None else tuple(channels)
        self.actors = None if actors is None else tuple(actors)
        self.points = None if points is None else tuple(points)
        self.kind = kind or _kind_of(self.frames, self)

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


class RecordingView(Recording):
    """Another recording's frames and all that it declares, for a subclass to alter."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.name = recording, recording.name
        self.channels, self.points = recording.channels, recording.points
        self.actors, self.left_out = recording.actors, recording.left_out
        self.timed_by = recording.timed_by

    # These may cost a read of the file, so they wait until they are asked for.
    kind = cached_property(lambda self: self.recording.kind)
    timed = cached_property(lambda self: self.recording.timed)
    fps = cached_property(lambda self: self.recording.fps)
    times = cached_property(lambda self: self.recording.times)
    origin_s = cached_property(lambda self: self.recording.origin_s)

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        return self.recording.chunks(max_side)

    def frame_count(self) -> int | None:
        return self.recording.frame_count()

    def frame_shape(self) -> tuple[int, ...] | None:
        return self.recording.frame_shape()


class _Selection(RecordingView):
    def __init__(self, recording: Recording, names: Sequence[str]) -> None:
        super().__init__(recording)
        self._points: list[int] | slice = slice(None)
        if all(":" in name for name in names) and (self.points or recording.kind == "pose"):
            points = tuple(dict.fromkeys(name.rpartition(":")[0] for name in names))
            names = tuple(dict.fromkeys(name.rpartition(":")[2] for name in names))
            if self.points:
                self._points = positions_of(points, self.points, self.name, "points")
                self.points = points
        self._channels = positions_of(names, self.channels or (), self.name)
        self.channels = tuple(names)

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        for chunk in self.recording.chunks(max_side):
            yield chunk._replace(frames=chunk.frames[..., self._points, :][..., self._channels])

    def frame_shape(self) -> tuple[int, ...] | None:
        tail = tuple(len(names) for names in (self.points, self.channels) if names)
        shape = self.recording.frame_shape()
        return shape and shape[: -len(tail)] + tail


def positions_of(
    wanted: Sequence[str], present: Sequence[str], source: str, what: str = "channels"
) -> list[int]:
    """Return where each name that a model needs stands among those of a recording."""
    have, want = list(present), list(wanted)
    if not set(want) <= set(have):  # Letter case tells names apart only where it agrees.
        have, want = ([name.casefold() for name in names] for names in (have, want))
    if have == want:
        return list(range(len(have)))
    if missing := [name for name, key in zip(wanted, want, strict=True) if key not in have]:
        raise InputError(
            f"{source}: the model needs the {what} {', '.join(missing)}, but the "
            f"recording has {', '.join(present)}."
        )
    if repeated := [name for name in want if have.count(name) > 1 or want.count(name) > 1]:
        raise InputError(
            f"{source}: several {what} are named {repeated[0]}, so they cannot be "
            f"matched. Give exactly those of training: {', '.join(wanted)}."
        )
    return [have.index(name) for name in want]


def usual_fps(times: Times) -> float | None:
    """Return the frames a second between any gaps, or None for fewer than two frames."""
    if len(steps := np.diff(times)) == 0:
        return None
    # The mean undoes the rounding of times, and the median keeps dropped frames out of it.
    middle = np.quantile(steps, 0.5, method="lower")
    return float(f"{1 / steps[steps < 1.5 * middle].mean():.6g}") if middle > 0 else None


def _kind_of(frames: Tensor | np.ndarray, recording: Recording) -> Kind:
    shape = frames.shape[1 + bool(recording.actors) :]
    if len(shape) < 2:
        axes = {name.casefold() for name in recording.channels or ()} & set("xyz")
        pairs = recording.actors and recording.channels is None and shape == (2,)
        return "tracks" if axes == set("xy") or pairs else "signal"
    # Pictures with their colour axis first go the way of images too, where they get a remedy.
    sides = shape[1:3] if len(shape) > 2 and shape[0] in (1, 3) else shape[:2]
    is_image = str(frames.dtype).endswith(("uint8", "bool")) or min(sides) >= 16
    if shape[-1] <= 4 and (len(shape) == 2 or not is_image):
        return "pose"
    return "video" if is_image else "signal"


Source: TypeAlias = "Recording | Tensor | np.ndarray"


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
