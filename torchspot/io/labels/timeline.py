"""The way between a recording's frames and seconds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from torchspot.events import Event
from torchspot.io.options import ReadOptions
from torchspot.io.recordings import open_recording

ROUNDING_S = 1e-3
"""How far the seconds in a file may be rounded."""


@dataclass(frozen=True)
class Timeline:
    """A recording's number of frames and their times, or else only its rate. None is unknown.

    Times count from the first frame, at which the recording's own clock reads `origin_s`.

    >>> timeline = Timeline(3, np.array([0, 0.1, 0.2]))
    >>> timeline.nearest(np.array([0.14])).tolist(), timeline.last_before(np.array([0.3])).tolist()
    ([1.0], [2.0])
    """

    frames: int | None = None
    times: np.ndarray | None = None
    fps: float | None = None
    origin_s: float = 0.0
    is_video: bool = False
    actors: tuple[str, ...] = ()

    @classmethod
    def of(cls, path: Path, options: ReadOptions) -> "Timeline":
        """Open a recording for its timeline, without decoding images."""
        recording = open_recording(path, options=options)
        frames, times = recording.frame_count() or 0, recording.times
        fps = recording.fps or options.fps
        if times is None and fps:
            times = np.arange(frames) / fps
        if times is not None and frames > 1:
            fps = (frames - 1) / times[-1]
        is_video, actors = recording.kind == "video", recording.actors or ()
        return cls(frames, times, fps, recording.origin_s, is_video, actors)

    def with_rate(self, events: Iterable[Event], options: ReadOptions) -> "Timeline":
        """Give one that has no time the rate of the options, or else the one that events show."""
        if self.timed:
            return self
        # The latest moment has the least share of rounding.
        moments = ((e.end_frame, e.end_s) for e in events if e.end_frame and e.end_s)
        frame, seconds = max(moments, default=(0, 1))
        return replace(self, fps=options.fps or frame / seconds or None)

    @property
    def timed(self) -> bool:
        """Whether frames can be turned into seconds."""
        return self.times is not None or self.fps is not None

    @cached_property
    def step(self) -> float:
        """The usual time from one frame to the next."""
        if self.times is not None and len(self.times) > 1:
            return float(np.median(np.diff(self.times)))
        return 1 / (self.fps or 25)

    @cached_property
    def edges(self) -> np.ndarray:
        """The time at which each frame begins, and then that at which the last one ends."""
        assert self.times is not None
        return np.append(self.times, self.times[-1] + self.step if len(self.times) else 0)

    @property
    def duration(self) -> float:
        """The longest that a player may take the recording to last."""
        if self.times is None:
            return 1e15 * self.step  # Floats hold frame numbers exactly up to here.
        return max(self.edges[-1], self.times[-1:].sum() + np.diff(self.times[-10:]).max(initial=0))

    def zero_s(self, clock: str | None) -> float:
        """Return what a clock reads at the first frame: "start", "file", or else a player's."""
        if clock is None and self.is_video:
            # In whole frames, so that times which were written from frames find them again.
            return round(self.origin_s / self.step) * self.step
        return self.origin_s if clock == "file" else 0.0

    def disagree(self, frames: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Return where frames and seconds are both given, and mean different frames."""
        apart = abs(self.seconds(np.nan_to_num(frames)) - seconds) > ROUNDING_S
        return apart & (abs(frames - self.nearest(seconds)) > 0)

    def seconds(self, frames: ArrayLike) -> np.ndarray:
        """Return the time at which each of these frames begins."""
        if self.times is None:
            return np.asarray(frames) * self.step
        return self.edges.take(np.asarray(frames, int), mode="clip")

    def nearest(self, seconds: np.ndarray) -> np.ndarray:
        """Return the frame nearest to each time, or NaN for NaN."""
        if self.times is None:
            return np.floor(seconds / self.step + 0.5)
        middles = (self.times[:-1] + self.times[1:]) / 2
        return np.where(np.isnan(seconds), np.nan, middles.searchsorted(seconds, "right"))

    def last_before(self, stops: np.ndarray) -> np.ndarray:
        """Return the last frame of which at least half lies before each time, or NaN for NaN."""
        if self.times is None:
            return self.nearest(stops) - 1
        # The frame before a long gap does not last through it.
        middles = self.times + np.minimum(np.diff(self.edges), self.step) / 2
        return np.where(np.isnan(stops), np.nan, middles.searchsorted(stops, "right") - 1)
