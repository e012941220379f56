"""A loss for label sequences without times."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchspot.ops.devices import upload
from torchspot.ops.ragged import pad_clips, within
from torchspot.ops.trellis import forward_score

SHORTEST_CHAIN = 56
"""On a GPU, chains are padded to this times a power of two. 1,792 states just fill its kernel."""


def sequence_log_probability(
    scores: Tensor,
    transitions: Tensor,
    states: Sequence[int],
    targets: Sequence[Sequence[int]],
    lengths: Tensor,
) -> Tensor:
    """Return `(batch,)`, the log-probability that each stream holds its target models in order.

    `scores`, `(batch, time, models, states)`, are log-odds against the background, which may fill
    any frames before, between and after the targets. All timings are summed over, as in CTC.
    """
    batch, time, _, most = scores.shape
    device = scores.device
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    used = within(upload(states, device), most)
    cells = pad(scores.masked_fill(~used, -math.inf).flatten(2), (1, 0)).log_softmax(2)

    chains, counts = pad_clips([_chain(target, states, most) for target in targets])
    if scores.is_cuda:
        chains = pad(chains, (0, _compiled_size(chains.shape[1]) - chains.shape[1]))
    chains, counts = upload(chains, device), upload(counts, device)
    in_background = chains == 0
    emissions = cells.gather(2, chains[:, None].expand(-1, time, -1))

    # Leaving a model leads to the background or, by a skip over it, straight to the next model.
    moves = pad(transitions.flatten(0, 1), (0, 0, 1, 0))[chains]
    leaves = in_background.roll(-1, 1)
    skips = torch.where(leaves, moves[..., 1], moves[..., 2]).masked_fill(in_background, -math.inf)
    moves = torch.cat([moves[..., :2], skips[..., None]], 2)

    # One imagined frame of background at each end lets a stream begin or end inside a gesture.
    frames = torch.arange(-1, time + 1, device=device)
    imagined = (frames < 0) | (frames >= lengths[:, None])
    edge = torch.where(in_background, 0, -math.inf)[:, None]
    emissions = torch.where(imagined[..., None], edge, pad(emissions, (0, 0, 1, 1)))
    total = forward_score(
        emissions[:, :, None], moves[:, None], state_counts=counts[:, None], lengths=lengths + 2
    )
    return total.view(batch)


def _compiled_size(states: int) -> int:
    """Triton compiles for each number of states, which takes far longer than the padding does."""
    return SHORTEST_CHAIN << ((states - 1) // SHORTEST_CHAIN).bit_length()


def _chain(target: Sequence[int], states: Sequence[int], most: int) -> Tensor:
    """Return the cells that a target passes, counting the background as cell 0."""
    cells = [0]
    for model in target:
        cells += [*range(1 + model * most, 1 + model * most + states[model]), 0]
    return torch.tensor(cells)
