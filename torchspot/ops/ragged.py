"""Batches of clips that differ in length."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from torchspot.ops.devices import upload


def pad_clips(clips: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Stack clips `(time, ...)` into `(batch, time, ...)` and return their lengths too."""
    padded = pad_sequence(list(clips), batch_first=True)
    return padded, upload([len(clip) for clip in clips], padded.device)


def within(lengths: Tensor, size: int) -> Tensor:
    """Return `(..., size)`, true for the first `lengths` entries."""
    return torch.arange(size, device=lengths.device) < lengths[..., None]


def hold_last_frame(batch: Tensor, lengths: Tensor | None) -> Tensor:
    """Replace the padding of `(batch, time, ...)`, which may be NaN, by each clip's last frame."""
    if lengths is None:
        return batch
    lengths = upload(lengths, batch.device)
    frames = torch.arange(batch.shape[1], device=batch.device)
    clips = torch.arange(batch.shape[0], device=batch.device)[:, None]
    held = batch[clips, frames.minimum(lengths[:, None] - 1)]
    return held.masked_fill((lengths == 0).reshape(-1, *[1] * (batch.ndim - 1)), 0)


def held(sequence: Tensor, frames: int) -> Tensor:
    """Lengthen `(streams, time, ...)` by repeating its last frame."""
    if frames == 0 or sequence.shape[1] == 0:
        return sequence
    last = sequence[:, -1:]
    return torch.cat([sequence, last.expand(-1, frames, *last.shape[2:])], 1)
