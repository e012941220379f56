"""Muon for a network's hidden convolutions, and AdamW for all else.

Muon steps along the orthogonal matrix nearest to the momentum, and gets as far as AdamW does in a
quarter of the steps. torch's own takes no ensembles, and making any of its optimisers imports its
compiler, which takes seconds.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

MUON_RATE, ADAM_RATE, WEIGHT_DECAY = 0.02, 5e-3, 0.05
MOMENTUM, BETAS = 0.8, (0.9, 0.98)

NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.775, 2.0315), 4
"""Keller Jordan's quintic, which brings every singular value near to one."""


class Optimiser:
    """Updates the parameters of `module`. Each group of a `hidden` convolution is one matrix."""

    def __init__(self, module: nn.Module, hidden: Sequence[nn.Conv2d]) -> None:
        alike: dict[tuple, list[Any]] = defaultdict(list)
        for layer in hidden:
            alike[layer.groups, layer.weight.shape].append(layer.weight)
        self._stacks = [
            (groups, weights, torch.zeros_like(torch.cat([w.detach() for w in weights])))
            for (groups, _), weights in alike.items()
        ]
        taken = {layer.weight for layer in hidden}
        self._moments: dict[Tensor, tuple[Tensor, ...]] = {
            one: (torch.zeros_like(one), torch.zeros_like(one), one.new_zeros(()).float())
            for one in module.parameters()
            if one.requires_grad and one not in taken
        }

    @torch.no_grad()
    def step(self, pace: float, hidden_pace: float = 1.0) -> None:
        """Follow the gradients at this share of the learning rates, and Muon at a share of that."""
        self._adam(pace * ADAM_RATE)
        for groups, weights, momentum in self._stacks:
            gradients = torch.cat([weight.grad for weight in weights])
            ahead = gradients.lerp_(momentum.lerp_(gradients, 1 - MOMENTUM), MOMENTUM)
            steps = orthogonalised(ahead.flatten(1).unflatten(0, (len(weights) * groups, -1)))
            rate, tallness = pace * hidden_pace * MUON_RATE, max(1, steps.shape[1] / steps.shape[2])
            for weight, step in zip(weights, steps.chunk(len(weights)), strict=True):
                weight.mul_(1 - rate * WEIGHT_DECAY)
                weight.sub_(step.reshape(weight.shape), alpha=rate * tallness**0.5)

    def _adam(self, rate: float) -> None:
        parameters: list[Tensor] = [one for one in self._moments if one.grad is not None]
        nn.utils.clip_grad_norm_(parameters, 1.0)
        firsts, seconds, counts = ([self._moments[one][n] for one in parameters] for n in range(3))
        gradients = [one.grad for one in parameters if one.grad is not None]
        adamw(
            parameters,
            gradients,
            firsts,
            seconds,
            [],
            counts,
            fused=True,
            amsgrad=False,
            beta1=BETAS[0],
            beta2=BETAS[1],
            lr=rate,
            weight_decay=WEIGHT_DECAY,
            eps=1e-8,
            maximize=False,
        )


def orthogonalised(matrices: Tensor) -> Tensor:
    """Return `(count, rows, columns)` with the same singular vectors, and values near to one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
