"""Choosing the joint pass's settings, confidence and threshold on held-out takes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from torchspot.detection.confidence import (
    USUAL_THRESHOLD,
    best_threshold,
    confidence,
    fit_confidence,
    standard_error,
)
from torchspot.detection.stream import Detections
from torchspot.detection.summary import TrainingSummary, Validation
from torchspot.evaluation.matching import Comparison, match
from torchspot.evaluation.metrics import score
from torchspot.evaluation.search import grid
from torchspot.events import IGNORE, Event
from torchspot.gestures.corpus import Corpus
from torchspot.gestures.joint import MOST_BONUS, JointDecoder, JointPass, Proposals
from torchspot.gestures.model import Model
from torchspot.gestures.settings import GestureSettings
from torchspot.gestures.takes import Take
from torchspot.hmm.bank import HMMBank
from torchspot.hmm.contextual import Scored

SETTINGS = grid(entry_weights=[0.0, -3.0, -8.0], bonuses=np.linspace(0, MOST_BONUS, 5))
USUAL = JointDecoder()

MISPLACED = 0.5
"""How right an event is that overlaps its gesture by a quarter, but not by half."""


class HeldOut(NamedTuple):
    """Takes scored by models that never saw them, end to end. No path crosses a join."""

    blocks: list[tuple[Scored, Tensor]]
    truth: list[Event]

    @classmethod
    def join(
        cls,
        scored_takes: Iterable[tuple[Take, tuple[Scored, Tensor]]],
        stride: int,
        unscored: Iterable[str] = (),
    ) -> "HeldOut":
        """Join takes. The gestures of the `unscored` classes count for nothing."""
        blocks, truth, offset = [], [], 0
        for take, ((emissions, cues), visible) in scored_takes:
            emissions = pad(emissions.mT, (0, 0, 0, 0, 0, 1), value=-math.inf).mT
            cues = None if cues is None else pad(cues, (0, 0, 0, 1))
            blocks.append((Scored(emissions, cues), pad(visible, (0, 1), value=True)))
            for event in take.events:
                label = IGNORE if event.label in unscored else event.label
                truth.append(Event(label, event.start_frame + offset, event.end_frame + offset))
            offset += emissions.shape[1] * stride
        return cls(blocks, truth)


def uncalibrated(corpus: Corpus, bank: HMMBank, temperature: float = 1.0) -> Model:
    """Return a model with the usual settings and the durations of the corpus's examples."""
    logs = (np.log(x / corpus.stride) for x in corpus.lengths.values())
    log_lengths = [
        (x.mean(), math.sqrt(x.var() + 0.03 + 0.1 / len(x))) if len(x) else (0, 1e3) for x in logs
    ]
    decoder = JointDecoder(temperature=temperature, log_lengths=log_lengths, memory=corpus.memory)
    waiting = max(corpus.fps, corpus.usual_length) + (bank.look_ahead + 1) * corpus.stride
    max_delay = corpus.settings.max_delay or round(waiting / corpus.fps, 2)
    summary = TrainingSummary(examples={label: len(x) for label, x in corpus.lengths.items()})
    parts = corpus.frontend, corpus.steps, bank, decoder
    return Model(*parts, corpus.fps, USUAL_THRESHOLD, max_delay, summary)


@torch.no_grad()
def calibrated(model: Model, held_out: HeldOut, validation: Validation) -> Model:
    """Search the settings as one batch, then correct the bounds, and measure the result."""
    assert isinstance(model.decoder, JointDecoder)
    labels, prior = model.bank.labels, np.array(model.decoder.weights)
    truth = [event for event in held_out.truth if not event.is_marker]
    proposals = propose(model, held_out, SETTINGS)
    if proposals is None or not truth:
        return _measured(model, held_out, validation)

    trials = []
    for setting, (entry_weight, bonus) in enumerate(zip(*SETTINGS.values(), strict=True)):
        own = np.flatnonzero(proposals.detections.streams == setting)
        events = as_events(proposals.detections.where(own), labels)
        counted = {id(event) for event in Comparison(held_out.truth, events).counted().found}
        kept = [number for number, event in enumerate(events) if id(event) in counted]
        events, evidence = [events[number] for number in kept], proposals.evidence[own[kept]]
        loose = match(truth, events, iou=0.25)
        pairs = [(truth[m], event) for m, event in zip(loose, events, strict=True) if m is not None]
        start, end = _shifts(pairs, model)
        shifted = [
            replace(
                e,
                start_frame=min(e.start_frame + start, e.end_frame + end),
                end_frame=e.end_frame + end,
            )
            for e in events
        ]
        close = match(truth, shifted)
        right, near = (np.array([m is not None for m in ms], bool) for ms in (close, loose))
        worth = np.where(right, 1, MISPLACED * near)
        weights = fit_confidence(evidence, worth, prior)
        threshold, f1 = best_threshold(confidence(evidence, weights), worth, len(truth))
        # Settings differ by chance too, so an unusual one must gain about a standard error.
        unusual = abs(entry_weight - USUAL.entry_weight) / 8 + abs(bonus - USUAL.bonus) / 1.5
        merit = f1 - unusual * standard_error(f1, len(truth))
        chosen = {"entry_weight": entry_weight, "bonus": bonus, "weights": weights.tolist()}
        trials.append((merit, chosen | {"start_shift": start, "end_shift": end}, threshold))

    _, chosen, threshold = max(trials, key=lambda trial: trial[0])
    decoder = JointDecoder(**model.decoder.model_dump() | chosen)
    return _measured(replace(model, decoder=decoder, threshold=threshold), held_out, validation)


