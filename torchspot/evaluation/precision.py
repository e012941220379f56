"""Mean average precision, which judges the confidences without fixing a threshold."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torchspot.evaluation.matching import Comparison, confidences
from torchspot.evaluation.metrics import matching_rule

IOUS = (0.3, 0.4, 0.5, 0.6, 0.7)
TOLERANCES_S = (0.1, 0.2, 0.5, 1.0)


def average_precision(confidence: ArrayLike, correct: ArrayLike, true: int) -> float:
    """Return the mean, over `true` events, of the precision at which each is first found.

    There is no interpolation, events of equal confidence enter together, and a miss adds zero.

    >>> average_precision([0.9, 0.8], [False, True], true=2)
    0.25
    """
    _, level, found = np.unique(np.negative(confidence), return_inverse=True, return_counts=True)
    hits = np.bincount(level, np.asarray(correct, float))
    return float(hits @ (hits.cumsum() / found.cumsum()) / true)


def map_over_ious(
    comparisons: Iterable[Comparison], ious: Sequence[float] = IOUS
) -> dict[float, float]:
    """Return the truth's classes' mean average precision at each IoU. Instants match by time."""
    parts = [comparison.counted() for comparison in comparisons]
    return {iou: _mean_ap(parts, **matching_rule(parts, iou)) for iou in ious}


def map_over_tolerances(
    comparisons: Iterable[Comparison], tolerances_s: Sequence[float] = TOLERANCES_S
) -> dict[float, float]:
    """Return the mean average precision at each greatest distance of midpoints, in seconds."""
    parts = [comparison.counted() for comparison in comparisons]
    return {seconds: _mean_ap(parts, tolerance_s=seconds) for seconds in tolerances_s}


def _mean_ap(parts: Sequence[Comparison], **rule: Any) -> float:
    true = Counter(event.label for part in parts for event in part.truth)
    found = [event for part in parts for event in part.found]
    correct = np.array([index is not None for part in parts for index in part.match(**rule)])
    confidence, labels = confidences(found), np.array([event.label for event in found], str)
    precisions = [
        average_precision(confidence[labels == label], correct[labels == label], count)
        for label, count in true.items()
    ]
    return fmean(precisions or [0.0])
