"""What the columns of a signal or a track table mean."""

import re
from collections.abc import Generator
from datetime import UTC, datetime
from itertools import chain, islice

import numpy as np

from torchspot.errors import InputError
from torchspot.io.cells import MISSING, column_key
from torchspot.io.columns import Columns
from torchspot.io.frames import Frame
from torchspot.io.options import TIME_UNITS, ReadOptions
from torchspot.io.table import Row, Table
from torchspot.lazy import pd
from torchspot.recording import ArrayRecording

UNIT_NAMES = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msec|millis|milliseconds?",
    "us": "us|[\u00b5\u03bc]s|usec|micros|microseconds?",
    "ns": "ns|nanos|nanoseconds?",
}
_UNIT = "|".join(UNIT_NAMES.values())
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
DATE = re.compile(r"\d{4}-\d\d-")
TOO_EARLY = "is no later than the row before. Sort the rows, or remove the column and give --fps"


def is_header(keys: list[str]) -> bool:
    """Return whether a line names a time, counter or label column beside others."""
    return len(keys) > 1 and any(
        key == "label" or (key and _is_time_or_counter(key)) for key in keys
    )


class Signal:
    """What the columns of a table mean: which are channels, and which one tells the time."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.fps = table, options.fps
        self.rows = table.rows(keep_blank=is_unplaced(table, options))
        self.time_column: int | None = None
        self._unit = 1.0
        self.columns = [self._named(name, "--columns") for name in options.column_names]
        if table.width:
            self._find_time(options)
        self.columns = self.columns or list(filter(self._is_channel, range(table.width)))
        if table.width and not self.columns:
            raise InputError(f"{table.name} has only times, counters or text. Add values.")
        names = table.header
        if is_tracks(table):
            self.columns.sort(key=lambda column: {"x": 0, "y": 1}.get(table.keys[column], 2))
            names = table.keys
        self.channels = tuple(names[column] for column in self.columns) if names else None

    def frames(self) -> Generator[Frame, None, None]:
        """Yield each row as a frame, the first at 0 s."""
        origin = previous = -np.inf
        for number, row in enumerate(self.rows):
            time = None if self.fps is None else number / self.fps
            if self.time_column is not None:
                stamp = self._stamp(row, self.time_column)
                if stamp <= previous:
                    raise self.table.bad_cell(row, self.time_column, TOO_EARLY)
                origin, previous = origin if number else stamp, stamp
                time = (stamp - origin) * self._unit
            values = [self.table.number(row, column) for column in self.columns]
            yield Frame(number, time, np.array(values, np.float32))

    def recording(self, columns: Columns) -> ArrayRecording:
        """Return all rows as frames, the first at 0 s."""
        times = self.all_times(columns)
        if times is not None:
            columns.refuse(np.diff(times, prepend=-1) <= 0, TOO_EARLY, self.time_column)
        return ArrayRecording(
            self.all_values(columns),
            fps=self.fps,
            times=times,
            name=self.table.name,
            channels=self.channels,
        )

    def all_values(self, columns: Columns) -> np.ndarray:
        """Return every row's channels."""
        values = np.empty((len(columns), len(self.columns)), np.float32)
        for index, column in enumerate(self.columns):
            values[:, index] = columns.numbers(column)
        return values

    def all_times(self, columns: Columns) -> np.ndarray | None:
        """Return every row's seconds since the first row, if the table has a time."""
        if (column := self.time_column) is None:
            return None
        if any(DATE.match(row.cells[column]) for row in self._peek(1)):
            dates = pd.to_datetime(
                columns.text(column), format="ISO8601", utc=True, errors="coerce"
            )
            stamps = (dates - dates[0]).total_seconds().to_numpy()
        else:
            stamps = columns.seconds(column)
        columns.refuse(np.isnan(stamps), "is no time. Write it like the other rows", column)
        return (stamps - stamps[:1]) * self._unit

    def _named(self, name: str, option: str) -> int:
        """Return the column with this name, or at this position from 1."""
        table = self.table
        if table.header.count(name) == 1:
            return table.header.index(name)
        if (column := table.column(column_key(name))) is not None:
            return column
        if name.isdecimal() and 1 <= int(name) <= table.width:
            return int(name) - 1
        choices = ", ".join(table.header) or f"1 to {table.width}"
        raise InputError(
            f"{table.name} has no column '{name}'. For {option}, choose from {choices}."
        )

    def _stamp(self, row: Row, column: int) -> float:
        if not DATE.match(row.cells[column]):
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
        if column == self.time_column:
            return False
        if self.table.keys:
            key = self.table.keys[column]
            if _is_time_or_counter(key) or LABEL.fullmatch(key):
                return False
        # Text in the first row alone is a mistake to report. Look further only then, as the
        # second row of a live stream may be slow to come.
        firsts = ([_is_text(row.cells[column]) for row in self._peek(count)] for count in (1, 2))
        return not all(text and all(text) for text in firsts)

    def _find_time(self, options: ReadOptions) -> None:
        keys = self.table.keys or [""] * self.table.width
        columns = [
            at for at, key in enumerate(keys) if TIME.fullmatch(key) and at not in self.columns
        ]
        if options.time_column:
            columns = [self._named(options.time_column, "--time-column")]
        if options.time_unit:
            if len(columns) != 1:
                raise InputError(
                    f"{self.table.name}: it is unclear which column --time-unit is for. "
                    "Name it with --time-column."
                )
            clock = any(":" in row.cells[columns[0]] for row in self._peek(1))
            self.time_column, self._unit = columns[0], 1 if clock else TIME_UNITS[options.time_unit]
            return
        for column in columns:
            for unit, names in UNIT_NAMES.items():
                if re.search(rf"(^|_)({names})(_|$)", keys[column]):
                    self.time_column, self._unit = column, TIME_UNITS[unit]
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
        if columns and (self.fps is None or options.time_column):
            name = self.table.header[columns[0]] if self.table.header else columns[0] + 1
            raise InputError(
                f"{self.table.name}: the unit of column '{name}' is unclear. "
                "Give --time-unit, or name it time_s, time_ms, time_us or time_ns."
            )


def is_tracks(table: Table) -> bool:
    """Return whether a table has a row for each frame and actor."""
    return {"frame", "actor"} <= set(table.keys)


def is_unplaced(table: Table, options: ReadOptions) -> bool:
    """Return whether only their order places the rows, so a blank one has to keep its frame."""
    return not (options.time_column or any(map(_is_time_or_counter, table.keys)))


def _is_time_or_counter(key: str) -> bool:
    return bool(TIME.fullmatch(key) or COUNTER.fullmatch(key))


def _is_text(cell: str) -> bool:
    return ":" in cell or not (re.match(r"\W*\d", cell) or cell.casefold() in MISSING)
