"""Training data in memory: every actor of every recording, end to end at the model's rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.detection.summary import LEAST_SUBJECTS, Validation
from torchspot.evaluation.metrics import INSTANT_TOLERANCE_S
from torchspot.evaluation.splits import balanced_folds

FOLDS = 4
"""Holding one out is the paper's 75/25 split."""

NO_HIT = -1


class Samples(NamedTuple):
    """Ticks of a tape, hits first, with the label number of each or `NO_HIT`, and its fold."""

    places: Tensor
    labels: Tensor
    folds: Tensor

    @property
    def is_hit(self) -> Tensor:
        return self.labels != NO_HIT

    def where(self, chosen: Tensor) -> "Samples":
        """Return those that a mask or indices choose."""
        return Samples._make(column[chosen] for column in self)


@dataclass(frozen=True)
class Tape:
    """A row is one tick of one actor. A lane is one actor's ticks in one recording."""

    paths: Tensor  # (ticks, 4): the actor's x and y, then the opponent's; NaN where unknown
    images: Tensor  # (ticks, side, side) bytes, with a side of 0 where there is no video
    hits: Tensor  # (ticks,): a label's number, or NO_HIT
    counted: Tensor  # (ticks,)
    lanes: Tensor  # (ticks,)
    folds: Tensor  # (ticks,)
    fps: float
    labels: tuple[str, ...]
    validation: Validation

    @cached_property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    def around(self, values: Tensor, places: Tensor, offsets: Tensor) -> Tensor:
        """Gather `(places, offsets, ...)` from `(ticks, ...)`: NaN or 0 beyond a place's lane."""
        wanted = places[:, None] + offsets
        ticks = wanted.clamp(0, len(values) - 1)
        outside = (ticks != wanted) | (self.lanes[ticks] != self.lanes[places, None])
        blank = torch.nan if values.is_floating_point() else 0
        return values[ticks].masked_fill_(outside[..., *[None] * (values.ndim - 1)], blank)

    @cached_property
    def samples(self) -> Samples:
        """The paper's two classes: the hits, and the moments midway between one player's hits.

        One more in each counted stretch, midway through its longer end, evens the count.
        """
        is_hit = ((self.hits != NO_HIT) & self.counted).cpu().numpy()
        stretches = torch.where(self.counted, self.lanes, -1).cpu().numpy()
        between: list[int] = []
        for start, stop in pairwise(np.flatnonzero(np.diff(stretches, prepend=-2, append=-2))):
            if hits := (start + np.flatnonzero(is_hit[start:stop])).tolist():
                ends = [start, *hits] if hits[0] - start > stop - hits[-1] else [*hits, stop]
                least = 2 * INSTANT_TOLERANCE_S * self.fps
                between += [(a + b) // 2 for a, b in pairwise(ends) if b - a > max(least, 1)]
        places = self.hits.new_tensor([*np.flatnonzero(is_hit), *between])
        return Samples(places, self.hits[places], self.folds[places])


def assign_folds(
    hits: Sequence[np.ndarray], subjects: Sequence[str | None], labels: int
) -> tuple[list[np.ndarray], Validation]:
    """Give each tick of each recording a fold, from its label numbers `(actors, ticks)`.

    People stay apart if there are enough of them, else recordings, else parts of recordings.
    """
    counts = [np.count_nonzero(own != NO_HIT) for own in hits]
    people = {subject for subject, count in zip(subjects, counts, strict=True) if count}
    by_subject = None not in subjects and len(people) >= LEAST_SUBJECTS
    groups: list[object] = []
    holdings, lengths = [], []
    for number, own in enumerate(hits):
        moments = np.flatnonzero((own != NO_HIT).any(0))
        pieces = min(len(moments), round(2 * FOLDS * counts[number] / sum(counts)))
        parts = np.array_split(moments, max(1, pieces))
        cuts = [0, *((a[-1] + b[0] + 1) // 2 for a, b in pairwise(parts)), own.shape[1]]
        for start, stop in pairwise(cuts):
            groups.append(subjects[number] if by_subject else (number, start))
            holdings.append(np.bincount(own[:, start:stop].ravel() + 1, minlength=labels + 1))
            lengths.append(stop - start)
    folds = balanced_folds(groups, np.array(holdings), FOLDS)
    ticks = np.unique(folds, return_inverse=True)[1].repeat(lengths)
    ends = np.cumsum([own.shape[1] for own in hits])
    return np.split(ticks, ends[:-1]), "subjects" if by_subject else "recordings"
