"""From a source's frames and times to a model's even rate, and back."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.frontends.reader import Measured
from torchspot.recording import Times

SNAP = 0.05
"""A frame within this share of a period from a step is taken as it is, since clocks round."""

LONGEST_GAP_S = 1.0
"""Frames farther apart than this (and than five steps) are not interpolated, but break a stream."""

PAUSE_S = 0.1
"""Frames farther apart than this (and than five steps) have a pause between them."""

FRAME, SECONDS, READY_FRAME, READY_SECONDS, ACROSS_FRAME, ACROSS_SECONDS = range(6)
"""The columns of a clock: a step's nearest source frame, the one that it had to wait for, and
the one at the other end of the pause that it lies in, or else the nearest again."""


class Steps(NamedTuple):
    """Values at the model's rate."""

    values: Tensor  # (streams, steps, channels)
    clock: np.ndarray  # (steps, 6)
    in_gap: np.ndarray  # (steps,): where the source had no frames


class Resampler:
    """Interpolates successive chunks of a stream to `fps` steps a second, from its first frame.

    With `blank`, the values in a gap are NaN.
    """

    def __init__(self, fps: float, blank: bool = False) -> None:
        self.fps, self._blank = fps, blank
        self._longest_gap = max(5.0, LONGEST_GAP_S * fps)
        self._next_step = 0
        self._origin_s = 0.0
        self._last: tuple[Tensor, np.ndarray] | None = None

    def push(self, measured: Measured) -> Steps:
        """Take at least one frame, and return the steps that are now known."""
        values, times, first_frame, ready, _ = measured
        own = np.arange(first_frame, first_frame + len(times)), times
        clock = np.array([*own, *(own if ready is None else ready.T), *own]).T
        earlier, self._last = self._last, (values[:, -1:].clone(), clock[-1:].copy())
        if earlier is None:
            self._origin_s = times[0]
        steps = np.arange(self._next_step, self._next_step + len(times))
        if np.abs((times - self._origin_s) * self.fps - steps).max() < SNAP:  # A frame a step.
            self._next_step += len(times)
            return Steps(values, clock, np.zeros(len(times), bool))
        if earlier is not None:
            values, clock = torch.cat([earlier[0], values], 1), np.vstack([earlier[1], clock])
            times = clock[:, SECONDS]

        # A gap is shortened, so that an hour without frames costs no more than a second.
        excess = np.append(
            0, np.maximum((times[1:] - times[:-1]) * self.fps - self._longest_gap, 0)
        )
        places = (times - self._origin_s) * self.fps - excess.cumsum()
        self._origin_s += excess.sum() / self.fps
        steps = np.arange(self._next_step, int(places[-1] + SNAP) + 1)
        self._next_step += len(steps)

        after = places.searchsorted(steps - SNAP).clip(max=len(places) - 1)
        early = places[after] - steps
        before = np.where(early > SNAP, after - 1, after)
        back = np.where(early > SNAP, early / (places[after] - places[before] + 1e-12), 0)
        nearest = np.where(back > 0.5, before, after)
        in_pause = places[after] - places[before] > max(5.0, PAUSE_S * self.fps)
        across = np.where(in_pause, before + after - nearest, nearest)
        frames, readies = clock[:, :READY_FRAME], clock[:, READY_FRAME:ACROSS_FRAME]
        clock = np.hstack([frames[nearest], readies[after], frames[across]])
        in_gap = (excess[after] > 0) & (early > SNAP)
        values = _interpolated(values, before, after, back)
        if self._blank and in_gap.any():
            values[:, torch.from_numpy(in_gap)] = torch.nan
        return Steps(values, clock, in_gap)


def bounds(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return events' first and last `(frame, seconds)`, given the clock at those two steps.

    An event takes in no pause that it only reaches into, unless it lies wholly in that pause.
    """
    nearest, across = [FRAME, SECONDS], [ACROSS_FRAME, ACROSS_SECONDS]
    starts = np.maximum(first[:, nearest], first[:, across])
    ends = np.minimum(last[:, nearest], last[:, across])
    is_within = starts[:, :1] > ends[:, :1]
    starts = np.where(is_within, first[:, nearest], starts)
    return starts, np.where(is_within, last[:, nearest], ends)


def _interpolated(values: Tensor, before: np.ndarray, after: np.ndarray, back: Times) -> Tensor:
    earlier, later = (values[:, torch.from_numpy(frames)] for frames in (before, after))
    return later.lerp(earlier, torch.from_numpy(back).to(values)[:, None])
