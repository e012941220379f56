"""How far a signal's channels range over a whole stream, which shows a wrong scale."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchspot.ops.devices import eager_on_cpu

BLOCK = 16
"""The frames within which a channel's range is taken."""

TALLIED_FRAMES = 16 * BLOCK
"""Frames wait until there are this many, so that a live frame costs next to nothing."""

STILLEST_SHARE = 0.05


class Ranges(NamedTuple):
    """Running figures `(channels,)` of all streams together, on their device."""

    waiting: Tensor  # (streams, time, channels): frames that are not counted yet
    lowest: Tensor
    highest: Tensor
    widest: Tensor  # The largest range of a block.
    moving: Tensor  # How many blocks have a range,
    inverses: Tensor  # and the sum of its inverse.
    exceeded: Tensor  # Whether a quarter of some block lay beyond the limit, as no glitch does.

    @classmethod
    def before(cls, values: Tensor) -> "Ranges":
        """Return the figures of no frames, for streams like `(streams, time, channels)`."""
        zeros = values.new_zeros(values.shape[2])
        ends = zeros + torch.inf, zeros - torch.inf
        return cls(values[:, :0], *ends, zeros, zeros, zeros, zeros.bool())

    def after(self, values: Tensor, limits: Tensor) -> "Ranges":
        """Take finite `(streams, time, channels)`, and the size that each should stay within."""
        waiting = torch.cat([self.waiting, values], 1) if self.waiting.shape[1] else values
        ranges = self._replace(waiting=waiting)
        return ranges if ranges.waiting.shape[1] < TALLIED_FRAMES else ranges._tallied(limits)

    def ended(self, limits: Tensor) -> "Ranges":
        """Count the frames that still wait. Those short of a block only count for the extremes."""
        if self.waiting.shape[1] == 0:
            return self
        ranges = self._tallied(limits) if self.waiting.shape[1] >= BLOCK else self
        return ranges._replace(
            lowest=ranges.lowest.minimum(self.waiting.amin((0, 1))),
            highest=ranges.highest.maximum(self.waiting.amax((0, 1))),
        )

    @property
    def quiet(self) -> Tensor:
        """The harmonic mean of the blocks' ranges, which is near that of the stillest ones."""
        return self.moving / self.inverses

    def _tallied(self, limits: Tensor) -> "Ranges":
        blocks = _blocks(self.waiting)
        low, high = blocks.amin(0), blocks.amax(0)
        ranges = high - low
        # A steady offset, as of a sensor that lies on another side, is no sign of other units.
        exceeded = (ranges > limits / 2) & (high.maximum(-low) > limits)
        if not eager_on_cpu(exceeded) or exceeded.any():
            exceeded &= (blocks.abs() > limits).sum(0, dtype=torch.uint8) >= BLOCK // 4
        return Ranges(
            self.waiting[:, self.waiting.shape[1] // BLOCK * BLOCK :].clone(),
            self.lowest.minimum(low.amin(0)),
            self.highest.maximum(high.amax(0)),
            self.widest.maximum(ranges.amax(0)),
            self.moving + (ranges > 0).sum(0),
            self.inverses + ranges.reciprocal().nan_to_num(posinf=0).sum(0),
            self.exceeded | exceeded.any(0),
        )


def stillest_ranges(frames: Tensor) -> Tensor:
    """Return each channel's range in the stillest blocks of `(time, channels)` that have any."""
    if len(frames) < BLOCK:
        return torch.zeros_like(frames[0])
    blocks = _blocks(frames[None])
    ranges = blocks.amax(0) - blocks.amin(0)
    return ranges.masked_fill(ranges == 0, torch.nan).nanquantile(STILLEST_SHARE, 0).nan_to_num()


def _blocks(values: Tensor) -> Tensor:
    """Cut `(streams, time, channels)` into `(BLOCK, blocks, channels)`, which reduces fastest."""
    whole = values[:, : values.shape[1] // BLOCK * BLOCK].unflatten(1, (-1, BLOCK))
    return whole.permute(2, 0, 1, 3).contiguous().flatten(1, 2)
