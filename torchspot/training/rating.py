"""Held-out figures for many settings of the decisions, from one training."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from torchspot.errors import InputError
from torchspot.evaluation.metrics import INSTANT_TOLERANCE_S
from torchspot.evaluation.search import batch_size, distinct
from torchspot.evaluation.tally import Intervals, figures, tally
from torchspot.events import counted_frames
from torchspot.lazy import pd
from torchspot.training.held_out import Trial

DECISIONS = ("entry_weight", "bonus", "threshold")
TOO_FEW = "Too few examples to hold some out. Label at least two of each gesture."


def rate_decisions(trials: Sequence[Trial], settings: pd.DataFrame) -> pd.DataFrame:
    """Rate rows of any of `DECISIONS` on what calibrated the layers, as their training does."""
    tested = [_counts(trial, settings) for trial in trials if trial.held_out]
    if not tested:
        raise InputError(TOO_FEW)
    counts, steps = zip(*tested, strict=True)
    return settings.assign(**figures(np.sum(counts, 0), steps[0] / trials[0].examples.fps / 3600))


def _counts(trial: Trial, settings: pd.DataFrame) -> tuple[np.ndarray, int]:
    """Return `tally`'s counts for each row, and the steps that count."""
    held_out, scorer, decoder = trial.held_out, trial.layer.scorer, trial.layer.decoder
    assert held_out is not None
    usual = {"threshold": trial.threshold} | {n: getattr(decoder, n) for n in decoder.batched}
    thresholds, *columns = (
        np.full(len(settings), settings.get(n, x), float) for n, x in usual.items()
    )
    before = np.append(0, counted_frames(held_out.truth, held_out.steps).cumsum())
    truth = Intervals.of([event for event in held_out.truth if not event.is_marker], scorer.labels)
    tolerance = INSTANT_TOLERANCE_S * trial.examples.fps if trial.examples.are_instants else None
    rows_at_once = max(held_out.steps // scorer.stride, decoder.longest_event)
    size = batch_size(rows_at_once * len(scorer.labels), trial.examples.device)
    counts = np.zeros((len(settings), 4), int)
    batches = distinct(np.arange(len(settings)), columns or [0 * thresholds], size)
    for values, rows, places in batches:
        batch = dict(zip(decoder.batched, values.T, strict=False))
        levels = np.unique(thresholds[rows])
        detections = trial.detections([*levels], len(values), **batch)
        for level, found in zip(levels, detections, strict=True):
            bounds = np.stack([found.starts, found.ends + 1])
            kept = 2 * np.diff(before.take(bounds, mode="clip"), axis=0) >= np.diff(bounds, axis=0)
            spans = Intervals(found.labels, np.stack([found.starts, found.ends], 1))
            own, events = thresholds[rows] == level, (spans, found.confidences, found.streams)
            counts[rows[own]] = tally(truth, *events, kept, len(values), tolerance)[0, places[own]]
    return counts, before[-1]
