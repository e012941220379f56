"""What the player and the timeline draw of a recording: its clock, its channels and its figures."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np

from torchspot.frontends.layout import axes_of
from torchspot.recording import Recording, Times
from torchspot.report.images import readable
from torchspot.report.style import curve_name

UNKNOWN = 0xFFFF

KNOTS = 2000
"""About the most points of a clock. Between them, times are interpolated."""

CHANNELS, CHANNELS_OF_FIGURES = 8, 3
SAMPLE = 20_000
"""The frames from which usual values are taken."""

USUAL = 0.005, 0.995
MARGIN = 0.1


def clock(frames: np.ndarray, times: Times, fps: float) -> dict[str, Any]:
    """Describe the time of frames with these numbers. The knots keep the edges of long gaps."""
    frames, times = np.append(frames, frames[-1] + 1), np.append(times, times[-1] + 1 / fps)
    kept = np.array([0, len(times) - 1])
    if abs(np.interp(frames, frames[kept], times[kept]) - times).max() > 1e-3:
        steps = np.diff(times)
        gaps = np.argsort(-steps)[: min(KNOTS // 2, int((steps > 1.5 / fps).sum()))]
        even = np.arange(0, len(times), 1 + len(times) // KNOTS)
        kept = np.unique(np.concatenate([kept, even, gaps, gaps + 1]))
    knots = zip(frames[kept].tolist(), times[kept].round(6).tolist(), strict=True)
    return {"frames": int(frames[-1]), "fps": fps, "knots": [*knots]}


def packed(rows: np.ndarray, first: int = 0, step: int = 1) -> dict[str, Any]:
    """Pack `(rows, values)` in 16 bits each. A row stands for `step` frames, from `first` on."""
    known = np.isfinite(rows)
    low, high = (
        (float(x) for x in (rows[known].min(), rows[known].max())) if known.any() else (0, 0)
    )
    shares = (np.where(known, rows, low).astype(float) - low) / (high - low or 1)
    codes = np.where(known, np.rint(shares * (UNKNOWN - 1)), UNKNOWN).astype("<u2")
    shape = {"first": first, "step": step, "width": rows.shape[1], "range": [low, high]}
    return shape | {"values": b64encode(codes.tobytes()).decode()}


def envelope(values: np.ndarray, first: int, step: int) -> dict[str, Any]:
    """Pack the least and the greatest of every `step` values, so that no peak is lost."""
    starts = np.arange(0, len(values), step)
    sides = [values] if step == 1 else [way.reduceat(values, starts) for way in (np.fmin, np.fmax)]
    return packed(np.stack(sides, 1), first, step)


class Numbers:
    """A signal, poses or tracks: the most varied channels, and any points, by frame.

    `width` is the number of a point's values, where a recording of poses does not show it.
    """

    def __init__(self, recording: Recording, frames: int, width: int | None = None) -> None:
        self._recording, self._actors = recording, len(recording.actors or [None])
        stride = 1 + frames // SAMPLE
        sample = np.concatenate([rows[at % stride == 0] for at, rows in self._chunks()])
        columns = self._point_columns(sample.shape[1], width)
        count = CHANNELS if columns is None else CHANNELS_OF_FIGURES
        spreads = np.ma.masked_invalid(sample).astype(float).std(0).filled(0)
        chosen = np.sort(np.argsort(-spreads, kind="stable")[:count])
        self.channels = np.full((len(chosen), frames), np.nan, np.float32)
        self._points = np.full((frames, 0 if columns is None else columns.size), np.nan, np.float32)
        for numbers, rows in self._chunks():
            self.channels[:, numbers] = rows[:, chosen].T
            if columns is not None:
                self._points[numbers] = rows[:, columns.ravel()]
        self.channels[np.isinf(self.channels)] = np.nan
        self.usual = [_usual(sample[:, column]) for column in chosen]
        actors, own = recording.actors or [None], recording.value_names or ()
        names = [curve_name(name, actor) for actor in actors for name in own]
        is_named = len(names) == sample.shape[1]
        self._names = [names[n] if is_named else f"channel {n + 1}" for n in chosen]
        self.figure = {} if columns is None else self._fit_figure(sample[:, columns])

    @property
    def size(self) -> int:
        """How many values there are to show."""
        return self.channels.size + self._points.size

    def signals(self, first: int, stop: int, step: int) -> list[dict[str, Any]]:
        """Return each channel over some frames, with a row for every `step`."""
        return [
            {"name": name, "usual": usual, "trace": envelope(values[first:stop], first, step)}
            for name, usual, values in zip(self._names, self.usual, self.channels, strict=True)
        ]

    def places(self, first: int, stop: int, step: int = 1) -> dict[str, Any] | None:
        """Return the x and y of each actor's points, as shares of the figure's sides."""
        if not self.figure:
            return None
        points = self._points[first:stop:step]
        shares = (points.reshape(len(points), -1, 2) - self._corner) / self._sides
        return packed(shares.clip(-1, 2).reshape(points.shape), first, step)

    def _chunks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for frames, _, numbers in readable(self._recording, 1):
            yield numbers, frames.flatten(1).float().numpy()

    def _point_columns(self, size: int, width: int | None) -> np.ndarray | None:
        """Return the columns `(actors, points, 2)` of x and y, if the frames show places."""
        recording, each = self._recording, size // self._actors
        axes = axes_of(recording.channels or ())
        if recording.kind == "tracks":
            width = each
        elif recording.kind == "pose":
            width = (recording.frame_shape() or (len(axes),))[-1]
        if not width or width < 2 or each % width:
            return None
        is_named = len(axes) == width and {*"xy"} <= {*axes}
        pair = [axes.index(axis) for axis in "xy"] if is_named else [0, 1]
        return np.arange(size).reshape(self._actors, -1, width)[..., pair]

    def _fit_figure(self, sample: np.ndarray) -> dict[str, Any]:
        """Frame the usual places, and join the points that stay closest as bones."""
        from scipy.sparse.csgraph import minimum_spanning_tree

        low, high = np.array([_usual(sample[..., axis]) or [0, 1] for axis in range(2)]).T
        margin = MARGIN * (max(high - low) or 1)
        self._corner, self._sides = low - margin, high - low + 2 * margin
        bodies = sample.reshape(-1, *sample.shape[2:])
        bodies = np.ma.masked_invalid(bodies[:: 1 + bodies.size * sample.shape[2] // 2_000_000])
        apart = np.ma.sqrt(((bodies[:, :, None] - bodies[:, None]) ** 2).sum(-1))
        tree = minimum_spanning_tree((apart.mean(0) + 3 * apart.std(0)).filled(0))
        bones = np.transpose(tree.nonzero()).tolist()
        return {"aspect": float(self._sides[0] / self._sides[1]), "bones": bones}


def _usual(values: np.ndarray) -> list[float]:
    known = values[np.isfinite(values)]
    return np.quantile(known, USUAL).tolist() if len(known) else []
