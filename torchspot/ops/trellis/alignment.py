"""Best state sequences."""

import numpy as np
import torch
from torch import Tensor

from torchspot.ops.jit import jit
from torchspot.ops.trellis.functional import counts_or_all, lengths_or_all, trellis
from torchspot.ops.trellis.gradient import at_last_frame


def align(
    emissions: Tensor, transitions: Tensor, state_counts: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """Align each clip to a model of its own with Viterbi's algorithm.

    Takes emissions `(batch, time, states)`, transitions `(batch, states, 3)`, and state counts and
    lengths `(batch,)`. Returns the states `(batch, time)` and the scores `(batch,)`. Padding, and
    all of a clip that is too short for its model, is in state -1.
    """
    emissions = emissions[:, :, None]
    counts = counts_or_all(state_counts[:, None], emissions)
    lengths = lengths_or_all(lengths, emissions)
    output = trellis(
        emissions,
        transitions[:, None],
        state_counts=counts,
        lengths=lengths,
        keep_backpointers=True,
    )
    scores = at_last_frame(output.scores, lengths)[:, 0]
    ends = torch.stack([counts[:, 0] - 1, lengths * scores.isfinite()])
    paths = _trace_back(output.backpointers[:, :, 0].cpu().numpy(), ends.cpu().numpy())
    return torch.from_numpy(paths).to(emissions.device), scores


@jit
def _trace_back(moves: np.ndarray, ends: np.ndarray) -> np.ndarray:
    paths = np.full(moves.shape[:2], -1)
    for clip in range(len(moves)):
        state = ends[0, clip]
        for frame in range(ends[1, clip] - 1, -1, -1):
            paths[clip, frame] = state
            state -= moves[clip, frame, state]
    return paths
