"""From a source's frames and times to a model's even rate, and back."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchspot.recording import Times

SNAP = 0.05
"""A frame within this share of a period from a tick is taken as it is, since clocks round."""

LONGEST_GAP_S = 1.0
"""Frames farther apart than this (and than five ticks) are not interpolated, but break a stream."""

FRAME, SECONDS, READY_FRAME, READY_SECONDS = range(4)
"""The columns of a clock: a tick's nearest source frame, and the one that it had to wait for."""


class Ticks(NamedTuple):
    """Values at the model's rate."""

    values: Tensor  # (streams, ticks, channels)
    clock: np.ndarray  # (ticks, 4)
    in_gap: np.ndarray  # (ticks,)


class Resampler:
    """Interpolates successive chunks of a stream to `fps` ticks a second, from its first frame."""

    def __init__(self, fps: float) -> None:
        self.fps = fps
        self._longest_step = max(5.0, LONGEST_GAP_S * fps)
        self._next_tick = 0
        self._origin_s = 0.0
        self._last: tuple[Tensor, float, float] | None = None

    def push(self, values: Tensor, times: Times, first_frame: int) -> Ticks:
        """Take `(streams, time, channels)`, with at least one frame; return the ticks now known."""
        frames = np.arange(first_frame, first_frame + len(times), dtype=np.float64)
        earlier, self._last = self._last, (values[:, -1:].clone(), frames[-1], times[-1])
        if earlier is None:
            self._origin_s = times[0]
        ticks = np.arange(self._next_tick, self._next_tick + len(times))
        if np.abs((times - self._origin_s) * self.fps - ticks).max() < SNAP:  # A frame a tick.
            self._next_tick += len(times)
            clock = np.stack([frames, times, frames, times], 1)
            return Ticks(values, clock, np.zeros(len(times), bool))
        if earlier is not None:
            values = torch.cat([earlier[0], values], 1)
            frames, times = np.append(earlier[1], frames), np.append(earlier[2], times)

        # A gap is shortened, so that an hour without frames costs no more than a second.
        excess = np.append(
            0, np.maximum((times[1:] - times[:-1]) * self.fps - self._longest_step, 0)
        )
        places = (times - self._origin_s) * self.fps - excess.cumsum()
        self._origin_s += excess.sum() / self.fps
        ticks = np.arange(self._next_tick, int(places[-1] + SNAP) + 1)
        self._next_tick += len(ticks)

        after = places.searchsorted(ticks - SNAP).clip(max=len(places) - 1)
        early = places[after] - ticks
        before = np.where(early > SNAP, after - 1, after)
        back = np.where(early > SNAP, early / (places[after] - places[before] + 1e-12), 0)
        nearest = np.where(back > 0.5, before, after)
        clock = np.stack([frames[nearest], times[nearest], frames[after], times[after]], 1)
        in_gap = (excess[after] > 0) & (early > SNAP)
        return Ticks(_interpolated(values, before, after, back), clock, in_gap)


def _interpolated(values: Tensor, before: np.ndarray, after: np.ndarray, back: Times) -> Tensor:
    earlier, later = (values[:, torch.from_numpy(frames)] for frames in (before, after))
    return later.lerp(earlier, torch.from_numpy(back).to(values)[:, None])


def usual_rate(recordings: list[Times]) -> float | None:
    """Return the median recording's frames a second, or None if none has two frames."""
    rates = []
    for times in recordings:
        if len(times) > 1:
            steps = np.diff(times)
            # The mean undoes the rounding of times, and the median keeps dropped frames out of it.
            middle = np.quantile(steps, 0.5, method="lower")
            rates.append(1 / steps[steps < 1.5 * middle].mean())
    return float(f"{np.quantile(rates, 0.5, method='lower'):.6g}") if rates else None
