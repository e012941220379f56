"""The text of a table's cells: names, numbers, times, missing values and formulas."""

import csv
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from torchspot.lazy import pd

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
DELIMITERS = {".csv": ",", ".tsv": "\t"}
CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")
FORMULA = re.compile(r"'*[=+\-@\s]")

Rule = Callable[[str], float]
"""Reads a cell, or raises a `ValueError` that says what is wrong with it."""


def number(text: str) -> float:
    """Read a number with a decimal point or comma. A missing value is NaN."""
    if text.casefold() in MISSING:
        return math.nan
    try:
        value = float(text.replace(",", ".").replace("\u2212", "-").replace("_", " "))
    except ValueError:
        remedy = "Write it like -1234.5, with no unit or thousands mark, or clear it"
        raise ValueError(f"is no number. {remedy}") from None
    if not math.isfinite(value):
        raise ValueError("is not finite. Correct it or leave it blank")
    return value


def frame(text: str) -> int:
    """Read a frame number."""
    # 1.000 is left out, as it is a thousand in much of the world.
    if match := re.fullmatch(r"\+?(\d{1,15})(?:[.,](?!000$)0+)?", text):
        return int(match[1])
    # numpy.savetxt gives every digit, but a spreadsheet's 1.26E+03 has lost the last.
    match = re.fullmatch(r"\d\.(\d+)e\+?(0?\d)", text, re.I)
    if match and len(match[1]) >= int(match[2]) and float(text).is_integer():
        return int(float(text))
    raise ValueError("is no frame. Count from 0, in plain digits like 1234")


def seconds(text: str) -> float:
    """Read a time such as `62.5`, `1:02.5` or `0:01:02.5`."""
    value = clock_seconds(text) if ":" in text else number(text)
    if value is None or not math.isfinite(value):
        raise ValueError("is no time. Write it like 62.5 or 1:02.5")
    return value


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


def csv_text(rows: Iterable[Iterable[object]], delimiter: str = ",", newline: str = "\n") -> str:
    """Return rows as a table's text.

    >>> csv_text([["a", 1], ["b,c", None]])
    'a,1\\n"b,c",\\n'
    """
    lines: list[str] = []
    # csv quotes only the line breaks that it writes itself, so it must write both.
    csv.writer(SimpleNamespace(write=lines.append), delimiter=delimiter).writerows(rows)
    return "".join(line.removesuffix("\r\n") + newline for line in lines)


def records_text(
    records: Iterable[Mapping[Any, object]], columns: Sequence[str], delimiter: str = ","
) -> str:
    """Return a row with these columns for each record, in which no text is a formula."""
    rows = ([record.get(column) for column in columns] for record in records)
    return csv_text(
        ([escaped(x) if isinstance(x, str) else x for x in row] for row in rows), delimiter
    )


def table_text(table: "pd.DataFrame", delimiter: str = ",") -> str:
    """Return a pandas table as `records_text`, with its header."""
    columns, known = [*table.columns], table.astype(object).where(table.notna(), None)
    return csv_text([columns], delimiter) + records_text(
        known.to_dict("records"), columns, delimiter
    )


def composed(name: str) -> str:
    """Return one spelling of a name. macOS writes an accent as a character of its own.

    >>> composed("e\\u0301") == "\\u00e9"
    True
    """
    return unicodedata.normalize("NFC", name)


def split(line: str, delimiter: str, *, trim: bool = True) -> list[str]:
    """Return the cells of one line. With `trim`, empty ones at its end are left out."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # A very wide row is one overlong cell under the wrong delimiter.
        return []
    while trim and cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip() for cell in cells]
