"""Recordings that come as tables."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from torchspot.io.options import ReadOptions
from torchspot.io.tables import placing
from torchspot.io.tables.clock import continued
from torchspot.io.tables.deeplabcut import is_coords, is_deeplabcut, read_poses
from torchspot.io.tables.evidence import grouped
from torchspot.io.tables.keys import in_time_order
from torchspot.io.tables.mot import is_mot, read_boxes
from torchspot.io.tables.readings import Readings
from torchspot.io.tables.roles import Layout, find_layout
from torchspot.io.tables.table import open_table
from torchspot.recording import ArrayRecording, Chunk, Recording, RecordingView


class TableRecording(ArrayRecording):
    """A table's frames. It is read again for a model that needs columns which were left out."""

    layout: Layout
    read_again: Callable[[Sequence[str]], Recording]

    def with_channels(self, names: Sequence[str]) -> Recording:
        return self.read_again(names) if self.layout.lacks(names) else super().with_channels(names)


class _Later(RecordingView):
    """A recording whose frames are numbered from `first`. Those before are empty, and not read."""

    def __init__(self, recording: Recording, first: int) -> None:
        super().__init__(recording)
        self._first, self._delay_s = first, first / (recording.fps or math.inf)
        self.origin_s = 0.0 if recording.times is None else recording.origin_s - self._delay_s

    @cached_property
    def times(self) -> np.ndarray | None:  # type: ignore[override]
        if (own := self.recording.times) is None:
            return None
        empty = np.linspace(0, self._delay_s, self._first, endpoint=False)
        return np.append(empty, own + self._delay_s)

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        for frames, times, first in self.recording.chunks(max_side):
            yield Chunk(
                frames, None if times is None else times + self._delay_s, first + self._first
            )

    def frame_count(self) -> int:
        return self._first + (self.recording.frame_count() or 0)

    def with_channels(self, names: Sequence[str]) -> Recording:
        return _Later(self.recording.with_channels(names), self._first)


def read_table_recording(path: Path, options: ReadOptions) -> Recording:
    """Read a signal, poses or tracks."""
    recording, first = _read(path, options)
    return _Later(recording, first) if first else recording


def _read(path: Path, options: ReadOptions, wanted: Sequence[str] = ()) -> tuple[Recording, int]:
    """Return the frames, with the `wanted` columns as channels, and the first one's number."""
    with open_table(path, is_coords, numeric=True) as table:
        if is_deeplabcut(table):
            return read_poses(table, options)
        readings = Readings.read(table)
    if not (options.columns or options.time_column) and is_mot(path, table, readings):
        return read_boxes(path, table, readings, options)
    readings = in_time_order(table, readings, options)
    recording, first = _assembled(find_layout(table, readings, options, wanted), readings)
    recording.read_again = lambda names: _read(path, options, names)[0]
    return recording, first


def _assembled(layout: Layout, readings: Readings) -> tuple[TableRecording, int]:
    readings = placing.usable_rows(layout, readings, strict=True)
    frames, moments = placing.row_values(layout, readings), readings
    keys = [readings.names(key) for key in (layout.actor, layout.point) if key is not None]
    numbers, axes, first = np.arange(len(readings)), list[list[str]](), 0
    if keys or layout.frame is not None:
        numbers = _frame_numbers(layout, readings, keys)
        frames, axes, first = placing.placed(
            layout.table, readings.rows, numbers, keys, frames, of_sensors=layout.has_sensors
        )
        if layout.clock is not None:
            numbers, firsts = np.unique(numbers - first, return_index=True)
            moments = readings[firsts]
    times, origin_s = None, 0.0
    if timing := placing.row_times(layout, moments):
        placing.name_wrong_times(layout, moments.rows[timing.wrong])
        times, origin_s = timing.seconds, timing.origin_s
        if 1 < len(numbers) < len(frames):  # Frames with no row go on at the usual rate.
            step = np.median(np.diff(times) / np.diff(numbers))
            times = continued(np.arange(len(frames)), numbers, times, step)
            times, origin_s = times - times[0], origin_s + times[0]
    recording = TableRecording(
        frames,
        fps=layout.fps,
        times=times if times is not None and len(times) == len(frames) else None,
        name=layout.table.name,
        channels=layout.channels,
        actors=None if layout.actor is None else axes[0],
        points=layout.points if layout.point is None else axes[-1],
        kind="pose" if layout.is_pose else "signal" if layout.has_sensors else None,
    )
    recording.layout, recording.origin_s = layout, origin_s
    placing.declare(recording, layout, readings.flaws)
    return recording, first


def _frame_numbers(layout: Layout, readings: Readings, keys: list[np.ndarray]) -> np.ndarray:
    """Number the rows' frames by their column, or by the stamps that they share."""
    if layout.frame is not None:
        return readings.numbers[layout.frame].astype(int)
    streams = grouped(*keys)
    if layout.clock is not None:
        stamps, numbers = np.unique(readings.numbers[layout.clock], return_inverse=True)
        # Sensors may share stamps by chance, and the fastest one sets their pace.
        most = 1.1 * np.bincount(streams, minlength=1).max() if layout.has_sensors else np.inf
        if len(stamps) <= min(0.75 * len(readings), most):
            return numbers
    # Where rows take turns, a frame lasts until an actor or a point comes again.
    numbers, count, present = np.empty(len(readings), int), 0, set[int]()
    for row, key in enumerate(streams.tolist()):
        if key in present:
            count, present = count + 1, set()
        present.add(key)
        numbers[row] = count
    return numbers
