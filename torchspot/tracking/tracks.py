"""What a tracker gives, and what its operator gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchspot.recording import ArrayRecording, Times

JOINED_S = 1.0
"""Doubts nearer to each other than this are one moment to check."""


class Correction(NamedTuple):
    """From `frame` on, the person whose body is at pixel `x, y` is `actor`."""

    frame: int
    actor: str
    x: float
    y: float


class Reason(StrEnum):
    """Why a position is in doubt."""

    LOST = "not seen"
    UNFOUND = "not yet found"
    MIXED = "close to someone who looks alike"
    JUMPED = "found again elsewhere"


class Doubt(NamedTuple):
    """Frames in which the operator should check who is where. The end is included."""

    start_frame: int
    end_frame: int
    start_s: float
    actors: tuple[str, ...]
    reasons: tuple[Reason, ...]


@dataclass(frozen=True)
class Tracks:
    """Positions in the frames numbered `frames`, seen at `times`.

    A row is one actor in one frame: `row_frames`, `row_actors` and `points` `(rows, channels)`.
    `flags` has the frame, actor and reason of each position that is in doubt. `breadths`,
    `(frames, 3)`, says how large a body was known to be at the working size, as `BodySize` does.
    """

    frames: NDArray[np.int64]
    times: Times
    row_frames: NDArray[np.int64]
    row_actors: list[str]
    points: NDArray[np.float32]
    flags: list[tuple[int, str, Reason]]
    breadths: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: Sequence["Tracks"]) -> "Tracks":
        """Join the successive outputs of a stream."""
        return cls(
            np.concatenate([part.frames for part in parts]),
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.row_frames for part in parts]),
            [actor for part in parts for actor in part.row_actors],
            np.concatenate([part.points for part in parts]),
            [flag for part in parts for flag in part.flags],
            np.concatenate([part.breadths for part in parts]),
        )

    @property
    def channels(self) -> tuple[str, ...]:
        """`x, y` in pixels, or with a calibration `x, y` in metres and `image_x, image_y`."""
        return ("x", "y", "image_x", "image_y")[: self.points.shape[1]]

    @property
    def actors(self) -> tuple[str, ...]:
        """Everyone who has a position: numbers in order, then names."""
        names = set(self.row_actors)
        return tuple(
            sorted(names, key=lambda n: (int(n) if n.isdecimal() else np.inf, n.lower(), n))
        )

    def positions(self, actors: Sequence[str] | None = None) -> Tensor:
        """Return `(frames, actors, channels)`, NaN where an actor has no position."""
        columns = {name: at for at, name in enumerate(self.actors if actors is None else actors)}
        dense = np.full((len(self.frames), len(columns) + 1, len(self.channels)), np.nan, "float32")
        who = [columns.get(actor, -1) for actor in self.row_actors]
        dense[self.frames.searchsorted(self.row_frames), who] = self.points
        return torch.from_numpy(dense[:, :-1].copy())

    def recording(self, name: str = "tracks") -> ArrayRecording:
        """Return what `open_recording` gives for a track table. Frames not read are NaN."""
        known, times = self.positions(), self.times
        every = np.arange(self.frames.max(initial=-1) + 1)
        dense = known.new_full((len(every), *known.shape[1:]), torch.nan)
        dense[self.frames] = known
        if len(every) > len(times):
            step = np.median(np.diff(times) / np.diff(self.frames)) if len(times) > 1 else 1
            times = np.interp(every, self.frames, times) + step * (every - self.frames[0]).clip(
                max=0
            )
        return ArrayRecording(
            dense, times=times, name=name, channels=self.channels, actors=self.actors
        )

    def doubts(self) -> list[Doubt]:
        """Return the moments to check, in order."""
        if not self.flags:
            return []
        frames, actors, reasons = zip(*self.flags, strict=True)
        times = self.times[self.frames.searchsorted(frames)]
        starts = np.flatnonzero(np.diff(times, prepend=-np.inf) > JOINED_S).tolist()
        return [
            Doubt(
                frames[start],
                frames[stop - 1],
                float(times[start]),
                tuple(dict.fromkeys(actors[start:stop])),
                tuple(dict.fromkeys(reasons[start:stop])),
            )
            for start, stop in zip(starts, [*starts[1:], len(frames)], strict=True)
        ]
