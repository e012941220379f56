"""The way back as a plain torch loop. It defines what the kernels compute, on any device."""

import math

import torch
from torch.nn.functional import pad

from torchspot.ops.trellis.backward.contract import LEAST_SHARE, Gradients, Trace
from torchspot.ops.trellis.reference import shifted


def solve(trace: Trace, gradients: Gradients) -> None:
    """Take every clip back through its frames."""
    history, arrivals, last_states, lengths, weights = trace
    is_last = torch.arange(history.shape[2], device=history.device)[:, None] == last_states[:, None]
    shares = torch.zeros_like(history[:, 0])
    for frame in reversed(range(history.shape[1])):
        ending = is_last & (lengths == frame + 1)[:, None, None] & (history[:, frame] != -math.inf)
        shares = shares.masked_fill(ending, 1)
        gradients.emissions[:, frame] = shares * weights[:, None]
        if frame == 0:
            break
        sources = [shifted(history[:, frame - 1], move, -math.inf) for move in range(3)]
        candidates = torch.stack(sources, 1) + arrivals
        candidates = candidates.masked_fill(arrivals == -math.inf, -math.inf)
        flows = torch.where(shares[:, None] == 0, 0, shares[:, None] * candidates.softmax(1))
        gradients.arrivals.add_(flows * weights[:, None, None])
        flows = pad(flows, (0, 0, 0, 2))
        shares = flows[:, 0, :-2] + flows[:, 1, 1:-1] + flows[:, 2, 2:]
        shares = shares.masked_fill(shares < LEAST_SHARE, 0)
