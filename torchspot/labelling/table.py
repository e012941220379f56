"""A label table that is edited row by row, and is whole on disk after every change."""

import codecs
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, repeat
from pathlib import Path

import numpy as np

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.atomic import check_output, is_device, locked, write
from torchspot.io.labels.checks import checked_files
from torchspot.io.labels.export import LABEL_COLUMNS, record, relative
from torchspot.io.labels.formats import delimited
from torchspot.io.labels.source import LabelSource
from torchspot.io.labels.timeline import ROUNDING_S, Timeline
from torchspot.io.options import ReadOptions
from torchspot.io.tables.cells import DELIMITERS, column_key, csv_text, escaped, split

UNDOS = 200

OF_THE_FILE = ("file", "subject", "tracks")
PLACE = ("start_frame", "end_frame", "start_s", "end_s", "frame", "time_s")
"""The columns that hold an event's bounds."""


@dataclass(frozen=True, eq=False)
class Row:
    """A row and what it says. With no event it only lists a recording.

    `text` is the row as the file has it, once it is there. `is_new` if this process made it.
    """

    file: Path
    event: Event | None
    cells: tuple[str, ...] = ()
    text: str = ""
    is_new: bool = False


@dataclass(frozen=True)
class Sheet:
    """A table's whole content. `top` is all before the rows, and `notes` all before the header."""

    delimiter: str
    header: tuple[str, ...] = LABEL_COLUMNS
    rows: tuple[Row, ...] = ()
    newline: str = "\n"
    notes: str = ""
    top: str = ""
    counts_from_start: bool = True
    """Whether its seconds are those that its frames have."""

    @cached_property
    def keys(self) -> list[str]:
        return [*map(column_key, self.header)]

    @cached_property
    def by_file(self) -> Mapping[Path, list[Row]]:
        rows = defaultdict(list)
        for row in self.rows:
            rows[row.file].append(row)
        return dict(rows)

    @cached_property
    def events(self) -> Mapping[Path, list[Event]]:
        """Each listed recording's events and markers, in order of time."""
        return {
            file: sorted((row.event for row in rows if row.event), key=lambda e: e.start_frame)
            for file, rows in self.by_file.items()
        }

    @cached_property
    def actors(self) -> set[str]:
        return {row.event.actor for row in self.rows if row.event and row.event.actor}

    @property
    def decimal_mark(self) -> str:
        """That of its times. A spreadsheet that expects a comma takes 3.8 for a date."""
        columns = [n for n, key in enumerate(self.keys) if key in PLACE and self.delimiter != ","]
        cells = (cell for n in columns for row in self.rows for cell in row.cells[n : n + 1])
        return next((mark for cell in cells for mark in ",." if mark in cell), ".")

    def cell(self, rows: Iterable[Row], key: str) -> str:
        """Return the first value that any of the rows has in a column."""
        cells = (dict(zip(self.keys, row.cells, strict=False)).get(key) for row in rows)
        return next(filter(None, cells), "") if key in self.keys else ""

    def line(self, cells: Sequence[str]) -> str:
        return csv_text([cells], self.delimiter, self.newline)

    def with_cells(self, row: Row, values: Mapping[str, object]) -> Row:
        """Return a row with these values in the columns that there are."""
        old = (*row.cells, *[""] * len(self.keys))
        cells = [str(values.get(key, old[n])) for n, key in enumerate(self.keys)]
        return replace(row, cells=tuple(cells), text=self.line(cells))

    def content(self) -> str:
        top = self.top or self.notes + self.line(self.header)
        return top + "".join(row.text for row in self.rows)


def check_name(path: Path) -> None:
    """Refuse a name that is not that of a label table."""
    if path.suffix.lower() not in DELIMITERS or is_device(path):
        raise InputError(
            f"{path} is no name for a label table. End it in .csv or .tsv; "
            "`torchspot convert` turns that into other formats, and those into it."
        )


