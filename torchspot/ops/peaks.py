"""Morguet and Lang's smoothing and peak rules. Every duration may differ from stream to stream."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from torchspot.ops.jit import jit
from torchspot.ops.scans import running_sum

FLAT = 1e-4
"""Rounding varies with the size of a chunk, so scores this close are level."""

Frames = int | Tensor
"""A duration for all streams, or `(batch,)`."""


class Peaks(NamedTuple):
    """Ordered by stream, then by frame."""

    streams: Tensor
    frames: Tensor
    models: Tensor
    scores: Tensor


def smooth(scores: Tensor, before: Frames, after: Frames) -> Tensor:
    """Average the finite scores of `(batch, time, models)` over a window: equation 5.

    `before` and `after` are the paper's tau_sb and tau_se. A score of `-inf` stays `-inf`.

    >>> smooth(torch.tensor([-math.inf, 1, 3, 8])[None, :, None], 1, 0).flatten().tolist()
    [-inf, 1.0, 2.0, 5.5]
    """
    time = scores.shape[1]
    frames = torch.arange(time, device=scores.device)
    low = (frames - _column(before, scores)).clamp_min(0)
    high = (frames + _column(after, scores) + 1).clamp_max(time)

    def window_sums(values: Tensor, dtype: torch.dtype) -> Tensor:
        sums = pad(running_sum(values, 1, dtype), (0, 0, 1, 0))
        return _rows(sums, high) - _rows(sums, low)

    if scores.sum().isfinite():
        return window_sums(scores, torch.float64).to(scores.dtype) / (high - low)[..., None]
    finite = scores > -math.inf
    totals = window_sums(scores.nan_to_num(neginf=0.0), torch.float64).to(scores.dtype)
    return torch.where(finite, totals / window_sums(finite, torch.int32), -math.inf)


def find_peaks(
    scores: Tensor, before: Frames, after: Frames, thresholds: Tensor | None = None
) -> Peaks:
    """Apply rules R1 to R3 to `(batch, time, models)`.

    A peak is above its model's previous `before` scores and not below the next `after` (R1), above
    its model's entry in `thresholds`, `([batch,] models)` (R2), and the best of all models (R3).
    A model's first finite score is no peak, so a flat score has none.

    >>> find_peaks(torch.tensor([0.0, 2, 1, 1, 3, 3])[None, :, None], 2, 1).frames.tolist()
    [1, 4]
    """
    batch, time, models = scores.shape
    back, ahead = (_column(frames, scores).expand(batch, 1) for frames in (before, after))
    heights, winners = scores[:, 1:].max(2, keepdim=True)
    previous = scores[:, :-1].gather(2, winners)
    possible = (previous > -math.inf) & ((heights > previous + FLAT) | (back[..., None] == 0))
    level = heights[:, :-1] - scores[:, 2:].gather(2, winners[:, :-1]) >= -FLAT
    possible[:, :-1] &= level | (ahead[..., None] == 0)
    limits = scores.new_full((models,), -math.inf) if thresholds is None else thresholds
    possible &= heights > limits.expand(batch, models).gather(1, winners[..., 0])[..., None]
    streams, frames = possible[..., 0].nonzero().T
    peaks = Peaks(streams, frames + 1, winners[streams, frames, 0], heights[streams, frames, 0])
    if len(streams) == 0:
        return peaks

    # Few frames are left, so their windows are gathered whole.
    shifts = torch.arange(-_longest(before), _longest(after) + 1, device=scores.device)
    places = (peaks.frames[:, None] + shifts).clamp(0, time - 1)
    rise = peaks.scores[:, None] - scores[streams[:, None], places, peaks.models[:, None]]
    beaten = (shifts < 0) & (shifts >= -back[streams]) & (rise <= FLAT)
    beaten |= (shifts > 0) & (shifts <= ahead[streams]) & (rise < -FLAT)
    kept = (~beaten.any(1)).nonzero()[:, 0]
    return Peaks._make(column[kept] for column in peaks)


@jit
def far_enough(
    streams: np.ndarray, frames: np.ndarray, distances: np.ndarray, latest: np.ndarray
) -> np.ndarray:
    """Apply rule R4: keep peaks at least their stream's distance after the last one kept.

    `latest` holds each stream's last kept frame, and is updated.
    """
    kept = np.zeros(len(frames), np.bool_)
    for peak, (stream, frame) in enumerate(zip(streams, frames)):  # noqa: B905
        if frame - latest[stream] >= distances[stream]:
            kept[peak], latest[stream] = True, frame
    return kept


def _column(frames: Frames, like: Tensor) -> Tensor:
    return torch.as_tensor(frames, device=like.device).reshape(-1, 1)


def _longest(frames: Frames) -> int:
    return frames if isinstance(frames, int) else int(frames.max())


def _rows(values: Tensor, frames: Tensor) -> Tensor:
    if len(frames) == 1:
        return values.index_select(1, frames[0])
    return values.take_along_dim(frames[..., None], 1)
