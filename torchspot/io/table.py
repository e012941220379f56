"""The one reader of CSV and TSV tables as people save them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, tee
from math import isfinite, nan
from pathlib import Path
from typing import NamedTuple

import numpy as np

from torchspot.errors import InputError
from torchspot.io.paths import MAX_TABLE_BYTES, check_size, unreadable

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
NUMERIC = re.compile(r"[-+\u2212]?[.,]?\d[\d.,:]*(e[-+]?\d+)?|nan|\d{4}-\d\d-\d\d[T ]\d.*", re.I)
CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")
FORMULA = re.compile(r"'*[=+\-@\s]")

IsHeader = Callable[[list[str]], bool]


class Row(NamedTuple):
    """A row's number in its file, counted from 1, and its cells."""

    number: int
    cells: list[str]


class Table:
    """Rows of text under an optional header, read no further ahead than they are asked for.

    The header is the first line whose keys satisfy `is_header`. If a line of numbers comes before
    that and `numeric` is set, the header is the line above it with as many cells, if any.

    >>> table = Table(["Trial 1", "Time (s);x", "0,5;2"], "a.csv", lambda keys: "time_s" in keys)
    >>> [(row.number, table.number(row, 0)) for row in table.rows()]
    [(3, 0.5)]
    """

    def __init__(
        self, lines: Iterable[str], name: str, is_header: IsHeader, *, numeric: bool = False
    ) -> None:
        self.name = name
        self.header: list[str] = []
        self.width = 0
        self._lines = text_lines(lines, name)
        self.delimiter = ","
        self._lines_above = 0
        self._header_line = ""  # Joined files repeat it.
        self._find_start(is_header, numeric)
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
                cells = _trimmed(raw)
                row = Row(number, cells + [""] * (self.width - len(cells)))
                number = self._lines_above + reader.line_num + 1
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

    def next_header(self) -> list[str]:
        """Take the next line that is not blank as one more of the header, and return its cells."""
        for line in self._lines:
            self._lines_above += 1
            if cells := _split(line, self.delimiter):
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
        # 1.000 is left out, as it is a thousand in much of the world.
        if match := re.fullmatch(r"\+?(\d{1,15})(?:[.,](?!000$)0+)?", row.cells[column]):
            return int(match[1])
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

    def _find_start(self, is_header: IsHeader, numeric: bool) -> None:
        above: list[str] = []
        for line in self._lines:
            self.delimiter = _delimiter(line)
            cells = _split(line, self.delimiter)
            numbers = [bool(NUMERIC.fullmatch(cell)) for cell in cells if cell]
            if not any(numbers) and is_header([column_key(cell) for cell in cells]):
                self.header, self.width, self._lines_above = cells, len(cells), len(above) + 1
                self._header_line = line
                return
            # A pair such as "Rate,50" is a note above the table.
            if numeric and any(numbers) and (numbers[0] or len(numbers) > 2):
                self._start_at_numbers(line, above)
                return
            above.append(line)
        text = [line for line in above if line.strip()]
        if numeric and len(text) > 1:
            raise InputError(f"{self.name} holds no rows of numbers. Give a row for each frame.")
        if numeric and text:
            self.header = _split(text[0], _delimiter(text[0]))
            self.width = len(self.header)

    def _start_at_numbers(self, line: str, above: list[str]) -> None:
        cells = _split(line, self.delimiter)
        ahead = [line]
        # pandas heads unnamed columns 0, 1, 2, which only the next row tells from whole numbers.
        names = [cell for cell in cells if NUMERIC.fullmatch(cell)]
        if len(names) > 1 and names == [str(index) for index in range(len(names))]:
            ahead.append(next(self._lines, ""))
            if not above and (not cells[0] or "." in ahead[1]):
                above = [ahead.pop(0)]
        candidates = [_split(text.lstrip("# "), self.delimiter) for text in above]
        fitting = [names for names in candidates if len(names) >= len(cells)]
        if fitting:
            self.header = fitting[-1] if len(cells) <= 2 else max(fitting, key=len)
            if not NUMERIC.fullmatch(self.header[-1]):
                self._header_line = above[candidates.index(self.header)]
        self.width = len(self.header or cells)
        self._lines_above, self._lines = len(above), chain(ahead, self._lines)


def text_lines(lines: Iterable[str], name: str) -> Iterator[str]:
    """Yield a file's lines, or say that it is no text."""
    try:
        for line in lines:
            if "\0" in line:
                raise UnicodeError
            yield line
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error


@contextmanager
def open_table(path: Path, is_header: IsHeader, *, numeric: bool = False) -> Iterator[Table]:
    """Open a UTF-8 file as a table."""
    check_size(path, MAX_TABLE_BYTES)
    try:
        file = path.open(encoding="utf-8-sig", newline="")
    except OSError as error:
        raise unreadable(path, error) from error
    with file:
        yield Table(file, str(path), is_header, numeric=numeric)


def column_key(name: str) -> str:
    """Return a column's name without its case, spacing and punctuation.

    >>> column_key(" Start (s)"), column_key("endFrame")
    ('start_s', 'end_frame')
    """
    return re.sub(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z])", "_", name).strip("_").lower()


def clock_seconds(text: str) -> float | None:
    """Return `[hours:]minutes:seconds` as seconds, or None for other text."""
    if not (match := CLOCK.fullmatch(text)):
        return None
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


def escaped(text: str) -> str:
    """Return text that no spreadsheet runs as a formula. `unescaped` is the inverse.

    >>> escaped("=1+1"), unescaped(escaped("'=1+1"))
    ("'=1+1", "'=1+1")
    """
    return "'" + text if FORMULA.match(text) else text


def unescaped(text: str) -> str:
    """Return the text that `escaped` was given."""
    return text.removeprefix("'") if FORMULA.match(text) else text


def _delimiter(line: str) -> str:
    # The comma comes last, since it is the decimal mark wherever the others are used.
    for delimiter in "\t;|,":
        if len(_split(line, delimiter)) > 1:
            return delimiter
    words = line.split()
    if len(words) > 1 and all(NUMERIC.fullmatch(word) for word in words):
        return " "
    return next((delimiter for delimiter in "\t;" if delimiter in line), ",")


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return _trimmed(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
    except csv.Error:  # A very wide row is one overlong cell under the wrong delimiter.
        return []


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
