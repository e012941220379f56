"""A tape of players, and the moments on it that Perš et al. classify."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool1d

from torchspot.evaluation.metrics import INSTANT_TOLERANCE_S
from torchspot.training.tape import NO_INSTANT, Tape

OTHERS_A_HIT = 4
"""For each hit, a saved model learns from so many moments from anywhere in the play."""

BESIDE_S = 0.04
"""No label is exact, so it also learns from the frames this far before and after each hit."""


class Samples(NamedTuple):
    """Places on a tape, hits first, with the label number of each or `NO_INSTANT`, and its fold."""

    places: Tensor
    labels: Tensor
    folds: Tensor

    @property
    def is_hit(self) -> Tensor:
        return self.labels != NO_INSTANT

    def where(self, chosen: Tensor) -> "Samples":
        """Return those that a mask or indices choose."""
        return Samples._make(column[chosen] for column in self)


class HitTape(Tape):
    """Its values are `paths`, and then any that describe the picture."""

    @property
    def paths(self) -> Tensor:
        """`(places, 4)`: the player's x and y, then the opponent's; NaN where unknown."""
        return self.values[:, :4]

    @cached_property
    def samples(self) -> Samples:
        """The paper's two classes: the hits, and the moments midway between one player's hits.

        One more in each counted stretch, midway through its longer end, evens the count.
        """
        is_hit = (self.instants != NO_INSTANT).cpu().numpy()
        stretches = torch.where(self.counted, self.lanes, -1).cpu().numpy()
        between: list[int] = []
        for start, stop in pairwise(np.flatnonzero(np.diff(stretches, prepend=-2, append=-2))):
            if hits := (start + np.flatnonzero(is_hit[start:stop])).tolist():
                ends = [start, *hits] if hits[0] - start > stop - hits[-1] else [*hits, stop]
                least = 2 * INSTANT_TOLERANCE_S * self.fps
                between += [(a + b) // 2 for a, b in pairwise(ends) if b - a > max(least, 1)]
        return self._at(self.instants.new_tensor([*np.flatnonzero(is_hit), *between]))

    @cached_property
    def continuous(self) -> Samples:
        """The `samples`, then more moments that are no hit, and the frames beside the hits."""
        is_hit, reach = self.instants != NO_INSTANT, round(INSTANT_TOLERANCE_S * self.fps) + 1
        near = max_pool1d(is_hit[None].float(), 2 * reach + 1, 1, reach)[0] > 0
        others = (self.counted & ~near & self.paths[:, 0].isfinite()).nonzero()[:, 0]
        others = others[:: max(1, len(others) // max(1, OTHERS_A_HIT * int(is_hit.sum())))]
        # The moments midway count twice: they are the hardest, since the opponent hits then.
        midway = self.samples.places[~self.samples.is_hit]
        parts = [self.samples, self._at(torch.cat([midway, others]))]
        hits, step = self.samples.where(self.samples.is_hit), max(1, round(BESIDE_S * self.fps))
        for shift in (-step, step):
            places = (hits.places + shift).clamp(0, len(self.lanes) - 1)
            is_near = self.lanes[places] == self.lanes[hits.places]
            parts.append(hits._replace(places=places).where(is_near))
        return Samples._make(map(torch.cat, zip(*parts, strict=True)))

    def _at(self, places: Tensor) -> Samples:
        return Samples(places, self.instants[places], self.folds[places])
