"""The text of a table's cells: names, clock times, missing values and formulas."""

import re
import unicodedata

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")
FORMULA = re.compile(r"'*[=+\-@\s]")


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


def composed(name: str) -> str:
    """Return one spelling of a name. macOS writes an accent as a character of its own.

    >>> composed("e\\u0301") == "\\u00e9"
    True
    """
    return unicodedata.normalize("NFC", name)


def trimmed(cells: list[str]) -> list[str]:
    """Return a row without the spaces around its cells, and without empty cells at its end."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
