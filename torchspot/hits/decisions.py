"""From scores to events, on a stream and in calibration."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from torchspot.detection.confidence import best_threshold, confidence, fit_confidence
from torchspot.detection.history import History
from torchspot.detection.peaks import LONGEST, PeakPicker, PeakRules
from torchspot.detection.probe import Probe
from torchspot.detection.settings import Settings
from torchspot.detection.stream import Detections
from torchspot.detection.summary import TrainingSummary
from torchspot.detection.timebase import Ticks
from torchspot.evaluation.matching import Comparison
from torchspot.evaluation.metrics import INSTANT_TOLERANCE_S, score
from torchspot.events import Event
from torchspot.hits.moments import (
    BLOCK,
    Scorer,
    context,
    encoded,
    paths_of,
    score_moments,
    unknown_in_gaps,
)
from torchspot.hits.tape import Tape
from torchspot.ops.projections import best_split, class_rates

PRIOR = 0.0, 1.0, 1.0

THRESHOLDS = np.arange(1, 15) / 20
"""They reach low, since the best is about half of the F1, and the paper's method has a poor one."""


class Decisions(Settings):
    """The longest `gap` that is bridged and the `rules` for peaks, in ticks.

    `weights` give a confidence from a peak's height and its label's log probability. `balance` is
    the score that best parts hits from as many moments between hits.
    """

    gap: int = Field(ge=0, le=LONGEST)
    rules: PeakRules
    weights: tuple[float, float, float] = PRIOR
    balance: float = 0


class Moments:
    """Scores a stream of `(actors, ticks, 2 + values)`, keeping only what it has yet to read."""

    def __init__(self, scorer: Scorer, gap: int, fps: float) -> None:
        self._scorer, self._gap, self._fps = scorer, gap, fps
        self._before, self.delay = context(scorer, fps) + gap, scorer.after + gap
        self._held: Tensor | None = None

    def push(self, values: Tensor) -> Tensor | None:
        """Return `(actors, ticks, 1 + labels)` for the ticks that are `delay` old by now."""
        if self._held is None:
            self._held = _absent(values, self._before)
        values, reach = torch.cat([self._held, values], -2), self._before + self.delay
        self._held = values[..., max(0, values.shape[-2] - reach) :, :].clone()
        if values.shape[-2] <= reach:
            return None
        read = ..., slice(self._gap, values.shape[-2] - self._gap), slice(None)
        paths, codes = paths_of(values[..., :2], self._gap)[read], values[..., 2:][read]
        scores = score_moments(self._scorer, paths.flatten(0, -3), codes.flatten(0, -3), self._fps)
        return scores.unflatten(0, values.shape[:-2])

    def flush(self) -> Tensor | None:
        """Score the remaining ticks."""
        return None if self._held is None else self.push(_absent(self._held, self.delay))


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
        self._moments = Moments(scorer, decisions.gap, fps)
        self._peaks = Peaks(decisions.rules, actors, next(scorer.buffers()).device)
        self._weights, self._threshold = np.array(decisions.weights), threshold
        self._delay = self._moments.delay + decisions.rules.wait
        self._no_scores = torch.empty(0)
        self.memory = self._delay + 1

    def push(self, ticks: Ticks) -> list[Detections]:
        scored = map(self._moments.push, unknown_in_gaps(ticks).split(BLOCK, 1))
        return [self._decide(scores, last=False) for scores in scored if scores is not None]

    def flush(self) -> list[Detections]:
        scores = self._moments.flush()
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
        self._moments, self._weights = Moments(scorer, decisions.gap, fps), decisions.weights

    def scores(self, ticks: Ticks) -> Tensor | None:
        return self._confidences(self._moments.push(unknown_in_gaps(ticks)))

    def last_scores(self) -> Tensor | None:
        return self._confidences(self._moments.flush())

    def _confidences(self, scores: Tensor | None) -> Tensor | None:
        if scores is None:
            return None
        bias, height, sureness = self._weights
        odds = bias + height * scores[..., :1] + sureness * scores[..., 1:].log_softmax(-1)
        return odds.sigmoid().nan_to_num()


