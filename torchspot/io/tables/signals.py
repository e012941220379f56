"""What the columns of a signal or a track table mean."""

import re
from collections.abc import Generator, Iterable
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any

import numpy as np

from torchspot.errors import InputError
from torchspot.io.frames import Frame
from torchspot.io.options import TIME_UNITS, ReadOptions
from torchspot.io.tables.cells import MISSING, column_key
from torchspot.io.tables.columns import Columns
from torchspot.io.tables.table import Row, Table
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
DATE = re.compile(r"\d{4}[-/]\d\d[-/]")
OTHER_DATE = re.compile(r"\d\d?[-/. ](\d\d?|\D{3,9})[-/. ]\d{2,4}\b")
"""Such as 01/02/2024, where the order of day and month is anyone's guess."""

PLAIN_SECONDS = (5e-5, 0.5)
"""Steps that need no unit. Smaller ones may be a spreadsheet's days, larger ones milliseconds."""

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
        self._origin: Any = None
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

    def recording(self, parts: Iterable[Columns]) -> ArrayRecording:
        """Return the rows of a table's successive parts as frames, the first at 0 s."""
        values, times, latest = [], [], -1.0
        for columns in parts:
            if (seconds := self.all_times(columns)) is not None:
                columns.refuse(np.diff(seconds, prepend=latest) <= 0, TOO_EARLY, self.time_column)
                times.append(seconds)
                latest = seconds.max(initial=latest)
            values.append(self.all_values(columns))
        recording = ArrayRecording(
            np.concatenate(values),
            fps=self.fps,
            times=np.concatenate(times) if times else None,
            name=self.table.name,
            channels=self.channels,
        )
        if isinstance(self._origin, float):
            recording.origin_s = self._origin * self._unit
        return recording

    def all_values(self, columns: Columns) -> np.ndarray:
        """Return every row's channels."""
        values = np.empty((len(columns), len(self.columns)), np.float32)
        for index, column in enumerate(self.columns):
            values[:, index] = columns.numbers(column)
        return values

    def all_times(self, columns: Columns) -> np.ndarray | None:
        """Return every row's seconds since the first row ever given, if the table has a time."""
        if (column := self.time_column) is None:
            return None
        stamps: Any
        if is_date := DATE.match(self._first_cell(column)):
            text = columns.text(column)
            stamps = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        else:
            stamps = columns.seconds(column)
        columns.refuse(pd.isna(stamps), "is no time. Write it like the other rows", column)
        if len(stamps) == 0:
            return np.empty(0)
        self._origin = stamps[0] if self._origin is None else self._origin
        elapsed = stamps - self._origin
        return (elapsed.total_seconds().to_numpy() if is_date else elapsed) * self._unit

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
            moment = datetime.fromisoformat(row.cells[column].replace("/", "-"))
        except ValueError:
            problem = "is no date. Write it like 2024-01-31 12:00:00.5"
            raise self.table.bad_cell(row, column, problem) from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def _peek(self, count: int) -> list[Row]:
        rows = list(islice(self.rows, count))
        self.rows = chain(rows, self.rows)
        return rows

    def _first_cell(self, column: int) -> str:
        return next((row.cells[column] for row in self._peek(1)), "")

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
        if options.time_column:
            columns = [self._named(options.time_column, "--time-column")]
        else:
            keys = enumerate(self.table.keys)
            columns = [at for at, key in keys if TIME.fullmatch(key) and at not in self.columns]
        usable = [at for at in columns if not OTHER_DATE.match(self._first_cell(at))]
        if options.time_unit and len(usable or columns) != 1:
            raise InputError(
                f"{self.table.name}: it is unclear which column --time-unit is for. "
                "Name it with --time-column."
            )
        for unit_of in (self._named_unit, self._evident_unit):
            for column in usable:
                if unit := options.time_unit or unit_of(column):
                    clock = ":" in self._first_cell(column)
                    self.time_column, self._unit = column, 1.0 if clock else TIME_UNITS[unit]
                    return
        if not columns or (self.fps and not options.time_column):
            return
        if not usable:
            problem = "is no ISO date. Write it like 2024-01-31 12:00:00.5, or give --fps"
            raise self.table.bad_cell(self._peek(1)[0], columns[0], problem)
        name = self.table.header[usable[0]] if self.table.header else usable[0] + 1
        raise InputError(
            f"{self.table.name}: the unit of column '{name}' is unclear. Give --time-unit, or name "
            "it time_s, time_ms, time_us or time_ns. If it counts in another unit, give --fps."
        )

    def _named_unit(self, column: int) -> str | None:
        words = self.table.keys[column].split("_") if self.table.keys else []
        for unit, names in UNIT_NAMES.items():
            if any(re.fullmatch(names, word) for word in words):
                return unit
        return None

    def _evident_unit(self, column: int) -> str | None:
        rows = self._peek(100 if "actor" in self.table.keys else 2)  # Actors share their times.
        if len(rows) < 2 or ":" in rows[0].cells[column]:
            return "s"
        steps = np.diff(np.unique([self._stamp(row, column) for row in rows]))
        return "s" if len(steps) and PLAIN_SECONDS[0] <= steps[0] < PLAIN_SECONDS[1] else None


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
