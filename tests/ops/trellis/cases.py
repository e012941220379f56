"""Inputs that the trellis tests share."""

import math

import pytest
import torch

from torchspot.ops.trellis.backends import agrees

MODES = [
    pytest.param(
        {"semiring": semiring, "normalisation": normalisation, "entry": entry},
        id=f"{semiring}-{normalisation}-{entry}",
    )
    for semiring in ("max", "log")
    for normalisation in ("none", "constant", "path")
    for entry in ("first", "weight", "coupled")
    if normalisation == "none" or (semiring == "max" and entry != "coupled")
]


def bank(batch, time, models, states, dtype=torch.float64, device="cpu"):
    """Return random emissions, and transitions for each stream."""
    emissions = torch.randn(batch, time, models, states, dtype=dtype) + 0.5
    transitions = torch.randn(batch, models, states, 3, dtype=dtype).log_softmax(-1)
    return emissions.to(device), transitions.to(device)


def padded(emissions, transitions, state_counts, lengths):
    """Put NaN wherever the recursion has no business."""
    _, time, _, states = emissions.shape
    frame, state, move = (torch.arange(size, device=emissions.device) for size in (time, states, 3))
    left = state_counts[..., None] - state
    unused = (frame >= lengths[:, None])[..., None, None] | (left <= 0).unsqueeze(-3)
    return (
        emissions.masked_fill(unused, math.nan),
        transitions.masked_fill(move >= left[..., None], math.nan),
    )


def paths(emissions, transitions, start, end):
    """Yield the score and states of every way through one model from frame `start` to `end`.

    The score leaves out the first emission, which depends on the kind of entry.
    """
    last = emissions.shape[1] - 1

    def extend(score, states):
        frame, state = start + len(states), states[-1]
        if frame <= end:
            for move in range(min(3, last - state + 1)):
                step = transitions[state, move] + emissions[frame, state + move]
                yield from extend(score + step, [*states, state + move])
        elif state == last:
            yield score, states

    return extend(0.0, [0])


def with_gradients(function, *inputs, **options):
    """Return scores, and the gradients of a sum that weighs each model differently."""
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    scores = function(*inputs, **options)
    weights = torch.arange(scores.shape[1]).to(scores) - 0.5
    return scores.detach(), *torch.autograd.grad((scores * weights).sum(), inputs)


def passes_trials(emissions, transitions, variants, backend):
    """Try kernels where `on_kernel` has put the tensors."""
    return [agrees(variant, emissions.device) for variant in variants]
