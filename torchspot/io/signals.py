"""Recordings in tables: signals with a row a frame, and tracks with a row a frame and actor."""

import re
from collections.abc import Generator
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path

import numpy as np

from torchspot.errors import InputError
from torchspot.io.frames import Frame, gather
from torchspot.io.paths import natural_key
from torchspot.io.table import MISSING, Row, Table, open_table, unescaped
from torchspot.recording import ArrayRecording

UNITS = {
    1.0: "s|secs?|seconds?",
    1e-3: "ms|msec|millis|milliseconds?",
    1e-6: "us|[\u00b5\u03bc]s|usec|micros|microseconds?",
    1e-9: "ns|nanos|nanoseconds?",
}
_UNIT = "|".join(UNITS.values())
_TIME = "t|ts|time|time_?stamps?|date_?time|epoch|(elapsed|host|device|unix|sample)_time|elapsed"
TIME = re.compile(rf"({_TIME})(_(in_)?({_UNIT}))?|(?!s$)({_UNIT})(_elapsed)?")
COUNTER = re.compile(
    r"(frame|sample|row|packet)(_?(id|idx|index|no|nr|num|number|count|counter))?"
    r"|index|idx|id|counter|seq|sequence|unnamed_0|"
)
LABEL = re.compile(
    r"(label|class|gesture|activity|annotation|target|subject|actor|participant|user)"
    r"(s|_id|_name)?|(note|comment|remark)s?|date|device"
)
MAX_TRACK_VALUES = 1 << 30


def is_header(keys: list[str]) -> bool:
    """Return whether a line names a time, counter or label column beside others."""
    return len(keys) > 1 and any(key == "label" or (key and _places(key)) for key in keys)


class Signal:
    """What the columns of a table mean: which are channels, and which one tells the time."""

    def __init__(self, table: Table, fps: float | None) -> None:
        self.table, self.fps = table, fps
        # Where nothing else places the rows, dropping a blank one would shift every later frame.
        self.rows = table.rows(keep_blank=not any(map(_places, table.keys)))
        self.columns = [column for column in range(table.width) if self._is_channel(column)]
        if table.width and not self.columns:
            raise InputError(f"{table.name} has only times, counters or text. Add values.")
        names = table.header
        if is_tracks(table):
            self.columns.sort(key=lambda column: {"x": 0, "y": 1}.get(table.keys[column], 2))
            names = table.keys
        self.channels = tuple(names[column] for column in self.columns) if names else None
        self.time_column: int | None = None
        self._unit = 1.0
        self._find_time()

    def frames(self) -> Generator[Frame, None, None]:
        """Yield each row as a frame, the first at 0 s."""
        origin = previous = -np.inf
        for number, row in enumerate(self.rows):
            time = None if self.fps is None else number / self.fps
            if self.time_column is not None:
                stamp = self._stamp(row, self.time_column)
                if stamp <= previous:
                    remedy = "Sort the rows, or remove the column and give --fps"
                    problem = f"is no later than the row before. {remedy}"
                    raise self.table.bad_cell(row, self.time_column, problem)
                origin, previous = origin if number else stamp, stamp
                time = (stamp - origin) * self._unit
            yield Frame(number, time, self.values(row))

    def values(self, row: Row) -> np.ndarray:
        """Return a row's channels."""
        return np.array([self.table.number(row, column) for column in self.columns], np.float32)

    def time(self, row: Row) -> float:
        """Return a row's time in seconds on the table's own clock, or NaN if it has none."""
        if self.time_column is None:
            return np.nan
        return self._stamp(row, self.time_column) * self._unit

    def _stamp(self, row: Row, column: int) -> float:
        if not re.match(r"\d{4}-\d\d-", row.cells[column]):
            return self.table.seconds(row, column)
        try:
            moment = datetime.fromisoformat(row.cells[column])
        except ValueError:
            problem = "is no date. Write it like 2024-01-31 12:00:00.5"
            raise self.table.bad_cell(row, column, problem) from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def _peek(self, count: int) -> list[Row]:
        rows = list(islice(self.rows, count))
        self.rows = chain(rows, self.rows)
        return rows

    def _is_channel(self, column: int) -> bool:
        if self.table.keys:
            key = self.table.keys[column]
            if _places(key) or LABEL.fullmatch(key):
                return False
        # Text in the first row alone is a mistake to report. Look further only then, as the
        # second row of a live stream may be slow to come.
        firsts = ([_is_text(row.cells[column]) for row in self._peek(count)] for count in (1, 2))
        return not all(text and all(text) for text in firsts)

    def _find_time(self) -> None:
        keys = self.table.keys
        columns = [index for index, key in enumerate(keys) if TIME.fullmatch(key)]
        for column in columns:
            for unit, names in UNITS.items():
                if re.search(rf"(^|_)({names})(_|$)", keys[column]):
                    self.time_column, self._unit = column, unit
                    return
        for column in columns:
            rows = self._peek(100 if "actor" in keys else 2)
            if len(rows) < 2 or ":" in rows[0].cells[column]:
                self.time_column = column
                return
            # As milliseconds, steps below a half would mean more than 2,000 frames a second.
            steps = np.diff(np.unique([self._stamp(row, column) for row in rows]))
            if len(steps) and steps[0] < 0.5:
                self.time_column = column
                return
        if columns and self.fps is None:
            raise InputError(
                f"{self.table.name}: the unit of column '{self.table.header[columns[0]]}' is "
                "unclear. Name it time_s, time_ms, time_us or time_ns, or give --fps."
            )


