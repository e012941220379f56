"""What each true event was taken for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from torchspot.evaluation.matching import Comparison
from torchspot.evaluation.metrics import Rule, matching_rule
from torchspot.events import Event


class Pair(NamedTuple):
    """A true event and the one found in its place. None is the background."""

    true: Event | None
    found: Event | None
    right: bool = False


class Confusion(NamedTuple):
    """Counts `(true, found)`, with a row and a column for each label and then the background."""

    labels: list[str]
    counts: np.ndarray


def pairs(part: Comparison, rule: Rule) -> list[Pair]:
    """Pair the events that count as `score` does, then the rest of a kind whatever their labels."""
    part, instants = part.counted(), rule["instants"]
    truth, found, paired = list(part.truth), list(part.found), []

    def by_kind(event: Event) -> Event:
        return replace(event, label="instant" if event.label in (instants or ()) else "interval")

    for right in (True, False):
        a, b = ([e if right else by_kind(e) for e in side] for side in (truth, found))
        own = rule if right else rule | {"instants": instants and {"instant"}}
        matches = replace(part, truth=a, found=b).match(**own)
        partners = list(zip(matches, found, strict=True))
        paired += [Pair(truth[index], e, right) for index, e in partners if index is not None]
        truth = [truth[index] for index in sorted(set(range(len(truth))).difference(matches))]
        found = [event for index, event in partners if index is None]
    return paired + [Pair(event, None) for event in truth] + [Pair(None, event) for event in found]


def confusion(
    comparisons: Iterable[Comparison], *, iou: float = 0.5, tolerance_s: float | None = None
) -> Confusion:
    """Count what each true event was taken for. The diagonal holds the matches of `score`.

    >>> truth = [Event("a", 0, 9), Event("b", 20, 29)]
    >>> confusion([Comparison(truth, [Event("b", 0, 9), Event("a", 40, 49)])]).counts.tolist()
    [[0, 1, 0], [0, 0, 1], [1, 0, 0]]
    """
    parts = [comparison.counted() for comparison in comparisons]
    rule = matching_rule(parts, iou, tolerance_s)
    return confusion_of([pair for part in parts for pair in pairs(part, rule)])


def confusion_of(paired: Sequence[Pair]) -> Confusion:
    """Count `pairs` by their labels."""
    labels = sorted({event.label for pair in paired for event in (pair.true, pair.found) if event})
    counts = np.zeros((len(labels) + 1, len(labels) + 1), int)
    for pair in paired:
        true, found = (labels.index(e.label) if e else -1 for e in (pair.true, pair.found))
        counts[true, found] += 1
    return Confusion(labels, counts)
