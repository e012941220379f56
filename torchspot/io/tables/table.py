"""The one reader of CSV and TSV tables as people save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, compress, filterfalse, islice, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from torchspot.errors import InputError, listed
from torchspot.io.paths import MAX_TABLE_BYTES, check_size, open_binary, text_lines
from torchspot.io.tables.cells import Rule, column_key, number, split
from torchspot.io.tables.head import NUMERIC, IsHeader, holds_values, read_head


class Row(NamedTuple):
    """A row's number in its file, counted from 1, and its cells."""

    number: int
    cells: list[str]


class Flaw(NamedTuple):
    """Rows that are damaged, or whose cell in one column is, and what is wrong with the first."""

    rows: Sequence[int] | np.ndarray
    problem: str
    column: int | None = None
    cell: str = ""
    is_row: bool = True  # And not a message between the rows.


class Table:
    """Rows of text under an optional header. `lines` are those not yet read.

    `is_header` and `numeric` tell `read_head` where the table begins.

    >>> table = Table(["Trial 1", "Time (s);x", "0,5;2"], "a.csv", lambda keys: "time_s" in keys)
    >>> [(row.number, table.value(row, 0)) for row in table.rows()]
    [(3, 0.5)]
    """

    def __init__(
        self, lines: Iterable[str], name: str, is_header: IsHeader, *, numeric: bool = False
    ) -> None:
        lines = iter(lines)
        self.head = head = read_head(lines, name, is_header, numeric)
        self.name, self.header, self.width = name, head.header, head.width
        self.delimiter = head.dialect.delimiter
        self.keys = [column_key(cell) for cell in self.header]
        self.lines: Iterator[str] = chain(head.first_lines, lines)
        self._lines_read = len(head.above)
        self._padding = f" \t\r\n{self.delimiter}"
        # Joined files repeat their head.
        notes = filterfalse(holds_values, head.above)
        self._repeats = {line.rstrip(self._padding) for line in notes} - {""}
        self.strays = [Flaw([row], "comes before the table.", is_row=False) for row in head.stray]

    def rows(self) -> Iterator[Row]:
        """Yield the rows that are not blank, each of `width` cells, and refuse a damaged one."""
        numbers, texts, flaws = self.records(list(self.lines))
        if flaws:
            raise InputError(self.message(flaws[0]))
        for place, text in zip(numbers.tolist(), texts, strict=True):
            if cells := split(text, self.delimiter):
                yield Row(place, cells + [""] * (self.width - len(cells)))

    def parts(self, size: int) -> Iterator[list[str]]:
        """Yield the lines in one list or more of about `size`, none ending within quotes."""
        lines, quotes = list[str](), 0
        while more := list(islice(self.lines, size)):
            if lines and quotes % 2 == 0:
                yield lines
                lines = []
            lines += more
            quotes += text.count('"') if '"' in (text := "".join(more)) else 0
        yield lines

    def numbered(self, lines: list[str]) -> np.ndarray:
        """Take the table's next lines, and return their numbers in the file."""
        self._lines_read += len(lines)
        return np.arange(self._lines_read - len(lines), self._lines_read) + 1

    def records(self, lines: list[str]) -> tuple[np.ndarray, list[str], list[Flaw]]:
        """Take the table's next lines, and return the rows' numbers, their text and their flaws.

        Rows of blank cells and damaged rows stay, with no text. Empty lines, messages and repeats
        of the head are no rows.
        """
        numbers, dialect, problems = self.numbered(lines), self.head.dialect, dict[int, str]()
        others = []
        if dialect.stamped or dialect.names or self.delimiter == " ":
            foreign = np.fromiter(map(dialect.is_foreign, lines), bool, len(lines))
            cause = f"names other values than {listed(dialect.names)}. Write all on one line."
            others = [Flaw([row], cause, is_row=False) for row in numbers[foreign]]
            numbers, lines = numbers[~foreign], [*map(dialect.plain, compress(lines, ~foreign))]
        joined = "".join(lines)
        if '"' in joined and any(line.count('"') % 2 for line in lines):
            starts, lines, problems = self._with_line_breaks(lines)
            numbers = numbers[starts]
        texts = list(map(str.rstrip, lines, repeat(self._padding)))
        kept = np.ones(len(texts), bool)
        if any(line in joined for line in self._repeats):
            kept[:] = [text not in self._repeats for text in texts]
        counts = np.fromiter(map(str.count, texts, repeat(self.delimiter)), int, len(texts)) + 1
        odd = (counts > self.width) | (counts < max(self.head.least, 2))
        if ('"' in joined and '""' in joined) or "\0" in joined:
            odd |= [not text.strip(self._padding + '"') or "\0" in text for text in texts]
        odd[list(problems)] = True
        for index in np.flatnonzero(odd & kept).tolist():
            text, cells = texts[index], lines[index].count(self.delimiter) + 1
            if not text.strip(self._padding + '"'):
                texts[index], kept[index] = "", cells >= self.width
            elif problem := problems.get(index) or self._problem(text, cells):
                texts[index], problems[index] = "", problem
                kept[index] = bool(NUMERIC.fullmatch(text.partition(self.delimiter)[0]))
        flaws = [Flaw([numbers[at]], problems[at], is_row=kept[at]) for at in sorted(problems)]
        return numbers[kept], texts if kept.all() else [*compress(texts, kept)], flaws + others

    def _problem(self, text: str, cells: int) -> str | None:
        if "\0" in text:
            return "holds zero bytes, so it is damaged. Remove it."
        if cells < self.head.least:
            return f"has only {cells} of {self.width} cells."
        if cells > self.width and (cells := len(split(text, self.delimiter))) > self.width:
            return (
                f"has {cells} cells, but the table has {self.width} columns. "
                f"Name every column, and quote cells that hold {self.delimiter!r}."
            )
        return None

    def _with_line_breaks(self, lines: list[str]) -> tuple[list[int], list[str], dict[int, str]]:
        """Join the lines of quoted cells. Return where rows start, their text, and any problems."""
        starts, rows, problems, start = [], list[str](), {}, 0
        while start < len(lines):
            rest = map(lines.__getitem__, range(start, len(lines)))
            reader = csv.reader(rest, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            try:
                next(reader)
                count = reader.line_num
            except csv.Error as error:
                count, problems[len(rows)] = 1, f"{error}. Check its quotation marks."
            starts.append(start)
            rows.append("".join(lines[start : start + count]))
            start += count
        return starts, rows, problems

    def column(self, key: str) -> int | None:
        """Return the position of the column with this key, if there is one."""
        if self.keys.count(key) > 1:
            raise InputError(f"{self.name} has more than one column '{key}'. Keep one.")
        return self.keys.index(key) if key in self.keys else None

    @property
    def is_own(self) -> bool:
        """Whether this is a track table as the library writes it, which needs no other sign."""
        return {"frame", "actor"} <= set(self.keys)

    def position(self, name: str, option: str) -> int:
        """Return the column with this name, or at this position from 1."""
        if self.header.count(name) == 1:
            return self.header.index(name)
        if (column := self.column(column_key(name))) is not None:
            return column
        if name.isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        choices = ", ".join(self.header) or f"1 to {self.width}"
        raise InputError(
            f"{self.name} has no column '{name}'. For {option}, choose from {choices}."
        )

    def apply(self, rule: Rule, text: str) -> float:
        """Read a cell's text by a rule. Between commas, a quoted 1,200 may be either number."""
        if self.delimiter == "," and re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
            raise ValueError("may mean thousands or decimals. Remove the comma")
        return rule(text)

    def value(self, row: Row, column: int, rule: Rule = number) -> float:
        """Read one cell of a row, or refuse it."""
        try:
            return self.apply(rule, row.cells[column])
        except ValueError as error:
            raise self.bad_cell(row, column, str(error)) from None

    def error(self, row: int, problem: str) -> InputError:
        """Return an error that names the file and the row."""
        return InputError(self.message(Flaw([row], problem)))

    def bad_cell(self, row: Row, column: int, problem: str) -> InputError:
        """Return an error that also names the column and quotes the cell."""
        return InputError(self.message(Flaw([row.number], problem, column, row.cells[column])))

    def message(self, flaw: Flaw) -> str:
        """Say where a flaw first is, and what it is."""
        place = f"{self.name}, row {flaw.rows[0]}:"
        if flaw.column is None:
            return f"{place} {flaw.problem}"
        return f"{place} '{flaw.cell}' in column {self.title(flaw.column)} {flaw.problem}."

    def title(self, column: int) -> str:
        """Return a column's name, or else its position from 1."""
        return "".join(self.header[column : column + 1]) or str(column + 1)


@contextmanager
def open_table(path: Path, is_header: IsHeader, *, numeric: bool = False) -> Iterator[Table]:
    """Open a file as a table."""
    check_size(path, MAX_TABLE_BYTES)
    with open_binary(path) as file:
        yield Table(text_lines(file, str(path)), str(path), is_header, numeric=numeric)
