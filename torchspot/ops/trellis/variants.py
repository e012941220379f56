"""What Triton compiles a kernel for, and a tiny input that takes the same kernel."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from torchspot.ops.trellis.backward.contract import Gradients, Trace, blank_gradients
from torchspot.ops.trellis.contract import Problem, Solution, blank_solution

LENGTHS = (5, 2)
"""The frames of a sample's streams. Paths are under way in every state, so few are enough."""


@dataclass(frozen=True)
class _Bank:
    states: int
    models: int
    emission_type: torch.dtype
    score_type: torch.dtype

    def _draw(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return values for each frame and state, arrivals, last states and lengths."""
        generator, streams = torch.Generator().manual_seed(0), len(LENGTHS)
        shape = streams, max(LENGTHS) + 3, self.states, self.models
        draws = torch.randn(shape, generator=generator, dtype=self.score_type, device="cpu")
        state, model, move = (torch.arange(n, device="cpu") for n in (self.states, self.models, 3))
        last_states = (self.states - 1 - model % self.states).int().repeat(streams, 1)
        closed = (state < move[:, None])[..., None] | (state[:, None] > last_states[0])
        arrivals = draws[:, :3].masked_fill(closed, -math.inf)
        lengths = torch.tensor(LENGTHS, dtype=torch.int32, device="cpu")
        return draws[:, 3:], arrivals, last_states, lengths


@dataclass(frozen=True)
class Forward(_Bank):
    """A variant of the recursion."""

    package: ClassVar[str] = "torchspot.ops.trellis"
    summed: bool
    normalisation: int
    entry: int
    keep_history: bool
    keep_moves: bool

    def sample(self, device: torch.device) -> tuple[Problem, Solution]:
        values, arrivals, last_states, lengths = self._draw()
        scores, weights = arrivals[:, 0].flip(0), values[:, -1, -1].flip(0)
        ages = (1 + 3 * values[:, 0].abs()).int()
        inputs = values.to(self.emission_type), arrivals, last_states, lengths, weights
        *tensors, scores, ages = _on(device, *inputs, lengths.to(self.score_type), scores, ages)
        problem = Problem._make([*tensors, self.summed, self.normalisation, self.entry, 1.0])
        return problem, blank_solution(tensors[0], scores, ages, self.keep_history, self.keep_moves)


@dataclass(frozen=True)
class Backward(_Bank):
    """A variant of the way back."""

    package: ClassVar[str] = "torchspot.ops.trellis.backward"
    summed: ClassVar[bool] = True

    def sample(self, device: torch.device) -> tuple[Trace, Gradients]:
        values, *rest = self._draw()
        trace = Trace._make(_on(device, values, *rest, values[:, 0, 0].to(self.emission_type)))
        return trace, blank_gradients(trace)


Variant = Forward | Backward


def _on(device: torch.device, *tensors: Tensor) -> list[Tensor]:
    return [tensor.contiguous().to(device) for tensor in tensors]
