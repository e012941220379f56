"""From a front end's measurements to the features that a scorer reads."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from torchspot.errors import InputError
from torchspot.frontends.base import FrontEnd
from torchspot.ops.ragged import held
from torchspot.ops.statistics import usable_variance

SPREAD_STRIDE = 3
"""From this stride on, a stride holds each feature's spread too, which keeps fast oscillations."""

CLAMP = 10.0

KNEE, LOUD = 2, 32
"""An encoder reads the root of a window's values above the first, in units of the second."""


class Pooling(nn.Module):
    """Pools the features of each `stride` steps into one vector, and standardises it.

    Without a `size`, features pass through as they are. With a `window` of planes and side, the
    front end's window follows the features, for a network to encode.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, stride: int = 1, size: int = 0, window: Sequence[int] = ()) -> None:
        super().__init__()
        self.stride, self.window = stride, tuple(window)
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    @property
    def pixels(self) -> int:
        return self.window[0] * self.window[1] ** 2 if self.window else 0

    @property
    def size(self) -> int:
        """The values in a row."""
        return len(self.mean) + self.pixels

    def fit(self, frontend: FrontEnd, measurements: Iterable[Tensor]) -> None:
        """Learn the mean and the scale from sequences `(time, values)`."""
        rows = (_pooled(frontend, *_rows(frontend, m[None], self.stride)) for m in measurements)
        pooled = torch.cat([own[0] for own in rows])
        variance = usable_variance(pooled)
        if frontend.shared_units:
            variance = pooled.var(0, correction=0).mean().clamp_min(1e-12).expand_as(variance)
        self.mean, self.scale = pooled.mean(0), variance.sqrt().clamp_min(frontend.resolution)

    def forward(
        self, frontend: FrontEnd, measurements: Tensor, before: Tensor | None = None, every: int = 1
    ) -> Tensor:
        """Map `(streams, steps, values)` to `(streams, strides, size)`, given the step `before`.

        An unfinished stride is filled with the last step. Of a front end that `is_sampled`, one of
        `every` so many steps is enough.
        """
        measurements, stride = _rows(frontend, measurements, self.stride // every)
        pooled = _pooled(frontend, measurements, stride, before)
        if len(self.mean) == 0:
            return pooled
        if pooled.shape[2] != len(self.mean):
            raise InputError(
                f"The front end gives {pooled.shape[2]} features, but the model was trained "
                f"on {len(self.mean)}."
            )
        features = (pooled - self.mean).div_(self.scale).clamp_(-CLAMP, CLAMP)
        if not self.window:
            return features
        pixels = measurements[..., -self.pixels :]
        return torch.cat([features, pixels.abs().add_(KNEE).mul_(LOUD).rsqrt_().mul_(pixels)], 2)

    def config(self) -> dict[str, Any]:
        """Return the JSON arguments that construct a module which takes this `state_dict`."""
        window = {"window": list(self.window)} if self.window else {}
        return {"stride": self.stride, "size": len(self.mean), **window}


def _rows(frontend: FrontEnd, measurements: Tensor, stride: int) -> tuple[Tensor, int]:
    """Return the steps of whole strides that count, and how many of them a stride has."""
    measurements = held(measurements, -measurements.shape[1] % stride)
    if frontend.is_sampled:
        return measurements[:, stride // 2 :: stride], 1
    return measurements, stride


def _pooled(
    frontend: FrontEnd, measurements: Tensor, stride: int, before: Tensor | None = None
) -> Tensor:
    before = measurements[:, :1] if before is None else before
    previous = measurements if frontend.is_sampled else torch.cat([before, measurements[:, :-1]], 1)
    features = frontend.features(measurements, previous)
    if stride == 1:
        return features
    blocks = features.unflatten(1, (-1, stride))
    mean = _mean(blocks)
    if stride < SPREAD_STRIDE:
        return mean
    return torch.cat([mean, _mean((blocks - mean[:, :, None]).abs())], -1)


def _mean(blocks: Tensor) -> Tensor:
    """Average `(streams, strides, stride, size)` over so short an axis that `sum` is slow on it."""
    return reduce(torch.add, blocks.unbind(2)) / blocks.shape[2]
