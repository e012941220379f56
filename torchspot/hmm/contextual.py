"""Emissions that look at neighbouring frames, and so keep a state on a stream."""

import copy
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from torchspot.errors import InputError
from torchspot.ops.ragged import held
from torchspot.ops.random import normal

TRIAL_CHUNK, ROUNDING = 32, 1e-3
"""Emissions are tried on two chunks of this many frames, and may differ by this from one pass."""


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
    generator = torch.Generator().manual_seed(0)
    noise = normal((1, 2 * TRIAL_CHUNK, len(frame)), 1, generator, frame)
    if _ignores_cuts(emissions, noise):
        return
    # TF32 and half precision round by the size of a chunk, and neither touches float64.
    with suppress(RuntimeError, TypeError):  # Not every module can be copied or run in it.
        if _ignores_cuts(copy.deepcopy(emissions).double(), noise.double()):
            return
    raise InputError(
        "The emissions look at other frames than they declare. Wrap the module in "
        "torchspot.Windowed(module, past, future), with the frames that it needs on each side."
    )


def _ignores_cuts(emissions: nn.Module, frames: Tensor) -> bool:
    early, late = frames.chunk(2, 1)
    if isinstance(emissions, ContextualEmissions):
        whole = emissions.advance(frames)[0].emissions
        first, state = emissions.advance(early)
        halves = [first.emissions, emissions.advance(late, state)[0].emissions]
    else:
        whole, halves = emissions(frames), [emissions(early), emissions(late)]
    joined = torch.cat(halves, 1)
    return whole.shape == joined.shape and torch.allclose(whole, joined, ROUNDING, ROUNDING, True)
