"""Choosing a decoder's settings, its confidence and the threshold on held-out segments."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from torchspot.evaluation.matching import Comparison, match
from torchspot.evaluation.metrics import INSTANT_TOLERANCE_S
from torchspot.evaluation.search import grid
from torchspot.events import Event
from torchspot.hmm.bank import HMMBank
from torchspot.pipeline.confidence import (
    USUAL_THRESHOLD,
    best_threshold,
    confidence,
    fit_confidence,
    standard_error,
)
from torchspot.pipeline.decoder import Detections
from torchspot.pipeline.joint import JointDecoder
from torchspot.pipeline.joint_pass import ANY_LENGTH, MOST_BONUS, JointPass
from torchspot.pipeline.layer import Layer
from torchspot.pipeline.peaks import InstantDecoder
from torchspot.pipeline.scorers import BankScorer
from torchspot.training.examples import Examples
from torchspot.training.held_out import HeldOut, Trial, as_events

SETTINGS = grid(entry_weight=[0.0, -3.0, -8.0], bonus=np.linspace(0, MOST_BONUS, 5))
USUAL = JointDecoder()

ENTRY_STEP, BONUS_STEP = 8, 1.5
"""Settings differ by chance too, so one this far from the usual must gain a standard error."""

SAME_PEOPLE_THRESHOLD = 0.3
"""The usual one if held-out recordings may show the people of training. Others score lower."""

MISPLACED = 0.5
"""How right an interval is that overlaps by a quarter but not by half, or a misnamed instant."""

LENGTH_DOUBT, STATE_DOUBT = 0.03, 0.5
"""Added to the variance of the logarithms of a gesture's lengths, and of a state's."""

HURRIED_DOUBT = 0.15
"""The share of a gesture's events that are expected to come without its examples' holds."""

MOST_SHIFT = 4
"""The rows by which a bound may be corrected."""

INSTANT_THRESHOLDS = np.arange(1, 15) / 20
"""They reach low, since the best is about half of the F1, which may be poor."""


def log_lengths(examples: Examples) -> list[tuple[float, float]]:
    """Return the mean and the spread of the logarithm of each label's rows."""
    moments, moving = [], examples.moving_shares
    for label, lengths in examples.lengths.items():
        logs = np.log(lengths / examples.stride)
        doubt = STATE_DOUBT if examples.kinds[label] == "state" else LENGTH_DOUBT
        doubt += math.log(examples.frontend.speed_range) ** 2 / 3  # That of a uniform draw.
        doubt += HURRIED_DOUBT * math.log(moving[label]) ** 2
        if len(logs):
            moments.append((logs.mean(), math.sqrt(logs.var() + doubt + 0.1 / len(logs))))
        else:
            moments.append((0, ANY_LENGTH))
    return moments


def usual_joint(examples: Examples, bank: HMMBank, temperature: float = 1.0) -> Trial:
    """Return a layer with the usual settings and the durations of the examples."""
    decoder = JointDecoder(
        temperature=temperature,
        log_lengths=tuple(log_lengths(examples)),
        lasting=tuple(examples.lasting),
        memory=examples.memory,
    )
    layer = Layer(examples.name, BankScorer(examples.pooling, bank), decoder)
    waiting = max(examples.fps, examples.usual_length) + layer.least_delay + examples.frontend.delay
    max_delay = examples.settings.max_delay or round(waiting / examples.fps, 2)
    return Trial(examples, layer, USUAL_THRESHOLD, max_delay)


def with_decoder(trial: Trial, **settings: Any) -> Trial:
    """Return a trial whose decoder has other settings."""
    layer = trial.layer
    decoder = type(layer.decoder)(**layer.decoder.model_dump() | settings)
    return replace(trial, layer=Layer(layer.name, layer.scorer, decoder))


