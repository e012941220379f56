"""The stillness before and after a gesture's movement, which another take may well lack."""

from typing import NamedTuple

import numpy as np
import torch

from torchspot.training.segments import Segment, Span

STILL = 0.2
"""A step is still if it changes by less than this share of the most that the gesture does."""

GLANCE = 1 / 12
"""Change is measured over about this share of the gesture, so that noise counts for less."""

REACH = 2
"""The lengths of the gesture for which a hold is followed into the pause on either side."""


class Holds(NamedTuple):
    """The still steps of a segment before and after an example's `movement`."""

    opening: np.ndarray
    movement: range
    closing: np.ndarray


def holds(segment: Segment) -> dict[Span, Holds]:
    """Return those of each example. Stillness amid its movement is no hold, but a part of it."""
    found, pauses = {}, segment.pauses()
    for span, (low, _), (_, high) in zip(segment.spans, pauses, pauses[1:], strict=False):
        reach, lag = REACH * span.length, 1 + int(GLANCE * span.length / 2)
        low, high = max(low, span.start - reach), min(high, span.stop + reach)
        values = segment.part(low, high).measurements
        values = torch.cat([values[:1].expand(lag, -1), values, values[-1:].expand(lag, -1)])
        changes = (values[2 * lag :] - values[: -2 * lag]).abs().nansum(1).cpu().numpy()
        own = slice(span.start - low, span.stop - low)
        is_still = changes < STILL * changes[own].max()
        first, last = span.start + np.flatnonzero(~is_still[own])[[0, -1]]
        still = low + np.flatnonzero(is_still)
        found[span] = Holds(still[still < first], range(first, last + 1), still[still > last])
    return found
