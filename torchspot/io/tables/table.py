"""The one reader of CSV and TSV tables as people save them."""

import copy
import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, tee
from math import isfinite, nan
from pathlib import Path
from typing import NamedTuple

import numpy as np

from torchspot.errors import InputError
from torchspot.io.paths import MAX_TABLE_BYTES, check_size, open_binary, text_lines
from torchspot.io.tables.cells import MISSING, clock_seconds, column_key, trimmed
from torchspot.io.tables.head import IsHeader, read_head, split


class Row(NamedTuple):
    """A row's number in its file, counted from 1, and its cells."""

    number: int
    cells: list[str]


class Table:
    """Rows of text under an optional header, read no further ahead than they are asked for.

    `is_header` and `numeric` tell `read_head` where the table begins.

    >>> table = Table(["Trial 1", "Time (s);x", "0,5;2"], "a.csv", lambda keys: "time_s" in keys)
    >>> [(row.number, table.number(row, 0)) for row in table.rows()]
    [(3, 0.5)]
    """

    def __init__(
        self, lines: Iterable[str], name: str, is_header: IsHeader, *, numeric: bool = False
    ) -> None:
        lines = iter(lines)
        head = read_head(lines, name, is_header, numeric)
        self.name, self.header = name, head.header
        self.delimiter, self.width = head.delimiter, head.width
        self._lines: Iterator[str] = chain(head.first_lines, lines)
        self._lines_above = head.lines_above
        self._header_line = head.header_line  # Joined files repeat it.
        self.keys = [column_key(cell) for cell in self.header]

    def rows(self, *, keep_blank: bool = False) -> Iterator[Row]:
        """Yield rows of `width` cells. `keep_blank` keeps rows of empty cells between others."""
        reader = csv.reader(
            self._lines, delimiter=self.delimiter, skipinitialspace=True, strict=True
        )
        blanks: list[Row] = []
        number = self._lines_above + 1
        try:
            for raw in reader:
                cells = trimmed(raw)
                row = Row(number, cells + [""] * (self.width - len(cells)))
                number = self._lines_above + reader.line_num + 1
                if "\0" in "".join(cells):
                    raise self.error(row, "holds zero bytes, so it is damaged. Remove it.")
                if len(cells) > self.width:
                    raise self.error(
                        row,
                        f"has {len(cells)} cells, but the table has {self.width} columns. "
                        f"Name every column, and quote cells that hold {self.delimiter!r}.",
                    )
                if cells and not (self._header_line and cells == self.header):
                    yield from blanks
                    blanks.clear()
                    yield row
                elif keep_blank and not cells and max(len(raw), 1) >= self.width:
                    blanks.append(row)
        except csv.Error as error:
            raise self.error(Row(number, []), f"{error}. Check its quotation marks.") from error

    def filled_lines(self, *, keep_blank: bool = False) -> tuple[np.ndarray, list[str]]:
        """Return the numbers and text of the lines that `rows` would use, and leave them unread."""
        lines = list(self._lines)
        self._lines = iter(lines)
        padding = f" \t\r\n{self.delimiter}"
        texts = np.array([line.rstrip(padding) for line in lines], object)
        filled = np.array([bool(text.strip(padding + '"')) for text in texts], bool)
        kept = filled & (texts != self._header_line.rstrip(padding))
        if keep_blank and kept.any():
            for index in np.flatnonzero(~filled[: np.flatnonzero(kept)[-1]]):
                kept[index] = lines[index].count(self.delimiter) + 1 >= self.width
        return np.flatnonzero(kept) + self._lines_above + 1, texts[kept].tolist()

    def look_ahead(self, *, keep_blank: bool = False) -> list[Row]:
        """Return all rows, and leave them unread."""
        self._lines, ahead = tee(self._lines)
        rows = list(self.rows(keep_blank=keep_blank))
        self._lines = ahead
        return rows

    def opening(self, size: int) -> "Table":
        """Return a table of the next `size` lines, and leave them unread."""
        lines = list(islice(self._lines, size))
        self._lines = chain(lines, self._lines)
        return self._of(lines)

    def parts(self, size: int) -> Iterator["Table"]:
        """Yield the rows as one table or more, of `size` lines or more, so as not to hold them all.

        None ends within quotes, or in a blank row, whose meaning depends on what follows.
        """
        lines: list[str] = []
        quotes = 0
        while more := list(islice(self._lines, size)):
            ends_in_row = lines and re.search(r"\d", lines[-1]) and lines[-1] != self._header_line
            if ends_in_row and quotes % 2 == 0 and len(more) == size:
                yield self._of(lines)
                self._lines_above += len(lines)
                lines = []
            lines += more
            quotes += "".join(more).count('"')
        yield self._of(lines)

    def _of(self, lines: list[str]) -> "Table":
        part = copy.copy(self)
        part._lines = iter(lines)
        return part

    def next_header(self) -> list[str]:
        """Take the next line that is not blank as one more of the header, and return its cells."""
        for line in self._lines:
            self._lines_above += 1
            if cells := split(line, self.delimiter):
                return cells
        return []

    def column(self, key: str) -> int | None:
        """Return the position of the column with this key, if there is one."""
        if self.keys.count(key) > 1:
            raise InputError(f"{self.name} has more than one column '{key}'. Keep one.")
        return self.keys.index(key) if key in self.keys else None

    def number(self, row: Row, column: int) -> float:
        """Return a cell as a number, with a decimal point or comma. A missing value is NaN."""
        text = row.cells[column]
        if text.casefold() in MISSING:
            return nan
        if self.delimiter == "," and re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
            raise self.bad_cell(row, column, "may mean thousands or decimals. Remove the comma")
        try:
            value = float(text.replace(",", ".").replace("\u2212", "-"))
        except ValueError:
            remedy = "Write it like -1234.5, with no unit or thousands mark, or clear it"
            raise self.bad_cell(row, column, f"is no number. {remedy}") from None
        if not isfinite(value):
            raise self.bad_cell(row, column, "is not finite. Correct it or leave it blank")
        return value

    def frame(self, row: Row, column: int) -> int:
        """Return a cell as a frame number."""
        text = row.cells[column]
        # 1.000 is left out, as it is a thousand in much of the world.
        if match := re.fullmatch(r"\+?(\d{1,15})(?:[.,](?!000$)0+)?", text):
            return int(match[1])
        # numpy.savetxt gives every digit, but a spreadsheet's 1.26E+03 has lost the last.
        match = re.fullmatch(r"\d\.(\d+)e\+?(0?\d)", text, re.I)
        if match and len(match[1]) >= int(match[2]) and float(text).is_integer():
            return int(float(text))
        raise self.bad_cell(row, column, "is no frame. Count from 0, in plain digits like 1234")

    def seconds(self, row: Row, column: int) -> float:
        """Return a cell such as `62.5`, `1:02.5` or `0:01:02.5` as seconds."""
        text = row.cells[column]
        value = clock_seconds(text) if ":" in text else self.number(row, column)
        if value is None or not isfinite(value):
            raise self.bad_cell(row, column, "is no time. Write it like 62.5 or 1:02.5")
        return value

    def error(self, row: Row, problem: str) -> InputError:
        """Return an error that names the file and the row."""
        return InputError(f"{self.name}, row {row.number}: {problem}")

    def bad_cell(self, row: Row, column: int, problem: str) -> InputError:
        """Return an error that also names the column and quotes the cell."""
        name = self.header[column] if self.header else column + 1
        return self.error(row, f"'{row.cells[column]}' in column {name} {problem}.")


@contextmanager
def open_table(path: Path, is_header: IsHeader, *, numeric: bool = False) -> Iterator[Table]:
    """Open a file as a table."""
    check_size(path, MAX_TABLE_BYTES)
    with open_binary(path) as file:
        yield Table(text_lines(file, str(path)), str(path), is_header, numeric=numeric)
