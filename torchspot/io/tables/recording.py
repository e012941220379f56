"""Telling apart the recordings that come as tables."""

from itertools import chain
from pathlib import Path

from torchspot.io.options import ReadOptions
from torchspot.io.tables.columns import Columns
from torchspot.io.tables.deeplabcut import is_deeplabcut, read_poses
from torchspot.io.tables.mot import is_mot, read_boxes
from torchspot.io.tables.signals import Signal, is_header, is_tracks, is_unplaced
from torchspot.io.tables.table import open_table
from torchspot.io.tables.track_arrays import is_lone_track, may_be_lone_track, read_tracks
from torchspot.recording import ArrayRecording

PART_VALUES = 200_000
"""A signal is parsed in parts of about this many cells, since text takes ten times their room."""

GLANCE = 2000
"""The lines that show whether a table without a header may hold boxes."""


def read_table_recording(path: Path, options: ReadOptions) -> ArrayRecording:
    """Read a signal, a track table, DeepLabCut's poses or MOT's boxes."""
    with open_table(
        path, lambda keys: is_header(keys) or is_deeplabcut(keys), numeric=True
    ) as table:
        if is_deeplabcut(table.keys):
            return read_poses(table, options)
        keep_blank = is_unplaced(table, options)
        may_be_boxes = not (table.header or options.columns or options.time_column) and is_mot(
            path, Columns(table.opening(GLANCE), keep_blank=keep_blank)
        )
        if not (is_tracks(table) or may_be_lone_track(table) or may_be_boxes):
            # An odd size ends on a row at times, even where every other line is blank.
            size = max(GLANCE, PART_VALUES // max(1, table.width)) | 1
            parts = (Columns(part, keep_blank=keep_blank) for part in table.parts(size))
            first = next(parts)
            return Signal(first.table, options).recording(chain([first], parts))
        texts = [column for column, key in enumerate(table.keys) if key == "actor"]
        columns = Columns(table, texts, keep_blank=keep_blank)
    if may_be_boxes and is_mot(path, columns):
        return read_boxes(path, columns, options)
    signal = Signal(table, options)
    if is_tracks(table) or is_lone_track(table, columns):
        return read_tracks(signal, columns)
    return signal.recording([columns])
