"""MOTChallenge text: a box for each frame and identity, all counted from 1."""

import re
from pathlib import Path

import numpy as np

from torchspot.errors import InputError
from torchspot.io.options import ReadOptions
from torchspot.io.paths import MAX_DOCUMENT_BYTES, read_bytes
from torchspot.io.tables.columns import Columns
from torchspot.io.tables.track_arrays import track_frames
from torchspot.recording import ArrayRecording


def is_mot(path: Path, columns: Columns) -> bool:
    """Return whether a table of numbers with no header holds boxes, and is no signal."""
    table = columns.table
    if table.header or not 6 <= table.width <= 10 or not len(columns):
        return False
    try:
        frame, identity, width, height, last = map(columns.numbers, (0, 1, 4, 5, table.width - 1))
    except InputError:
        return False
    filled = ~np.isnan(frame)
    boxes = (frame % 1 == 0) & (frame >= 0) & (identity % 1 == 0) & (width >= 0) & (height >= 0)
    # The last column is a visibility or an unused coordinate, and identities recur.
    recurring = 2 * len(np.unique(identity)) <= len(identity)
    typical = (last[filled] == -1).all() or (recurring and (abs(last[filled]) <= 1).all())
    return bool(
        boxes[filled].all() and (path.stem in ("gt", "det") or (table.width >= 9 and typical))
    )


def read_boxes(path: Path, columns: Columns, options: ReadOptions) -> ArrayRecording:
    """Return tracks of the boxes' centres and sizes, in pixels from 0."""
    table = columns.table
    frame, identity, left, top, width, height = map(columns.numbers, range(6))
    columns.refuse(frame < 1, "has frame 0, but MOT counts from 1. Add one to every frame.")
    columns.refuse(identity < 0, "is a detection with no identity. Give a tracker's output.")
    kept = ~np.isnan(frame)
    flags = columns.numbers(6) if table.width > 6 else np.ones(len(frame))
    if set(np.unique(flags[kept])) == {0, 1}:  # Ground truth, where 0 marks a box to ignore.
        kept &= flags == 1
    values = np.stack([left - 1 + width / 2, top - 1 + height / 2, width, height], 1)
    info, last = _sequence_info(path), np.nanmax(frame)
    frames, actors = track_frames(
        table,
        columns.row_numbers[kept],
        frame[kept].astype(int) - 1,
        identity[kept].astype(int).astype(str),
        values[kept],
        length=int(max(last, info.get("seqLength", 0))),
    )
    fps = info.get("frameRate")
    return ArrayRecording(
        frames,
        fps=options.fps,
        times=np.arange(len(frames)) / fps if fps else None,
        name=table.name,
        channels=("x", "y", "width", "height"),
        actors=actors,
    )


def _sequence_info(path: Path) -> dict[str, float]:
    """Return the numbers in the `seqinfo.ini` beside the file or one folder up."""
    for folder in path.absolute().parents[:2]:
        if (info := folder / "seqinfo.ini").is_file():
            text = read_bytes(info, MAX_DOCUMENT_BYTES)
            pairs = re.findall(rb"(?m)^(\w+) *= *(\d{1,12}(?:\.\d+)?)\s*$", text)
            return {key.decode(): float(value) for key, value in pairs}
    return {}
