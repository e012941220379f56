"""Track tables out; the operator's corrections and court marks in."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import isnan
from pathlib import Path

from torchspot.errors import InputError
from torchspot.io.atomic import write
from torchspot.io.tables import cells
from torchspot.io.tables.cells import column_key, composed, csv_text, escaped, unescaped
from torchspot.io.tables.table import Row, Table, open_table
from torchspot.tracking import Calibration, Correction, Tracks
from torchspot.tracking.courts import COURTS


def write_tracks(tracks: Tracks, path: Path | str) -> None:
    """Write a row for each frame and actor, with its time, as `open_recording` reads it back."""
    times = tracks.times[tracks.frames.searchsorted(tracks.row_frames)]
    rows = zip(tracks.row_frames, tracks.row_actors, tracks.points, times, strict=True)
    lines = (
        [frame, escaped(actor), *(f"{x:.4f}" for x in point), f"{time:.6f}"]
        for frame, actor, point, time in rows
    )
    write(path, csv_text([["frame", "actor", *tracks.channels, "time_s"]]) + csv_text(lines))


def read_corrections(path: Path | str, court: str | None = None) -> list[Correction]:
    """Read `frame,actor,x,y` in pixels. Rows copied from calibrated tracks give `image_x,image_y`.

    With a `court`, a table that looks like metres on it is refused.
    """
    corrections: dict[tuple[int, str], tuple[Row, Correction]] = {}
    with _open_points(path, "frame", "actor") as (table, (frames, actors, *axes)):
        for row in table.rows():
            frame = int(table.value(row, frames, cells.frame))
            actor = composed(unescaped(row.cells[actors]))
            if not actor:
                raise table.error(row.number, "names no actor. Fill it in.")
            if (frame, actor) in corrections:
                earlier = corrections[frame, actor][0].number
                raise table.error(
                    row.number, f"has the frame and actor of row {earlier}. Keep one."
                )
            corrections[frame, actor] = row, Correction(frame, actor, *_point(table, row, axes))
    metres = max(map(max, COURTS[court].marks.values())) + 1 if court else -1
    for row, correction in corrections.values():
        if max(correction.x, correction.y) < metres:
            raise table.error(
                row.number, "looks like metres. Give the player's pixel in the video."
            )
    return [correction for _, correction in corrections.values()]


def read_marks(path: Path | str, court: str) -> Calibration:
    """Read `mark,x,y` in pixels, and fit the view of `court` to them."""
    marks: dict[str, tuple[float, float]] = {}
    known = COURTS[court].marks if court in COURTS else None
    with _open_points(path, "mark") as (table, (names, *axes)):
        for row in table.rows():
            mark = column_key(row.cells[names])
            if known and mark not in known:
                remedy = f"Choose from {', '.join(known)}"
                raise table.bad_cell(row, names, f"is no mark of a {court} court. {remedy}")
            if mark in marks:
                raise table.bad_cell(row, names, "is there twice. Keep one")
            marks[mark] = _point(table, row, axes)
    return Calibration(court, marks, str(path))


@contextmanager
def _open_points(path: Path | str, *keys: str) -> Iterator[tuple[Table, list[int]]]:
    """Open a table, and find the columns `keys` and then those of a pixel."""
    with open_table(Path(path), lambda header: set(keys) <= set(header)) as table:
        axes = ("image_x", "image_y") if "image_x" in table.keys else ("x", "y")
        columns = [table.column(key) for key in (*keys, *axes)]
        if None in columns:
            raise InputError(f"{path} lacks columns. Head it {','.join((*keys, *axes))}.")
        yield table, [column for column in columns if column is not None]


def _point(table: Table, row: Row, axes: list[int]) -> tuple[float, float]:
    x, y = (table.value(row, axis) for axis in axes)
    if isnan(x) or isnan(y):
        raise table.error(row.number, "has no position. Give both x and y, or remove the row.")
    return x, y
