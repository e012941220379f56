"""Finding where a table begins, below any title and notes, and what parts its cells."""

import csv
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from torchspot.errors import InputError
from torchspot.io.tables.cells import column_key, trimmed

NUMERIC = re.compile(r"[-+\u2212]?[.,]?\d[\d.,:]*(e[-+]?\d+)?|nan|\d{4}-\d\d-\d\d[T ]\d.*", re.I)

IsHeader = Callable[[list[str]], bool]


class Head(NamedTuple):
    """A table's beginning. `first_lines` are rows that had to be read to find it."""

    delimiter: str
    header: list[str]
    width: int
    lines_above: int = 0
    header_line: str = ""
    first_lines: tuple[str, ...] = ()


def read_head(lines: Iterator[str], name: str, is_header: IsHeader, numeric: bool) -> Head:
    """Read up to the first line whose keys satisfy `is_header`.

    If `numeric` is set and a line of numbers comes first, the header is the line above it with
    as many cells, if any.
    """
    above: list[str] = []
    for line in lines:
        delimiter = _delimiter(line)
        cells = split(line, delimiter)
        numbers = [bool(NUMERIC.fullmatch(cell)) for cell in cells if cell]
        if not any(numbers) and is_header([column_key(cell) for cell in cells]):
            return Head(delimiter, cells, len(cells), len(above) + 1, line)
        # A pair such as "Rate,50" is a note above the table.
        if numeric and any(numbers) and (numbers[0] or len(numbers) > 2):
            return _head_of_numbers(above, line, lines, delimiter)
        above.append(line)
    text = [line for line in above if line.strip()]
    if not (numeric and text):
        return Head(",", [], 0)
    if len(text) > 1:
        raise InputError(f"{name} holds no rows of numbers. Give a row for each frame.")
    delimiter = _delimiter(text[0])
    header = split(text[0], delimiter)
    return Head(delimiter, header, len(header))


def split(line: str, delimiter: str) -> list[str]:
    """Return the cells of one line."""
    try:
        return trimmed(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
    except csv.Error:  # A very wide row is one overlong cell under the wrong delimiter.
        return []


def _head_of_numbers(above: list[str], line: str, below: Iterator[str], delimiter: str) -> Head:
    cells, first_lines = split(line, delimiter), [line]
    # pandas heads unnamed columns 0, 1, 2, which only the next row tells from whole numbers.
    numbers = [cell for cell in cells if NUMERIC.fullmatch(cell)]
    if len(numbers) > 1 and numbers == [str(index) for index in range(len(numbers))]:
        first_lines.append(next(below, ""))
        if not above and (not cells[0] or "." in first_lines[1]):
            above = [first_lines.pop(0)]
    candidates = [split(text.lstrip("# "), delimiter) for text in above]
    header, header_line = [], ""
    if fitting := [names for names in candidates if len(names) >= len(cells)]:
        header = fitting[-1] if len(cells) <= 2 else max(fitting, key=len)
        if not NUMERIC.fullmatch(header[-1]):
            header_line = above[candidates.index(header)]
    return Head(delimiter, header, len(header or cells), len(above), header_line, (*first_lines,))


def _delimiter(line: str) -> str:
    # The comma comes last, since it is the decimal mark wherever the others are used.
    for delimiter in "\t;|,":
        if len(split(line, delimiter)) > 1:
            return delimiter
    words = line.split()
    if len(words) > 1 and all(NUMERIC.fullmatch(word) for word in words):
        return " "
    return next((delimiter for delimiter in "\t;" if delimiter in line), ",")
