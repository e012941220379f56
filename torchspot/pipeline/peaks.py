"""Peaks of scores on a stream, by smoothing and the rules R1 to R4, and instants as such peaks."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from torchspot.events import Kind
from torchspot.ops.peaks import far_enough, find_peaks, smooth
from torchspot.pipeline.confidence import confidence
from torchspot.pipeline.decoder import NOTHING, Decoder, Decoding, Detections
from torchspot.pipeline.history import History
from torchspot.pipeline.scorer import Scorer, Scores
from torchspot.pipeline.scorers import BankScorer
from torchspot.pipeline.settings import Settings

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

    def __init__(self, rules: PeakRules, thresholds: Tensor | None, streams: int) -> None:
        self.rules, self.thresholds = rules, thresholds
        self._context = rules.smoothing_before + rules.peak_before + 1
        self._recent: Tensor | None = None
        self._frames = 0
        self._distances = np.full(streams, rules.least_distance)
        self._latest = np.full(streams, NEVER)

    def push(self, scores: Tensor | None) -> tuple[np.ndarray, ...]:
        """Take `(streams, time, models)`; return new peaks' streams, frames, models and scores.

        None ends the streams.
        """
        rules, last = self.rules, scores is None
        if scores is None:
            if self._recent is None:
                return (np.empty(0, int),) * 4
            scores = self._recent[:, :0]
        if self._recent is None:
            shape = (len(scores), self._context + rules.wait, scores.shape[2])
            self._recent = scores.new_full(shape, -math.inf)
        origin = self._frames - self._recent.shape[1]
        self._frames += scores.shape[1]
        scores = torch.cat([self._recent, scores], 1)
        self._recent = scores[:, -self._recent.shape[1] :].clone()

        smoothed = smooth(scores, rules.smoothing_before, rules.smoothing_after)
        peaks = find_peaks(smoothed, rules.peak_before, rules.peak_after, self.thresholds)
        streams, frames, models = torch.stack(peaks[:3]).cpu().numpy()
        heights = peaks.scores.cpu().numpy()
        known = (frames >= self._context) & (last | (frames < scores.shape[1] - rules.wait))
        streams, frames = streams[known], frames[known] + origin
        kept = far_enough(streams, frames, self._distances, self._latest)
        return streams[kept], frames[kept], models[known][kept], heights[known][kept]


class InstantDecoder(Decoder):
    """An instant is a peak of its score, and is named by the best label there.

    `weights` give a confidence from the peak's height and the label's log-probability.
    """

    kind: Literal["instants"] = "instants"
    rules: PeakRules
    weights: tuple[float, float, float] = (0.0, 1.0, 1.0)

    @property
    def least_wait(self) -> int:
        return self.rules.wait

    @property
    def jolt(self) -> int:
        return self.rules.peak_before

    @property
    def longest_event(self) -> int:
        return 1

    def kind_of(self, label: int) -> Kind:
        return "instant"

    def suits(self, scorer: Any) -> bool:
        return not isinstance(scorer, BankScorer)

    def start(
        self, scorer: Scorer, streams: int, thresholds: Sequence[float], max_wait: int, **_: Any
    ) -> "InstantDecoding":
        return InstantDecoding(self, scorer, streams, thresholds)

    def label_scores(self, scorer: Scorer, scores: Scores) -> Tensor:
        return scores.values[..., :1] + scores.values[..., 1:].log_softmax(-1)

    def curves(self, scorer: Scorer, streams: int) -> Callable[[Scores], Tensor]:
        bias, height, sureness = self.weights

        def curve(scores: Scores) -> Tensor:
            moment, labels = scores.values[..., :1], scores.values[..., 1:].log_softmax(-1)
            return (bias + height * moment + sureness * labels).sigmoid().nan_to_num()

        return curve


class InstantDecoding(Decoding):
    def __init__(
        self, decoder: InstantDecoder, scorer: Scorer, streams: int, thresholds: Sequence[float]
    ) -> None:
        self._picker = PeakPicker(decoder.rules, None, streams)
        self._names = History(decoder.least_wait + 1)
        self._weights, self._thresholds = np.array(decoder.weights), thresholds
        self._stride, self._wait = scorer.stride, scorer.look_ahead + decoder.least_wait

    def push(self, scores: Scores) -> list[Detections]:
        return self._accepted(self.propose(scores)[0])

    def flush(self) -> list[Detections]:
        return self._accepted(self.propose(None)[0])

    def propose(self, scores: Scores | None) -> tuple[Detections, np.ndarray]:
        """Return all new peaks and their evidence, `(peaks, 2)`. None ends the streams."""
        if scores is not None:
            best = torch.stack(scores.values[..., 1:].log_softmax(-1).max(-1), -1)
            self._names.append(best.transpose(0, 1).cpu().numpy())
        streams, rows, _, heights = self._picker.push(scores and scores.values[..., :1])
        if len(rows) == 0:
            return NOTHING, np.empty((0, 2))
        sureness, labels = self._names.at(rows)[np.arange(len(rows)), streams].T
        evidence, steps = np.column_stack([heights, sureness]), (rows + 1) * self._stride - 1
        times = steps, steps, steps + self._wait * self._stride
        chances = confidence(evidence, self._weights)
        return Detections(streams, labels.astype(int), *times, chances), evidence

    def _accepted(self, found: Detections) -> list[Detections]:
        return [found.where(found.confidences >= least) for least in self._thresholds]
