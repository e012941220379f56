"""The forward score, and its gradient: the posteriors of the forward-backward algorithm."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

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
    inputs = _batched(emissions, transitions, state_counts, lengths)
    keep = torch.is_grad_enabled() and (emissions.requires_grad or transitions.requires_grad)
    return _ForwardScore.apply(*inputs, keep, backend)


class Posteriors(NamedTuple):
    """Where the paths of each model run, given that a clip passes it from first state to last."""

    states: Tensor
    """The probability of each state, `(batch, time, models, states)`."""
    moves: Tensor
    """How often each state is expected to stay, go on and skip, `(batch, models, states, 3)`."""
    scores: Tensor
    """The forward score, `(batch, models)`."""


@torch.no_grad()
def posteriors(
    emissions: Tensor,
    transitions: Tensor,
    *,
    state_counts: Tensor | None = None,
    lengths: Tensor | None = None,
    backend: Backend = "auto",
) -> Posteriors:
    """Share each frame among a model's states. The arguments are those of `forward_score`.

    Padding, and all of a clip that is too short, has no share.

    >>> posteriors(torch.zeros(1, 3, 1, 2), torch.zeros(1, 2, 3)).states[0, :, 0].tolist()
    [[1.0, 0.0], [0.5, 0.5], [0.0, 1.0]]
    """
    inputs = _batched(emissions, transitions, state_counts, lengths)
    scores, trace = _summed_pass(inputs, True, backend)
    states, arrivals = retrace([*trace, torch.ones_like(scores)], backend)
    departures = [pad(arrivals[:, move].mT, (0, move))[..., move:] for move in range(3)]
    return Posteriors(states.mT, torch.stack(departures, -1).to(scores.dtype), scores)


def at_last_frame(scores: Tensor, lengths: Tensor) -> Tensor:
    """Pick `(batch, models)` from `(batch, time, models)` at each clip's last frame."""
    if not scores.shape[1]:
        return scores.new_full(scores.shape[::2], -math.inf)
    clips = torch.arange(len(scores), device=scores.device)
    return scores[clips, (lengths - 1).clamp_min(0)]


def _batched(
    emissions: Tensor, transitions: Tensor, state_counts: Tensor | None, lengths: Tensor | None
) -> list[Tensor]:
    """Return emissions, arrivals, last states and lengths, each with an entry for every clip."""
    arrivals, last_states = Topology.differentiable(transitions, state_counts)
    lengths = lengths_or_all(lengths, emissions)
    (batch,) = torch.broadcast_shapes(emissions.shape[:1], arrivals.shape[:1], lengths.shape)
    inputs = emissions.to(working_dtype(emissions)), arrivals, last_states, lengths
    return [tensor.expand(batch, *tensor.shape[1:]) for tensor in inputs]


def _summed_pass(inputs: list[Tensor], keep: bool, backend: Backend) -> tuple[Tensor, list[Tensor]]:
    """Return the forward score and, if it is to `keep` them, what the way back needs."""
    emissions, arrivals, last_states, lengths = inputs
    # Shares come from small differences of scores that grow with time.
    precise = torch.float64 if keep else emissions.dtype
    topology = Topology(arrivals.detach().to(precise), last_states)
    output = trellis(
        emissions, topology, lengths=lengths, semiring="log", keep_history=keep, backend=backend
    )
    scores = at_last_frame(output.scores, lengths).to(emissions.dtype)
    return scores, [output.history.mT, *topology, lengths]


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
        scores, trace = _summed_pass([emissions, arrivals, last_states, lengths], keep, backend)
        ctx.save_for_backward(*trace)
        ctx.backend = backend
        return scores

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        by_emission, by_arrival = retrace([*ctx.saved_tensors, upstream], ctx.backend)
        return by_emission.mT, by_arrival, None, None, None, None
