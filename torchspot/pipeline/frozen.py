"""Telling a stuck sensor or picture by measurements that do not change at all."""

import numpy as np
import torch
from torch import Tensor

from torchspot.pipeline.history import History


def frozen_runs(measurements: Tensor, before: Tensor | int = 0) -> Tensor:
    """Count, for each step after the first of `(streams, steps, values)`, the repeats up to it.

    `before`, `(streams, 1)`, is that count for the first step.

    >>> frozen_runs(torch.tensor([1.0, 1, 1, 2, 2])[None, :, None]).tolist()
    [[1, 2, 0, 1]]
    """
    changed = (measurements[:, 1:] != measurements[:, :-1]).any(2)
    steps = torch.arange(1, changed.shape[1] + 1, device=changed.device)
    return steps - torch.where(changed, steps, -before).cummax(1).values


class Thaw:
    """Marks the steps of streams that have repeated themselves no more than `limit` times.

    It remembers the marks of the latest chunk and of `memory` more steps, unless that is zero.
    """

    def __init__(self, limit: int, memory: int = 0) -> None:
        self._limit, self._stuck = limit, History(memory)
        self._last: Tensor | None = None
        self._run: Tensor | int = 0

    def push(self, measurements: Tensor) -> Tensor | None:
        """Take `(streams, steps, values)`. Return `(streams, steps)`, or None for all steps."""
        moving = self._moving(measurements)
        if self._stuck.keep:
            stuck = (
                np.zeros(measurements.shape[:2], bool) if moving is None else ~moving.cpu().numpy()
            )
            self._stuck.append(stuck.T)
        return moving

    def was_stuck(self, streams: np.ndarray, steps: np.ndarray, reach: int) -> np.ndarray:
        """Return whether each stream was stuck at its step, or up to `reach` before it."""
        marks = self._stuck.at(steps[:, None] - np.arange(reach + 1))
        return marks[np.arange(len(steps)), :, streams].sum(1) > 0

    def _moving(self, measurements: Tensor) -> Tensor | None:
        last = measurements[:, :1] + 1 if self._last is None else self._last
        self._last = measurements[:, -1:].clone()
        if measurements.is_cpu:  # Where asking costs nothing, one noisy value settles it.
            first = torch.cat([last[..., 0], measurements[..., 0]], 1)
            if first.diff().all():
                self._run = 0
                return None
        runs = frozen_runs(torch.cat([last, measurements], 1), self._run)
        self._run = runs[:, -1:].clone()
        return runs <= self._limit
