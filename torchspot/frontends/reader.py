"""A front end's state while it reads, and the form in which it takes a recording."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.errors import InputError, warn
from torchspot.recording import Chunk, Recording, RecordingView, Times

if TYPE_CHECKING:
    from torchspot.frontends.base import FrontEnd


class Measured(NamedTuple):
    """Successive frames as `(streams * actors, time, values)`."""

    values: Tensor
    times: Times
    first_frame: int
    ready: np.ndarray | None = None
    """`(time, 2)`: the number and the time of the later frame that each had to wait for."""
    places: Tensor | None = None
    """`(time, actors, 2)`: where one stream's actors are, as shares of the picture's sides."""


class Reader:
    """Measures streams chunk by chunk. This one measures each actor alone, and at once.

    `channels` are the model's. Without `actors`, a frame has no axis for them.
    """

    places: list[Tensor] | None = None
    """Where this is a list, a reader that follows actors adds the `places` that it measures."""

    def __init__(
        self,
        frontend: "FrontEnd",
        device: torch.device,
        channels: Sequence[str] | None,
        actors: Sequence[str] | None,
    ) -> None:
        self.frontend, self.device, self.channels = frontend, device, channels
        self.actors, self.name = actors, "The stream"
        self._state: Any = None

    def open(self, recording: Recording) -> Recording:
        """Prepare for a recording, and return it in the form whose chunks are to be pushed."""
        if recording.given_tracks is not None:
            warn(
                f"{recording.name}: the {self.frontend.kind} features do not use its tracks, "
                f"{recording.given_tracks.name}. To follow those, train with --features players."
            )
        source = Conformed(recording, self.channels, self.frontend.frame_axes)
        self.name, self.actors = source.name, source.actors
        return source

    def push(
        self, frames: Tensor, times: Times, first_frame: int, tracks: Tensor | None = None
    ) -> Iterable[Measured]:
        """Take at least one frame of `(streams, time, [actors,] ...)`."""
        if tracks is not None:
            raise InputError(f"The {self.frontend.kind} features take no tracks. Leave them out.")
        if self.actors:
            self.check_actors(frames.shape[2] if frames.ndim > 2 else 0)
            frames = frames.transpose(1, 2).flatten(0, 1)
        frames = frames[..., None] if frames.ndim == 2 else frames
        values, self._state = self.frontend(frames.to(self.device), times, self._state)
        if values.ndim != 3 or values.shape[:2] != frames.shape[:2]:
            raise InputError(
                f"The front end made {tuple(values.shape)} of {tuple(frames.shape)}. It must give "
                "(streams, time, values), with a row for every frame."
            )
        # Every later score of the stream would be NaN.
        if not torch.compiler.is_compiling() and not math.isfinite(values.sum().item()):
            raise InputError("The front end gave NaN or infinite values. Fill in what is missing.")
        return [Measured(values.float(), times, first_frame)]

    def flush(self) -> Iterable[Measured]:
        """Give out the frames that still wait."""
        return ()

    def doubts(self) -> list[str]:
        """Say what is doubtful about all that was read."""
        return [] if self._state is None else self.frontend.doubts(self._state, self.channels)

    def check_actors(self, count: int) -> None:
        """Refuse frames that hold another number of actors than the stream has."""
        if count != len(self.actors or [None]):
            raise InputError(
                f"{self.name} has {len(self.actors or [None])} actors, but these frames have "
                f"{count}. Give NaN for anyone who is absent."
            )


class Conformed(RecordingView):
    """A recording with its named channels in a model's order.

    Where a frame has more than `frame_axes` axes, the first one lists actors, named from "0".
    """

    def __init__(
        self, recording: Recording, channels: Sequence[str] | None, frame_axes: int | None
    ) -> None:
        super().__init__(recording if channels is None else recording.with_channels(channels))
        if frame_axes is not None and self.actors is None and recording.channels is None:
            shape = recording.frame_shape() or ()
            if len(shape) > frame_axes:
                self.actors = tuple(map(str, range(shape[0])))

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        return (chunk for chunk in self.recording.chunks(max_side) if len(chunk.frames))


class _OneActorAtATime(Recording):
    def __init__(self, recording: Recording) -> None:
        self.recording, self.name = recording, recording.name
        self.channels, self.points = recording.channels, recording.points

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        for chunk in self.recording.chunks(max_side):
            for frames in chunk.frames.unbind(1):
                yield chunk._replace(frames=frames)

    def frame_count(self) -> int:
        return (self.recording.frame_count() or 0) * len(self.recording.actors or ())


def without_actor_axis(recording: Recording) -> Recording:
    """Return single actors' frames, in no particular order, for a front end to learn from."""
    return recording if recording.actors is None else _OneActorAtATime(recording)
