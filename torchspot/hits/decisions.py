"""From scores to events, on a stream."""

import math
from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from torchspot.detection.confidence import confidence
from torchspot.detection.history import History
from torchspot.detection.peaks import LONGEST, PeakPicker, PeakRules
from torchspot.detection.probe import Probe
from torchspot.detection.settings import Settings
from torchspot.detection.stream import Detections
from torchspot.detection.timebase import Ticks
from torchspot.errors import InputError
from torchspot.hits.scorer import (
    BLOCK,
    Scorer,
    ScoreStream,
    unknown_in_gaps,
)

GAP_S, AHEAD_S, PEAK_S, SMOOTHING_S = 0.5, 2.0, 0.4, 0.07
"""The longest bridged gap; a scorer's look-ahead; a peak's reach; its smoothing's."""

PRIOR = 0.0, 1.0, 1.0
"""The `weights` of `Decisions` before calibration."""


class Budget(NamedTuple):
    """How the delay of an event is shared out, in ticks."""

    gap: int
    ahead: int
    rules: PeakRules

    @classmethod
    def of(cls, fps: float, max_delay: float | None, spent: int) -> "Budget":
        """Shrink each part alike until they fit `max_delay`, of which reading has `spent` ticks."""
        parts = GAP_S, AHEAD_S, PEAK_S, SMOOTHING_S
        allowed = math.inf if max_delay is None else int(max_delay * fps + 1e-6) - spent
        if allowed < 1:
            raise InputError(
                f"A max_delay of {max_delay:g} s is too short. "
                f"Allow at least {math.ceil((spent + 1) / fps * 1000) / 1000} s."
            )
        pace = min(fps, (allowed - 1) / sum(parts))
        gap, ahead, peak, smoothing = (int(seconds * pace) for seconds in parts)
        rules = PeakRules(
            smoothing_before=smoothing,
            smoothing_after=smoothing,
            peak_before=max(1, round(PEAK_S * fps)),
            peak_after=max(1, peak),
            least_distance=round(PEAK_S * fps),
        )
        return cls(gap, ahead, rules)


class Decisions(Settings):
    """The longest `gap` that is bridged and the `rules` for peaks, in ticks.

    `weights` give a confidence from a peak's height and its label's log probability. `balance` is
    the score that best parts hits from as many moments between hits.
    """

    gap: int = Field(ge=0, le=LONGEST)
    rules: PeakRules
    weights: tuple[float, float, float] = PRIOR
    balance: float = 0


class Peaks:
    """Picks each actor's peaks of the hit score, and names each by the best label there."""

    def __init__(self, rules: PeakRules, streams: int, device: torch.device) -> None:
        self._picker = PeakPicker(rules, torch.tensor([-math.inf], device=device), streams)
        self._labels = History(rules.wait + 1)

    def push(self, scores: Tensor, last: bool) -> tuple[np.ndarray, ...]:
        """Take `(streams, ticks, 1 + labels)`; return streams, ticks, labels and evidence."""
        if scores.shape[1]:
            best = torch.stack(scores[..., 1:].log_softmax(-1).max(-1), -1)
            self._labels.append(best.transpose(0, 1).cpu().numpy())
        streams, ticks, _, heights = self._picker.push(scores[..., :1], last)
        sureness, labels = self._labels.at(ticks)[np.arange(len(ticks)), streams].T
        return streams, ticks, labels.astype(int), np.column_stack([heights, sureness])


class HitRun:
    """Takes the measurements of a scene's actors through to detections."""

    def __init__(
        self, scorer: Scorer, decisions: Decisions, fps: float, actors: int, threshold: float
    ) -> None:
        self._scores = ScoreStream(scorer, decisions.gap, fps)
        self._peaks = Peaks(decisions.rules, actors, next(scorer.buffers()).device)
        self._weights, self._threshold = np.array(decisions.weights), threshold
        self._delay = self._scores.delay + decisions.rules.wait
        self._no_scores = torch.empty(0)
        self.memory = self._delay + 1

    def push(self, ticks: Ticks) -> list[Detections]:
        scored = map(self._scores.push, unknown_in_gaps(ticks).split(BLOCK, 1))
        return [self._decide(scores, last=False) for scores in scored if scores is not None]

    def flush(self) -> list[Detections]:
        scores = self._scores.flush()
        return [self._decide(self._no_scores if scores is None else scores, last=True)]

    def _decide(self, scores: Tensor, last: bool) -> Detections:
        self._no_scores = scores[:, :0].clone()
        streams, ticks, labels, evidence = self._peaks.push(scores, last)
        chances = confidence(evidence, self._weights)
        found = Detections(streams, labels, ticks, ticks, ticks + self._delay, chances)
        return found.where(chances >= self._threshold)


class HitProbe(Probe):
    """Shows the confidence that a peak of each label would have at each tick."""

    def __init__(self, scorer: Scorer, decisions: Decisions, fps: float) -> None:
        self._scores, self._weights = ScoreStream(scorer, decisions.gap, fps), decisions.weights

    def scores(self, ticks: Ticks) -> Tensor | None:
        return self._confidences(self._scores.push(unknown_in_gaps(ticks)))

    def last_scores(self) -> Tensor | None:
        return self._confidences(self._scores.flush())

    def _confidences(self, scores: Tensor | None) -> Tensor | None:
        if scores is None:
            return None
        bias, height, sureness = self._weights
        odds = bias + height * scores[..., :1] + sureness * scores[..., 1:].log_softmax(-1)
        return odds.sigmoid().nan_to_num()
