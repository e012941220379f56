"""Recordings that come as tables."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from torchspot.io.options import ReadOptions
from torchspot.io.tables import placing
from torchspot.io.tables.deeplabcut import is_deeplabcut, read_poses
from torchspot.io.tables.mot import is_mot, read_boxes
from torchspot.io.tables.readings import Readings
from torchspot.io.tables.roles import Layout, find_layout
from torchspot.io.tables.table import open_table
from torchspot.lazy import pd
from torchspot.recording import ArrayRecording, Recording


class TableRecording(ArrayRecording):
    """A table's frames. It is read again for a model that needs columns which were left out."""

    layout: Layout
    read_again: Callable[[Sequence[str]], Recording]

    def with_channels(self, names: Sequence[str]) -> Recording:
        return self.read_again(names) if self.layout.lacks(names) else super().with_channels(names)


def read_table_recording(
    path: Path, options: ReadOptions, wanted: Sequence[str] = ()
) -> ArrayRecording:
    """Read a signal, poses or tracks. `wanted` names the columns to take as channels."""
    with open_table(path, is_deeplabcut, numeric=True) as table:
        if is_deeplabcut(table.keys):
            return read_poses(table, options)
        readings = Readings.read(table)
    if not (options.columns or options.time_column) and is_mot(path, table, readings):
        return read_boxes(path, table, readings, options)
    recording = _assembled(find_layout(table, readings, options, wanted), readings)
    recording.read_again = lambda names: read_table_recording(path, options, names)
    return recording


def _assembled(layout: Layout, readings: Readings) -> TableRecording:
    readings = placing.usable_rows(layout, readings, strict=True)
    frames, moments = placing.row_values(layout, readings), readings
    keys = [readings.names(key) for key in (layout.actor, layout.point) if key is not None]
    axes: list[list[str]] = []
    numbers = np.arange(len(readings))
    if keys or layout.frame is not None:
        numbers = _frame_numbers(layout, readings, keys)
        frames, axes = placing.placed(layout.table, readings.rows, numbers, keys, frames)
        if layout.clock is not None:
            numbers, firsts = np.unique(numbers, return_index=True)
            moments = readings[firsts]
    times, origin_s = None, 0.0
    if timing := placing.row_times(layout, moments):
        placing.name_wrong_times(layout, moments.rows[timing.wrong])
        times, origin_s = timing.seconds, timing.origin_s
        if len(numbers) < len(frames):
            times, early_s = placing.frame_times(numbers, times) if len(times) > 1 else (None, 0)
            origin_s -= early_s
    recording = TableRecording(
        frames,
        fps=layout.fps,
        times=times,
        name=layout.table.name,
        channels=layout.channels,
        actors=None if layout.actor is None else axes[0],
        points=layout.points if layout.point is None else axes[-1],
        kind="pose" if layout.is_pose else "signal" if layout.point is not None else None,
    )
    recording.layout, recording.origin_s = layout, origin_s
    placing.declare(recording, layout, readings.flaws)
    return recording


def _frame_numbers(layout: Layout, readings: Readings, keys: list[np.ndarray]) -> np.ndarray:
    """Number the rows' frames by their column, or by the clock, or else by each key's own rows."""
    if layout.frame is not None:
        return readings.numbers[layout.frame].astype(int)
    if layout.clock is not None:
        stamps, numbers = np.unique(readings.numbers[layout.clock], return_inverse=True)
        # Points that each have a stamp of their own are still of one frame.
        if layout.point is None or 2 * len(stamps) <= len(readings):
            return numbers
    return pd.Series(readings.rows).groupby(keys).cumcount().to_numpy()
