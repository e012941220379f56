"""Telling apart the recordings that come as tables."""

from pathlib import Path

from torchspot.io.columns import Columns
from torchspot.io.formats.deeplabcut import is_deeplabcut, read_poses
from torchspot.io.formats.mot import is_mot, read_boxes
from torchspot.io.options import ReadOptions
from torchspot.io.signals import Signal, is_header, is_tracks, is_unplaced
from torchspot.io.table import open_table
from torchspot.io.track_arrays import is_lone_track, read_tracks
from torchspot.recording import ArrayRecording


def read_table_recording(path: Path, options: ReadOptions) -> ArrayRecording:
    """Read a signal, a track table, DeepLabCut's poses or MOT's boxes."""
    with open_table(
        path, lambda keys: is_header(keys) or is_deeplabcut(keys), numeric=True
    ) as table:
        if is_deeplabcut(table.keys):
            return read_poses(table, options)
        texts = [column for column, key in enumerate(table.keys) if key == "actor"]
        columns = Columns(table, texts, keep_blank=is_unplaced(table, options))
    if not (options.columns or options.time_column) and is_mot(path, columns):
        return read_boxes(path, columns, options)
    signal = Signal(table, options)
    if is_tracks(table) or is_lone_track(table, columns):
        return read_tracks(signal, columns)
    return signal.recording(columns)
