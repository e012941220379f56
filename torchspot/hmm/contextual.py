"""Emissions that look at neighbouring frames, and so keep a state on a stream."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from torchspot.errors import InputError
from torchspot.ops.ragged import held


class Scored(NamedTuple):
    """Emissions, and whatever else a network knows of each frame."""

    emissions: Tensor  # (batch, time, models, states)
    cues: Tensor | None = None  # (batch, time, models + 1): each model's chance, frames elapsed


class ContextualEmissions(nn.Module):
    """Emissions whose output for a frame is known `look_ahead` frames later."""

    look_ahead: int

    def advance(self, features: Tensor, state: Any = None) -> tuple[Scored, Any]:
        """Take the next frames `(batch, time, features)`; score those that can now be scored."""
        raise NotImplementedError

    def forward(self, features: Tensor) -> Tensor:
        """Score whole clips. They are taken to hold still before and after."""
        return self.advance(held(features, self.look_ahead))[0].emissions


class Windowed(ContextualEmissions):
    """Declares that a module's output for a frame depends on `past` and `future` neighbours.

    The module maps `(batch, time, features)` to as many frames, as a padded convolution does.
    """

    def __init__(self, module: nn.Module, past: int, future: int = 0) -> None:
        super().__init__()
        self.module, self.past, self.look_ahead = module, past, future

    def advance(self, features: Tensor, state: Tensor | None = None) -> tuple[Scored, Tensor]:
        before = features[:, :1].expand(-1, self.past, -1) if state is None else state
        window = torch.cat([before, features], 1)
        ready = max(0, window.shape[1] - self.past - self.look_ahead)
        emitted = self.module(window)[:, self.past : self.past + ready]
        return Scored(emitted), window[:, ready:].clone()


@torch.no_grad()
def check_framewise(emissions: nn.Module, frame: Tensor) -> None:
    """Refuse emissions whose output would depend on how a stream is cut into chunks."""
    noise = torch.randn(1, 64, len(frame), generator=torch.Generator().manual_seed(0)).to(frame)
    if isinstance(emissions, ContextualEmissions):
        whole = emissions.advance(noise)[0].emissions
        first, state = emissions.advance(noise[:, :32])
        halves = [first.emissions, emissions.advance(noise[:, 32:], state)[0].emissions]
    else:
        whole, halves = emissions(noise), [emissions(half) for half in noise.chunk(2, 1)]
    joined = torch.cat(halves, 1)
    if whole.shape != joined.shape or not torch.allclose(whole, joined, 1e-3, 1e-3, True):
        raise InputError(
            "The emissions look at other frames than they declare. Wrap the module in "
            "torchspot.Windowed(module, past, future), with the frames that it needs on each side."
        )