class LabelTable:
    """Rows that nobody edits stay as they were typed, and so do all columns.

    What another program writes to the file is read before the next change.
    """

    def __init__(
        self, path: Path, timelines: Mapping[Path, Timeline], options: ReadOptions
    ) -> None:
        check_name(path)
        check_output(path, timelines)
        self.path, self.timelines, self._options = path, timelines, options
        self.tracks: dict[Path, Path] = {}
        """The tracks that new rows of a recording name, unless it has some."""
        self._earlier, self._later = deque[Sheet](maxlen=UNDOS), list[Sheet]()
        self._stamp, self.sheet = self._stamp_now(), self._read()

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    @property
    def can_redo(self) -> bool:
        return bool(self._later)

    def refresh(self) -> None:
        """Read the file again if someone else has changed it."""
        if (stamp := self._stamp_now()) != self._stamp:
            # A file that is gone is written anew at the next change, so that nothing is lost.
            self.sheet, self._stamp = self._read() if stamp else self.sheet, stamp
            self._earlier.clear()
            self._later.clear()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Save all changes within as one step. If anything fails, nothing has changed."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with locked(self.path):
            self.refresh()
            before = self.sheet
            try:
                yield
                if self.sheet is not before:
                    self._write(self.sheet)
                    self._earlier.append(replace(before))  # Without what it has cached.
                    self._later.clear()
            except BaseException:
                self.sheet = before
                raise

    def step(self, back: bool) -> tuple[Sheet, Sheet]:
        """Undo or redo a change, and return the content before and after."""
        source, target = (self._earlier, self._later) if back else (self._later, self._earlier)
        with locked(self.path):
            self.refresh()
            if not source:
                raise InputError(f"There is nothing to {'undo' if back else 'redo'}.")
            before = self.sheet
            self._write(source[-1])
            self.sheet = source.pop()
            target.append(replace(before))
        return before, self.sheet

    def put(
        self, file: Path, added: Sequence[Event | None] = (), removed: Iterable[Row] = ()
    ) -> None:
        """Remove rows of a recording, and add a row for each event."""
        gone = set(removed)
        kept = [row not in gone for row in self.sheet.rows]
        for event in added:
            row = self._filled(Row(file, event, is_new=True), None)
            self.sheet = replace(self.sheet, rows=(*self.sheet.rows, row))
        if gone:
            rows = compress(self.sheet.rows, chain(kept, repeat(True)))
            self.sheet = replace(self.sheet, rows=tuple(rows))

    def alter(self, row: Row, event: Event) -> None:
        """Give a row another event, and keep its place and its other cells."""
        place = self.sheet.rows.index(row)
        new, rows = self._filled(replace(row, event=event), row.event), self.sheet.rows
        self.sheet = replace(self.sheet, rows=(*rows[:place], new, *rows[place + 1 :]))

    def _filled(self, row: Row, earlier: Event | None) -> Row:
        """Return a row whose cells say what it does. It may add columns that are needed."""
        sheet, event, values = self.sheet, row.event, dict[str, object]()
        if not row.cells:
            given = {"file": row.file, "tracks": self.tracks.get(row.file)}
            for key in OF_THE_FILE:
                stored = sheet.cell(sheet.by_file.get(row.file, ()), key)
                values[key] = stored or self._named(given.get(key))
            if "file" not in sheet.keys and {*sheet.by_file} == {row.file}:
                del values["file"]
        for key in ("label", "actor", "layer") if event else ():
            if not earlier or getattr(event, key) != getattr(earlier, key):
                values[key] = escaped(getattr(event, key) or "")
        if event and not (earlier and earlier.span == event.span):
            values |= dict.fromkeys(PLACE, "") | self._place(row.file, event)
        self._add_columns([key for key, value in values.items() if value != ""])
        return self.sheet.with_cells(row, values)

    def _named(self, path: Path | None) -> str:
        return escaped(relative(path, self.path.parent.resolve())) if path else ""

    def _place(self, file: Path, event: Event) -> dict[str, object]:
        """Return an event's bounds in the columns that the table has, or else in frames."""
        timeline, keys = self.timelines[file], set(self.sheet.keys)
        if self.sheet.counts_from_start and not timeline.origin_s:
            start_s, end_s = timeline.seconds(event.span).tolist()
            event = replace(event, start_s=start_s, end_s=end_s)
        known = record("", event)
        if event.length == 1:
            known |= {"frame": event.start_frame, "time_s": known.get("start_s")}
        usable = {key for key in keys if known.get(key) is not None}
        columns = set().union(*(place for place in delimited.PLACES if place <= usable))
        chosen = (key for key in PLACE if key in (columns or delimited.PLACES[0]))
        return {key: str(known[key]).replace(".", self.sheet.decimal_mark) for key in chosen}

    def _add_columns(self, keys: Sequence[str]) -> None:
        if missing := [key for key in keys if key not in self.sheet.keys]:
            sheet = replace(self.sheet, header=(*self.sheet.header, *missing), top="")
            rows = (
                sheet.with_cells(row, {"file": self._named(row.file)} if "file" in missing else {})
                for row in sheet.rows
            )
            self.sheet = replace(sheet, rows=tuple(rows))

    def _stamp_now(self) -> tuple[int, ...] | None:
        if not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_mtime_ns, status.st_size, status.st_ino

    def _write(self, sheet: Sheet) -> None:
        write(self.path, sheet.content())
        self._stamp = self._stamp_now()

    def _read(self) -> Sheet:
        source = LabelSource(self.path, self._options, "readable")
        if not (self.path.exists() and source.content.strip()):
            return Sheet(DELIMITERS[self.path.suffix.lower()])
        labels = delimited.read(source)
        typed = dict(zip(labels["place"].tolist(), labels["start_s"].tolist(), strict=True))
        files = dict(zip(typed, map(Path, labels["file"]), strict=True))
        events = {
            place: event
            for checked in checked_files(source, labels)
            for place, event in zip(checked.places, checked.file.events, strict=True)
        }
        shifts = np.array([typed[at] - (e.start_s or 0) for at, e in events.items()], float)
        steps = [
            self.timelines[files[at]].step if files[at] in self.timelines else np.inf
            for at in events
        ]
        table, lines = source.table(delimited.is_header), [*source.lines()]
        newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
        lines[-1] += "" if lines[-1].endswith(("\r", "\n")) else newline
        found = [*table.rows()]
        starts = [row.number - 1 for row in found] + [len(lines)]
        rows = (
            Row(files[number], events.get(number), tuple(cells), "".join(lines[start:stop]))
            for (number, cells), start, stop in zip(found, starts, starts[1:], strict=False)
        )
        above = [split(line, table.delimiter) for line in lines[: starts[0]]].index(table.header)
        mark = "\ufeff" * source.content.startswith(codecs.BOM_UTF8)
        notes, top = (mark + "".join(lines[:count]) for count in (above, starts[0]))
        agree = not (abs(shifts) > np.add(steps, ROUNDING_S)).any()
        return Sheet(table.delimiter, (*table.header,), (*rows,), newline, notes, top, agree)
