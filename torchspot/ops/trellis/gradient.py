"""The forward score and its gradient."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from torchspot.ops.trellis.backward.operator import retrace
from torchspot.ops.trellis.functional import (
    Backend,
    Topology,
    lengths_or_all,
    trellis,
    working_dtype,
)


def forward_score(
    emissions: Tensor,
    transitions: Tensor,
    *,
    state_counts: Tensor | None = None,
    lengths: Tensor | None = None,
    backend: Backend = "auto",
) -> Tensor:
    """Return the log-likelihood `(batch, models)` of whole clips, summed over all paths.

    Paths run from a model's first state at the first frame to its last state at the last. The
    tensors are those of `trellis`. A clip that is too short scores `-inf`, with zero gradient.

    >>> emissions = torch.zeros(1, 3, 1, 2, requires_grad=True)
    >>> forward_score(emissions, torch.zeros(1, 2, 3)).backward()
    >>> emissions.grad[0, :, 0].tolist()  # The share of paths in each state.
    [[1.0, 0.0], [0.5, 0.5], [0.0, 1.0]]
    """
    arrivals, last_states = Topology.differentiable(transitions, state_counts)
    lengths = lengths_or_all(lengths, emissions)
    (batch,) = torch.broadcast_shapes(emissions.shape[:1], arrivals.shape[:1], lengths.shape)
    keep = torch.is_grad_enabled() and (emissions.requires_grad or transitions.requires_grad)
    inputs = emissions.to(working_dtype(emissions)), arrivals, last_states, lengths.int()
    return _ForwardScore.apply(*(t.expand(batch, *t.shape[1:]) for t in inputs), keep, backend)


def at_last_frame(scores: Tensor, lengths: Tensor) -> Tensor:
    """Pick `(batch, models)` from `(batch, time, models)` at each clip's last frame."""
    if not scores.shape[1]:
        return scores.new_full(scores.shape[::2], -math.inf)
    clips = torch.arange(len(scores), device=scores.device)
    return scores[clips, (lengths - 1).clamp_min(0)]


class _ForwardScore(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        emissions: Tensor,
        arrivals: Tensor,
        last_states: Tensor,
        lengths: Tensor,
        keep: bool,
        backend: Backend,
    ) -> Tensor:
        # Shares come from small differences of scores that grow with time.
        precise = torch.float64 if keep else emissions.dtype
        topology = Topology(arrivals.detach().to(precise), last_states)
        output = trellis(
            emissions, topology, lengths=lengths, semiring="log", keep_history=keep, backend=backend
        )
        ctx.save_for_backward(output.history.mT, *topology, lengths)
        ctx.backend = backend
        return at_last_frame(output.scores, lengths).to(emissions.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        by_emission, by_arrival = retrace([*ctx.saved_tensors, upstream], ctx.backend)
        return by_emission.mT, by_arrival, None, None, None, None
