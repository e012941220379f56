"""From a front end's measurements to the features that a scorer reads."""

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


class Pooling(nn.Module):
    """Pools the features of each `stride` steps into one vector, and standardises it.

    Without a `size`, features pass through as they are.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, stride: int = 1, size: int = 0) -> None:
        super().__init__()
        self.stride = stride
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def fit(self, frontend: FrontEnd, measurements: list[Tensor]) -> None:
        """Learn the mean and the scale from sequences `(time, values)`."""
        pooled = torch.cat([self._pooled(frontend, m[None], None)[0] for m in measurements])
        variance = usable_variance(pooled)
        if frontend.shared_units:
            variance = pooled.var(0, correction=0).mean().clamp_min(1e-12).expand_as(variance)
        self.mean, self.scale = pooled.mean(0), variance.sqrt().clamp_min(frontend.resolution)

    def forward(
        self, frontend: FrontEnd, measurements: Tensor, before: Tensor | None = None
    ) -> Tensor:
        """Map `(streams, steps, values)` to `(streams, strides, size)`, given the step `before`.

        An unfinished stride is filled with the last step.
        """
        pooled = self._pooled(frontend, measurements, before)
        if len(self.mean) == 0:
            return pooled
        if pooled.shape[2] != len(self.mean):
            raise InputError(
                f"The front end gives {pooled.shape[2]} features, but the model was trained "
                f"on {len(self.mean)}."
            )
        return (pooled - self.mean).div_(self.scale).clamp_(-CLAMP, CLAMP)

    def config(self) -> dict[str, Any]:
        """Return the JSON arguments that construct a module which takes this `state_dict`."""
        return {"stride": self.stride, "size": len(self.mean)}

    def _pooled(self, frontend: FrontEnd, measurements: Tensor, before: Tensor | None) -> Tensor:
        measurements = held(measurements, -measurements.shape[1] % self.stride)
        before = measurements[:, :1] if before is None else before
        features = frontend.features(measurements, torch.cat([before, measurements[:, :-1]], 1))
        if self.stride == 1:
            return features
        blocks = features.unflatten(1, (-1, self.stride))
        mean = _mean(blocks)
        if self.stride < SPREAD_STRIDE:
            return mean
        return torch.cat([mean, _mean((blocks - mean[:, :, None]).abs())], -1)


def _mean(blocks: Tensor) -> Tensor:
    """Average `(streams, strides, stride, size)` over so short an axis that `sum` is slow on it."""
    return reduce(torch.add, blocks.unbind(2)) / blocks.shape[2]
