"""Smoothing and the rules R1 to R4, on a stream."""

import math

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from torchspot.detection.settings import Settings
from torchspot.ops.peaks import far_enough, find_peaks, smooth

LONGEST = 100_000
NEVER = -(2**40)


class PeakRules(Settings):
    """Morguet and Lang's tau_sb, tau_se, tau_pb, tau_pe and t_dist, in frames."""

    smoothing_before: int = Field(default=30, ge=0, le=LONGEST)
    smoothing_after: int = Field(default=1, ge=0, le=LONGEST)
    peak_before: int = Field(default=30, ge=0, le=LONGEST)
    peak_after: int = Field(default=1, ge=0, le=LONGEST)
    least_distance: int = Field(default=10, ge=0, le=LONGEST)

    @property
    def wait(self) -> int:
        """The frames from a peak until it is known to be one."""
        return self.smoothing_after + self.peak_after


class PeakPicker:
    """Finds the peaks above `thresholds`, `([streams,] models)`, in chunks of scores."""

    def __init__(self, rules: PeakRules, thresholds: Tensor, streams: int) -> None:
        self.rules, self.thresholds = rules, thresholds
        self._context = rules.smoothing_before + rules.peak_before + 1
        self._recent: Tensor | None = None
        self._frames = 0
        self._distances = np.full(streams, rules.least_distance)
        self._latest = np.full(streams, NEVER)

    def push(self, scores: Tensor, last: bool = False) -> tuple[np.ndarray, ...]:
        """Take `(streams, time, models)`; return new peaks' streams, frames, models and scores."""
        rules = self.rules
        if self._recent is None:
            shape = (len(scores), self._context + rules.wait, scores.shape[2])
            self._recent = scores.new_full(shape, -math.inf)
        origin = self._frames - self._recent.shape[1]
        self._frames += scores.shape[1]
        scores = torch.cat([self._recent, scores], 1)
        self._recent = scores[:, -self._recent.shape[1] :].clone()

        smoothed = smooth(scores, rules.smoothing_before, rules.smoothing_after)
        peaks = find_peaks(smoothed, rules.peak_before, rules.peak_after, self.thresholds)
        streams, frames, models, heights = (column.cpu().numpy() for column in peaks)
        known = (frames >= self._context) & (last | (frames < scores.shape[1] - rules.wait))
        streams, frames = streams[known], frames[known] + origin
        kept = far_enough(streams, frames, self._distances, self._latest)
        return streams[kept], frames[kept], models[known][kept], heights[known][kept]
