"""MOTChallenge text: a box for each frame and identity, all counted from 1."""

import re
from pathlib import Path

import numpy as np

from torchspot.io.options import ReadOptions
from torchspot.io.paths import MAX_DOCUMENT_BYTES, read_bytes
from torchspot.io.tables.evidence import grouped
from torchspot.io.tables.placing import placed, usable_rows
from torchspot.io.tables.readings import Readings
from torchspot.io.tables.roles import Layout
from torchspot.io.tables.table import Table
from torchspot.recording import ArrayRecording


def is_mot(path: Path, table: Table, readings: Readings) -> bool:
    """Return whether a table of numbers with no header holds boxes, and is no signal."""
    if table.header or not 6 <= table.width <= 10 or not len(readings):
        return False
    whole = np.asarray(~np.isnan(readings.numbers[:7]).any(0))
    if 2 * whole.sum() <= readings.filled.sum():
        return False
    frame, identity, _, _, width, height, *rest = readings[whole].numbers
    boxes = (frame % 1 == 0) & (frame >= 0) & (identity % 1 == 0) & (width >= 0) & (height >= 0)
    if not boxes.all() or path.stem in ("gt", "det"):
        return bool(boxes.all())
    # Identities recur, each once a frame. A confidence follows the box, or a visibility comes last.
    once = grouped(frame, identity).max() + 1 == len(frame)
    tracked = once and 2 * len(np.unique(identity)) <= len(identity)
    if table.width < 9:
        shared = len(np.unique(frame)) < len(frame)
        return bool(tracked and shared and rest and (abs(rest[0]) <= 1).all())
    shares = any((abs(values) <= 1).all() for values in (rest[0], rest[-1]))
    return bool((rest[-1] == -1).all() or (tracked and shares))


def read_boxes(
    path: Path, table: Table, readings: Readings, options: ReadOptions
) -> tuple[ArrayRecording, int]:
    """Return tracks of the boxes' centres and sizes, in pixels from 0, and their first frame."""
    layout = Layout(table, None, frame=0, actor=1, columns=range(7))
    readings = usable_rows(layout, readings, strict=True)
    frame, identity, left, top, width, height, *rest = readings.numbers
    for wrong, problem in (
        (frame < 1, "has frame 0, but MOT counts from 1. Add one to every frame."),
        (identity < 0, "is a detection with no identity. Give a tracker's output."),
    ):
        if wrong.any():
            raise table.error(readings.rows[wrong.argmax()], problem)
    # In ground truth, 0 marks a box to ignore.
    kept = rest[0] == 1 if rest and set(np.unique(rest[0])) == {0, 1} else slice(None)
    values = np.stack([left - 1 + width / 2, top - 1 + height / 2, width, height], 1)
    info = _sequence_info(path)
    frames, (actors,), first = placed(
        table,
        readings.rows[kept],
        frame[kept].astype(int) - 1,
        [readings.names(1)[kept]],
        values[kept],
        length=int(max(frame.max(), info.get("seqLength", 0))),
    )
    fps = info.get("frameRate")
    tracks = ArrayRecording(
        frames,
        fps=options.fps,
        times=np.arange(len(frames)) / fps if fps else None,
        name=table.name,
        channels=("x", "y", "width", "height"),
        actors=actors,
    )
    tracks.timed_by = "seqinfo.ini" if fps else "--fps"
    return tracks, first


def _sequence_info(path: Path) -> dict[str, float]:
    """Return the numbers in the `seqinfo.ini` beside the file or one folder up."""
    for folder in path.absolute().parents[:2]:
        if (info := folder / "seqinfo.ini").is_file():
            text = read_bytes(info, MAX_DOCUMENT_BYTES)
            pairs = re.findall(rb"(?m)^(\w+) *= *(\d{1,12}(?:\.\d+)?)\s*$", text)
            return {key.decode(): float(value) for key, value in pairs}
    return {}