def calibrate(
    tape: Tape, scorers: Sequence[Scorer], decisions: Decisions
) -> tuple[Decisions, float, TrainingSummary]:
    """Fit the confidence and the threshold, and measure the result. Scorer k never saw fold k."""
    scores, places = _held_out_scores(tape, scorers)
    _, peaks, labels, evidence = Peaks(decisions.rules, 1, scores.device).push(scores[None], True)
    counted = torch.isin(places.new_tensor(peaks), places[tape.counted]).cpu().numpy()
    hits, evidence = tape.samples.where(tape.samples.is_hit), evidence[counted]

    def events(labels: np.ndarray, ticks: np.ndarray, chances: np.ndarray) -> list[Event]:
        rows = zip(labels.tolist(), ticks.tolist(), chances.tolist(), strict=True)
        return [Event(tape.labels[label], tick, tick, chance) for label, tick, chance in rows]

    ticks = places[hits.places].cpu().numpy()
    truth = events(hits.labels.cpu().numpy(), ticks, np.ones(len(ticks)))
    found = events(labels[counted], peaks[counted], confidence(evidence, np.array(PRIOR)))
    matches = Comparison(truth, found, fps=tape.fps).match(tolerance_s=INSTANT_TOLERANCE_S)
    right = np.array([match is not None for match in matches], bool)
    weights = fit_confidence(evidence, right, np.array(PRIOR))
    chances = confidence(evidence, weights)
    # However unsure the choice, it is never a threshold that hardly any peak reaches.
    reached = (chances >= THRESHOLDS[:, None]).sum(1) >= len(truth) / 2
    threshold, _ = best_threshold(chances, right, len(truth), THRESHOLDS[: max(1, reached.sum())])
    kept = [event for event, chance in zip(found, chances, strict=True) if chance >= threshold]
    result = score([Comparison(truth, kept, fps=tape.fps)])

    windows = scores[places[tape.samples.places], 0].clamp_min(-1e3)
    balance = best_split(windows, tape.samples.is_hit)
    on_hits, between = class_rates(windows > balance, tape.samples.is_hit).tolist()
    summary = TrainingSummary(
        examples={label: counts.true for label, counts in result.classes.items()},
        validation=tape.validation,
        expected_f1=result.total.f1,
        expected_recall=result.total.recall,
        false_events=result.total.false,
        class_f1={label: counts.f1 for label, counts in result.classes.items()},
        notes=[
            f"Held out, {on_hits:.0%} of hits and {between:.0%} of the moments midway between "
            "them are told apart."
        ],
    )
    chosen = {"weights": tuple(weights.tolist()), "balance": float(balance)}
    return decisions.model_copy(update=chosen), threshold, summary


def _held_out_scores(tape: Tape, scorers: Sequence[Scorer]) -> tuple[Tensor, Tensor]:
    """Score the lanes as one stream, with absence between them. Also returns each tick's place."""
    before, after = context(scorers[0], tape.fps), scorers[0].after
    places = torch.arange(len(tape.lanes)).to(tape.lanes) + tape.lanes * max(before, after)
    values = torch.cat([tape.paths, encoded(scorers[0], tape.images)], 1)
    spaced = _absent(values, before + int(places[-1]) + 1 + after)
    spaced[before + places] = values
    scores = values.new_zeros(int(places[-1]) + 1, 1 + len(tape.labels))
    scores[:, 0] = -math.inf
    for fold, scorer in enumerate(scorers):
        own = places[tape.folds == fold]
        while len(own):
            start = int(own[0])
            block, own = own[own < start + BLOCK], own[own >= start + BLOCK]
            read = spaced[None, start : before + int(block[-1]) + 1 + after]
            scored = score_moments(scorer, read[..., :4], read[..., 4:], tape.fps)
            scores[block] = scored[0, block - start]
    return scores, places


def _absent(like: Tensor, ticks: int) -> Tensor:
    return like.new_full((*like.shape[:-2], ticks, like.shape[-1]), math.nan)
