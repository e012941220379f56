"""What every front end does."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.frontends.reader import Conformed, Reader, without_actor_axis
from torchspot.recording import Recording, Times

LONGEST_GAP_S = 0.5
"""A subject of whom no point was known for longer is out of sight."""


class Glimpse(NamedTuple):
    """A little of the training recordings, by which front ends say whether they suit."""

    kind: str  # That of the recordings.
    channels: tuple[str, ...] | None
    clips: list[Tensor]  # Single actors' `(time, ...)`. Of video, a few small uint8 images each.
    settings: Mapping[str, Any]  # The user's.


class Suits(IntEnum):
    """How well a front end suits some recordings. Training tries the best first."""

    NO = 0
    PERHAPS = 1
    YES = 2
    ALONE = 3  # No other needs to be tried.


class FrontEnd(nn.Module):
    """Turns frames into feature vectors, in two causal steps.

    `forward` measures each frame at the source's own rate. A model then interpolates the
    measurements to its rate, and `features` derives what depends on that rate, such as velocities.
    Training augments measurements, so derived features stay consistent with them.
    """

    kind: str = "custom"
    """The name in `--features` and in checkpoints."""

    settings: ClassVar[Mapping[str, str]] = {}
    """The settings of a model that it takes, each with the argument that it becomes."""

    max_side: int | None = None
    """The longer image side that is enough, so that a decoder can shrink frames at once."""

    frame_axes: int | None = None
    """Where a frame has more axes than this, the first lists actors."""

    shared_units: bool = False
    """Whether all features are in one unit, and so are scaled together and not one by one."""

    resolution: float = 0.0
    """A feature that varies by less holds only rounding, which scaling must not magnify."""

    speed_range: float = 1.0
    """A gesture is the same one at up to this many times, or this fraction of, its usual speed."""

    training_fps: float
    """The rate of the measurements that `augment` gets. Training sets it."""

    delay: int = 0
    """The frames that a measurement waits for."""

    has_unknowns: bool = False
    """Whether measurements are NaN where nothing is known."""

    is_sampled: bool = False
    """Whether one step stands for its stride. A network can then learn to encode its window."""

    sees_surroundings: bool = False
    """Whether it reads whole pictures, so that training tries it on moved ones."""

    is_tied_to_view: bool = False
    """Whether what it learns holds only where it was in the picture."""

    variations: Sequence[str] = ("",)
    variation: str = ""
    """The ever bolder ways in which `augment` can vary clips, and the one that training chose."""

    tells_actors: bool = False
    """Whether training can tell from the measurements whose a label is that names no actor."""

    window_side: int = 0
    window_planes: int = 1
    window_type: torch.dtype = torch.uint8
    """The last measurements are the pixels of so many squares. Training keeps them as this type."""

    @classmethod
    def suits(cls, glimpse: Glimpse) -> Suits:
        """Say whether training should try it on recordings of a kind that it is registered for."""
        return Suits.YES

    def fit(self, recordings: Sequence[Recording]) -> None:
        """Learn whatever must be known before the first frame is measured."""

    def learn(
        self,
        recordings: Sequence[Recording],
        labels: Sequence[Sequence[Event]],
        channels: Sequence[str] | None,
    ) -> None:
        """Call `fit` with single actors' frames in the model's `channels`."""
        self.fit([without_actor_axis(Conformed(r, channels, self.frame_axes)) for r in recordings])

    def fit_range(self, measurements: Sequence[Tensor]) -> None:
        """Take note of training's measurements `(time, values)`, to have `doubts` of others."""

    def doubt_rest(self) -> None:
        """Take note that the recordings of `fit` were cut clips, which do not show rest."""

    def forward(self, frames: Tensor, times: Times, state: Any = None) -> tuple[Tensor, Any]:
        """Measure frames `(streams, time, ...)`, giving finite `(streams, time, values)`.

        `times` holds the seconds of at least one frame. The result does not depend on how a stream
        is cut into chunks, provided that each call gets the state that the last one returned.
        Frames of the wrong kind raise an `InputError`.
        """
        raise NotImplementedError

    def reader(
        self, device: torch.device, channels: Sequence[str] | None, actors: Sequence[str] | None
    ) -> Reader:
        """Return the state in which to read new streams. One that waits for frames has its own."""
        return Reader(self, device, channels, actors)

    def features(self, measurements: Tensor, previous: Tensor) -> Tensor:
        """Derive `(..., features)` from measurements and those of one frame earlier."""
        return torch.cat([measurements, measurements - previous], dim=-1)

    def extract(self, frames: Tensor, fps: float) -> Tensor:
        """Return the features `(time, features)` of one whole clip `(time, ...)`."""
        values = self(frames[None], np.arange(len(frames)) / fps)[0][0]
        return self.features(values, torch.cat([values[:1], values[:-1]]))

    def visible(self, measurements: Tensor) -> Tensor:
        """Return whether there was anything to see `(...)`. No gesture is found in nothing."""
        return measurements.new_ones(measurements.shape[:-1], dtype=torch.bool)

    def doubts(self, state: Any, channels: Sequence[str] | None) -> list[str]:
        """Say what is doubtful about the input of streams that ended in `state`, in sentences.

        `forward` only keeps count, so that a GPU is not waited for. `channels` are the model's.
        """
        return []

    def sight(self, frames: Tensor, times: Times, state: Any = None) -> tuple[Tensor | None, Any]:
        """Mark what `forward` sees in images, from 0 to 1, as `(streams, time, rows, columns)`."""
        return None, None

    def augment(self, measurements: Tensor, generator: torch.Generator) -> Tensor:
        """Vary each of `(clips, time, values)` as another example of the same gesture might."""
        return measurements

    def config(self) -> dict[str, Any]:
        """Return the JSON arguments that construct a front end which takes this `state_dict`."""
        return {}

    def describe(self) -> dict[str, Any]:
        """Return what a user wants to know of it, as JSON values."""
        return {}


def sample_frames(recordings: Sequence[Recording], most: int = 200_000) -> Tensor:
    """Return about `most` frames, spread over all of the recordings."""
    stride = 1 + sum(recording.frame_count() or 0 for recording in recordings) // most
    samples: list[Tensor] = []
    for recording in recordings:
        for chunk in recording.chunks():
            if samples and chunk.frames.shape[1:] != samples[0].shape[1:]:
                raise InputError(
                    f"{recording.name}: a frame is {tuple(chunk.frames.shape[1:])}, but in the "
                    f"recordings before it is {tuple(samples[0].shape[1:])}. All must be alike."
                )
            samples.append(chunk.frames[::stride].cpu().clone())
    if not samples:
        raise InputError("The recordings hold no frames.")
    return torch.cat(samples)
