"""Dividing takes into folds for held-out validation."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from torchspot.detection.summary import LEAST_SUBJECTS
from torchspot.evaluation.splits import balanced_folds
from torchspot.gestures.takes import Take


class Folds(NamedTuple):
    """Takes in folds. A class whose examples are all in one fold is `rare`, and never held out."""

    takes: list[list[Take]]
    by_subject: bool
    rare: set[str]

    def material(self, fold: int) -> list[Take]:
        """Return a fold's takes, with the other folds' examples of rare classes."""
        return self.takes[fold] + self._rare_examples(self._others(fold))

    def without(self, fold: int) -> list[Take]:
        """Return what a model learns from when a fold is held out."""
        return self._others(fold) + self._rare_examples(self.takes[fold])

    def _rare_examples(self, takes: Sequence[Take]) -> list[Take]:
        return [
            take.part(event.start_frame, event.end_frame + 1)
            for take in takes
            for event in take.events
            if event.label in self.rare
        ]

    def _others(self, fold: int) -> list[Take]:
        return [take for other, takes in enumerate(self.takes) if other != fold for take in takes]


def make_folds(takes: Sequence[Take], labels: Sequence[str], count: int) -> Folds:
    """Keep people apart if there are enough of them, else recordings, else parts of recordings."""
    subjects = [take.subject for take in takes]
    if len(set(subjects) - {None}) >= LEAST_SUBJECTS and None not in subjects:
        folds = _grouped(takes, subjects, labels, count)
        if not _rare(folds, labels):
            return Folds(folds, True, set())
    total = sum(map(len, takes))
    examples = sum(len(take.events) for take in takes)
    parts, groups = [], []
    for take in takes:
        share = max(len(take) / total, len(take.events) / examples)
        pieces = _cut(take, round(2 * count * share))
        parts += pieces
        groups += [(take.recording, piece) for piece in range(len(pieces))]
    folds = _grouped(parts, groups, labels, count)
    return Folds(folds, False, _rare(folds, labels))


def _grouped(
    takes: Sequence[Take], groups: Sequence[object], labels: Sequence[str], count: int
) -> list[list[Take]]:
    holdings = np.zeros((len(takes), len(labels) + 1))
    for row, take in zip(holdings, takes, strict=True):
        np.add.at(row, [labels.index(event.label) for event in take.events], 1)
        row[-1] = len(take) - sum(event.length for event in take.events)
    assigned = balanced_folds(groups, holdings, count)
    return [
        [take for take, own in zip(takes, assigned, strict=True) if own == fold]
        for fold in np.unique(assigned)
    ]


def _rare(folds: list[list[Take]], labels: Sequence[str]) -> set[str]:
    held = [{event.label for take in fold for event in take.events} for fold in folds]
    return {label for label in labels if sum(label in names for names in held) < 2}


def _cut(take: Take, pieces: int) -> list[Take]:
    """Cut in the middle of pauses, into parts with about as many gestures each."""
    if pieces < 2:
        return [take]
    if not take.events:
        cuts = np.linspace(0, len(take), pieces + 1).astype(int).tolist()
    else:
        middles = [(start + stop) // 2 for start, stop in take.pauses()]
        chosen = np.linspace(0, len(take.events), pieces + 1).round().astype(int)
        cuts = [0, *(middles[pause] for pause in chosen if 0 < pause < len(take.events)), len(take)]
    return [take.part(start, stop) for start, stop in pairwise(cuts) if stop > start]