def is_tracks(table: Table) -> bool:
    """Return whether a table has a row for each frame and actor."""
    return {"frame", "actor"} <= set(table.keys)


def read_table_recording(path: Path, fps: float | None) -> ArrayRecording:
    """Read a signal or a track table."""
    with open_table(path, is_header, numeric=True) as table:
        signal = Signal(table, fps)
        if is_tracks(table):
            return _read_tracks(signal)
        chunks = list(gather(signal.frames()))
    empty = np.empty((0, len(signal.columns)), np.float32)
    frames = np.concatenate([empty, *(chunk.frames.numpy() for chunk in chunks)])
    times = None
    if signal.time_column is not None:
        times = np.concatenate([[], *(chunk.times for chunk in chunks if chunk.times is not None)])
    return ArrayRecording(frames, fps=fps, times=times, name=table.name, channels=signal.channels)


def _read_tracks(signal: Signal) -> ArrayRecording:
    table = signal.table
    frame_column, actor_column = table.keys.index("frame"), table.keys.index("actor")
    points: dict[tuple[int, str], tuple[int, np.ndarray]] = {}
    stamps: dict[int, float] = {}
    for row in signal.rows:
        frame, actor = table.frame(row, frame_column), unescaped(row.cells[actor_column])
        if not actor:
            raise table.error(row, "names no actor. Fill it in.")
        if (frame, actor) in points:
            earlier = points[frame, actor][0]
            raise table.error(row, f"has the frame and actor of row {earlier}. Keep one of them.")
        points[frame, actor] = row.number, signal.values(row)
        stamps[frame] = signal.time(row)
    actors = sorted(dict.fromkeys(actor for _, actor in points), key=natural_key)
    shape = max(stamps, default=-1) + 1, len(actors), len(signal.columns)
    if np.prod(shape, dtype=float) > MAX_TRACK_VALUES:
        raise InputError(
            f"{table.name}: {shape[0]} frames of {shape[1]} actors are too many to hold. "
            "Count frames from 0, or split the table."
        )
    frames = np.full(shape, np.nan, np.float32)
    position = {actor: index for index, actor in enumerate(actors)}
    for (frame, actor), (_, values) in points.items():
        frames[frame, position[actor]] = values
    timed = signal.time_column is not None and len(stamps) > 1
    return ArrayRecording(
        frames,
        fps=signal.fps,
        times=_all_times(stamps) if timed else None,
        name=table.name,
        channels=signal.channels,
        actors=actors,
    )


def _all_times(stamps: dict[int, float]) -> np.ndarray:
    """Give times to the frames that have no row, at the usual rate before the first that has."""
    frames, times = np.array(sorted(stamps.items())).T
    step = np.median(np.diff(times) / np.diff(frames))
    every = np.arange(frames[-1] + 1)
    return np.interp(every, frames, times - times[0]) + step * np.minimum(every, frames[0])


def _places(key: str) -> bool:
    return bool(TIME.fullmatch(key) or COUNTER.fullmatch(key))


def _is_text(cell: str) -> bool:
    return ":" in cell or not (re.match(r"\W*\d", cell) or cell.casefold() in MISSING)
