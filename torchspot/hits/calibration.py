"""Setting confidence and threshold from held-out scores, and what to expect of them."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from torchspot.detection.confidence import best_threshold, confidence, fit_confidence
from torchspot.detection.summary import TrainingSummary
from torchspot.evaluation.matching import Comparison
from torchspot.evaluation.metrics import INSTANT_TOLERANCE_S, score
from torchspot.events import Event
from torchspot.hits.decisions import PRIOR, Decisions, Peaks
from torchspot.hits.scorer import (
    BLOCK,
    Scorer,
    absent,
    context,
    encode_in_blocks,
    score_moments,
)
from torchspot.hits.tape import Tape
from torchspot.ops.projections import best_split, class_rates

THRESHOLDS = np.arange(1, 15) / 20
"""They reach low, since the best is about half of the F1, and the paper's method has a poor one."""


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
    values = torch.cat([tape.paths, encode_in_blocks(scorers[0], tape.images)], 1)
    spaced = absent(values, before + int(places[-1]) + 1 + after)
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
