"""The scene at rest, and how a picture differs from it or from a moment ago."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.recording import Times

LAG = 0.09
"""Movement is measured against the latest frame this many seconds old: 0.1 s at most rates."""

PERIOD = 0.5
"""Seconds between updates of the scene at rest."""

SETTLING = 8.0
"""Seconds that a pixel must hold still to become part of the scene at rest."""

STILL = 16
"""Of 255. A pixel that drifts no farther holds still."""

BLANK = "The picture is blank throughout. Check the light, and that pixels span 0 to 255."

LEAST_CONTRAST = 20


class Scene(NamedTuple):
    """Each pixel's value at rest, the value that it now holds, and for how many updates."""

    rest: Tensor
    held: Tensor
    age: Tensor

    @classmethod
    def of(cls, images: Tensor) -> "Scene":
        """Take `(streams, channels, height, width)` to be at rest."""
        return cls(images, images, torch.zeros_like(images[:, :1]))

    def update(
        self, images: Tensor, settling: Tensor | float = SETTLING, slack: Tensor | float = 0
    ) -> "Scene":
        """Take the next images. A pixel may stray by `slack` more than usual."""
        moved = (images - self.held).abs().amax(-3, keepdim=True) > STILL + slack
        age = torch.where(moved, 0, self.age + 1)
        rest = torch.where(age >= settling / PERIOD, images, self.rest)
        return Scene(rest, torch.where(moved, images, self.held), age)


def lagged(history: Times, times: Times) -> np.ndarray:
    """Return, for each of `times`, the place in `history` of the frame to compare it with."""
    return (history.searchsorted(times - LAG, "right") - 1).clip(0)


def difference(images: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
    """Return how far the pixels of `(..., channels, height, width)` differ, and the usual noise."""
    # Most of the picture is at rest, so medians give the change of exposure and the noise.
    sample, reference_sample = (each[..., ::4, ::4].flatten(-2) for each in (images, reference))
    gain = ((sample + 1) / (reference_sample + 1)).median(-1).values[..., None, None]
    apart = (reference * gain).clamp_(max=255).sub_(images).abs_().amax(-3)
    return apart, apart[..., ::4, ::4].flatten(-2).median(-1).values[..., None, None]


def is_blank(images: Tensor) -> bool:
    """Return whether none of `(..., height, width)` shows anything."""
    return bool((images.amax((-2, -1)) - images.amin((-2, -1)) <= LEAST_CONTRAST).all())
