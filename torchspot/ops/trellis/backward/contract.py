"""What every implementation of the way back takes and fills.

All of a clip's paths are in their model's last state at its last frame. At each frame, a state
hands its share back to its three predecessors, in proportion to what they added to its score.
Tensors are contiguous and state-major, as in the forward pass.
"""

from typing import NamedTuple

import torch
from torch import Tensor

LEAST_SHARE = 1e-30
"""A smaller share is none, since denormal numbers slow all that follows."""


class Trace(NamedTuple):
    history: Tensor  # (batch, time, states, models), of a pass entered at the first frame
    arrivals: Tensor  # (batch, 3, states, models)
    last_states: Tensor  # (batch, models), int32
    lengths: Tensor  # (batch,), int32
    weights: Tensor  # (batch, models): the gradient of each model's score


class Gradients(NamedTuple):
    """Shares times weights, filled in place. They start as zeros."""

    emissions: Tensor  # (batch, time, states, models), in the type of the weights
    arrivals: Tensor  # (batch, 3, states, models), summed over time


def blank_gradients(trace: Trace) -> Gradients:
    """Allocate the outputs."""
    return Gradients(
        trace.weights.new_zeros(trace.history.shape),
        torch.zeros_like(trace.arrivals, memory_format=torch.contiguous_format),
    )
