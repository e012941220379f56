"""What every front end does."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from torchspot.recording import Recording, Times


class FrontEnd(nn.Module):
    """Turns frames into feature vectors, in two causal steps.

    `forward` measures each frame at the source's own rate. A model then interpolates the
    measurements to its rate, and `features` derives what depends on that rate, such as velocities.
    Training augments measurements, so derived features stay consistent with them.
    """

    kind: ClassVar[str]
    """The name in `--features` and in checkpoints."""

    max_side: int | None = None
    """The longer image side that is enough, so that a decoder can shrink frames at once."""

    shared_units: bool = False
    """Whether all features are in one unit, and so are scaled together and not one by one."""

    def fit(self, recordings: Sequence[Recording]) -> None:
        """Learn whatever must be known before the first frame is measured."""

    def forward(self, frames: Tensor, times: Times, state: Any = None) -> tuple[Tensor, Any]:
        """Measure frames `(streams, time, ...)`, giving finite float32 `(streams, time, values)`.

        `times` holds the seconds of at least one frame. The result does not depend on how a stream
        is cut into chunks, provided that each call gets the state that the last one returned.
        Frames of the wrong kind raise an `InputError`.
        """
        raise NotImplementedError

    def features(self, measurements: Tensor, previous: Tensor) -> Tensor:
        """Derive `(..., features)` from measurements and those of one frame earlier."""
        return torch.cat([measurements, measurements - previous], dim=-1)

    def visible(self, measurements: Tensor) -> Tensor:
        """Return whether there was anything to see `(...)`. No gesture is found in nothing."""
        return measurements.new_ones(measurements.shape[:-1], dtype=torch.bool)

    def augment(self, measurements: Tensor, generator: torch.Generator) -> Tensor:
        """Vary each of `(clips, time, values)` as another take of the same gesture might vary."""
        return measurements

    def config(self) -> dict[str, Any]:
        """Return the JSON arguments that construct a front end which takes this `state_dict`."""
        return {}
