"""What every implementation of the recursion takes and fills.

Tensors are contiguous and state-major, `(..., states, models)`, so that a step to the next state
is one shift of a flat array. An input with a batch of one serves every stream.

Moves from before the first state and into unused states have arrivals of `-inf`. A NaN that no path
reaches is ignored. One that a path reaches makes the sum over paths NaN, while the best path may
avoid it. Outside a coupled pass, it never touches another model.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

UNNORMALISED, CONSTANT_LENGTH, PATH_LENGTH = range(3)
FIRST_FRAME, FIXED_WEIGHT, COUPLED = range(3)
STAY, NEXT, SKIP, ENTER = range(4)


class BankTooLargeError(ValueError):
    """A bank does not fit the registers of a Triton program."""


class Problem(NamedTuple):
    emissions: Tensor  # (batch or 1, time, states, models); may be narrower than the other floats
    arrivals: Tensor  # (batch or 1, 3, states, models): log-probability of arriving by each move
    last_states: Tensor  # (batch or 1, models), int32
    lengths: Tensor  # (batch,), int32
    entry_weights: Tensor  # (batch, models)
    constant_lengths: Tensor  # (batch,)
    summed: bool  # log-sum-exp in place of max
    normalisation: int
    entry: int
    beam: float


class Solution(NamedTuple):
    """Filled in place. Frames past a stream's length are left as they are."""

    exits: Tensor  # (batch, time, models)
    exit_ages: Tensor  # (batch, time, models), int32
    open_ages: Tensor  # (batch, time), int32; filled by the coupled pass only
    history: Tensor  # (batch, time or 0, states, models)
    moves: Tensor  # (batch, time or 0, states, models), uint8
    scores: Tensor  # (batch, states, models): the state, in and out
    ages: Tensor  # (batch, states, models), int32: likewise, and zero before the first frame


def blank_solution(
    emissions: Tensor, scores: Tensor, ages: Tensor, keep_history: bool, keep_moves: bool
) -> Solution:
    """Allocate the outputs, holding the values of frames that no path reaches."""
    batch, states, models = scores.shape
    time = emissions.shape[1]
    return Solution(
        exits=scores.new_full((batch, time, models), -math.inf),
        exit_ages=ages.new_zeros(batch, time, models),
        open_ages=ages.new_zeros(batch, time),
        history=scores.new_full((batch, time if keep_history else 0, states, models), -math.inf),
        moves=ages.new_zeros(batch, time if keep_moves else 0, states, models, dtype=torch.uint8),
        scores=scores.clone(memory_format=torch.contiguous_format),
        ages=ages.clone(memory_format=torch.contiguous_format),
    )