@torch.no_grad()
def calibrated_joint(trial: Trial, held_out: HeldOut) -> Trial:
    """Search the joint pass's settings as one batch, and correct the bounds."""
    scorer, decoder, sample = trial.layer.scorer, trial.layer.decoder, held_out.sample()
    assert isinstance(scorer, BankScorer) and isinstance(decoder, JointDecoder)
    trial, truth = replace(trial, held_out=held_out), [e for e in sample.truth if not e.is_marker]
    count = len(SETTINGS["bonus"])
    search = JointPass(decoder, scorer.bank, scorer.stride, count, trial.max_wait, **SETTINGS)
    parts = [*filter(None, map(search.push, sample.blocks())), search.undecided()]
    found = Detections.joined([part.detections for part in parts])
    all_evidence = np.concatenate([part.evidence for part in parts])
    if not (truth and len(all_evidence)):
        return trial

    is_lenient = held_out.validation == "recordings" and not trial.examples.is_cut
    choices, usual = [], SAME_PEOPLE_THRESHOLD if is_lenient else USUAL_THRESHOLD
    for setting, (entry_weight, bonus) in enumerate(zip(*SETTINGS.values(), strict=True)):
        own = found.streams == setting
        events, evidence = _counted(
            as_events(found.where(own), scorer.labels), all_evidence[own], sample
        )
        loose = match(truth, events, iou=0.25)
        pairs = [(truth[m], event) for m, event in zip(loose, events, strict=True) if m is not None]
        start, end = _shifts(pairs, scorer.stride, trial.max_wait - 1)
        shifted = [_shifted(event, start, end) for event in events]
        worth = np.where(_is_right(match(truth, shifted)), 1, MISPLACED * _is_right(loose))
        weights = fit_confidence(evidence, worth, np.array(decoder.weights))
        chances = confidence(evidence, weights)
        threshold, f1 = best_threshold(chances, worth, len(truth), usual=usual)
        unusual = abs(entry_weight - USUAL.entry_weight) / ENTRY_STEP
        unusual += abs(bonus - USUAL.bonus) / BONUS_STEP
        chosen = {"entry_weight": entry_weight, "bonus": bonus, "weights": weights.tolist()}
        chosen |= {"start_shift": start, "end_shift": end}
        choices.append((f1 - unusual * standard_error(f1, len(truth)), chosen, threshold))
    _, chosen, threshold = max(choices, key=lambda choice: choice[0])
    return replace(with_decoder(trial, **chosen), threshold=threshold)


@torch.no_grad()
def calibrated_instants(trial: Trial, held_out: HeldOut) -> Trial:
    """Fit the confidence of peaks, and the threshold."""
    scorer, decoder = trial.layer.scorer, trial.layer.decoder
    assert isinstance(decoder, InstantDecoder)
    decoding = decoder.start(scorer, 1, [], trial.max_wait)
    found, cues = zip(*map(decoding.propose, [*held_out.blocks(), None]), strict=True)
    events = as_events(Detections.joined(found), scorer.labels)
    events, evidence = _counted(events, np.concatenate(cues), held_out)
    truth = [event for event in held_out.truth if not event.is_marker]
    tolerance = INSTANT_TOLERANCE_S * trial.examples.fps
    right = _is_right(match(truth, events, tolerance=tolerance)).astype(float)
    if len(scorer.labels) > 1:
        unnamed = ([Event("", *e.span, e.confidence) for e in x] for x in (truth, events))
        right = right.clip(MISPLACED * _is_right(match(*unnamed, tolerance=tolerance)))
    weights = fit_confidence(evidence, right, np.array(decoder.weights))
    chances = confidence(evidence, weights)
    # However unsure the choice, it is never a threshold that hardly any peak reaches.
    reached = (chances >= INSTANT_THRESHOLDS[:, None]).sum(1) >= len(truth) / 2
    thresholds = INSTANT_THRESHOLDS[: max(1, reached.sum())]
    threshold, _ = best_threshold(chances, right, len(truth), thresholds)
    trial = with_decoder(trial, weights=weights.tolist())
    return replace(trial, threshold=threshold, held_out=held_out)


def _counted(
    events: list[Event], evidence: np.ndarray, held_out: HeldOut
) -> tuple[list[Event], np.ndarray]:
    counted = {id(event) for event in Comparison(held_out.truth, events).counted().found}
    kept = [number for number, event in enumerate(events) if id(event) in counted]
    return [events[number] for number in kept], evidence[kept]


def _is_right(matches: Sequence[int | None]) -> np.ndarray:
    return np.array([partner is not None for partner in matches], bool)


def _shifted(event: Event, start: int, end: int) -> Event:
    last = event.end_frame + end
    return Event(event.label, min(event.start_frame + start, last), last, event.confidence)


def _shifts(pairs: Sequence[tuple[Event, Event]], stride: int, spare_rows: int) -> tuple[int, int]:
    """Return the usual error of each bound, as far as it is sure and small.

    Cutting into a gesture is taken to be twice as bad as reaching as far beyond it.
    """
    errors = [(t.start_frame - f.start_frame, t.end_frame - f.end_frame) for t, f in pairs]
    usual = np.quantile(errors or [(0, 0)], [1 / 3, 2 / 3], 0).diagonal()
    sure = usual * len(pairs) / (len(pairs) + 10)
    least = -stride * np.array([MOST_SHIFT, min(MOST_SHIFT, spare_rows)])
    start, end = sure.clip(least, MOST_SHIFT * stride).round()
    return int(start), int(end)
