"""Matching and counting for many settings at once, by the rules of `match`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from torchspot.evaluation.matching import intersecting, overlaps
from torchspot.events import Event
from torchspot.ops.jit import jit


class Intervals(NamedTuple):
    """Events as their label numbers `(events,)`, and their first and last frames `(events, 2)`."""

    labels: np.ndarray
    spans: np.ndarray

    @classmethod
    def of(cls, events: Sequence[Event], labels: Sequence[str]) -> "Intervals":
        rows = [(labels.index(e.label), *e.span) for e in events]
        table = np.array(rows, int).reshape(-1, 3)
        return cls(table[:, 0], table[:, 1:])


def tally(
    truth: Intervals,
    found: Intervals,
    confidences: np.ndarray,
    streams: np.ndarray,
    kept: np.ndarray,
    count: int,
    tolerance: float | None = None,
) -> np.ndarray:
    """Count the true, the found and the matched events, and sum the matched ends' delays.

    Each of `count` streams is one setting's view of the same truth, and each row of `kept`,
    `(variants, events)`, a further choice among the found. Events match at an IoU of 0.5, or with
    ends within `tolerance` frames. The result is `(variants, count, 4)`.
    """
    if tolerance is None:
        i, j = intersecting(truth.spans, found.spans)
        closeness = overlaps(truth.spans[i], found.spans[j])
    else:
        i, j = intersecting(truth.spans[:, 1:] + [-tolerance, tolerance], found.spans[:, [1, 1]])
        closeness = -abs(truth.spans[i, 1] - found.spans[j, 1])
    close = (truth.labels[i] == found.labels[j]) & ((closeness >= 0.5) | (tolerance is not None))
    i, j, closeness = i[close], j[close], closeness[close]
    order = np.lexsort((j, i, -closeness, -confidences[j], streams[j]))
    i, j = i[order], j[order]
    counts = np.zeros((len(kept), count, 4), int)
    counts[..., 0] = len(truth.labels)
    _count(i, j, found.spans[j, 1] - truth.spans[i, 1], streams, kept, len(truth.labels), counts)
    return counts


def figures(counts: np.ndarray, hours: float) -> dict[str, np.ndarray]:
    """Turn `tally`'s counts `(settings, 4)` into a table's columns. `delay` is in frames."""
    true, found, matched, delays = counts.T
    return {
        "f1": 2 * matched / np.maximum(true + found, 1),
        "recall": matched / np.maximum(true, 1),
        "precision": matched / np.maximum(found, 1),
        "false_events": found - matched,
        "false_per_hour": (found - matched) / hours,
        "delay": delays / np.where(matched, matched, np.nan),
    }


@jit
def _count(
    trues: np.ndarray,
    founds: np.ndarray,
    delays: np.ndarray,
    streams: np.ndarray,
    kept: np.ndarray,
    true_count: int,
    counts: np.ndarray,
) -> None:
    """Let ranked pairs choose in turn. A stream's pairs are adjacent, so one mark serves all."""
    for variant in range(len(kept)):
        free, taken_by = kept[variant].copy(), np.full(true_count, -1)
        for event in range(len(streams)):
            counts[variant, streams[event], 1] += free[event]
        for pair in range(len(trues)):
            true, event = trues[pair], founds[pair]
            stream = streams[event]
            if free[event] and taken_by[true] != stream:
                free[event], taken_by[true] = False, stream
                counts[variant, stream, 2] += 1
                counts[variant, stream, 3] += delays[pair]