@torch.no_grad()
def overruled(model: Model, settings: GestureSettings) -> Model:
    """Put the user's entry weight, bonus and threshold in place of the calibrated ones."""
    given = settings.model_dump(include={"entry_weight", "bonus", "threshold"}, exclude_none=True)
    if not given:
        return model
    threshold = given.pop("threshold", model.threshold)
    model = replace(model, decoder=model.decoder.model_copy(update=given), threshold=threshold)
    return _measured(model, model.held_out, model.summary.validation) if model.held_out else model


def as_events(found: Detections, labels: Sequence[str]) -> list[Event]:
    """Return detections as events that count in ticks."""
    columns = (found.models, found.starts, found.ends, found.confidences)
    return [
        Event(labels[model], start, end, chance)
        for model, start, end, chance in zip(*(column.tolist() for column in columns), strict=True)
    ]


def decode(model: Model, held_out: HeldOut) -> list[Event]:
    """Return the events that a model finds."""
    wait = max(1, model.max_wait(model.max_delay))
    decoding = model.decoder.start(model.bank, model.steps.stride, 1, model.threshold, wait)
    return [
        event
        for number, block in enumerate(held_out.blocks, 1)
        for found in decoding.push(*block, last=number == len(held_out.blocks))
        for event in as_events(found, model.bank.labels)
    ]


def propose(model: Model, held_out: HeldOut, settings: dict[str, np.ndarray]) -> Proposals | None:
    """Run the joint pass with a stream for each of the `entry_weights` and `bonuses`."""
    assert isinstance(model.decoder, JointDecoder)
    count, wait = len(settings["bonuses"]), max(1, model.max_wait(model.max_delay))
    search = JointPass(model.decoder, model.bank, model.steps.stride, count, wait, **settings)
    pushed = (
        search.push(*block, last=number == len(held_out.blocks))
        for number, block in enumerate(held_out.blocks, 1)
    )
    parts = [part for part in pushed if part is not None]
    if not parts:
        return None
    detections, evidence, entered = zip(*parts, strict=True)
    columns = map(np.concatenate, zip(*detections, strict=True))
    return Proposals(Detections._make(columns), np.concatenate(evidence), np.concatenate(entered))


def _shifts(pairs: Sequence[tuple[Event, Event]], model: Model) -> tuple[int, int]:
    """Return the usual error of each bound, as far as it is sure and small.

    Cutting into a gesture is taken to be twice as bad as reaching as far beyond it.
    """
    errors = [(t.start_frame - f.start_frame, t.end_frame - f.end_frame) for t, f in pairs]
    usual = np.quantile(errors or [(0, 0)], [1 / 3, 2 / 3], 0).diagonal()
    sure = usual * len(pairs) / (len(pairs) + 10)
    stride = model.steps.stride
    spare = max(0, model.max_wait(model.max_delay) - 1)
    start, end = sure.clip([-4 * stride, -min(4, spare) * stride], 4 * stride).round()
    return int(start), int(end)


def _measured(model: Model, held_out: HeldOut, validation: Validation) -> Model:
    comparison = [Comparison(held_out.truth, decode(model, held_out))]
    close, loose = (score(comparison, iou=iou) for iou in (0.5, 0.25))
    figures = {
        "validation": validation,
        "expected_f1": close.total.f1,
        "expected_loose_f1": loose.total.f1,
        "class_f1": {label: counts.f1 for label, counts in close.classes.items() if counts.true},
    }
    return replace(model, summary=model.summary.model_copy(update=figures), held_out=held_out)
