"""The forward score, whose gradient is the same recursion run backwards."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from torchspot.ops.trellis.functional import (
    Backend,
    counts_or_all,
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
    arguments are those of `trellis`. A clip that is too short scores `-inf`, with zero gradient.

    >>> emissions = torch.zeros(1, 3, 1, 2, requires_grad=True)
    >>> forward_score(emissions, torch.zeros(1, 2, 3)).backward()
    >>> emissions.grad[0, :, 0].tolist()  # The share of paths in each state.
    [[1.0, 0.0], [0.5, 0.5], [0.0, 1.0]]
    """
    models, states = emissions.shape[2:]
    counts, lengths = counts_or_all(state_counts, emissions), lengths_or_all(lengths, emissions)
    (batch,) = torch.broadcast_shapes(
        emissions.shape[:1], transitions.shape[:-3], counts.shape[:1], lengths.shape
    )
    keep = torch.is_grad_enabled() and (emissions.requires_grad or transitions.requires_grad)
    dtype = working_dtype(emissions)
    # The gradient is a small difference of scores that grow with every frame. MPS has no float64.
    precise = torch.float64 if keep and not emissions.is_mps else dtype
    return _ForwardScore.apply(
        emissions.to(precise).expand(batch, -1, -1, -1),
        transitions.to(precise).expand(batch, models, states, 3),
        counts.expand(batch, models),
        lengths,
        keep,
        backend,
    ).to(dtype)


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
        transitions: Tensor,
        counts: Tensor,
        lengths: Tensor,
        keep: bool,
        backend: Backend,
    ) -> Tensor:
        output = _summed(emissions, transitions, counts, lengths, keep, backend)
        ctx.save_for_backward(emissions, transitions, counts, lengths, output[1])
        ctx.backend = backend
        return at_last_frame(output[0], lengths)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        emissions, transitions, counts, lengths, from_start = ctx.saved_tensors
        to_end = _scores_to_end(emissions, transitions, counts, lengths, ctx.backend)

        # Both passes include the frame's own emission. Normalising each frame by its own sum, and
        # not by the total, keeps rounding errors from growing with the clip's length.
        both = from_start + to_end
        through = torch.where(both > -math.inf, both - emissions, -math.inf)
        peaks = through.amax(-1, keepdim=True).nan_to_num_(neginf=0.0)
        shares = through.sub_(peaks).mul_(math.log2(math.e)).exp2_()
        sums = shares.sum(-1, keepdim=True)
        weight = torch.where(sums > 0, upstream[:, None, :, None] / sums, 0)
        emission_gradient = shares.mul_(weight)
        if not ctx.needs_input_grad[1]:
            return emission_gradient, None, None, None, None, None

        states = emissions.shape[-1]
        transitions = transitions.masked_fill(transitions.isnan(), -math.inf)  # Unused moves.
        leaving = (from_start - peaks)[:, :-1]
        arriving = pad(to_end[:, 1:], (0, 2), value=-math.inf)
        moves = [
            leaving + transitions[:, None, ..., move] + arriving[..., move : move + states]
            for move in range(3)
        ]
        counted = [(move.exp() * weight[:, :-1]).sum(1) for move in moves]
        return emission_gradient, torch.stack(counted, -1), None, None, None, None


def _summed(
    emissions: Tensor,
    transitions: Tensor,
    counts: Tensor,
    lengths: Tensor,
    keep_history: bool,
    backend: Backend,
) -> tuple[Tensor, Tensor]:
    output = trellis(
        emissions,
        transitions,
        state_counts=counts,
        lengths=lengths,
        semiring="log",
        keep_history=keep_history,
        backend=backend,
    )
    return output.scores, output.history


def _scores_to_end(
    emissions: Tensor, transitions: Tensor, counts: Tensor, lengths: Tensor, backend: Backend
) -> Tensor:
    """Run the recursion with each clip's frames and each model's states in reverse."""
    batch, time, _, states = emissions.shape
    device = emissions.device
    clips = torch.arange(batch, device=device)[:, None]
    frame_order = _reversal(lengths, time)
    state_order = _reversal(counts, states)

    def mirrored(values: Tensor) -> Tensor:
        return values[clips, frame_order].gather(3, state_order[:, None].expand_as(values))

    # A move out of a mirrored state is the same move into the original state.
    sources = state_order[..., None] - torch.arange(3, device=device)
    reverse = transitions.gather(2, sources.clamp_min(0)).masked_fill(sources < 0, -math.inf)
    return mirrored(_summed(mirrored(emissions), reverse, counts, lengths, True, backend)[1])


def _reversal(sizes: Tensor, padded: int) -> Tensor:
    """Return indices that reverse the first `sizes` entries and leave padding in place."""
    places = torch.arange(padded, device=sizes.device)
    return torch.where(places < sizes[..., None], sizes[..., None] - 1 - places, places)
