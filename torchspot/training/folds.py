"""Dividing segments into folds for held-out validation."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from torchspot.evaluation.splits import balanced_folds, cuts_between
from torchspot.pipeline.summary import NO_SUBJECTS
from torchspot.training.segments import Segment

LEAST_SUBJECTS = 3


class Folds(NamedTuple):
    """Segments in folds. A label whose examples are all in one is `rare`, and never held out."""

    segments: list[list[Segment]]
    rare: set[str]
    hindrance: str | None
    """Why people are not kept apart, unless they are."""

    def own(self, fold: int) -> list[Segment]:
        """Return a fold's segments, with the other folds' examples of rare labels."""
        return self.segments[fold] + self._rare_examples(self._others(fold))

    def without(self, fold: int) -> list[Segment]:
        """Return what a model learns from when a fold is held out."""
        return self._others(fold) + self._rare_examples(self.segments[fold])

    def _rare_examples(self, segments: Sequence[Segment]) -> list[Segment]:
        return [
            segment.part(span.start, span.stop)
            for segment in segments
            for span in segment.spans
            if span.label in self.rare
        ]

    def _others(self, fold: int) -> list[Segment]:
        return [one for other, own in enumerate(self.segments) if other != fold for one in own]


def make_folds(segments: Sequence[Segment], labels: Sequence[str], count: int) -> Folds:
    """Keep people apart if there are enough of them, else recordings, else parts of recordings."""
    subjects = [segment.source.subject for segment in segments]
    people = {segment.source.subject for segment in segments if segment.spans} - {None}
    if not people:
        hindrance = NO_SUBJECTS
    elif None in subjects:
        hindrance = f"It would if {segments[subjects.index(None)].source.name} had a subject."
    elif len(people) < LEAST_SUBJECTS:
        hindrance = f"That takes three or more subjects, and the labels have {len(people)}."
    elif rare := _rare(folds := _grouped(segments, subjects, labels, count), labels):
        hindrance = (
            f"Too few of the {len(people)} subjects have examples of {', '.join(sorted(rare))}."
        )
    else:
        return Folds(folds, set(), None)

    # All actors and all copies of a recording are cut alike, so that no moment is in two folds.
    recordings = defaultdict(list)
    for segment in segments:
        recordings[segment.source.original].append(segment)
    steps, examples = sum(map(len, segments)), sum(len(segment.spans) for segment in segments)
    parts, groups = [], []
    for number, own in recordings.items():
        spans = [(one.start + a, one.start + b) for one in own for _, a, b in one.spans]
        pieces = round(2 * count * max(sum(map(len, own)) / steps, len(spans) / examples))
        evenly = np.linspace(own[0].start, own[-1].stop, pieces + 1)[1:-1].astype(int)
        cuts = cuts_between(spans, pieces) if spans else evenly
        for part in (part for segment in own for part in segment.cut(cuts)):
            parts.append(part)
            groups.append((number, cuts.searchsorted((part.start + part.stop - 1) / 2, "right")))
    folds = _grouped(parts, groups, labels, count)
    return Folds(folds, _rare(folds, labels), hindrance)


def _grouped(
    segments: Sequence[Segment], groups: Sequence[object], labels: Sequence[str], count: int
) -> list[list[Segment]]:
    numbers = {label: number for number, label in enumerate(labels)}
    holdings = np.zeros((len(segments), len(labels) + 1))
    for row, segment in zip(holdings, segments, strict=True):
        np.add.at(row, [numbers[span.label] for span in segment.spans], 1)
        row[-1] = len(segment) - sum(span.length for span in segment.spans)
    assigned = balanced_folds(groups, holdings, count)
    return [
        [segment for segment, own in zip(segments, assigned, strict=True) if own == fold]
        for fold in np.unique(assigned)
    ]


def _rare(folds: list[list[Segment]], labels: Sequence[str]) -> set[str]:
    held = [{span.label for segment in fold for span in segment.spans} for fold in folds]
    return {label for label in labels if sum(label in names for names in held) < 2}
